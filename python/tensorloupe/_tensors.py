"""Finds where any library's tensor lies in memory."""

import contextlib
import ctypes
import dataclasses
import math
import re
import sys
from typing import Any

from tensorloupe._native import Error


@dataclasses.dataclass
class Located:
    dtype: str | tuple[int, int]  # A name, or DLPack's code and bits.
    shape: list[int]
    strides: list[int] | None
    address: int
    owner: object  # Keeps the memory alive.
    gpu: int | None = None
    stream: int = 0
    is_own_stream: bool = True

    def record(self, name: str) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "owner"} | {"name": name}


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_VERSIONED_HEADER_BYTES = 32
_HOST_DEVICES = (1, 3, 11)
_CUDA_DEVICES = (2, 13)
_LEGACY_STREAM = 1
_NO_ORDERING = -1
_UNDER_A_BYTE = ("int4", "int2", "uint4", "uint2")
_FP4_PAIRS = "float4_e2m1fn_x2"
# DLPack's codes, by the struct module's letters.
_BUFFER_CODES = {"bhilqn": 0, "BHILQNc": 1, "efd": 2, "?": 6}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_from(library: str, value: object, *kind: str) -> bool:
    """Without importing the library: a program that has not done so has none of its objects."""
    found: Any = sys.modules.get(library)
    for part in kind:
        found = getattr(found, part, None)
    return found is not None and isinstance(value, found)


def _shown_as(tensor: Any) -> tuple[str, list[int]]:
    """A type of ours with a torch tensor's values, and the shape that it has in that."""
    name, shape = str(tensor.dtype).removeprefix("torch."), list(tensor.shape)
    if name == _FP4_PAIRS:
        return "float4_e2m1fn", [*shape[:-1], 2 * math.prod(shape[-1:])]
    if re.fullmatch(r"u?int[1-7]|bits.*", name):
        name = "uint16" if name == "bits16" else "int8" if name.startswith("int") else "uint8"
    return "float32" if tensor.is_quantized else "complex64" if name.endswith("complex32") else name, shape


def _converted(tensor: Any, name: str, shape: list[int]) -> Any:
    torch = sys.modules["torch"]
    if str(tensor.dtype).endswith(_FP4_PAIRS):
        pairs = tensor.view(torch.uint8)
        return torch.stack([pairs & 15, pairs >> 4], dim=-1).reshape(shape)
    return tensor.to(torch.complex64) if name == "complex64" else tensor


def _of_torch(tensor: Any, is_only_listed: bool) -> Located:
    torch = sys.modules["torch"]
    if is_only_listed:
        return Located(*_shown_as(tensor.to_local() if hasattr(tensor, "to_local") else tensor), None, 0, None)
    tensor = tensor.detach()
    if hasattr(tensor, "to_local"):
        tensor = tensor.to_local()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if not (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)):
        tensor = tensor.cpu()
    tensor = tensor.resolve_conj().resolve_neg()
    shape, strides = list(tensor.shape), list(tensor.stride())
    reach = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # Sharding frees a parameter's storage and leaves its shape.
    if tensor.numel() and (not tensor.data_ptr() or tensor.untyped_storage().nbytes() < reach * tensor.element_size()):
        raise Error("it has no memory of its own")
    if tensor.is_cuda and reach > 4 * tensor.numel() > 0:
        return _of_torch(tensor.clone(memory_format=torch.contiguous_format), False)
    name, shape = _shown_as(tensor)
    tensor = _converted(tensor, name, shape)
    located = Located(name, shape, list(tensor.stride()), tensor.data_ptr(), tensor)
    if tensor.is_cuda:
        located.gpu, located.stream = tensor.device.index, torch.cuda.current_stream(tensor.device).cuda_stream
    return located


def _of_numpy(array: Any) -> Located:
    """Not by DLPack, which lacks ml_dtypes' types, other byte orders and, in older versions, read-only arrays."""
    numpy = sys.modules["numpy"]
    array = numpy.asarray(array)
    if not array.dtype.isnative or any(stride % max(array.itemsize, 1) for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if array.dtype.name in _UNDER_A_BYTE:
        array = array.astype("i1")
    strides = [stride // max(array.itemsize, 1) for stride in array.strides]
    return Located(array.dtype.name, list(array.shape), strides, array.__array_interface__["data"][0], array)


def _of_dlpack(value: Any) -> Located:
    device_type, device_id = value.__dlpack_device__()
    if device_type not in _HOST_DEVICES + _CUDA_DEVICES:
        raise Error(f"DLPack device type {int(device_type)} is neither host nor CUDA memory")
    is_on_gpu = device_type in _CUDA_DEVICES
    is_cupy = is_from("cupy", value, "ndarray")
    ordering = {"stream": _NO_ORDERING if is_cupy else _LEGACY_STREAM} if is_on_gpu else {}
    try:
        capsule = value.__dlpack__(max_version=(1, 1), **ordering)
    except TypeError:
        capsule = value.__dlpack__(**ordering)
    name = _capsule_name(capsule)
    start = _capsule_pointer(capsule, name) + (_VERSIONED_HEADER_BYTES if name == b"dltensor_versioned" else 0)
    tensor = _DLTensor.from_address(start)
    if tensor.lanes != 1:
        raise Error(f"elements of {tensor.lanes} lanes cannot be shown")
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    shape = tensor.shape[: tensor.ndim] if tensor.ndim else []
    located = Located((tensor.code, tensor.bits), shape, strides, tensor.data + tensor.byte_offset, capsule)
    if is_on_gpu:
        located.gpu, located.is_own_stream = device_id, is_cupy
        located.stream = _LEGACY_STREAM
        if is_cupy:
            # Each device has a current stream of its own.
            with value.device:
                located.stream = sys.modules["cupy"].cuda.get_current_stream().ptr
    return located


def _of_jax(array: Any, is_only_listed: bool) -> Located:
    if is_only_listed:
        return Located(
            "int8" if array.dtype.name in _UNDER_A_BYTE else array.dtype.name, list(array.shape), None, 0, None
        )
    if array.dtype.name not in _UNDER_A_BYTE and not array.dtype.name.startswith(("float4", "float6")):
        # DLPack cannot describe an array that is spread over devices, or on a TPU.
        with contextlib.suppress(Error, BufferError, RuntimeError, TypeError):
            return _of_dlpack(array)
    return _of_numpy(array)


def _of_buffer(view: memoryview) -> Located:
    letter = view.format.lstrip("@=<")
    code = 5 if letter in ("Zf", "Zd") else next((c for k, c in _BUFFER_CODES.items() if letter in list(k)), None)
    if code is None:
        raise Error(f"a buffer of format {view.format!r} cannot be shown")
    data = view.tobytes()
    address = ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0
    return Located((code, 8 * view.itemsize), list(view.shape or ()), None, address, data)


def locate(name: str, value: Any, is_only_listed: bool = False) -> Located:
    try:
        if is_from("torch", value, "Tensor"):
            return _of_torch(value, is_only_listed)
        if is_from("numpy", value, "ndarray") or is_from("numpy", value, "generic"):
            return _of_numpy(value)
        if is_from("jax", value, "core", "Tracer"):
            raise Error("it has no values while it is traced; show it outside jit, or through jax.debug.callback")
        if is_from("jax", value, "Array"):
            return _of_jax(value, is_only_listed)
        return _of_dlpack(value) if hasattr(value, "__dlpack__") else _of_buffer(memoryview(value))
    except (Error, AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"tensor {name!r}: {error}") from error
