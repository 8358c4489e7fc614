"""A student's own index or CuTe layout in the window, and a teacher's own lesson."""

import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from program import Program


@pytest.fixture
def kernel(launch):
    window = launch()
    window.keys("ctrl+F11")
    return window


def point_at(window, name):
    window.move(*window.point(name))
    return [int(lane) for lane in window.text("lit").split()]


def choose(window, field, option):
    window.click(field)
    window.click(option)


def test_the_cost_follows_each_key_and_a_mistake_is_underlined(kernel):
    assert (kernel.text("sectors"), kernel.text("banks")) == ("32 sectors", "32 wavefronts")
    kernel.send("type", "tx*2")
    assert (kernel.text("sectors"), kernel.text("banks")) == ("8 sectors", "2 wavefronts")
    kernel.send("type", " + 0.5")
    assert (kernel.text("underlined"), kernel.text("banks")) == ("0.5", "2 wavefronts")
    kernel.write("Kernel", "a[tx][ty + 30]")
    assert (kernel.text("mistake"), kernel.text("block")) == (
        None,
        "Thread (0, 2): a[0][32] is out of bounds of the 32×32 tensor.",
    )
    kernel.write("Kernel", "tx*4 + tx % 2")
    choose(kernel, "Load", "16 bytes")
    assert kernel.text("misaligned") == "16 threads"


def test_a_lane_an_element_and_a_bank_light_one_another(kernel):
    kernel.write("Kernel", "a[tx / 2][tx / 2 % 4]")
    assert point_at(kernel, "lane 11") == [11]
    assert kernel.text("thread") == "lane 11, thread (11, 0), reads a[5][1] = 161 at byte 644: sector 20, bank 1"
    assert point_at(kernel, "cell 5,1") == [10, 11]
    kernel.move(*kernel.point("bank 1", 0.5, 0.05))
    assert kernel.text("lit") == "2 3 10 11 18 19 26 27"


def test_sliders_step_through_warps_loops_and_constants(kernel):
    kernel.write("Kernel", "for (int k = 0; k < 32; k += 8) a[(ty + k) * pitch + tx] = 0;")
    for name in ("next Warp", "next k", "next k", "previous pitch"):
        kernel.click(name)
    point_at(kernel, "lane 3")
    assert f"writes a[{(1 + 16) * 31 + 3}]" in kernel.text("thread")


def test_a_guess_is_named_and_is_never_a_divisor_of_zero(kernel):
    kernel.write("Kernel", "if (tid % (2*s) == 0 && tid < count) a[tid] = 0;")
    assert [kernel.text(name) for name in ("mistake", "guessed", "sectors")] == [
        None,
        "s, count are guessed",
        "1 sector",
    ]
    kernel.click("previous s")
    assert kernel.text("guessed") == "count is guessed"


def test_subscripts_reach_into_the_slice_on_show(launch, tmp_path):
    np.save(tmp_path / "m.npy", np.arange(3 * 80 * 80, dtype=np.int32).reshape(3, 80, 80))
    window = launch("m.npy")
    window.keys("Right", "Right", "ctrl+F11")
    point_at(window, "lane 1")
    assert f"= {2 * 6400 + 80} at" in window.text("thread")


def test_a_fix_is_shown_copied_used_and_undone(kernel):
    source = "__shared__ float t[32][32];\nt[ty][tx] = 1;\nx = t[tx][ty];"
    kernel.write("Kernel", source)
    choose(kernel, "Which access", "t[tx][ty]")
    kernel.click("Fix it")
    costs = [kernel.text(f"{name} cost") for name in ("before", "padded", "swizzled")]
    assert costs == ["32 wavefronts", "1 wavefront", "1 wavefront"]
    kernel.click("Copy padded")
    assert kernel.clipboard() == source.replace("[32];", "[33];")
    kernel.click("Use the swizzle")
    assert kernel.text("Kernel").endswith("t[ty][tx ^ (ty & 31)] = 1;\nx = t[tx][ty ^ (tx & 31)];")
    assert "nothing to fix" in kernel.text("block")
    kernel.click("Undo the fix")
    assert kernel.text("Kernel") == source


def test_a_large_tensor_has_the_threads_on_its_heatmap_and_measure_times_them(launch, tmp_path, route):
    array = np.random.default_rng(1).normal(size=(70, 90)).astype(np.float32)
    np.save(tmp_path / "m.npy", array)
    window = launch("m.npy", route=route)
    window.keys("ctrl+F11")
    window.write("Kernel", "m[2 * tx][40 + ty]")
    before = window.point("thread 9")
    window.click("Zoom in")
    assert window.point("thread 9") != before
    window.move(*window.point("thread 9"))
    assert window.text("hover").startswith("[18, 40]")
    assert window.text("lit") == "9"
    assert np.float32(window.text("thread").split()[-8]) == array[18, 40]
    window.click("Measure")
    assert "typed measured" in window.text("bandwidths")


def test_a_pasted_layout_is_drawn_and_cured(launch):
    window = launch()
    window.keys("ctrl+shift+F11")
    window.write("CuTe layout", "(_8,_64):(_64,_1)")
    choose(window, "Load", "16 bytes")
    assert window.text("cute").endswith("Swizzle<3,3,3> removes that.")
    window.click("Fix it")
    assert window.text("CuTe layout") == "Sw<3,3,3> o 0 o (8,64):(64,1)"
    window.move(*window.point("places", 0.5 / 64, 3.5 / 8))
    assert window.text("place") == "index 3 is coordinate (3,0): offset 192, swizzled to 216, bank 12"


