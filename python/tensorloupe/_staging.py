"""Hands tensors in memory to the app's subcommands, as a model in a temporary folder."""

import ctypes
import json
import math
import sys
from pathlib import Path
from typing import Any

from tensorloupe._containers import is_module, tensors_in
from tensorloupe._native import Error
from tensorloupe._tensors import Located, is_from, locate

# safetensors' name and the bytes of an element, by the libraries' names and by DLPack's code.
_TYPES = {
    "bool": ("BOOL", 1, 6),
    "bfloat16": ("BF16", 2, 4),
    "complex64": ("C64", 8, 5),
    "float8_e4m3fn": ("F8_E4M3", 1, 10),
    "float8_e4m3fnuz": ("F8_E4M3FNUZ", 1, 11),
    "float8_e5m2": ("F8_E5M2", 1, 12),
    "float8_e5m2fnuz": ("F8_E5M2FNUZ", 1, 13),
    "float8_e8m0fnu": ("F8_E8M0", 1, 14),
    **{f"float{bits}": (f"F{bits}", bits // 8, 2) for bits in (16, 32, 64)},
    **{f"int{bits}": (f"I{bits}", bits // 8, 0) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"U{bits}", bits // 8, 1) for bits in (8, 16, 32, 64)},
}
_HEADER_BYTES_PER_TENSOR = 1024  # Besides its name: enough for 32 axes.


def _dense_on_host(name: str, value: Any) -> Located:
    if is_from("torch", value, "Tensor") and not value.is_meta:
        value = value.detach()
        value = (value.full_tensor() if hasattr(value, "full_tensor") else value).cpu()
        value = value.contiguous() if value.layout == sys.modules["torch"].strided else value
    elif is_from("cupy", value, "ndarray"):
        value = value.get(order="C")
    elif is_from("numpy", value, "ndarray") or is_from("jax", value, "Array"):
        value = sys.modules["numpy"].asarray(value, order="C")
    located = locate(name, value)
    steps = [math.prod(located.shape[axis + 1 :]) for axis in range(len(located.shape))]
    strides = zip(located.shape, located.strides or steps, steps, strict=True)
    if located.gpu is not None or (0 not in located.shape and any(n > 1 and own != due for n, own, due in strides)):
        raise Error(f"tensor {name!r}: copy it to the host, in row-major order")
    return located


def _type_of(name: str, located: Located) -> tuple[str, int]:
    for spelled, (stored, size, code) in _TYPES.items():
        if located.dtype in (spelled, (code, 8 * size)):
            return stored, size
    raise Error(f"tensor {name!r}: convert it from {located.dtype} to a type that safetensors holds")


def stage(value: Any, folder: Path, metadata: dict[str, str] | None = None) -> Path:
    # Its names in memory are not always those on disk, and it has settings.
    if is_from("transformers", value, "PreTrainedModel"):
        value.save_pretrained(folder)
        return folder
    tensors = tensors_in(value.state_dict() if is_module(value) else value, "tensor")
    if not tensors:
        raise Error(f"there are no tensors in this {type(value).__name__}")
    folder.mkdir()
    # A lone tensor is named after its file, so that it meets another of any name.
    path = folder / ("tensor.safetensors" if list(tensors) == ["tensor"] else "model.safetensors")
    write_safetensors(tensors, path, metadata)
    return path


def write_safetensors(tensors: dict[str, Any], path: Path, metadata: dict[str, str] | None) -> None:
    """In their order, and one at a time, so that a model on a GPU is never whole in the host's memory."""
    room = 8 * math.ceil(sum(len(json.dumps(name)) + _HEADER_BYTES_PER_TENSOR for name in tensors) / 8)
    header: dict[str, object] = {"__metadata__": metadata} if metadata else {}
    with path.open("wb") as file:
        file.seek(8 + room)
        for name, tensor in tensors.items():
            located = _dense_on_host(name, tensor)
            dtype, size = _type_of(name, located)
            first, count = file.tell() - 8 - room, size * math.prod(located.shape)
            header[name] = {"dtype": dtype, "shape": located.shape, "data_offsets": [first, first + count]}
            if count:
                file.write((ctypes.c_char * count).from_address(located.address))
        file.seek(0)
        file.write(room.to_bytes(8, "little") + json.dumps(header).encode().ljust(room))
