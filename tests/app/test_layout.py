import csv
import random
import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from layouts import random_step, warp_cost
from PIL import Image

TYPES = {"u8": np.uint8, "f16": np.float16, "f32": np.float32, "f64": np.float64, "c128": np.complex128}


def figures(cli, *words):
    report = cli.json("layout", *words)
    return report["sectors"], report["lines"], report["bank_ways"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", (4, 1, 1)),
        ("--layout col", (32, 32, 32)),
        ("--view .T", (32, 32, 32)),
        ("--warp column", (32, 32, 32)),
        ("--warp column --pitch 33", (32, 32, 1)),
        ("--warp column --layout swizzled", (32, 32, 1)),
        ("--warp tile", (4, 4, 4)),
        ("--warp tile --layout tiled --tile 4x8", (4, 1, 1)),
        ("--offset 1", (5, 2, 1)),
        ("--strides 1,0", (1, 1, 1)),
        ("--dtype f16", (2, 1, 1)),
        ("--dtype f4_e2m1", (1, 1, 1)),
        ("--dtype q4_0", (1, 1, 1)),
        ("--dtype q8_0", (2, 1, 1)),
    ],
)
def test_the_textbook_cases(cli, words, expected):
    assert figures(cli, "--shape", "32x32", *words.split()) == expected


def slots_of(view, base):
    return (view.ctypes.data - base.ctypes.data) // base.itemsize + sum(
        index * (stride // base.itemsize) for index, stride in zip(np.indices(view.shape), view.strides, strict=True)
    )


def test_strides_copies_and_costs_agree_with_numpy_on_random_cases(cli):
    dice = random.Random(2)
    copies = 0
    for _ in range(400):
        name, order = dice.choice(list(TYPES)), dice.choice(["row", "col", "pitch", "nhwc"])
        shape = [dice.randint(2, dice.choice([6, 40])) for _ in range(4 if order == "nhwc" else dice.randint(2, 3))]
        words = ["--shape", "x".join(map(str, shape)), "--dtype", name, "--layout", order]
        if order == "pitch":
            words[-2:] = ["--pitch", shape[-1] + dice.randint(0, 9)]
            view = np.empty([*shape[:-1], words[-1]], TYPES[name])[..., : shape[-1]]
        elif order == "nhwc":
            view = np.empty([shape[i] for i in (0, 2, 3, 1)], TYPES[name]).transpose(0, 3, 1, 2)
        else:
            view = np.empty(shape, TYPES[name], order="C" if order == "row" else "F")
        first = owner = view if view.base is None else view.base
        text = ""
        for _ in range(dice.randint(0, 3)):
            step, result = random_step(view, dice)
            if result.size < 2:
                break
            text, view = text + step, result
            owner = view if view.base is None else view.base
        report = cli.json("layout", *words, f"--view={text}") if text else cli.json("layout", *words)
        long_axes = np.array(view.shape) > 1
        assert report["shape"] == list(view.shape), (words, text)
        assert report["copies"] == (owner is not first), (words, text)
        assert (np.array(report["strides"]) * view.itemsize == view.strides)[long_axes].all(), (words, text)
        slots = slots_of(view, owner)
        warp = slots[(0,) * (view.ndim - 1)][:32]
        assert (report["offset"], report["addresses"]) == (slots.flat[0], warp.tolist()), (words, text)
        cost = warp_cost(warp, view.itemsize)
        assert {key: report[key] for key in cost} == cost, (words, text)
        copies += report["copies"]
    assert copies > 20


def test_index_maps_agree_with_numpy(cli):
    row, column = np.indices((16, 32))
    tiled = np.arange(512).reshape(4, 4, 4, 8).transpose(0, 2, 1, 3).reshape(16, 32)
    # Two squares, whose address bits alternate between row and column.
    morton = np.arange(512).reshape([2] * 9).transpose(1, 3, 5, 7, 0, 2, 4, 6, 8).reshape(16, 32)
    for words, slots in [("tiled --tile 4x8", tiled), ("morton", morton), ("swizzled", row * 32 + (column ^ row))]:
        for view in ("[5]", "[:, 19]", "[3:, ::-3].T[2]"):
            report = cli.json("layout", "--shape", "16x32", "--layout", *words.split(), "--view", view)
            assert report["addresses"] == eval("slots" + view, {"slots": slots}).tolist()
            assert report["strides"] is None


