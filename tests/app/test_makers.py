"""Files that their makers' own packages wrote, against those packages' values."""

import shutil
import subprocess

import makers
import numpy as np
import pytest
from script import python_with_torch
from weight_files import values_read


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folders = {}

    def make(package):
        python = python_with_torch()
        if subprocess.run([python, "-c", f"import importlib.util as u; exit(not u.find_spec({package!r}))"]).returncode:
            pytest.skip(f"no {package}")
        if package not in folders:
            folders[package] = tmp_path_factory.mktemp(package)
            subprocess.run([python, makers.__file__, package], cwd=folders[package], check=True)
        return folders[package], dict(np.load(folders[package] / "right.npz"))

    return make


@pytest.mark.parametrize("memory", ["1G", "2K"])
@pytest.mark.parametrize(
    ("package", "inner", "tolerance"),
    [
        ("mlx", "", 5e-7),
        # It gives FP4 and MXFP8 back in bf16.
        ("compressed_tensors", "", 5e-4),
        ("onnxruntime", "", 2e-5),
        ("flax", "", 0),
        ("keras", "", 0),
        ("torch", "dcp", 0),
        ("torch", "ranks", 0),
        ("torch", "ranks/model_world_size_4_rank_2.pt", 0),
    ],
)
def test_values_are_the_makers(app, made, package, inner, tolerance, memory):
    folder, right = made(package)
    ours = values_read(app, folder / inner, "--decode", "--memory", memory)
    assert set(ours) == set(right)
    for name, value in right.items():
        np.testing.assert_allclose(ours[name], value, rtol=0, atol=tolerance, err_msg=name)
    assert app.json("stats", folder / inner)["not_decoded"] == []


def test_layers_without_weights_are_no_finding(cli, made):
    assert "saved weights" not in cli.run("check", made("keras")[0]).stdout


@pytest.mark.parametrize("lost", ["dcp/__3_0.distcp", "ranks/model_world_size_4_rank_3.pt"])
def test_a_missing_chunk_is_a_finding(cli, made, tmp_path, lost):
    shutil.copytree(made("torch")[0], tmp_path / "run")
    (tmp_path / "run" / lost).unlink()
    folder = (tmp_path / "run" / lost).parent
    done = cli.run("check", folder)
    assert (done.returncode, "a chunk is missing" in done.stdout) == (2, True)
    assert "no numbered checkpoints" in cli.error("timeline", folder)
    if folder.name == "ranks":
        np.testing.assert_array_equal(values_read(cli, folder, "--tensor", "rows")["rows"], made("torch")[1]["rows"])


def test_overlapping_chunks_are_a_finding(cli, made, tmp_path):
    shutil.copytree(made("torch")[0] / "dcp", tmp_path / "dcp")
    grow = "m = pickle.load(open(p, 'rb')); c = m.state_dict_metadata['grid'].chunks[0]; c.sizes = (8, 5)"
    code = f"import pickle; p = 'dcp/.metadata'; {grow}; open(p, 'wb').write(pickle.dumps(m))"
    subprocess.run([python_with_torch(), "-c", code], cwd=tmp_path, check=True)
    assert "chunk of 8×5 at [0, 0] overlaps" in cli.run("check", "dcp").stdout
