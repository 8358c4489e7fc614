import json
import resource
import struct

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file


def test_a_tensor_of_more_than_2_to_the_32_elements(app, tmp_path):
    rows, columns = 66_000, 66_000
    header = json.dumps({"w": {"dtype": "I8", "shape": [rows, columns], "data_offsets": [0, rows * columns]}}).encode()
    with (tmp_path / "w.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        start = file.tell()
        for (row, column), value in {(3, 5): -100, (65_990, 33_500): 120}.items():
            file.seek(start + row * columns + column)
            file.write(struct.pack("b", value))
        file.truncate(start + rows * columns)

    def limit_memory():
        if app.device == "cpu":
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    (report,) = json.loads(app("stats", "w.safetensors", "--json", preexec_fn=limit_memory))["tensors"]
    count = rows * columns
    assert (report["count"], report["zeros"], report["min"], report["max"]) == (count, count - 2, -100, 120)
    assert report["mean"] == pytest.approx(20 / count)
    words = ["--bare", "--size", "66x66", "--range", "minmax", "-o", "w.png"]
    app("render", "w.safetensors", *words, preexec_fn=limit_memory)
    pixels = np.asarray(Image.open(tmp_path / "w.png").convert("RGB"))
    assert np.argwhere((pixels != pixels[30, 30]).any(axis=2)).tolist() == [[0, 0], [65, 33]]


@pytest.fixture
def pair(tmp_path):
    generator = np.random.default_rng(1)
    a = {f"layer.{i}.weight": generator.normal(size=(300, 256)).astype(np.float32) for i in range(5)}
    b = {name: array.copy() for name, array in a.items()}
    b["layer.0.weight"][[7, 250], [9, 3]] = np.nan
    b["layer.1.weight"][120] = 0
    b["layer.2.weight"] = np.ascontiguousarray(b["layer.2.weight"].T)
    b["layer.4.weight"] = b["layer.4.weight"][generator.permutation(300)]
    b["layer.3.weight"] = b["layer.3.weight"].astype(np.float16)
    save_file(a, tmp_path / "a.safetensors")
    save_file(b, tmp_path / "b.safetensors")
    return b


def rounded(text):
    return json.loads(text, parse_float=lambda number: f"{float(number):.9g}")


@pytest.mark.parametrize(
    "words",
    [
        "stats b.safetensors",
        "stats b.safetensors --view [::-3,5:].T",
        "check b.safetensors",
        "diff a.safetensors b.safetensors",
        "quant b.safetensors --as int4",
        "quant a.safetensors --as q4_0",
        "quant a.safetensors --as q4_k --view .reshape(-1)",
        "quant a.safetensors --as int4 --group 100 --view .reshape(-1)",
        "quant a.safetensors --as int3 --axis 0 --group 32",
        "timeline a.safetensors b.safetensors",
    ],
)
@pytest.mark.usefixtures("pair")
def test_a_small_budget_changes_no_answer(app, words):
    whole, streamed = (app.run(*words.split(), "--json", *more) for more in ([], ["--memory", "8K"]))
    assert whole.returncode == streamed.returncode < 2, streamed.stderr
    assert rounded(streamed.stdout) == rounded(whole.stdout)


@pytest.mark.parametrize("view", ["[:]", "[5:, ::2]", ".T"])
def test_a_small_budget_changes_no_file(app, tmp_path, pair, view):
    app("convert", "b.safetensors", "--view", view, "--memory", "40K", "-o", "c.safetensors")
    for name, array in load_file(tmp_path / "c.safetensors").items():
        np.testing.assert_array_equal(array, eval("array" + view, {"array": pair[name]}))
    for name, more in (("whole.png", []), ("streamed.png", ["--memory", "8K"])):
        app("render", "b.safetensors", "--tensor", "layer.0.*", "--view", view, "--size", "400x200", "-o", name, *more)
    assert (tmp_path / "whole.png").read_bytes() == (tmp_path / "streamed.png").read_bytes()


@pytest.mark.parametrize("size", ["100", "0G", "-1M", "nanG", "2X", "G"])
def test_a_budget_needs_a_size_and_a_unit(cli, size):
    assert "--memory must be a size such as 512M" in cli.error("stats", "w.npy", f"--memory={size}")


@pytest.mark.parametrize(
    "words",
    [
        "init b.safetensors --init normal -o OUT.safetensors",
        "init b.safetensors --init arange --view [::-2,7:].T -o OUT.safetensors",
        "repair b.safetensors --replace-nonfinite 0 --clamp 2 -o OUT.safetensors",
        "convert a.safetensors --dtype q4_k -o OUT.gguf",
        "convert b.npz --dtype f16 -o OUT.safetensors",
        "new --shape 300x200 --init xavier --layout col -o OUT.npy",
    ],
)
def test_a_small_budget_changes_no_edit(app, tmp_path, pair, words):
    np.savez_compressed(tmp_path / "b.npz", **pair)
    app(*words.replace("OUT", "whole").split())
    app(*words.replace("OUT", "streamed").split(), "--memory", "20K")
    (whole,), (streamed,) = tmp_path.glob("whole.*"), tmp_path.glob("streamed.*")
    assert whole.read_bytes() == streamed.read_bytes()


@pytest.mark.parametrize("budget", [[], ["--memory", "4K"]])
def test_every_difference_of_large_integers_counts(app, tmp_path, budget):
    a = np.full(5000, 2**62, np.int64)
    b = a.copy()
    b[::10] += 1
    b[3] += 2**20
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    (report,) = json.loads(app.run("diff", "a.npy", "b.npy", "--json", *budget).stdout)["pairs"]
    assert (report["max_error"], report["max_error_at"]) == (2**20, [3])
    assert report["rel_error"] == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a.astype(np.float64)), rel=1e-12)


def test_permuted_large_integers_are_not_blamed_for_rounding(app, tmp_path):
    generator = np.random.default_rng(2)
    a = generator.integers(2**60, 2**61, (50, 40))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", a[generator.permutation(50)])
    (report,) = json.loads(app.run("diff", "a.npy", "b.npy", "--json").stdout)["pairs"]
    assert (report["verdict"], report["max_error"]) == ("rows_permuted", 0)
