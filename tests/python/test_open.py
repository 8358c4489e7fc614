import gc
import os
import subprocess

import numpy as np
import pytest
from gguf import GGMLQuantizationType, GGUFReader, dequantize
from packing import fp8_layer
from safetensors.numpy import save_file
from script import PACKAGE, python_with_torch

import tensorloupe


@pytest.fixture(autouse=True)
def _program(executable, monkeypatch):
    monkeypatch.setenv("TENSORLOUPE_PROGRAM", executable)


def test_tensors_come_as_numpy_saved_them(tmp_path):
    generator = np.random.default_rng(0)
    arrays = {
        "wide": generator.normal(size=(1500, 1000)),
        "fortran": np.asfortranarray(generator.normal(size=(3, 4, 5)).astype(np.float32)),
        "big-endian": np.arange(6, dtype=">i2"),
        "scalar": np.float16(2),
        "empty": np.zeros((0, 3), np.uint8),
        "mask": np.eye(3, dtype=bool),
        "complex": np.array([1 + 2j], np.complex64),
    }
    np.savez_compressed(tmp_path / "-a.npz", **arrays)
    with tensorloupe.open(tmp_path / "-a.npz") as file:
        assert set(file) == set(arrays)
        for name, array in arrays.items():
            read = np.from_dlpack(file[name])
            assert (read.shape, read.dtype.name, file[name].shape) == (array.shape, array.dtype.name, array.shape)
            np.testing.assert_array_equal(read, array)
        np.from_dlpack(file["mask"])[:] = False
        assert np.asarray(file["mask"]).sum() == 3


def test_the_package_has_the_programs_version(executable):
    assert subprocess.check_output([executable, "--version"], text=True).split()[-1] == tensorloupe.__version__


def test_codes_are_named_as_such_until_they_are_decoded(tmp_path):
    parts, values = fp8_layer()
    save_file(parts, tmp_path / "m.safetensors")
    with tensorloupe.open(tmp_path / "m.safetensors") as file:
        assert list(file.not_decoded) == ["l.weight"]
    with tensorloupe.open(tmp_path / "m.safetensors", decode=True) as file:
        assert not file.not_decoded
        np.testing.assert_array_equal(np.from_dlpack(file["l.weight"]), values)


def test_quantized_and_bf16_weights(cli, tmp_path):
    cli("new", "--shape", "8x64", "--init", "normal", "--dtype", "q4_0", "-o", "w.gguf")
    (stored,) = GGUFReader(tmp_path / "w.gguf").tensors
    (tensor,) = tensorloupe.open(tmp_path / "w.gguf").values()
    gc.collect()
    np.testing.assert_array_equal(np.from_dlpack(tensor), dequantize(stored.data, GGMLQuantizationType.Q4_0))

    cli("new", "--shape", "5", "--init", "arange", "--dtype", "bf16", "-o", "w.safetensors")
    (tensor,) = tensorloupe.open(tmp_path / "w.safetensors", floats="f32").values()
    assert (tensor.dtype, np.from_dlpack(tensor).tolist()) == ("f32", [0, 1, 2, 3, 4])


def test_torch_takes_bf16_as_it_is(cli, tmp_path):
    cli("new", "--shape", "3", "--init", "arange", "--dtype", "bf16", "-o", "w.safetensors")
    code = "import torch, tensorloupe; print(*map(torch.from_dlpack, tensorloupe.open('w.safetensors').values()))"
    env = os.environ | {"PYTHONPATH": PACKAGE}
    printed = subprocess.check_output([python_with_torch(), "-c", code], cwd=tmp_path, env=env, text=True)
    assert printed == "tensor([0., 1., 2.], dtype=torch.bfloat16)\n"


def test_faults_name_their_cause_and_spare_the_other_tensors(tmp_path):
    path = tmp_path / "w.safetensors"
    with pytest.raises(tensorloupe.Error, match=r"w\.safetensors"):
        tensorloupe.open(path)
    save_file({"a": np.ones(5000, np.float32), "b": np.ones(5000, np.float32)}, path)
    with pytest.raises(ValueError, match="'f32'"):
        tensorloupe.open(path, floats="i8")
    os.truncate(path, path.stat().st_size - 4)
    file = tensorloupe.open(path)
    with pytest.raises(tensorloupe.Error, match="lacks 4"):
        np.from_dlpack(file["b"])
    assert np.from_dlpack(file["a"]).sum() == 5000

    save_file({"a": np.zeros(5000, np.float32), "b": np.zeros(5000, np.float32)}, path)
    file.close()
    with pytest.raises(tensorloupe.Error, match="changed"):
        np.from_dlpack(file["a"])
