"""Whole models, as whole processes with their files in the page cache."""

import copy
import ctypes
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, median_ms
from llama import Llama
from window import model_map_row

RUNS = 3
MOST_MIB = 512
GGML_TYPES = {"q4_k": 12, "q5_k": 13, "q6_k": 14}


def files_of(path: Path) -> list[Path]:
    return sorted(path.glob("*.safetensors")) if path.is_dir() else [path]


def run_json(bench: Bench, *words: object, device: str | None = None) -> Any:
    command = bench.command("tensorloupe", *words, "--json", "--device", device or bench.device)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def whole_ms(bench: Bench, *words: object) -> float:
    return median_ms(lambda: run_json(bench, *words), RUNS, warms_up=False)


def read(*paths: Path) -> None:
    for file in (file for path in paths for file in files_of(path)):
        subprocess.run(["dd", f"if={file}", "of=/dev/null", "bs=256k", "status=none"], check=True)


def limit_of(bench: Bench) -> tuple[str, Callable[..., float]]:
    """The name of the least that moving some models' bytes takes, and that time."""
    if bench.device == "cpu":
        return "dd", lambda *paths: median_ms(lambda: read(*paths), RUNS)
    import torch

    pinned = torch.empty(1 << 30, dtype=torch.uint8, pin_memory=True)
    each_byte = median_ms(lambda: (pinned.cuda(), torch.cuda.synchronize()), 7) / (1 << 30)
    return "upload", lambda *paths: each_byte * sum(file.stat().st_size for path in paths for file in files_of(path))


def torch_ms(bench: Bench, a: Path, b: Path | None = None) -> float | None:
    """A script that takes each tensor's figures, or each pair's errors, in chunks. Its start is not counted."""
    if importlib.util.find_spec("torch") is None:
        return None
    from safetensors import safe_open

    start, figures = time.perf_counter(), []
    for file in files_of(a):
        with (
            safe_open(file, "pt", bench.device) as ours,
            safe_open(b / file.name if b else file, "pt", bench.device) as theirs,
        ):
            for name in ours.keys():  # noqa: SIM118
                chunks = ours.get_tensor(name).flatten().split(1 << (18 if bench.device == "cpu" else 28))
                others = theirs.get_tensor(name).flatten().split(len(chunks[0])) if b else chunks
                for chunk, other in zip(chunks, others, strict=True):
                    wide = chunk.float()
                    values = other.float() - wide if b else wide
                    figures.append((values.aminmax(), values.dot(values), wide.dot(wide) if b else wide.sum()))
    float(figures[-1][1])
    return 1000 * (time.perf_counter() - start)


def ggml_ms(model: Llama, kind: str) -> float:
    """What ggml's quantizer would take for the model on every core, from a sample."""
    library = ctypes.CDLL(
        os.environ.get("GGML_LIBRARY")
        or str(Path(__file__).resolve().parent.parent / ".toolchain/env/lib/libggml-base.so")
    )
    library.ggml_quantize_chunk.argtypes = [
        ctypes.c_int,
        ctypes.c_void_p,
        ctypes.c_void_p,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
    ]
    cores, count = len(os.sched_getaffinity(0)), 1 << 21

    def quantize(_: int) -> None:
        blocks = np.empty(count, np.uint8)
        library.ggml_quantize_chunk(
            GGML_TYPES[kind], model.values.ctypes.data, blocks.ctypes.data, 0, count // 4096, 4096, None
        )

    with ThreadPoolExecutor(cores) as threads:
        return median_ms(lambda: list(threads.map(quantize, range(cores))), 1) * model.count() / (cores * count)


def quantizing_rows(bench: Bench, model: Llama, base: Path, upload: float) -> None:
    for kind in (["int4", "--group", "128"], ["fp8"], ["q8_0"], ["q4_0"]):
        bench.within(
            f"`quant` as {kind[0]}", whole_ms(bench, "quant", base, "--as", *kind), None, upload, "upload", 2.5
        )
    for name in GGML_TYPES:
        one = ["quant", base, "--as", name, "--tensor", "*.0.self_attn.q_proj.weight"]
        ours, theirs = (run_json(bench, *one, device=device)["tensors"][0]["rel_error"] for device in ("cuda", "cpu"))
        if abs(ours / theirs - 1) > 1e-3:
            raise SystemExit(f"{name} gives an error of {ours}, but ggml {theirs}")
        bench.faster(
            f"`quant` as {name}, against ggml",
            whole_ms(bench, "quant", base, "--as", name),
            ggml_ms(model, name),
            "",
            20,
        )


