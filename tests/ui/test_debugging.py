import shutil
import zipfile

import gguf
import numpy as np
from models import interleaved, llama, noise
from safetensors.numpy import load_file, save_file
from weight_files import GGML, TORCH_FIXTURES

NAME = "model.layers.1.mlp.up_proj.weight"


def hover_centre(window, picture="picture"):
    window.move(*window.point(picture))
    return window.text("hover")


def test_from_a_finding_to_its_cell_and_on_to_a_repair(launch, route, tmp_path):
    model = llama()
    model[NAME][[40, 70], [30, 20]] = np.nan
    model["lm_head.weight"][[50, 61]] = 0
    save_file(model, tmp_path / "m.safetensors")
    before = (tmp_path / "m.safetensors").read_bytes()
    window = launch("m.safetensors", route=route)
    window.keys("t", "F5")
    assert window.text("check") == "1 error, 1 warning in 21 tensors"
    window.click("finding 0")
    assert window.text("tensor") == NAME
    assert hover_centre(window).startswith("[40, 30] = nan")
    window.click("Next place")
    assert hover_centre(window).startswith("[70, 20] = nan")

    window.keys("j")
    assert (window.text("tensor"), window.text("footer")) == ("lm_head.weight", "Selected [50:51, :]")
    assert hover_centre(window).startswith("[50, ")
    window.move(*window.point("row profile"))
    assert window.text("profile").startswith("row 50: RMS 0,")

    window.click("finding 0")
    window.click("Repair…")
    assert window.text("outcome") == f"2 values of {NAME} will change."
    window.keys("Return")
    assert window.text("check") == "1 warning in 21 tensors"
    window.keys("ctrl+z")
    assert window.text("check") == "1 error, 1 warning in 21 tensors"
    window.keys("ctrl+shift+z", "ctrl+s")
    window.wait(lambda: (tmp_path / "m.safetensors").read_bytes() != before)
    assert (tmp_path / "m.safetensors").read_bytes() == before.replace(np.float32(np.nan).tobytes(), bytes(4))


