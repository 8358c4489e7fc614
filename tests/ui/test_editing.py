import numpy as np
from arrays import initialized, same_bits
from drag_and_drop import drop_files
from ml_dtypes import bfloat16
from PIL import Image


def test_the_picture_follows_a_drag_which_is_one_step(launch, route, tmp_path):
    np.save(tmp_path / "in.npy", initialized("xavier", (64, 64), 1337))
    window = launch("in.npy", route=route)
    original, held = window.pixels(), window.text("range")
    x, y = window.point("Scale")
    window.move(x, y)
    window.send("mousedown", 1)
    brightness = [original.mean()]
    for distance in 10, 35, 60:
        window.move(x - distance, y)
        brightness.append(window.pixels().mean())
    window.send("mouseup", 1)
    assert brightness[0] > brightness[2] > brightness[3]
    assert (window.text("history"), window.text("range")) == ("1 of 1", held)
    greatest = window.text("Max")
    window.keys("ctrl+z")
    assert np.array_equal(window.pixels(), original)
    window.keys("ctrl+shift+z")
    assert window.text("Max") == greatest


def test_quitting_asks_before_edits_are_lost(launch, tmp_path):
    array = np.zeros((6, 8), np.float32)
    np.save(tmp_path / "in.npy", array)
    window = launch("in.npy", "--view", "[::2]")
    window.keys("r", "ctrl+q")
    assert window.text("dialog") == "Save your edits?"
    window.click("Cancel")
    assert same_bits(np.load(tmp_path / "in.npy"), array)
    window.keys("ctrl+q")
    window.move(*window.point("Save"))
    window.xdotool("click", 1)
    assert window.process.wait(30) == 0
    array[::2] = initialized("xavier", (3, 8), 1337)
    assert same_bits(np.load(tmp_path / "in.npy"), array)


def test_a_failed_save_keeps_the_edits_and_the_window(launch, tmp_path):
    window = launch()
    window.click("New tensor…")
    window.click("Type")
    window.click("bf16")
    window.click("Shape")
    window.enter("3x4")
    window.keys("shift+r", "ctrl+w", "Return")
    window.enter("out.npy")
    assert "NumPy does not have" in window.text("error")
    window.keys("ctrl+s")
    window.click("Type")
    window.click("f32")
    window.click("Name")
    window.enter("out.npy")
    assert same_bits(
        np.load(tmp_path / "out.npy"), initialized("xavier", (3, 4), 1338).astype(bfloat16).astype(np.float32)
    )
    window.keys("ctrl+w", "Return")
    assert window.text("dialog") == "Save as", "a converted copy does not save the document"
    window.enter("out")
    assert "recent out.json" in window.frame()["areas"]


def test_a_typed_number_applies_only_once_it_is_entered(launch, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(4))
    window = launch("in.npy")
    window.click("Scale")
    window.keys("5", "Escape")
    window.click("Scale")
    window.enter("1e40")
    window.click("File")
    window.keys("Escape")
    assert window.text("history") == "0 of 0"
    assert "File/Quit" not in window.frame()["areas"]


def test_bad_input_leaves_everything_open(launch, tmp_path):
    np.save(tmp_path / "good.npy", np.eye(4, dtype=np.int8))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:20])
    window = launch("good.npy", "cut.npy")
    assert "cut.npy: the file ends inside its NumPy header" in window.text("error")
    window.click("Dismiss")
    window.keys("e")
    window.enter("[9]")
    assert "index 9 is out of range" in window.text("view error")
    window.keys("Escape")
    window.move(*window.cell(1, 2, (4, 4)))
    window.keys("Return")
    window.enter("300")
    assert "from -128 to 127" in window.text("dialog error")
    window.keys("Escape")
    assert (window.text("facts"), window.text("history"), window.text("error")) == ("i8 4×4", "0 of 0", None)


def test_edits_and_undo_outlive_a_file_that_is_cut_short(launch, route, tmp_path):
    np.savez(tmp_path / "in.npz", a=np.full((5, 5), 3.0), b=np.zeros((9000, 4000), np.float64))
    window = launch("in.npz", "--view", "[0]", route=route)
    window.keys("r")
    (tmp_path / "in.npz").write_bytes(b"gone")
    window.keys("Down")
    assert "changed on disk" in window.text("failure")
    window.click("step 0")
    window.keys("ctrl+shift+s")
    window.click("Tensor")
    window.click("Name")
    window.enter("rescued.npy")
    assert same_bits(np.load(tmp_path / "rescued.npy"), np.full((5, 5), 3.0))


def test_dropped_files_open_and_become_recent(launch, display, tmp_path):
    for name in "step 10", "step 9":
        np.save(tmp_path / f"{name}.npy", np.eye(3))
    window = launch()
    drop_files(display, window.id, [tmp_path / "step 10.npy", tmp_path / "step 9.npy"])
    window.wait(lambda: window.text("tensor") == "step 10")
    assert "tensor step 9" in window.frame()["areas"]
    window.close()
    window = launch()
    window.click("recent step 9.npy")
    assert window.text("tensor") == "step 9"


def test_exporting_from_the_palette_asks_before_replacing(launch, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(30))
    (tmp_path / "in.png").write_text("old")
    window = launch("in.npy")
    window.keys("ctrl+p")
    window.enter("export")
    window.click("Export")
    assert (tmp_path / "in.png").read_text() == "old"
    window.click("Replace")
    assert Image.open(tmp_path / "in.png").size == (1600, 1200)


def test_save_never_replaces_a_newer_file_or_a_whole_with_a_part(launch, tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((4, 4)))
    window = launch("in.npy", "--view", "[:2]")
    window.keys("r", "ctrl+shift+s")
    window.enter("in.npy")
    assert "with a part of it" in window.text("dialog error")
    np.save(tmp_path / "newer.npy", np.ones(9))
    (tmp_path / "newer.npy").rename(tmp_path / "in.npy")
    window.keys("Escape", "ctrl+s")
    assert window.text("dialog") == "Save as"
    assert same_bits(np.load(tmp_path / "in.npy"), np.ones(9))


def test_an_edit_during_the_save_before_quitting_is_asked_about(launch, cli):
    cli("new", "--shape", "4000x4000", "--init", "normal", "-o", "in.json")
    window = launch("in.json")
    window.keys("r", "ctrl+q")
    window.move(*window.point("Save"))
    window.send("click", 1, "sleep", 0.2, "key", "r")
    assert (window.text("history"), window.text("dialog")) == ("2 of 2", "Save your edits?")
