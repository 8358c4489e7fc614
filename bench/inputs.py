"""The files that the benchmarks read."""

import json
import math
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np


def write_header(file: BinaryIO, shapes: dict[str, tuple[int, ...]]) -> int:
    """Of a safetensors file of bf16. Returns how many bytes must follow."""
    entries, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        entries[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    file.write(struct.pack("<Q", len(header)) + header)
    return end


def random_file(path: Path, shapes: dict[str, tuple[int, ...]], seed: int = 1) -> Path:
    generator = np.random.default_rng(seed)
    with path.open("wb") as file:
        left = write_header(file, shapes) // 2
        while left > 0:
            values = generator.standard_normal(min(left, 1 << 22), np.float32)
            file.write((values.view(np.uint32) >> 16).astype(np.uint16).tobytes())
            left -= values.size
    return path


def sparse_model(folder: Path) -> Path:
    """140 GB in 30 shards, which take no room on the disk."""
    folder.mkdir()
    for shard in range(30):
        shapes: dict[str, tuple[int, ...]] = {f"model.layers.{shard}.w{i}.weight": (8192, 11872) for i in range(24)}
        with (folder / f"model-{shard + 1:05}-of-00030.safetensors").open("wb") as file:
            size = write_header(file, shapes)
            file.truncate(file.tell() + size)
    return folder
