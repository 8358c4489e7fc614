import json
import shutil
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from arrays import any_bits, same_bits, write_typed
from tvm_arrays import ARRAYS

FIXTURES = Path(__file__).parent.parent / "fixtures/tvm"


def values_in(app, path, *options):
    app("convert", path, "-o", "values.npz", "--dtype", "f64", *options)
    return dict(np.load(app.folder / "values.npz"))


def array_record(code, bits, lanes, shape, data, device=1):
    header = struct.pack("<QQiiiBBH", 0xDD5E40F096B4A13F, 0, device, 0, len(shape), code, bits, lanes)
    return header + struct.pack(f"<{len(shape) + 1}q", *shape, len(data)) + data


def params_file(records):
    names = b"".join(struct.pack("<Q", len(name)) + name.encode() for name in records)
    count = struct.pack("<Q", len(records))
    return struct.pack("<QQ", 0xF7E58D4F05049CB7, 0) + count + names + count + b"".join(records.values())


@pytest.mark.parametrize("path", ["model.params", "raw", "f32-to-bf16", "raw/tensor-cache.json"])
def test_reads_what_tvm_wrote(app, path):
    listed = {tensor["name"]: tensor["dtype"] for tensor in app.json("list", FIXTURES / path)["tensors"]}
    assert listed == {name: name for name in ARRAYS}
    expected = ARRAYS | ({"f32": ARRAYS["f32"].astype(ml_dtypes.bfloat16)} if "bf16" in path else {})
    for name, values in values_in(app, FIXTURES / path).items():
        assert same_bits(values.astype(np.float64), expected[name].astype(np.float64)), name


def test_writes_the_bytes_that_tvm_does(app, tmp_path):
    np.save(tmp_path / "f32.npy", np.asfortranarray(ARRAYS["f32"]))
    app("convert", "f32.npy", "-o", "f32.tvm")
    assert (tmp_path / "f32.tvm").read_bytes() == (FIXTURES / "f32.tvm").read_bytes()
    assert same_bits(values_in(app, "f32.tvm")["f32"], ARRAYS["f32"].astype(np.float64))

    app("convert", FIXTURES / "model.params", "-o", "again.params")
    ours, theirs = (
        (folder / name).read_bytes() for folder, name in ((tmp_path, "again.params"), (FIXTURES, "model.params"))
    )
    magic = struct.pack("<Q", 0xDD5E40F096B4A13F)
    assert len(ours) == len(theirs)
    assert sorted(ours.split(magic)[1:]) == sorted(theirs.split(magic)[1:])  # TVM's order is that of a hash table.


def test_tvm_loads_what_we_write(cli, tmp_path):
    tvm = pytest.importorskip("tvm", reason="apache-tvm is not installed")
    arrays = {name: any_bits(name, [(4, 3), (), (2, 0), (2, 1, 5)][i % 4], i) for i, name in enumerate(ARRAYS)}
    write_typed(tmp_path / "in.safetensors", arrays)
    cli("convert", "in.safetensors", "--view", ".T", "-o", "out.params")
    loaded = tvm.runtime.load_param_dict_from_file(str(tmp_path / "out.params"))
    assert set(loaded) == set(arrays)
    for name, array in arrays.items():
        assert same_bits(loaded[name].numpy(), array.T), name


