import json
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from models import relative_error, training_step
from safetensors.numpy import save, save_file

STEPS = range(8)


@pytest.mark.parametrize("pattern", ["step_{}.safetensors", "checkpoint-{}/model.safetensors"])
def test_a_run_is_read_in_natural_order_and_its_trouble_found(app, pattern):
    for step in STEPS:
        (path := app.folder / "run" / pattern.format(step * 25)).parent.mkdir(exist_ok=True, parents=True)
        save_file(training_step(step), path)
    for other in ("config.json", "optimizer_1.pt", "optimizer_2.pt", "step_999.safetensors.tmp"):
        (app.folder / "run" / other).write_text("{}")
    report = app.json("timeline", "run")
    assert [step["path"] for step in report["steps"]] == [f"run/{pattern.format(s * 25).split('/')[0]}" for s in STEPS]
    assert {t["name"]: (t["blow_up"], t["first_nonfinite"], t["never_moved"]) for t in report["tensors"]} == {
        "frozen.weight": (None, None, True),
        "h.0.bias": (None, None, False),
        "h.0.weight": (None, None, False),
        "h.1.weight": (4, 6, False),
        "h.2.weight": (None, None, False),
    }
    before, now = training_step(1), training_step(2)
    for values in report["steps"][2]["tensors"]:
        weight = now[values["name"]].astype(np.float64)
        assert values["change"] == pytest.approx(relative_error(before[values["name"]], weight))
        assert (values["rms"], values["peak"]) == (pytest.approx(np.sqrt(np.mean(weight**2))), np.abs(weight).max())


def test_a_cut_checkpoint_is_passed_over(cli):
    for step, name in enumerate(["e1.safetensors", "e2.safetensors", "final.safetensors"]):
        (cli.folder / name).write_bytes(save(training_step(step))[: 900 if step == 1 else None])
    steps = cli.json("timeline", ".")["steps"]
    assert ["problem" in step for step in steps] == [False, True, False]
    assert steps[2]["tensors"][0]["moved"] is False


def test_shards_are_no_timeline(cli):
    for number in (1, 2):
        save_file(training_step(0), cli.folder / f"model-0000{number}-of-00002.safetensors")
    assert "no numbered checkpoints" in cli.error("timeline", ".")


@pytest.fixture
def watch(app):
    processes = []

    def start(path, saves):
        command = app.command("watch", path, "--saves", saves, "--json")
        processes.append(subprocess.Popen(command, cwd=app.folder, stdout=subprocess.PIPE, text=True))
        return lambda: {tensor["name"]: tensor for tensor in json.loads(processes[0].stdout.readline())["tensors"]}

    def sleeps():
        status = Path(f"/proc/{processes[0].pid}/status").read_text()
        return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])

    def let_it_look():
        """Until it has slept, and so looked, more often than a save needs to count as settled."""
        enough, deadline = sleeps() + 5, time.monotonic() + 60
        while sleeps() < enough:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    start.let_it_look = let_it_look
    yield start
    try:
        assert processes[0].wait(20) == 0
    finally:
        processes[0].kill()


def assert_step(report, before, now):
    expected = relative_error(training_step(before)["h.0.weight"], training_step(now)["h.0.weight"])
    assert report["h.0.weight"]["change"] == pytest.approx(expected)
    assert [name for name, values in report.items() if not values["moved"]] == ["frozen.weight"]


def test_watching_reports_only_whole_saves(watch, tmp_path):
    path = tmp_path / "m.safetensors"
    path.write_bytes(save(training_step(0)))
    next_save = watch(path, 4)
    assert next_save()["h.0.weight"]["change"] is None

    path.write_bytes(save(training_step(1))[:-100])
    watch.let_it_look()
    with path.open("ab") as file:
        file.write(save(training_step(1))[-100:])
    assert_step(next_save(), 0, 1)

    # At its full size all along, so only the open file tells that it is unfinished.
    with path.open("r+b", buffering=0) as file:
        file.write(save(training_step(2))[:2500])
        watch.let_it_look()
        file.write(save(training_step(2))[2500:])
    assert_step(next_save(), 1, 2)

    save_file(training_step(3), tmp_path / "next")
    path.unlink()
    watch.let_it_look()
    (tmp_path / "next").rename(path)
    assert_step(next_save(), 2, 3)


