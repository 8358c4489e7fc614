"""GGUF and ONNX files from their own libraries, and ways to read back what the program read."""

import ctypes
import functools
import sys
from pathlib import Path

import gguf
import numpy as np
import onnx
from onnx import helper

TORCH_FIXTURES = Path(__file__).parent.parent / "fixtures/torch"
GGML = gguf.GGMLQuantizationType
# Those that the Python package decodes.
BLOCK_TYPES = [kind for kind in GGML if kind in gguf.quants._type_traits and kind != GGML.BF16]


def values_read(program, *arguments, dtype="f64"):
    program("convert", *arguments, "--dtype", dtype, "-o", "read.npz")
    with np.load(program.folder / "read.npz") as arrays:
        return dict(arrays)


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        assert actual[name].shape == np.shape(array), name
        np.testing.assert_array_equal(actual[name], array, err_msg=name)


def listing(program, *arguments):
    return {tensor["name"]: tensor for tensor in program.json("list", *arguments)["tensors"]}


def random_blocks(kind, rows, blocks=2, seed=0):
    """Any bytes at all, as long as they decode to finite values."""
    dice, size = np.random.default_rng(seed), gguf.GGML_QUANT_SIZES[kind][1]
    candidates = dice.integers(0, 256, (3 * rows * blocks + 16, size), np.uint8)
    with np.errstate(all="ignore"):
        finite = np.isfinite(gguf.dequantize(candidates, kind)).all(axis=1)
    return candidates[finite][: rows * blocks].reshape(rows, blocks * size)


def write_gguf(path, tensors, prepare=None, architecture="llama", **options):
    """A tensor is an array, or a pair of block bytes and their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    if prepare:
        prepare(writer)
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data.copy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@functools.cache
def libggml():
    return ctypes.CDLL(Path(sys.prefix) / "lib/libggml-base.so")


def ggml_accepts(path):
    """Whether ggml's own reader, which is stricter than the Python one, opens the file."""

    class Parameters(ctypes.Structure):
        _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))

    libggml().gguf_init_from_file.restype = ctypes.c_void_p
    return libggml().gguf_init_from_file(bytes(path), Parameters(True, None)) is not None


def onnx_model(initializers, nodes=(), **options):
    return helper.make_model(helper.make_graph(nodes, "graph", [], [], initializers, **options))


def write_onnx(path, arrays, **options):
    onnx.save(onnx_model([onnx.numpy_helper.from_array(a, name) for name, a in arrays.items()]), path, **options)
