"""What `check` finds in a model as a whole, and in values that are finite but cannot be right."""

import json
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from models import gguf_name, llama, noise
from onnx import helper, numpy_helper
from program import strict_json
from safetensors.numpy import save, save_file
from weight_files import listing, onnx_model, write_gguf

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 99,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": False,
}
BF16 = ml_dtypes.bfloat16


def check(program, path="."):
    done = program.run("check", path, "--json")
    found = strict_json(done.stdout)["findings"]
    assert done.returncode == any(finding["severity"] == "error" for finding in found), done.stderr
    return found


def check_model(program, tensors, config=None):
    save_file({name: np.array(t, order="C") for name, t in tensors.items()}, program.folder / "model.safetensors")
    if config:
        (program.folder / "config.json").write_text(json.dumps(config))
    return check(program)


def kinds(found):
    return [(finding["kind"], finding["tensor"]) for finding in found]


def without(tensors, word):
    return {name: tensor for name, tensor in tensors.items() if word not in name}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"vocab_size": 96}, "99 rows, but config.json gives vocab_size as 96"),
        ({"num_hidden_layers": 3}, "2 layers"),
        ({"num_hidden_layers": 1}, "2 layers"),
        ({"num_key_value_heads": 4}, "num_key_value_heads as 4"),
        ({"num_attention_heads": 8}, "num_key_value_heads as 2, each of size 8"),
        ({"num_attention_heads": 5}, "does not divide"),
        ({"head_dim": 32}, "each of size 32"),
        ({"intermediate_size": 128}, "intermediate_size as 128"),
        ({"tie_word_embeddings": True}, "their values differ"),
    ],
)
def test_a_config_that_contradicts_the_weights(app, change, words):
    assert check_model(app, llama(), CONFIG) == []
    (finding,) = check_model(app, llama(), CONFIG | change)
    assert (finding["kind"], words in finding["message"]) == ("config_mismatch", True)


def test_missing_tensors(cli):
    assert kinds(check_model(cli, without(llama(), "lm_head"), CONFIG)) == [("config_mismatch", None)]
    assert check_model(cli, without(llama(), "lm_head"), CONFIG | {"tie_word_embeddings": True}) == []
    deeper = llama() | {name.replace(".1.", ".2."): t for name, t in llama(1).items() if ".1." in name}
    (finding,) = check_model(cli, without(deeper, "1.mlp.down"), CONFIG | {"num_hidden_layers": 3})
    assert finding["message"].startswith("Layer 1 lacks model.layers.*.mlp.down_proj.weight")
    assert cli.json("check", ".", "--tensor", "*.0.*")["findings"] == []


def test_a_second_tower_is_no_mismatch_and_gguf_keys_count(cli):
    tower = {f"vision_tower.layers.{i}.self_attn.q_proj.weight": noise(24, 24, seed=i) for i in range(5)}
    assert check_model(cli, llama() | tower, {"text_config": CONFIG, "vision_config": {"hidden_size": 24}}) == []
    for blocks, wanted in ((2, []), (3, [("config_mismatch", None)])):
        tensors = {gguf_name(name): tensor for name, tensor in llama().items()}
        write_gguf(cli.folder / "m.gguf", tensors, lambda writer, count=blocks: writer.add_block_count(count))
        assert kinds(check(cli, "m.gguf")) == wanted


def test_empty_weights_and_empty_files(cli):
    assert kinds(check_model(cli, llama() | {"a.lora_A.weight": noise(0)})) == [("empty", "a.lora_A.weight")]
    assert kinds(check_model(cli, {})) == [("empty", None)]


def write_shards(folder, index_change=lambda weight_map: weight_map):
    tensors, weight_map = llama(), {}
    for number, names in enumerate([list(tensors)[:9], list(tensors)[9:]], 1):
        save_file(
            {name: tensors[name] for name in names}, folder / (shard := f"model-0000{number}-of-00002.safetensors")
        )
        weight_map |= dict.fromkeys(names, shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index_change(weight_map)}))


