import os
import tempfile

import ml_dtypes
import numpy as np
import pytest
from diffs import save_model
from models import llama, noise
from script import python_with_torch

import tensorloupe


@pytest.fixture(autouse=True)
def _program(executable, monkeypatch):
    monkeypatch.setenv("TENSORLOUPE_PROGRAM", executable)


def test_paths_and_dicts_get_the_commands_report(cli, tmp_path, monkeypatch):
    model = llama()
    rounded = {name: np.asfortranarray(weight.astype(ml_dtypes.bfloat16)) for name, weight in model.items()}
    save_model(tmp_path / "a", model)
    save_model(tmp_path / "b", rounded)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    expected = cli.json("diff", "a", "b", "--expect", "faithful")
    assert tensorloupe.diff(tmp_path / "a", str(tmp_path / "b")) == expected
    report = tensorloupe.diff(model, rounded, html=tmp_path / "r.html")
    assert (report, report.conclusion) == (expected, "faithful")
    assert str(report) == f"{report.sentence}\n  faithful   21 tensors: rounded to bf16"
    assert report.sentence in (tmp_path / "r.html").read_text()
    assert os.listdir(tmp_path / "scratch") == []


def test_lone_tensors_a_tolerance_and_errors(tmp_path):
    weight = noise(16, 16)
    assert tensorloupe.diff(weight, weight.T).pairs[0]["verdict"] == "transposed"
    assert tensorloupe.diff(weight, weight + noise(16, 16, seed=1, deviation=1e-6), atol=1e-4).conclusion == "faithful"
    weight[3, 4] = np.inf
    report = tensorloupe.check({"w": weight})
    assert (report.findings[0]["positions"], "1 error: inf in w" in str(report)) == ([[3, 4]], True)
    for bad, words in (
        (tmp_path / "nothing.npy", "nothing.npy"),
        (3, "no tensors"),
        (np.zeros(2, "c16"), "complex128"),
    ):
        with pytest.raises(tensorloupe.Error, match=words):
            tensorloupe.diff(weight, bad)


def test_modules_are_compared_with_their_state_dicts_and_files(script, tmp_path):
    code = f"""
import copy, torch, tensorloupe
model = torch.nn.Sequential(torch.nn.Linear(32, 48), torch.nn.BatchNorm1d(48), torch.nn.Linear(48, 8))
model.to("cuda" if torch.cuda.is_available() else "cpu")
torch.save(model.state_dict(), {str(tmp_path / "m.pt")!r})
halved, broken = copy.deepcopy(model).bfloat16(), copy.deepcopy(model)
broken[2].weight.data[1] = float("nan")
others = (model.state_dict(), {str(tmp_path / "m.pt")!r}, halved, broken)
conclusions = [tensorloupe.diff(model, other).conclusion for other in others]
answer = conclusions, tensorloupe.check(broken).findings[0]["tensor"]
"""
    assert script(python=python_with_torch())(code) == (["same", "same", "faithful", "different"], "2.weight")
