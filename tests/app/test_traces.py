"""diff --trace, on a residual network in NumPy whose first token is huge."""

import json

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

NAMES = ["tokens", *(f"block.{i}" for i in range(12)), "logits"]


def run(seed, dtype=np.float32, bug_at=None, bug=None):
    dice = np.random.default_rng(seed)
    x = dice.standard_normal((1, 24, 96))
    x[0, 0, :3] = 3000
    steps = {}
    for name in NAMES:
        weight = (dice.standard_normal((96, 96)) / 20).astype(dtype).astype(float)
        update = np.tanh(x / x.std(-1, keepdims=True)) @ weight
        x = (x + (bug(update) if name == bug_at else update)).astype(dtype).astype(float)
        steps[name] = x.astype(np.float32)
    return steps


def traced(program, a, b, *options):
    done = program.run("diff", a, b, "--trace", "--json", *options)
    report = json.loads(done.stdout)
    assert done.returncode == (report["origin"] is not None)
    return report


def last_token_lost(update):
    update[0, -1] = -3 * update[0, -2]
    return update


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_wrong_step_is_named_and_rounding_is_not(app, seed, dtype):
    np.savez(app.folder / "a.npz", **run(seed, float))
    place = NAMES[[0, 4, 13][seed]]
    for bug in (None, lambda update: 1.5 * update, last_token_lost, lambda update: update * np.nan):
        np.savez(app.folder / "b.npz", **run(seed, dtype, bug and place, bug))
        report = traced(app, "a.npz", "b.npz")
        assert report["origin"] == (bug and place), report["sentence"]
        assert [pair["a"] for pair in report["pairs"]] == NAMES


def test_a_usual_tokens_error_is_the_median(app):
    a, b = run(0), run(0, bug_at="block.2", bug=lambda update: 2 * update)
    np.savez(app.folder / "a.npz", **a)
    np.savez(app.folder / "b.npz", **{name: step[0] for name, step in b.items() if name != "block.0"})
    report = traced(app, "a.npz", "b.npz")
    pair = next(pair for pair in report["pairs"] if pair["a"] == report["origin"] == "block.2")
    errors = np.linalg.norm(b["block.2"] - a["block.2"], axis=-1) / np.linalg.norm(a["block.2"], axis=-1)
    assert pair["token_error"] == pytest.approx(np.sort(errors[0])[11], rel=1e-5)
    assert pair["rel_error"] < 0.01 < pair["token_error"]
    assert "1 step is in one trace alone" in report["sentence"]
    assert traced(app, "a.npz", "b.npz", "--rtol", 0.9)["origin"] is None


@pytest.mark.parametrize(
    "naming", ["{index:03}_{name}", "step=0___rank=0___dump_index={index}___name={name}", "{name}"]
)
def test_folders_of_dumps_are_traces(app, naming):
    for side, steps in enumerate((run(1), run(1, bug_at="block.9", bug=lambda update: -update))):
        (app.folder / str(side)).mkdir()
        for index, (name, step) in enumerate(steps.items()):
            file = naming.format(index=index * (side + 1), name=name.replace("tokens", "embedding"))
            np.save(app.folder / str(side) / f"{file}.npy", step)
    report = traced(app, "0", "1")
    assert report["origin"].split()[0] == "block.9"
    assert ("guessed" in report["sentence"]) == (naming == "{name}")


def test_steps_that_a_writer_has_sorted_as_text_are_put_in_order(app):
    save_file(run(2), app.folder / "a.safetensors")
    save_file(run(2, bug_at="block.3", bug=lambda update: -update), app.folder / "b.safetensors")
    assert traced(app, "a.safetensors", "b.safetensors")["origin"] == "block.3"


def test_logits_that_are_all_off_are_not_searched_for_an_order(cli):
    dice = np.random.default_rng(0)
    a = dice.standard_normal((60, 3)) @ dice.standard_normal((3, 30_000)) + 0.2 * dice.standard_normal((60, 30_000))
    np.save(cli.folder / "a.npy", a)
    np.save(cli.folder / "b.npy", 0.5 * a + 1 + 0.3 * dice.standard_normal(a.shape))
    (pair,) = json.loads(cli.run("diff", "a.npy", "b.npy", "--json").stdout)["pairs"]
    assert (pair["verdict"], "too many rows" in pair["message"]) == ("changed", False)


def test_a_trace_that_stops_halfway_says_so(cli):
    np.savez(cli.folder / "a.npz", **run(0))
    np.savez(cli.folder / "b.npz", **dict(list(run(0).items())[:5]))
    assert traced(cli, "a.npz", "b.npz")["sentence"].startswith(
        "Only 5 of A's 14 steps can be compared, up to block.3."
    )
