"""Packed weights whose makers' packages need a GPU, against plain NumPy."""

import functools
import json

import ml_dtypes
import numpy as np
import pytest
from arrays import write_arrays
from packing import packed
from weight_files import values_read

FP4, FP8, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
DICE = np.random.default_rng(0)
CODES = DICE.integers(0, 16, (40, 256), np.uint8)
BYTES, LEVELS, SIGNED = packed(CODES, 4).view("u1"), CODES.view(FP4).astype("f8"), (CODES.astype(int) ^ 8) - 8
EXPONENTS = DICE.integers(115, 130, (40, 8), np.uint8)
POWERS = (2.0 ** (EXPONENTS - 127.0)).repeat(32, 1)
ROWS = DICE.uniform(0.5, 2, (40, 1)).astype("f4")
FINE = DICE.uniform(1, 400, (40, 16)).astype(FP8)
WIDE = DICE.normal(0, 40, (40, 256)).astype(FP8)
HADAMARD = functools.reduce(np.kron, [(np.ones((4, 4)) - 2 * np.eye(4)[::-1]) / 2] * 3)


def comfy(**fields):
    return {"l.comfy_quant": np.frombuffer(json.dumps(fields).encode(), np.uint8)}


def rotated(values):
    return (values.reshape(-1, 64) @ HADAMARD).reshape(values.shape)


def in_tiles(scales):
    tiles = np.zeros((2, 512), "u1")
    for (r, c), scale in np.ndenumerate(scales):
        tiles[c // 4, r % 32 * 16 + r // 32 * 4 + c % 4] = scale
    return tiles.reshape(128, 8)


def planar(codes):
    runs = codes.reshape(-1, 32)
    return np.hstack([packed(runs & 3, 2), packed(runs >> 2, 1)]).reshape(len(codes), -1)


def quantized(**settings):
    return {"quantization_config": settings}


ZEROS, GROUPS = DICE.integers(0, 8, (40, 8)), DICE.uniform(0.5, 2, (40, 8)).astype("f4")
ORDER = DICE.permutation(256) // 32
CASES = {
    "gpt-oss": (
        {"l.weight_blocks": BYTES.reshape(40, 8, 16), "l.weight_scales": EXPONENTS},
        quantized(quant_method="mxfp4"),
        LEVELS * POWERS,
    ),
    "fp4 in int8": (
        {"l.weight": BYTES.view("i1"), "l.scale": EXPONENTS.view(E8M0)},
        {"expert_dtype": "fp4"} | quantized(quant_method="fp8", weight_block_size=[128, 128]),
        LEVELS * POWERS,
    ),
    "modelopt": (
        {"l.weight": BYTES, "l.weight_scale": FINE, "l.weight_scale_2": np.float32(0.003)},
        quantized(quant_method="modelopt", quant_algo="NVFP4"),
        LEVELS * FINE.astype("f8").repeat(16, 1) * 0.003,
    ),
    "chatglm": (
        {"l.weight": (BYTES << 4 | BYTES >> 4).view("i1"), "l.weight_scale": ROWS[:, 0]},
        {"quantization_bit": 4},
        SIGNED * ROWS,
    ),
    "comfy w4a4": (
        {"l.weight": BYTES.view("i1"), "l.weight_scale": ROWS} | comfy(format="convrot_w4a4", convrot_groupsize=64),
        {},
        rotated(SIGNED * ROWS),
    ),
    "comfy int8": (
        {"l.weight": SIGNED.astype("i1"), "l.weight_scale": ROWS}
        | comfy(format="int8_tensorwise", convrot=True, convrot_groupsize=64),
        {},
        rotated(SIGNED * ROWS),
    ),
    "comfy mxfp8": (
        {"l.weight": WIDE, "l.weight_scale": in_tiles(EXPONENTS)} | comfy(format="mxfp8"),
        {},
        WIDE.astype("f8") * POWERS,
    ),
    "planar": (
        {"l.qweight": planar(CODES[:32] & 7).T, "l.qzeros": planar(ZEROS[:32].T), "l.scales": GROUPS[:32].T},
        quantized(quant_method="gptq", checkpoint_format="gptq_p", bits=3, group_size=32),
        (((CODES & 7) - ZEROS.repeat(32, 1)) * GROUPS.repeat(32, 1))[:32],
    ),
    "gemv": (
        {"l.qweight": packed(CODES, 4), "l.qzeros": packed(ZEROS, 4), "l.scales": GROUPS},
        quantized(quant_method="awq", version="gemv", bits=4, group_size=32),
        (CODES - ZEROS.repeat(32, 1)) * GROUPS.repeat(32, 1),
    ),
    "reordered groups": (
        {"l.weight_packed": packed(CODES, 4), "l.weight_scale": GROUPS, "l.weight_shape": np.int64(CODES.shape)}
        | {"l.weight_g_idx": ORDER.astype("i4")},
        quantized(quant_method="compressed-tensors"),
        (CODES - 8.0) * GROUPS[:, ORDER],
    ),
    "mistral": ({"l.weight": WIDE, "l.qscale_weight": ROWS[0]}, {}, WIDE.astype("f8") * ROWS[0]),
    "quanto": ({"l.weight._data": SIGNED.astype("i1"), "l.weight._scale": ROWS}, {}, SIGNED * ROWS),
    "torchao": ({"l._weight_qdata": WIDE, "l._weight_scale": ROWS}, {}, WIDE.astype("f8") * ROWS),
}


@pytest.mark.parametrize("name", CASES)
def test_scheme(app, tmp_path, name):
    parts, config, right = CASES[name]
    write_arrays(tmp_path / "m.safetensors", parts)
    (tmp_path / "config.json").write_text(json.dumps(config))
    for memory in ("1G", "1K"):
        ours = values_read(app, "m.safetensors", "--decode", "--memory", memory)["l.weight"]
        np.testing.assert_allclose(ours, right, rtol=3e-7, atol=1e-5 if "comfy" in name else 0)
    assert app.json("eval", "l.weight.max()", "m.safetensors")["values"] == pytest.approx(right.max(), 1e-5)


def test_a_scale_of_255_is_nan(app, tmp_path):
    write_arrays(
        tmp_path / "m.safetensors",
        {"w_blocks": BYTES[:2, :32].reshape(2, 2, 16), "w_scales": np.uint8([[127, 255], [127, 127]])},
    )
    assert app.json("stats", "m.safetensors")["tensors"][0]["nan"] == 32
