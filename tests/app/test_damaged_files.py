import json
import resource
import shutil
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from arrays import safetensors_bytes
from safetensors.numpy import save_file
from weight_files import TORCH_FIXTURES, assert_same, listing, values_read, write_gguf, write_onnx

ARRAYS = {name: np.random.default_rng(i).normal(size=(20, 16)).astype(np.float32) for i, name in enumerate("abc")}
WRITERS = {
    "safetensors": lambda path: save_file(ARRAYS, path),
    "gguf": lambda path: write_gguf(path, ARRAYS),
    "onnx": lambda path: write_onnx(path, ARRAYS),
    "npz": lambda path: np.savez(path, **ARRAYS),
}


def cut_inside(path, array, kept):
    data = path.read_bytes()
    path.write_bytes(data[: data.index(array.tobytes()) + kept])


@pytest.mark.parametrize("extension", WRITERS)
def test_a_cut_file_lists_its_tensors_and_gives_the_intact_ones(app, tmp_path, extension):
    path = tmp_path / f"m.{extension}"
    WRITERS[extension](path)
    cut_inside(path, ARRAYS["b"], 1001)
    missing = {name: tensor.get("missing_bytes") for name, tensor in listing(app, path).items()}
    assert missing == {"a": None, "b": 279} | ({"c": 1280} if extension in ("safetensors", "gguf") else {})
    assert_same(values_read(app, path, "--tensor", "a"), {"a": ARRAYS["a"]})
    for command in (["stats"], ["show"], ["render", "-o", "out.png"], ["convert", "-o", "out.npy"]):
        assert "lacks 279 of its 1,280 bytes" in app.error(*command, path, "--tensor", "b")
    assert "unfinished" in app.error("convert", path, "-o", "out.npz")
    assert "unfinished" in app.error("init", path, "--tensor", "a", "--init", "normal", "-o", "out.npz")
    assert not list(tmp_path.glob("out.*"))
    if extension != "onnx":
        assert "cannot save over" in app.error("convert", path, "--tensor", "a", "-o", path)


@pytest.mark.parametrize("name", ["views", "legacy"])
def test_the_intact_part_of_a_shared_storage_still_reads(cli, tmp_path, name):
    path = shutil.copy(TORCH_FIXTURES / f"{name}.pt", tmp_path / "m.pt")
    with np.load(TORCH_FIXTURES / f"{name}.npz") as wanted:
        cut_inside(path, wanted["base"].astype(np.float32), 130)
        assert listing(cli, path)["base"]["missing_bytes"] == 62
        assert_same(values_read(cli, path, "--tensor", "row"), {"row": wanted["row"]})
    assert "lacks 62 of its 192 bytes" in cli.error("stats", path, "--tensor", "turned")


