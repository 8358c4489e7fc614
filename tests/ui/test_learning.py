import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from program import Program
from safetensors.numpy import load_file, save_file

LESSONS = sorted((Path(__file__).parent.parent.parent / "assets/lessons").glob("*.json"))


@pytest.fixture
def matrix(launch, tmp_path):
    def start(array, **options):
        np.save(tmp_path / "m.npy", array)
        window = launch("m.npy", **options)
        window.keys("F11")
        return window

    return start


def type_into(window, field, text):
    window.click(field)
    window.enter(text)


def point_at(window, name):
    window.move(*window.point(name))
    return window.text("formula")


def fill_of(window, name):
    return window.screen().getpixel(window.point(name, 0.5, 0.85))


def shown_by_diagram(window, question):
    """What the diagram itself says of a question's fact, read from the screen."""
    fact, at = question["fact"], question.get("at")
    cell = isinstance(at, list) and "cell " + ",".join(map(str, at))
    if fact in ("strides", "offset"):
        return window.text(fact.title())
    if card := {"sectors": "sectors", "used_percent": "used", "bank_ways": "banks", "wavefronts": "banks"}.get(fact):
        return re.match(r"[\d.]+", window.text(card))[0]
    if fact.startswith("cute_"):
        return re.search(fact.removeprefix("cute_") + r" (\d+)", window.text("place"))[1]
    if fact == "signal":
        return re.search(r"the signal (\w+)", window.text("signal"))[1]
    if fact == "copies":
        return "yes" if "copied" in window.text("news") else "no"
    if fact == "exponent":
        return str(int(window.text("exponent"), 2))
    if fact in ("slots", "padding"):
        slots = [name for name in window.frame()["areas"] if name.startswith("slot ")]
        return str(sum(fact == "slots" or point_at(window, name).endswith("padding") for name in slots))
    if fact in ("address", "byte", "cells_at"):
        pattern = {"address": r"= (\d+),", "byte": r"byte .* = (\d+)", "cells_at": r"shared by (\d+)"}[fact]
        return re.search(pattern, point_at(window, cell or f"slot {at}"))[1]
    point_at(window, cell or f"slot {at}")
    return window.text("value")


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem[3:])
def test_a_lesson_plays_through_and_the_diagram_bears_out_each_answer(launch, executable, tmp_path, path):
    steps = json.loads(path.read_text())["steps"]
    computed = Program(executable, tmp_path, "cpu").json("lessons", path.stem[3:])["questions"]
    answers = {question["step"]: question["answer"] for question in computed}
    window = launch("--lesson", path.stem[3:])
    for number, step in enumerate(steps, 1):
        assert (window.text("lesson step"), window.text("lesson text")) == (f"{number} of {len(steps)}", step["text"])
        question = step.get("question", {})
        if "task" in question:
            window.click("Check my index")
            assert window.text("objection").startswith("Not yet. It takes ")
            window.write("Kernel", question["then"]["index"])
            window.click("Check my index")
            assert window.text("verdict") == "Right: your index does it."
            card = "sectors" if "sectors" in question["task"] else "banks"
            assert int(window.text(card).split()[0]) == question["task"].get(
                "sectors", question["task"].get("wavefronts")
            )
        elif question:
            assert window.text("verdict") is None
            assert (window.text("veil") is not None) == question.get("hide", "then" not in question)
            if "choices" in question:
                window.click(f"choice {answers[number]}")
            else:
                window.enter(answers[number])
            assert window.text("verdict") == f"Right: {answers[number]}"
            assert shown_by_diagram(window, question) == answers[number] == str(question["answer"])
        assert not any(window.text(name) for name in ("veil", "diagram error", "empty"))
        if number < len(steps):
            window.click("Next")
    assert window.text("score") == f"That is the end. You predicted {len(answers)} of {len(answers)}."


