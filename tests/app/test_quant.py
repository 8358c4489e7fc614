import gguf
import ml_dtypes
import numpy as np
import pytest
from models import noise, relative_error, rounded_in_groups
from weight_files import GGML

W = noise(40, 96)
W[:, 7] *= 30


def assert_reports(program, weight, expected, *arguments):
    np.save(program.folder / "w.npy", weight)
    (report,) = program.json("quant", "w.npy", *arguments)["tensors"]
    assert report["rel_error"] == pytest.approx(relative_error(weight, expected), rel=1e-9)
    assert report["max_error"] == np.abs(expected.astype(np.float64) - weight).max()
    assert report["flushed"] == np.count_nonzero((expected == 0) & (weight != 0))
    return report


def test_a_small_error_can_hide_many_flushed_weights(app):
    rows, columns = np.indices((4, 64))
    weight = (((rows + columns) % 16 - 8) / 64).astype(np.float32)
    weight[:, 5] = -8
    report = assert_reports(app, weight, gguf.dequantize(gguf.quantize(weight, GGML.Q4_0), GGML.Q4_0), "--as", "q4_0")
    assert (round(report["rel_error"], 3), report["flushed"]) == (0.051, 117)


@pytest.mark.parametrize("kind", [GGML.Q4_1, GGML.Q5_0, GGML.Q8_0])
def test_ggml_types_match_the_gguf_package(app, kind):
    assert_reports(app, W, gguf.dequantize(gguf.quantize(W, kind), kind), "--as", kind.name)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("fp8", ml_dtypes.float8_e4m3fn),
        ("f8_e5m2", ml_dtypes.float8_e5m2),
    ],
)
def test_floats_match_ml_dtypes(app, name, kind):
    assert_reports(app, W, W.astype(kind).astype(np.float32), "--as", name)


@pytest.mark.parametrize("seed", range(14))
def test_integers_match_numpy_for_any_group_and_axis(app, seed):
    dice = np.random.default_rng(seed)
    weight = noise(*dice.integers(5, 40, dice.integers(1, 4)), seed=seed)
    bits, group, axis = 2 + seed % 7, int(dice.choice([0, 4, 7, 32])), int(dice.integers(-1, weight.ndim))
    expected = rounded_in_groups(weight, bits, group or weight.shape[axis], axis, zero_point=seed >= 7)
    options = ["--as", f"int{bits}", "--group", group, f"--axis={axis}", *["--zero-point"] * (seed >= 7)]
    assert_reports(app, np.asfortranarray(weight) if seed % 2 else weight, expected, *options)


def test_groups_scale_a_float_type(app):
    step = np.abs(W).max(1, keepdims=True).astype(np.float64) / 448
    expected = (W / step).astype(ml_dtypes.float8_e4m3fn).astype(np.float64) * step
    assert_reports(app, W, expected.astype(np.float32), "--as", "fp8", "--group", 0)


def test_overflow_is_counted_and_unsuitable_tensors_are_listed_apart(app):
    np.savez(app.folder / "m.npz", big=np.float32([1e5, 1]), ids=np.arange(32), nan=np.full(32, np.nan), w=W)
    assert app.json("quant", "m.npz", "--as", "f16", "--tensor", "big")["tensors"][0]["overflowed"] == 1
    report = app.json("quant", "m.npz", "--as", "q8_0")
    assert [tensor["name"] for tensor in report["tensors"]] == ["w"]
    assert [tensor["name"] for tensor in report["skipped"]] == ["big", "ids", "nan"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--as int9", "cannot quantize as"),
        ("--as q4_k", "multiple of 256"),
        ("--as q4_0 --group 64", "its own blocks"),
        ("--as int4 --group=-1", "cannot have -1"),
        ("--as int4 --axis 2", "has no axis 2"),
        ("--as f16 --zero-point", "only int2 to int8"),
    ],
)
def test_bad_settings_are_refused(cli, options, reason):
    np.save(cli.folder / "w.npy", W)
    assert reason in cli.error("quant", "w.npy", *options.split())


def test_a_nan_does_not_spoil_its_group(app):
    np.savez(app.folder / "m.npz", a=np.where(W > 1, 0, W), b=np.where(W > 1, np.nan, W))
    a, b = app.json("quant", "m.npz", "--as", "int4")["tensors"]
    assert (W > 1).any()
    assert a | {"name": "b", "rel_error": pytest.approx(a["rel_error"], rel=1e-12)} == b