@pytest.mark.parametrize("extension", [*WRITERS, "pt"])
def test_no_cut_gives_wrong_values(cli, tmp_path, extension):
    path = tmp_path / f"m.{extension}"
    WRITERS.get(extension, lambda path: shutil.copy(TORCH_FIXTURES / "module.pt", path))(path)
    whole, wanted = path.read_bytes(), values_read(cli, path)
    compared = 0
    for length in [*range(1, len(whole), len(whole) // 40), len(whole) - 1]:
        path.write_bytes(whole[:length])
        if (done := cli.run("list", path, "--json")).returncode != 0:
            assert done.returncode == 2, length
            continue
        intact = [tensor["name"] for tensor in json.loads(done.stdout)["tensors"] if "damage" not in tensor]
        if intact:
            found = values_read(cli, path, *(word for name in intact for word in ("--tensor", name)))
            assert_same(found, {name: wanted[name] for name in intact})
            compared += 1
    assert compared > 10


@pytest.mark.parametrize("name", ["checkpoint", "legacy"])
def test_the_zeros_of_a_preallocated_download_are_not_values(cli, tmp_path, name):
    whole, path = (TORCH_FIXTURES / f"{name}.pt").read_bytes(), tmp_path / "m.pt"
    with np.load(TORCH_FIXTURES / f"{name}.npz") as wanted:
        reached = whole.index(wanted["model.a.weight"].astype(np.float32).tobytes()) + 40
    path.write_bytes(whole[:reached].ljust(len(whole), b"\0"))
    assert "lacks 24 of its 64 bytes" in cli.error("stats", path, "--tensor", "model.a.weight")


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("extra", [b"\n", bytes(100), b"not part of it" * 9000], ids=len)
def test_trailing_bytes_are_fine(cli, tmp_path, extension, extra):
    path = tmp_path / f"m.{extension}"
    WRITERS[extension](path)
    path.write_bytes(path.read_bytes() + extra)
    assert_same(values_read(cli, path), ARRAYS)


def test_unaligned_data_and_an_unknown_type(app, tmp_path):
    header = {
        "odd": {"dtype": "F7", "shape": [3], "data_offsets": [0, 3]},
        "w": {"dtype": "F64", "shape": [1], "data_offsets": [3, 11]},
    }
    (tmp_path / "m.safetensors").write_bytes(safetensors_bytes(header, b"abc" + struct.pack("<d", 0.1)))
    assert_same(values_read(app, "m.safetensors"), {"w": [0.1]})
    assert "skipped 'odd': unknown dtype 'F7'" in app.run("list", "m.safetensors").stderr


@pytest.mark.parametrize("has_index", [True, False])
@pytest.mark.parametrize(("content", "cause"), [(None, "the shard is missing"), ("version https://git-lfs", "Git LFS")])
def test_a_missing_shard_is_named_and_the_others_open(cli, tmp_path, has_index, content, cause):
    folder = shutil.copytree(TORCH_FIXTURES / "shards", tmp_path / "m")
    shard = folder / "pytorch_model-00002-of-00002.bin"
    shard.write_text(content) if content else shard.unlink()
    if not has_index:
        (folder / "pytorch_model.bin.index.json").unlink()
    done = cli.run("list", "m")
    assert (done.returncode, "conv.weight" in done.stdout) == (2, True)
    assert f"{shard.name}: " in done.stderr
    assert cause in cli.error("convert", "m", "-o", "out.npz")
    assert list(values_read(cli, "m", "--tensor", "conv.weight")) == ["conv.weight"]


def test_formats_that_do_not_open_are_named(cli, tmp_path):
    (tmp_path / "m.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99))
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    with tarfile.open(tmp_path / "m.pt", "w") as archive:
        archive.add(tmp_path / "m.h5")
    (tmp_path / "step").mkdir()
    shutil.copy(TORCH_FIXTURES / "views.pt", tmp_path / "step/__0_0.distcp")
    (tmp_path / "m.bin").write_text('{"error": "Invalid credentials"}')
    causes = {
        "m.h5": "HDF5",
        "m.keras": "model.weights.h5",
        "m.pt": "tar",
        "step": "lacks its hidden file",
        "m.bin": "Invalid credentials",
    }
    for path, cause in (causes | {"step/__0_0.distcp": "distributed checkpoint"}).items():
        assert cause in cli.error("list", path)


def test_names_cannot_steer_a_terminal(cli, tmp_path):
    name = "a\x1b[2J\x9b\u202e\n"
    write_gguf(tmp_path / "m.gguf", {name: ARRAYS["a"]})
    for command in (["list"], ["stats"], ["show"], ["list", "--json"]):
        done = cli.run(*command, "m.gguf", env={"NO_COLOR": "1"})
        assert not {"\x1b", "\x9b", "\u202e"} & set(done.stdout + done.stderr)
    assert list(listing(cli, "m.gguf")) == [name]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (struct.pack("<Q", 2**40) + b'{"a":', "the limit is 100,000,000"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2_000_000, 0) + bytes(2_000_000), "more than 1,000,000 tensors"),
        (b"GGUF" + struct.pack("<IQQQsI", 3, 0, 1, 1, b"k", 9) + struct.pack("<IQ", 9, 1) * 999, "nested more than"),
        (b"GGUF" + struct.pack("<IQQQsI", 3, 1, 0, 1, b"w", 33), "33 axes"),
        (b"\x80\x02" + b"]" * 6_000_000, "more than 5,000,000 values"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "remembers a value as number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(cli, tmp_path, content, cause):
    (tmp_path / "m").write_bytes(content)
    assert cause in cli.error("list", "m")


def test_many_tensors_open_in_time_that_grows_in_step(cli, tmp_path):
    def seconds(count):
        header = {
            f"model.layers.{i // 1500}.experts.{i % 1500}.weight": {
                "dtype": "U8",
                "shape": [1],
                "data_offsets": [i, i + 1],
            }
            for i in range(count)
        }
        (tmp_path / "m.safetensors").write_bytes(safetensors_bytes(header, bytes(count)))
        start = resource.getrusage(resource.RUSAGE_CHILDREN)
        text = cli("list", "m.safetensors", "--json")
        end = resource.getrusage(resource.RUSAGE_CHILDREN)
        elapsed = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime  # Other tests may share the cores.
        assert len(json.loads(text)["tensors"]) == count
        return elapsed

    assert seconds(150_000) < 40 * seconds(15_000)
