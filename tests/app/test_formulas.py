"""`eval`, against NumPy."""

import time

import gguf
import ml_dtypes
import numpy as np
import pytest
from arrays import read_arrays, write_arrays
from formulas import Maker, operands
from models import noise
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16


def results_of(app, arrays, formulas, *options):
    """In one run of the program, since a GPU takes a while to start."""
    write_arrays(app.folder / "in.safetensors", arrays)
    steps = [word for i, formula in enumerate(formulas) for word in ("--set", f"out{i}={formula}")]
    app("edit", "in.safetensors", *steps, "-o", "out.safetensors", *options)
    saved = read_arrays(app.folder / "out.safetensors")
    return [saved[f"out{i}"] for i in range(len(formulas))]


@pytest.mark.parametrize(("seed", "memory"), [(1, "1G"), (2, "1G"), (3, "1G"), (4, "6K")])
def test_random_formulas_agree_with_numpy(app, seed, memory):
    arrays = operands(seed)
    maker = Maker(seed, arrays)
    formulas = [maker.make(1 + i % 4) for i in range(300 if memory == "1G" else 100)]
    for formula, ours in zip(
        formulas, results_of(app, arrays, [f.text for f in formulas], "--memory", memory), strict=True
    ):
        assert (ours.dtype, ours.shape) == (formula.value.dtype, formula.value.shape), formula.text
        np.testing.assert_allclose(
            ours.astype("f8"), formula.value.astype("f8"), 0, formula.error, err_msg=formula.text
        )


@pytest.mark.parametrize("memory", ["1G", "256K"])
def test_sizes_that_take_many_tiles_and_slabs(app, memory):
    w, v, r = noise(1100, 1032), noise(1100, 1032, seed=1).astype(BF16), noise(1032, seed=2)
    h, wide, x = noise(1032, 520, seed=3).astype("f2"), w.astype("f8"), v.astype("f8")
    y = h.astype("f8")
    expected = {
        "0.5 * w + v * r": 0.5 * wide + x * r,
        "w[1:, 3:] - v[:-1, :-3]": wide[1:, 3:] - x[:-1, :-3],
        "w[:1032] + v[:1032].T": wide[:1032] + x[:1032].T,
        "w / w.std(1, keepdims=True)": wide / wide.std(1, keepdims=True),
        "v.sum(0)": x.sum(0),
        "norm(w - v, axis=1)": np.linalg.norm(wide - x, axis=1),
        "w.reshape(-1, 3).var(0, ddof=1)": wide.reshape(-1, 3).var(0, ddof=1),
        "v.T.argmax()": x.T.argmax(),
        "v.argmin(0)": x.argmin(0),
        "w @ h": wide @ y,
        "v @ v.T": x @ x.T,
        "v.T @ v[:, :1000]": x.T @ x[:, :1000],
        "h.T @ h[:, 8:].T.T": y.T @ y[:, 8:],
        "h[:, :256].T @ h[:264, :].reshape(-1)[:1032 * 96].reshape(96, 1032).T": y[:, :256].T
        @ y.reshape(-1)[: 1032 * 96].reshape(96, 1032).T,
        "v[:1001, :1024] @ v[:1024, :1000]": x[:1001, :1024] @ x[:1024, :1000],
        "v.reshape(4, 275, 1032) @ v[:33].T": x.reshape(4, 275, 1032) @ x[:33].T,
        "w.astype(f64) @ r": wide @ r,
    }
    results = results_of(app, {"w": w, "v": v, "r": r, "h": h}, list(expected), "--memory", memory)
    for (text, value), ours in zip(expected.items(), results, strict=True):
        np.testing.assert_allclose(ours, value, 0, 2e-5 * np.abs(value).max() * (ours.dtype.kind == "f"), err_msg=text)


def test_our_own_exp_log_and_roundings_hold_for_every_sort_of_float(app):
    specials = np.float32(
        [0, -0.0, np.inf, -np.inf, np.nan, 1, 88.72, 88.73, -103.9, -87.4, 65520, 65519.99, 2**-25, 1e-45]
    )
    bits = np.random.default_rng(0).integers(0, 2**32, 200_000, dtype=np.uint32).view("f4")
    x = np.concatenate(
        [specials, bits, np.linspace(-105, 90, 100_000, dtype="f4"), np.linspace(0.5, 2, 100_000, dtype="f4")]
    )
    exp, log, half, brain = results_of(app, {"v": x}, ["exp(v)", "log(v)", "v.astype(f16)", "v.astype(bf16)"])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(exp, np.exp(x.astype("f8")).astype("f4"), 2.4e-7, 1.5e-45)
        np.testing.assert_allclose(log, np.log(x.astype("f8")).astype("f4"), 2.4e-7)
        np.testing.assert_array_equal(half, x.astype("f2"))
        np.testing.assert_array_equal(brain.astype("f4"), x.astype(BF16).astype("f4"))


