import json
import sys

import numpy as np
import pytest
from weight_files import assert_same, values_read

MATRIX = [[1.5, -2, 300], [0.25, 5, -0.001]]
GAPS = [[1.5, np.nan, 300], [np.nan, 5, np.nan]]
CLEAN = "1.5,-2,300\n0.25,5,-0.001\n"

SAME = {
    "no final newline": CLEAN.rstrip(),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  1.5   -2\t 300\n  0.25   5 -0.001  \n",
    "padded": CLEAN.replace(",", " , "),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": "1,5;-2;300\n0,25;5;-0,001\n",
    "decimal commas and spaces": "1,5 -2 300\n0,25 5 -0,001\n",
    "quoted decimal commas": '"1,5","-2","300"\n"0,25","5","-0,001"\n',
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header": 'a,"b, or\n""c""",d\n' + CLEAN,
    "header in brackets": "[mV],[s],[m]\n" + CLEAN,
    "titles": "Layer 3\nWeights; after training,,\n,,\n\na,b,c\n" + CLEAN,
    "comments": "# a b c\n1.5,-2,300 # first\n\n# more\n0.25,5,-0.001\n",
    "pandas index": ",0,1,2\n0,1.5,-2,300\n1,0.25,5,-0.001\n",
    "pandas header": "0,1,2\n1.5,-2.0,300.0\n0.25,5.0,-0.001\n",
    "row labels": "name,a,b,c\nfirst row,1.5,-2,300\nsecond,0.25,5,-0.001\n",
    "R": '"a" "b" "c"\n"1" 1.5 -2 300\n"2" 0.25 5 -0.001\n',
    "pandas index, shuffled": ",0,1,2\n7,1.5,-2,300\n3,0.25,5,-0.001\n",
    "pandas printout": "     a  b  c\n0  1.5 -2 300\n1  0.25 5 -0.001\n",
    "pandas printout, numbered": "     0  1  2\n0  1.5 -2 300\n1  0.25 5 -0.001\n",
    "numbered labels": "layer 0\t1.5\t-2\t300\nlayer 1\t0.25\t5\t-0.001\n",
    "labels and spaces": "bias 1,5 -2 300\ngain 0,25 5 -0,001\n",
    "dates": "2024-01-02 10:00:00,1.5,-2,300\n2024-01-03 10:00:00,0.25,5,-0.001\n",
    "dotted dates": "Datum;a;b;c\n01.02.2024;1,5;-2;300\n02.02.2024;0,25;5;-0,001\n",
    "times": "10:30,1.5,-2,300\n11:00,0.25,5,-0.001\n",
    "hash labels": "run,a,b,c\n#1,1.5,-2,300\n#2,0.25,5,-0.001\n",
    "one hash label": "# runs\nbase;1,5;-2;300\n#2;0,25;5;-0,001\n",
    "sizes as labels": "model,size,a,b,c\n7B,1st,1.5,-2,300\n13B,2nd,0.25,5,-0.001\n",
    "quantiles as labels": "25%,1.5,-2,300\n50%,0.25,5,-0.001\n",
    "quantiles as headings": "25%,50%,75%\n" + CLEAN,
    "describe": ",a,b,c\n75%,1.5,-2,300\nmax,0.25,5,-0.001\n",
    "describe, transposed": ",min,25%,50%\na,1.5,-2,300\nb,0.25,5,-0.001\n",
    "spacer rows": "a;b;c\n;;\n1,5;-2;300\n;\n0,25;5;-0,001\n",
    "UTF-16 JSON": json.dumps(MATRIX).encode("utf-16"),
    "JSON Lines": "".join(json.dumps(row) + "\r\n" for row in MATRIX),
    "JSON Lines of records": '{"run":"a","x":1.5,"y":-2,"z":300}\n\n{"y":5,"x":0.25,"run":"b","z":-0.001}',
    "pandas' records": json.dumps([dict(zip("abc", row, strict=True)) for row in MATRIX]),
    "pandas' columns": '{"a":{"0":1.5,"1":0.25},"b":{"0":-2,"1":5},"n":{"0":"x","1":"y"},"c":{"0":300,"1":-0.001}}',
    "pandas' index": '{"0":{"a":1.5,"b":-2,"c":300},"1":{"a":0.25,"b":5,"c":-0.001}}',
    "pandas' table": '{"schema":{"fields":[{"name":"index"}]},"data":[{"index":0,"a":1.5,"b":-2,"c":300},'
    '{"index":1,"a":0.25,"b":5,"c":-0.001}]}',
    "notebook": "Out[3]: array([[1.5, -2, 300],\n [0.25, 5, -0.001]])",
    "trailing separators": CLEAN.replace("\n", ",\n") + ",,,\n",
    "other spellings": "+1.5,\u22122,3D+02\n.25,5.,-1E-3\n",
    "UTF-16": ("a\tb\tc\r\n" + CLEAN.replace(",", "\t")).encode("utf-16"),
    "Latin-1": ("é,b,c\n" + CLEAN).encode("latin-1"),
}


def read(cli, text, name="t.csv", *options, dtype="f64"):
    (cli.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return values_read(cli, name, *options, dtype=dtype)


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_what_the_clean_file_does(cli, form):
    name = "t.json" if str(SAME[form]).startswith(("{", "[{")) else "t.csv"
    assert_same(read(cli, SAME[form], name), {"t": MATRIX})


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("1.5,,300\n,5,\n", GAPS),
        ("1.5\t\t300\n\t5\t\n", GAPS),
        ("1.5,NA,300\n#N/A,5,null\n", GAPS),
        ("1 234,5\n2 345,6\n", [1234.5, 2345.6]),
        ("sum\n1\u00a0234,5\n22,75\n", [1234.5, 22.75]),
        ("12.5\n1 234.5\n", [12.5, 1234.5]),
        ("1 234,5;2,5\n-1\u00a0000\u00a0000;3\n", [[1234.5, 2.5], [-1e6, 3]]),
        ("1\t1 000\n2\t2 500\n", [[1, 1000], [2, 2500]]),
        ("1,5 200,25\n2,5 300,75\n", [[1.5, 200.25], [2.5, 300.75]]),
        ("a,b\n1.5,10%\n2.5,57.3%\n", [[1.5, 0.1], [2.5, 0.573]]),
        ("91,5 %;1\n7 %;2\n", [[0.915, 1], [0.07, 2]]),
        ('x\n1.5\n""\n', [1.5, np.nan]),
        ("id,count\n1,5\n2,\n3,7\n", [[1, 5], [2, np.nan], [3, 7]]),
        ("10,25\n,30\n12,75\n", [[10, 25], [np.nan, 30], [12, 75]]),
        ("name,count\nlayer 1,5\nlayer 2,75\n", [5, 75]),
        ("Layer 3\n1,5\n2,7\n", [[1, 5], [2, 7]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("0,05\n-1,5\n3\n", [0.05, -1.5, 3]),
        ("1.234,5;2\n3;1.000\n", [[1234.5, 2], [3, 1000]]),
        ('"1,234.5",2\n3,"1,000"\n', [[1234.5, 2], [3, 1000]]),
        ("1e999 -1e999 1e-999\n", [np.inf, -np.inf, 0]),
    ],
)
def test_gaps_and_number_styles(cli, text, wanted):
    assert_same(read(cli, text), {"t": wanted})


@pytest.mark.parametrize(
    ("text", "message", "options", "wanted"),
    [
        ("1 234\n5 678\n", "the spaces are ambiguous", ["--separator", ";"], [1234, 5678]),
        ("1 234,5\n2 345,6\n", "spaces separate thousands", ["--separator", "space"], [[1, 234.5], [2, 345.6]]),
        ("1,5\n2,5\n", "the commas are ambiguous", ["--decimal", ","], [1.5, 2.5]),
        ("1,234\t2\n3\t4\n", "'1,234' on line 1 is ambiguous", ["--decimal", "."], [[1234, 2], [3, 4]]),
        ("0,1\n0.5,1.5\n", "the first row is ambiguous", ["--header-rows", 0], [[0, 1], [0.5, 1.5]]),
        ("0,1\n5,6\n7,8\n", "the first row is ambiguous", ["--header-rows", 1], [[5, 6], [7, 8]]),
        (",0.1,0.2\n16,1,2\n32,3,4\n", "the first row is ambiguous", ["--header-rows", 1], [[1, 2], [3, 4]]),
        ("1,x,3\n4,5,6\n7,8,9\n", "line 1 is ambiguous", ["--header-rows", 1], [[4, 5, 6], [7, 8, 9]]),
    ],
)
def test_an_ambiguity_is_named_and_can_be_settled(cli, tmp_path, text, message, options, wanted):
    assert_same(read(cli, text, "t.csv", *options), {"t": wanted})
    assert message in cli.run("list", "t.csv").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5,6\n7,8\n", "line 3 has 2 cells, but the other rows have 3"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("1.5,2\n3,4O\n", "line 2, column 2: '4O' is not a number"),
        ("a,b\n1.5,$10\n2.5,$20\n", "line 2"),
        ("1.5;2\n3,5;4\n", "'1.5' on line 1 has a decimal point, but '3,5' on line 2 a decimal comma"),
        ("#DIV/0!,1,2\n3,4,5\n6,7,8\n", "line 1 is ambiguous"),
        ("a,b\n50%,25%\n1,2\n3,4\n", "line 2 is ambiguous"),
        ("1.5,2.5,3.5,first\n4,5,6\n7,8,9\n", "line 1 is ambiguous"),
        ("1.0e+03 *\n\n1.5 2\n3 4\n", "is a factor"),
        ("a,b\n", "there are no numbers"),
        ("[[1, 2], [3]]", "ragged"),
        ("[[1, 2], 3]", "ragged"),
        ('[1, "two"]', "text"),
        ("[1,5 2,5]", "some numbers are separated by commas"),
        (str(np.zeros((99, 99))), "leaves values out"),
    ],
)
def test_faults_are_refused_with_their_place(cli, tmp_path, text, cause):
    (tmp_path / "t.txt").write_text(text)
    assert cause in cli.error("list", "t.txt")


@pytest.mark.parametrize("shape", [(7,), (4, 3), (2, 3, 30)])
@pytest.mark.parametrize("kind", [float, complex, int, bool])
def test_what_numpy_prints_and_saves(cli, tmp_path, shape, kind):
    dice = np.random.default_rng(0)
    array = dice.integers(-400, 400, shape) / 8
    array = array + 1j * dice.integers(-99, 99, shape) / 4 if kind is complex else array.astype(kind)
    with np.printoptions(threshold=sys.maxsize):
        for text in (str(array), repr(array), repr(array.tolist()), f"x = np.{array!r}"):
            assert_same(read(cli, text, "t.txt", dtype="c128"), {"t": array})
    if array.ndim < 3:
        np.savetxt(tmp_path / "t.txt", array, header="a b")
        assert_same(values_read(cli, "t.txt", dtype="c128"), {"t": array})


@pytest.mark.parametrize(
    ("text", "words"), [("1;2\n;\n3;4\n", "1 empty row, on line 2"), ("1,2\n#5,6\n3,4\n", "Line 2")]
)
def test_a_row_that_is_left_out_is_a_finding(cli, text, words):
    assert_same(read(cli, text), {"t": [[1, 2], [3, 4]]})
    (finding,) = cli.json("check", "t.csv")["findings"]
    assert (finding["kind"], words in finding["message"]) == ("not_checked", True)


def test_json_lines_stack_their_lists_and_leave_gaps_as_nan(cli):
    lines = [{"step": 1, "e": [1, 2, 3], "tags": ["a"]}, {"step": 2, "e": [4, 5, 6], "eval": {"loss": 0.5}}]
    found = read(cli, "\n".join(map(json.dumps, lines)), "t.jsonl")
    assert_same(found, {"e": [[1, 2, 3], [4, 5, 6]], "t": [[1, np.nan], [2, 0.5]]})
    (cli.folder / "t.jsonl").write_text("[1, 2]\n[3]\n")
    assert "in record 2" in cli.error("list", "t.jsonl")
    (cli.folder / "config.json").write_text('{"layers": 2, "rope": {"theta": 10000}}')
    assert "no tensors here" in cli.error("list", "config.json")


def test_a_torch_printout(cli):
    text = """Parameter containing:
tensor([[ 1.5000e+00, -2.0000e+00,  3.0000e+02],
        [ 2.5000e-01,  5.0000e+00, -1.0000e-03]], device='cuda:0', grad_fn=<MulBackward0>)"""
    assert_same(read(cli, text, "t.txt"), {"t": MATRIX})


def test_json_lists_and_dicts_of_them(cli):
    value = {"format": "mine", "a": {"é": GAPS}, "layers": [{"w": [1, None]}, [MATRIX, [1]]], "tags": ["x"], "n": 3}
    wanted = {"a.é": GAPS, "layers.0.w": [1, np.nan], "layers.1.0": MATRIX, "layers.1.1": [1]}
    assert_same(read(cli, json.dumps(value, indent=1), "t.json"), wanted)
    assert cli.json("list", "t.json")["metadata"] == {"format": "mine", "n": "3", "tags": '["x"]'}


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int32, np.complex64])
@pytest.mark.parametrize(("extension", "separator"), [("csv", ","), ("tsv", "\t")])
def test_numpy_and_we_read_back_a_written_table_exactly(app, tmp_path, dtype, extension, separator):
    array = (np.random.default_rng(0).normal(size=(5, 3)) * 99).astype(dtype)
    array[0] = [0, 1, 2]
    if array.dtype.kind != "i":
        array[1] = [np.nan, -np.inf, -0.0]
    np.savez(tmp_path / "a.npz", **{"=SUM(A1)": array})
    app("convert", "a.npz", "-o", f"t.{extension}")
    assert "=" not in (tmp_path / f"t.{extension}").read_text()
    np.testing.assert_array_equal(np.loadtxt(tmp_path / f"t.{extension}", np.complex128, delimiter=separator), array)
    assert_same(values_read(app, f"t.{extension}", dtype="c128"), {"t": array})


@pytest.mark.parametrize(
    "text", [SAME["header"], "1,2.5 # note\n3,4\n", "1.5,2,3\n", "1.5,NA\n3,4\n", "1.5,2\n\n3,4\n"]
)
def test_a_table_with_more_than_we_write_is_not_saved_over(cli, tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert "cannot save over" in cli.error("init", "t.csv", "--init", "normal", "-o", "t.csv")


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_parts_of_complex_values(app, tmp_path, dtype):
    array = (np.random.default_rng(0).normal(size=(4, 6, 2)) @ [1, 1j]).astype(dtype)
    np.save(tmp_path / "z.npy", array)
    wide = array.astype(np.complex128)[1:, ::-2]
    parts = {"magnitude": abs(wide), "phase": np.angle(wide), "real": wide.real, "imaginary": wide.imag}
    for part, wanted in parts.items():
        found = values_read(app, "z.npy", "--view", "[1:, ::-2]", "--part", part)["z"]
        np.testing.assert_allclose(found, wanted, rtol=1e-15)
    assert app.json("stats", "z.npy")["tensors"][0]["max"] == pytest.approx(
        abs(array.astype(np.complex128)).max(), rel=1e-15
    )
