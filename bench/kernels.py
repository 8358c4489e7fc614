"""Operations on a matrix that is in memory, against NumPy and PyTorch."""

from collections.abc import Callable

import numpy as np
import torch
from harness import Bench, median_ms, ms
from torch.nn.functional import avg_pool2d, max_pool2d

Variants = dict[str, list[Callable[[], object]]]


def statistics(x: torch.Tensor) -> object:
    return x.aminmax(), torch.std_mean(x), x.isnan().sum(), x.isinf().sum(), (x == 0).sum()


def torch_variants(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> Variants:
    cells = x.view(len(x) // 16, 16, -1, 16)
    return {
        "heatmap": [
            lambda: (max_pool2d(x[None], 16), max_pool2d(-x[None], 16), avg_pool2d(x[None], 16)),
            lambda: (cells.amax((1, 3)), cells.amin((1, 3)), cells.mean((1, 3))),
        ],
        "statistics": [lambda: statistics(x)],
        "histogram": [lambda: torch.histc(x.float(), 256, -6, 6)],
        "re-initialize": [out.uniform_],
        "transposed copy": [lambda: out.copy_(x.T)],
        "compare": [lambda: ((d := y - x).norm() / x.norm(), d.abs().argmax(), torch.dot(x.view(-1), y.view(-1)))],
    }


def numpy_variants(tensor: torch.Tensor, spare: torch.Tensor) -> Variants:
    x, out = tensor.numpy(), spare.numpy()
    cells = x.reshape(len(x) // 16, 16, -1, 16)
    return {
        "heatmap": [lambda: (cells.max(1).max(2), cells.min(1).min(2), cells.mean(1).mean(2))],
        "statistics": [
            lambda: (x.min(), x.max(), x.mean(), x.std(), *map(np.count_nonzero, (np.isnan(x), np.isinf(x), x == 0)))
        ],
        "re-initialize": [lambda: np.random.default_rng(1).random(dtype=np.float32, out=out)],
    }


def peers(bench: Bench, dtype: torch.dtype) -> dict[str, float]:
    """The time of the best variant of each row."""
    x, y, out = (torch.randn(bench.side, bench.side, device=bench.device).to(dtype) for _ in range(3))
    variants = torch_variants(x, y, out) | {"read": [x.sum]}
    if bench.device == "cpu" and dtype == torch.float32:
        for row, more in numpy_variants(x, out).items():
            variants[row] += more

    def timed(work: Callable[[], object]) -> float:
        if bench.device == "cpu":
            return median_ms(work, 3)
        return median_ms(lambda: (work(), torch.cuda.synchronize()), 15)

    return {row: min(map(timed, works)) for row, works in variants.items()}


def gpu_rows(bench: Bench, ours: dict[str, float], name: str, peer: dict[str, float]) -> None:
    read, is_wide = ours[f"read {name}"], name == "f32"

    def reads(row: str, most: float, count: int = 1) -> None:
        bench.within(f"{row}, {name}", ours[f"{row} {name}"], peer.get(row), count * read, "read", most)

    reads("heatmap", 1.15 if is_wide else 1.3)
    for variant in ("transposed", "offset", "fractional"):
        reads(f"heatmap {variant}", 1.5)
    reads("statistics", 1.2 if is_wide else 1.6)
    reads("histogram", 2)
    reads("compare", 1.3, 2)
    bench.faster(f"re-initialize, {name}", ours[f"re-initialize {name}"], peer["re-initialize"], "", 1)
    row = "transposed copy"
    bench.within(f"{row}, {name}", ours[f"{row} {name}"], peer[row], ours[f"copy {name}"], "copy", 1.15)


def cpu_rows(bench: Bench, ours: dict[str, float], name: str, peer: dict[str, float]) -> None:
    goals = {
        "heatmap": 5,
        "statistics": 5,
        "re-initialize": 3,
        "transposed copy": 3,
        "histogram": 5,
        "compare": 10,
    }
    read = min(ours[f"read {name}"], peer["read"])
    for row, least in goals.items():
        bench.faster(f"{row}, {name}", ours[f"{row} {name}"], peer[row], f"read {ms(read)}", least)


def run(bench: Bench) -> None:
    is_gpu = bench.device == "cuda"
    hardware = torch.cuda.get_device_name() if is_gpu else f"{torch.get_num_threads()} threads"
    bench.heading(f"{bench.side}² elements: {hardware}, torch {torch.__version__}, NumPy {np.__version__}")
    ours = bench.figures("op_bench", "kernels", bench.device, bench.side)
    for name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16)):
        (gpu_rows if is_gpu else cpu_rows)(bench, ours, name, peers(bench, dtype))
    for name in ("q4_k", "q8_0"):
        bench.within(
            f"heatmap, {name}", ours[f"heatmap {name}"], None, ours["heatmap bf16"], "bf16", 1 if is_gpu else None
        )
