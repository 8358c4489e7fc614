"""What the window keeps between runs, and what it copies for use elsewhere."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from script import PACKAGE

FIXTURES = Path(__file__).parent.parent / "fixtures"


def stored(tmp_path):
    path = tmp_path / "config/tensorloupe/settings.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def is_light(window):
    return min(window.screen().getpixel((1400, 500))) > 200


def test_the_theme_and_the_panes_come_back(launch, tmp_path):
    np.save(tmp_path / "w.npy", np.eye(4))
    window = launch("w.npy")
    assert not is_light(window)
    window.keys("F4")
    x, y = window.point("tree edge")
    window.drag((x, y), (x + 60, y))
    window.wait(lambda: stored(tmp_path).exists() and "tensor_list_width" in stored(tmp_path).read_text())
    window.close()
    window = launch("w.npy")
    assert is_light(window)
    assert window.point("tree edge")[0] == x + 60


def test_version_1_of_both_files_opens_and_keys_from_later_releases_stay(launch, tmp_path):
    later = json.loads((FIXTURES / "settings-version-1.json").read_text()) | {"from_the_future": [1]}
    stored(tmp_path).write_text(json.dumps(later))
    (tmp_path / "state/tensorloupe").mkdir(parents=True)
    shutil.copy(FIXTURES / "recent-version-1.json", tmp_path / "state/tensorloupe/recent.json")
    window = launch()
    assert is_light(window)
    assert window.area("recent model.safetensors")
    assert window.text("error") is None
    window.keys("F4")
    window.wait(lambda: "dark" in stored(tmp_path).read_text())
    assert json.loads(stored(tmp_path).read_text()) == later | {"theme": "dark"}


def test_damaged_settings_are_reported_and_left_alone(launch, tmp_path):
    stored(tmp_path).write_text('{"theme": "light",')
    window = launch()
    assert "settings.json" in window.text("error")
    window.keys("F4", "F4")
    assert stored(tmp_path).read_text() == '{"theme": "light",'


NAME = "it's $(touch pwned) *"


def open_awkward_tensor(launch, tmp_path, *arguments):
    values = np.random.default_rng(0).normal(size=(3, 200, 300)).astype(ml_dtypes.bfloat16)
    save_file({"a": values[0], NAME: values}, tmp_path / "my model.safetensors")
    return launch("my model.safetensors", "--tensor", NAME, *arguments), values


def test_the_copied_command_reopens_the_view(launch, tmp_path):
    window, _ = open_awkward_tensor(launch, tmp_path, "--range=-2:1", "--view", "[:, ::-1]")
    window.keys("Right", "c", "y")
    window.move(*window.point("picture", 0.3, 0.7))
    window.scroll(14)
    window.move(*window.point("canvas"))
    under_pointer = window.text("hover").split("=")[1]
    window.keys("ctrl+shift+c")
    command = window.clipboard()
    colors = window.text("range")
    window.close()

    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], cwd=tmp_path, text=True).splitlines()
    assert words == shlex.split(command)
    assert {"--symlog", "--colormap", "--zoom", NAME, "[1, ::-1, :]"} <= set(words)
    window = launch(*words[1:])
    assert window.text("range") == colors
    x, y = window.point("canvas")
    near = set()
    for dx, dy in [(dx, dy) for dx in (-14, 0, 14) for dy in (-14, 0, 14)]:
        window.move(x + dx, y + dy)
        near.add(window.text("hover").split("=")[1])
    assert under_pointer in near


def test_the_copied_python_gives_the_slice(launch, tmp_path, executable):
    window, values = open_awkward_tensor(launch, tmp_path, "--view", "[:, 5:9, ::-100].permute(1, 0, 2)")
    window.keys("ctrl+shift+p")
    code = window.clipboard() + "np.save('x.npy', x)"
    env = os.environ | {"PYTHONPATH": PACKAGE, "TENSORLOUPE_PROGRAM": executable}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), values[:, 5:9, ::-100].transpose(1, 0, 2).astype("f4"))

    window.keys("r", "ctrl+shift+c")
    assert "Save them first" in window.text("error")