@pytest.mark.parametrize(
    ("change", "severity", "words"),
    [
        (lambda m: m | {"extra.weight": m["lm_head.weight"]}, "error", "'extra.weight'"),
        (lambda m: without(m, "lm_head"), "warning", "does not list lm_head.weight"),
        (lambda m: m | {"lm_head.weight": "model-00002-of-00002.safetensors"}, "warning", "wrong shard"),
        (lambda m: {name: shard.replace("of-00002", "of-00005") for name, shard in m.items()}, "error", "stale"),
    ],
)
def test_an_index_that_disagrees_with_its_shards(cli, change, severity, words):
    write_shards(cli.folder)
    assert check(cli) == []
    write_shards(cli.folder, change)
    (finding,) = check(cli)
    assert (finding["kind"], finding["severity"], words in finding["message"]) == ("index_mismatch", severity, True)
    assert len(cli.json("stats", ".", "--tensor", "*")["tensors"]) == 21


def test_a_folder_opens_what_transformers_would_and_names_the_rest(cli):
    write_shards(cli.folder)
    save_file({f"other.{name}": t for name, t in llama().items()}, cli.folder / "consolidated.safetensors")
    for _ in ("with the index", "without"):
        assert listing(cli, ".").keys() == llama().keys()
        assert [f["message"] for f in check(cli)] == ["Passed over consolidated.safetensors."]
        (cli.folder / "model.safetensors.index.json").unlink(missing_ok=True)
    write_shards(cli.folder)
    save_file({"w": noise(4)}, cli.folder / "model.safetensors")
    assert list(listing(cli, ".")) == ["w"]
    for shard in cli.folder.glob("model-*"):
        shard.unlink()
    assert {f["kind"] for f in check(cli)} == {"index_mismatch", "not_checked"}
    (cli.folder / "model.safetensors.index.json").unlink()
    (cli.folder / "model.safetensors").unlink()
    (cli.folder / "consolidated.safetensors").rename(cli.folder / "theirs.safetensors")
    save_file(llama(), cli.folder / "ours.safetensors")
    assert "copies of one model" in cli.error("list", ".")


def test_a_skipped_tensor_and_an_axis_that_is_too_long_are_not_checked(cli):
    data = save({"a": noise(8), "b": np.ones(8, np.float16)}).replace(b'"F16"', b'"X16"')
    (cli.folder / "m.safetensors").write_bytes(data)
    assert [(f["kind"], "'b'" in f["message"]) for f in check(cli, "m.safetensors")] == [("not_checked", True)]
    np.save(cli.folder / "long.npy", noise(2**22 + 1))
    assert kinds(check(cli, "long.npy")) == [("not_checked", "long")]


def test_bytes_of_an_unknown_type_are_not_checked(cli):
    np.save(cli.folder / "w.npy", np.float32([[1, np.nan], [2, 3]]).astype(ml_dtypes.float8_e4m3fn))
    assert [each["kind"] for each in cli.json("check", "w.npy")["findings"]] == ["not_checked"]
    told = json.loads(cli.run("check", "w.npy", "--as-dtype", "f8_e4m3", "--json").stdout)
    assert [each["kind"] for each in told["findings"]] == ["nan"]


def layers(count=5, dtype=np.float32):
    return {f"h.{i}.fc.weight": noise(24, 200, seed=i).astype(dtype) for i in range(count)}


@pytest.mark.parametrize(
    ("count", "spoil", "words"),
    [
        (5, lambda w: np.random.default_rng(0).integers(0, 0x7F00_0000, w.shape, "u4").view("f4"), "never written"),
        (5, lambda w: w * 1e-18, "No value is above"),
        (5, lambda w: w * 30, "times more"),
        (5, lambda w: w / 30, "times less"),
        (5, lambda w: w.astype(BF16).view(np.float16), "bf16 bytes are labelled f16"),
        (5, lambda w: w.astype(np.float16).view(BF16), "f16 bytes are labelled bf16"),
        (2, lambda w: w * 1000, "times more"),
    ],
)
def test_finite_junk_and_odd_scales(app, count, spoil, words):
    model = layers(count) | {"head.weight": noise(8, 200)}
    model["h.1.fc.weight"] = spoil(model["h.1.fc.weight"])
    (finding,) = check_model(app, model)
    assert (*kinds([finding]), words in finding["message"]) == (("implausible", "h.1.fc.weight"), True)


