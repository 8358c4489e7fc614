"""Runs `diff` on models that a test has in hand."""

import ctypes
import json

import gguf
import numpy as np
from models import HEADS, KV_HEADS, gguf_name, interleaved
from program import strict_json
from safetensors.numpy import save_file
from weight_files import libggml, write_gguf


def save_model(folder, tensors, **config):
    folder.mkdir(exist_ok=True)
    save_file({name: np.array(tensor, order="C") for name, tensor in tensors.items()}, folder / "model.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps(config))


def report(program, *arguments):
    """Also with `by_name`, the pairs by A's names or else B's."""
    done = program.run("diff", *arguments, "--json", "--expect", "faithful")
    result = strict_json(done.stdout)
    assert done.returncode == (result["conclusion"] == "different"), done.stderr
    return result | {"by_name": {pair["a"] or pair["b"]: pair for pair in result["pairs"]}}


def between(program, a, b, *arguments):
    save_model(program.folder / "a", a)
    save_model(program.folder / "b", b)
    return report(program, "a", "b", *arguments)


def with_gguf(program, source, converted, architecture="llama", keys=None, config=None):
    """The conclusion must not depend on which is A."""

    def add_keys(writer):
        for key, value in (keys or {}).items():
            add = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}[type(value)]
            add(key if key.startswith("quantize.") else f"{architecture}.{key}", value)

    save_model(program.folder / "a", source, **(config or {}))
    write_gguf(program.folder / "b.gguf", converted, add_keys, architecture)
    result = report(program, "a", "b.gguf")
    assert report(program, "b.gguf", "a")["conclusion"] == result["conclusion"]
    return result


def faults(result):
    return {pair["a"] or pair["b"] for pair in result["pairs"] if pair["standing"] == "different"}


def as_llama_gguf(model):
    heads = {"q_proj": HEADS, "k_proj": KV_HEADS}
    return {
        gguf_name(name): interleaved(weight, heads[role]) if (role := name.split(".")[-2]) in heads else weight
        for name, weight in model.items()
    }


def by_ggml(weight, kind, importance=None):
    """Blocks from ggml's own quantizer, with their type."""
    weight = np.ascontiguousarray(weight, np.float32)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.zeros((len(weight), weight.shape[1] // elements * size), np.uint8)
    quantize = libggml().ggml_quantize_chunk
    quantize.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    weights = None if importance is None else importance.ctypes.data
    quantize(int(kind), weight.ctypes.data, blocks.ctypes.data, 0, *weight.shape, weights)
    return blocks, kind


def trained_looking(*shape, seed=0):
    """Heavy tails, rows of unlike sizes, and a few spikes."""
    dice = np.random.default_rng(seed)
    weight = dice.standard_t(5, shape) * 0.02 * dice.lognormal(0, 0.3, (shape[0],) + (1,) * (len(shape) - 1))
    weight.flat[dice.integers(0, weight.size, weight.size // 20000)] *= 30
    return weight.astype(np.float32)