def test_a_tensor_of_a_file_and_one_too_large_to_allocate(cli, tmp_path):
    np.save(tmp_path / "w.npy", np.zeros((40, 50), np.float16, order="F"))
    assert cli.json("layout", "w.npy")["strides"] == [1, 40]
    assert figures(cli, "w.npy", "--view", ".T") == (2, 1, 1)
    assert figures(cli, "--shape", "1000000x1000000", "--view", ".T") == (32, 32, 32)
    assert "One stride cannot be both" in cli("layout", "w.npy", "--view", ".reshape(-1)")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "either --shape or a PATH"),
        ("--shape 4x4 --pitch 3", "a pitch of 3 is less than a row of 4"),
        ("--shape 4x4 --strides=-4,1", "[3, 0] would lie at 0 − 3×4 + 0×1 = -12, before the buffer"),
        ("--shape 4x4 --strides 1", "needs 2 strides"),
        ("--shape 4x4 --layout nhwc", "three axes or more"),
        ("--shape 4 --layout morton", "two axes or more"),
        ("--shape 4x4 --layout tiled --tile 0x4", "a tile is like 4x4"),
        ("--shape 4x32 --dtype q4_0 --layout col", "share blocks"),
        ("--shape 4x32 --dtype q4_0 --measure", "cannot be measured"),
        ("--shape 4x4 -o a.pdf", ".png or .svg"),
        ("w.npy --offset 1", "but the buffer ends at 11"),
    ],
)
def test_refusals_name_the_cause(cli, tmp_path, words, message):
    np.save(tmp_path / "w.npy", np.zeros((3, 4)))
    assert message in cli.error("layout", *words.split())


def test_the_svg_and_the_png_show_the_same_and_keep_names_as_text(app, tmp_path):
    name = "<script>&\"'\x01\uffff"
    np.savez(tmp_path / "w.npz", **{name: np.arange(100, 112).reshape(3, 4)})
    for extension in ("svg", "png"):
        app("layout", "w.npz", "--view", ".T", "--size", "960x540", "-o", f"a.{extension}")
    root = ET.parse(tmp_path / "a.svg").getroot()
    assert {node.tag.split("}")[1] for node in root} <= {"rect", "line", "text"}
    texts = [node for node in root if node.tag.endswith("text")]
    assert texts[0].text.startswith("<script>&\"'")
    values = [int(node.text) for node in texts if node.text.isdigit() and int(node.text) >= 100]
    in_memory = np.arange(100, 112)
    assert values == [*in_memory, *in_memory.reshape(3, 4).T.flat]
    image = Image.open(tmp_path / "a.png").convert("RGB")
    assert image.size == (960, 540)
    cells = [node for node in root if node.get("rx") == "3.0"]
    assert len(cells) == 24
    for cell in cells:
        pixel = image.getpixel((float(cell.get("x")) + 5, float(cell.get("y")) + 5))
        assert "#" + bytes(pixel).hex() == cell.get("fill")


def test_measuring_models_a_column_from_the_peak(app):
    result = app.json("layout", "--shape", "32x32", "--warp", "column", "--measure")["bandwidth"]
    assert result["model"] == pytest.approx(result["peak"] * 4 / (32 if app.device == "cuda" else 64))
    assert 0 < result["measured"] < result["peak"]
    assert result["shared_slowdown"] is None if app.device == "cpu" else result["shared_slowdown"] > 4


METRICS = {
    "sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "loads": "smsp__inst_executed_op_shared_ld.sum",
}


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
@pytest.mark.parametrize(
    "words",
    [
        "32x32",
        "32x32 --warp column",
        "32x32 --warp column --pitch 33",
        "32x32 --warp column --pitch 34",
        "32x32 --warp column --layout swizzled",
        "32x32 --warp tile",
        "32x32 --layout morton",
        "32x32 --offset 1",
        "32x32 --strides 1,0",
        "4x96 --view [:,::3]",
        "32x32 --dtype f16 --warp column",
        "32x32 --dtype u8",
        "32x32 --dtype f64",
        "32x20",
    ],
)
def test_the_model_agrees_with_the_gpus_counters(cli, tmp_path, words):
    cli.device = "cuda"
    arguments = ["layout", "--shape", *words.split()]
    # The last launches of each kernel run the pattern; those before them run the peak.
    profile = ["ncu", "--csv", "--log-file", tmp_path / "ncu.csv", "--metrics", ",".join(METRICS.values())]
    subprocess.run([*profile, "-k", "regex:pattern_kernel", *cli.command(*arguments, "--measure")], check=True)
    lines = [line for line in (tmp_path / "ncu.csv").read_text().splitlines() if line.startswith('"')]
    counts = {
        ("shared" in row["Kernel Name"], row["Metric Name"]): float(row["Metric Value"].replace(",", ""))
        for row in csv.DictReader(lines)
    }
    model = cli.json(*arguments)
    sectors = counts[False, METRICS["sectors"]] / counts[False, METRICS["requests"]]
    ways = counts[True, METRICS["wavefronts"]] / counts[True, METRICS["loads"]]
    print(f"{words}: sectors {model['sectors']} / {sectors:.3f}, ways {model['bank_ways']} / {ways:.3f}")
    assert (sectors, ways) == pytest.approx((model["sectors"], model["bank_ways"]), rel=0.02)
