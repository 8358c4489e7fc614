"""The window in a browser, through a link with 50 ms of round trip and 20 Mbit/s."""

import contextlib
import shutil
import statistics
import subprocess
import time
import urllib.parse

import numpy as np
from browser import Browser, SlowLink, Tab
from harness import Bench

SIDE = 4096
# The milliseconds from the last event until the page has first given WebGL a frame, and then the exact picture.
TIMING = """new Promise((done) => {
  let first = null;
  const watcher = new MutationObserver(() => {
    const state = document.body.dataset.state;
    if (state !== "waiting") first ??= performance.now() - start;
    if (state !== "exact") return;
    watcher.disconnect();
    done([first, performance.now() - start]);
  });
  watcher.observe(document.body, { attributes: true });
  const send = (Kind, type, more) => document.querySelector("canvas").dispatchEvent(
    new Kind(type, { clientX: 700, clientY: 450, bubbles: true, ...more }));
  EVENTS;
  const start = performance.now();
})"""


def zoom(notches: int) -> str:
    return f'send(WheelEvent, "wheel", {{ deltaY: {-120 * notches} }})'


def pan(pixels: int) -> str:
    there = f"{{ clientX: {700 + pixels} }}"
    return (
        f'send(MouseEvent, "mousedown"); send(MouseEvent, "mousemove", {there}); send(MouseEvent, "mouseup", {there})'
    )


def rest(link: SlowLink) -> None:
    """Until the margins have come too."""
    carried = -1
    while carried != link.bytes_carried:
        carried = link.bytes_carried
        time.sleep(0.7)


def measure(bench: Bench, tab: Tab, link: SlowLink) -> None:
    while tab.state() != "exact":
        time.sleep(0.05)
    for work, gestures in (("zooming", [zoom(1)] * 7), ("panning", [pan(pixels) for pixels in (200, -200) * 3])):
        times = []
        for events in gestures:
            rest(link)
            times.append(tab.evaluate(TIMING.replace("EVENTS", events)))
        bench.under(f"{work}, first answer", statistics.median(first for first, _ in times), 16.7, "ms")
        bench.under(f"{work}, exact picture", statistics.median(exact for _, exact in times), 300, "ms")
        bench.under(f"{work}, exact picture at worst", max(exact for _, exact in times), 300, "ms")
    rest(link)
    carried = link.bytes_carried
    time.sleep(3)
    bench.under("idle for 3 s", link.bytes_carried - carried, 0, "bytes")


def run(bench: Bench) -> None:
    if not shutil.which("chromium"):
        print("\nThe section web was not measured: there is no Chromium.")
        return
    bench.heading(f"A browser, 50 ms and 20 Mbit/s away, on {SIDE}² of noise")
    path = bench.folder / "web.npy"
    np.save(path, np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32))
    command = bench.command("tensorloupe", path, "--web", "--device", bench.device)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            port = urllib.parse.urlsplit(url).port or 0
            with (
                contextlib.closing(SlowLink(port, 0.05, 20e6)) as link,
                contextlib.closing(Browser(bench.folder / "profile")) as browser,
            ):
                measure(bench, Tab(browser, url.replace(f":{port}/", f":{link.port}/")), link)
        finally:
            server.kill()
