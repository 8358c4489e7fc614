import json
from pathlib import Path

import msgpack
import numpy as np
import pytest
import safetensors
from arrays import TYPES, any_bits, initialized, packed, same_bits, write_typed
from networks import read, write
from program import strict_json

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize(("middle", "encoding"), [("m.json", "values"), ("m.json", "bytes"), ("m.msgpack", "bytes")])
def test_every_bit_of_every_type_survives(app, tmp_path, middle, encoding):
    arrays = {name: any_bits(name, (9, 8, 128)) for name in TYPES}
    arrays["f16"] = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    arrays["f64"][0, 0, :5] = [np.nan, -np.nan, np.inf, -np.inf, -0.0]
    write_typed(tmp_path / "in.safetensors", arrays)
    app("convert", "in.safetensors", "-o", middle, "--encoding", encoding)
    app("convert", middle, "-o", "out.safetensors")
    saved = dict(safetensors.deserialize((tmp_path / "out.safetensors").read_bytes()))
    assert {name: bytes(t["data"]) for name, t in saved.items()} == {
        name: packed(name, a) for name, a in arrays.items()
    }
    parse = strict_json if middle.endswith("json") else msgpack.unpackb
    assert len(parse((tmp_path / middle).read_bytes())["tensors"]) == len(TYPES)


def test_values_are_what_a_script_would_expect(cli, tmp_path):
    arrays = {
        "f": np.float32([[0.1, -0.0, 3e38], [np.nan, -np.inf, 16777216]]).T,
        "i": np.uint64([2**64 - 1]),
        "s": np.bool_(True),
    }
    np.savez(tmp_path / "in.npz", **arrays)
    cli("convert", "in.npz", "-o", "out.json")
    document = strict_json((tmp_path / "out.json").read_text())
    assert (document["format"], document["version"]) == ("tensorloupe", 1)
    floats, integers, scalar = document["tensors"]
    assert floats == {
        "name": "f",
        "dtype": "f32",
        "shape": [3, 2],
        "layout": "col",
        "values": [[0.1, "nan"], [0, "-inf"], [3e38, 16777216]],
    }
    assert same_bits(np.array(floats["values"], dtype=object).astype(np.float32), arrays["f"])
    assert (integers["values"], scalar["values"]) == ([2**64 - 1], True)


@pytest.mark.parametrize("encoding", ["values", "bytes"])
def test_layout_survives(app, tmp_path, encoding):
    array = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    np.save(tmp_path / "in.npy", array)
    app("convert", "in.npy", "--view", "[:, 1:].T", "-o", "m.json", "--encoding", encoding)
    app("convert", "m.json", "-o", "out.npy")
    loaded = np.load(tmp_path / "out.npy")
    assert same_bits(loaded, array[:, 1:].T)
    assert loaded.flags.f_contiguous
    if encoding == "bytes":
        data = json.loads((tmp_path / "m.json").read_text())["tensors"][0]["data"]
        assert data == {"bytes": list(array[:, 1:].T.tobytes("F")), "subtype": None}


@pytest.mark.parametrize("fixture", ["version-1.json", "version-1.msgpack"])
def test_version_1_opens_whole(cli, tmp_path, fixture):
    cli("convert", FIXTURES / fixture, "-o", "out.npz")
    loaded = np.load(tmp_path / "out.npz")
    expected = {
        "weight": np.float32([[0.1, -2, 3e-8], [4, 5.5, 6]]),
        "specials": np.uint32([0x7FC00000, 0xFFC00000, 0x7F800001, 0x7F800000, 0xFF800000, 0x80000000]).view(
            np.float32
        ),
        "ids": np.int64([-(2**63), 2**53 + 1]),
        "mask": np.bool_(True),
        "empty": np.zeros((0, 3), np.uint8),
        "phase": np.complex64([1 - 2j]),
        "halves": np.float16([[1, 3], [-2, 4]]),
    }
    assert set(loaded) == set(expected)
    assert all(same_bits(loaded[name], array) for name, array in expected.items())
    assert loaded["weight"].flags.f_contiguous
    assert cli.json("list", FIXTURES / fixture)["metadata"] == {"author": "a fixture"}


def test_other_tools_may_reformat_and_reorder(cli, tmp_path):
    document = json.loads((FIXTURES / "version-1.json").read_text())
    text = json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "in.json").write_bytes(text.encode("utf-8-sig"))
    cli("convert", "in.json", "-o", "a.msgpack")
    cli("convert", FIXTURES / "version-1.json", "-o", "b.msgpack")
    assert (tmp_path / "a.msgpack").read_bytes() == (tmp_path / "b.msgpack").read_bytes()


