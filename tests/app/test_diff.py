import json

import gguf
import ml_dtypes
import numpy as np
import pytest
from models import HEADS, KV_HEADS, gguf_name, interleaved, llama, noise, relative_error, rounded_in_groups
from program import strict_json
from safetensors.numpy import save_file
from weight_files import GGML, write_gguf

W = noise(96, 256)


def compare(program, *arguments):
    done = program.run("diff", *arguments, "--json")
    pairs = strict_json(done.stdout)["pairs"]
    assert done.returncode == any(pair["differs"] for pair in pairs), done.stderr
    return {pair["a"] or pair["b"]: pair for pair in pairs}


def diff(program, a, b, *arguments):
    for name, tensors in (("a", a), ("b", b)):
        save_file(
            {key: np.array(value, order="C") for key, value in tensors.items()}, program.folder / f"{name}.safetensors"
        )
    return compare(program, "a.safetensors", "b.safetensors", *arguments)


def against(program, a, variants):
    return diff(program, dict.fromkeys(variants, a), variants)


def verdicts(pairs):
    return {name: pair["verdict"] for name, pair in pairs.items()}


def through(weight, kind):
    return gguf.dequantize(gguf.quantize(weight, kind), kind)


def test_the_figures_are_numpys_and_the_worst_comes_first(app):
    variants = {f"w{i}": W + noise(*W.shape, seed=i + 1, deviation=d) for i, d in enumerate([1e-4, 1e-2, 1e-7])}
    pairs = against(app, W, variants)
    assert list(pairs) == ["w1", "w0", "w2"]
    for name, b in variants.items():
        a, b = W.astype(np.float64), b.astype(np.float64)
        assert pairs[name]["verdict"] == "changed"
        assert pairs[name]["rel_error"] == pytest.approx(relative_error(a, b), rel=1e-10)
        assert pairs[name]["cosine"] == pytest.approx(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b), rel=1e-10)
        assert pairs[name]["max_error"] == np.abs(b - a).max()
        assert pairs[name]["max_error_at"] == list(np.unravel_index(np.abs(b - a).argmax(), a.shape))


def test_a_square_weight_in_the_wrong_order_is_worse_than_any_rounding(app):
    square = noise(64, 64, seed=1, deviation=1)
    variants = {"coarse": square.astype(ml_dtypes.bfloat16), "turned": square.T.copy(), "shuffled": square[::-1].copy()}
    assert list(against(app, square, variants))[-1] == "coarse"


def test_rounding_is_named_whatever_type_holds_it(app):
    types = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f8_e4m3": ml_dtypes.float8_e4m3fn}
    variants = {name: W.astype(kind).astype(np.float32) for name, kind in types.items()}
    variants["bf16 cut"] = (W.view(np.uint32) & 0xFFFF0000).view(np.float32)
    variants["f16 stored"] = W.astype(np.float16)
    pairs = against(app, W, variants)
    assert {name: (pair["verdict"], pair["to"]) for name, pair in pairs.items()} == {
        name: ("rounded", name.split()[0]) for name in variants
    }
    assert "truncated" in pairs["bf16 cut"]["message"]
    assert verdicts(
        against(app, W.astype(np.float16), {"wider": W.astype(np.float16).astype(np.float64), "back": W})
    ) == {
        "wider": "identical",
        "back": "rounded",
    }


def test_a_narrow_type_does_not_make_a_change_a_rounding(app):
    tuned = W + noise(*W.shape, seed=1, deviation=0.002)
    variants = {"bf16": tuned.astype(ml_dtypes.bfloat16), "q8_0": through(tuned, GGML.Q8_0)}
    assert set(verdicts(against(app, W, variants)).values()) == {"changed"}
    steps = {f"{d}": (W + noise(*W.shape, seed=1, deviation=d)).astype(ml_dtypes.bfloat16) for d in (1e-6, 1e-4, 1e-3)}
    assert set(verdicts(against(app, W.astype(ml_dtypes.bfloat16), steps)).values()) == {"changed"}


