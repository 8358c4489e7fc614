import gguf
import ml_dtypes
import numpy as np
import pytest
from models import llama, noise
from program import strict_json
from safetensors.numpy import save_file
from weight_files import GGML, TORCH_FIXTURES, write_gguf


def findings(program, tensors, *arguments):
    save_file(tensors, program.folder / "m.safetensors")
    done = program.run("check", "m.safetensors", "--json", *arguments)
    found = strict_json(done.stdout)["findings"]
    assert done.returncode == any(finding["severity"] == "error" for finding in found), done.stderr
    return found


def places(found):
    return {(finding["tensor"], finding["kind"]): finding["positions"] for finding in found}


@pytest.mark.parametrize("seed", range(6))
def test_planted_faults_are_found_and_nothing_else(app, seed):
    dice, model = np.random.default_rng(seed), llama(seed)
    names = iter(dice.permutation([name for name, weight in model.items() if weight.ndim == 2 and "layers" in name]))
    expected = {}

    def some(size):
        return sorted(dice.choice(size, dice.integers(1, 4), replace=False).tolist())

    for kind, value in {"nan": np.nan, "inf": -np.inf, "f16_overflow": 10.0 ** dice.uniform(4.9, 38)}.items():
        weight = model[name := next(names)]
        weight.flat[flat := some(weight.size)] = value
        expected[name, kind] = np.transpose(np.unravel_index(flat, weight.shape)).tolist()
    for kind, factor in {"dead": 0, "outlier": 10.0 ** dice.uniform(1, 4)}.items():
        for axis, lines in enumerate(["rows", "columns"]):
            weight = model[name := next(names)].swapaxes(0, axis)
            weight[chosen := some(len(weight))] *= factor
            expected[name, f"{kind}_{lines}"] = chosen
    for kind, value in {"all_zero": 0, "constant": dice.choice([1, 0.02])}.items():
        model[name := next(names)][...] = value
        expected[name, kind] = []
    model["twin.weight"] = model[original := next(names)].copy()
    expected["twin.weight", "duplicate"] = []

    found = findings(app, model)
    assert places(found) == expected
    assert [finding["severity"] for finding in found] == ["error"] * 2 + ["warning"] * 8
    assert [finding["same_as"] for finding in found if "same_as" in finding] == [original]


def test_what_is_meant_to_be_so_is_no_fault(app):
    causal = np.tril(np.ones((16, 16), np.float32))
    usual = {
        "ln.weight": np.ones(64, np.float32),
        "fc.bias": np.zeros(64, np.float32),
        "bn.running_mean": np.zeros(8, np.float32),
        "bn.running_var": np.ones(8, np.float32),
        "bn.num_batches_tracked": np.array(10**6),
        "attn.bias": causal[None, None],
        "attn.masked_bias": np.array(-1e9, np.float32),
        "strict": np.triu(np.ones((16, 16), np.float32), 1),
        "additive": np.where(causal, 0, -np.inf).astype(np.float32),
        "src_mask": np.where(causal, 0, np.finfo(np.float32).min).astype(np.float32),
        "causal_bias": np.where(causal, 0, -np.inf).astype(np.float32)[None],
        "keep": causal.astype(bool),
        "position_ids": np.arange(64)[None],
        "token_type_ids": np.zeros((1, 64), np.int64),
        "rotary.inv_freq": 1 / 10 ** np.linspace(0, 4, 16, dtype=np.float32),
        "empty": np.zeros((0, 4), np.float32),
    }
    model = llama() | {f"h.{layer}.{name}": value for layer in range(2) for name, value in usual.items()}
    model["sparse.weight"] = noise(200, 20) * (np.random.default_rng(1).random((200, 20)) < 0.1)
    assert findings(app, model) == []


def test_a_mask_by_name_alone_excuses_nothing(app):
    broken = {"a.attn.bias": noise(64), "b.mask": np.zeros((8, 8), np.float32), "c.bias": np.zeros(64, np.float32)}
    broken["a.attn.bias"][3], broken["b.mask"][1, 2], broken["c.bias"][5] = -np.inf, np.inf, -np.inf
    assert places(findings(app, broken)) == {
        ("a.attn.bias", "inf"): [[3]],
        ("b.mask", "inf"): [[1, 2]],
        ("c.bias", "inf"): [[5]],
    }


def test_what_is_often_intended_is_only_a_note(app):
    embedding = noise(50, 32)
    embedding[0] = 0
    found = findings(app, {"embed_tokens.weight": embedding, "lm_head.weight": embedding.copy()})
    assert {(f["tensor"], f["kind"]) for f in found if f["severity"] == "note"} == {
        ("embed_tokens.weight", "dead_rows"),
        ("lm_head.weight", "dead_rows"),
        ("lm_head.weight", "duplicate"),
    }


