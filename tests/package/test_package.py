"""Installs the library, and builds programs against it outside the source tree."""

import ctypes
import gc
import os
import shutil
import socket
import subprocess
import weakref
from pathlib import Path

import numpy as np
import pytest
from arrays import NUMPY_TYPES, TYPES, initialized
from dlpack_bridge import Bridge
from link import FakeWindow

ROOT = Path(__file__).parent.parent.parent


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def prefix(executable, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", Path(executable).parent.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def build(source, prefix):
    copy = shutil.copytree(source, prefix.parent / source.name)
    run("cmake", "-S", copy, "-B", copy / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", copy / "build")
    return copy / "build"


@pytest.fixture(scope="session")
def ripple(prefix):
    if "set(tensorloupe_HAS_CUDA ON)" not in next(prefix.rglob("tensorloupe-config.cmake")).read_text():
        pytest.skip("the example needs a build with CUDA")
    return build(ROOT / "examples/ripple", prefix) / "ripple"


@pytest.fixture(scope="session")
def bridge(prefix):
    return Bridge(ctypes.PyDLL(build(Path(__file__).parent / "bridge", prefix) / "libbridge.so"))


@pytest.fixture(scope="session")
def shower(prefix):
    return build(Path(__file__).parent / "shower", prefix) / "shower"


def test_one_call_shows_a_matrix_an_array_or_a_dltensor(shower, app, socket_path):
    env = os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if app.device == "cpu" else {})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        listener.settimeout(60)
        with subprocess.Popen([shower], env=env) as process:
            window = FakeWindow(listener)
            shown = {name: array.tolist() for _ in range(3) for name, array in window.take()["arrays"].items()}
    assert process.returncode == 0
    assert shown == {"matrix": [[0, 1, 2], [3, 4, 5]], "array": [7, 8], "dlpack": [0.5, 1.5]}


def test_only_the_public_headers_are_installed(prefix):
    installed = {path.name for path in (prefix / "include/tensorloupe").glob("*.h")}
    documented = (ROOT / "docs/library.md").read_text()
    assert [path.name for path in (prefix / "include").iterdir()] == ["tensorloupe"]
    assert len(installed) > 10
    assert [name for name in installed if f"`{name}`" not in documented] == []


def test_the_example_saves_what_the_app_opens(ripple, app, tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if app.device == "cpu" else None
    assert ("CPU" if hidden else "GPU") in run(ripple, tmp_path / "ripple.json", env=hidden)
    app("convert", "ripple.json", "-o", "ripple.npy")
    expected = initialized("xavier", (128, 192), 1337).astype(np.float64)
    y, x = np.mgrid[-48:48, -80:80]
    expected[16:112, 16:176] += 0.5 * np.cos(np.hypot(x, y) / 3)
    np.testing.assert_allclose(np.load(tmp_path / "ripple.npy"), expected, atol=1e-5)


@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_numpy_and_the_library_share_memory(bridge, name):
    array = np.zeros((4, 6, 5), TYPES[name][0])
    expected = array.copy()
    expected[::-1, 1::2][1:, :, 3].T[...] = np.arange(9).reshape(3, 3)
    result = np.from_dlpack(bridge.count_up(array[::-1, 1::2], "[1:, :, 3].T"))
    np.testing.assert_array_equal(array, expected)
    assert result.__array_interface__ == array[::-1, 1::2][1:, :, 3].T.__array_interface__


def test_the_array_lives_as_long_as_what_came_of_it(bridge):
    array = np.zeros(5)
    watch = weakref.ref(array)
    result = np.from_dlpack(bridge.count_up(array, "[1:]"))
    del array
    gc.collect()
    assert watch() is not None
    assert result.tolist() == [0, 1, 2, 3]
    del result
    assert watch() is None


def test_a_read_only_array_stays_as_it_is(bridge, capfd):
    array = np.ones(3)
    array.flags.writeable = False
    assert bridge.count_up(array, "") is None
    assert "read-only" in capfd.readouterr().err
    assert array.tolist() == [1, 1, 1]
