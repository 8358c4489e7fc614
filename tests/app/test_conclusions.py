import ml_dtypes
import numpy as np
import pytest
from diffs import as_llama_gguf, between, by_ggml, faults, report, save_model, trained_looking, with_gguf
from models import gguf_name, interleaved, llama, noise
from packing import packed
from weight_files import GGML

QUERY = "model.layers.1.self_attn.q_proj.weight"
BF16 = ml_dtypes.bfloat16


def renamed(model):
    return {gguf_name(name): weight for name, weight in model.items()}


def test_the_three_conclusions_and_their_exit_codes(cli):
    model = llama()
    changed = model | {QUERY: model[QUERY] * 1.01}
    rounded = {name: weight.astype(BF16) for name, weight in model.items()}
    for b, conclusion, codes in (
        (model, "same", [0, 0]),
        (rounded, "faithful", [1, 1]),
        (changed, "different", [1, 1]),
    ):
        assert between(cli, model, b)["conclusion"] == conclusion
        assert [cli.run("diff", "a", "b", *more).returncode for more in ([], ["--expect", "same"])] == codes
    assert cli.run("diff", "a", "b").stdout.startswith(f"B is different in {QUERY} alone: scaled by 1.01.\n")


def test_a_right_gguf_is_a_few_groups_and_buffers_come_last(app):
    model = llama()
    converted = {name: by_ggml(w, GGML.Q8_0) if w.ndim == 2 else w for name, w in as_llama_gguf(model).items()}
    result = with_gguf(app, model | {"model.layers.0.self_attn.rotary_emb.inv_freq": noise(8)}, converted)
    assert (result["conclusion"], result["metadata"]) == ("faithful", [])
    assert result["reasons"][0] == "k_proj and q_proj of both layers: in rotary order, as a llama GGUF needs"
    assert [group["standing"] for group in result["groups"]] == ["faithful"] * 3 + ["left_out"]
    assert (result["by_name"][QUERY]["a_dtype"], result["by_name"][QUERY]["b_dtype"]) == ("f32", "q8_0")


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "gemma2", "unheard-of"])
def test_just_the_transforms_that_the_architecture_needs(cli, architecture):
    model = llama()
    needs = {"llama": (True, 0), "qwen2": (False, 0), "gemma2": (False, 1)}
    for is_rotary in (False, True):
        for shift in (0, 1):
            converted = (as_llama_gguf if is_rotary else renamed)(model)
            converted = {name: weight + shift * (weight.ndim == 1) for name, weight in converted.items()}
            result = with_gguf(cli, model, converted, architecture)
            is_right = needs.get(architecture, (is_rotary, shift)) == (is_rotary, shift)
            assert result["conclusion"] == ("faithful" if is_right else "different"), (is_rotary, shift)
    assert ("taken to need" in result["sentence"]) == (architecture not in needs)


def test_in_an_unknown_architecture_the_odd_one_out_is_wrong(cli):
    model = llama()
    result = with_gguf(cli, model, as_llama_gguf(model) | {gguf_name(QUERY): model[QUERY]}, "unheard-of")
    assert faults(result) == {QUERY}
    assert "not in rotary order, unlike the others" in result["sentence"]


def test_a_square_matrix_is_transposed_if_the_oblong_ones_are(cli):
    source = {
        f"transformer.h.{i}.{role}.weight": noise(*shape, seed=(i, shape[1]))
        for i in range(2)
        for role, shape in {"attn.c_attn": (32, 96), "attn.c_proj": (32, 32)}.items()
    }
    names = [f"blk.{i}.{role}.weight" for i in range(2) for role in ("attn_qkv", "attn_output")]
    for architecture in ("gpt2", "unheard-of"):
        converted = {name: weight.T for name, weight in zip(names, source.values(), strict=True)}
        assert with_gguf(cli, source, converted, architecture)["conclusion"] == "faithful"
        converted = {name: weight.T if "output" in name else weight for name, weight in converted.items()}
        assert faults(with_gguf(cli, source, converted, architecture)) == {name for name in source if "c_proj" in name}


