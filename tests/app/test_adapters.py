import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
from diffs import between, by_ggml, faults, report, save_model, trained_looking
from models import noise
from safetensors.numpy import save_file
from script import python_with_torch
from weight_files import GGML, values_read, write_gguf

BF16 = ml_dtypes.bfloat16
MODULE = "blocks.0.attn.to_q"
DOWN, UP = noise(8, 64, seed=1, deviation=0.1), noise(96, 8, seed=2, deviation=0.01)


def save_adapter(folder, tensors, config=None, metadata=None):
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "adapter_model.safetensors", metadata)
    if config:
        (folder / "adapter_config.json").write_text(json.dumps(config))


def peft(module=MODULE, down=DOWN, up=UP):
    return {f"base_model.model.{module}.lora_A.weight": down, f"base_model.model.{module}.lora_B.weight": up}


KOHYA = "lora_unet_" + MODULE.replace(".", "_")
SPELLINGS = {
    "PEFT": (peft(), {"r": 8, "lora_alpha": 16}, None, 2),
    "rsLoRA": (peft(), {"r": 8, "lora_alpha": 16, "use_rslora": True}, None, 16 / 8**0.5),
    "by layer": (
        peft(),
        {"r": 4, "lora_alpha": 16, "rank_pattern": {"to_q": 8}, "alpha_pattern": {r"0\.attn\.to_q": 4}},
        None,
        0.5,
    ),
    "kohya": (
        {f"{KOHYA}.lora_down.weight": DOWN, f"{KOHYA}.lora_up.weight": UP, f"{KOHYA}.alpha": np.array(4, "f2")},
        None,
        None,
        0.5,
    ),
    "diffusers": (
        {f"unet.{MODULE}.lora_A.weight": DOWN, f"unet.{MODULE}.lora_B.weight": UP},
        None,
        {"lora_adapter_metadata": json.dumps({"unet.lora_alpha": 24})},
        3,
    ),
    "old diffusers": (
        {
            "unet.blocks.0.attn.processor.to_q_lora.down.weight": DOWN,
            "unet.blocks.0.attn.processor.to_q_lora.up.weight": UP,
        },
        None,
        None,
        1,
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_lora_opens_as_its_updates_and_meets_its_base(app, spelling):
    *adapter, scale = SPELLINGS[spelling]
    save_adapter(app.folder / "lora", *adapter)
    update = scale * UP.astype(float) @ DOWN
    (read,) = values_read(app, "lora", "--decode").values()
    np.testing.assert_allclose(read, update, atol=1e-8)
    assert len(values_read(app, "lora")) == len(adapter[0])
    base = {f"{MODULE}.weight": noise(96, 64), "other": noise(4)}
    merged = base | {f"{MODULE}.weight": (base[f"{MODULE}.weight"] + update).astype(np.float32)}
    result = between(app, base, merged, "--adapter", "lora")
    assert (result["conclusion"], result["by_name"][f"{MODULE}.weight"]["adapter_scale"]) == ("faithful", 1)
    assert app.run("diff", "a", "b", "--adapter", "lora").returncode == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_each_tensor_says_how_much_of_its_update_it_has(app, dtype):
    scales = {"once": 1, "twice": 2, "never": 0, "alpha": 8, "some": 0.37, "more": 1}
    save_adapter(
        app.folder / "lora", {k: v for name in scales for k, v in peft(f"m.{name}").items()}, {"lora_alpha": 16}
    )
    weight = trained_looking(96, 64).astype(dtype)
    merged = {f"m.{name}.weight": (weight + scale * 2 * UP @ DOWN).astype(dtype) for name, scale in scales.items()}
    merged["m.more.weight"][3, 4] += dtype(0.01)
    result = between(app, dict.fromkeys(merged, weight), merged, "--adapter", "lora")
    found = {name: result["by_name"][f"m.{name}.weight"]["adapter_scale"] for name in scales}
    assert found == pytest.approx(scales, rel=0.01)
    assert faults(result) == set(merged) - {"m.once.weight"}
    assert "alpha rather than alpha/r" in result["by_name"]["m.alpha.weight"]["message"]


def test_what_rounding_erases_is_measured(cli):
    weight = noise(96, 64).astype(BF16)
    for alpha, conclusion in ((0.5, "faithful"), (0.02, "different")):
        save_adapter(cli.folder / "lora", peft(), {"lora_alpha": alpha})
        update = alpha / 8 * UP.astype(float) @ DOWN
        merged = (weight.astype(float) + update).astype(BF16)
        change = merged.astype(float) - weight.astype(float)
        erased = max(
            1 - np.vdot(change, update) / np.vdot(update, update), (update[change == 0] ** 2).sum() / (update**2).sum()
        )
        result = between(cli, {f"{MODULE}.weight": weight}, {f"{MODULE}.weight": merged}, "--adapter", "lora")
        (pair,) = result["pairs"]
        assert (result["conclusion"], pair["adapter_scale"]) == (conclusion, 1)
        assert pair["adapter_erased"] == pytest.approx(erased, abs=1e-4)


def test_a_merge_is_followed_into_a_gguf(cli):
    name, weight = "model.layers.0.mlp.up_proj", noise(96, 64)
    save_adapter(cli.folder / "lora", peft(name), {"lora_alpha": 8})
    save_model(cli.folder / "a", {f"{name}.weight": weight})
    for scale, conclusion in ((1, "faithful"), (0, "different")):
        write_gguf(cli.folder / "b.gguf", {"blk.0.ffn_up.weight": by_ggml(weight + scale * UP @ DOWN, GGML.Q8_0)})
        result = report(cli, "a", "b.gguf", "--adapter", "lora")
        assert (result["conclusion"], result["pairs"][0]["adapter_scale"]) == (conclusion, scale)


def test_an_adapter_that_cannot_be_followed_is_refused_with_the_cause(cli):
    save_model(cli.folder / "a", {f"{MODULE}.weight": noise(96, 64)})
    cases = {
        "DoRA": peft() | {f"base_model.model.{MODULE}.lora_magnitude_vector": noise(96)},
        "which A lacks": peft("elsewhere.fc"),
        "is 96×32, but that is 96×64": peft(down=noise(8, 32)),
        "its factors are 4×64 and 96×8": peft(down=noise(4, 64)),
        "no LoRA factors": {"w": noise(4)},
    }
    for words, tensors in cases.items():
        save_adapter(cli.folder / "lora", tensors, {"lora_alpha": 8})
        assert words in cli.error("diff", "a", "a", "--adapter", "lora")


PEFT_MERGES = r"""
import copy, peft, torch, transformers as T
torch.manual_seed(0)
sizes = dict(vocab_size=99, hidden_size=64, intermediate_size=96, num_hidden_layers=2, num_attention_heads=4)
models = {
    "llama": (T.LlamaForCausalLM(T.LlamaConfig(**sizes)), dict(target_modules=["q_proj", "down_proj", "embed_tokens"],
              rank_pattern={"down_proj": 4}, alpha_pattern={"down_proj": 32}, use_rslora=True,
              modules_to_save=["lm_head"])),
    "gpt2": (T.GPT2LMHeadModel(T.GPT2Config(**sizes)), dict(target_modules=["c_attn", "c_proj"], fan_in_fan_out=True)),
}
for name, (model, options) in models.items():
    for dtype in ("float32", "bfloat16"):
        folder, base = f"{name}-{dtype}", copy.deepcopy(model).to(getattr(torch, dtype))
        base.save_pretrained(f"{folder}/base")
        tuned = peft.get_peft_model(copy.deepcopy(base), peft.LoraConfig(r=8, lora_alpha=16, **options))
        for parameter in tuned.parameters():
            if parameter.requires_grad:
                parameter.data += 0.003 * torch.randn_like(parameter)
        tuned.save_pretrained(f"{folder}/lora", save_embedding_layers=False)
        for merge in ("once", "twice"):
            base = peft.PeftModel.from_pretrained(base, f"{folder}/lora").merge_and_unload()
            base.save_pretrained(f"{folder}/{merge}")
"""


def test_pefts_own_merges_are_told_apart(cli):
    python = python_with_torch()
    if subprocess.run([python, "-c", "import peft"], capture_output=True).returncode != 0:
        pytest.skip("TENSORLOUPE_TEST_TORCH names no interpreter with PEFT")
    subprocess.run([python, "-c", PEFT_MERGES], cwd=cli.folder, check=True)
    for folder in ("llama-float32", "llama-bfloat16", "gpt2-float32", "gpt2-bfloat16"):
        for merge, scale in (("once", 1), ("twice", 2), ("base", 0)):
            result = report(cli, f"{folder}/base", f"{folder}/{merge}", "--adapter", f"{folder}/lora")
            assert result["conclusion"] == ("faithful" if scale == 1 else "different"), (folder, result["sentence"])
            scales = [
                pair["adapter_scale"] for pair in result["pairs"] if "adapter_scale" in pair and "head" not in pair["b"]
            ]
            assert scales == [pytest.approx(scale, abs=0.05)] * (5 if "llama" in folder else 6), (folder, merge)


def test_what_of_an_adapter_is_not_checked_is_no_faithful_merge(cli):
    base = {f"{MODULE}.weight": noise(96, 64), "head.weight": noise(4, 64)}
    merged, head = base | {f"{MODULE}.weight": base[f"{MODULE}.weight"] + UP @ DOWN}, noise(4, 64, seed=5)
    cases = {
        "could not be placed": peft() | peft("blocks.0.experts"),
        "rather than the adapter's own": peft() | {"base_model.model.head.weight": head},
    }
    for words, tensors in cases.items():
        save_adapter(cli.folder / "lora", tensors, {"lora_alpha": 8})
        result = between(cli, base, merged, "--adapter", "lora")
        assert (result["conclusion"], words in result["sentence"]) == ("different", True)
    assert between(cli, base, merged | {"head.weight": head}, "--adapter", "lora")["conclusion"] == "faithful"
    save_adapter(cli.folder / "lora", peft(up=0 * UP), {"lora_alpha": 8})
    assert "changes none" in between(cli, base, base, "--adapter", "lora")["sentence"]
