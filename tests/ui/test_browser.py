"""The window in a real browser."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from browser import SlowLink, Tab
from models import noise
from page import wait_for
from PIL import Image
from safetensors.numpy import load_file, save_file
from script import Script

WEIGHT = noise(1500, 2100)


@pytest.fixture
def model(tmp_path):
    save_file({"a.weight": WEIGHT, "b.weight": noise(6, 8, seed=1)}, tmp_path / "m.safetensors")
    return "m.safetensors"


def through(link, served):
    return served.url.replace(f":{served.port}/", f":{link.port}/")


def test_pixels_match_the_desktops_also_after_zooming_and_panning(launch, serve, visit, model):
    windows = launch(model), visit(serve(model))
    for notches in (0, 3, 4, 13):
        for window in windows:
            window.move(600, 400)
            for _ in range(notches):
                window.scroll(1)
            if notches:
                window.drag((600, 400), (470, 330))
            window.move(700, 5)
        desktop, page = (np.asarray(window.screen()).astype(int) for window in windows)
        # Two rasterizers blend the edges of letters a little differently.
        assert (abs(desktop - page).max(axis=2) > 8).mean() < 1e-3
        if notches < 13:
            np.testing.assert_array_equal(*(window.pixels("canvas")[2:-2, 2:-2] for window in windows))


def test_hovering_editing_and_saving_outlast_the_connection(serve, visit, model, tmp_path):
    served = serve(model)
    with contextlib.closing(SlowLink(served.port, 0.02)) as link:
        page = visit(served, through(link, served))
        page.move(600, 400)
        page.scroll(12)
        row, column, value = re.match(r"\D*(\d+), (\d+)\] = (\S+)", page.text("hover")).groups()
        assert np.float32(value) == WEIGHT[int(row), int(column)]
        page.click("tensor b.weight")
        page.keys("ctrl+p")
        page.enter("Fill")
        page.enter("2.5")
        link.cut()
        wait_for(lambda: page.tab.state() == "away")
        page.wait(lambda: page.text("Max") == "2.5")
        before = page.pixels()
        page.tab.call("Page.reload")
        wait_for(lambda: page.tab.state() != "exact")
        page.wait(lambda: page.tab.evaluate("document.title").startswith("• m.safetensors"))
        np.testing.assert_array_equal(page.pixels(), before)
        page.keys("ctrl+s")
        page.wait(lambda: (load_file(tmp_path / model)["b.weight"] == 2.5).all())
        time.sleep(0.5)
        carried = link.bytes_carried
        time.sleep(1.5)
        assert link.bytes_carried == carried


def test_a_drag_moves_the_picture_before_the_server_answers(serve, visit, model):
    served = serve(model, "--zoom", "400:600,400:700")
    with contextlib.closing(SlowLink(served.port, 0)) as link:
        page = visit(served, through(link, served))
        page.move(600, 400)
        before = page.pixels("canvas")
        page.mouse("mousePressed", button="left", clickCount=1)
        served.process.send_signal(signal.SIGSTOP)
        page.tab.mouse("mouseMoved", 640, 400, button="left", buttons=1)
        wait_for(lambda: page.tab.state() == "passing")
        np.testing.assert_array_equal(page.pixels("canvas")[20:200, 60:240], before[20:200, 20:200])


def test_the_clipboard_downloads_and_keys_that_browsers_keep(serve, visit, browser, tmp_path):
    served = serve()
    page = visit(served)
    browser.call("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path / "downloads"))
    page.tab.evaluate(r"navigator.clipboard.writeText('1\t2\t3\n4\t5\t6.5')")
    page.keys("ctrl+v")
    page.wait(lambda: page.text("Max") == "6.5")
    page.move(*page.cell(1, 2, (2, 3)))
    page.keys("ctrl+c")
    page.wait(lambda: page.tab.evaluate("navigator.clipboard.readText()") == page.text("hover"))
    page.keys("ctrl+e")
    page.enter("größe.png")
    wait_for((tmp_path / "downloads/größe.png").exists)
    assert (tmp_path / "downloads/größe.png").read_bytes() == (tmp_path / "größe.png").read_bytes()
    assert Image.open(tmp_path / "größe.png").size == (1600, 1200)
    page.press("alt+q")
    assert served.process.wait(20) == 0
    wait_for(lambda: page.tab.evaluate("document.querySelector('#notice').textContent") == "The window has closed.")


def test_size_scale_lessons_and_a_second_page(serve, visit):
    served = serve("--lesson", "coalescing")
    first = visit(served, width=900, height=600)
    plain = first.area("Show me")
    first.tab.resize(902, 600, 2)
    first.wait(lambda: first.area("Show me")[2] == pytest.approx(2 * plain[2], abs=8))
    assert first.screen().size == (1804, 1200)
    texts = first.frame()["texts"]
    first.click("Show me")
    assert first.frame()["texts"] != texts
    visit(served)
    assert "another page" in first.tab.evaluate("document.querySelector('#notice').textContent")


NOTEBOOK = """
import types
outputs = []
shell = types.SimpleNamespace(kernel=1, execution_count=1, display_pub=types.SimpleNamespace(publish=outputs.append))
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
for step in range(3):
    tensorloupe.show(np.eye(4) * step, "eye")
answer = [output["text/html"] for output in outputs]
"""


def test_a_notebook_gets_the_window_or_else_a_still(executable, browser, tmp_path):
    log = tmp_path / "page.log"
    env = {"TENSORLOUPE_PROGRAM": executable, "TENSORLOUPE_FRAME_LOG": str(log), "HOME": str(tmp_path)}
    script = Script(env | {"TENSORLOUPE_SOCKET": os.environ["TENSORLOUPE_SOCKET"]}, stderr=subprocess.PIPE)
    try:
        (cell,) = script(NOTEBOOK)
        assert "ssh -L" in script.process.stderr.readline() + script.process.stderr.readline()
        for markup, shows_still in ((cell, False), (re.sub(r":\d+/", ":1/", cell), True)):
            (tmp_path / "cell.html").write_text(markup)
            with contextlib.closing(Tab(browser, (tmp_path / "cell.html").as_uri())) as tab:
                if shows_still:
                    wait_for(lambda: tab.evaluate("document.querySelector('img')?.clientWidth") == 900)
                else:
                    wait_for(
                        lambda: (
                            log.exists()
                            and json.loads(log.read_text())["areas"].get("tree edge", [0, 0, 0, 999])[3] < 720
                        )
                    )
                    assert tab.evaluate("document.querySelector('img').clientWidth") == 0
    finally:
        script.kill()
