"""`edit --set`: merging models and adapters."""

import json

import ml_dtypes
import numpy as np
import pytest
from arrays import read_arrays, write_arrays
from diffs import save_model
from models import noise
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16


def test_two_models_are_averaged_and_keep_their_types(app, tmp_path):
    a = {"h.0.w": noise(6, 8).astype(BF16), "h.1.w": noise(6, 8, seed=1).astype("f2"), "ids": np.arange(4)}
    b = {"model.h.0.w": noise(6, 8, seed=2), "model.h.1.w": noise(6, 8, seed=3), "ids": np.arange(4) + 1}
    write_arrays(tmp_path / "a.safetensors", a)
    write_arrays(tmp_path / "b.safetensors", b)
    done = app.run("edit", "a.safetensors", "b.safetensors", "--set", "*=(a + b) / 2", "-o", "m.safetensors")
    assert (done.returncode, "left 1 tensor of integers" in done.stderr) == (0, True), done.stderr
    merged = read_arrays(tmp_path / "m.safetensors")
    for name in ("h.0.w", "h.1.w"):
        assert (
            merged[name].tobytes() == ((a[name].astype("f4") + b["model." + name]) / 2).astype(a[name].dtype).tobytes()
        )
    assert merged["ids"].tolist() == [0, 1, 2, 3]


def test_an_adapter_is_merged_in_one_command(app, tmp_path):
    base = {
        "fc.weight": noise(24, 16),
        "conv1d.weight": noise(16, 24, seed=1),
        "head.weight": noise(2, 24),
        "other": noise(5),
    }
    down, up, head = noise(4, 16, seed=2), noise(24, 4, seed=3), noise(2, 24, seed=4)
    save_model(tmp_path / "base", base)
    (tmp_path / "lora").mkdir()
    factors = {
        f"base_model.model.{layer}.lora_{side}.weight": f
        for layer in ("fc", "conv1d")
        for side, f in (("A", down), ("B", up))
    }
    save_file(factors | {"base_model.model.head.weight": head}, tmp_path / "lora/adapter_model.safetensors")
    (tmp_path / "lora/adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 4, "lora_alpha": 8}))
    report = app.json("edit", "base", "lora", "--set", "*=a + b", "-o", "merged")
    assert [change["name"] for change in report["changes"]] == ["conv1d.weight", "fc.weight", "head.weight"]
    merged = read_arrays(tmp_path / "merged/model.safetensors")
    expected = base | {
        "fc.weight": base["fc.weight"] + 2 * up @ down,
        "conv1d.weight": base["conv1d.weight"] + 2 * (up @ down).T,
        "head.weight": head,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(merged[name], value, atol=1e-7, err_msg=name)


def test_stars_new_names_and_numbers(cli, tmp_path):
    model = {f"h.{i}.{part}": noise(3, 4, seed=i + len(part)) for i in (1, 12) for part in ("w", "gate")} | {
        "bias": noise(3)
    }
    save_file(model, tmp_path / "m.safetensors")
    steps = [
        "--set",
        r'h.*.w=x * a["h.\1.gate"]',
        "--set",
        "bias=0",
        "--set",
        "norms=norm(h.1.w, axis=1)",
        "--set",
        "h.1.gate=x.T.astype(f16)",
    ]
    cli("edit", "m.safetensors", *steps, "-o", "out.safetensors")
    out = read_arrays(tmp_path / "out.safetensors")
    for i in (1, 12):
        np.testing.assert_array_equal(out[f"h.{i}.w"], model[f"h.{i}.w"] * model[f"h.{i}.gate"])
    np.testing.assert_array_equal(out["bias"], np.zeros(3, "f4"), strict=True)
    np.testing.assert_allclose(out["norms"], np.linalg.norm(out["h.1.w"], axis=1), 1e-6)
    np.testing.assert_array_equal(out["h.1.gate"], model["h.1.gate"].T.astype("f2"), strict=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--set", "w=x * 1e9"], "would not fit its f16"),
        (["--set", "ids=x / 2"], "would round"),
        (["--set", "w*=x.sum(0)"], "to change a shape"),
        (["--set", "q.weight=x * 2"], "--decode"),
        (["--set", "z*=x"], "no tensor matches"),
        (["b.npz", "--set", "w=a + b"], "b has no tensor 'w'"),
        (["b.npz", "--delete", "w"], "only --set reads"),
    ],
)
def test_what_would_spoil_a_model_is_refused(cli, tmp_path, words, cause):
    scaled = {"q.weight": noise(4, 8).astype(ml_dtypes.float8_e4m3fn), "q.weight_scale": np.array(0.25, "f4")}
    write_arrays(tmp_path / "m.safetensors", {"w": noise(3, 4).astype("f2"), "ids": np.arange(3)} | scaled)
    np.savez(tmp_path / "b.npz", u=noise(3, 4), v=noise(3, 4))
    assert cause in cli.error("edit", "m.safetensors", *words, "-o", "out.safetensors")
    assert not (tmp_path / "out.safetensors").exists()


def test_the_second_model_is_not_replaced(cli, tmp_path):
    for name in "ab":
        save_file({"w": noise(3, 4)}, tmp_path / f"{name}.safetensors")
    assert "would replace it" in cli.error(
        "edit", "a.safetensors", "b.safetensors", "--set", "w=a - b", "-o", "b.safetensors"
    )


def test_adapters_with_other_targets_are_each_applied(cli, tmp_path):
    base = {f"{layer}.weight": noise(6, 8, seed=i) for i, layer in enumerate("pqr")}
    down, up = noise(2, 8, seed=4), noise(6, 2, seed=5)
    save_model(tmp_path / "base", base)
    for layer in "pq":
        (tmp_path / layer).mkdir()
        factors = {f"base_model.model.{layer}.lora_{side}.weight": f for side, f in (("A", down), ("B", up))}
        save_file(factors, tmp_path / layer / "adapter_model.safetensors")
        (tmp_path / layer / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2, "lora_alpha": 2}')
    for formula, own, shares in (("a + b - c / 2", 1, (1, -0.5, 0)), ("a * 3 + b + c", 3, (1, 1, 0))):
        report = cli.json("edit", "base", "p", "q", "--set", f"*={formula}", "-o", "out.safetensors")
        assert len(report["changes"]) == (2 if own == 1 else 3)
        merged = read_arrays(tmp_path / "out.safetensors")
        for (name, weight), share in zip(base.items(), shares, strict=True):
            np.testing.assert_allclose(merged[name], own * weight + share * up @ down, atol=1e-6)


def test_a_result_is_rounded_once_and_namesakes_are_not_guessed(cli, tmp_path):
    a, b = noise(6, 8).astype(BF16), noise(6, 8, seed=1).astype(BF16)
    for name, arrays in (("a", {"w": a}), ("b", {"w": b}), ("c", {"other": b})):
        write_arrays(tmp_path / f"{name}.safetensors", arrays)
    merge = ("--set", "*=(a + b) / 2", "-o", "m.safetensors")
    cli("edit", "a.safetensors", "b.safetensors", *merge, "--dtype", "f32")
    np.testing.assert_array_equal(read_arrays(tmp_path / "m.safetensors")["w"], (a.astype("f4") + b.astype("f4")) / 2)
    assert "b has no tensor 'w'" in cli.error("edit", "a.safetensors", "c.safetensors", *merge)
    assert "did you mean 'other'" in cli.error("edit", "c.safetensors", "--set", "othr=a.T + b", "-o", "m.npz")
