"""HDF5, Flax, and NumPy's compound files."""

import shutil
import zipfile

import h5py
import msgpack
import numpy as np
import pytest
import scipy.sparse
from models import noise
from weight_files import TORCH_FIXTURES, assert_same, listing, values_read

MATRIX = noise(70, 90)


@pytest.mark.parametrize("memory", ["1G", "1K"])
def test_hdf5_in_every_layout(app, tmp_path, memory):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for code in ("<f2", ">f4", "<f8", "i1", ">u2", "<i8", "?"):
            file[f"plain/{code[-2:]}"] = abs(MATRIX * 999).astype(code)
            file.create_dataset(
                f"zipped/{code[-2:]}", data=file[f"plain/{code[-2:]}"], chunks=(16, 33), compression="gzip"
            )
        file.create_dataset("shuffled", data=noise(5, 6, 70), shuffle=True, fletcher32=True)
        file.create_dataset("sparse", (50, 50), "f4", chunks=(10, 10), fillvalue=7)[12] = 1
        file["scalar"], file["empty"], file["plain/loop"] = 2.5, np.zeros((0, 3)), file["plain"]
        right = {}
        file.visititems(lambda name, item: right.update({name: item[()]} if isinstance(item, h5py.Dataset) else {}))
    assert_same(values_read(app, "m.h5", "--memory", memory), right)


def test_hdf5_names_what_it_does_not_follow_and_opens_what_is_whole(cli, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = MATRIX
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["link"], file["soft"] = h5py.ExternalLink("other.h5", "secret"), h5py.SoftLink("/link")
        file.create_dataset("raw", (4,), "u1", external=[("other.h5", 0, 4)])
        layout = h5py.VirtualLayout(MATRIX.shape, "f4")
        layout[:] = h5py.VirtualSource("other.h5", "secret", MATRIX.shape)
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("lzf", data=MATRIX, compression="lzf")
        file["text"], file["z"], file["a"], file["b"] = "words", np.complex64([1 + 2j]), MATRIX, MATRIX
    done = cli.run("list", "m.h5")
    assert list(listing(cli, "m.h5")) == ["a", "b", "z"]
    assert (done.stderr.count("not followed"), "'lzf'" in done.stderr, "strings" in done.stderr) == (3, True, True)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["a"], file["b"] = MATRIX, MATRIX
        end = file["b"].id.get_offset() + 100
    (tmp_path / "cut.h5").write_bytes((tmp_path / "m.h5").read_bytes()[:end])
    assert_same(values_read(cli, "cut.h5", "--tensor", "a"), {"a": MATRIX})
    assert "ends too soon" in cli.error("stats", "cut.h5", "--tensor", "b")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_keras_layer_that_was_not_saved_is_a_finding(cli, tmp_path, method):
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        file["layers/dense/vars/0"] = MATRIX
        for layer in ("dropout_1", "add_2", "my_block"):
            file.create_group(f"layers/{layer}/vars")
    with zipfile.ZipFile(tmp_path / "m.keras", "w", method) as archive:
        archive.write(tmp_path / "model.weights.h5", "model.weights.h5")
    assert_same(values_read(cli, "m.keras"), {"layers/dense/vars/0": MATRIX})
    report = cli.run("check", "m.keras").stdout
    assert ("'layers/my_block' has no saved weights" in report, "dropout" in report, "add_2" in report) == (
        True,
        False,
        False,
    )


def test_a_cut_flax_file_keeps_its_whole_arrays(cli, tmp_path):
    array = msgpack.ExtType(1, msgpack.packb((MATRIX.shape, "float32", MATRIX.tobytes())))
    (tmp_path / "checkpoint_100").write_bytes(msgpack.packb({"a": {"w": array}, "b": array})[:-50])
    assert_same(values_read(cli, "checkpoint_100", "--tensor", "*"), {"a.w": MATRIX})
    assert "--tensor '*'" in cli.error("stats", "checkpoint_100")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_pickled_dicts_and_records(app, tmp_path, save):
    fields = [("flag", "?"), ("shape", ">f4", (2, 3)), ("name", "U3"), ("inner", [("x", "<f8"), ("y", ">i2")])]
    records = np.zeros((4, 5), fields, order="F")
    records["shape"], records["inner"]["x"], records["inner"]["y"] = noise(4, 5, 2, 3), noise(4, 5), np.arange(5) - 300
    parts = {"flag": records["flag"], "shape": records["shape"]} | {f"inner.{n}": records["inner"][n] for n in "xy"}
    nested, arrays = {"fc": [MATRIX, MATRIX[0]], "rate": 0.1}, {"fc.0": MATRIX, "fc.1": MATRIX[0]}
    for name, value, right in (("r", records, parts), ("d", nested, arrays)):
        np.save(tmp_path / name, value)
        assert_same(values_read(app, f"{name}.npy"), right)
        save(tmp_path / name, p=value)
        assert_same(values_read(app, f"{name}.npz"), {f"p.{key}": each for key, each in right.items()})
        assert "would lose" in app.error("convert", f"{name}.npz", "-o", f"{name}.npz")


@pytest.mark.parametrize("layout", ["csr_array", "csc_matrix", "coo_array"])
def test_scipy_sparse(cli, tmp_path, layout):
    dense = np.where(MATRIX > 0.02, MATRIX, 0)
    scipy.sparse.save_npz(tmp_path / "m.npz", getattr(scipy.sparse, layout)(dense))
    assert_same(values_read(cli, "m.npz"), {"matrix": dense})


def test_runs_in_these_formats_have_steps_and_a_rank_keeps_its_mesh(cli, tmp_path):
    (tmp_path / "flax").mkdir()
    for step in (1, 2):
        array = msgpack.ExtType(1, msgpack.packb((MATRIX.shape, "float32", (step * MATRIX).tobytes())))
        (tmp_path / f"flax/checkpoint_{step}").write_bytes(msgpack.packb({"w": array}))
        shutil.copytree(TORCH_FIXTURES / "distributed", tmp_path / f"fsdp/checkpoint-{step}/pytorch_model_fsdp_0")
    assert [len(cli.json("timeline", run)["steps"]) for run in ("flax", "fsdp")] == [2, 2]
    shutil.copy(TORCH_FIXTURES / "rank.pt", tmp_path)
    assert "would lose" in cli.error("edit", "rank.pt", "--rename", "rows=a", "-o", "rank.pt")


def test_new_values_go_back_into_hdf5(cli, tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["a"], file["b"] = MATRIX, MATRIX
    cli("edit", "m.h5", "--set", "a=x * 2", "-o", "m.h5")
    cli("init", "m.h5", "--tensor", "b", "--init", "constant", "--scale", "0", "-o", "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        assert_same({name: item[()] for name, item in file.items()}, {"a": 2 * MATRIX, "b": 0 * MATRIX})
