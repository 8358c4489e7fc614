import re
import signal
import time

import numpy as np
from safetensors.numpy import save_file

NAN = (255, 0, 255)


def hovered_index(window):
    return tuple(map(int, re.match(r"\[(.*?)\]", window.text("hover"))[1].split(", ")))


def nan_pixels(window):
    window.move(700, 5)
    return np.argwhere((window.pixels("canvas") == NAN).all(-1))[:, ::-1] + np.int64(window.area("canvas")[:2])


def test_one_nan_stays_visible_from_the_whole_tensor_down_to_its_digits(launch, route, tmp_path):
    array = np.random.default_rng(0).normal(size=(9001, 700)).astype(np.float16)
    array[9000, 123] = np.nan
    np.save(tmp_path / "in.npy", array)
    window = launch("in.npy", route=route)
    assert len(nan_pixels(window)) > 20, "the ring is missing"
    window.keys("o")
    for _ in range(8):
        window.move(*nan_pixels(window)[0])
        assert window.text("hover").startswith("[9000, 123] = nan  0x7E00")
        window.scroll(4)
    assert window.text("first digits")
    window.keys("f")
    assert 0 < len(nan_pixels(window)) <= 4


def test_hover_agrees_with_the_picture_under_any_view(launch, route, tmp_path):
    array = 2**62 + np.arange(6 * 20 * 30).reshape(6, 20, 30)
    np.save(tmp_path / "in.npy", array)
    window = launch("in.npy", route=route)
    for text, view in [
        ("[::-1, 3, 5::2].T", array[::-1, 3, 5::2].T),
        (".T.reshape(90, 40)[::-4]", array.T.reshape(90, 40)[::-4]),
    ]:
        window.keys("e")
        window.enter(text)
        assert ("a copy" in window.text("facts")) == ("reshape" in text)
        for index in (0, 0), (5, 2), (view.shape[0] - 1, view.shape[1] - 1):
            window.move(*window.cell(*index, view.shape))
            value = int(view[index])
            assert window.text("hover").startswith(
                f"{list(index)} = {value}  0x{value:016X}  byte {8 * (value - 2**62):,} "
            )


def test_going_places_and_panning(launch, tmp_path):
    array = np.zeros((3, 500, 400), np.float32)
    array[2, 100, 200], array[1, 300, 150], array[0, 250, 250], array[2, 200, 100] = 7, -3, np.nan, np.nan
    np.save(tmp_path / "in.npy", array)
    window = launch("in.npy")
    window.move(*window.point("canvas"))
    for key, index in [("m", (2, 100, 200)), ("shift+m", (1, 300, 150)), ("n", (2, 200, 100)), ("n", (0, 250, 250))]:
        window.keys(key)
        assert hovered_index(window) == index
    window.keys("g")
    window.enter("1, 999, 0")
    assert "outside shape 3×500×400" in window.text("dialog error")
    window.enter("-1, 50, 60")
    assert hovered_index(window) == (2, 50, 60)
    x, y = window.point("canvas")
    window.drag((x, y), (x - 200, y + 130))
    assert hovered_index(window) == (2, 50, 60)
    window.keys("Left")
    assert hovered_index(window) == (1, 50, 60)


def test_every_rank_has_a_view(launch, tmp_path):
    kernels = np.arange(16 * 9, dtype=np.float32).reshape(4, 4, 3, 3)
    save_file(
        {"a_kernels": kernels, "b_vector": np.arange(50.0), "c_scalar": np.array(2.5), "d_empty": np.zeros((0, 4))},
        tmp_path / "in.safetensors",
    )
    window = launch("in.safetensors")
    window.move(*window.cell(7, 5, (12, 12)))
    assert window.text("hover").startswith(f"[2, 1, 1, 2] = {kernels[2, 1, 1, 2]:.0f} ")
    window.click("Scrub")
    window.keys("Right")
    window.move(*window.cell(2, 0, (3, 3)))
    assert hovered_index(window) == (0, 1, 2, 0)

    window.keys("Down")
    line = (window.pixels("line plot")[..., 2] > 200).nonzero()
    assert np.corrcoef(*line)[0, 1] < -0.99, "the line should rise"
    window.keys("Down")
    assert window.text("first digits") == "2.5"
    window.keys("Down", "r", "t", "m")
    assert window.text("empty") == "Shape 4×0 has no elements."
    window.keys("slash")
    window.enter("vec")
    assert window.text("tensor") == "b_vector"
    assert [name for name in window.frame()["areas"] if name.startswith("tensor ")] == ["tensor b_vector"]


def test_statistics_follow_the_selection_and_the_range_can_be_locked(launch, tmp_path):
    array = np.arange(100.0).reshape(10, 10)
    np.savez(tmp_path / "in.npz", a=array, b=array * 50)
    window = launch("in.npz")
    assert window.text("Mean") == "49.5"
    window.drag(window.cell(5, 6, array.shape), window.cell(2, 3, array.shape), button=3)
    assert [float(window.text(name)) for name in ("Selected", "Min", "Max", "Mean")] == [
        16,
        23,
        56,
        array[2:6, 3:7].mean(),
    ]
    window.keys("l", "Down")
    assert (window.text("Max"), window.text("range")) == ("4950", "0 99")
    window.keys("l")
    assert window.text("range") == "0 4950"
    window.drag(window.point("Upper handle"), window.point("Histogram"))
    assert 2300 < float(window.text("range").split()[1]) < 2700


def test_a_chord_that_ends_within_one_frame_is_not_its_bare_key(launch, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 4)))
    window = launch("x.npy")
    window.send("keydown", "ctrl")
    window.process.send_signal(signal.SIGSTOP)
    window.xdotool("keydown", "r", "keyup", "ctrl", "keyup", "r")
    window.process.send_signal(signal.SIGCONT)
    window.move(700, 5)
    assert (window.text("dialog"), window.text("history")) == ("Resize", "0 of 0")


def test_an_idle_window_draws_nothing(launch):
    window = launch()
    window.click("Haystack")
    assert window.text("NaN, Inf") == "1, 1"
    window.move(700, 5)
    before = window.frame()["frame"]
    time.sleep(1.5)
    assert window.frame()["frame"] == before


def test_a_tooltip_comes_under_a_still_pointer_and_then_the_window_rests(launch):
    window = launch()
    window.click("Haystack")
    window.move(*window.point("Transpose"))
    window.wait(lambda: window.text("tooltip"))
    before = window.frame()["frame"]
    time.sleep(1.5)
    assert window.frame()["frame"] == before


def test_a_streamed_tensor_looks_and_reads_as_a_loaded_one_and_can_be_edited(launch, route, tmp_path):
    array = np.random.default_rng(1).normal(size=(1500, 2000)).astype(np.float32)
    array[1234, 567] = 40
    np.save(tmp_path / "m.npy", array)
    pictures = []
    for budget in ([], ["--memory", "1M"]):
        window = launch("m.npy", *budget, route=route)
        pictures.append(window.pixels())
        window.keys("m")
        window.move(*window.point("canvas"))
        assert window.text("hover").startswith("[1234, 567] = 40 ")
        window.keys("Return")
        window.enter("50")
        assert window.text("Max") == "50"
        window.close()
    assert (pictures[0] == pictures[1]).all()