def test_a_large_fragment_has_a_lens_and_exports_whole(launch, tmp_path):
    window = launch()
    window.keys("ctrl+shift+F11")
    choose(window, "Preset", "wgmma.m64n256.c")
    window.move(*window.point("overview", 201.5 / 256, 41.5 / 64))
    assert window.text("place").startswith(f"[41, 201] is value {25 * 4 + 3} of thread {64 + 4}")
    window.keys("ctrl+shift+e")
    window.enter("c.svg")
    assert [node.text for node in ET.parse(tmp_path / "c.svg").getroot()].count("T68") == 128


@pytest.mark.parametrize(
    ("attempt", "objection"),
    [
        ("tile[32][64];\ntile[tx][ty]", "The array takes 8,192 bytes"),
        ("tile[32][32];\ntile[ty][tx]", "must still read that"),
        ("tile[32][33];\nif (tx == 0) tile[tx][ty]", "should still make 1,024"),
        ("tile[32][33;\ntile[tx][ty]", "It cannot be followed"),
    ],
)
def test_a_task_is_not_met_by_doing_other_work(launch, attempt, objection):
    window = launch("--lesson", "transpose-kernel")
    window.keys(*["Next"] * 6)
    window.write("Kernel", "__shared__ float " + attempt)
    window.click("Check my index")
    assert objection in window.text("objection")
    assert window.text("verdict") is None


def add_step(window, text, ask=None):
    window.keys("ctrl+F1")
    window.send("type", text)
    if ask:
        choose(window, "Ask for", ask)
    window.click("Add")
    assert window.text("dialog") is None


def test_screens_become_a_lesson_that_plays_without_their_file(launch, executable, tmp_path):
    array = np.random.default_rng(2).normal(size=(32, 32)).astype(np.float32)
    np.save(tmp_path / "m.npy", array)
    window = launch("m.npy")
    window.keys("F11", "t")
    window.click("cell 1,2")
    add_step(window, "A transposed view.", "The selected value")
    window.keys("t", "ctrl+F11")
    window.write("Kernel", "__shared__ float t[32][32];\nt[ty][tx] = t[tx][ty];")
    add_step(window, "A column.", "Wavefronts")
    add_step(window, "Your turn.", "A better index")
    window.keys("ctrl+shift+F11")
    choose(window, "Preset", "m16n8k16.c")
    add_step(window, "A fragment.")
    window.close()
    (tmp_path / "m.npy").unlink()

    answers = [
        each["answer"] for each in Program(executable, tmp_path, "cpu").json("lessons", "my-lesson.json")["questions"]
    ]
    assert (np.float32(answers[0]), answers[1]) == (array[2, 1], "32")
    window = launch("--lesson", "my-lesson.json")
    window.keys("Next")
    assert (window.text("lesson text"), window.text("Strides")) == ("A transposed view.", "1, 32")
    window.keys("Next", "Next", "Next")
    window.write("Kernel", "__shared__ float t[32][32];\nt[ty][tx] = t[tx][(ty + tx) % 32];")
    window.click("Check my index")
    assert window.text("objection").endswith("Every access to the array must change alike.")
    window.write("Kernel", "__shared__ float t[32][32];\nt[ty][(ty + tx) % 32] = t[tx][(ty + tx) % 32];")
    window.click("Check my index")
    assert window.text("verdict") == "Right: your index does it."
    window.keys("Next")
    assert window.text("cute") == "32 threads hold 4 values each of a 16×8 tile."


def test_a_step_is_refused_if_its_index_would_leave_the_corner_that_it_keeps(launch, tmp_path):
    np.save(tmp_path / "m.npy", np.zeros((600, 1000), np.float32))
    window = launch("m.npy")
    window.keys("ctrl+F11")
    window.write("Kernel", "a[ty + 500][tx]")
    window.keys("ctrl+F1")
    window.send("type", "Words")
    window.click("Add")
    assert (window.text("dialog"), (tmp_path / "my-lesson.json").exists()) == ("Add to a lesson", False)


def test_a_step_is_never_added_to_a_file_that_is_no_lesson(kernel, tmp_path):
    (tmp_path / "my-lesson.json").write_text(json.dumps({"mine": 1}))
    kernel.keys("ctrl+F1")
    kernel.send("type", "Words")
    kernel.click("Add")
    assert (kernel.text("dialog"), kernel.text("Step text")) == ("Add to a lesson", "Words")
    assert json.loads((tmp_path / "my-lesson.json").read_text()) == {"mine": 1}


def test_a_workspace_keeps_the_code_and_its_sliders(launch, tmp_path):
    np.save(tmp_path / "m.npy", np.zeros((32, 32), np.float32))
    window = launch("m.npy")
    window.keys("ctrl+F11")
    window.write("Kernel", "m[tx * N + ty]")
    window.click("previous N")
    window.keys("ctrl+shift+w")
    window.enter("work")
    window.wait((tmp_path / "work.loupe").exists)
    window.close()
    window = launch("work.loupe")
    assert [window.text(name) for name in ("Kernel", "N slider", "banks")] == ["m[tx * N + ty]", "31", "1 wavefront"]
