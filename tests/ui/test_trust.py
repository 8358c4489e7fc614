"""The window's figures belong to what is on screen, and its saves lose nothing unasked."""

import json
import shutil

import numpy as np
import pytest
from link import End, memory_file
from models import noise
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from weight_files import TORCH_FIXTURES


@pytest.mark.parametrize(("keys", "side"), [(["x"], "a"), (["x", "x"], "b"), (["shift+x"], "b - a")])
def test_statistics_and_a_saved_view_are_of_the_picture_on_screen(launch, route, tmp_path, keys, side):
    a = np.arange(48, dtype=np.float32).reshape(6, 8)
    b = a + np.random.default_rng(0).integers(1, 9, a.shape).astype(np.float32)
    save_file({"w": a}, tmp_path / "a.safetensors")
    save_file({"w": b}, tmp_path / "b.safetensors")
    window = launch("a.safetensors", route=route)
    window.keys("ctrl+d")
    window.enter("b.safetensors")
    window.click("pair 0")
    window.keys(*keys)
    expected = {"a": a, "b": b, "b - a": b - a}[side]
    assert window.text("Of").startswith({"a": "A: ", "b": "B: ", "b - a": "B − A"}[side])
    assert (float(window.text("Min")), float(window.text("Max"))) == (expected.min(), expected.max())
    assert float(window.text("Mean")) == pytest.approx(expected.mean())
    window.keys("ctrl+shift+s")
    window.enter("view.npy")
    window.wait((tmp_path / "view.npy").exists)
    np.testing.assert_array_equal(np.load(tmp_path / "view.npy"), expected)


def test_a_tensor_with_no_finite_value_has_no_colour_bar(launch, tmp_path):
    np.savez(tmp_path / "m.npz", a=noise(4, 4), b=np.full((4, 4), np.nan))
    window = launch("m.npz")
    assert "color bar" in window.frame()["areas"]
    window.click("tensor b")
    assert "color bar" not in window.frame()["areas"]


def test_the_first_nan_is_not_blamed_on_the_only_tensor_that_was_sent(launch, socket_path):
    window = launch()
    end = End.to_window(socket_path)
    listing = [{"name": name, "dtype": "f32", "shape": [2]} for name in "xy"]
    tensors = [listing[0] | {"strides": [1], "segment": 0, "offset": 0}]
    body = {"type": "update", "source": "run", "state": "watched", "step": 7, "segments": [{"bytes": 8}]}
    end.send(body | {"listing": listing, "tensors": tensors}, [memory_file(np.float32([1, np.nan]).tobytes())])
    window.wait(lambda: window.text("live trouble"))
    assert window.text("live trouble").startswith("NaN or Inf by step 7, origin unknown: only 1 of 2 tensors")


def test_a_finding_about_the_whole_model_is_listed(launch, tmp_path):
    save_file({f"layers.{i}.w": noise(8, 8, seed=i) for i in range(2)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"num_hidden_layers": 3}))
    window = launch("model.safetensors")
    window.keys("F5")
    window.click("finding 0")
    assert window.text("check").startswith("1 error")
    assert window.text("finding 0").startswith("config_mismatch | The model | The weights have 2 layers")


def test_replacing_a_shard_names_the_loss_first(launch, tmp_path):
    save_file({"a": noise(4, 4)}, tmp_path / "m.safetensors")
    save_file({"b": noise(2, 2)}, tmp_path / "shard.safetensors")
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"b": "shard.safetensors"}}))
    window = launch("m.safetensors")
    window.keys("ctrl+shift+s")
    window.enter("shard.safetensors")
    assert "a shard of model.safetensors.index.json, which would no longer load" in window.text("replacing")
    assert set(load_file(tmp_path / "shard.safetensors")) == {"b"}
    window.click("Replace")
    window.wait(lambda: set(load_file(tmp_path / "shard.safetensors")) == {"a"})


def test_a_file_of_the_hugging_face_cache_is_saved_elsewhere(launch, tmp_path):
    repository = tmp_path / "hub" / "models--a--b"
    for folder in ("blobs", "snapshots/1"):
        (repository / folder).mkdir(parents=True)
    save_file({"w": noise(4, 4)}, blob := repository / "blobs" / "0f")
    (link := repository / "snapshots/1/model.safetensors").symlink_to("../../blobs/0f")
    before = blob.read_bytes()
    window = launch(link)
    window.keys("r", "ctrl+s")
    window.enter("mine.safetensors")
    window.wait((tmp_path / "mine.safetensors").exists)
    assert (blob.read_bytes(), list(link.parent.iterdir())) == (before, [link])


@pytest.mark.parametrize("keeps", [False, True])
def test_a_pickles_other_values_go_along_only_if_asked_to(launch, tmp_path, keeps):
    window = launch(shutil.copy(TORCH_FIXTURES / "checkpoint.pt", tmp_path))
    window.keys("ctrl+shift+s")
    if keeps:
        window.click("Keep the other values")
        window.click("Name")
    window.enter("m.safetensors")
    window.wait((tmp_path / "m.safetensors").exists)
    with safe_open(tmp_path / "m.safetensors", "np") as saved:
        assert (len(saved.metadata()) > 1) == keeps
