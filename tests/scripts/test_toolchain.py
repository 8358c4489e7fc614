import functools
import hashlib
import http.server
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/toolchain.sh"
# Stands in for a package manager: makes the prefix and records the call.
MANAGER = (
    b'#!/bin/sh\nall="$*"\nwhile [ "$1" != --prefix ]; do shift; done\nmkdir -p "$2"\necho "${0##*/} $all" >>calls\n'
)


@pytest.fixture
def release(tmp_path):
    """The address of a local copy of the micromamba release."""
    (tmp_path / "www").mkdir()
    (tmp_path / "www/micromamba").write_bytes(MANAGER)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/micromamba"
        server.shutdown()


@pytest.fixture
def bash(tmp_path):
    """Runs the script's functions on a machine with only the basic tools."""
    (tmp_path / "bin").mkdir()
    for tool in ("curl", "wget", "sha256sum", "cut", "mkdir", "dirname", "rm", "mv", "cp", "chmod", "uname"):
        if shutil.which(tool):
            (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    (tmp_path / "spec.yml").write_text("first")

    def run(commands):
        command = [shutil.which("bash"), "-euc", f'. "{SCRIPT}"; {commands}']
        env = {"PATH": str(tmp_path / "bin")}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def add_tool(tmp_path, name, text):
    (tmp_path / "bin" / name).write_bytes(text)
    (tmp_path / "bin" / name).chmod(0o755)


def ensure(url, content=MANAGER):
    checksum = hashlib.sha256(content).hexdigest()
    return f"micromamba_url={url} micromamba_sha256={checksum}; ensure_toolchain ./tools spec.yml"


def calls(tmp_path):
    return (tmp_path / "calls").read_text().splitlines()


def test_micromamba_is_fetched_and_the_environment_made_once_per_spec(bash, release, tmp_path):
    for spec, expected_calls in [("first", 1), ("first", 1), ("second", 2)]:
        (tmp_path / "spec.yml").write_text(spec)
        done = bash(ensure(release))
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        assert len(calls(tmp_path)) == expected_calls
    assert calls(tmp_path)[0].startswith("micromamba create")


@pytest.mark.parametrize(("suffix", "cause"), [("", "checksum mismatch"), (".missing", "could not download")])
def test_a_wrong_download_is_neither_run_nor_kept(bash, release, tmp_path, suffix, cause):
    done = bash(ensure(release + suffix, b"another release"))
    assert done.returncode == 2
    assert cause in done.stderr
    assert not list((tmp_path / "tools").iterdir())
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize("manager", ["mamba", "conda"])
def test_a_manager_on_the_path_is_preferred(bash, release, tmp_path, manager):
    add_tool(tmp_path, manager, MANAGER)
    assert bash(ensure(release)).returncode == 0
    assert calls(tmp_path)[0].startswith(f"{manager} env create")


def test_an_ordinary_user_is_told_the_xvfb_package(bash, tmp_path):
    add_tool(tmp_path, "id", b"#!/bin/sh\necho 1000\n")
    add_tool(tmp_path, "dnf", b"#!/bin/sh\nexit 1\n")
    done = bash("ensure_xvfb")
    assert done.returncode == 2
    assert "dnf install -y xorg-x11-server-Xvfb" in done.stderr