def test_quantizing_is_told_from_the_values_alone(app):
    variants = {kind.name: through(W, kind) for kind in (GGML.Q8_0, GGML.Q5_1, GGML.Q4_0, GGML.Q4_1)}
    variants |= {f"{name} in f16": value.astype(np.float16) for name, value in variants.items()}
    variants |= {f"int{bits} {axis}": rounded_in_groups(W, bits, 32, axis) for bits in (3, 8) for axis in (0, 1)}
    variants["one scale"] = rounded_in_groups(W.ravel(), 8, W.size).reshape(W.shape)
    variants["scaled fp8"] = (W * 4321).astype(ml_dtypes.float8_e4m3fn).astype(np.float32) / 4321
    assert verdicts(against(app, W, variants)) == dict.fromkeys(variants, "quantized")
    assert verdicts(against(app, variants["Q4_0"], {"back": W})) == {"back": "quantized"}


@pytest.mark.parametrize("kind", ["q2_k", "q3_k", "q4_k", "q6_k", "iq4_xs", "iq3_s", "iq2_xs", "tq2_0", "mxfp4"])
def test_ggmls_types_are_quantized_even_when_rows_are_permuted(app, kind):
    np.savez(app.folder / "a.npz", plain=W, turned=W)
    np.savez(app.folder / "b.npz", plain=W, turned=interleaved(W, 3))
    app("convert", "b.npz", "--dtype", kind, "-o", "b.gguf")
    pairs = compare(app, "a.npz", "b.gguf")
    assert pairs["turned"]["rel_error"] == pytest.approx(pairs["plain"]["rel_error"])
    assert (pairs["plain"]["verdict"], pairs["turned"]["verdict"], pairs["turned"]["heads"]) == (
        "quantized",
        "rows_permuted",
        3,
    )


def test_damage_is_not_mistaken_for_quantizing_or_scaling(app):
    holed, spiked = through(W, GGML.Q4_0), W.copy()
    holed[50, 64:96], spiked[3, 3] = 0, 9
    variants = {
        "holed": holed,
        "spiked": spiked,
        "pruned": np.where(np.abs(W) > 0.02, W, 0),
        "clamped": W.clip(-0.02, 0.02),
        "zero": 0 * W,
        "other": noise(*W.shape, seed=9),
        "tiny other": noise(*W.shape, seed=9, deviation=1e-4),
        "shifted": W + 1,
    }
    assert verdicts(against(app, W, variants)) == dict.fromkeys(variants, "changed")


@pytest.mark.parametrize("factor", [2.18, -1, 1.001, 1e-9, 0.125])
def test_a_scale_is_found_but_not_undone(app, factor):
    pair = against(app, W, {"w": W * np.float32(factor)})["w"]
    assert (pair["verdict"], pair["factor"]) == ("scaled", pytest.approx(factor, rel=1e-6))
    assert pair["rel_error"] == pytest.approx(abs(factor - 1), rel=1e-3)


def test_a_norm_weight_plus_one_is_not_scaled(app):
    norm = noise(256) + 1
    pairs = against(app, norm, {"plus": norm + 1, "times": norm * 2, "other": noise(256, seed=1) + 1})
    assert verdicts(pairs) == {"plus": "changed", "times": "scaled", "other": "changed"}
    norms = {f"n{seed}": noise(64, seed=seed) + 1 for seed in range(8)}
    assert "scaled" not in verdicts(diff(app, norms, {k: through(v, GGML.Q4_0) for k, v in norms.items()})).values()
    assert pairs["plus"]["message"] == "B is shifted by 1."