def test_watching_a_folder_follows_the_newest_checkpoint(watch, tmp_path):
    (tmp_path / "run").mkdir()
    next_save = watch("run", 2)
    save_file(training_step(0), tmp_path / "run/step9.safetensors")
    next_save()
    save_file(training_step(1), tmp_path / "run/step10.safetensors")
    (tmp_path / "run/step9.safetensors").unlink()
    assert_step(next_save(), 0, 1)


def test_neither_a_final_model_nor_a_late_optimizer_confuses_watching(watch, tmp_path):
    def save_step(name, step):
        (tmp_path / "run" / name).mkdir(parents=True)
        save_file(training_step(step), tmp_path / "run" / name / "model.safetensors")

    save_step("final", 0)
    save_step("checkpoint-1", 0)
    next_save = watch("run", 2)
    next_save()
    (tmp_path / "run/checkpoint-1/optimizer.pt").write_bytes(b"state")
    watch.let_it_look()
    save_step("checkpoint-2", 1)
    assert_step(next_save(), 0, 1)


def test_frequent_saves_do_not_hide_a_blow_up(cli):
    for step in range(30):
        np.savez(cli.folder / f"{step}.npz", w=training_step(0)["h.0.weight"] * 1.4 ** max(step - 10, 0))
    assert cli.json("timeline", ".")["tensors"][0]["blow_up"] == 13


@pytest.mark.parametrize(
    "names",
    [
        ["epoch=0-val_loss=0.52", "epoch=1-val_loss=1e-05", "epoch=2-val_loss=nan", "epoch=10-val_loss=-inf"],
        ["loss=0.90-epoch=0", "loss=0.30-epoch=1", "loss=nan-epoch=2", "loss=0.50-epoch=10"],
        ["acc90_step5", "acc85_step10", "acc10_step15", "acc99_step100"],
        ["w.00-0.9", "w.01-0.3", "w.02-nan", "w.10-0.5"],
    ],
)
def test_checkpoints_go_by_their_steps_whatever_their_metrics(cli, names):
    for step, name in zip((0, 1, 6, 7), names, strict=True):
        (cli.folder / f"{name}.ckpt").write_bytes(save(training_step(step)))
    (cli.folder / "best.ckpt").write_bytes(save(training_step(1)))
    report = cli.json("timeline", ".")
    assert [step["path"] for step in report["steps"]] == [f"./{name}.ckpt" for name in names]
    assert [t["first_nonfinite"] for t in report["tensors"] if t["name"] == "h.1.weight"] == [2]
    assert "Passed over best.ckpt" in cli("timeline", ".")
    assert names[-1] in cli("watch", ".", "--saves", 1)


def test_ranks_are_no_steps(cli):
    for rank in (0, 1):
        save_file(training_step(0), cli.folder / f"model_world_size_2_rank_{rank}.safetensors")
    assert "no numbered checkpoints" in cli.error("timeline", ".")


@pytest.mark.parametrize(("sizes", "step"), [([1, 1, 0, 0], 2), ([1, 0.1, 5e-3, 1e-4], 3), ([1, 0.5, 0.2, 0.1], None)])
def test_a_collapse_to_zero(app, sizes, step):
    for number, size in enumerate(sizes):
        model = training_step(number)
        model["h.2.weight"] *= size
        save_file(model, app.folder / f"step_{number}.safetensors")
    found = {t["name"]: t["collapse"] for t in app.json("timeline", ".")["tensors"] if t["collapse"] is not None}
    assert found == ({"h.2.weight": step} if step else {})
    assert ("h.2.weight collapsed to zero" in app("timeline", ".")) == (step is not None)


def test_there_is_no_all_clear_over_a_step_that_was_not_read(cli):
    for step in range(3):
        (cli.folder / f"e{step}.safetensors").write_bytes(save(training_step(step))[: 900 if step == 2 else None])
    assert "Not everything could be read." in cli("timeline", ".")