def test_a_log_must_become_its_negative_exponential(cli):
    source = {f"backbone.layers.{i}.mixer.A_log": noise(8, seed=i, deviation=1) for i in range(2)}
    for function, conclusion in ((lambda x: -np.exp(x), "faithful"), (np.copy, "different"), (np.exp, "different")):
        converted = {f"blk.{i}.ssm_a": function(x).reshape(8, 1) for i, x in enumerate(source.values())}
        assert with_gguf(cli, source, converted, "mamba2")["conclusion"] == conclusion


@pytest.mark.parametrize("layout", ["plain", "by head", "transposed"])
def test_fused_projections_are_found_under_unknown_names(app, layout):
    sizes, split, fused = {"alpha": 64, "beta": 32, "gamma": 32}, {}, {}
    for i in range(3):
        parts = [noise(rows, 48, seed=(i, j)) for j, rows in enumerate(sizes.values())]
        split |= {f"net.{i}.{name}": part for name, part in zip(sizes, parts, strict=True)}
        heads = 2 if layout == "by head" else 1
        whole = np.concatenate([part.reshape(heads, -1, 48) for part in parts], 1).reshape(128, 48).astype(BF16)
        fused[f"blocks.{i}.all"] = whole.T if layout == "transposed" else whole
    result = between(app, split, fused)
    assert result["conclusion"] == "faithful"
    assert {pair["paired_by"] for pair in result["pairs"]} == {"parts"}
    assert faults(between(app, split | {"net.0.beta": noise(32, 48, seed=9)}, fused)) == {"net.0.beta"}
    lacking = between(app, {name: part for name, part in split.items() if "gamma" not in name}, fused)
    assert lacking["reasons"] == ["all of all 3 layers: partly only in B"]


def test_gate_and_up_must_lie_as_their_name_says(cli):
    stack = noise(4, 32, 24)
    source = {"model.layers.0.mlp.experts.gate_up_proj": stack, "model.norm.weight": noise(24)}
    for gate, up, verdict in ((stack[:, :16], stack[:, 16:], "identical"), (stack[:, 16:], stack[:, :16], "swapped")):
        converted = {
            "blk.0.ffn_gate_exps.weight": gate,
            "blk.0.ffn_up_exps.weight": up,
            "output_norm.weight": noise(24),
        }
        pairs = with_gguf(cli, source, converted, "qwen3moe")["pairs"]
        assert [pair["verdict"] for pair in pairs if "exps" in pair["b"]] == [verdict] * 2


def test_padding_and_a_tied_head_are_faithful_but_lost_tokens_and_an_own_head_are_not(cli):
    table, norm = noise(99, 64), noise(64)
    source = {"model.embed_tokens.weight": table, "model.norm.weight": norm}
    cases = [
        ({"token_embd.weight": np.pad(table, ((0, 29), (0, 0))).astype(np.float16)}, "faithful"),
        ({"token_embd.weight": table, "output.weight": by_ggml(table, GGML.Q8_0)}, "faithful"),
        ({"token_embd.weight": table[:90]}, "different"),
        ({"token_embd.weight": table, "output.weight": noise(99, 64, seed=1)}, "different"),
    ]
    for converted, conclusion in cases:
        assert with_gguf(cli, source, converted | {"output_norm.weight": norm})["conclusion"] == conclusion
    tied = between(cli, source | {"lm_head.weight": table}, source)
    assert (tied["conclusion"], tied["by_name"]["lm_head.weight"]["paired_by"]) == ("faithful", "tying")
    assert between(cli, source | {"lm_head.weight": table * 1.1}, source)["conclusion"] == "different"


def test_f16_and_bf16_of_one_original_are_faithful_to_each_other(app):
    weight = trained_looking(128, 256)
    half, brain = weight.astype(np.float16), weight.astype(BF16)
    assert (half.astype(BF16) != brain).any()
    assert between(app, {"w": half}, {"w": brain})["conclusion"] == "faithful"
    assert between(app, {"w": brain}, {"w": half})["conclusion"] == "faithful"
    assert between(app, {"w": half}, {"w": (weight * 1.001).astype(BF16)})["conclusion"] == "different"