def test_a_wrong_answer_going_back_and_leaving(launch):
    window = launch()
    window.click("Lessons…")
    window.click("row-and-column-major")
    window.keys("Next")
    assert (window.text("Strides"), window.text("formula")) == ("?", None)
    window.enter("5")
    assert window.text("verdict") == "You said 5. The answer: 11"
    window.keys("t")
    assert window.text("Strides") == "1, 5"
    window.keys("Home")
    assert window.text("Strides") == "5, 1"
    window.keys("Prior")
    assert (window.text("verdict"), window.text("veil")) == (None, "shown")
    window.keys("Next", "Return")
    assert window.text("lesson step") == "3 of 6"
    window.keys("Next", "shift+Escape")
    assert (window.text("lesson"), window.text("dialog"), window.text("tensor")) == (None, None, None)


def test_cells_and_slots_are_linked_both_ways(matrix, route):
    window = matrix(np.asfortranarray(np.arange(12, dtype=np.float32).reshape(3, 4)), route=route)
    expected = "[1, 2] is at 0 + 1×1 + 2×3 = 7, so at byte 7×4 = 28"
    assert point_at(window, "cell 1,2") == point_at(window, "slot 7") == expected
    assert window.text("value") == "6"
    assert fill_of(window, "cell 2,0") == fill_of(window, "slot 2") != fill_of(window, "slot 8")
    window.drag(window.point("slot 4"), window.point("slot 8"))
    window.keys("s")
    assert (window.text("Expression"), window.text("Offset")) == ("[1:3, 1:3]", "4")
    assert point_at(window, "slot 6") == "address 6 is outside the view"


def test_strides_pitch_and_layout_are_editable_and_undoable(matrix):
    window = matrix(np.arange(12, dtype=np.float32).reshape(3, 4))
    type_into(window, "Strides", "5, 1")
    assert "[2, 3] would lie at 0 + 2×5 + 3×1 = 13, but the buffer ends at 11" in window.text("layout error")
    type_into(window, "Strides", "0, 1")
    assert (window.text("layout error"), window.text("news")) == (None, "No bytes moved.")
    assert point_at(window, "slot 1").endswith("shared by 3 cells")
    window.keys("ctrl+z")
    type_into(window, "Pitch", "6")
    assert (window.text("Strides"), window.text("news")) == ("6, 1", "48 bytes copied.")
    assert point_at(window, "slot 5") == "address 5 is padding"
    type_into(window, "Shape", "12")
    assert window.text("news detail").startswith("From [0] to [1] is +1 in memory, but from [3] to [4] is +3.")
    window.keys("ctrl+z")
    window.click("Layout")
    window.click("Morton order")
    assert point_at(window, "cell 2,1").startswith("[2, 1] is at interleave(0b10, 0b01) = 0b1001 = 9")
    assert window.text("value") == "9"
    window.keys("ctrl+z")
    assert window.text("Strides") == "6, 1"


def test_a_transpose_moves_the_cells_and_leaves_memory_still(matrix):
    window = matrix(np.arange(12, dtype=np.float32).reshape(3, 4))
    strip = [int(edge) for edge in (*window.area("slot 0")[:2], *window.area("slot 11")[2:])]
    grid = [int(edge) for edge in (*window.area("cell 0,0")[:2], *window.area("cell 2,3")[2:])]
    grids, strips = set(), set()

    def look():
        screen = window.screen()
        grids.add(screen.crop(grid).tobytes())
        strips.add(screen.crop(strip).tobytes())

    look()
    # A busy machine may miss a whole animation.
    for _ in range(10):
        window.send("key", "t", meanwhile=look)
        look()
        if len(grids) > 4:
            break
    assert len(grids) > 4
    assert len(strips) == 1


def test_a_large_tensor_keeps_its_heatmap_and_the_diagram_follows_the_pointer(matrix, route):
    array = np.random.default_rng(1).normal(size=(100, 300)).astype(np.float16)
    window = matrix(array, route=route)
    window.move(*window.cell(70, 200, array.shape))
    row, column = map(int, re.match(r"\[(\d+), (\d+)\]", window.text("hover")).groups())
    assert window.text("formula").startswith(
        f"[{row}, {column}] is at 0 + {row}×300 + {column}×1 = {row * 300 + column:,}"
    )
    assert f"slot {row * 300 + column}" in window.frame()["areas"]
    window.keys("shift+F11")
    bits = "".join(window.text(part) for part in ("sign", "exponent", "mantissa"))
    assert int(bits, 2) == array.view(np.uint16)[row, column]


