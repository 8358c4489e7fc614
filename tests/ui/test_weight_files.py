import shutil
import subprocess

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from weight_files import GGML, TORCH_FIXTURES, write_gguf

WEIGHT = np.random.default_rng(0).normal(size=(8, 96)).astype(np.float32)


def test_blocks_show_their_borders_scale_and_code_and_save_in_place(launch, route, tmp_path):
    blocks = gguf.quantize(WEIGHT, GGML.Q4_0)
    write_gguf(tmp_path / "m.gguf", {"w": (blocks, GGML.Q4_0)})
    before = (tmp_path / "m.gguf").read_bytes()
    window = launch("m.gguf", route=route)
    assert (window.text("block borders"), window.text("GGUF ne")) == ("2", "[96, 8]")
    window.move(*window.cell(2, 35, WEIGHT.shape))
    scale, code = np.float32(blocks[2, 18:20].view(np.float16)[0]), int(blocks[2, 23]) & 15
    assert f"code {code}: scale {scale!s} × {code - 8}  block 7 at byte 126" in window.text("hover")
    window.keys("Return")
    window.enter("-16")
    window.keys("ctrl+s")
    window.wait(lambda: (tmp_path / "m.gguf").read_bytes() != before)
    saved = gguf.GGUFReader(tmp_path / "m.gguf").tensors[0].data
    assert gguf.dequantize(saved, GGML.Q4_0)[2, 35] == -16
    assert set(np.flatnonzero(saved != blocks) // 18) == {7}


def test_metadata_is_searchable_down_to_a_token(launch, tmp_path):
    tokens = [f"token{i}" for i in range(500)] + ["Привет ##%s"]
    write_gguf(tmp_path / "m.gguf", {"w": WEIGHT}, lambda writer: writer.add_token_list(tokens))
    window = launch("m.gguf")
    window.keys("ctrl+m")
    assert window.text("metadata rows") == "2"
    window.enter("##%s")
    assert window.text("first metadata") == 'tokenizer.ggml.tokens[500] = "Привет ##%s"'


def test_a_decoded_weight_follows_edits_to_its_parts_and_is_not_saved(launch, route, tmp_path):
    stored = {"a.weight": np.full((4, 6), 3, np.int8), "a.weight_scale": np.float32([0.5])}
    save_file(stored, tmp_path / "m.safetensors")
    window = launch("m.safetensors", route=route)
    assert (window.text("caption"), window.text("Max")) == ("decoded: i8 with one scale", "1.5")
    window.keys("r")
    assert window.text("Max") == "1.5"
    window.click("Stored")
    assert (window.text("caption"), window.text("Max")) == ("stored: i8 with one scale", "3")
    window.keys("shift+Return")
    window.enter("8")
    window.keys("q")
    assert window.text("Max") == "4"
    window.keys("ctrl+s")
    window.wait(lambda: load_file(tmp_path / "m.safetensors")["a.weight"].max() == 8)
    assert load_file(tmp_path / "m.safetensors").keys() == stored.keys()


def test_complex_parts(launch, route, tmp_path):
    np.save(tmp_path / "z.npy", np.array([[3 + 4j, -1], [0, 2j]]))
    window = launch("z.npy", route=route)
    assert window.text("Max |z|") == "5"
    for part, greatest in [("Phase", np.pi), ("Real", 3), ("Imaginary", 4)]:
        window.click(part)
        assert float(window.text("Max")) == greatest


def test_a_cut_file_opens_on_an_intact_tensor(launch, tmp_path):
    path = tmp_path / "m.safetensors"
    save_file({"a": WEIGHT[0], "b": WEIGHT}, path)
    path.write_bytes(path.read_bytes()[:-100])
    window = launch(path)
    assert (window.text("tensor"), window.text("about b")) == ("a", "lacks 100 bytes")
    window.click("tensor b")
    assert "lacks 100 of its 3,072 bytes" in window.text("failure")


def test_a_checkpoint_saves_as_safetensors_and_survives_being_cut_while_open(launch, tmp_path):
    path = shutil.copy(TORCH_FIXTURES / "checkpoint.pt", tmp_path / "m.pt")
    window = launch(path, "--tensor", "optimizer.state.1.exp_avg")
    assert window.text("caption") == "for model.a.weight"
    window.keys("r", "ctrl+shift+s", "Return")
    window.wait((tmp_path / "m-edited.safetensors").exists)
    assert "model.a.weight" in load_file(tmp_path / "m-edited.safetensors")
    path.write_bytes(b"")
    window.keys(*["Up"] * 12)
    assert window.process.poll() is None


def test_copied_text_pastes_as_a_matrix(launch, tmp_path):
    write_gguf(tmp_path / "m.gguf", {"w": WEIGHT})
    window = launch("m.gguf")
    window.click("GGUF ne fact")
    window.keys("ctrl+v")
    assert [window.text(name) for name in ("tensor", "Min", "Max")] == ["pasted", "8", "96"]


def test_the_window_asks_about_an_ambiguous_table(launch, tmp_path):
    (tmp_path / "t.tsv").write_text("1,234\t2\n3\t4\n")
    window = launch("t.tsv")
    assert "'1,234' on line 1 is ambiguous" in window.text("reason")
    window.click("1.5")
    window.keys("Return")
    assert window.text("Max") == "1234"
    window.keys("ctrl+p")
    window.enter("table again")
    window.click("1,5")
    window.keys("Return")
    assert window.text("Min") == "1.234"


def test_chinese_names_are_drawn_and_any_script_is_searchable(launch, tmp_path):
    if not subprocess.check_output(["fc-list", ":charset=6743 91cd 91cf"]):
        pytest.skip("no installed font has Chinese characters")
    save_file(dict.fromkeys(["权重", "权量", "Вес"], WEIGHT), tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    assert window.text("title") == "Вес"
    window.click("tensor 权重")
    assert window.text("title") == "权重"
    first = window.pixels("title")
    window.click("tensor 权量")
    assert (window.pixels("title") != first).any()
    window.keys("slash")
    window.enter("вес")
    assert window.text("tensor") == "Вес"