def test_a_wide_type_does_not_account_for_a_coarse_error(cli):
    weight = noise(64, 64)
    assert between(cli, {"w": weight}, {"w": weight.astype(ml_dtypes.float8_e5m2)})["conclusion"] == "faithful"
    result = between(cli, {"w": weight}, {"w": weight.astype(ml_dtypes.float8_e5m2).astype(np.float32)})
    assert result["reasons"] == ["w: rounded to f8_e5m2, though stored as f32"]


def test_one_renamed_tensor_would_not_load_but_a_port_would(cli):
    model = llama()
    typo = {name.replace("1.self_attn.q_proj", "1.self_attn.qproj"): weight for name, weight in model.items()}
    assert faults(between(cli, model, typo)) == {QUERY}
    port = {name.replace("model.layers", "stack").replace("weight", "kernel"): w.T for name, w in model.items()}
    assert between(cli, model, port)["conclusion"] == "faithful"
    one, other = "stack.0.mlp.up_proj.kernel", "stack.1.mlp.up_proj.kernel"
    result = between(cli, model, port | {one: port[other], other: port[one]})
    assert {pair["b"] for pair in result["pairs"] if pair["verdict"] == "swapped"} == {one, other}


CONFIG = {"rms_norm_eps": 1e-5, "num_attention_heads": 4, "max_position_embeddings": 8192, "rope_theta": 5e5}
CONFIG["num_key_value_heads"] = 2
KEYS = {
    "attention.layer_norm_rms_epsilon": 1e-5,
    "attention.head_count": 4,
    "context_length": 8192,
    "rope.freq_base": 5e5,
    "attention.head_count_kv": 2,
}


@pytest.mark.parametrize("number", range(4))
def test_settings_are_compared_across_formats(cli, number):
    model, key = llama(), list(KEYS)[number]
    assert with_gguf(cli, model, as_llama_gguf(model), keys=KEYS, config=CONFIG)["conclusion"] == "faithful"
    result = with_gguf(cli, model, as_llama_gguf(model), keys=KEYS | {key: 2 * KEYS[key]}, config=CONFIG)
    assert result["conclusion"] == "different"
    assert result["metadata"] == [{"key": list(CONFIG)[number], "a": KEYS[key], "b": pytest.approx(2 * KEYS[key])}]