def test_variances_position_ids_and_clipped_integers(app):
    ids, bias = np.arange(77, dtype=np.float32)[None], np.arange(-8, 8, dtype=np.int32) * 2**27 + 5
    model = {"bn.running_var": noise(32) ** 2, "embeddings.position_ids": ids, "fc.bias": bias}
    assert check_model(app, model) == []
    model["bn.running_var"][[3, 9]], ids[0, 7], bias[[5, 6]] = -1e-5, 6.999999, [2**31 - 1, -(2**31)]
    wanted = {"bn.running_var": [[3], [9]], "embeddings.position_ids": [[0, 7]], "fc.bias": [[5], [6]]}
    for cast in (np.float32, np.int64):
        found = check_model(app, model | {"embeddings.position_ids": ids.astype(cast)})
        assert {f["tensor"]: f["positions"] for f in found if f["kind"] == "implausible"} == wanted

    parts = [numpy_helper.from_array(bias, "q"), numpy_helper.from_array(np.float32(1e-12), "s")]
    onnx.save(onnx_model(parts, [helper.make_node("DequantizeLinear", ["q", "s"], ["b"])]), app.folder / "m.onnx")
    assert [(f["kind"], f["positions"]) for f in check(app, "m.onnx")] == [("implausible", [[5], [6]])]


@pytest.mark.parametrize("seed", range(6))
def test_a_hole_in_a_file_is_found_to_the_element(app, seed):
    dice, dtype = np.random.default_rng(seed), [np.float32, BF16][seed % 2]
    weight = noise(64, 700, seed=seed).astype(dtype)
    data = bytearray(save({"fc.weight": weight}))
    start, length = 512 * int(dice.integers(2, 100)), 512 * int(dice.integers(1, 20))
    data[start : start + length] = bytes(length)
    (app.folder / "model.safetensors").write_bytes(data)
    first = (start - (len(data) - weight.nbytes)) // weight.itemsize
    ends = np.unravel_index([first, first + length // weight.itemsize - 1], weight.shape)
    assert [f["positions"] for f in check(app) if f["kind"] == "implausible"] == [np.transpose(ends).tolist()]


def test_zeros_that_follow_the_rows_are_no_hole(app):
    dense = noise(600, 600)
    padded, pruned, bias = dense.copy(), dense.copy(), noise(1536)
    padded[500:], pruned[:, 100:400], bias[512:1024] = 0, 0, 0
    blocks = dense * np.kron(np.eye(2, dtype=np.float32), np.ones((300, 300), np.float32))
    model = {"a": np.tril(dense), "b": np.triu(dense), "c": blocks, "d": np.diag(dense[0]), "e": padded, "f": pruned}
    assert "implausible" not in [f["kind"] for f in check_model(app, model | {"qkv.bias": bias})]


def test_faded_channels_are_usual_but_zeroed_ones_are_not(app):
    faded, zeroed, bias = noise(16, 16, 3, 3), noise(16, 16, 3, 3, seed=1), noise(16)
    faded[3] *= 1e-9
    zeroed[3] = 0
    model = {"a.weight": faded, "b.weight": zeroed, "bn.bias": bias, "downsample.1.bias": bias.copy()}
    save_file(model, app.folder / "m.safetensors")
    found = app.json("check", "m.safetensors")["findings"]
    assert [(each["tensor"], each["severity"]) for each in found] == [("b.weight", "warning"), ("a.weight", "note")]


def test_one_ranks_file_is_not_the_whole_model(cli):
    (cli.folder / "rank_0.pkl").write_bytes(pickle.dumps({"w": {"_local_tensor": noise(4, 4)}}))
    (finding,) = cli.json("check", "rank_0.pkl")["findings"]
    assert (finding["kind"], "one rank's part" in finding["message"]) == ("not_checked", True)


def test_duplicate_experts(app):
    experts = noise(6, 16, 32)
    experts[4] = experts[1]
    experts[5] = experts[0]
    experts[5, 7, 9] += 1e-3
    (finding,) = check_model(app, {"experts.up_proj": experts})
    assert (finding["kind"], finding["axis"], finding["positions"]) == ("duplicate", 0, [4])
    assert "copy of slice 1" in finding["message"]


def test_fresh_gemma_and_mamba_are_healthy_but_zeroed_llama_norms_are_not(cli):
    model = {name: tensor * (tensor.ndim > 1) for name, tensor in llama().items()}
    decay = np.log(np.arange(1, 17, dtype=np.float32)) * np.ones((32, 1), np.float32)
    assert check_model(cli, model | {f"layers.{i}.mixer.A_log": decay for i in range(2)}) == []
    assert check_model(cli, model, CONFIG | {"model_type": "gemma2"}) == []
    assert [f["kind"] for f in check_model(cli, model, CONFIG)] == ["all_zero"] * 5


@pytest.mark.parametrize(("first", "second"), [("lora_A", "lora_B"), ("lora_down", "lora_up")])
def test_adapters_that_do_nothing_yet_are_one_finding(cli, first, second):
    adapter = {f"h.{i}.{first}.weight": noise(4, 32, seed=i) for i in range(4)}
    adapter |= {f"h.{i}.{second}.weight": noise(32, 4, seed=i) * (i == 0) for i in range(4)}
    (finding,) = check_model(cli, adapter)
    assert finding["tensors"] == [f"h.{i}.{second}.weight" for i in (1, 2, 3)]
    assert finding["message"].endswith("those adapters do nothing yet.")


def three_layers():
    return llama() | {name.replace(".1.", ".2."): t for name, t in llama(1).items() if ".1." in name}


def renamed(tensors, old, new):
    return {name.replace(old, new, 1): tensor for name, tensor in tensors.items()}


UP = "model.layers.1.mlp.up_proj.weight"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: renamed(t, "", "_orig_mod."), "left by torch.compile"),
        (lambda t: renamed(t, "", "module."), "left by DataParallel"),
        (lambda t: renamed(t, "q_proj.", "q_proj.base_layer."), "an adapter that was not merged"),
        (lambda t: renamed(t, "layers.2.", "layers.7."), "numbered 0, 1 and 7"),
        (lambda t: without(t, "0.self_attn.q"), "Layer 0 lacks"),
        (lambda t: without(t, "embed_tokens"), "No matrix embeds the tokens"),
        (lambda t: without(t, "model.norm"), "the one outside them is missing"),
        (lambda t: t | {UP: t[UP].T}, "the same role in other layers is"),
    ],
)
def test_weights_that_a_loader_would_not_find(cli, spoil, words):
    config = CONFIG | {"num_hidden_layers": 3}
    assert check_model(cli, three_layers(), config) == []
    (finding,) = check_model(cli, spoil(three_layers()), config)
    assert (finding["kind"], finding["severity"], words in finding["message"]) == ("config_mismatch", "error", True)