@pytest.mark.parametrize(("code", "kind"), [(7, "e3m4"), (8, "e4m3"), (9, "e4m3b11fnuz")])
def test_the_rarer_8_bit_floats_match_ml_dtypes(app, tmp_path, code, kind):
    dtype = getattr(ml_dtypes, f"float8_{kind}")
    codes = np.arange(256, dtype=np.uint8)
    (tmp_path / "all.tvm").write_bytes(array_record(code, 8, 1, [256], codes.tobytes()))
    np.testing.assert_array_equal(values_in(app, "all.tvm")["all"], codes.view(dtype).astype(np.float64))

    wide = np.float32(np.random.default_rng(code).normal(size=4000) * np.logspace(-4, 2.6, 4000))
    np.save(tmp_path / "wide.npy", wide)
    app("convert", "wide.npy", "--dtype", app.json("list", "all.tvm")["tensors"][0]["dtype"], "-o", "narrow.tvm")
    np.testing.assert_array_equal(values_in(app, "narrow.tvm")["narrow"], wide.astype(dtype).astype(np.float64))
    assert "safetensors has no type" in app.error("convert", "all.tvm", "-o", "out.safetensors")


def test_older_codes_and_types_that_tvm_saves_wrongly(cli, tmp_path):
    records = {
        "old_bool": array_record(1, 1, 1, [2], b"\1\0"),
        "old_fp8": array_record(6, 8, 1, [2], b"\x38\xc0"),
        "cut_lanes": array_record(2, 32, 4, [2], bytes(8)),
        "nibbles": array_record(17, 4, 2, [2], b"\x12\x34"),
        "custom": array_record(130, 16, 1, [1], bytes(2)),
        "whole_lanes": array_record(1, 8, 2, [2], bytes([1, 2, 3, 4])),
    }
    (tmp_path / "old.params").write_bytes(params_file(records))
    notes = cli.run("list", "old.params").stderr
    assert all(words in notes for words in ("f8_e4m3", "cut_lanes", "nibbles", "custom"))
    assert values_in(cli, "old.params", "--tensor", "old_fp8", "--as-dtype", "f8_e4m3")["old_fp8"].tolist() == [1, -2]
    values = values_in(cli, "old.params")
    assert (values["old_bool"].tolist(), values["whole_lanes"].tolist()) == ([1, 0], [[1, 2], [3, 4]])
    assert "would lose" in cli.error(
        "init", "old.params", "--tensor", "old_bool", "--init", "xavier", "-o", "old.params"
    )


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (array_record(2, 32, 1, [2], bytes(8), device=2), "device type"),
        (array_record(2, 32, 1, [3], bytes(8)), "takes 12 bytes"),
        (array_record(2, 32, 1, [-1], b""), "negative"),
        (array_record(2, 32, 1, [1] * 40, bytes(4)), "40 axes"),
        (params_file({})[:16] + struct.pack("<Q", 2**63), "number of names"),
        (params_file({"a": bytes(60)}), "no array begins"),
    ],
)
def test_damage_is_named(cli, tmp_path, contents, words):
    (tmp_path / "bad.params").write_bytes(contents)
    assert words in cli.error("list", "bad.params")


def test_every_cut_is_an_error(cli, tmp_path):
    whole = (FIXTURES / "model.params").read_bytes()
    for length in range(8, len(whole), 37):
        (tmp_path / "cut.params").write_bytes(whole[:length])
        assert "unfinished" in cli.error("stats", "cut.params")


def test_damaged_caches(cli, tmp_path):
    cache = shutil.copytree(FIXTURES / "raw", tmp_path / "cache")
    manifest = (cache / "tensor-cache.json").rename(cache / "ndarray-cache.json")
    assert cli.json("list", cache)["metadata"] == {"ParamSize": str(len(ARRAYS))}
    original = manifest.read_text()
    for change, words in [
        (lambda shard: shard.update(dataPath="../params_shard_0.bin"), "outside the model's folder"),
        (lambda shard: shard.update(dataPath="gone.bin"), "gone.bin"),
        (lambda shard: shard.update(nbytes=1), "the manifest says 1"),
        (lambda shard: shard["records"][0].update(byteOffset=2**62), "lacks"),
        (lambda shard: shard["records"][0].update(shape=[2**40]), "nbytes"),
    ]:
        changed = json.loads(original)
        change(changed["records"][0])
        manifest.write_text(json.dumps(changed))
        assert words in cli.error("stats", cache)
