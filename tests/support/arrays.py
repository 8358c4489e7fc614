"""Independent models of the element types, the files and the initializers."""

import json
import struct

import ml_dtypes
import numpy as np

# Our name: the NumPy type, and safetensors' name.
TYPES = {
    "f64": (np.float64, "F64"),
    "f32": (np.float32, "F32"),
    "f16": (np.float16, "F16"),
    "bf16": (ml_dtypes.bfloat16, "BF16"),
    "f8_e4m3": (ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    "f8_e5m2": (ml_dtypes.float8_e5m2, "F8_E5M2"),
    "f8_e4m3fnuz": (ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    "f8_e5m2fnuz": (ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    "f8_e8m0": (ml_dtypes.float8_e8m0fnu, "F8_E8M0"),
    "f6_e2m3": (ml_dtypes.float6_e2m3fn, "F6_E2M3"),
    "f6_e3m2": (ml_dtypes.float6_e3m2fn, "F6_E3M2"),
    "f4_e2m1": (ml_dtypes.float4_e2m1fn, "F4"),
    **{
        f"{kind}{bits}": (np.dtype(f"{kind}{bits // 8}").type, f"{kind.upper()}{bits}")
        for kind in "iu"
        for bits in (8, 16, 32, 64)
    },
    "bool": (np.bool_, "BOOL"),
    "c64": (np.complex64, "C64"),
}
NUMPY_TYPES = [name for name, (dtype, _) in TYPES.items() if dtype.__module__ == "numpy"]


def bits_of(name):
    return int(name[1]) if name[:3] in ("f4_", "f6_") else 8 * np.dtype(TYPES[name][0]).itemsize


def any_bits(name, shape, seed=0):
    """Random bit patterns, NaNs with payloads among them."""
    dtype = np.dtype(TYPES[name][0])
    limit = 2 if name == "bool" else 2 ** min(bits_of(name), 8)
    raw = np.random.default_rng(seed).integers(0, limit, int(np.prod(shape)) * dtype.itemsize, dtype=np.uint8)
    return raw.view(dtype).reshape(shape)


def packed(name, array):
    if bits_of(name) >= 8:
        return array.tobytes()
    bits = np.unpackbits(array.reshape(-1, 1).view(np.uint8), axis=1, count=bits_of(name), bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_typed(path, arrays):
    """A safetensors file of arrays named after their types. The library's NumPy writer lacks the narrow ones."""
    header, data = {}, b""
    for name, array in arrays.items():
        start, data = len(data), data + packed(name, array)
        header[name] = {"dtype": TYPES[name][1], "shape": array.shape, "data_offsets": [start, len(data)]}
    path.write_bytes(safetensors_bytes(header, data))


def same_bits(a, b):
    return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def pcg32_floats(seed, count):
    multiplier, mask, draws = 0x5851F42D4C957F2D, 2**64 - 1, []
    state = ((seed + 3) * multiplier + 3) & mask
    for _ in range(count):
        mixed, turn = ((state ^ state >> 18) >> 27) & 0xFFFFFFFF, state >> 59
        draws.append(((mixed >> turn | mixed << (32 - turn)) & 0xFFFFFFFF) >> 9)
        state = (state * multiplier + 3) & mask
    return np.float32(draws) * np.float32(2**-23)


GAINS = {
    "xavier": lambda fan_in, fan_out: np.sqrt(6 / (fan_in + fan_out)),
    "fa_forward": lambda fan_in, _: np.sqrt(1 / fan_in),
    "fa_backward": lambda _, fan_out: np.sqrt(1 / fan_out),
    "siren": lambda fan_in, _: np.sqrt(6 / fan_in),
    "siren_first": lambda fan_in, _: 30 / fan_in,
}


def initialized(name, shape, seed, scale=1.0, order="C", skip=0):
    count = int(np.prod(shape))
    gain = np.float32(scale) * GAINS[name](np.float32(count // shape[0]), np.float32(count // shape[1]))
    return (pcg32_floats(seed, skip + count)[skip:] * 2 * gain - gain).reshape(shape, order=order)


def write_arrays(path, arrays):
    """A safetensors file, in any of the types."""
    names = {np.dtype(dtype): name for dtype, name in TYPES.values()}
    header, data = {}, b""
    for name, array in arrays.items():
        start, data = len(data), data + array.tobytes()
        header[name] = {"dtype": names[array.dtype], "shape": array.shape, "data_offsets": [start, len(data)]}
    path.write_bytes(safetensors_bytes(header, data))


def read_arrays(path):
    types = {name: dtype for dtype, name in TYPES.values()}
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    return {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], types[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(content[8:start]).items()
        if name != "__metadata__"
    }
