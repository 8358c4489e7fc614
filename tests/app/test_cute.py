"""`layout --cute`, against NVIDIA's pycute and the fragments that the PTX manual gives."""

import random
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image


def offsets(cli, text, *words):
    return cli.json("layout", "--cute", text, *words)["offsets"]


def random_modes(dice, depth):
    if depth == 0:
        return dice.choice([1, 2, 2, 3, 4, 5]), dice.choice([0, 1, 2, 8, 64, dice.randint(1, 300)])
    parts = [random_modes(dice, dice.randrange(depth)) for _ in range(dice.randint(1, 3))]
    return tuple(zip(*parts, strict=True))


def test_offsets_agree_with_pycute_on_random_layouts(cli):
    pycute = pytest.importorskip("pycute")
    dice = random.Random(5)
    swizzled = 0
    for _ in range(400):
        shape, stride = random_modes(dice, dice.randint(0, 3))
        layout = pycute.Layout(shape, stride if dice.random() < 0.9 else None)
        if pycute.size(layout) > 5000:
            continue
        text, words = str(layout), []
        if dice.random() < 0.5:
            bits = dice.randint(0, 4)
            swizzle = pycute.Swizzle(bits, dice.randint(0, 4), dice.choice([1, 1, -1]) * dice.randint(max(bits, 1), 6))
            is_printed = dice.random() < 0.5
            layout = pycute.ComposedLayout(swizzle, dice.randint(0, 99) * is_printed, layout)
            text = str(layout) if is_printed else text
            words = [] if is_printed else [f"--swizzle={swizzle.bits},{swizzle.base},{swizzle.shift}"]
            swizzled += 1
        assert offsets(cli, text, *words) == [layout(i) for i in range(pycute.product(shape))], (text, words)
    assert swizzled > 150


@pytest.mark.parametrize(
    "text",
    [
        "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        "S<3,3,3> o 0 o (8,64):(64,1)",
        "Swizzle<3, 3, 3> o (8, 64) : (64, 1)\n",
        "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
        "Sw<3,4,3>_smem_ptr[16b](0x7f3b00000400) o (_8,_64):(_64,_1):",
        "Sw<3,3,3> o _0 o Layout<Shape<_8, Int<64>>, Stride<_64, _1>>{}",
        "Sw<3,3,3>o_0o(_8,_64):(_64,_1)",
        "smem_ptr[16b](0x55cf21197c00) o Sw<3,3,3> o _0 o (_8,(_8,_8)):(_64,(_1,_8))",
        "  SmemLayoutA: Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        "using Atom = decltype(composition(Swizzle<3,3,3>{}, Layout<Shape<_8,_64>, Stride<_64,_1>>{}));",
        "auto a = cute::composition(cute::Swizzle<3,3,3>{}, make_layout(make_shape(8, 64), LayoutRight{}));",
        "Sw<3,3,3> o make_layout(make_shape(_8{}, Int<64>{}), make_stride(64, 1));",
    ],
)
def test_every_spelling_gives_the_same(cli, text):
    row, column = np.indices((8, 64))
    assert offsets(cli, text) == (row * 64 + (column ^ row * 8)).T.ravel().tolist()


