import json
import zipfile

import numpy as np
import pytest
import safetensors
from arrays import NUMPY_TYPES, TYPES, any_bits, packed, same_bits, write_typed
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_every_safetensors_type_decodes_as_ml_dtypes_does(app, tmp_path):
    arrays = {name: any_bits(name, (64, 36)) for name in TYPES if name != "c64"}
    write_typed(tmp_path / "in.safetensors", arrays)
    app("convert", "in.safetensors", "-o", "out.npz", "--dtype", "f64")
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")[name], array.astype(np.float64), name)
    listed = {t["name"]: (t["dtype"], t["bytes"]) for t in app.json("list", "in.safetensors")["tensors"]}
    assert listed == {name: (name, len(packed(name, array))) for name, array in arrays.items()}


@pytest.mark.parametrize("name", [name for name in TYPES if name[0] == "f" or name == "bf16"])
def test_narrowing_rounds_as_ml_dtypes_does(cli, tmp_path, name):
    # Every half, which includes each narrower type's ties, and any f32.
    values = np.concatenate([np.arange(2**16, dtype=np.uint16).view(np.float16), any_bits("f32", 2**16)])
    values = values[~np.isnan(values) & ((name != "f8_e8m0") | (values > 1e-37))]
    values = values[: len(values) // 8 * 8]
    np.save(tmp_path / "in.npy", values)
    cli("convert", "in.npy", "-o", "out.safetensors", "--dtype", name)
    [(_, saved)] = safetensors.deserialize((tmp_path / "out.safetensors").read_bytes())
    assert saved["dtype"] == TYPES[name][1]
    assert bytes(saved["data"]) == packed(name, values.astype(TYPES[name][0]))


def test_the_libraries_read_back_what_they_wrote(cli, tmp_path):
    arrays = {name: any_bits(name, (3, 5, 2)) for name in NUMPY_TYPES}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((4, 0), np.int8), 'a/"b" é%s': np.arange(3)}
    save_file(arrays, tmp_path / "a.safetensors", {"format": "pt"})
    for source, target in [
        ("a.safetensors", "b.npz"),
        ("b.npz", "c.safetensors"),
        ("a.safetensors", "d.json"),
        ("d.json", "e.safetensors"),
    ]:
        cli("convert", source, "-o", target)
    for loaded in (
        np.load(tmp_path / "b.npz"),
        load_file(tmp_path / "c.safetensors"),
        load_file(tmp_path / "e.safetensors"),
    ):
        assert set(loaded) == set(arrays)
        assert all(same_bits(loaded[name], array) for name, array in arrays.items())
    with safetensors.safe_open(tmp_path / "e.safetensors", "np") as file:
        assert file.metadata() == {"format": "pt"}
    assert zipfile.ZipFile(tmp_path / "b.npz").testzip() is None


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_byte_orders_and_layouts(app, tmp_path, save):
    base = np.arange(24).reshape(2, 3, 4) * 3 - 7
    arrays = {
        f"{end}{code}{order}": base.astype(end + code, order)
        for end in "<>"
        for code in ("i2", "f8", "c8")
        for order in "CF"
    }
    arrays["several_chunks"] = np.arange(3_000_001, dtype=">i4")
    save(tmp_path / "in.npz", **arrays)
    app("convert", "in.npz", "-o", "out.npz")
    for name, array in arrays.items():
        loaded = np.load(tmp_path / "out.npz")[name]
        np.testing.assert_array_equal(loaded, array)
        assert loaded.strides == array.strides


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_lone_array_takes_the_files_stem_whatever_its_extension(cli, tmp_path, version):
    with open(tmp_path / "weights.bin", "wb") as file:
        np.lib.format.write_array(file, np.zeros((2, 3), np.float16, "F"), version)
    listing = cli.json("list", "weights.bin")
    assert listing["format"] == "npy"
    assert listing["tensors"] == [{"name": "weights", "dtype": "f16", "shape": [2, 3], "strides": [1, 2], "bytes": 12}]


def test_skipped_members_are_named_and_never_overwritten(cli, tmp_path):
    np.savez(tmp_path / "mixed.npz", w=np.ones(2), labels=np.array(["cat"]))
    before = (tmp_path / "mixed.npz").read_bytes()
    assert "skipped 'labels.npy'" in cli.run("list", "mixed.npz").stderr
    assert "would lose" in cli.error("init", "mixed.npz", "--init", "normal", "-o", "mixed.npz")
    assert (tmp_path / "mixed.npz").read_bytes() == before


@pytest.fixture
def shards(tmp_path):
    (tmp_path / "model").mkdir()
    homes = {f"h.{layer}.w": f"model-0000{part}-of-00003.safetensors" for part, layer in [(1, 10), (2, 2), (3, 1)]}
    for name, home in homes.items():
        save_file({name: np.full(2, float(name.split(".")[1]))}, tmp_path / "model" / home)
    (tmp_path / "model/model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return tmp_path / "model"


def test_shards_open_by_folder_or_index_in_natural_order(cli, shards):
    def means(path):
        return [(t["name"], t["mean"]) for t in cli.json("stats", path)["tensors"]]

    expected = [("h.1.w", 1), ("h.2.w", 2), ("h.10.w", 10)]
    assert means("model") == means("model/model.safetensors.index.json") == expected
    (shards / "model.safetensors.index.json").unlink()
    assert means("model/") == expected


def test_a_missing_shard_is_named(cli, shards):
    (shards / "model-00002-of-00003.safetensors").unlink()
    assert "model-00002-of-00003.safetensors: the shard is missing" in cli.error("stats", "model")
    (shards / "model.safetensors.index.json").unlink()
    assert "model-00002-of-00003.safetensors: the shard is missing" in cli.error("stats", "model")


def test_listing_reads_only_the_header(cli, tmp_path):
    with open(tmp_path / "huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (2**19, 2**19)})
        file.truncate(file.tell() + 2**40)
    assert cli.json("list", "huge.npy")["tensors"][0]["bytes"] == 2**40
    (tmp_path / "huge.npy").unlink()


def test_a_second_array_in_a_npy_file_is_never_overwritten(cli, tmp_path):
    with open(tmp_path / "two.npy", "wb") as file:
        np.save(file, np.ones(2))
        np.save(file, np.ones(3))
    assert "would lose" in cli.error("init", "two.npy", "--init", "normal", "-o", "two.npy")


@pytest.mark.parametrize(("name", "misfits"), [("f16", 1), ("i8", 3), ("u32", 2), ("f4_e2m1", 3), ("f32", 0)])
def test_values_that_do_not_fit_are_counted(cli, tmp_path, name, misfits):
    np.save(tmp_path / "in.npy", np.float64([0.3, 200, 70000, np.nan, -2, 5]))
    note = cli.run("convert", "in.npy", "-o", "out.json", "--dtype", name).stderr
    assert f"tensor 'in': {misfits} value" in note if misfits else note == ""
