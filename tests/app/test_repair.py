import shutil
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
from models import noise
from safetensors.numpy import load_file, save_file
from weight_files import GGML, TORCH_FIXTURES, values_read, write_gguf, write_onnx

SICK = noise(12, 32)
SICK[2, 3], SICK[7, 7], SICK[5, 5] = np.nan, -np.inf, -0.0


def changed_bytes(folder, a, b):
    before, after = (np.frombuffer((folder / name).read_bytes(), np.uint8) for name in (a, b))
    assert before.size == after.size
    return np.flatnonzero(before != after)


WRITERS = {
    "safetensors": lambda path, arrays: save_file(arrays, path, {"z": "1", "a": "2"}),
    "gguf": write_gguf,
    "onnx": write_onnx,
    "npy": lambda path, arrays: np.save(path, np.asfortranarray(arrays["m"])),
}


@pytest.mark.parametrize("extension", WRITERS)
def test_only_the_mended_values_bytes_differ(app, extension):
    source, result = f"m.{extension}", f"r.{extension}"
    WRITERS[extension](app.folder / source, {"z": noise(5).astype(np.float16), "m": SICK, "a": np.arange(3)})
    assert app.json("repair", source, "--replace-nonfinite", 0.1, "-o", result)["tensors"] == [
        {"name": "m", "changed": 2}
    ]
    assert 4 <= len(changed_bytes(app.folder, source, result)) <= 8
    (mended,) = (value for value in values_read(app, result).values() if value.shape == SICK.shape)
    np.testing.assert_array_equal(mended, np.where(np.isfinite(SICK), SICK, np.float32(0.1)))


@pytest.mark.parametrize("name", ["checkpoint", "legacy", "views", "scripted"])
def test_a_pytorch_file_is_mended_in_place_and_tied_tensors_once(app, name):
    shutil.copy(TORCH_FIXTURES / f"{name}.pt", app.folder / "m.pt")
    before = values_read(app, "m.pt", dtype="c128")
    tensors = app.json("list", "m.pt")["tensors"]
    target = max((t for t in tensors if t["dtype"] == "f32" and 0 not in t["strides"]), key=lambda t: t["bytes"])[
        "name"
    ]
    app("repair", "m.pt", "--tensor", target, "--scale", 2, "-o", "m.pt")
    np.testing.assert_array_equal(values_read(app, "m.pt", dtype="c128")[target], 2 * before[target])
    assert (app.folder / "m.pt").stat().st_size == (TORCH_FIXTURES / f"{name}.pt").stat().st_size
    if name != "legacy":
        assert zipfile.ZipFile(app.folder / "m.pt").testzip() is None


def test_an_archives_checksums_follow(app):
    np.savez(app.folder / "m.npz", a=noise(4), m=SICK)
    app("repair", "m.npz", "--replace-nonfinite", 0, "-o", "r.npz")
    np.testing.assert_array_equal(np.load(app.folder / "r.npz")["m"], np.nan_to_num(SICK, neginf=0))
    assert len(changed_bytes(app.folder, "m.npz", "r.npz")) <= 8 + 2 * 4


def test_bytes_in_another_order_are_not_patched(cli):
    np.save(cli.folder / "m.npy", SICK.astype(">f4"))
    assert "written afresh" in cli.run("repair", "m.npy", "--replace-nonfinite", 1, "-o", "r.npy").stderr
    np.testing.assert_array_equal(np.load(cli.folder / "r.npy"), np.where(np.isfinite(SICK), SICK, 1))