# Of value i in lane 4g + t, or for wgmma in thread 32w + 4g + t.
FRAGMENTS = {
    "m16n8k16.a": lambda w, g, t, i: (g + 8 * (i // 2 % 2), 2 * t + i % 2 + 8 * (i // 4)),
    "m16n8k16.b": lambda w, g, t, i: (g, 2 * t + i % 2 + 8 * (i // 2)),
    "m16n8k16.c": lambda w, g, t, i: (g + 8 * (i // 2), 2 * t + i % 2),
    "m16n8k8.tf32.a": lambda w, g, t, i: (g + 8 * (i % 2), t + 4 * (i // 2)),
    "m16n8k8.tf32.b": lambda w, g, t, i: (g, t + 4 * i),
    "m16n8k32.a": lambda w, g, t, i: (g + 8 * (i // 4 % 2), 4 * t + i % 4 + 16 * (i // 8)),
    "m16n8k32.b": lambda w, g, t, i: (g, 4 * t + i % 4 + 16 * (i // 4)),
    "m8n8k4.f64.a": lambda w, g, t, i: (g, t),
    "m8n8k4.f64.c": lambda w, g, t, i: (g, 2 * t + i),
    "wgmma.m64n64.c": lambda w, g, t, i: (16 * w + g + 8 * (i // 2 % 2), 2 * t + i % 2 + 8 * (i // 4)),
    "wgmma.m64n256.c": lambda w, g, t, i: (16 * w + g + 8 * (i // 2 % 2), 2 * t + i % 2 + 8 * (i // 4)),
    "ldmatrix.x1": lambda w, g, t, i: (g, 2 * t + i),
    "ldmatrix.x2": lambda w, g, t, i: (g + 8 * (i // 2), 2 * t + i % 2),
    "ldmatrix.x4": lambda w, g, t, i: (g + 8 * (i // 2 % 2), 2 * t + i % 2 + 8 * (i // 4)),
    "ldmatrix.x4.trans": lambda w, g, t, i: (2 * t + i % 2 + 8 * (i // 2 % 2), g + 8 * (i // 4)),
    "ldmatrix.x4.rows": lambda w, g, t, i: ((4 * g + t) % 16, 8 * (g // 4) + i),
}


@pytest.mark.parametrize("name", FRAGMENTS)
def test_a_preset_gives_each_thread_its_fragment(cli, name):
    report = cli.json("layout", "--cute", name)
    rows, columns = report["tile"]
    value, thread = np.divmod(np.arange(rows * columns), 128 if name.startswith("wgmma") else 32)
    row, column = FRAGMENTS[name](thread // 32, thread % 32 // 4, thread % 4, value)
    assert report["offsets"] == (row + rows * column).tolist()
    assert sorted(report["offsets"]) == list(range(rows * columns))


@pytest.mark.parametrize(
    ("words", "wavefronts", "swizzle"),
    [
        ("(32,32):(32,1)", 32, [5, 0, 5]),
        ("(32,32):(1,32)", 1, [0, 0, 0]),
        ("(8,64):(64,1) --dtype f16 --vector 8", 32, [3, 3, 3]),
        ("(64,8):(1,64) --dtype f16 --vector 8", 4, [0, 0, 0]),
        ("shared.128b", 4, [3, 3, 3]),
        ("shared.64b", 4, [2, 3, 3]),
    ],
)
def test_a_warp_down_the_first_mode_finds_cutlass_swizzles(cli, words, wavefronts, swizzle):
    report = cli.json("layout", "--cute", *words.split(), "--find-swizzle")
    assert (report["wavefronts"], report["swizzle"]) == (wavefronts, swizzle)


def test_a_large_svg_labels_every_cell_and_a_huge_one_is_still_drawn(cli, tmp_path):
    cli("layout", "--cute", "Sw<3,3,3> o 1000000 o (128,(64,2)):(64,(1,8192))", "-o", "a.svg")
    nodes = [node for node in ET.parse(tmp_path / "a.svg").getroot() if node.text and len(node.text) == 7]
    nodes.sort(key=lambda node: (float(node.get("x")), float(node.get("y"))))
    assert [int(node.text) for node in nodes] == offsets(cli, "Sw<3,3,3> o 1000000 o (128,(64,2)):(64,(1,8192))")
    cli("layout", "--cute", "(2048,2048):(2048,1)", "--at", "1000,7", "-o", "b.svg")
    assert str(1000 * 2048 + 7) in [node.text for node in ET.parse(tmp_path / "b.svg").getroot()]
    cli("layout", "--cute", "wgmma.m64n256.c", "-o", "c.png")
    assert Image.open(tmp_path / "c.png").size == (1920, 1080)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("(2,2):(1,(2,3))", "nested like the shape"),
        ("(2,2):4", "nested like the shape"),
        ("(2,?):(1,2)", "put in its number"),
        ("(2,0):(1,2)", "a size is 1 or more"),
        ("(2,2:(1,2)", "expected"),
        ("(4096,4096)", "4,194,304 elements at most"),
        ("(4,4):(4,1) --tile 2x2", "reaches place 15"),
        ("(4,4):(8,2) --vector 2", "neither mode"),
        ("shared.128b --swizzle 1,3,3", "a swizzle already"),
        ("m16n8k16.a --find-swizzle", "has no cost"),
        ("m16n8k16", "m16n8k16.a"),
        ("4:1 --shape 4", "leaves no room"),
    ],
)
def test_mistakes_name_their_cause(cli, words, message):
    assert message in cli.error("layout", "--cute", *words.split())