def test_rearrangements_are_undone_under_noise(app):
    square, kernel, order = noise(64, 64), noise(8, 4, 3, 3), np.random.default_rng(0).permutation(96)
    undo = np.argsort(interleaved(np.arange(96), 6))
    cases = {
        "square": (square, through(square.T.copy(), GGML.Q4_0), np.transpose, "transposed", None),
        "oblong": (W, W.T * 3, np.transpose, "transposed", None),
        "kernel": (kernel, kernel.transpose(2, 3, 1, 0), lambda b: b.transpose(3, 2, 0, 1), "transposed", None),
        "rotary": (W, through(interleaved(W, 6), GGML.Q4_0), lambda b: b[undo], "rows_permuted", 6),
        "back": (W, W[undo], lambda b: interleaved(b, 6), "rows_permuted", 6),
        "bias": (W[:, 0], interleaved(W[:, 0], 6), lambda b: b[undo], "rows_permuted", 6),
        "both": (W, interleaved(W, 6).T, lambda b: b.T[undo], "transposed", 6),
        "shuffled": (W, through(W[order], GGML.Q4_0), lambda b: b[np.argsort(order)], "rows_permuted", None),
    }
    pairs = diff(app, {name: case[0] for name, case in cases.items()}, {name: case[1] for name, case in cases.items()})
    for name, (a, b, restore, verdict, heads) in cases.items():
        assert (pairs[name]["verdict"], pairs[name].get("heads")) == (verdict, heads), name
        assert pairs[name]["rel_error"] == pytest.approx(relative_error(a, restore(b)), rel=1e-9), name


def test_small_unrelated_tensors_match_nothing_by_chance(cli):
    shapes = [(4,), (8,), (16,), (64,), (3, 3), (4, 4), (8, 8), (16, 2)] * 40
    a, b = ({f"w{i}": noise(*shape, seed=(side, i)) for i, shape in enumerate(shapes)} for side in range(2))
    assert [pair for pair in diff(cli, a, b).values() if pair["verdict"] != "changed"] == []


def test_a_low_rank_update_and_changed_rows_are_described(app):
    rows = W.copy()
    rows[[5, 60]] += 0.01
    pairs = against(app, W, {"lora": W + noise(96, 8, seed=1) @ noise(8, 256, seed=2), "rows": rows})
    assert pairs["lora"]["rank"] == 8
    assert "rows 5 and 60" in pairs["rows"]["message"]


def test_special_values_are_compared_exactly(app):
    special, big = np.array([np.nan, np.inf, -0.0, 1]), np.array([2**62, 7])
    a = {"same": special, "nan": np.ones(4), "big": big, "huge": W * np.float64(1e250), "z": np.array([1j], "c8")}
    b = {"same": special + 0, "nan": special, "big": big + np.array([1, 0]), "huge": a["huge"] * 3, "z": -a["z"]}
    pairs = diff(app, a, b)
    assert verdicts(pairs) == {"same": "identical", "huge": "scaled"} | dict.fromkeys(["nan", "big", "z"], "changed")
    assert (next(iter(pairs)), pairs["nan"]["nonfinite"], pairs["big"]["max_error"]) == ("nan", 2, 1)
    assert (pairs["huge"]["rel_error"], pairs["z"]["rel_error"]) == (pytest.approx(2), 2)


def test_names_are_paired_without_prefixes_and_then_by_content(app):
    x, y, z, norm = (noise(64, 64, seed=seed) for seed in range(4))
    a = {"model.a": W, "x": x, "y": y, "z": z, "gone": norm[0] + 1, "vocabulary": W[:50]}
    b = {"_orig_mod.module.a": W, "p": through(y, GGML.Q4_0), "q": x, "r": z.T, "new": norm[1] + 1, "vocabulary": W}
    pairs = diff(app, a, b)
    assert {(pair["a"], pair["b"], pair["verdict"]) for pair in pairs.values()} == {
        ("model.a", "_orig_mod.module.a", "identical"),
        ("x", "q", "renamed"),
        ("y", "p", "quantized"),
        ("z", "r", "transposed"),
        ("gone", None, "missing"),
        (None, "new", "added"),
        ("vocabulary", "vocabulary", "shape_differs"),
    }
    assert "where they overlap, the values are the same" in pairs["vocabulary"]["message"]


def convert_llama(folder, query_heads, key_heads):
    model, converted = llama(), {}
    save_file(model, folder / "model.safetensors")
    for name, weight in model.items():
        heads = query_heads if "q_proj" in name else key_heads if "k_proj" in name else 0
        stored = interleaved(weight, heads) if heads else weight
        converted[gguf_name(name)] = (gguf.quantize(stored, GGML.Q8_0), GGML.Q8_0) if weight.ndim == 2 else stored
    write_gguf(folder / "m.gguf", converted, lambda w: (w.add_head_count(HEADS), w.add_head_count_kv(KV_HEADS)))
    return model