def comparing_rows(bench: Bench, model: Llama, base: Path, what: str, limit: Callable[..., float]) -> None:
    tuned, gguf = model.save(bench.folder / "tuned", is_tuned=True), model.save_gguf(bench.folder / "model.gguf")
    for label, other, due in (
        ("equal", base, "same"),
        ("fine-tuned", tuned, "different"),
        ("its q8_0 GGUF", gguf, "faithful"),
    ):
        if (found := run_json(bench, "diff", base, other))["conclusion"] != due:
            raise SystemExit(f"diff is wrong: {found['sentence']}")
        peer = torch_ms(bench, base, other) if other == tuned else None
        bench.within(
            f"`diff`, {label}",
            whole_ms(bench, "diff", base, other),
            peer,
            limit(base, other),
            what,
            3 if what == "dd" else 2.5,
        )
    for label, other in (("fine-tuned", tuned), ("GGUF", gguf)):
        bench.under(f"Peak memory of `diff`, {label}", bench.peak_mib("diff", base, other), MOST_MIB, "MiB")
    shutil.rmtree(tuned)
    gguf.unlink()


def cold_row(bench: Bench, base: Path) -> None:
    def cold(work: Callable[[], object]) -> float:
        times = []
        for _ in range(RUNS):
            for path in files_of(base):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            start = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times)

    if bench.output("stat", "-f", "-c", "%T", base).strip() != "tmpfs":
        bench.within(
            "`check` from a cold disk",
            cold(lambda: run_json(bench, "check", base)),
            None,
            cold(lambda: read(base)),
            "dd",
            None,
        )


def growth_rows(bench: Bench, model: Llama, checking: float, peak: float) -> None:
    model = copy.copy(model)
    whole = model.count()
    model.layers, model.vocabulary = model.layers // 10, model.vocabulary // (10 if model.layers >= 10 else 3)
    small = model.save(bench.folder / "tenth")
    label = f"{model.count() / whole:.0%} of the model"
    bench.within("`check`, against a smaller one", checking, None, whole_ms(bench, "check", small), label, 10)
    bench.row("Its peak memory", f"{peak:.0f} MiB", "", f"{bench.peak_mib('check', small):.0f} MiB", "", "", None)
    shutil.rmtree(small)


def run(bench: Bench) -> None:
    is_gpu = bench.device == "cuda"
    model = Llama(32, 128_256) if is_gpu else Llama(3, 32_000)
    bench.heading(f"A model of {model.count() / 1e9:.2f} billion bf16 values")
    base = model.save(bench.folder / "base")
    what, limit = limit_of(bench)
    start = whole_ms(bench, "stats", base, "--tensor", "lm_head.weight", "--view", "[:1]")
    bench.row("Starting, and one row", f"{start:.0f} ms", "", "", "", "", None)
    # On a GPU, the goal is twice the upload and the start once.
    allowed = limit(base) + start / 2 if is_gpu else limit(base)
    label, most = ("upload and half the start", 2) if is_gpu else (what, 3)
    bench.within("`stats`", whole_ms(bench, "stats", base), torch_ms(bench, base), allowed, label, most)
    checking = whole_ms(bench, "check", base)
    bench.within("`check`", checking, None, allowed, label, most)
    peak = bench.peak_mib("check", base)
    bench.under("Peak memory of `check`", peak, MOST_MIB, "MiB")
    growth_rows(bench, model, checking, peak)
    if os.environ.get("DISPLAY"):
        model_map_row(bench, base)
    comparing_rows(bench, model, base, what, limit)
    if is_gpu:
        quantizing_rows(bench, model, base, limit(base))
    bench.under("Peak memory of `quant`", bench.peak_mib("quant", base, "--as", "q4_0"), MOST_MIB, "MiB")
    cold_row(bench, base)
    shutil.rmtree(base)
    for scheme in ("fp8", "gptq", "awq", "bitsandbytes"):
        packed = model.save_packed(bench.folder / scheme, scheme)
        if run_json(bench, "check", packed)["not_decoded"]:
            sys.exit(f"the {scheme} model was not decoded")
        bench.within(
            f"`check`, {scheme}", whole_ms(bench, "check", packed), None, checking, "bf16", 1 if is_gpu else None
        )
        bench.under("Its peak memory", bench.peak_mib("check", packed), MOST_MIB, "MiB")
        shutil.rmtree(packed)
