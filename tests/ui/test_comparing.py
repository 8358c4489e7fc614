import numpy as np
from diffs import as_llama_gguf, save_model
from models import llama, noise
from safetensors.numpy import save_file
from weight_files import write_gguf

DAMAGED = "model.layers.1.mlp.up_proj.weight"


def test_a_comparison_goes_to_the_odd_one_out_and_every_view_shows_it(launch, cli, tmp_path):
    model = llama()
    save_model(tmp_path / "a", model)
    model[DAMAGED][5] = 0
    write_gguf(tmp_path / "b.gguf", as_llama_gguf(model))
    window = launch("a", "b.gguf")
    window.keys("F7")
    window.wait(lambda: "in row 5" in (window.text("verdict") or ""))
    assert window.text("conclusion") == cli.run("diff", "a", "b.gguf").stdout.splitlines()[0]
    assert (window.text("badge mlp.up_proj.weight"), window.text("badge mlp.down_proj.weight")) == ("error", None)
    assert "k_proj and q_proj of both layers: in rotary order" in window.text("pair 1")
    window.click("pair 1")
    assert window.text("verdict").startswith("B is row-permuted")
    assert "rows_permuted" in window.text("pair 2")
    window.click("Report…")
    window.enter("r.html")
    window.wait((tmp_path / "r.html").exists)
    assert "in row 5" in (tmp_path / "r.html").read_text()
    window.keys("F6")
    window.click("map model.layers.*.mlp.up_proj.weight 1")
    assert ("\nError " in window.text("tile"), "in row 5" in window.text("verdict")) == (True, True)


def test_an_open_adapter_shows_its_updates_and_is_held_against_the_merge(launch, tmp_path):
    weight, down, up = noise(24, 16), noise(4, 16, seed=1, deviation=0.1), noise(24, 4, seed=2, deviation=0.1)
    save_model(tmp_path / "base", {"fc.weight": weight})
    save_model(tmp_path / "merged", {"fc.weight": weight + 2 * up @ down})
    factors = {
        "lora_te_fc.lora_down.weight": down,
        "lora_te_fc.lora_up.weight": up,
        "lora_te_fc.alpha": np.array(4, "f4"),
    }
    save_file(factors, tmp_path / "lora.safetensors")
    window = launch("lora.safetensors")
    assert window.text("caption") == "update: LoRA of rank 4, times 1"
    assert abs(float(window.text("Max")) - (up @ down).max()) < 1e-6
    window.close()
    window = launch("base", "merged", "lora.safetensors")
    window.keys("F7")
    window.wait(lambda: "the update twice" in (window.text("conclusion") or ""))


def test_like_findings_fold_into_one_row(launch, tmp_path):
    model = llama()
    for name in model:
        model[name].flat[3] = np.nan if "mlp" in name else model[name].flat[3]
    save_model(tmp_path / "m", model)
    window = launch("m")
    window.keys("F5")
    assert window.text("answer").endswith("6 errors: nan in down_proj, gate_proj and up_proj of both layers.")
    assert window.text("finding 1") is None
    window.click("finding 0")
    assert "model.layers.0.mlp.down_proj.weight" in window.text("finding 1")