def test_a_setting_that_a_gguf_lacks_counts_as_its_default(cli):
    model = llama()
    assert with_gguf(cli, model, as_llama_gguf(model), config=CONFIG)["metadata"] == [
        {"key": "rope_theta", "a": 5e5, "b": 10000}
    ]
    scaled = CONFIG | {"rope_scaling": {"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 8192}}
    wavelengths = 2 * np.pi * 5e5 ** (np.arange(8) / 8)
    smooth = (8192 / wavelengths - 1) / 3
    divisors = np.where(wavelengths < 2048, 1, np.where(wavelengths > 8192, 8, 1 / ((1 - smooth) / 8 + smooth)))
    for table, conclusion in ((None, "different"), (divisors, "faithful"), (np.ones(8), "different")):
        more = {} if table is None else {"rope_freqs.weight": table.astype(np.float32)}
        assert with_gguf(cli, model, as_llama_gguf(model) | more, keys=KEYS, config=scaled)["conclusion"] == conclusion


def test_two_configs_differ_only_in_what_affects_the_result(cli):
    save_model(
        cli.folder / "a", llama(), **CONFIG, transformers_version="4.40", hidden_act="silu", attention_dropout=0.1
    )
    newer = CONFIG | {"rope_theta": None, "rope_parameters": {"rope_theta": 5e5, "rope_type": "default"}}
    save_model(cli.folder / "b", llama(), **newer, transformers_version="5.1", hidden_act="silu", attention_dropout=0)
    assert report(cli, "a", "b")["conclusion"] == "same"
    save_model(cli.folder / "b", llama(), **newer, hidden_act="gelu")
    assert report(cli, "a", "b")["reasons"] == ["hidden_act: 'silu' in A, but 'gelu' in B"]
    assert cli.run("diff", "a", "b").returncode == 1


def with_spike(weight):
    weight[7, 9] += 0.5
    return weight


def with_hole(weight):
    weight[5, 32:64] = 0
    return weight


DAMAGE = {
    "noise": lambda weight: weight + noise(*weight.shape, seed=1, deviation=3e-4),
    "spike": with_spike,
    "hole": with_hole,
    "rows": lambda weight: weight[[1, 0, *range(2, len(weight))]],
    "scale": lambda weight: weight * 1.1,
}


@pytest.mark.parametrize("kind", [GGML.Q8_0, GGML.Q4_0, GGML.Q5_1, GGML.Q3_K, GGML.Q4_K, GGML.Q6_K, GGML.IQ4_XS])
@pytest.mark.parametrize("has_importance", [False, True])
def test_a_small_change_does_not_pass_as_quantizing(app, kind, has_importance):
    importance = np.random.default_rng(0).lognormal(0, 2, 512).astype(np.float32) if has_importance else None
    damage = DAMAGE | ({} if has_importance else {"slight scale": lambda weight: weight * 1.01})
    source = {name: trained_looking(96, 512, seed=i).astype(BF16) for i, name in enumerate([*damage, *"abcdefgh"])}
    converted = {
        name: by_ggml(damage.get(name, np.copy)(weight.astype(np.float32)), kind, importance)
        for name, weight in source.items()
    }
    keys = {"quantize.imatrix.entries_count": 1} if has_importance else {}
    assert faults(with_gguf(app, source, converted, keys=keys)) == set(damage)


def test_a_requantized_model_is_faithful_and_one_with_a_bad_block_is_not(cli):
    weights = {name: trained_looking(64, 256, seed=i) for i, name in enumerate("abc")}
    fine = {name: by_ggml(weight, GGML.Q8_0) for name, weight in weights.items()}
    coarse = {name: by_ggml(weight, GGML.Q4_K) for name, weight in weights.items()}
    damaged = fine | {"b": by_ggml(weights["b"] * 1.003, GGML.Q8_0)}
    for name, tensors in (("fine", fine), ("coarse", coarse), ("damaged", damaged)):
        with_gguf(cli, weights, tensors)
        (cli.folder / "b.gguf").rename(cli.folder / f"{name}.gguf")
    assert report(cli, "fine.gguf", "coarse.gguf")["conclusion"] == "faithful"
    assert faults(report(cli, "fine.gguf", "damaged.gguf")) == {"b"}


def mlx_layer(weight, bits):
    groups = weight.reshape(len(weight), -1, 32)
    biases = groups.min(-1)
    scales = (groups.max(-1) - biases) / (2**bits - 1)
    codes = np.rint((groups - biases[..., None]) / scales[..., None]).astype(np.uint32)
    values = (codes.astype(np.float32) * scales[..., None] + biases[..., None]).reshape(weight.shape)
    words = packed(codes.reshape(weight.shape), bits).view(np.uint32)
    return {"l.weight": words, "l.scales": scales, "l.biases": biases}, values


@pytest.mark.parametrize("bits", [3, 4, 8])
def test_an_update_that_mlx_rounds_away_is_named(cli, bits):
    weight = noise(32, 128)
    parts, values = mlx_layer(weight, bits)
    config = {"quantization": {"bits": bits, "group_size": 32}}
    save_model(cli.folder / "mlx", parts, **config)
    save_model(
        cli.folder / "fused", mlx_layer(values + noise(32, 128, seed=1, deviation=3e-4 / 2**bits), bits)[0], **config
    )
    save_model(cli.folder / "original", {"l.weight": weight})
    save_model(cli.folder / "values", {"l.weight": values})
    assert report(cli, "values", "mlx")["by_name"]["l.weight"]["max_error"] < 1e-8
    assert report(cli, "original", "mlx")["conclusion"] == "faithful"
    fused = report(cli, "mlx", "fused")
    assert (fused["conclusion"], "erases a merged update" in fused["sentence"]) == ("different", bits < 8)


def test_one_gross_change_among_slight_ones_comes_first(cli):
    model = llama()
    tuned = {name: weight + noise(*weight.shape, seed=1, deviation=1e-4) for name, weight in model.items()}
    result = between(cli, model, tuned | {QUERY: interleaved(tuned[QUERY], 4)})
    assert [len(group["pairs"]) for group in result["groups"]][:1] == [1]
    assert result["pairs"][0]["a"] == QUERY
    assert "which nothing explains" in result["reasons"][-1]


@pytest.mark.parametrize("key", ["rope_theta", "sliding_window", "final_logit_softcapping", "residual_multiplier"])
def test_a_setting_that_is_lost_is_a_difference(cli, key):
    model, config = llama(), {"hidden_act": "silu", key: 64}
    save_model(cli.folder / "b", model, hidden_act="silu")
    converted = {name: weight + (weight.ndim == 1) for name, weight in renamed(model).items()}
    assert [row["key"] for row in with_gguf(cli, model, converted, "gemma2", config=config)["metadata"]] == [key]
    assert [row["key"] for row in report(cli, "a", "b")["metadata"]] == [key]


def test_a_head_that_is_untied_must_be_there(cli):
    model = llama()
    headless = {name: weight for name, weight in model.items() if name != "lm_head.weight"}
    save_model(cli.folder / "a", headless, tie_word_embeddings=True)
    for b, conclusion in (
        (headless, "different"),
        (model | {"lm_head.weight": model["model.embed_tokens.weight"]}, "faithful"),
    ):
        save_model(cli.folder / "b", b, tie_word_embeddings=False)
        assert report(cli, "a", "b")["conclusion"] == conclusion


@pytest.mark.parametrize(
    "roles", [("k_proj", "v_proj"), ("q_proj", "o_proj"), ("input_layernorm", "post_attention_layernorm")]
)
def test_roles_that_change_places_in_every_layer_of_a_port(cli, roles):
    model = llama()

    def flax(name):
        return name.replace(".", "/").replace("weight", "kernel" if "proj" in name else "scale")

    port = {flax(name): weight.T if "proj" in name else weight for name, weight in model.items()}
    assert between(cli, model, port)["conclusion"] == "faithful"
    other = dict(zip(roles, roles[::-1], strict=True))
    mixed = {"/".join(other.get(part, part) for part in name.split("/")): weight for name, weight in port.items()}
    assert faults(between(cli, model, mixed)) == {name for name in model if name.split(".")[-2] in roles}


def test_a_channels_last_port_keeps_its_kernels_and_reorders_what_follows_a_flatten(cli):
    kernel, dense = noise(8, 3, 3, 3), noise(10, 8 * 16)
    source = {"conv.weight": kernel, "fc.weight": dense}
    right = {"conv2d/kernel": kernel.transpose(2, 3, 1, 0), "dense/kernel": dense.reshape(10, 8, 16).T.reshape(128, 10)}
    assert between(cli, source, right)["conclusion"] == between(cli, right, source)["conclusion"] == "faithful"
    assert faults(between(cli, source, right | {"dense/kernel": dense.T})) == {"fc.weight"}
    assert "conv.weight" in faults(between(cli, source, right | {"conv2d/kernel": kernel.T}))


def test_a_fused_bias_with_equal_values_is_regrouped(cli):
    bias = np.round(noise(4, 3, 16), 2)
    source = {"gpt_neox.layers.0.attention.query_key_value.bias": bias.ravel()}
    for order, conclusion in ((bias.swapaxes(0, 1), "faithful"), (bias, "different")):
        assert with_gguf(cli, source, {"blk.0.attn_qkv.bias": order.ravel()}, "gptneox")["conclusion"] == conclusion