def test_a_size_is_sought_whatever_the_names(cli):
    tensors = {"net.a.weight": noise(64, 96), "net.b.weight": noise(96, 64, seed=1)}
    assert check_model(cli, tensors, {"model_type": "new", "d_model": 64}) == []
    (finding,) = check_model(cli, tensors, {"model_type": "new", "d_model": 80})
    assert "d_model as 80, but no tensor has an axis of that size" in finding["message"]


def test_a_t5_with_its_own_head_is_not_held_to_its_tying(cli):
    assert check_model(cli, llama(), CONFIG | {"tie_word_embeddings": True, "scale_decoder_outputs": False}) == []


@pytest.mark.parametrize("share", [0.3, 0.55, 0.8])
def test_a_download_that_filled_only_the_start_of_its_file(cli, share):
    data = save(three_layers())
    kept = int(len(data) * share) | 1
    (cli.folder / "part.safetensors").write_bytes(data[:kept] + bytes(len(data) - kept))
    assert any("never written" in f["message"] and f["severity"] == "error" for f in check(cli, "part.safetensors"))


def test_fp8_codes_cast_to_a_wider_type_are_not_taken_for_weights(cli):
    tensors = {"a.weight": noise(16, 16, deviation=100).astype(BF16), "a.weight_scale_inv": np.full((1, 1), 1e-4, "f4")}
    (finding,) = check_model(cli, tensors)
    assert (finding["kind"], "FP8 cast to bf16" in finding["message"]) == ("not_checked", True)


def test_an_output_layer_far_larger_than_the_rest(cli):
    tensors = llama()
    tensors["lm_head.weight"] *= 1e4
    assert kinds(check_model(cli, tensors)) == [("implausible", "lm_head.weight")]
