"""Surgery with undo, panes, workspaces, and recovery after a kill."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from models import llama, noise
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

FIXTURE = Path(__file__).parents[1] / "fixtures/workspace-1"
SHAPE = (6, 8)


def small(seed=0):
    return {name: noise(*SHAPE, seed=seed + i) * 10**i for i, name in enumerate(("a", "b", "c"))}


def from_menu(window, row, item):
    window.move(*window.point(row))
    window.send("click", 3)
    window.click(f"Context/{item}")


def listed(window):
    return sorted(name.removeprefix("tensor ") for name in window.frame()["areas"] if name.startswith("tensor "))


def saved(window):
    window.wait(lambda: (window.text("notice") or "").startswith("Saved"))


def test_renaming_and_deleting_are_undone_and_saved(launch, route, tmp_path):
    tensors = small()
    save_file(tensors, tmp_path / "m.safetensors")
    window = launch("m.safetensors", route=route)
    picture = window.pixels()
    from_menu(window, "tensor a", "Rename…")
    window.enter("c")
    assert "would both be named" in window.text("dialog error")
    window.enter("z")
    assert (listed(window), window.text("tensor")) == (["b", "c", "z"], "z")
    np.testing.assert_array_equal(window.pixels(), picture)
    from_menu(window, "tensor b", "Delete")
    assert (listed(window), window.text("tensor")) == (["c", "z"], "z")
    window.keys("ctrl+z")
    assert (listed(window), window.text("tensor")) == (["b", "c", "z"], "b")
    window.keys("ctrl+z")
    assert listed(window) == ["a", "b", "c"]
    window.keys("ctrl+shift+z", "ctrl+s")
    saved(window)
    result = load_file(tmp_path / "m.safetensors")
    assert sorted(result) == ["b", "c", "z"]
    np.testing.assert_array_equal(result["z"], tensors["a"])
    window.keys("ctrl+shift+z", "ctrl+s")
    assert "would lose the deleted tensor" in window.text("obstacle")


def test_a_pattern_is_previewed_and_findings_follow_their_tensors(launch, tmp_path):
    tensors = small()
    tensors["c"][1, 2] = np.nan
    save_file(tensors, tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    window.keys("F5", "shift+F2")
    window.click("By pattern")
    window.send("type", "^([bc])$")
    window.click("Replace by")
    window.send("type", r"0\1")
    assert [window.text(f"new name of {name}") for name in "abc"] == [None, "0b", "0c"]
    window.keys("Return")
    window.click("finding 0")
    assert (window.text("tensor"), window.text("badge 0c")) == ("0c", "error")


def test_copying_between_files_of_one_name_and_changing_metadata(launch, tmp_path):
    for seed, folder in enumerate(("base", "tuned")):
        (tmp_path / folder).mkdir()
        save_file(small(10 * seed) | {folder: noise(2, 2)}, tmp_path / folder / "model.safetensors", {"who": folder})
    window = launch("tuned/model.safetensors", "base/model.safetensors")
    from_menu(window, "tensor tuned", "Copy into…")
    window.enter("fresh")
    assert window.text("tensor") == "fresh"
    window.keys("ctrl+m")
    from_menu(window, "key who", "Change…")
    window.enter("both")
    window.keys("ctrl+s")
    saved(window)
    file = safe_open(tmp_path / "base/model.safetensors", "np")
    assert (sorted(file.keys()), file.metadata()["who"]) == (["a", "b", "base", "c", "fresh"], "both")
    window.keys("F7")
    window.click("tensor a")
    assert window.text("Of") in ("A: tuned/model.safetensors", "B: base/model.safetensors")


def test_a_folder_is_saved_as_shards(launch, cli, tmp_path):
    save_file(llama(), tmp_path / "whole.safetensors")
    cli("convert", tmp_path / "whole.safetensors", "--shard-size", "60K", "-o", tmp_path / "m")
    before = sorted(path.name for path in (tmp_path / "m").iterdir())
    window = launch("m", "--tensor", "lm_head.weight")
    window.keys("shift+Return")
    window.enter("2")
    window.keys("ctrl+s")
    saved(window)
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == before
    result = {k: v for shard in (tmp_path / "m").glob("*.safetensors") for k, v in load_file(shard).items()}
    for name, values in (llama() | {"lm_head.weight": np.full((99, 64), 2)}).items():
        np.testing.assert_array_equal(result[name], values)


def test_panes_keep_their_own_views_and_share_cameras_and_ranges(launch, route, tmp_path):
    save_file({"a": noise(64, 64), "b": noise(64, 64) * 4}, tmp_path / "m.safetensors")
    window = launch("m.safetensors", route=route)
    from_menu(window, "tensor b", "Show in a new pane")
    assert (window.text("pane 1"), window.text("pane 2"), window.text("tensor")) == ("a", "b", "b")
    fitted = window.pixels("pane 1 picture")
    window.move(*window.point("picture", 0.2, 0.3))
    window.scroll(2)
    window.move(700, 5)
    assert window.text("range") != window.text("pane 1 range")
    np.testing.assert_array_equal(window.pixels("pane 1 picture"), window.pixels())
    assert not np.array_equal(window.pixels("pane 1 picture"), fitted)
    from_menu(window, "picture", "Link ranges")
    assert window.text("range") == window.text("pane 1 range")
    window.keys("backslash", "t")
    assert [window.text(f"pane {i}") for i in (1, 2, 3)] == ["a", "b", "b.T"]
    window.click("pane 2")
    window.keys("ctrl+z")
    assert [window.text(f"pane {i}") for i in (2, 3)] == ["b", "b"]
    window.keys("ctrl+shift+z")
    window.click("pane 2")
    window.keys("shift+Return")
    window.enter("0")
    assert window.text("Max") == "0"
    window.click("pane 3")
    assert (window.text("pane 3"), window.text("Max")) == ("b.T", "0")
    window.keys("ctrl+z", "shift+backslash", "shift+backslash")
    assert (window.text("pane 1"), window.text("tensor")) == (None, "a")


def edit_a_cell(window):
    window.move(*window.cell(1, 2, SHAPE))
    window.keys("Return")
    window.enter("7")
    window.keys("shift+n")
    window.enter("look here")


def make_workspace(launch, tmp_path):
    (tmp_path / "ours/weights").mkdir(parents=True)
    save_file(small(), tmp_path / "ours/weights/m.safetensors")
    window = launch("ours/weights/m.safetensors")
    edit_a_cell(window)
    from_menu(window, "tensor b", "Rename…")
    window.enter("bb")
    from_menu(window, "tensor c", "Show in a new pane")
    window.keys("t", "c", "c", "l", "equal", "ctrl+shift+w")
    window.enter(str(tmp_path / "ours/work"))
    saved(window)
    window.move(700, 5)
    return window


def test_a_workspace_shows_the_same_screen_from_another_folder(launch, tmp_path):
    window = make_workspace(launch, tmp_path)
    window.click("Dismiss")
    window.move(700, 5)
    pictures = [window.pixels(name) for name in ("canvas", "pane 1 canvas")]
    window.close()
    shutil.copytree(tmp_path / "ours", tmp_path / "theirs", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "ours")
    assert str(tmp_path) not in (tmp_path / "theirs/work.loupe").read_text()
    window = launch("theirs/work.loupe")
    assert (window.text("error"), window.text("dialog"), window.text("note 1,2")) == (None, None, "look here")
    assert (window.text("pane 1"), window.text("pane 2"), listed(window)) == ("a", "c.T", ["a", "bb", "c"])
    for name, picture in zip(("canvas", "pane 1 canvas"), pictures, strict=True):
        assert (window.pixels(name) == picture).mean() > 0.99  # A border between two pixels may fall to either.
    window.keys("ctrl+s")
    saved(window)
    assert load_file(tmp_path / "theirs/weights/m.safetensors")["a"][1, 2] == 7


@pytest.mark.parametrize(("moves", "words"), [(False, "m.safetensors has changed"), (True, "m.safetensors has moved")])
def test_edits_are_not_replayed_on_other_bytes(launch, tmp_path, moves, words):
    make_workspace(launch, tmp_path).close()
    source, tensors = tmp_path / "ours/weights/m.safetensors", small()
    tensors["c"][5, 7] += 1
    source.unlink() if moves else save_file(tensors, source)
    window = launch("ours/work.loupe")
    assert words in window.text("error")
    assert "2 edits were not replayed" in window.text("error")
    assert listed(window) == ([] if moves else ["a", "b", "c"])


def test_edits_that_cannot_be_replayed_are_not_taken_for_kept(launch, tmp_path):
    window = make_workspace(launch, tmp_path)
    save_file(small(5), tmp_path / "ours/weights/m.safetensors")
    window.keys("r", "ctrl+shift+w", "Return", "Return")
    assert "its edits cannot be replayed" in window.text("error")
    window.keys("ctrl+q")
    assert window.text("dialog") == "Save your edits?"


def test_a_workspace_of_version_1_opens(launch):
    window = launch(FIXTURE / "work.loupe")
    assert (window.text("error"), window.text("note 1,2"), window.text("pane 2")) == (None, "look here", "c.T")
    window.click("pane 1")
    assert (window.text("Max"), listed(window)) == ("7", ["a", "bb", "c"])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda w: w | {"version": 2}, "needs a later Tensorloupe"),
        (lambda w: w | {"documents": [3]}, "document 1 is damaged"),
        (lambda w: w["documents"][0]["edits"][0].update(index=[99, 0]) or w, "0 of its 2 edits were replayed"),
        (lambda w: w["screen"]["panes"][0].update(row_axis="x") or w, "screen is damaged"),
    ],
)
def test_a_damaged_workspace_is_named(launch, tmp_path, spoil, words):
    shutil.copytree(FIXTURE, tmp_path / "copy")
    (tmp_path / "copy/work.loupe").write_text(json.dumps(spoil(json.loads((FIXTURE / "work.loupe").read_text()))))
    assert words in launch("copy/work.loupe").text("error")


def test_edits_survive_a_kill_and_are_offered_until_they_are_dealt_with(launch, route, tmp_path):
    save_file(small(), tmp_path / "m.safetensors")
    window = launch("m.safetensors", route=route)
    edit_a_cell(window)
    window.close()
    for key in ("Escape", "Return"):
        window = launch(route=route)
        assert window.text("dialog") == "Recover your edits?"
        window.keys(key)
        window.close()
    window = launch("m.safetensors", route=route)
    window.click("recovery offer")
    window.keys("Return")
    assert (window.text("dialog"), window.text("Max"), window.text("note 1,2")) == (None, "7", "look here")
    window.keys("ctrl+w")
    window.click("Discard")
    window.close()
    assert launch().text("dialog") is None


def test_a_filter_goes_with_its_files_and_the_inspector_shows_the_fans(launch, tmp_path):
    save_file(small(), tmp_path / "m.safetensors")
    np.save(tmp_path / "other.npy", noise(4, 3, 5, 5))
    window = launch("m.safetensors")
    window.keys("slash")
    window.enter("b")
    window.keys("ctrl+w", "ctrl+o")
    window.enter("other.npy")
    assert (listed(window), window.text("Fans")) == (["other"], "75 in, 100 out")
