"""A blow-up, a port and a kernel in the window."""

import os

import numpy as np
import pytest
from script import Script, python_with_torch


@pytest.fixture
def program(display, executable):
    started = Script(os.environ | {"DISPLAY": display, "TENSORLOUPE_PROGRAM": executable}, python=python_with_torch())
    yield started
    started.kill()


def test_the_window_pauses_on_the_evidence_of_a_blow_up(launch, program):
    window = launch()
    program("""
import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
watch = tensorloupe.watch(model, 'model')
def steps(count):
    for _ in range(count):
        optimizer.zero_grad()
        loss = model(torch.randn(5, 8)).square().mean()
        loss.backward()
        optimizer.step()
        tensorloupe.show(loss.item(), 'loss')
steps(30)
""")
    window.wait(lambda: {"tensor loss", "tensor 0.weight"} <= window.frame()["areas"].keys())
    window.click("tensor loss")
    window.wait(lambda: window.text("curve") == "30 points, steps 1 to 30")
    program("model[2].weight.data[1, 9] = float('nan'); steps(3)")
    window.wait(lambda: window.text("blow-up"))
    assert window.text("blow-up") == "At step 31, NaN first appeared in the weight 2.weight, at [1, 9]."
    assert (window.text("tensor"), window.text("live").split()[0]) == ("2.weight", "Paused")
    window.wait(lambda: "other picture" in window.frame()["areas"])
    window.move(*window.point("record 0 30"))
    assert window.text("tile") == "0 at step 31: NaN or Inf"
    # However slow the steps, their losses do not take the window.
    program("import time; time.sleep(2.2); steps(1)")
    assert program.finish() == 0
    window.wait(lambda: window.text("live").startswith("Paused, and ended"))
    assert window.text("tensor") == "2.weight"


def test_two_shown_traces_are_plotted_against_depth(launch, program):
    window = launch()
    program("""
import collections, torch
model = torch.nn.Sequential(collections.OrderedDict((name, torch.nn.Linear(32, 32)) for name in 'zyxwv'))
x = torch.randn(9, 32)
for name in ('reference', 'port'):
    with tensorloupe.trace(model) as steps:
        model(x)
    steps.show(name)
    model.x.bias.data += 1
""")
    assert program.finish() == 0
    window.keys("F7")
    window.wait(lambda: window.text("conclusion"))
    assert window.text("conclusion").startswith("B first goes wrong at x, step 3 of 6")
    assert window.text("tensor") == "x"
    window.keys("j")
    assert window.text("tensor") == "w"
    window.click("Trace")
    window.wait(lambda: window.text("conclusion").startswith("B is different"))


def test_a_kernels_wrong_cells_are_outlined(launch, route, tmp_path):
    expected = np.random.default_rng(0).standard_normal((40, 100))
    np.save(tmp_path / "a.npy", expected)
    np.save(tmp_path / "b.npy", np.where(np.arange(100) % 32 == 5, 0, expected) + 1e-5)
    window = launch("a.npy", "b.npy", route=route)
    window.keys("F7")
    window.wait(lambda: window.text("outlines") == "3")
    assert "one column of every 32, from 5 on" in window.text("conclusion")
    window.keys("t")
    assert window.text("outlines") == "0"