def test_dead_rows_get_the_mean_of_the_rest(launch, tmp_path):
    weight = noise(30, 16) + 1
    weight[[4, 5, 20]] = 0
    save_file({"w": weight}, tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    window.keys("F5", "j", "ctrl+j")
    assert window.text("Amount") == "4:6, 20"
    window.keys("Return", "ctrl+s")
    window.wait(lambda: load_file(tmp_path / "m.safetensors")["w"].all())
    weight[[4, 5, 20]] = np.delete(weight, [4, 5, 20], 0).mean(0, dtype=np.float64)
    np.testing.assert_array_equal(load_file(tmp_path / "m.safetensors")["w"], weight)


def test_the_repair_key_prefers_the_users_own_selection_to_the_finding(launch, tmp_path):
    weight = noise(30, 16)
    weight[4] = 0
    save_file({"w": weight}, tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    window.keys("F5", "j", "f")
    window.drag(window.cell(10, 2, weight.shape), window.cell(12, 5, weight.shape), button=3)
    window.keys("ctrl+j")
    assert "w[10:13, 2:6]" in window.text("outcome")


def test_a_mended_checkpoint_can_stay_a_pytorch_file(launch, tmp_path):
    source = TORCH_FIXTURES / "checkpoint.pt"
    window = launch(shutil.copy(source, tmp_path), "--tensor", "model.a.weight")
    window.keys("ctrl+j")
    window.click("Scale")
    window.enter("-1")
    window.keys("ctrl+shift+s")
    window.enter("mended.pt")
    window.wait((tmp_path / "mended.pt").exists)
    before, after = zipfile.ZipFile(source), zipfile.ZipFile(tmp_path / "mended.pt")
    (name,) = (name for name in before.namelist() if before.read(name) != after.read(name))
    np.testing.assert_array_equal(np.frombuffer(after.read(name), "f4"), -np.frombuffer(before.read(name), "f4"))


def test_the_odd_layer_stands_out_on_the_map(launch, tmp_path):
    save_file({f"h.{i}.w": noise(32, 32, seed=i) * (6 if i == 3 else 1) for i in range(6)}, tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    window.keys("F6")
    assert np.argmax([window.pixels(f"map h.*.w {layer}")[5:-5, 5:-5].mean() for layer in range(6)]) == 3
    window.click("map h.*.w 3")
    assert window.text("tensor") == "h.3.w"


def test_sorted_rows_keep_their_own_indices(launch, route, tmp_path):
    sizes = np.random.default_rng(0).permutation(12) + 1.0
    np.save(tmp_path / "w.npy", weight := np.outer(sizes, [1, 3, 2, 4]))
    np.save(tmp_path / "sorted.npy", weight[np.argsort(-sizes)][:, [3, 1, 2, 0]])
    window = launch("sorted.npy", "w.npy", route=route)
    window.keys("shift+k", "ctrl+k")
    colors = window.cell_colors(weight.shape)
    window.move(*window.cell(0, 3, weight.shape))
    assert window.text("hover").startswith(f"[{sizes.argmax()}, 0] = 12")
    window.keys("shift+k", "ctrl+k")
    window.click("tensor sorted")
    np.testing.assert_array_equal(colors, window.cell_colors(weight.shape))


def test_head_borders_come_from_the_config_and_follow_the_view(launch, tmp_path):
    save_file({"attn.q_proj.weight": noise(64, 48)}, tmp_path / "m.safetensors")
    (tmp_path / "config.json").write_text('{"num_attention_heads": 4, "hidden_size": 64}')
    window = launch("m.safetensors")
    window.keys("shift+h")
    assert (window.text("head borders"), window.text("footer")) == ("3", "4 heads of 16")
    window.keys("e")
    window.enter("[20:].T")
    assert window.text("head borders") == "2"


def test_two_files_side_by_side_with_the_permutation_undone(launch, route, tmp_path):
    weight = noise(16, 16)
    changed = weight.copy()
    changed[9, 6] += 0.03125
    save_file({"same": weight[:4], "w": weight}, tmp_path / "a.safetensors")
    save_file({"same": weight[:4], "w": interleaved(changed, 2)}, tmp_path / "b.safetensors")
    window = launch("a.safetensors", route=route)
    window.keys("ctrl+d")
    window.enter("b.safetensors")
    assert window.text("comparison") == "1 rows_permuted, 1 identical"
    window.click("pair 0")
    assert window.text("verdict").startswith("B is row-permuted for 2 heads")

    def differing_cells():
        window.move(700, 5)
        a, b = window.pixels("picture"), window.pixels("other picture")
        rows, columns = (((np.arange(16) + 0.5) * size / 16).astype(int) for size in a.shape[:2])
        return np.argwhere((a != b).any(-1)[np.ix_(rows, columns)]).tolist()

    assert differing_cells() == [[9, 6]]
    window.click("Align")
    assert len(differing_cells()) > 100
    window.click("Align")
    window.keys("shift+e")
    for picture in ("picture", "other picture", "difference picture"):
        assert hover_centre(window, picture).startswith("[9, 6]  A ")
        assert "B − A 0.03125" in window.text("hover")
    window.keys("x")
    place = window.area("picture")
    window.keys("x")
    assert window.area("other picture") == place
    assert "picture" not in window.frame()["areas"]


def test_a_third_of_a_fused_matrix_is_paired_by_hand(launch, tmp_path):
    fused = noise(48, 16)
    save_file({"k": 2 * fused[16:32], "qkv": fused}, tmp_path / "m.safetensors")
    window = launch("m.safetensors", "--tensor", "qkv", "--view", "[16:32]")
    window.keys("shift+b")
    window.click("tensor k")
    assert window.text("verdict") == "B is scaled by 2."


def test_the_quantization_preview_follows_settings_and_edits(launch, route, tmp_path):
    weight = noise(8, 96)
    np.save(tmp_path / "w.npy", weight)
    window = launch("w.npy", route=route)
    window.keys("F8")
    flushed = np.count_nonzero(gguf.dequantize(gguf.quantize(weight, GGML.Q4_0), GGML.Q4_0) == 0)
    assert window.text("figures").endswith(f" {flushed} flushed")
    assert window.text("block borders") == "2"
    window.click("Quantize as")
    window.click("int3")
    window.click("Group")
    window.click("groups of 16")
    assert (window.text("block borders"), window.text("quantizing")) == ("5", "4 bits a value")
    window.click("All tensors")
    assert window.text("quantized 0").split(" | ")[1] in window.text("figures")
    window.keys("shift+Return")
    window.enter("3")
    assert window.text("figures") == "no difference"
    window.click("Quantize as")
    window.click("q4_k")
    assert "multiple of 256" in window.text("quantizing")


def test_a_whole_model_is_previewed_by_layer_and_by_size(launch, route, tmp_path):
    model = {f"h.{layer}.{role}.weight": noise(16, 256, seed=layer) for layer in range(3) for role in ("up", "down")}
    np.savez(tmp_path / "m.npz", **model)
    window = launch("m.npz", route=route)
    window.keys("F8")
    window.click("All tensors")
    assert window.text("quantizing").startswith("As q4_0 it takes 13.5 KiB (4.5 bits a value)")
    window.click("By layer")
    window.click("map h.*.down.weight 2")
    assert window.text("tensor") == "h.2.down.weight"
    window.click("Size and error")
    window.click("point q8_0")
    assert window.text("quantizing").startswith("As q8_0 it takes 25.5 KiB")
    assert window.text("role 0").startswith("down | 0.5")
    window.click("size and error")
    assert window.text("quantizing").startswith("The best mix takes")
    assert "q6_k" in window.text("role 0")


def test_a_preview_survives_the_toolbar_and_odd_tensors(launch, route, tmp_path):
    np.savez(tmp_path / "m.npz", a=noise(8, 65536), empty=np.zeros((4, 0)), one=np.float32(2))
    window = launch("m.npz", route=route)
    window.keys("F8")
    window.click("Quantize as")
    window.click("int4")
    figures = window.text("figures")
    for button, facts in [("Transpose", "f32 65536×8"), ("Undo", "f32 8×65536")]:
        window.click(button)
        assert (window.text("facts"), window.text("figures")) == (facts, figures)
    for name, problem in [("empty", "no elements"), ("one", "has no axis")]:
        window.click(f"tensor {name}")
        assert problem in window.text("quantizing")


def test_an_expert_that_was_cropped_away_has_no_counterpart(launch, tmp_path):
    experts = noise(4, 40, 48)
    save_file({f"layers.0.mlp.experts.{i}.up_proj.weight": experts[i] for i in range(4)}, tmp_path / "a.safetensors")
    save_file({"blk.0.ffn_up_exps.weight": experts}, tmp_path / "b.safetensors")
    window = launch("a.safetensors", "b.safetensors")
    window.keys("F7")
    assert window.text("comparison") == "4 identical"
    window.keys("F7", "e")
    window.enter("[:2]")
    window.keys("shift+c")
    window.click("tensor layers.0.mlp.experts.3.up_proj.weight")
    window.keys("F7")
    assert (window.text("comparison"), window.text("verdict")) == ("2 missing, 2 identical", None)
