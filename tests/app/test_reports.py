import numpy as np
import pytest
from program import Program


def test_statistics_match_numpy(app, tmp_path):
    rng = np.random.default_rng(0)
    dirty = rng.normal(3, 2, (300, 211)).astype(np.float32)
    dirty.flat[[1, 2, 3, 4, 5]] = [np.nan, np.inf, -np.inf, 0, -0.0]
    arrays = {
        "dirty": dirty,
        "int": rng.integers(-(2**63), 2**63, 999),
        "mask": rng.random(77) < 0.3,
        "z": np.complex64([3 + 4j, 0]),
    }
    np.savez(tmp_path / "in.npz", **arrays)
    for actual, (name, array) in zip(app.json("stats", "in.npz")["tensors"], arrays.items(), strict=True):
        values = np.abs(array) if name == "z" else array
        finite = values[np.isfinite(values)]
        assert actual == {
            "name": name,
            "count": array.size,
            "min": finite.min().item(),
            "max": finite.max().item(),
            "mean": pytest.approx(finite.mean(dtype=np.float64), rel=1e-12),
            "std": pytest.approx(finite.std(dtype=np.float64), rel=1e-12),
            "nan": np.isnan(array).sum(),
            "inf": np.isinf(array).sum(),
            "zeros": (array == 0).sum(),
        }


def test_without_finite_values_there_is_no_mean(app, tmp_path):
    np.savez(tmp_path / "in.npz", empty=np.zeros((0, 2)), nan=np.full(3, np.nan))
    tensors = app.json("stats", "in.npz")["tensors"]
    assert [(t["count"], t["min"], t["mean"], t["std"]) for t in tensors] == [
        (0, None, None, None),
        (3, None, None, None),
    ]


def test_an_exact_name_beats_a_glob(cli, tmp_path):
    np.savez(tmp_path / "in.npz", **{name: np.zeros(1) for name in ("w[0]", "w0", "w1", "b")})

    def chosen(*patterns):
        options = [word for pattern in patterns for word in ("--tensor", pattern)]
        return [t["name"] for t in cli.json("list", *options, "in.npz")["tensors"]]

    assert chosen("w[0]") == ["w[0]"]
    assert chosen("w[01]", "b", "w0") == ["b", "w0", "w1"]
    assert "did you mean 'w0'" in cli.error("list", "in.npz", "--tensor", "w")


def test_names_cannot_steer_the_terminal(cli, tmp_path):
    np.savez(tmp_path / "in.npz", **{"a\x1b[2Jb": np.zeros(1)})
    for command in "list", "stats", "show":
        assert "a\\x1b[2Jb" in cli(command, "in.npz")


def test_a_missing_gpu_is_an_error_only_when_asked_for(executable, tmp_path):
    np.save(tmp_path / "in.npy", np.ones(1))
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    auto = Program(executable, tmp_path, "auto")
    assert "CUDA is not available" in Program(executable, tmp_path, "cuda").error("stats", "in.npy", env=hidden)
    assert "Route:   cpu" in auto("doctor", env=hidden)
    assert "copy route is not available" in auto.error("doctor", "--route", "copy", env=hidden)
    assert "mean" in auto("stats", "in.npy", env=hidden)


def test_without_a_display_the_terminal_takes_over(cli, tmp_path):
    np.save(tmp_path / "in.npy", np.eye(3))
    done = cli.run("in.npy")
    assert done.returncode == 0
    assert "no display" in done.stderr
    assert "1 tensor, 9 elements" in done.stdout
    assert "▀" in done.stdout
    assert "no display" in cli.error("in.npy", "--screenshot", "out.png")


def test_a_mistyped_subcommand_is_not_taken_for_a_file(cli):
    assert "subcommands: list, stats" in cli.error("lsit", "in.npy")
