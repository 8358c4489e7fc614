import contextlib
import json
import os
import shutil
import subprocess

import pytest
from browser import Browser
from page import Page, Served
from window import Window


@pytest.fixture(scope="session")
def display():
    """A private virtual display, unless TENSORLOUPE_TEST_DISPLAY names another."""
    if "TENSORLOUPE_TEST_DISPLAY" in os.environ:
        yield os.environ["TENSORLOUPE_TEST_DISPLAY"]
        return
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1480x920x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield ":" + server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="session")
def best_route(executable, display):
    return json.loads(subprocess.check_output([executable, "doctor", "--json"], env=os.environ | {"DISPLAY": display}))


@pytest.fixture(params=["cpu", *(pytest.param(route, marks=pytest.mark.gpu) for route in ("copy", "interop"))])
def route(request):
    if request.param == "interop" and (best := request.getfixturevalue("best_route"))["route"] != "interop":
        pytest.skip(best["reason"])
    return request.param


@pytest.fixture
def launch(executable, display, tmp_path):
    windows = []

    def start(*arguments, route="cpu", env=None):
        windows.append(Window(executable, tmp_path, display, [*arguments, "--route", route], env))
        assert windows[-1].text("route") == route
        return windows[-1]

    yield start
    for window in windows:
        window.close()


@pytest.fixture
def serve(executable, tmp_path):
    started = []

    def start(*arguments, route="cpu"):
        started.append(Served(executable, tmp_path, [*arguments, "--route", route]))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("no Chromium")
    with contextlib.closing(Browser(tmp_path_factory.mktemp("profile"))) as started:
        yield started


@pytest.fixture
def visit(browser):
    with contextlib.ExitStack() as pages:
        yield lambda served, *url, **size: pages.enter_context(contextlib.closing(Page(served, browser, *url, **size)))
