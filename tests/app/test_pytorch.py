import collections
import functools
import os
import pickle
import resource
import shutil
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file
from weight_files import TORCH_FIXTURES, assert_same, listing, values_read


def expected(name):
    with np.load(TORCH_FIXTURES / f"{name}.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", ["checkpoint", "legacy", "protocol5", "views", "kinds", "module", "scripted"])
def test_values_are_those_of_torch(app, name):
    assert_same(values_read(app, TORCH_FIXTURES / f"{name}.pt", dtype="c128"), expected(name))


@pytest.mark.parametrize("path", ["shards", "shards/pytorch_model.bin.index.json"])
def test_shards(cli, path):
    assert_same(values_read(cli, TORCH_FIXTURES / path), expected("shards"))


def test_strides_offsets_and_sharing_are_kept(cli):
    tensors = listing(cli, TORCH_FIXTURES / "views.pt")
    places = {name: (tensor["strides"], tensor.get("offset", 0)) for name, tensor in tensors.items() if name != "none"}
    assert places == {"base": ([8, 1], 0), "turned": ([1, 8], 0), "part": ([16, 1], 10), "row": ([0, 1], 24)}
    assert {tensor.get("shares_storage_with") for tensor in tensors.values()} == {None, "base"}


def test_an_edit_shows_in_every_view_of_the_storage(app, tmp_path):
    app("init", TORCH_FIXTURES / "views.pt", "--tensor", "part", "--init", "constant", "-o", "out.safetensors")
    base = expected("views")["base"]
    base[1::2, 2:5] = 1
    np.testing.assert_array_equal(load_file(tmp_path / "out.safetensors")["turned"], base.T)


def test_optimizer_state_is_labelled_only_where_that_is_settled(cli):
    tensors = listing(cli, TORCH_FIXTURES / "checkpoint.pt")
    labels = [tensors[f"optimizer.state.{i}.exp_avg"].get("label") for i in range(4)]
    assert labels == ["for model.conv.weight", "for model.a.weight", "for model.b.weight", None]


def test_other_values_are_metadata(cli):
    metadata = cli.json("list", TORCH_FIXTURES / "checkpoint.pt")["metadata"]
    wanted = {"epoch": "7", "loss": "0.5", "arguments.sizes": "[1, 2]", "optimizer.param_groups.0.lr": "0.25"}
    assert {key: metadata[key] for key in wanted} == wanted


def rezipped(source, target, change=lambda name, data: data, **options):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", **options) as new:
        for name in old.namelist():
            with new.open(name, "w", force_zip64=True) as member:
                member.write(change(name, old.read(name)))


def test_an_archive_that_was_zipped_again(cli, tmp_path):
    rezipped(TORCH_FIXTURES / "checkpoint.pt", tmp_path / "a.pt", compression=zipfile.ZIP_DEFLATED)
    assert_same(values_read(cli, "a.pt"), expected("checkpoint"))


def test_big_endian_storages_from_any_device(cli, tmp_path):
    def change(name, data):
        if "/data/" in name:
            return np.frombuffer(data, "<f4").astype(">f4").tobytes()
        return b"big" if name.endswith("byteorder") else data.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:3")

    rezipped(TORCH_FIXTURES / "views.pt", tmp_path / "a.pt", change)
    assert_same(values_read(cli, "a.pt"), expected("views"))


def test_members_beyond_4_gib(cli, tmp_path):
    with (tmp_path / "a.pt").open("w+b") as file, zipfile.ZipFile(TORCH_FIXTURES / "views.pt") as old:
        file.write(b"PK\3\4")
        file.seek(5 << 30)  # A hole, so it takes no disk.
        with zipfile.ZipFile(file, "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name))
    assert_same(values_read(cli, "a.pt"), expected("views"))


def test_an_unsupported_tensor_does_not_hide_the_rest(cli):
    done = cli.run("list", TORCH_FIXTURES / "meta.pt")
    assert "skipped 'empty': it was on the meta device" in done.stderr
    assert list(listing(cli, TORCH_FIXTURES / "meta.pt")) == ["weight"]


def test_a_module_shows_its_packed_weights_and_notes_what_it_leaves_out(cli):
    path = TORCH_FIXTURES / "quantized_module.pt"
    matrices = [values for values in values_read(cli, path).values() if values.ndim == 2]
    np.testing.assert_array_equal(matrices, [expected("quantized_module")["weight"]])
    assert "left out the tensors of 1 storage" in cli.run("list", path).stderr


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_are_only_data(cli, tmp_path, protocol):
    array = np.arange(600).reshape(2, 3, 100).astype(">f4")
    arrays = {"c": array, "f": np.asfortranarray(array), "k": array.transpose(1, 0, 2), "none": np.zeros((0, 2))}
    value = collections.OrderedDict(arrays, call=MakesFolder(tmp_path / "made"), huge=2**70)
    value["itself"] = value
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(value, protocol))
    assert_same(values_read(cli, "a.pkl"), arrays)
    assert ".mkdir(" in cli.json("list", "a.pkl")["metadata"]["call"]
    assert not (tmp_path / "made").exists()


def test_names_that_collide_are_told_apart(cli, tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a.b": np.ones(1), "a": {"b": np.zeros(1)}}))
    assert_same(values_read(cli, "a.pkl"), {"a.b": [1], "a.b (2)": [0]})


@pytest.mark.parametrize("others", [0, 300])
def test_a_pickle_that_repeats_itself_is_refused_in_little_memory(cli, tmp_path, others):
    value = [np.zeros(1), *([i] for i in range(others))]
    for _ in range(60):
        value = [value, value]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(value))
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_DATA, (128 << 20,) * 2)
    assert "repeats its values" in cli.error("list", "a.pkl", preexec_fn=limit)


def test_check_holds_the_bytes_against_the_archives_checksums(cli, tmp_path):
    contents = bytearray((TORCH_FIXTURES / "checkpoint.pt").read_bytes())
    with zipfile.ZipFile(TORCH_FIXTURES / "checkpoint.pt") as archive:
        contents[contents.index(archive.read("checkpoint/data/0"))] ^= 1
    (tmp_path / "a.pt").write_bytes(contents)
    assert zipfile.ZipFile(tmp_path / "a.pt").testzip() == "checkpoint/data/0"

    def mismatches(path):
        return [each["tensor"] for each in cli.json("check", path)["findings"] if "checksum" in each["message"]]

    assert (mismatches("a.pt"), mismatches(TORCH_FIXTURES / "checkpoint.pt")) == (["model.conv.weight"], [])


def test_a_misnamed_checkpoint_never_loses_its_format(cli, tmp_path):
    shutil.copy(TORCH_FIXTURES / "module.pt", tmp_path / "a.safetensors")
    assert "cannot save over" in cli.error("edit", "a.safetensors", "--rename", "^=x.", "-o", "a.safetensors")
    cli("init", "a.safetensors", "--init", "normal", "-o", "a.safetensors")
    assert cli.json("list", "a.safetensors")["format"] == "pytorch"