def test_large_integers_stay_exact(app):
    big = np.int64([2**62 + 1, -(2**62) - 3, 2**53 + 1, -(2**63), 7])
    expected = {
        "v + 1": big + 1,
        "v // 10": big // 10,
        "v % -10": big % -10,
        "v[:3].sum()": big[:3].sum(),
        "v.max()": big.max(),
        "(v >> 3) & 0xFF": (big >> 3) & 0xFF,
        "v == 9007199254740992": big == 9007199254740992,
        "v.astype(u8)": big.astype("u1"),
        "~v": ~big,
    }
    for (text, value), ours in zip(expected.items(), results_of(app, {"v": big}, list(expected)), strict=True):
        np.testing.assert_array_equal(ours, value, text, strict=True)


def test_a_chain_longer_than_one_kernel_and_other_corners(app):
    arrays = {f"t{i}": noise(6, 7, seed=i) for i in range(20)}
    w, z = arrays["t0"], (noise(5) + 1j * noise(5, seed=1)).astype("c8")
    unit = w / np.linalg.norm(w, axis=1, keepdims=True)
    tree = [(name, value) for name, value in arrays.items()] * 7
    while len(tree) > 1:
        tree = [*tree[2:], (f"({tree[0][0]} - {tree[1][0]})", tree[0][1] - tree[1][1])]
    expected = {
        " + ".join(f"{i} * t{i % 20}" for i in range(90)): sum(i * arrays[f"t{i % 20}"] for i in range(90)),
        tree[0][0]: tree[0][1],
        'a["t1?"].mean(0)': np.mean([arrays[f"t{i}"] for i in range(10, 20)], 0),
        'a["t*"][2]': arrays["t2"],
        'concat(a["t[12]"], axis=1)': np.hstack([arrays["t1"], arrays["t2"]]),
        "cosine(t0)": unit @ unit.T,
        "cosine(t0, t0[2])": unit @ unit[2],
        "norm(t0, inf, 1) + norm(t0, ord=1, axis=-1)": abs(w).max(1) + abs(w).sum(1),
        "-t0 ** 2 * 2 ** -1 / sqrt(t0.shape[1])": -(w**2) * 2**-1 / 7**0.5,
        "t0 * [1, 2, 3, 4, 5, 6, 7]": w * np.arange(1, 8),
        "t0[:0].sum(0) + (t0[:, :0] @ t0[:0])": np.zeros((6, 7)),
        "abs(z) + z.imag": abs(z) + z.imag,
        "t0 − 2 × t1": w - 2 * arrays["t1"],
        "diagonal(t0, -2)": w.diagonal(-2),
    }
    for (text, value), ours in zip(expected.items(), results_of(app, arrays | {"z": z}, list(expected)), strict=True):
        np.testing.assert_allclose(ours, value, 1e-5, 1e-5 * np.abs(value).max(), err_msg=text)


def test_block_types_are_operands_and_casts(app):
    w = noise(8, 64)
    q8 = gguf.quants.dequantize(gguf.quants.quantize(w, gguf.GGMLQuantizationType.Q8_0), gguf.GGMLQuantizationType.Q8_0)
    error, product = results_of(app, {"w": w}, ["w.astype(q8_0) - w", "w.astype(q8_0).T[3:] @ w"])
    np.testing.assert_array_equal(error, q8 - w)
    np.testing.assert_allclose(product, q8.T[3:] @ w, atol=1e-6)


def test_a_scaled_weight_stands_for_its_values(cli, tmp_path):
    codes = noise(4, 8, deviation=3).astype(ml_dtypes.float8_e4m3fn)
    write_arrays(tmp_path / "m.safetensors", {"fc.weight": codes, "fc.weight_scale": np.array(0.25, "f4")})
    values = lambda *words: cli.json("eval", *words, "m.safetensors")["values"]  # noqa: E731
    assert values("fc.weight") == values('a["fc.*"][0]') == (codes.astype("f4") / 4).tolist()
    assert values('a.stored["fc.weight"]') == values("fc.weight", "--stored") == codes.astype("f4").tolist()


def test_names_of_files_and_tensors(cli, tmp_path):
    np.savez(
        tmp_path / "m.npz", **{"a": [1.0, 2], "b": [10.0, 20], "0.weight": [3.0], "h.T": [4.0], 'we"ird name': [5.0]}
    )
    np.save(tmp_path / "one.npy", [100.0, 200])
    assert cli.json("eval", "a + b * 0.weight.T - h.T + a['we\"ird name']", "m.npz")["values"] == [32, 63]
    assert cli.json("eval", 'a["b"] + b', "m.npz", "one.npy")["values"] == [110, 220]
    assert cli("eval", "-x.max()", "one.npy") == "-200\n"
    assert "say which" in cli.error("eval", "a + b", "m.npz", "one.npy")
    assert "say whose" in cli.error("eval", "h.T", "m.npz", "one.npy")