def test_init_keeps_our_other_keys_and_encodings(cli, tmp_path):
    document = json.loads((FIXTURES / "version-1.json").read_text())
    document |= {"note": {"bytes": [1000], "deep": [1.5, None]}, "sizes": {"bytes": [1024]}, "metadata": {"step": 3}}
    document["tensors"][0]["unit"] = "volt"
    (tmp_path / "in.json").write_text(json.dumps(document))
    cli("init", "in.json", "--tensor", "ids", "--init", "arange", "-o", "in.json")
    next(t for t in document["tensors"] if t["name"] == "ids")["values"] = [0, 1]
    document["tensors"].sort(key=lambda t: t["name"])
    assert json.loads((tmp_path / "in.json").read_text()) == document


@pytest.mark.parametrize("extension", ["json", "msgpack"])
def test_tiny_cuda_nn_keeps_its_dialect(app, tmp_path, extension):
    params = np.arange(400, dtype=np.float16)
    optimizer = {
        "current_step": 70000,
        "base_learning_rate": 0.01,
        "nested": [{"first_moments_binary": b"\1\2\3\4"}, -300],
    }
    trainer = {"n_params": 400, "optimizer": optimizer, "params_binary": params.tobytes(), "params_type": "__half"}
    source = tmp_path / f"net.{extension}"
    write(source, trainer)
    assert app.json("list", source)["tensors"] == [
        {"name": "params", "dtype": "f16", "shape": [400], "strides": [1], "bytes": 800},
        {"name": "optimizer.nested.0.first_moments", "dtype": "f32", "shape": [1], "strides": [1], "bytes": 4},
    ]

    app("init", source, "--view", "[16:48].reshape(4, 8)", "--init", "xavier", "-o", source)
    params[16:48] = initialized("xavier", (4, 8), 1337).ravel()
    assert read(source) == trainer | {"params_binary": params.tobytes()}

    app("convert", source, "-o", "ours.json")
    assert json.loads((tmp_path / "ours.json").read_text())["format"] == "tensorloupe"


def test_old_tiny_cuda_nn_files_do_not_name_their_type(cli, tmp_path):
    (tmp_path / "old.msgpack").write_bytes(msgpack.packb({"n_params": 1, "params_binary": {"bytes": [0, 0, 128, 63]}}))
    assert cli.json("stats", "old.msgpack")["tensors"][0]["mean"] == 1


def test_tensors_become_one_tiny_cuda_nn_blob(cli, tmp_path):
    np.savez(tmp_path / "in.npz", a=np.float64([[1], [-2]]), b=np.float64([]), c=np.float64([0.5]))
    assert "all as f16" in cli.error("convert", "in.npz", "-o", "out.msgpack", "--format", "tcnn")
    cli("convert", "in.npz", "-o", "out.msgpack", "--format", "tcnn", "--dtype", "f16")
    expected = {"n_params": 3, "params_binary": np.float16([1, -2, 0.5]).tobytes(), "params_type": "__half"}
    assert (tmp_path / "out.msgpack").read_bytes() == msgpack.packb(expected)


@pytest.mark.parametrize("change", [["--view", "[::-1]"], ["--view", "[:1]"]])
def test_optimizer_state_that_no_longer_fits_is_left_out(cli, tmp_path, change):
    trainer = {
        "loss": 1,
        "optimizer": {"weights_ema_binary": bytes(4)},
        "params_binary": bytes(4),
        "params_type": "__half",
    }
    write(tmp_path / "in.json", trainer)
    assert "optimizer" in cli.run("convert", "in.json", "-o", "out.json", "--format", "tcnn", *change).stderr
    assert set(json.loads((tmp_path / "out.json").read_text())) == {"loss", "n_params", "params_binary", "params_type"}


def test_nested_empty_lists_are_an_empty_tensor(cli, tmp_path):
    tensor = {"name": "w", "dtype": "f32", "shape": [3, 0], "values": np.zeros((3, 0)).tolist()}
    (tmp_path / "in.json").write_text(json.dumps({"format": "tensorloupe", "version": 1, "tensors": [tensor]}))
    assert cli.json("stats", "in.json")["tensors"][0]["count"] == 0
