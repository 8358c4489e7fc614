"""Spectra, line plots and tokens in the window."""

import numpy as np
import pytest
from models import TOKENS, noise, save_tokenizer
from safetensors.numpy import save_file


def hovered(window):
    return [float(word) for word in window.text("hover").split("]")[1].split()[1:4:2]]


@pytest.mark.parametrize("shape", [(70, 45), (45, 70)])
def test_a_rank_shows_the_best_approximation_and_the_rest(launch, route, tmp_path, shape):
    w = noise(*shape, deviation=1) + noise(shape[0], 2, seed=1, deviation=1) @ noise(2, shape[1], seed=2, deviation=1)
    np.save(tmp_path / "w.npy", w)
    left, values, right = np.linalg.svd(w.astype("f8"), full_matrices=False)
    window = launch("w.npy", route=route)
    window.keys("shift+F6")
    assert window.text("spectrum").startswith("2 directions stand out")
    assert float(window.text("Stable rank")) == pytest.approx((values**2).sum() / values[0] ** 2, 1e-3)
    window.drag(window.point("singular values", 0.1), window.point("singular values", 0.3))
    rank = int(window.text("Rank"))
    assert 10 < rank < 17
    for cell in ((3, 4), (40, 41)):
        window.move(*window.cell(*cell, shape))
        assert hovered(window) == pytest.approx(
            [(left[:, :rank] * values[:rank] @ right[:rank])[cell], w[cell]], abs=2e-5
        )
    assert "difference picture" in window.frame()["areas"]
    assert f"the rest is {100 * np.linalg.norm(values[rank:]) / np.linalg.norm(values):.3g}%" in window.text("figures")


def test_a_stack_gives_the_matrix_on_screen(launch, tmp_path):
    np.save(tmp_path / "w.npy", np.stack([np.ones((120, 130)), np.eye(120, 130)]))
    window = launch("w.npy")
    window.keys("shift+F6")
    assert window.text("spectrum") == "It has rank 1 of 120."
    window.keys("Right")
    assert window.text("Effective rank") == "120"
    window.click("Slice to this matrix")
    assert window.text("Expression") == "[1, :, :]"


def choose(window, dropdown, option):
    window.click(dropdown)
    window.click(option)


def test_the_map_and_the_timeline_show_a_collapse(launch, cli, tmp_path):
    (tmp_path / "run").mkdir()
    for step in range(3):
        model = {f"h.{i}.weight": noise(32, 32, seed=i) for i in range(4)}
        if step == 2:
            model["h.2.weight"] = np.outer(noise(32), noise(32, deviation=1))
        save_file(model, tmp_path / f"run/step{step}.safetensors")
    window = launch("run")
    window.click("Spectra")
    window.move(*window.point("step h.2 2"))
    assert "Effective rank 1," in window.text("tile") + ","
    window.keys("F6")
    choose(window, "Statistic", "Stable rank")
    window.move(*window.point("map h.*.weight 2"))
    assert window.text("tile").split("\n")[1].startswith("Stable rank 1,")
    ranks = [step["tensors"][2]["effective_rank"] for step in cli.json("timeline", "run", "--spectra")["steps"]]
    assert ranks[0] == ranks[1] > 20 > 1.01 > ranks[2]


def test_a_chosen_row_or_column_is_drawn_as_a_line(launch, tmp_path):
    w = np.zeros((20, 30))
    w[5, 24], w[4, 7] = 1, 1
    np.save(tmp_path / "w.npy", w)
    window = launch("w.npy")

    def peak():
        window.move(700, 5)
        pixels = window.pixels("line plot")
        near_top = (pixels[:12, :, 2] - pixels[:12, :, 0] > 60).sum(0)
        return near_top.argmax() / len(near_top)

    assert "line plot" not in window.frame()["areas"]
    window.move(*window.cell(5, 7, w.shape))
    window.keys("comma")
    assert peak() == pytest.approx(24.5 / 30, abs=0.02)
    window.move(*window.cell(5, 7, w.shape))
    window.keys("shift+comma")
    assert peak() == pytest.approx(4.5 / 20, abs=0.02)


def test_tokens_label_rows_through_views_and_formulas_and_can_be_searched(launch, tmp_path):
    save_file({"wte.weight": noise(len(TOKENS), 16)}, tmp_path / "model.safetensors")
    save_tokenizer(tmp_path)
    window = launch("model.safetensors")
    assert window.text("row tokens").split("\n")[:4] == ["“<s>”", "“ king”", "“ queen”", "“king”"]
    window.keys("g")
    window.enter("queen")
    assert "Selected [2:3, :]" in window.text("footer")
    window.keys("e")
    window.enter("cosine(x[3:0:-1])")
    assert window.text("row tokens") == window.text("column tokens") == "“king”\n“ queen”\n“ king”"
    window.move(*window.cell(0, 2, (3, 3)))
    assert window.text("token") == "“king” and “ king”"