def test_printing_and_saving(cli, tmp_path):
    np.save(tmp_path / "w.npy", np.arange(2000).reshape(40, 50))
    assert cli("eval", "a[:2, 9:11] / 2", "w.npy") == "[[ 4.5,    5],\n [29.5,   30]]\n"
    assert cli("eval", "a", "w.npy").splitlines()[3:5] == [" ...,", " [1850, 1851, 1852, ..., 1897, 1898, 1899],"]
    cli("eval", "a.T * 2", "w.npy", "-o", "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["result"], np.arange(2000).reshape(40, 50).T * 2)
    assert "would replace it" in cli.error("eval", "a.sum()", "w.npy", "-o", "w.npy")
    assert np.load(tmp_path / "w.npy").shape == (40, 50)


@pytest.mark.parametrize(
    ("formula", "marked", "cause"),
    [
        ("1 + (w + v)", "(w + v)", "shapes 3×4 and 4×3 do not broadcast; one may need .T"),
        ("w / w.sum(1)", "w / w.sum(1)", "keepdims=True"),
        ("w @ w", "w @ w", "cannot multiply 3×4 by 3×4, since 4 is not 3; the second may need .T"),
        ("2 * layer.wieght", "layer.wieght", "did you mean 'layer.weight'"),
        ('a["layer.*.bias"]', '["layer.*.bias"]', "a has no tensor"),
        ('a["[vw]"]', '["[vw]"]', "'v' is 4×3, but 'w' is 3×4"),
        ('c["w"]', "c", "there is no file c"),
        ("w.sum(2)", "sum", "there is no axis 2 in shape 3×4"),
        ("w.sum(axes=1)", "axes=1", "takes no axes"),
        ("sofmax(w)", "sofmax", "did you mean softmax"),
        ("w ^ 2", "w ^ 2", "a power is **"),
        ("0 < w < 1", "<", "do not chain"),
        ("w > 0 and w < 1", "and", "write & or |"),
        ("(w + 1", "(", "needs its )"),
        ("2 w", "w", "expected an operator"),
        ("w[w > 0]", "w > 0", "where("),
        ("w[5]", "[5]", "index 5 is out of range"),
        ("max(w, 0.5)", "max", "maximum(x, y)"),
        ("norm(w, 1)", "norm", "axis=1"),
        ("torch.std(w)", "torch.std", "NumPy's meaning"),
        ("__import__('os').system('touch made')", "system", "there is no function"),
    ],
)
def test_a_mistake_is_marked_with_its_cause(cli, tmp_path, formula, marked, cause):
    save_file({"w": noise(3, 4), "v": noise(4, 3), "layer.weight": noise(2)}, tmp_path / "m.safetensors")
    message, text, marks = cli.error("eval", formula, "m.safetensors").splitlines()
    assert cause in message
    assert text[marks.index("^") : len(marks)] == marked
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("w + " * 5000 + "w", "characters long"),
        ("(" * 3000 + "w" + ")" * 3000, "steps deep"),
        ("-" * 3000 + "w", "steps deep"),
        ("w" + "+w" * 3000, "steps deep"),
        ("w[:, None, None, None] * w[:, None, None] * w[:, None] * w", "over the limit"),
        (
            "cosine((w[:, None, None, None] * w[:, None, None] * w[:100, None] * w[:100]).reshape(-1, 40000))",
            "multiplications",
        ),
        ("softmax(" * 40 + "w" + ")" * 40, "passes"),
    ],
    ids=range(7),
)
def test_limits_refuse_quickly(cli, tmp_path, formula, cause):
    save_file({"w": noise(1000)}, tmp_path / "m.safetensors")
    start = time.monotonic()
    assert cause in cli.error("eval", "(" + formula + ")", "m.safetensors")
    assert time.monotonic() - start < 5


@pytest.mark.parametrize(
    "formula",
    ["m * 10**19", "m / 2**70", "m < 2**63", "m * (1 << 64)", "flip(m)", "flip(m, axis=1)", "squeeze(m[None], axis=0)"],
)
def test_numbers_and_keywords_are_pythons(cli, tmp_path, formula):
    m = noise(3, 4).astype("f8")
    np.savez(tmp_path / "m.npz", m=m)
    np.testing.assert_allclose(cli.json("eval", formula, "m.npz")["values"], eval(formula, vars(np) | {"m": m}), 1e-12)


def test_a_corner_of_a_huge_product_is_all_that_is_computed(cli, tmp_path):
    rows = noise(200_000, 300)
    np.save(tmp_path / "e.npy", rows)
    corner = cli.json("eval", "(a @ a.T)[:3, :3]", "e.npy")["values"]
    np.testing.assert_allclose(corner, rows[:3] @ rows[:3].T, atol=1e-5)
