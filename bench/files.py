"""Whole files and whole processes."""

import json
import os
import struct
import subprocess
from pathlib import Path

from harness import Bench, median_ms, ms
from inputs import random_file


def upload_row(bench: Bench, path: Path) -> None:
    import torch
    from safetensors.torch import load_file

    pinned = torch.empty(1 << 30, dtype=torch.uint8, pin_memory=True)
    limit = median_ms(lambda: (pinned.cuda(), torch.cuda.synchronize()), 7)
    peer = median_ms(lambda: (load_file(path, device="cuda"), torch.cuda.synchronize()), 5)
    ours = bench.figures("op_bench", "load", "cuda", path)["load"]
    bench.within("1 GiB from the page cache to the GPU", ours, peer, limit, "pinned copy", 2)


def process_rows(bench: Bench, path: Path) -> None:
    def whole(*words: object) -> float:
        return median_ms(lambda: bench.output("tensorloupe", *words, "--device", "cpu"), 7)

    dd = median_ms(
        lambda: subprocess.run(["dd", f"if={path}", "of=/dev/null", "bs=256k", "status=none"], check=True), 7
    )
    (report,) = json.loads(bench.output("tensorloupe", "stats", path, "--json", "--device", "cpu"))["tensors"]
    if report["count"] != 1 << 29 or abs(report["std"] - 1) > 0.01:
        raise SystemExit(f"stats is wrong: {report}")
    bench.within("`stats` on 1 GiB of bf16", whole("stats", path), None, dd, "dd", 2)
    bench.within("`render` of the same", whole("render", path, "-o", bench.folder / "w.png"), None, dd, "dd", 3)
    with path.open("r+b") as file:
        file.seek(-2000, os.SEEK_END)
        file.write(struct.pack("<f", 30_000)[2:])
    bench.within("`render` with one spike", whole("render", path, "-o", bench.folder / "w.png"), None, dd, "dd", 3)


def memory_rows(bench: Bench, path: Path) -> None:
    out = bench.folder / "out.safetensors"
    commands: list[list[str | Path]] = [
        ["stats"],
        ["check"],
        ["diff", path],
        ["quant", "--as", "int8"],
        ["convert", "-o", out, "--dtype", "f16"],
        ["convert", "-o", out, "--view", ".T"],
        ["convert", "-o", out.with_suffix(".gguf"), "--dtype", "q8_0"],
        ["init", "-o", out, "--init", "normal"],
        ["repair", "-o", out, "--clamp", "2"],
    ]
    for command, *more in commands:
        label = " ".join(word for word in (command, *more) if isinstance(word, str) and word != "-o")
        bench.under(f"Peak memory of `{label}` on that tensor", bench.peak_mib(command, path, *more), 512, "MiB")
        for written in bench.folder.glob("out.*"):
            written.unlink()


def growth_rows(bench: Bench) -> None:
    def check_ms(count: int, shape: tuple[int, int]) -> float:
        path = random_file(bench.folder / "many.safetensors", {f"layer.{i}.w": shape for i in range(count)})
        return median_ms(lambda: bench.output("tensorloupe", "check", path, "--device", bench.device), 3)

    start, tenth, many = (check_ms(count, (32, 32)) for count in (1, 10_000, 100_000))
    bench.within("`check` on 10,000 tensors of 32×32", tenth, None, start, "one", None)
    bench.within("`check` on 100,000", many, None, tenth, "10,000", 12)
    small, large = (check_ms(1, (rows, 8192)) for rows in (6_000, 60_000))
    bench.within("`check` on one of 60,000×8,192", large, None, small, "a tenth", 12)


def run(bench: Bench) -> None:
    bench.heading("Files")
    path = random_file(bench.folder / "w.safetensors", {"w": (16384, 32768)})
    (upload_row if bench.device == "cuda" else process_rows)(bench, path)
    memory_rows(bench, path)
    path.unlink()
    growth_rows(bench)


def run_json(bench: Bench) -> None:
    bench.heading('64 MiB as {"bytes": […]}, against nlohmann/json')
    times = bench.figures("op_bench", "json", "cpu", bench.folder)
    bench.faster("dump", times["dump"], times["nlohmann dump"], f"writing the text {ms(times['write'])}", 10)
    bench.faster("load", times["load"], times["nlohmann load"], "", 10)
    words = ["convert", bench.folder / "ours.json", "--encoding", "bytes", "-o", bench.folder / "again.json"]
    bench.under("Peak memory, from JSON to JSON", Bench("cpu", 0, bench.folder).peak_mib(*words), 128, "MiB")
