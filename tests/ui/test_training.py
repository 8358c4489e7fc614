import time

import numpy as np
import pytest
from models import training_step
from safetensors.numpy import load_file, save, save_file


def value_in_the_middle(window):
    window.move(*window.point("picture", 0.51, 0.51))
    index, value = window.text("hover").split(" = ")
    return tuple(map(int, index.strip("[]").split(", "))), np.float32(value.split()[0])


def test_scrubbing_holds_the_view_and_the_grid_leads_to_the_trouble(launch, route, tmp_path):
    (tmp_path / "run").mkdir()
    for step in range(8):
        save_file(training_step(step), tmp_path / f"run/step{step * 5}.safetensors")
    window = launch("run", "--tensor", "h.2.weight", "--view", ".T", route=route)
    assert window.text("timeline").startswith("At step20.safetensors, h.1.weight began to blow up. At step30")
    window.keys("1")
    index, _ = value_in_the_middle(window)
    colors = window.text("range")
    for step in (6, 5):
        window.keys("bracketleft")
        assert (window.text("step"), window.text("range")) == (f"step{step * 5}.safetensors", colors)
        assert value_in_the_middle(window) == (index, training_step(step)["h.2.weight"].T[index])
    window.click("step h.1 6")
    assert (window.text("tensor"), window.text("step"), window.text("NaN, Inf")) == (
        "h.1.weight",
        "step30.safetensors",
        "1, 0",
    )


@pytest.mark.parametrize("how", ["truncating", "overwriting", "renaming"])
def test_the_last_whole_save_stays_during_a_partial_write(launch, route, tmp_path, how):
    path, data = tmp_path / "m.safetensors", save(training_step(1))
    path.write_bytes(save(training_step(0)))
    window = launch("m.safetensors", "--watch", route=route)
    assert window.text("watch") == "Watching"

    if how == "renaming":
        path.unlink()
    target = tmp_path / "partial" if how == "renaming" else path
    with target.open("r+b" if how == "overwriting" else "wb", buffering=0) as file:
        file.write(data[:-700])
        window.wait(lambda: window.text("watch").startswith("Showing the last whole save"))
        time.sleep(0.6)
        # A tensor that was not on screen before.
        window.click("tensor h.2.weight")
        window.keys("1")
        index, value = value_in_the_middle(window)
        assert (value, window.text("failure")) == (training_step(0)["h.2.weight"][index], None)
        colors = window.text("range")
        file.write(data[-700:])
    target.rename(path)

    window.wait(lambda: (window.text("timeline") or "").startswith("save 2"))
    assert value_in_the_middle(window) == (index, training_step(1)["h.2.weight"][index])
    assert (window.text("range"), window.text("watch")) == (colors, "Watching")
    window.click("Unmoved")
    assert (window.text("unmoved 0"), window.text("unmoved 1")) == ("frozen.weight", None)
    window.keys("shift+w")
    before, now = (training_step(step)["h.2.weight"].astype(float) for step in (0, 1))
    assert window.text("figures").startswith(
        f"change {100 * np.linalg.norm(now - before) / np.linalg.norm(before):.3g}%"
    )


def test_a_new_save_does_not_take_the_edits(launch, tmp_path):
    path = tmp_path / "m.safetensors"
    save_file(training_step(0), path)
    window = launch("m.safetensors", "--watch", "--tensor", "h.0.weight")
    window.keys("shift+Return")
    window.enter("7")
    path.write_bytes(save(training_step(1)))
    window.wait(lambda: "Your edits stay" in (window.text("earlier notice") or ""))
    assert "a crash would lose this" in window.text("notice")
    assert window.text("Mean") == "7"
    window.keys("ctrl+s")
    assert "changed on disk" in window.text("obstacle")
    window.enter("mine.safetensors")
    window.wait((tmp_path / "mine.safetensors").exists)
    saved = load_file(tmp_path / "mine.safetensors")
    np.testing.assert_array_equal(saved["h.0.weight"], 7)
    np.testing.assert_array_equal(saved["h.2.weight"], training_step(0)["h.2.weight"])


def test_a_watched_folder_gains_steps(launch, tmp_path):
    (tmp_path / "run").mkdir()
    for step in range(2):
        save_file(training_step(step), tmp_path / f"run/{step}.safetensors")
    window = launch("run", "--watch")
    save_file(training_step(6), tmp_path / "run/2.safetensors")
    window.wait(lambda: window.text("step") == "2.safetensors" and "non-finite." in (window.text("timeline") or ""))
    window.keys("bracketleft")
    (tmp_path / "run/1.safetensors").unlink()
    save_file(training_step(7), tmp_path / "run/3.safetensors")
    window.wait(lambda: "step h.1 3" in window.frame()["areas"])
    assert window.text("step") == "1.safetensors"


def test_watching_can_begin_before_the_run_does(launch, tmp_path):
    window = launch("run", "--watch")
    assert window.text("watch") == "Waiting: run is not there"
    (tmp_path / "run").mkdir()
    for step in range(2):
        save_file(training_step(step), tmp_path / f"run/step{step}.safetensors")
        window.wait(lambda step=step: window.text("step") == f"step{step}.safetensors")


def test_a_comparison_follows_the_watched_file(launch, tmp_path):
    for name in ("base", "live"):
        save_file(training_step(0), tmp_path / f"{name}.safetensors")
    window = launch("base.safetensors", "live.safetensors", "--watch")
    window.keys("F7")
    window.click("Document A")
    window.click("live.safetensors")
    save_file(training_step(0) | {"extra": np.ones(3)}, tmp_path / "live.safetensors")
    window.wait(lambda: window.text("comparison") == "1 missing, 5 identical")
