"""Models of Llama-3-8B's shapes, cut from one pool of heavy-tailed values with a few spikes."""

import json
import math
import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

POOL = 1 << 26
WIDTH, HEADS, KEY_HEADS = 4096, 32, 8
LAYER = {
    "self_attn.q_proj": ("attn_q", 4096, WIDTH),
    "self_attn.k_proj": ("attn_k", 1024, WIDTH),
    "self_attn.v_proj": ("attn_v", 1024, WIDTH),
    "self_attn.o_proj": ("attn_output", WIDTH, 4096),
    "mlp.gate_proj": ("ffn_gate", 14336, WIDTH),
    "mlp.up_proj": ("ffn_up", 14336, WIDTH),
    "mlp.down_proj": ("ffn_down", WIDTH, 14336),
}
Array = NDArray[Any]
Entry = tuple[str, tuple[int, ...], list[Array]]  # The type, the shape and the pieces of its bytes.


def as_bf16(values: Array) -> Array:
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)


def pieces_of(pool: Array, number: int, count: int, unit: int = 1) -> list[Array]:
    """Each tensor begins elsewhere in the pool. `count` is of its items, each `unit` values."""
    start, pieces = number * 256 * 1009 // unit % len(pool), []
    while count > 0:
        pieces.append(pool[start : start + count])
        start, count = 0, count - len(pieces[-1])
    return pieces


