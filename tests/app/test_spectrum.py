"""`spectrum`, against NumPy's SVD."""

import ml_dtypes
import numpy as np
import pytest
from arrays import write_arrays
from models import noise


def with_values(values, columns, seed=0):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(n, len(values))))[0] for n in (len(values), columns))
    return left * values @ right.T


def alpha_of(singular_values):
    """Every start of the tail, tried in full."""
    squares = np.sort(singular_values[singular_values**2 > 1e-5] ** 2)
    fits = []
    for start in range(len(squares) - 1):
        tail = squares[start:] / squares[start]
        alpha = 1 + len(tail) / np.log(tail).sum()
        fits.append((np.abs(1 - tail ** (1 - alpha) - np.arange(len(tail)) / len(tail)).max(), alpha))
    return min(fits)[1]


MATRICES = {
    "heavy": np.random.default_rng(1).standard_t(3, (300, 170)).astype("f4"),
    "wide": noise(65, 700, deviation=1).astype(ml_dtypes.bfloat16),
    "square": noise(333, 333, deviation=1),
    "graded": with_values(np.logspace(0, -12, 97), 120),
    "orthogonal": with_values(np.ones(64), 64),
    "identity": np.eye(40, dtype="f2"),
    "ones": np.ones((100, 70), "f4"),
    "low": (noise(90, 3) @ noise(3, 80, seed=1)).astype("f4"),
    "huge": noise(30, 20).astype("f8") * 1e200,
    "tiny": noise(30, 20).astype("f8") * 1e-200,
    "small": noise(2, 2),
    "kernels": noise(16, 4, 3, 3, deviation=1),
}


@pytest.mark.parametrize("memory", ["1G", "16K"])
def test_figures_agree_with_numpy(app, tmp_path, memory):
    write_arrays(tmp_path / "m.safetensors", MATRICES | {"bias": noise(5)})
    report = {each["name"]: each for each in app.json("spectrum", "m.safetensors", "--memory", memory)["tensors"]}
    assert set(report) == set(MATRICES)
    for name, matrix in MATRICES.items():
        ours, values = report[name], np.linalg.svdvals(matrix.astype("f8").reshape(len(matrix), -1))
        np.testing.assert_allclose(ours["singular_values"], values, 0, 1.1e-7 * values[0], err_msg=name)
        shares = (values / values.sum())[values > 0]
        assert ours["stable_rank"] == pytest.approx(((values / values[0]) ** 2).sum(), 1e-9)
        assert ours["effective_rank"] == pytest.approx(np.exp(-(shares * np.log(shares)).sum()), 1e-4)
        if name in ("heavy", "wide", "square", "kernels"):
            assert ours["alpha"] == pytest.approx(alpha_of(values), 1e-7)
    assert (report["ones"]["resolved"], report["ones"]["alpha"]) == (1, None)


def test_the_bulk_is_where_noise_lies(cli, tmp_path):
    plain = noise(800, 200, deviation=0.5)
    spiked = plain + with_values(np.r_[60.0, 45, 30, np.zeros(197)], 800).T.astype("f4")
    np.savez(tmp_path / "m.npz", plain=plain, spiked=spiked)
    report = cli.json("spectrum", "m.npz")["tensors"]
    assert report[0]["bulk_edge"] == pytest.approx(0.5 * (800**0.5 + 200**0.5), 0.01)
    assert [each["above_bulk"] for each in report] == [0, 3]


@pytest.mark.parametrize(
    ("matrix", "sentence"),
    [
        (MATRICES["low"].astype(ml_dtypes.bfloat16), "It has rank 3 of 80, but for 0.1"),
        (MATRICES["ones"], "It has rank 1 of 70."),
        (MATRICES["orthogonal"], "all alike"),
        (MATRICES["square"], "No direction stands out"),
        (np.zeros((4, 5), "f4"), "It is all zeros."),
    ],
    ids=range(5),
)
def test_the_answer_comes_first(cli, tmp_path, matrix, sentence):
    write_arrays(tmp_path / "m.safetensors", {"w": matrix})
    assert sentence in cli("spectrum", "m.safetensors").splitlines()[0]


def test_what_has_no_spectrum_is_named(cli, tmp_path):
    np.savez(tmp_path / "m.npz", good=noise(4, 5), bad=np.full((3, 3), np.nan), ids=np.ones((2, 3), int))
    report = cli.json("spectrum", "m.npz")
    assert [each["name"] for each in report["tensors"]] == ["good"]
    assert report["skipped"] == [
        {"name": "bad", "reason": "it holds NaN"},
        {"name": "ids", "reason": "it is no weight"},
    ]
    assert "it holds NaN" in cli.error("spectrum", "m.npz", "--tensor", "bad")


def test_values_that_fade_out_are_not_called_a_rank(cli, tmp_path):
    np.save(tmp_path / "fading.npy", np.diag(10.0 ** -np.arange(12)))
    assert "where they are not resolved" in cli("spectrum", "fading.npy")