def test_access_costs_follow_the_pitch_and_measure_plots_three_patterns(matrix, route):
    window = matrix(np.zeros((32, 32), np.float32), route=route)
    window.keys("shift+F11", "shift+F11")
    window.click("Column")
    assert (window.text("sectors"), window.text("banks")) == ("32 sectors", "32-way")
    type_into(window, "Pitch", "33")
    assert (window.text("sectors"), window.text("banks")) == ("32 sectors", "1-way")
    window.click("Measure")
    assert re.findall(r"(\w+) measured [\d.,]+ GB/s", window.text("bandwidths")) == ["row", "column", "tile"]
    assert ("measured" in window.text("slowdowns")) == (route != "cpu")
    type_into(window, "Pitch", "34")
    assert "measured" not in window.text("bandwidths")


def test_the_map_has_each_shards_true_offsets_and_selects_a_tensor(launch, tmp_path):
    (tmp_path / "m").mkdir()
    shard = tmp_path / "m/model-00002-of-00002.safetensors"
    save_file({"a": np.zeros((9, 9), np.float32)}, tmp_path / "m/model-00001-of-00002.safetensors")
    save_file({"b": np.ones((8, 8), np.float32), "c": np.full((4, 8), 3, np.float32)}, shard)
    window = launch("m", "--tensor", "b")
    window.keys("F11", *["shift+F11"] * 4)
    assert window.text("maps") == f"File {shard.name}: 2; "
    window.click("piece 2")
    start = shard.read_bytes().index(np.float32(3).tobytes())
    assert window.text("tensor") == "c"
    assert window.text("piece").startswith(f"bytes {start} to {start + 128} ")


def test_presenting_enlarges_the_type_and_the_diagram_exports(matrix, tmp_path):
    window = matrix(np.arange(100, 112, dtype=np.int32).reshape(3, 4))
    before = np.diff(window.area("Shape")[1::2])
    window.keys("F10")
    assert np.diff(window.area("Shape")[1::2]) > 1.3 * before
    assert "tree edge" not in window.frame()["areas"]
    window.click("cell 1,2")
    for name in ("slide.svg", "slide.png"):
        window.keys("ctrl+shift+e")
        window.enter(name)
    texts = [node.text for node in ET.parse(tmp_path / "slide.svg").getroot()]
    assert texts.count("106") == 2
    assert "[1, 2] is at 0 + 1×4 + 2×1 = 6, so at byte 6×4 = 24" in texts
    assert Image.open(tmp_path / "slide.png").size == (1920, 1080)


def test_save_keeps_what_typed_strides_leave_out_but_writes_strides_that_cover_all(launch, tmp_path):
    array = np.arange(12, dtype=np.float32).reshape(3, 4)
    save_file({"m": array}, tmp_path / "m.safetensors")
    window = launch("m.safetensors")
    window.keys("F11", "t")
    for shape in ("12", "4"):
        type_into(window, "Shape", shape)
    window.keys("ctrl+s")
    assert window.text("dialog") is not None
    window.keys("Escape", "ctrl+z", "ctrl+z", "ctrl+z")
    type_into(window, "Shape", "3, 3")
    assert point_at(window, "slot 3") == "address 3 is outside the view"
    window.keys("ctrl+z")
    type_into(window, "Strides", "1, 3")
    window.keys("ctrl+s")
    assert (load_file(tmp_path / "m.safetensors")["m"] == array.reshape(4, 3).T).all()


def test_a_lessons_tensor_is_the_students_own_once_saved(launch):
    window = launch("--lesson", "row-and-column-major")
    window.keys("ctrl+shift+s")
    window.enter("mine.safetensors")
    window.keys("r", "shift+Escape", "ctrl+w")
    assert (window.text("lesson"), window.text("tensor")) == (None, "a")
    assert window.text("dialog") is not None
