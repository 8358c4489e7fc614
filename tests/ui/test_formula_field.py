"""From typing a formula to saving its result."""

import numpy as np
import pytest
from models import noise
from safetensors.numpy import load_file, save_file

BASE = {"h.0.weight": noise(6, 8), "h.1.weight": noise(6, 8, seed=1), "norm": noise(8, seed=2)}
TUNED = {name: value + noise(*value.shape, seed=3) for name, value in BASE.items()}


@pytest.fixture
def models(tmp_path):
    save_file(BASE, tmp_path / "base.safetensors")
    save_file(TUNED, tmp_path / "tuned.safetensors")
    return "base.safetensors", "tuned.safetensors"


def ask(window, formula):
    window.keys("e")
    window.enter(formula)


def shows(window, value):
    window.wait(lambda: True)
    return [float(window.text(name)) for name in ("Min", "Max")] == pytest.approx([value.min(), value.max()], 1e-5)


def test_a_task_vector_is_typed_seen_and_saved(launch, models, route, tmp_path):
    window = launch(*models, route=route)
    window.click("tensor h.1.weight")
    ask(window, "b - a")
    change = TUNED["h.1.weight"] - BASE["h.1.weight"]
    assert window.text("Expression") == 'b["h.1.weight"] - a["h.1.weight"]'
    window.move(*window.cell(4, 5, change.shape))
    assert np.float32(window.text("hover").split()[3]) == change[4, 5]
    ask(window, "norm(x, axis=1)")
    assert (window.text("facts"), window.text("file d")) == ("f32 6", 'norm(c["result"], axis=1)')
    window.keys("ctrl+shift+s")
    window.enter("norms.safetensors")
    window.wait((tmp_path / "norms.safetensors").exists)
    np.testing.assert_allclose(
        load_file(tmp_path / "norms.safetensors")["result"], np.linalg.norm(change, axis=1), 1e-6
    )


def test_names_complete_and_mistakes_are_underlined(launch, models):
    window = launch(models[0])
    window.keys("e")
    window.send("type", "--delay", 2, "2 * h.")
    assert window.text("completions") == "h.0.weight\nh.1.weight"
    window.keys("Down", "Return")
    assert (window.text("Expression"), window.text("formula note")) == ("2 * h.1.weight", "Enter gives f32 6×8")
    window.send("type", "--delay", 2, ' @ a["0')
    window.click("choice h.0.weight")
    assert window.text("underlined") == '2 * h.1.weight @ a["h.0.weight"]'
    assert window.text("formula note") == "cannot multiply 6×8 by 6×8, since 8 is not 6; the second may need .T"
    window.keys("Return")
    assert (window.text("tensor"), window.text("view error")[:15]) == ("h.0.weight", "cannot multiply")
    window.send("type", "--delay", 2, ".T.sof")
    window.keys("Tab", "parenright", "Return")
    powers = np.exp(BASE["h.0.weight"].T)
    assert shows(window, 2 * BASE["h.1.weight"] @ (powers / powers.sum(1, keepdims=True)))


def test_views_stay_views_and_a_formula_replaces_its_own_result(launch, models):
    window = launch(models[0])
    ask(window, "x[1:].T")
    assert (window.text("tensor"), window.text("Expression")) == ("h.0.weight", "[1:6, :].T")
    ask(window, ".sum(0)")
    ask(window, "h.1.weight * norm")
    assert (window.text("file b"), window.text("file c")) == ('a["h.1.weight"] * a["norm"]', None)
    window.keys("e", "Up", "Up", "Return")
    assert shows(window, BASE["h.0.weight"].sum(0))


def test_a_result_follows_edits_and_reloads_until_it_is_edited(launch, models, tmp_path):
    window = launch(models[0])
    ask(window, "x * 2")

    def fill_operand(value):
        window.click("tensor h.0.weight")
        window.keys("ctrl+p")
        window.enter("Fill")
        window.enter(value)
        window.click("tensor result")

    fill_operand("3")
    assert shows(window, np.array([6]))
    window.click("tensor h.0.weight")
    window.keys("ctrl+z")
    save_file({"h.0.weight": np.full((2, 3), 5, "f4")}, tmp_path / models[0])
    window.keys("ctrl+o")
    window.enter(models[0])
    window.click("tensor result")
    assert (window.text("facts"), shows(window, np.array([10]))) == ("f32 2×3", True)
    window.keys("r")
    own = window.text("Max")
    fill_operand("7")
    assert window.text("Max") == own
    window.keys("ctrl+z")
    assert shows(window, np.array([14]))


def test_a_result_says_when_its_operand_is_gone(launch, models):
    window = launch(models[0])
    ask(window, "x + 1")
    window.click("tensor h.0.weight")
    window.keys("ctrl+p")
    window.enter("Rename")
    window.enter("renamed")
    window.click("tensor result")
    assert "a has no tensor 'h.0.weight'" in window.text("empty")
    window.click("tensor renamed")
    window.keys("ctrl+z")
    window.click("tensor result")
    assert shows(window, BASE["h.0.weight"] + 1)


def test_a_workspace_keeps_results_also_of_closed_files_and_beside_other_files(launch, models, tmp_path):
    window = launch(*models)
    ask(window, 'b["norm"] - a["norm"]')
    ask(window, "abs(x)")
    window.click("tensor norm")
    window.keys("ctrl+w", "ctrl+shift+w")
    window.enter("work")
    window.wait((tmp_path / "work.loupe").exists)
    window.close()
    np.save(tmp_path / "other.npy", np.zeros(3))
    window = launch("other.npy", "work.loupe")
    assert window.text("error") is None
    window.click("tensor result")
    assert shows(window, abs(TUNED["norm"] - BASE["norm"]))
    assert (window.text("file a"), window.text("file b")) == ("other.npy", "base.safetensors")
    ask(window, 'c + b["norm"]')
    assert shows(window, TUNED["norm"])


def test_x_is_what_is_on_screen_and_names_stay_at_home(launch, models):
    window = launch(*models)
    window.click("tensor h.1.weight")
    window.keys("t")
    ask(window, "norm(x, axis=1)")
    assert shows(window, np.linalg.norm(TUNED["h.1.weight"], axis=0))
    ask(window, "[a, b].mean(0)")
    window.keys("e")
    window.keys("ctrl+a")
    window.send("type", "--", "norm * 2")
    window.keys("shift+Return")
    assert (window.text("file c")[0], window.text("file d")) == ("[", 'b["norm"] * 2')


@pytest.mark.parametrize("fate", ["closed", "saved"])
def test_a_result_follows_through_one_that_was(launch, models, fate):
    window = launch(models[0])
    ask(window, "x * 2")
    ask(window, "x + 1")
    ask(window, "b")
    window.keys("ctrl+w" if fate == "closed" else "ctrl+s")
    if fate == "saved":
        window.enter("r.npy")
    window.click("tensor h.0.weight")
    window.keys("ctrl+p")
    window.enter("Fill")
    window.enter("3")
    ask(window, "c")
    assert shows(window, np.array([7]))
