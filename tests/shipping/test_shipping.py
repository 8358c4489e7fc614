"""The archive, the wheel and the git URL, each doing the main job from outside the checkout."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from window import Window

ROOT = Path(__file__).parent.parent.parent
VERSION = re.search(r"VERSION ([\d.]+) LANGUAGES", (ROOT / "CMakeLists.txt").read_text())[1]
NAME = f"tensorloupe-{VERSION}-linux-x86_64"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="session", autouse=True)
def one_architecture():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDAARCHS", "75")
        yield


@pytest.fixture(scope="session")
def dist():
    run(ROOT / "run", "package")
    return ROOT / "dist"


@pytest.fixture(scope="session")
def unpacked(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder")
    run("tar", "-xf", dist / f"{NAME}.tar.xz", "-C", folder)
    return folder / NAME


def test_the_archive_runs_with_an_empty_environment(unpacked, tmp_path):
    values = np.zeros((300, 400), np.float32)
    values[200, 100] = np.nan
    np.save(tmp_path / "w.npy", values)
    (tmp_path / "link").symlink_to(unpacked / "bin/tensorloupe")
    (report,) = json.loads(run("./link", "stats", "w.npy", "--json", env={}, cwd=tmp_path))["tensors"]
    assert (report["nan"], report["zeros"]) == (1, values.size - 1)
    run("./link", "render", "w.npy", "--bare", "--size", "40x30", "-o", "w.png", env={}, cwd=tmp_path)
    assert Image.open(tmp_path / "w.png").convert("RGB").getpixel((10, 20)) == (255, 0, 255)


def test_the_archives_window_edits_and_saves_with_only_its_own_and_the_systems_libraries(unpacked, display, tmp_path):
    np.save(tmp_path / "w.npy", np.arange(6.0).reshape(2, 3))
    window = Window(unpacked / "bin/tensorloupe", tmp_path, display, ["w.npy"], inherits_environment=False)
    try:
        window.keys("r", "ctrl+s")
        window.wait(lambda: "Saved" in (window.text("notice") or ""))
        mapped = Path(f"/proc/{window.process.pid}/maps").read_text()
    finally:
        window.close()
    assert 0 < np.abs(np.load(tmp_path / "w.npy")).max() < 1.1
    assert str(unpacked / "lib/tensorloupe/libimgui.so") in mapped
    assert str(ROOT) not in mapped


def test_the_archive_is_whole(unpacked):
    libraries = {path.name for path in (unpacked / "lib/tensorloupe").iterdir()}
    glibc = re.compile(r"(lib(c|m|dl|rt|pthread|resolv)\.so|ld-linux)")
    for binary in [unpacked / "bin/tensorloupe", *(unpacked / "lib/tensorloupe").iterdir()]:
        needed = {name for name in run("patchelf", "--print-needed", binary).split() if not glibc.match(name)}
        assert needed <= (set() if "python" in binary.name else libraries), binary.name
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", binary))), default=0) <= 28
    licences = unpacked / "share/doc/tensorloupe/licences"
    packages = [line.split()[0] for line in (licences / "INDEX").read_text().splitlines()]
    assert {"imgui", "glfw", "llama.cpp", "font-ttf-ubuntu"} <= set(packages)
    assert all(any((licences / package).rglob("*")) for package in packages)
    assert "Icon=tensorloupe" in (unpacked / "share/applications/tensorloupe.desktop").read_text()
    assert Image.open(unpacked / "share/icons/hicolor/128x128/apps/tensorloupe.png").size == (128, 128)


def shows_a_tensor(environment, display, socket_path, folder):
    """With no window open, and nothing installed but the package."""
    log = folder / "frame.log"
    env = {"DISPLAY": display, "TENSORLOUPE_SOCKET": str(socket_path), "TENSORLOUPE_FRAME_LOG": str(log)}
    (folder / "look.py").write_text("import array, tensorloupe\ntensorloupe.show(array.array('f', [1, 2, 72]))\n")
    run(environment / "bin/python", "look.py", env=env, cwd=folder, timeout=60)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(str(socket_path))
        window = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    try:
        assert Path(f"/proc/{window}/exe").resolve().is_relative_to(environment)
        deadline = time.monotonic() + 60
        while not (log.exists() and json.loads(log.read_text())["texts"].get("Mean") == "25"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        os.kill(window, signal.SIGKILL)
    run(environment / "bin/tensorloupe", "new", "--shape", "2x3", "--init", "arange", "-o", "w.npy", env={}, cwd=folder)
    code = "import tensorloupe; print(tensorloupe.open('w.npy')['w'].shape)"
    assert run(environment / "bin/python", "-c", code, env={}, cwd=folder) == "(2, 3)\n"


def install(requirement, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", requirement, cwd=folder)
    return folder / "venv"


def test_the_wheel(dist, display, socket_path, tmp_path):
    environment = install(dist / f"tensorloupe-{VERSION}-py3-none-manylinux_2_28_x86_64.whl", tmp_path)
    shows_a_tensor(environment, display, socket_path, tmp_path)
    (tmp_path / "typed.py").write_text("import tensorloupe\nshape: str = tensorloupe.open('w.npy')['w'].shape\n")
    command = ["mypy", "--strict", "--python-executable", environment / "bin/python", "typed.py"]
    assert 'has type "tuple[int, ...]"' in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


@pytest.mark.usefixtures("dist")  # Which fills the compiler's cache.
def test_the_git_url(display, socket_path, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    shows_a_tensor(install(f"git+file://{ROOT.resolve()}", tmp_path), display, socket_path, tmp_path)
