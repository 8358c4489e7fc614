import gguf
import numpy as np
import pytest
from weight_files import BLOCK_TYPES, GGML, assert_same, ggml_accepts, listing, random_blocks, values_read, write_gguf

MATRIX = np.random.default_rng(0).normal(size=(6, 64)).astype(np.float32)


def describe(writer):
    writer.add_array("tokens", [f"t{i}" for i in range(100)])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_float32("epsilon", 1e-5)
    writer.add_bool("flag", True)


def model(path, **options):
    tensors = {"z": MATRIX, "quantized": (gguf.quantize(MATRIX, GGML.Q4_0), GGML.Q4_0), "a": MATRIX[0, :5]}
    write_gguf(path, tensors, describe, **options)
    return tensors | {"quantized": gguf.dequantize(*tensors["quantized"])}


def tensor_bytes(path):
    return {tensor.name: tensor.data.tobytes() for tensor in gguf.GGUFReader(path).tensors}


@pytest.mark.parametrize("view", ["", "[1:, 5:-7:3].T", "[::-1, ::-1].reshape(-1)"])
def test_every_block_type_decodes_as_gguf_does(app, tmp_path, view):
    tensors = {kind.name.lower(): (random_blocks(kind, 5), kind) for kind in BLOCK_TYPES}
    write_gguf(tmp_path / "a.gguf", tensors)
    wanted = {name: eval(f"values{view}", {"values": gguf.dequantize(*pair)}) for name, pair in tensors.items()}
    assert all(tensor["dtype"] == name for name, tensor in listing(app, "a.gguf").items())
    assert_same(values_read(app, "a.gguf", "--view", view), wanted)
    for found in app.json("stats", "a.gguf", "--view", view)["tensors"]:
        values = wanted[found["name"]].astype(np.float64)
        assert (found["min"], found["max"], found["zeros"]) == (values.min(), values.max(), (values == 0).sum())
        assert found["std"] == pytest.approx(values.std(), rel=1e-6)


def test_both_dimension_orders_and_the_metadata_are_listed(cli, tmp_path):
    model(tmp_path / "a.gguf")
    found = listing(cli, "a.gguf")["quantized"]
    assert (found["shape"], found["ne"], found["bytes"]) == ([6, 64], [64, 6], 12 * 18)
    metadata = cli.json("list", "a.gguf")["metadata"]
    assert [metadata[key] for key in ("nested", "epsilon", "flag")] == ["[[1, 2], [3]]", "1e-05", "true"]
    assert metadata["tokens"].endswith('"t7", … 100 in all]')


def test_big_endian_files_are_read_and_stay_so(app, tmp_path):
    blocks = random_blocks(GGML.Q6_K, 3, blocks=1)
    swapped = np.hstack([blocks[:, :208], blocks[:, :207:-1]])
    write_gguf(tmp_path / "a.gguf", {"w": MATRIX, "q": (swapped, GGML.Q6_K)}, endianess=gguf.GGUFEndian.BIG)
    assert_same(values_read(app, "a.gguf"), {"w": MATRIX, "q": gguf.dequantize(blocks, GGML.Q6_K)})
    app("convert", "a.gguf", "-o", "b.gguf")
    assert (tmp_path / "b.gguf").read_bytes() == (tmp_path / "a.gguf").read_bytes()


def test_splits_open_from_any_part_and_save_as_one(cli, tmp_path):
    tensors = {f"w{i}": MATRIX + i for i in range(3)}
    write_gguf(tmp_path / "m.gguf", tensors, split_max_tensors=1)
    assert_same(values_read(cli, tmp_path), tensors)
    cli("convert", "m-00002-of-00003.gguf", "-o", "whole.gguf")
    assert ggml_accepts(tmp_path / "whole.gguf")
    assert_same(values_read(cli, "whole.gguf"), tensors)
    assert "one of several files" in cli.error("convert", "m-00001-of-00003.gguf", "-o", "m-00003-of-00003.gguf")
    (tmp_path / "m-00002-of-00003.gguf").unlink()
    assert "m-00002-of-00003.gguf: the shard is missing" in cli.error("stats", "m-00001-of-00003.gguf")


def test_an_edit_changes_only_the_blocks_that_it_touches(app, tmp_path):
    values = model(tmp_path / "a.gguf")["quantized"]
    app("init", "a.gguf", "--tensor", "quantized", "--view", "[2:5:2, 40]", "--init", "constant", "-o", "b.gguf")
    values[2:5:2, 40] = 1
    before, stored = (tmp_path / "a.gguf").read_bytes(), tensor_bytes(tmp_path / "a.gguf")["quantized"]
    blocks = np.frombuffer(stored, np.uint8).reshape(6, 36).copy()
    blocks[2:5:2, 18:] = gguf.quantize(values[2:5:2, 32:], GGML.Q4_0)
    assert blocks.tobytes() != stored
    assert (tmp_path / "b.gguf").read_bytes() == before.replace(stored, blocks.tobytes())


@pytest.mark.parametrize("kind", [GGML.Q4_0, GGML.Q4_1, GGML.Q5_0, GGML.Q5_1, GGML.Q8_0])
def test_quantizing_gives_the_bytes_of_the_python_package(app, tmp_path, kind):
    np.savez(tmp_path / "a.npz", w=MATRIX, bias=MATRIX[0], odd=MATRIX[:, :5], mask=MATRIX > 0)
    app("convert", "a.npz", "--dtype", kind.name.lower(), "-o", "a.gguf")
    assert ggml_accepts(tmp_path / "a.gguf")
    wanted = {"w": gguf.quantize(MATRIX, kind), "bias": MATRIX[0], "odd": MATRIX[:, :5], "mask": MATRIX > 0}
    assert tensor_bytes(tmp_path / "a.gguf") == {name: array.tobytes() for name, array in wanted.items()}


def test_other_formats_get_the_values(app, tmp_path):
    wanted = model(tmp_path / "a.gguf")
    for name in ("b.safetensors", "b.json"):
        assert "saved 1 tensor of type q4_0 as f32" in app.run("convert", "a.gguf", "-o", name).stderr
        assert_same(values_read(app, name), wanted)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--shape 2x33 --init normal --dtype q4_0 -o a.gguf", "a multiple of 32"),
        ("--shape 2x256 --init constant --scale nan --dtype iq2_xs -o a.gguf", "cannot be quantized"),
        ("--shape 2x32 --init normal --dtype q4_0 -o a.npy", "only .gguf"),
        ("--shape 2x32 --init normal --dtype q8_1 -o a.gguf", "no quantizer"),
        ("--shape 1x1x1x1x1 --init normal -o a.gguf", "up to 4 axes"),
        (f"--shape 1 --init normal -o {'n' * 64}.gguf", "up to 63 bytes"),
    ],
)
def test_what_gguf_cannot_hold_is_refused(cli, tmp_path, arguments, cause):
    assert cause in cli.error("new", *arguments.split())
    assert not list(tmp_path.iterdir())


def test_an_unknown_type_does_not_hide_the_rest(cli, tmp_path):
    write_gguf(tmp_path / "a.gguf", {"new": np.zeros(3, np.float64), "old": MATRIX})
    data = (tmp_path / "a.gguf").read_bytes()
    (tmp_path / "a.gguf").write_bytes(data.replace(b"\x1c\0\0\0", b"\x63\0\0\0", 1))
    assert "skipped 'new': ggml type 99" in cli.run("list", "a.gguf").stderr
    assert_same(values_read(cli, "a.gguf"), {"old": MATRIX})