def test_a_gguf_conversion_is_paired_and_explained_both_ways(app):
    model = convert_llama(app.folder, HEADS, KV_HEADS)
    pairs, reverse = compare(app, "model.safetensors", "m.gguf"), compare(app, "m.gguf", "model.safetensors")
    for name, weight in model.items():
        verdict = "identical" if weight.ndim == 1 else "quantized"
        verdict = "rows_permuted" if "q_proj" in name or "k_proj" in name else verdict
        assert (pairs[name]["b"], pairs[name]["verdict"], pairs[name].get("warning")) == (
            gguf_name(name),
            verdict,
            None,
        )
        assert (reverse[gguf_name(name)]["b"], reverse[gguf_name(name)]["verdict"]) == (name, verdict)
        if weight.ndim == 2:
            assert pairs[name]["rel_error"] == pytest.approx(relative_error(weight, through(weight, GGML.Q8_0)))


def test_heads_that_disagree_with_the_metadata_get_a_warning(cli):
    convert_llama(cli.folder, 0, HEADS)
    pairs = compare(cli, "model.safetensors", "m.gguf")
    assert "for 4 heads, but B's metadata gives 2" in pairs["model.layers.0.self_attn.k_proj.weight"]["warning"]
    assert "needs them permuted" in pairs["model.layers.0.self_attn.q_proj.weight"]["warning"]
    (cli.folder / "config.json").write_text(json.dumps({"num_attention_heads": 6}))
    assert "config.json gives 6" in against(cli, W, {"q_proj.weight": interleaved(W, 3)})["q_proj.weight"]["warning"]


def test_stacked_experts_are_paired_one_by_one(cli):
    experts = noise(3, 16, 32)
    save_file(
        {f"model.layers.0.block_sparse_moe.experts.{i}.w1.weight": experts[i] for i in range(3)},
        cli.folder / "a.safetensors",
    )
    write_gguf(cli.folder / "b.gguf", {"blk.0.ffn_gate_exps.weight": experts * np.float32([1, 2, 1])[:, None, None]})
    pairs = compare(cli, "a.safetensors", "b.gguf").values()
    assert {pair["b_view"]: pair["verdict"] for pair in pairs} == {
        "[0]": "identical",
        "[1]": "scaled",
        "[2]": "identical",
    }


def test_views_are_paired_by_hand(app):
    a, b = {"qkv": W, "other": W}, {"k": W[32:64].T, "v": W[64:]}
    (pair,) = diff(app, a, b, "--tensor", "qkv", "--view-a", "[32:64]", "--tensor-b", "k").values()
    assert (pair["verdict"], pair["paired_by"], pair["rel_error"]) == ("transposed", "hand", 0)
    assert "one tensor, not 2" in app.error("diff", "a.safetensors", "b.safetensors", "--tensor-b", "k")


def test_tolerances_decide_the_exit_code_as_allclose_does(cli):
    np.save(cli.folder / "a.npy", W)
    np.save(cli.folder / "b.npy", rounded := W.astype(np.float16))
    for rtol, atol in [(0, 0), (1e-3, 0), (1e-3, 1e-7), (0, 1e-4), (1e-4, 1e-7)]:
        code = cli.run("diff", "a.npy", "b.npy", "--rtol", rtol, "--atol", atol).returncode
        assert code == (0 if np.allclose(rounded.astype(float), W.astype(float), rtol, atol) else 1)
    assert cli("diff", "a.npy", "a.npy") == "B is the same as A: every value is equal.\n1 identical\n"
    assert "negative" in cli.error("diff", "a.npy", "b.npy", "--rtol=-1")
    assert "no tensor matches" in cli.error("diff", "a.npy", "b.npy", "--tensor", "c")


def test_a_scale_shows_through_quantizing_and_does_not_hide_damage(app):
    variants = {str(factor): through(W * np.float32(factor), GGML.Q4_0) for factor in (0.8, 1.1, 1.5, 4)}
    for name, pair in against(app, W, variants).items():
        assert (pair["verdict"], pair["factor"]) == ("scaled", pytest.approx(float(name), rel=0.01))
        assert pair["message"].endswith("and quantized.")
    damaged = 2 * W
    damaged[3, 4] = 0.4
    assert "besides, most at [3, 4]" in against(app, W, {"w": damaged})["w"]["message"]


