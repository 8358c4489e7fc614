import contextlib
import io
import json
import random
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from arrays import safetensors_bytes


def saved(save, array):
    buffer = io.BytesIO()
    save(buffer, array)
    return buffer.getvalue()


def entry(shape, begin, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def ours(version=1, **tensor):
    return json.dumps(
        {"format": "tensorloupe", "version": version, "tensors": [{"name": "w", "dtype": "u8"} | tensor]}
    ).encode()


CASES = {
    "is empty": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
    "web page": b"\n<!DOCTYPE html><html>",
    "not recognized": b"\1\2\3 something else",
    "lacks 3,990 of its 4,000 bytes": safetensors_bytes({"w": entry([1000], 0, 4000)}, bytes(10)),
    "takes 24 bytes, but its offsets 0 to 8": safetensors_bytes({"w": entry([2, 3], 0, 8)}, bytes(8)),
    "the one before it ends at 8": safetensors_bytes({"a": entry([2], 0, 8), "b": entry([2], 4, 12)}, bytes(12)),
    "goes on past": safetensors_bytes(b'{"w"', b': {"dtype": "U8", "shape": [0], "data_offsets": [0, 0]}}'),
    "JSON ends before": safetensors_bytes(b"{} data"),
    "too large": safetensors_bytes({"w": entry([2**40, 2**40], 0, 0)}),
    "whole numbers": safetensors_bytes({"w": entry([-1], 0, 0)}),
    "unknown dtype 'F7'": safetensors_bytes({"w": entry([0], 0, 0, "F7")}),
    "two tensors are named 'w'": safetensors_bytes(
        b'{"w": E, "w": E}'.replace(b"E", json.dumps(entry([0], 0, 0)).encode())
    ),
    "nested more than": safetensors_bytes(b'{"__metadata__": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
    "values are nested": b"[" * 100_000,
    "lacks 8 of its 800 bytes": saved(np.save, np.zeros(100))[:-8],
    "object array": saved(np.save, np.array([{}])),
    "before its directory": saved(np.savez, np.zeros(100))[:-30],
    "CRC": saved(np.savez, np.frombuffer(b"ABCD" * 999, np.uint8)).replace(b"ABCD", b"ABCE", 1),
    "format version 2": ours(2),
    'needs 6 numbers, but "values" holds 2': ours(shape=[2, 3], values=[1, 2]),
    "at [1, 0]: expected ']'": ours(shape=[2, 2], values=[[1, 2, 3], [4]]),
    "at [1]: '256' is not a value of type u8": ours(shape=[2], values=[1, 256]),
    "from 0 to 255, not '-1'": ours(shape=[1], data={"bytes": [-1]}),
    'takes 1,000,000,000,000 bytes, but "data" holds 1': ours(shape=[10**12], data={"bytes": [1]}),
    "'NaN' is not JSON": ours(dtype="f32", shape=[1], values=[float("nan")]),
    "'0x10' is not JSON": ours(shape=[1], values=[77]).replace(b"77", b"0x10"),
    "inside a value": ours(shape=[2], values=[1, 2])[:-6],
    "no tensors here": b'{"hidden_size": 768}',
    "3 bytes are not a whole number of f16": b'{"params_type": "__half", "params_binary": {"bytes": [1, 2, 3]}}',
    "outside the model's folder": b'{"weight_map": {"w": "../w.safetensors"}}',
    "ends after 20 bytes": b"\x81\xadparams_binary\xc6\xff\xff\xff\xff",
}


@pytest.mark.parametrize("cause", CASES)
def test_the_message_names_the_file_and_the_cause(cli, tmp_path, cause):
    (tmp_path / "bad.file").write_bytes(CASES[cause])
    message = cli.error("convert", "bad.file", "-o", "out.safetensors")
    assert "bad.file" in message
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["bad.file"]


@pytest.mark.parametrize("extension", ["safetensors", "npy", "npz", "json", "msgpack"])
def test_damaged_files_never_crash(cli, tmp_path, extension):
    only = ["--tensor", "weight"] if extension == "npy" else []
    cli("convert", Path(__file__).parent.parent / "fixtures/version-1.json", *only, "-o", f"good.{extension}")
    good = (tmp_path / f"good.{extension}").read_bytes()
    dice = random.Random(2)
    for _ in range(150):
        at = dice.randrange(len(good))
        patch = dice.choice([b"", b"9" * 18, b"-", b"[", b'"', b"\xff", dice.randbytes(1), dice.randbytes(4)])
        (tmp_path / "bad").write_bytes(good[:at] + patch + good[at + dice.choice([1, len(patch), 9999]) :])
        done = cli.run("stats", "bad")
        assert done.returncode == 0 or (done.returncode == 2 and done.stderr.startswith("tensorloupe: bad")), (
            done.stderr
        )


BIG = ["new", "--shape", "4000x4000", "--init", "normal", "-o"]


@pytest.mark.parametrize("name", ["old.json", "old.npz", "old.safetensors"])
def test_a_failed_save_leaves_the_old_file(cli, tmp_path, name):
    (tmp_path / name).write_text("old")
    message = cli.error(*BIG, name, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)))
    assert f"{name}: cannot write: File too large" in message
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def bytes_in_progress(process, folder):
    with contextlib.suppress(FileNotFoundError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            if str(descriptor.readlink()).startswith(str(folder)):
                return descriptor.stat().st_size
    return 0


def test_a_killed_save_leaves_the_old_file(cli, tmp_path):
    (tmp_path / "old.json").write_text("old")
    with subprocess.Popen(cli.command(*BIG, "old.json"), cwd=tmp_path) as process:
        while bytes_in_progress(process, tmp_path) == 0:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert (tmp_path / "old.json").read_text() == "old"


def test_saving_keeps_permissions_and_links(cli, tmp_path):
    (tmp_path / "real.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("real.npy")
    cli("new", "--shape", "1", "--init", "constant", "-o", "link.npy")
    assert (tmp_path / "link.npy").is_symlink()
    assert np.load(tmp_path / "real.npy") == [1]
    assert (tmp_path / "real.npy").stat().st_mode & 0o777 == 0o600
