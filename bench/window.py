"""The real window. It needs a display."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, ms
from inputs import sparse_model


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def opened(bench: Bench, path: Path, route: str) -> Iterator[tuple[int, Callable[[str], float]]]:
    """The window's process, and a wait for some text in its frames that returns the seconds since its start."""
    log = bench.folder / "frame.log"
    log.unlink(missing_ok=True)
    environment = os.environ | {"TENSORLOUPE_FRAME_LOG": str(log), "XDG_STATE_HOME": str(bench.folder)}
    start = time.perf_counter()
    with subprocess.Popen(bench.command("tensorloupe", path, "--route", route), env=environment) as window:

        def wait_for(text: str) -> float:
            while not (log.exists() and text in log.read_text()):
                if window.poll() is not None or time.perf_counter() > start + 30:
                    raise SystemExit(f"the window never showed {text}")
                time.sleep(0.005)
            return time.perf_counter() - start

        try:
            yield window.pid, wait_for
        finally:
            window.kill()


def start_and_idle_rows(bench: Bench, route: str) -> None:
    with opened(bench, sparse_model(bench.folder / "model"), route) as (process, wait_for):
        bench.under("A 140 GB model's list on screen", wait_for('"tensor":'), 1, "s")
        wait_for('"idle":true')
        time.sleep(2)
        before = processor_seconds(process)
        time.sleep(5)
        bench.under("An idle window", (processor_seconds(process) - before) / 5 * 100, 1, "% of a core")


def model_map_row(bench: Bench, model: Path) -> None:
    with opened(bench, model, "cpu" if bench.device == "cpu" else "auto") as (_, wait_for):
        wait_for('"tensor":')
        window = bench.output("xdotool", "search", "--onlyvisible", "--class", "tensorloupe").split()[-1]
        bench.output("xdotool", "windowfocus", window, "key", "F6")
        bench.under("The model map, from the start of the window", wait_for('"map model.layers'), 2, "s")


def leak_rows(bench: Bench, route: str) -> None:
    def held(line: str) -> list[float]:
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        device = subprocess.check_output(query, text=True).split()[0] if route != "cpu" else 0
        return [json.loads(line)["heap_bytes"] / 1024, float(device), json.loads(line)["gl_objects"]]

    command = bench.command("frame_bench", "churn", route, "256x256")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as churn:
        readings = []
        for line in churn.stdout or []:
            readings.append(held(line))
            print(file=churn.stdin, flush=True)
    host, device, objects = (after - before for before, after in zip(*readings, strict=True))
    # Under 1 KiB a tensor, since the drivers' caches and ImGui's buffers come and go.
    bench.under("Growth over 1,000 tensors opened and closed: heap in use", host, 1000, "KiB")
    if route != "cpu":
        bench.under("The same: GPU", device, 0, "MiB")
    bench.under("The same: OpenGL", objects, 0, "objects")


def run(bench: Bench) -> None:
    route = "cpu" if bench.device == "cpu" else "auto"
    bench.heading("The window")
    times = bench.figures("frame_bench", "roam" if route == "cpu" else "edit", route, f"{bench.side}x{bench.side}")
    if route == "cpu":
        bench.under("A frame of panning and zooming, mean", times["mean"], 33, "ms")
        bench.under("The same, 95th percentile", times["p95"], 33, "ms")
    else:
        bench.under(f"A frame that re-initializes f32, by {times['route']}", times["median"], 4, "ms")
        bench.row(
            "The same at 256²",
            ms(bench.figures("frame_bench", "edit", route, "256x256")["median"]),
            "",
            "",
            "",
            "",
            None,
        )
    start_and_idle_rows(bench, route)
    leak_rows(bench, route)
