"""Formulas and spectra, against PyTorch on a GPU and NumPy on the CPU."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from harness import Bench, median_ms

SIDE = 4096
# Each has its work, and the elements that it reads in the operands' type and writes in f32.
CHAINS: dict[str, tuple[Callable[..., object], int, int]] = {
    "merge": (lambda _, u, v, w: u + 0.3 * (v - w), 4, 0),
    "long chain": (lambda m, u, v, _: m.where(u > 0, m.log(abs(v) + 1), m.exp(u)) * v, 2, 1),
    "broadcast": (lambda _, u, v, w: (u - v[0]) * w[:, :1], 1, 1),
    "row norms": (lambda m, u, *_: m.linalg.norm(u, axis=1), 1, 0),
    "column norms": (lambda m, u, *_: m.linalg.norm(u, axis=0), 1, 0),
}


def peer_ms(bench: Bench, work: Callable[..., object], count: int, side: int, dtype: torch.dtype) -> float:
    tensors: list[Any] = [torch.randn(side, side, device=bench.device).to(dtype) for _ in range(count)]
    if bench.device == "cuda":
        return median_ms(lambda: (work(torch, *tensors), torch.cuda.synchronize()), 15)
    # NumPy has no bf16, so there it is spared the widening.
    arrays = [(each.float() if dtype == torch.bfloat16 else each).numpy() for each in tensors]
    return median_ms(lambda: work(np, *arrays), 3)


def spectrum_rows(bench: Bench) -> None:
    matrix = np.random.default_rng(0).standard_t(4, (SIDE, SIDE)).astype(np.float32)
    path = bench.folder / "matrix.npy"
    np.save(path, matrix)
    ours = bench.figures("op_bench", "spectrum", bench.device, path)["spectrum"]
    tensor = torch.from_numpy(matrix).to(bench.device)
    if bench.device == "cuda":
        bench.faster("spectrum", ours, median_ms(lambda: torch.linalg.svdvals(tensor).cpu(), 1), "", 5)
    else:
        bench.faster("spectrum", ours, median_ms(lambda: np.linalg.svdvals(matrix), 1, warms_up=False), "", 1)
    exact = torch.linalg.svdvals(tensor.double()).cpu().numpy()
    report = json.loads(bench.output("tensorloupe", "spectrum", path, "--json", "--device", bench.device))
    bench.under(
        "spectrum, largest error", abs(report["tensors"][0]["singular_values"] - exact).max() / exact[0], 1e-5, "σ₁"
    )
    path.unlink()


def run(bench: Bench) -> None:
    is_gpu = bench.device == "cuda"
    peer_name = f"torch {torch.__version__}, {torch.cuda.get_device_name()}" if is_gpu else f"NumPy {np.__version__}"
    bench.heading(f"Formulas of {bench.side}², products and spectra of {SIDE}²: {peer_name}")
    ours = bench.figures("op_bench", "formulas", bench.device, bench.side)
    for name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16)):
        for row, (work, narrow, wide) in CHAINS.items():
            peer = peer_ms(bench, work, 3, bench.side, dtype)
            traffic = (narrow * ours[f"copy {name}"] + wide * ours["copy f32"]) / 2
            if is_gpu:
                bench.within(
                    f"{row}, {name}", ours[f"{row} {name}"], peer, traffic, "memory", None if "norms" in row else 1.3
                )
            else:
                bench.faster(f"{row}, {name}", ours[f"{row} {name}"], peer, "", 1)
    for name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16), ("f64", torch.float64)):
        peer = peer_ms(bench, lambda _, u, v: u @ v, 2, SIDE, dtype)
        bench.within(f"product, {name}", ours[f"product {name}"], None, peer, "peer", 2 if is_gpu else 1)
    spectrum_rows(bench)
