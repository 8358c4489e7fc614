import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hub import Hub
from program import Program

pytest_plugins = ["window_fixtures"]

SKIPPED = 77  # What CMakeLists.txt tells ctest.


def pytest_addoption(parser):
    parser.addoption("--program", default=str(Path(__file__).parent.parent / "build/bin/tensorloupe"))


def pytest_sessionfinish(session, exitstatus):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED


@pytest.fixture(scope="session")
def executable(request):
    return str(Path(shutil.which(request.config.getoption("--program"))).absolute())


@functools.cache
def doctor(executable):
    return Program(executable, Path.cwd(), "auto").json("doctor")


@pytest.fixture(autouse=True)
def skip_without_gpu(request):
    if request.node.get_closest_marker("gpu"):
        report = doctor(request.getfixturevalue("executable"))
        if report["gpu"] is None:
            pytest.skip(report["reason"])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def app(request, executable, tmp_path):
    """The program, once on each back end."""
    return Program(executable, tmp_path, request.param)


@pytest.fixture
def cli(executable, tmp_path):
    """The program, for what does not depend on the back end."""
    return Program(executable, tmp_path, "cpu")


@pytest.fixture(autouse=True)
def socket_path(monkeypatch):
    """No test may meet the user's own window. Not in tmp_path, which is too long for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TENSORLOUPE_SOCKET", f"{folder}/socket")
        yield Path(folder) / "socket"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The only Hub that the test's programs know, with caches of their own."""
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING")) or name.lower().endswith("proxy")]:
        monkeypatch.delenv(name)
    with contextlib.closing(Hub()) as started:
        monkeypatch.setenv("HF_ENDPOINT", started.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield started
