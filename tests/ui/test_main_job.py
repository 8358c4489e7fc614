import json
import os
import subprocess

import numpy as np
import pytest
from arrays import initialized, same_bits
from PIL import Image
from safetensors.numpy import save_file


def bare_colors(cli, window, array):
    """What `render` makes of the array in the window's range. tests/app checks that against NumPy."""
    np.save(cli.folder / "expected.npy", array)
    size, ends = f"{array.shape[1]}x{array.shape[0]}", window.text("range").replace(" ", ":")
    cli(
        "render",
        "expected.npy",
        "-o",
        "expected.png",
        "--bare",
        "--size",
        size,
        "--colormap",
        "icefire",
        f"--range={ends}",
    )
    return np.asarray(Image.open(cli.folder / "expected.png"))


def test_open_reinitialize_slice_transpose_save_and_reopen(launch, route, cli, tmp_path):
    weight = np.random.default_rng(0).normal(0, 0.1, (40, 48)).astype(np.float32)
    save_file(
        {"h.0.attn.weight": np.eye(9, dtype=np.float32), "h.0.mlp.weight": weight}, tmp_path / "model.safetensors"
    )
    original = (tmp_path / "model.safetensors").read_bytes()
    window = launch("--range", "minmax", route=route)

    def assert_shows(array):
        np.testing.assert_array_equal(window.cell_colors(array.shape), bare_colors(cli, window, array))

    window.click("Open…")
    window.click("file model.safetensors")
    window.click("Open")
    window.click("tensor h.0.mlp.weight")
    assert_shows(weight)

    window.click("Seed")
    window.enter("42")
    weight = initialized("xavier", weight.shape, 42)
    assert np.float32(window.text("range").split()[1]) == abs(weight).max()
    assert "Refit" in window.frame()["areas"], "the range should now be held"
    assert_shows(weight)

    window.drag(window.cell(4, 10, weight.shape), window.cell(23, 39, weight.shape), button=3)
    window.keys("s", "t")
    view = weight[4:24, 10:40].T
    assert window.text("Expression") == "[4:24, 10:40].T"
    assert_shows(view)

    window.move(*window.cell(7, 3, view.shape))
    offset = 4 * (48 * (4 + 3) + 10 + 7)
    assert window.text("hover").startswith(
        f"[7, 3] = {view[7, 3]!s}  0x{view[7, 3].view(np.uint32):08X}  byte {offset:,} "
    )
    window.send("click", "--repeat", 2, "--delay", 60, 1)
    window.enter("nan")
    view[7, 3] = np.nan
    window.keys("Escape")
    assert_shows(view)

    window.click("Save as…")
    window.enter("part.json")
    window.click("Dismiss")
    [saved] = json.loads((tmp_path / "part.json").read_text())["tensors"]
    assert (saved["name"], saved["layout"]) == ("h.0.mlp.weight", "col")
    assert same_bits(np.array(saved["values"], dtype=object).astype(np.float32), view)

    window.keys("ctrl+o")
    window.enter("part.json")
    assert (window.text("facts"), window.text("Expression")) == ("f32 30×20", "")
    assert_shows(view)
    assert (tmp_path / "model.safetensors").read_bytes() == original


@pytest.mark.gpu
def test_the_routes_draw_the_same_picture(executable, display, best_route, tmp_path):
    array = np.random.default_rng(1).normal(size=(5000, 3001)).astype(np.float16)
    array[:, 1000:1100] *= 3
    array[77, 2000], array[4000, 5] = np.nan, -np.inf
    np.save(tmp_path / "in.npy", array)
    pictures = []
    for route in {"cpu", "copy", best_route["route"]}:
        command = [executable, "in.npy", "--view", "[::-1, 1:].T", "--route", route, "--screenshot", "shot.png"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"DISPLAY": display}, check=True)
        pictures.append(np.asarray(Image.open(tmp_path / "shot.png"))[:-30])  # The status bar names the route.
    assert (pictures[0] == (255, 0, 255)).all(-1).any()
    assert all(np.array_equal(picture, pictures[0]) for picture in pictures)