def test_swapped_rows_double_rounding_and_a_column_are_named(app):
    tall = noise(2048, 64)
    swapped, column = through(tall, GGML.Q4_0), W.copy()
    swapped[[7, 900]], column[:, 3] = swapped[[900, 7]], 1
    a = {"swapped": tall, "twice": W, "column": W, "one": np.float32([3])}
    b = {"swapped": swapped, "twice": W.astype("f2").astype(ml_dtypes.bfloat16), "column": column, "one": a["one"] + 1}
    pairs = diff(app, a, b)
    assert pairs["swapped"]["message"].startswith("B is row-permuted (2 rows moved), and quantized")
    assert pairs["twice"]["message"] == "B is rounded to f16 and then bf16."
    assert (pairs["one"]["verdict"], pairs["column"]["message"][-12:]) == ("changed", "in column 3.")


def test_the_whole_pairs_of_a_cut_file_are_still_compared(cli):
    diff(cli, {"a": W, "z": W}, {"a": 2 * W, "z": W})
    (cli.folder / "b.safetensors").write_bytes((cli.folder / "b.safetensors").read_bytes()[:-100])
    done = cli.run("diff", "a.safetensors", "b.safetensors", "--json")
    assert (done.returncode, [pair["verdict"] for pair in strict_json(done.stdout)["pairs"]]) == (2, ["scaled"])
    assert "lacks 100" in done.stderr


def against_gguf(program, architecture, source, converted):
    save_file(source, program.folder / "a.safetensors")
    write_gguf(program.folder / "b.gguf", converted, architecture=architecture)
    return compare(program, "a.safetensors", "b.gguf")


def test_a_transform_that_the_architecture_needs_or_forbids_is_a_warning(cli):
    norm, query = noise(64), noise(64, 64)
    source = {"model.layers.0.input_layernorm.weight": norm, "model.layers.0.self_attn.q_proj.weight": query}
    for shift, rows, warns in ((1, query, False), (0, interleaved(query, 4), True)):
        converted = {"blk.0.attn_norm.weight": norm + shift, "blk.0.attn_q.weight": rows}
        pairs = against_gguf(cli, "gemma3", source, converted).values()
        assert [("warning" in pair and pair["differs"]) for pair in pairs] == [warns] * 2


def test_a_name_with_two_meanings_gets_the_unclaimed_one(cli):
    roles = {"post_attention_layernorm": "ffn_norm", "post_self_attn_layernorm": "post_attention_norm"}
    source = {f"model.layers.0.{role}.weight": noise(64, seed=len(role)) for role in roles}
    converted = {f"blk.0.{new}.weight": noise(64, seed=len(old)) for old, new in roles.items()}
    assert [pair["verdict"] for pair in against_gguf(cli, "glm4", source, converted).values()] == ["identical"] * 2


def test_codes_under_their_neighbours_scales_are_not_merely_quantized(app):
    weight = W * np.random.default_rng(0).uniform(0.5, 2, (len(W), 1)).astype(np.float32)
    scales = np.abs(weight).max(1, keepdims=True) / 7
    pairs = diff(app, {"w": weight}, {"w": np.rint(weight / scales) * np.roll(scales, 1, 0)})
    assert pairs["w"]["verdict"] == "changed"


def test_a_limit_that_stops_the_search_is_said(cli):
    rows = noise(4097, 16)
    pairs = diff(
        cli, *({f"{side}{i}": row * factor for i, row in enumerate(rows)} for side, factor in [("a", 1), ("b", 2)])
    )
    assert "Too many tensors" in pairs["a0"]["warning"]
    assert "stopped at its limit for 8,194 tensors" in cli.run("diff", "a.safetensors", "b.safetensors").stdout
    long = noise(2**19 + 1, 2)
    assert (
        "too many rows to rule out"
        in diff(cli, {"w": long}, {"w": np.random.default_rng(0).permutation(long)})["w"]["message"]
    )
