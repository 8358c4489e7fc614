"""The Memory menu, shared memory, raw data and networks, each checked in the file that the window saves."""

import numpy as np
import pytest
from arrays import same_bits
from networks import CONFIG, cut, read, trainer, write

START = np.arange(12, dtype="f4").reshape(3, 4)


@pytest.fixture
def saved(tmp_path):
    np.savez(tmp_path / "doc.npz", a=START, b=-START[0])

    def save(window):
        window.keys("ctrl+s")
        return dict(np.load(tmp_path / "doc.npz"))

    return save


def choose(window, dropdown, option):
    window.click(dropdown)
    window.click(option)


def test_each_rebuild_applies_and_undoes(launch, route, saved):
    window = launch("doc.npz", route=route)
    window.keys("ctrl+r")
    window.click("Fill value")
    window.send("type", "9")
    window.click("New shape")
    window.enter("2x5")
    expected = np.pad(START[:2], [(0, 0), (0, 1)], constant_values=9)
    assert same_bits(saved(window)["a"], expected)

    window.keys("shift+a")
    choose(window, "Along", "axis 1 (5): more columns")
    window.click("New values")
    window.enter("1 2 3")
    assert "2 for each new slice" in window.text("dialog error")
    window.enter("1, 2, 3, 70000")
    expected = np.hstack([expected, np.float32([[1, 3], [2, 70000]])])

    window.keys("shift+l")
    window.click("Column-major")
    window.click("Align to 128 bytes")
    window.click("Change")
    assert (window.text("Strides"), window.text("Pitch")) == ("(1, 32)", "32 (128 bytes)")
    assert same_bits(saved(window)["a"], expected)

    window.keys("t", "shift+c")
    assert (window.text("facts"), window.text("Strides")) == ("f32 7×2", "(2, 1)")
    window.keys("shift+t")
    assert window.text("warning") == "1 value will not fit f16."
    window.keys("Return")
    with np.errstate(over="ignore"):
        assert same_bits(saved(window)["a"], expected.T.astype("f2"))

    window.keys(*["ctrl+z"] * 6)
    assert window.text("history") == "0 of 6"
    assert same_bits(saved(window)["a"], START)


def test_appending_another_tensor(launch, saved):
    window = launch("doc.npz")
    window.keys("shift+a")
    window.click("A tensor")
    choose(window, "Appended tensor", "b")
    window.click("Append")
    assert same_bits(saved(window)["a"], np.vstack([START, -START[0]]))


def test_an_edit_through_an_alias_shows_in_the_original(launch, route, saved):
    window = launch("doc.npz", "--range", "-20:20", route=route)
    before = window.cell_colors(START.shape)
    window.drag(window.cell(1, 1, START.shape), window.cell(2, 2, START.shape), button=3)
    window.keys("shift+d")
    assert (window.text("tensor"), window.text("link a"), window.text("link b")) == ("a_alias", "overlaps", None)
    window.keys("shift+Return")
    window.enter("-15")
    window.click("tensor a")
    expected = START.copy()
    expected[1:, 1:3] = -15
    assert ((window.cell_colors(START.shape) != before).any(axis=2) == (expected != START)).all()
    tensors = saved(window)
    assert same_bits(tensors["a"], expected)
    assert same_bits(tensors["a_alias"], expected[1:, 1:3])

    window.keys("ctrl+z", "ctrl+z")
    assert (window.text("tensor"), window.text("sharing")) == ("a", None)
    assert list(saved(window)) == ["a", "b"]


@pytest.mark.usefixtures("saved")
def test_packed_tensors_lie_back_to_back(launch, route, tmp_path):
    window = launch("doc.npz", route=route)
    window.keys("shift+p", "Return")
    assert window.text("sharing") == "In one allocation with 1 other"
    window.move(*window.point("allocation", 0.9))
    window.send("click", 1)
    assert (window.text("tensor"), window.text("Offset"), window.text("link a")) == ("b", "12", "shares")

    window.keys("shift+i")
    window.click("As offset")
    window.send("type", "40")
    assert window.text("preview") == "begins 10, 11, -0, -1"
    window.keys("Return", "shift+Return")
    window.enter("5")
    expected = START.copy()
    expected[2, 2:] = 5
    window.keys("ctrl+s")
    assert "reinterpreting 'b'" in window.text("obstacle")
    window.enter("other.npz")
    assert same_bits(np.load(tmp_path / "other.npz")["a"], expected)


