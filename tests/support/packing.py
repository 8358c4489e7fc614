"""Packed weights as their makers store them, and the values that they stand for."""

import json

import ml_dtypes
import numpy as np


def configure(folder, **settings):
    (folder / "config.json").write_text(json.dumps({"quantization_config": settings}))


def packed(codes, bits):
    """Along the last axis, from the low bits."""
    flags = np.unpackbits(codes.astype(np.uint8)[..., None], axis=-1, count=bits, bitorder="little")
    return np.ascontiguousarray(np.packbits(flags.reshape(len(codes), -1), axis=-1, bitorder="little")).view(np.int32)


def fp8_layer(name="l", seed=0):
    dice = np.random.default_rng(seed)
    codes = dice.normal(0, 50, (16, 32)).astype(ml_dtypes.float8_e4m3fn)
    scales = dice.uniform(1e-4, 2e-4, (16, 1)).astype(np.float32)
    return {f"{name}.weight": codes, f"{name}.weight_scale": scales}, codes.astype(np.float32) * scales


def gptq_layer(store_zeros, bits=4, name="l"):
    """`store_zeros` gives the words for the true zero points, of which some are 0."""
    dice = np.random.default_rng(0)
    codes, zeros = dice.integers(0, 2**bits, (32, 64)), dice.integers(0, 2**bits, (2, 32))
    zeros[:, ::5] = 0
    scales = dice.uniform(0.01, 0.02, (2, 32)).astype(np.float16)
    parts = {"qweight": packed(codes, bits).T.copy(), "qzeros": store_zeros(zeros), "scales": scales}
    values = (codes - zeros.repeat(32, 0).T) * scales.repeat(32, 0).T.astype(np.float64)
    return {f"{name}.{part}": array for part, array in parts.items()}, values
