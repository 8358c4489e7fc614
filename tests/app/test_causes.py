"""Each cause is planted under noise and must be found, with a view that undoes it. Noise alone must get none."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from diffs import between, trained_looking
from models import llama, noise, relative_error
from weight_files import GGML

BF16 = ml_dtypes.bfloat16
NOISES = {
    "none": lambda x, seed: x,
    "bf16": lambda x, seed: x.astype(BF16),
    "training": lambda x, seed: x + noise(*x.shape, seed=(seed, 77), deviation=0.002),
}


def planted(dice):
    """A, B, the verdict and the axis."""
    rows, columns, side = 8 * int(dice.integers(3, 9)), 8 * int(dice.integers(9, 14)), int(dice.integers(2, 5))
    seed = int(dice.integers(1 << 30))
    matrix, stack = trained_looking(rows, columns, seed=seed), trained_looking(12 + side, rows, 16, seed=seed)
    kernel, fused = trained_looking(12, 10, side + 1, side + 1, seed=seed), trained_looking(3 * rows, 32, seed=seed)
    flat = trained_looking(rows, 6 * side * side, seed=seed)
    return {
        "columns": (matrix, matrix[:, dice.permutation(columns)], "permuted", 1),
        "middle axis": (stack, stack[:, dice.permutation(rows)], "permuted", 1),
        "text order": (stack, stack[sorted(range(len(stack)), key=str)], "permuted", 0),
        "per head": (fused, fused.reshape(3, 4, -1, 32).swapaxes(0, 1).reshape(fused.shape), "rows_permuted", 0),
        "halves": (matrix, np.roll(matrix, rows // 2, 0), "rows_permuted", 0),
        "flatten": (flat, flat.reshape(rows, 6, -1).swapaxes(1, 2).reshape(flat.shape), "permuted", 1),
        "mirrored": (kernel, kernel[:, :, ::-1, ::-1], "permuted", 2),
        "ported": (kernel, kernel.transpose(2, 3, 0, 1)[::-1, ::-1], "transposed", 2),
        "column-major": (matrix, matrix.T.reshape(matrix.shape), "reinterpreted", None),
        "row-major": (matrix.T.reshape(matrix.shape), matrix, "reinterpreted", None),
    }


def undone(b, pair):
    if "undo" in pair:
        return eval("b" + pair["undo"].replace("permute", "transpose"), {"b": b})
    return np.take(b, pair["order"], pair["axis"])


@pytest.mark.parametrize("kind", NOISES)
def test_each_rearrangement_is_found_and_undone(app, kind):
    cases = {f"{name} {seed}": case for seed in range(4) for name, case in planted(np.random.default_rng(seed)).items()}
    noisy = {name: NOISES[kind](case[1], i) for i, (name, case) in enumerate(cases.items())}
    pairs = between(app, {name: case[0] for name, case in cases.items()}, noisy)["by_name"]
    for name, (a, b, verdict, axis) in cases.items():
        pair = pairs[name]
        assert (pair["verdict"], pair.get("axis"), pair["standing"]) == (verdict, axis, "different"), name
        np.testing.assert_array_equal(undone(b, pair), a, err_msg=name)
        assert pair["rel_error"] == pytest.approx(relative_error(a, undone(noisy[name], pair))), name
        assert ("undo" in pair) == (not name.startswith(("columns", "middle", "text"))), name
    assert "as text" in pairs["text order 0"]["message"]
    assert "for each of 4 heads" in pairs["per head 0"]["message"]


@pytest.mark.parametrize("deviation", [1e-5, 1e-3, 0.02, 1])
def test_noise_alone_gets_no_cause(cli, deviation):
    shapes = [(5,), (24,), (64,), (3, 3), (8, 8), (16, 48), (48, 48), (4, 6, 8), (6, 6, 3, 3), (300, 80)] * 12
    a = {f"h.{i}.w": trained_looking(*shape, seed=i) for i, shape in enumerate(shapes)}
    b = {name: x + noise(*x.shape, seed=(1, i), deviation=deviation) for i, (name, x) in enumerate(a.items())}
    for pair in between(cli, a, b)["pairs"]:
        assert (pair["verdict"], pair.get("rank"), pair.get("changed_at")) == ("changed", None, None), pair


@pytest.mark.parametrize("kind", NOISES)
def test_layers_in_the_wrong_place(app, kind):
    def layers(order):
        return {
            name.replace("layers.0", f"layers.{place}"): weight
            for place, source in enumerate(order)
            for name, weight in llama(source).items()
            if "layers.0" in name
        }

    def against(order):
        return between(app, layers(range(5)), {n: NOISES[kind](w, i) for i, (n, w) in enumerate(layers(order).items())})

    assert set(against([0, 2, 1, 3, 4])["reasons"][:2]) == {"B's layer 1 is A's layer 2", "B's layer 2 is A's layer 1"}
    assert against([0, 2, 3, 4])["reasons"][0] == "B's layers 1–3 are A's layers 2–4"
    pair = against([0, 1, 2, 2, 4])["by_name"]["model.layers.3.mlp.up_proj.weight"]
    assert (pair["verdict"], pair["holds"]) == ("swapped", "model.layers.2.mlp.up_proj.weight")


def test_experts_stacked_in_the_order_of_their_names(cli):
    experts = {f"model.layers.0.mlp.experts.{i}.gate_proj.weight": noise(16, 32, seed=i) for i in range(12)}
    for names, words in ((list(experts), "stacked in B"), (sorted(experts), "numbers as text")):
        assert words in between(cli, experts, {"layers.0.moe.w1": np.stack([experts[n] for n in names])})["reasons"][0]


def test_a_mislabelled_type(app):
    weight = noise(32, 32)
    a = {"brain": weight.astype(BF16), "half": weight.astype(np.float16), "bytes": np.arange(256, dtype=np.uint8)}
    b = {"brain": a["brain"].view(np.float16), "half": a["half"].view(BF16), "bytes": a["bytes"].view(np.int8)}
    result = between(app, a, b)
    assert [pair["verdict"] for pair in result["pairs"]] == ["reinterpreted"] * 3
    assert "labelled f16 where A's are bf16" in result["by_name"]["brain"]["message"]


def test_wrong_heads_and_lost_rows_are_named_through_noise(app):
    outputs, weight = noise(1, 8, 12, 16, deviation=1), trained_looking(256, 256)
    wrong, lost = (
        outputs + noise(*outputs.shape, seed=1, deviation=1e-5),
        gguf.dequantize(gguf.quantize(weight, GGML.Q5_0), GGML.Q5_0),
    )
    wrong[:, 1:7], lost[100:104] = noise(1, 6, 12, 16, seed=2, deviation=1), 0
    pairs = between(app, {"o": outputs, "w": weight}, {"o": wrong, "w": lost}, "--atol", "1e-3")["by_name"]
    assert pairs["o"]["changed_at"] == {"axis": 1, "indices": [1, 2, 3, 4, 5, 6]}
    assert pairs["o"]["beyond"] == np.count_nonzero(np.abs(wrong.astype(float) - outputs) > 1e-3)
    assert pairs["w"]["changed_at"] == {"axis": 0, "indices": [100, 101, 102, 103]}


@pytest.mark.parametrize("size", [0.003, 0.05, 0.5])
def test_an_updates_rank_shows_through_bf16(app, size):
    base, merged = {}, {}
    for rank in (1, 4, 16, 64):
        weight, update = trained_looking(640, 384, seed=rank), noise(640, rank, seed=1) @ noise(rank, 384, seed=2)
        base[f"r{rank}"] = weight.astype(BF16)
        merged[f"r{rank}"] = (base[f"r{rank}"] + update * (size * weight.std() / update.std())).astype(BF16)
    assert {name: pair.get("rank") for name, pair in between(app, base, merged)["by_name"].items()} == {
        name: int(name[1:]) for name in base
    }
