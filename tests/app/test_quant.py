import itertools
import statistics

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


def test_mxfp4_matches_ggml_at_ties(app):
    weight = np.tile(np.float32([12, 10, -7, 5, 3.5, -2.5, 1.5, 0.5]) / 64, (4, 4))
    expected = np.tile(np.float32([12, 8, -6, 4, 3, -2, 1, 0]) / 64, (4, 4))
    assert_reports(app, weight, expected, "--as", "mxfp4")


def test_nf4_has_the_quantiles_of_a_bell_curve(app):
    quantiles = np.vectorize(statistics.NormalDist().inv_cdf)
    outermost = 1 - (1 / 30 + 1 / 32) / 2
    levels = np.r_[-quantiles(np.linspace(outermost, 0.5, 8)), quantiles(np.linspace(0.5, outermost, 9)[1:])]
    levels /= levels.max()
    weight = noise(40, 128)
    blocks = weight.reshape(-1, 64).astype(np.float64)
    peaks = np.abs(blocks).max(1, keepdims=True)
    expected = levels[np.abs((blocks / peaks)[..., None] - levels).argmin(-1)] * peaks
    np.save(app.folder / "w.npy", weight)
    report = app.json("quant", "w.npy", "--as", "NF4")
    assert report["rel_error"] == pytest.approx(relative_error(blocks, expected), rel=1e-5)
    assert report["bits"] == 4.5


@pytest.fixture
def layered(app):
    dice = np.random.default_rng(5)
    model = {"norm.weight": noise(64), "odd.weight": noise(8, 40)}
    for layer, role in itertools.product(range(2), ("up", "down")):
        spread = dice.standard_t(2 + 3 * layer, (16 + 16 * (role == "up"), 64))
        model[f"h.{layer}.{role}.weight"] = spread.astype(np.float32)
    np.savez(app.folder / "m.npz", **model)
    return model


def test_candidates_give_sizes_and_errors_by_role_and_layer(app, layered):
    report = app.json("quant", "m.npz", "--as", "q4_0, q8_0")
    for found, kind in zip(report["types"], (GGML.Q4_0, GGML.Q8_0), strict=True):
        blocks = {name: gguf.quantize(weight, kind) for name, weight in layered.items() if name.startswith("h.")}
        squares = {
            name: relative_error(layered[name], gguf.dequantize(one, kind)) ** 2 * layered[name].size
            for name, one in blocks.items()
        }
        assert found["bytes"] == sum(one.nbytes for one in (layered | blocks).values())
        assert found["rel_error"] == pytest.approx((sum(squares.values()) / (2 * 48 * 64 + 320)) ** 0.5)
        up = (squares["h.0.up.weight"] + squares["h.1.up.weight"]) / (2 * 32 * 64)
        assert found["roles"]["h.*.up.weight"] == pytest.approx(up**0.5)
        first = (squares["h.0.up.weight"] + squares["h.0.down.weight"]) / (48 * 64)
        assert found["layers"]["0"] == pytest.approx(first**0.5)
        assert "does not suit 1 of 5 matrices" in found["sentence"]


def test_no_mix_lies_below_the_frontier(app, layered):
    bits = {"q4_0": 4.5, "q5_0": 5.5, "q4_1": 5, "q8_0": 8.5}
    report = app.json("quant", "m.npz", "--as", ",".join(bits))
    names = [name for name in layered if name.startswith("h.")]
    errors = {(one["as"], row["name"]): row["rel_error"] for one in report["types"] for row in one["tensors"]}

    bits[None] = 32
    errors |= {(None, name): 0 for name in names}
    types = ",".join(filter(None, bits))

    def outcome(kinds):
        size = sum(bits[kind] * layered[name].size / 8 for kind, name in zip(kinds, names, strict=True))
        squares = sum(errors[kind, name] ** 2 * layered[name].size for kind, name in zip(kinds, names, strict=True))
        return size + 4 * (64 + 320), (squares / (2 * 48 * 64 + 320)) ** 0.5

    every = [outcome(kinds) for kinds in itertools.product(bits, repeat=4)]
    assert len(report["frontier"]) > 4
    for point in report["frontier"]:
        assert point["rel_error"] == pytest.approx(min(error for size, error in every if size <= point["bytes"]))
    room = report["frontier"][3]["bytes"] + 130
    mix = app.json("quant", "m.npz", "--as", types, "--size", f"{room / 1000}K")["mix"]
    chosen = {row["name"]: row["as"] for row in mix["tensors"]}
    assert (mix["bytes"], mix["rel_error"]) == pytest.approx(outcome([chosen[name] for name in names]))
    assert (chosen["odd.weight"], mix["bytes"] <= room) == (None, True)
    assert mix["rel_error"] <= report["frontier"][3]["rel_error"]
    assert "the smallest takes" in app.error("quant", "m.npz", "--size", "1K")
    assert app.json("quant", "m.npz", "--size", "1G")["mix"]["rel_error"] == 0


def test_a_quantized_model_is_said_to_be_one(app, layered):
    app("convert", "m.npz", "--tensor", "h.*", "--dtype", "q4_0", "-o", "m.gguf")
    report = app.json("quant", "m.gguf", "--as", "q8_0", "--size", "1G")
    assert "quantized already" in report["sentence"]
    assert report["mix"]["bytes"] == 2 * 48 * 64 * 4.5 / 8