def test_only_the_blocks_that_change_are_quantized_again(app):
    blocks = np.random.default_rng(0).integers(0, 256, (6, 36), np.uint8)
    blocks[:, [0, 1, 18, 19]] = np.float16([0.01, 0.01]).view(np.uint8)
    blocks[4, 18:20] = np.float16([np.inf]).view(np.uint8)
    write_gguf(app.folder / "m.gguf", {"w": (blocks, GGML.Q4_0)})
    app("repair", "m.gguf", "--replace-nonfinite", 0, "-o", "r.gguf")
    saved = gguf.GGUFReader(app.folder / "r.gguf").tensors[0].data
    assert set(np.flatnonzero(saved != blocks) // 18) == {9}
    assert not gguf.dequantize(saved, GGML.Q4_0)[4, 32:].any()


def test_clamping_scaling_and_means_match_numpy(app):
    np.save(app.folder / "m.npy", SICK)

    def result(*options):
        app("repair", "m.npy", *options, "-o", "r.npy")
        return np.load(app.folder / "r.npy")

    np.testing.assert_array_equal(result("--clamp=-0.03125:0.015625"), SICK.clip(-0.03125, 0.015625))
    expected = SICK.copy()
    expected[::2, 4:] *= -3
    np.testing.assert_array_equal(result("--scale=-3", "--view", "[::2, 4:]"), expected)
    for view, matrix in {"": SICK, ".T": SICK.T}.items():
        rows, expected = [0, 3, 4, len(matrix) - 1], matrix.copy()
        expected[rows] = np.ma.masked_invalid(np.delete(matrix, rows, 0).astype(float)).mean(0)
        mended = result("--mean-rows", "0, 3:5, -1", "--view", view)
        np.testing.assert_allclose(mended.T if view else mended, expected, rtol=1e-6)


def test_a_clamp_holds_after_rounding(app):
    save_file({"w": np.float32([-1e6, 1e6, 3]).astype(ml_dtypes.bfloat16)}, app.folder / "m.safetensors")
    app("repair", "m.safetensors", "--clamp", 65504, "-o", "r.safetensors")
    assert load_file(app.folder / "r.safetensors")["w"].tolist() == [-65280, 65280, 3]


def test_masks_and_integers_are_left_alone_unless_named(cli):
    mask = np.triu(np.full((8, 8), -np.inf, np.float32), 1)
    save_file({"mask": mask, "ids": np.arange(9), "w": SICK}, cli.folder / "m.safetensors")
    options = ["repair", "m.safetensors", "--replace-nonfinite", 0, "--clamp", 1, "-o", "r.safetensors"]
    assert [tensor["name"] for tensor in cli.json(*options)["tensors"]] == ["w"]
    assert cli.json(*options, "--tensor", "ids")["tensors"] == [{"name": "ids", "changed": 7}]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("", "say what to do"),
        ("--clamp 2:1", "lower bound"),
        ("--scale nan", "must be finite"),
        ("--mean-rows 12", "no row 12 among 12"),
        ("--mean-rows :", "no rows are left"),
        ("--replace-nonfinite 1e300", "cannot hold"),
    ],
)
def test_bad_repairs_are_refused(cli, options, reason):
    np.save(cli.folder / "m.npy", SICK)
    assert reason in cli.error("repair", "m.npy", *options.split(), "-o", "r.npy")
    assert not (cli.folder / "r.npy").exists()


def test_shared_and_expanded_memory_is_scaled_once(app):
    before = values_read(app, TORCH_FIXTURES / "views.pt")
    floats = [
        tensor["name"] for tensor in app.json("list", TORCH_FIXTURES / "views.pt")["tensors"] if "f" in tensor["dtype"]
    ]
    app("repair", TORCH_FIXTURES / "views.pt", "--scale", 2, "-o", "r.pt")
    after = values_read(app, "r.pt")
    assert len(floats) > 3
    assert "share memory" in app.error(
        "repair", "r.pt", "--tensor", "base", "--tensor", "turned", "--mean-rows", 0, "-o", "s.pt"
    )
    for name in floats:
        np.testing.assert_array_equal(after[name], 2 * before[name], err_msg=name)


def test_a_repair_that_would_do_harm_is_refused(cli):
    np.savez(cli.folder / "m.npz", half=np.float16([3e4, np.nan, 1]), ids=np.arange(4))
    assert "1 value would overflow f16" in cli.error("repair", "m.npz", "--scale", 10, "-o", "r.npz")
    assert "no value from 0.2" in cli.error("repair", "m.npz", "--tensor", "ids", "--clamp", "0.2:0.8", "-o", "r.npz")
    cli("repair", "m.npz", "--scale", 10, "--clamp", 1e9, "-o", "r.npz")
    np.testing.assert_array_equal(np.load(cli.folder / "r.npz")["half"], [65504, np.nan, 10])