def write_safetensors(path: Path, entries: dict[str, Entry]) -> None:
    header, places, end = {}, [], 0
    for name, (dtype, shape, pieces) in entries.items():
        first = end
        for piece in pieces:
            places.append((end, piece))
            end += piece.nbytes
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [first, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb", buffering=0) as file, ThreadPoolExecutor() as threads:
        file.write(struct.pack("<Q", len(text)) + text)
        list(threads.map(lambda place: os.pwrite(file.fileno(), place[1].data, 8 + len(text) + place[0]), places))


class Llama:
    def __init__(self, layers: int, vocabulary: int) -> None:
        self.layers, self.vocabulary = layers, vocabulary
        dice = np.random.default_rng(0)
        values = 0.015 * dice.standard_normal(POOL, np.float32) * np.exp(0.4 * dice.standard_normal(POOL, np.float32))
        values[dice.integers(0, POOL, 3)] = 20
        self.pool = as_bf16(values)
        self.values = (self.pool.astype(np.uint32) << 16).view(np.float32)
        self.tuned = as_bf16(self.values + 2e-4 * dice.standard_normal(POOL, np.float32))
        self.codes = dice.integers(0, 0x78, POOL, np.uint8) | (dice.integers(0, 2, POOL, np.uint8) << 7)

    def matrices(self) -> Iterator[tuple[str, str, tuple[int, int]]]:
        """Each one's name, GGUF's name and shape."""
        yield "model.embed_tokens", "token_embd", (self.vocabulary, WIDTH)
        yield "lm_head", "output", (self.vocabulary, WIDTH)
        for layer in range(self.layers):
            for role, (short, rows, columns) in LAYER.items():
                yield f"model.layers.{layer}.{role}", f"blk.{layer}.{short}", (rows, columns)

    def count(self) -> int:
        return sum(math.prod(shape) for _, _, shape in self.matrices())

    def _save(self, folder: Path, entries: dict[str, Entry], settings: dict[str, object] | None = None) -> Path:
        folder.mkdir()
        items = list(entries.items())
        shards = 16
        with ThreadPoolExecutor() as threads:
            jobs = [
                threads.submit(
                    write_safetensors, folder / f"model-{i + 1:05}-of-{shards:05}.safetensors", dict(items[i::shards])
                )
                for i in range(shards)
            ]
        for job in jobs:
            job.result()
        if settings:
            (folder / "config.json").write_text(json.dumps({"quantization_config": settings}))
        return folder

    def save(self, folder: Path, is_tuned: bool = False) -> Path:
        pool = self.tuned if is_tuned else self.pool
        matrices = enumerate(self.matrices())
        return self._save(
            folder,
            {
                f"{name}.weight": ("BF16", shape, pieces_of(pool, i, math.prod(shape)))
                for i, (name, _, shape) in matrices
            },
        )

    def _packed(self, scheme: str, number: int, rows: int, columns: int) -> dict[str, Entry]:
        def codes(dtype: str, size: int, *shape: int) -> Entry:
            return dtype, shape, pieces_of(self.codes, number, size * math.prod(shape))

        def scales(*shape: int) -> Entry:
            return "F32", shape, [np.full(shape, 1e-3, np.float32)]

        if scheme == "fp8":
            return {
                "weight": codes("F8_E4M3", 1, rows, columns),
                "weight_scale_inv": scales(rows // 128, columns // 128),
            }
        if scheme == "bitsandbytes":
            state = np.frombuffer(json.dumps({"shape": [rows, columns], "blocksize": 64}).encode(), np.uint8)
            return {
                "weight": codes("U8", 1, rows * columns // 2, 1),
                "weight.absmax": scales(rows * columns // 64),
                "weight.quant_map": ("F32", (16,), [np.linspace(-1, 1, 16, dtype=np.float32)]),
                "weight.quant_state.bitsandbytes__nf4": ("U8", state.shape, [state]),
            }
        words = codes("I32", 4, columns // 8, rows) if scheme == "gptq" else codes("I32", 4, columns, rows // 8)
        return {
            "qweight": words,
            "qzeros": codes("I32", 4, columns // 128, rows // 8),
            "scales": scales(columns // 128, rows),
        }

    def save_packed(self, folder: Path, scheme: str) -> Path:
        """With random codes."""
        entries: dict[str, Entry] = {}
        for number, (name, _, shape) in enumerate(self.matrices()):
            whole: dict[str, Entry] = {"weight": ("BF16", shape, pieces_of(self.pool, number, math.prod(shape)))}
            parts = self._packed(scheme, number, *shape) if "layers" in name else whole
            entries |= {f"{name}.{part}": entry for part, entry in parts.items()}
        sizes = {"weight_block_size": [128, 128]} if scheme == "fp8" else {"bits": 4, "group_size": 128}
        return self._save(folder, entries, {"quant_method": scheme, **sizes})

    def save_gguf(self, path: Path) -> Path:
        """As q8_0, with queries and keys in rotary order."""
        groups = self.values.reshape(-1, 32)
        steps = np.abs(groups).max(1, keepdims=True) / np.float32(127)
        scaled = groups * (np.float32(1) / steps)
        levels = np.trunc(scaled.astype(np.float64) + np.copysign(0.5, scaled)).astype(np.int8)
        blocks = np.concatenate([steps.astype(np.float16).view(np.uint8), levels.view(np.uint8)], 1)

        def text(words: str) -> bytes:
            return struct.pack("<Q", len(words)) + words.encode()

        matrices = list(self.matrices())
        header = (
            b"GGUF"
            + struct.pack("<IQQ", 3, len(matrices), 1)
            + text("general.architecture")
            + struct.pack("<I", 8)
            + text("llama")
        )
        offset = 0
        for _, name, (rows, columns) in matrices:
            header += text(f"{name}.weight") + struct.pack("<IQQIQ", 2, columns, rows, 8, offset)
            offset += rows * columns // 32 * 34
        with path.open("wb") as file:
            file.write(header + bytes(-len(header) % 32))
            for number, (_, name, (rows, columns)) in enumerate(matrices):
                pieces = pieces_of(blocks, number, rows * columns // 32, 32)
                if heads := {"q": HEADS, "k": KEY_HEADS}.get(name.rpartition("attn_")[2]):
                    pieces = [np.concatenate(pieces).reshape(heads, 2, rows // heads // 2, -1).swapaxes(1, 2).copy()]
                file.writelines(piece.data for piece in pieces)
        return path