def test_tied_storage_is_no_duplicate_and_one_differing_value_is_none(app):
    assert "duplicate" not in app("check", TORCH_FIXTURES / "views.pt")
    a = noise(64, 64)
    b = a.copy()
    b[40, 7], b[40, 9] = b[40, 9], b[40, 7]
    assert findings(app, {"a": a, "b": b}) == []


def test_the_f16_limit_is_where_rounding_overflows(app):
    values = np.array([65504, 65519.9, 65520, -7e4], np.float32)
    with np.errstate(over="ignore"):
        assert places(findings(app, {"w": values})) == {
            ("w", "f16_overflow"): np.argwhere(np.isinf(values.astype(np.float16))).tolist()
        }


def test_a_spike_and_vanished_rows(app):
    spiked, vanished = noise(64, 64), noise(64, 64, seed=1)
    spiked[9, 4], vanished[10:20] = 50, vanished[10:20] * 1e-12
    assert places(findings(app, {"a": spiked, "b": vanished.astype(ml_dtypes.bfloat16)})) == {
        ("a", "outlier_rows"): [9],
        ("b", "dead_rows"): list(range(10, 20)),
    }


def test_channels_and_experts_count_as_rows(app):
    kernel, experts = noise(16, 8, 3, 3), noise(4, 48, 64)
    kernel[5], kernel[:, 2], experts[3] = 0, 0, 0
    found = findings(app, {"conv": kernel, "experts": experts})
    assert [(f["tensor"], f["axis"], f["positions"]) for f in found] == [
        ("conv", 0, [5]),
        ("conv", 1, [2]),
        ("experts", 0, [3]),
    ]


def test_many_nans_are_counted_and_the_first_are_listed_in_the_views_order(app):
    weight = noise(300, 300)
    weight[::2, 1::3] = np.nan
    (found,) = findings(app, {"w": weight}, "--view", ".T")
    assert (found["count"], found["positions"]) == (15000, np.argwhere(np.isnan(weight.T))[:1000].tolist())


def test_quantized_blocks_are_checked_by_their_values(app):
    weight = noise(40, 64)
    weight[7] = 0
    blocks = gguf.quantize(weight, GGML.Q8_0)
    blocks[3, 34:36] = np.array([np.nan], np.float16).view(np.uint8)
    write_gguf(app.folder / "m.gguf", {"w": (blocks, GGML.Q8_0)})
    found = strict_json(app.run("check", "m.gguf", "--json").stdout)["findings"]
    assert places(found) == {("w", "nan"): [[3, c] for c in range(32, 64)], ("w", "dead_rows"): [7]}


def test_what_can_be_read_of_several_files_is_still_reported(cli):
    save_file({"a": np.array([np.nan, 1], np.float32), "z": noise(64)}, cli.folder / "cut.safetensors")
    (cli.folder / "cut.safetensors").write_bytes((cli.folder / "cut.safetensors").read_bytes()[:-8])
    np.save(cli.folder / "b.npy", [np.inf, 1])
    done = cli.run("check", "cut.safetensors", "b.npy", "--json")
    assert done.returncode == 2
    assert "lacks 8" in done.stderr
    assert [(f["file"], f["kind"]) for f in strict_json(done.stdout)["findings"]] == [
        ("cut.safetensors", "nan"),
        ("cut.safetensors", "not_checked"),
        ("b.npy", "inf"),
    ]
    assert "cannot open" in cli.error("check", "absent.npy", "--json")


def test_a_bias_or_weight_is_never_taken_for_a_mask(app):
    half = np.triu(np.full((16, 16), -np.inf, np.float32), 1)
    model = {"attn.c_attn.bias": np.full(8, -np.inf, np.float32), "attn.bias": half[14].copy(), "fc.weight": half}
    assert {(f["tensor"], f["kind"]) for f in findings(app, model)} == {(name, "inf") for name in model}


def test_faults_in_vectors_and_in_single_experts(app):
    spiked, holed, experts = noise(768) + 1, np.ones(64, np.float32), noise(4, 64, 16)
    spiked[5], holed[10:13], experts[2, 7] = 6e4, 0, 0
    experts[1, :, 9] *= 50
    found = findings(app, {"a.norm.weight": spiked, "b.norm.weight": holed, "experts": experts})
    assert [(f["kind"], f.get("slice"), f["positions"]) for f in found] == [
        ("outlier_rows", None, [5]),
        ("dead_rows", None, [10, 11, 12]),
        ("outlier_columns", 1, [9]),
        ("dead_rows", 2, [7]),
    ]


def test_an_optimizers_own_file_is_checked_only_for_nan(cli):
    uneven = noise(32, 32) ** 2
    uneven[3] *= 1e4
    state = {"state.0.exp_avg_sq": uneven, "state.0.step": np.array(1e5, "f4"), "state.0.exp_avg": uneven * np.nan}
    assert [finding["kind"] for finding in findings(cli, state)] == ["nan"]