def test_an_unknown_file_asks_what_it_holds(launch, route, tmp_path):
    (tmp_path / "dump.dat").write_bytes(bytes(8) + START.astype("f2").tobytes())
    window = launch("dump.dat", route=route)
    assert "not recognized" in window.text("reason")
    choose(window, "Type", "f16")
    window.click("As shape")
    window.send("type", "9x9")
    assert "only 32" in window.text("dialog problem")
    window.keys("ctrl+a")
    window.send("type", "--", "-1x4")
    window.click("As offset")
    window.send("type", "8")
    assert window.text("preview") == "begins 0, 1, 2, 3"
    assert len(np.unique(window.pixels("preview")[5:-5, 5:-5].reshape(-1, 3), axis=0)) == START.size
    window.keys("Return")
    assert window.text("facts") == "f16 3×4"


def test_a_bare_buffer_asks_too_and_stays_bare(launch, tmp_path):
    write(tmp_path / "buffer.json", START.tobytes())
    window = launch("buffer.json")
    window.enter("3x4")
    assert window.text("facts") == "f32 3×4"
    window.keys("ctrl+s")
    assert "no edits" in window.text("notice")
    window.keys("shift+Return")
    window.enter("2")
    window.keys("ctrl+s")
    assert read(tmp_path / "buffer.json") == np.full(12, 2, "f4").tobytes()


def test_a_network_is_cut_reinitialized_and_saved(launch, route, cli, tmp_path):
    document = trainer(optimizer=True)
    write(tmp_path / "model.msgpack", document)
    write(tmp_path / "net.json", CONFIG)
    write(tmp_path / "other.json", CONFIG | {"network": {}})
    cli("init", "model.msgpack", "--config", "net.json", "--init", "trainer", "-o", "fresh.msgpack")
    window = launch("model.msgpack", route=route)
    window.keys("ctrl+l")
    window.enter("other.json")
    assert "but the file holds 11680" in window.text("dialog error")
    window.enter("net.json")
    assert (window.text("tensor"), window.text("sharing")) == ("mlp_input", "In one allocation with 8 others")

    window.keys("shift+l")
    window.click("Column-major")
    window.click("Change")
    window.keys("ctrl+shift+r", "ctrl+s")
    assert read(tmp_path / "model.msgpack") == read(tmp_path / "fresh.msgpack")
    assert not same_bits(
        cut(read(tmp_path / "model.msgpack")["params_binary"])["mlp_input"], cut(document["params_binary"])["mlp_input"]
    )

    window.keys("ctrl+r")
    window.enter("8x8")
    window.keys("ctrl+s")
    assert "optimizer state" in window.text("obstacle")


def test_an_alias_with_values_of_its_own_is_not_dropped(launch, tmp_path):
    write(tmp_path / "model.msgpack", trainer() | CONFIG)
    window = launch("model.msgpack")
    window.keys("shift+d", "shift+Return")
    window.enter("7")
    window.keys("ctrl+s")
    assert (cut(read(tmp_path / "model.msgpack")["params_binary"])["mlp_input"] == 7).all()
    window.keys("shift+p", "Return", "r", "ctrl+s")
    assert "mlp_input_alias" in window.text("obstacle")
    assert window.text("Name") == "model-edited.msgpack"


def test_save_keeps_the_bytes_that_a_reinterpretation_leaves_out(launch, saved, tmp_path):
    window = launch("doc.npz")
    window.keys("shift+i")
    window.enter("2x2")
    assert same_bits(saved(window)["a"], START)
    assert "left out" in window.text("obstacle")
    window.close()

    document = trainer()
    write(tmp_path / "flat.msgpack", document)
    window = launch("flat.msgpack")
    window.keys("shift+i")
    window.enter("2x2")
    window.keys("shift+Return", "Return", "ctrl+s")
    assert read(tmp_path / "flat.msgpack") == document | {"params_binary": bytes(8) + document["params_binary"][8:]}
