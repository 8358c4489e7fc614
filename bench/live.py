"""What watching costs a small training loop, with the real window drawing it."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import Bench, ms

ROUNDS = 24


def step_ms(step: Callable[[], None], finish: Callable[[], None], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        step()
        count += 1
    finish()
    return 1000 * (time.perf_counter() - start) / count


def training_row(bench: Bench, log: Path, width: int, batch: int) -> None:
    import torch

    import tensorloupe

    layers = [part for _ in range(4) for part in (torch.nn.Linear(width, width), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers).to(bench.device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    inputs = torch.randn(batch, width, device=bench.device)
    finish = torch.cuda.synchronize if bench.device == "cuda" else lambda: None

    def step() -> None:
        optimizer.zero_grad()
        (model(inputs) - inputs).square().mean().backward()
        optimizer.step()

    # In turns, so that the machine's drift falls on both. Starting and ending a watch are not timed.
    alone, watched, updates = [], [], []
    for _ in range(ROUNDS):
        step_ms(step, finish, 0.4)
        alone.append(step_ms(step, finish, 1))
        with tensorloupe.watch(model, "model"):
            step_ms(step, finish, 0.6)
            before = int(json.loads(log.read_text())["texts"].get("samples 0.weight", 0))
            watched.append(step_ms(step, finish, 1))
            texts = json.loads(log.read_text())["texts"]
        updates.append(int(texts["samples 0.weight"]) - before)
    if sum(updates) == 0:
        raise SystemExit("the window got no updates")
    costs = [100 * (w / a - 1) for w, a in zip(watched, alone, strict=True)]
    cost, error = statistics.mean(costs), statistics.stdev(costs) / len(costs) ** 0.5
    way = texts["live"].rpartition("·")[2].strip()
    label = (
        f"4 layers of {width}², {ms(statistics.median(alone))} a step, {statistics.mean(updates):.1f} updates a second"
    )
    bench.under(f"{label} by {way} (± {error:.1f})", cost, 3, "% slower")


def run(bench: Bench) -> None:
    import torch

    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))
    bench.heading("Watching a training loop")
    threads = torch.get_num_threads()
    if bench.device == "cpu":
        torch.set_num_threads(max(threads // 2, 1))  # The window needs a core too.
    log = bench.folder / "live.log"
    env = os.environ | {"TENSORLOUPE_FRAME_LOG": str(log)}
    with subprocess.Popen(bench.command("tensorloupe", "--device", bench.device), env=env) as window:
        try:
            while not log.exists() and window.poll() is None:
                time.sleep(0.05)
            for width, batch in ((256, 64), (4096, 2048) if bench.device == "cuda" else (1024, 64)):
                training_row(bench, log, width, batch)
        finally:
            window.kill()
    torch.set_num_threads(threads)
