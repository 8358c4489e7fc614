"""The shape of a kernel's wrong cells, planted under noise."""

import json

import numpy as np
import pytest


def edge(a, dice):
    rows, columns = (size - size % 16 for size in a.shape[-2:])
    b = np.zeros_like(a)
    b[..., :rows, :columns] = a[..., :rows, :columns]
    return b, {"kind": "edge", "rows_from": rows, "columns_from": columns}


def one_edge(a, dice):
    b, columns = a.copy(), a.shape[-1] - int(dice.integers(1, 9))
    b[..., columns:] = np.nan
    return b, {"kind": "edge", "rows_from": None, "columns_from": columns}


def periodic(along):
    def plant(a, dice):
        b, period = a.copy(), int(dice.choice([4, 8, 16, 32]))
        phase = int(dice.integers(period))
        {"rows": b.swapaxes(-1, -2), "columns": b, "flat": b.reshape(-1)}[along][..., phase::period] = 0
        return b, {"kind": "periodic", "along": along, "period": period, "phase": phase}

    return plant


def tiles_moved(a, dice):
    b, (height, width) = a.copy(), (int(size) for size in dice.choice([4, 8, 16], 2))
    one, other = np.s_[..., :height, width : 2 * width], np.s_[..., 2 * height : 3 * height, 3 * width : 4 * width]
    b[one], b[other] = a[other], a[one]
    return b, {"kind": "tiles_moved", "tile": [height, width]}


def tiles_transposed(a, dice):
    b, size = a.copy(), int(dice.choice([4, 8, 16, 32]))
    for row in range(0, a.shape[-2] - size + 1, size):
        for column in range(0, a.shape[-1] - size + 1, size):
            tile = np.s_[..., row : row + size, column : column + size]
            b[tile] = a[tile].swapaxes(-1, -2)
    return b, {"kind": "tiles_transposed", "tile": [size, size]}


def shifted(a, dice):
    by = [[0, 1], [1, 0], [0, -3], [-2, 1], [16, 0]][dice.integers(5)]
    return np.roll(a, by, (-2, -1)), {"kind": "shifted", "by": by}


def pitched(is_written):
    def plant(a, dice):
        rows, columns = a.shape[-2:]
        pitch = columns + int(dice.integers(1, 30))
        padded = np.zeros((*a.shape[:-2], rows, pitch), a.dtype)
        if is_written:
            padded[..., :columns] = a
            b = padded.reshape(*a.shape[:-2], -1)[..., : rows * columns].reshape(a.shape)
        else:
            padded.reshape(*a.shape[:-2], -1)[..., : rows * columns] = a.reshape(*a.shape[:-2], -1)
            b = padded[..., :columns]
        return b, {"kind": "pitch", "pitch": pitch}

    return plant


def scattered(a, dice):
    return np.where(dice.random(a.shape) < dice.choice([0.002, 0.05, 0.5]), 9, a), {"kind": "scattered"}


PLANTS = [edge, one_edge, tiles_moved, tiles_transposed, shifted, scattered, pitched(True), pitched(False)]
PLANTS += [periodic(along) for along in ("rows", "columns", "flat")]


def pairs_of(program, a, b, *options):
    np.savez(program.folder / "a.npz", **a)
    np.savez(program.folder / "b.npz", **b)
    return {
        pair["a"]: pair
        for pair in json.loads(program.run("diff", "a.npz", "b.npz", "--json", *options).stdout)["pairs"]
    }


@pytest.mark.parametrize("options", [["--atol", 1e-3], [], ["--atol", 1e-3, "--memory", "4K"]])
@pytest.mark.parametrize("seed", range(4))
def test_each_pattern_is_found_under_noise(app, seed, options):
    dice = np.random.default_rng(seed)
    a, b, due = {}, {}, {}
    for name, plant in zip("abcdefghijk", PLANTS, strict=True):
        shape = [2] * (seed % 2) + [int(size) * 16 + int(dice.choice([3, 5, 9])) for size in dice.integers(4, 9, 2)]
        a[name] = dice.standard_normal(shape, np.float32)
        planted, due[name] = plant(a[name], dice)
        b[name] = planted + 2e-5 * dice.standard_normal(shape, np.float32)
    assert {name: pair["pattern"] for name, pair in pairs_of(app, a, b, *options).items()} == due


@pytest.mark.parametrize("options", [["--atol", 1e-3], ["--atol", 4e-3], ["--atol", 1], []])
def test_noise_alone_has_no_pattern(app, options):
    dice = np.random.default_rng(1)
    shapes = [dice.integers(2, 70 // rank, rank) for rank in (1, 2, 3, 4) for _ in range(25)]
    a = {f"t{chr(97 + i // 26)}{chr(97 + i % 26)}": dice.standard_t(3, shape) for i, shape in enumerate(shapes)}
    pairs = pairs_of(app, a, {name: x + 1e-3 * dice.standard_normal(x.shape) for name, x in a.items()}, *options)
    for pair in pairs.values():
        assert pair["pattern"] == ({"kind": "scattered"} if pair["beyond"] else None)


def test_wrong_heads_are_named_with_the_mistake_that_gives_them(app):
    values = np.random.default_rng(2).standard_normal((2, 2, 12, 16))
    expected, found = np.repeat(values, 4, 1), np.tile(values, (1, 4, 1, 1))
    queries = np.random.default_rng(3).standard_normal(found.shape)
    pair = pairs_of(app, {"o": expected * queries}, {"o": found * queries + 1e-5}, "--atol", 1e-3)["o"]
    assert pair["pattern"] == {"kind": "heads", "axis": 1, "heads": [1, 3, 4, 6]}
    assert "h mod 2 instead of h ÷ 4" in pair["message"]


def test_a_vector_and_a_sparse_matrix_have_patterns_too(app):
    dice = np.random.default_rng(3)
    vector, sparse = dice.standard_normal(1000), np.maximum(dice.standard_normal((70, 90)), 0)
    cut = np.where(np.arange(1000) < 992, vector, 0)
    pairs = pairs_of(app, {"v": vector, "s": sparse}, {"v": cut, "s": edge(sparse, dice)[0]})
    assert pairs["v"]["pattern"] == {"kind": "edge", "rows_from": None, "columns_from": 992}
    assert pairs["s"]["pattern"] == {"kind": "edge", "rows_from": 64, "columns_from": 80}
