"""What watching costs a small training loop, with the real window drawing it."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import Bench, ms

SECONDS_A_ROUND = 8
SECONDS_A_TURN = 0.5
# The window's work on a turn's last update comes after the turn.
SECONDS_OF_AFTERMATH = 0.1


@dataclass
class Tally:
    steps: int
    seconds: float

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.steps + other.steps, self.seconds + other.seconds)


class Loop:
    def __init__(self, device: str, width: int, batch: int) -> None:
        import torch

        layers = [part for _ in range(4) for part in (torch.nn.Linear(width, width), torch.nn.GELU())]
        self.model = torch.nn.Sequential(*layers).to(device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4)
        self.inputs = torch.randn(batch, width, device=device)

    def step(self) -> None:
        self.optimizer.zero_grad()
        (self.model(self.inputs) - self.inputs).square().mean().backward()
        self.optimizer.step()

    def train(self, seconds: float) -> Tally:
        import torch

        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            self.step()
            count += 1
        if self.inputs.is_cuda:
            torch.cuda.synchronize()
        return Tally(count, time.perf_counter() - start)


@dataclass
class Turn:
    watched: Tally
    aftermath: Tally
    alone: Tally


def take_turn(watched: Loop, alone: Loop) -> Turn:
    """The other model is timed on both sides, so that the machine's drift cancels."""
    before = alone.train(SECONDS_A_TURN / 2)
    during = watched.train(SECONDS_A_TURN)
    aftermath = alone.train(SECONDS_OF_AFTERMATH)
    return Turn(during, aftermath, before + alone.train(SECONDS_A_TURN / 2))


def percent_slower(turns: list[Turn]) -> float:
    """From totals, since a mean of each turn's ratio rises with the machine's noise."""
    step = sum(turn.alone.seconds for turn in turns) / sum(turn.alone.steps for turn in turns)
    disturbed = [turn.watched + turn.aftermath for turn in turns]
    lost = sum(tally.seconds - tally.steps * step for tally in disturbed)
    return 100 * lost / (step * sum(turn.watched.steps for turn in turns))


def training_row(bench: Bench, log: Path, width: int, batch: int, rounds: int) -> None:
    import tensorloupe

    def text(name: str) -> str:
        return str(json.loads(log.read_text())["texts"].get(name, 0))

    # Two equal models take turns, and swap roles each round. Starting and ending a watch are not timed.
    loops = [Loop(bench.device, width, batch) for _ in range(2)]
    turns, updates = [], 0
    for _ in range(rounds):
        loops.reverse()
        with tensorloupe.watch(loops[0].model, "model"):
            loops[0].train(0.6)
            loops[1].train(0.3)
            updates -= int(text("samples 0.weight"))
            end = time.perf_counter() + SECONDS_A_ROUND
            while time.perf_counter() < end:
                turns.append(take_turn(*loops))
            updates += int(text("samples 0.weight"))
            way = text("live").rpartition("·")[2].strip()
    if updates == 0:
        raise SystemExit("the window got no updates")
    cost = percent_slower(turns)
    error = statistics.stdev(percent_slower([turn]) for turn in turns) / len(turns) ** 0.5
    rate = updates / sum(turn.watched.seconds for turn in turns)
    step = 1000 * statistics.median(turn.alone.seconds / turn.alone.steps for turn in turns)
    label = f"4 layers of {width}², {ms(step)} a step, {rate:.1f} updates a second"
    goal, is_met = ("≤ 3%", cost <= 3) if step >= 10 else ("", None)
    bench.row(f"{label} by {way}", f"{cost:.1f} ± {error:.1f}% slower", "", "", "", goal, is_met)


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
            if bench.device == "cuda":
                training_row(bench, log, 256, 64, rounds=2)
                training_row(bench, log, 4096, 2048, rounds=2)
            else:
                training_row(bench, log, 256, 512, rounds=6)
                training_row(bench, log, 1024, 64, rounds=6)
        finally:
            window.kill()
    torch.set_num_threads(threads)
