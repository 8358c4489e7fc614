"""Timing, running our programs, and the table of results."""

import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


def median_ms(work: Callable[[], object], runs: int, warms_up: bool = True) -> float:
    if warms_up:
        work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


@dataclass
class Bench:
    device: str
    side: int
    folder: Path
    missed: int = 0

    @staticmethod
    def command(program: str, *words: object) -> list[str]:
        root = Path(__file__).resolve().parent.parent
        found = shutil.which(program, path=f"{root}/build/bin:{os.environ['PATH']}:{root}/.toolchain/env/bin")
        if found is None:
            raise SystemExit(f"{program} is not built; use ./run bench")
        return [found, *map(str, words)]

    def output(self, program: str, *words: object) -> str:
        return subprocess.run(self.command(program, *words), check=True, stdout=subprocess.PIPE, text=True).stdout

    def figures(self, program: str, *words: object) -> dict[str, float]:
        result: dict[str, float] = json.loads(self.output(program, *words))
        return result

    def peak_mib(self, *words: object) -> float:
        """Of one run of tensorloupe. A shell starts it, since a child of this process would inherit our own peak."""
        script = '"$@" >/dev/null & child=$!; peak=0; while now=$(grep -E "VmHWM|VmRSS" /proc/$child/status); do '
        script += (
            'set -- $now; [ "$2" -gt $peak ] && peak=$2; sleep 0.002; done 2>/dev/null; wait $child; echo $? $peak'
        )
        command = ["sh", "-c", script, "sh", *self.command("tensorloupe", *words, "--device", self.device)]
        status, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        if int(status) > 1:
            raise SystemExit(f"tensorloupe {words[0]} failed")
        return int(peak) / 1024

    @staticmethod
    def heading(title: str) -> None:
        print(f"\n## {title}\n\n| Work | Ours | Peer | Limit | Ratio | Goal |\n|---|---|---|---|---|---|", flush=True)

    def row(self, work: str, ours: str, peer: str, limit: str, ratio: str, goal: str, is_met: bool | None) -> None:
        self.missed += is_met is False
        print(
            f"| {work} | {ours} | {peer} | {limit} | {ratio} | {goal}{' **missed**' * (is_met is False)} |", flush=True
        )

    def within(self, work: str, ours: float, peer: float | None, limit: float, what: str, most: float | None) -> None:
        """A row whose goal is a multiple of some limit."""
        goal, is_met = (f"≤ {most}×", ours <= most * limit) if most else ("", None)
        self.row(work, ms(ours), ms(peer), f"{what} {ms(limit)}", f"{ours / limit:.2f}×", goal, is_met)

    def faster(self, work: str, ours: float, peer: float, limit: str, least: float | None) -> None:
        """A row whose goal is to beat its peer."""
        goal, is_met = (f"≥ {least}×", peer >= least * ours) if least else ("", None)
        self.row(work, ms(ours), ms(peer), limit, f"{peer / ours:.2f}× faster", goal, is_met)

    def under(self, work: str, value: float, most: float, unit: str) -> None:
        self.row(
            work,
            f"{value:.3g} {unit}" if value < 100 else f"{value:.0f} {unit}",
            "",
            "",
            "",
            f"≤ {most:g} {unit}",
            value <= most,
        )


def ms(value: float | None) -> str:
    return "" if value is None else f"{value:.3g} ms" if value < 100 else f"{value:.0f} ms"
