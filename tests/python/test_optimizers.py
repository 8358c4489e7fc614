"""How a watch follows PyTorch's optimizers."""

import math

import pytest
from link import FakeWindow
from script import DEVICES, STEPS, python_with_torch

TRAINING = """
import torch, copy, pickle
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.BatchNorm1d(16), torch.nn.Linear(16, 2)).to(device)
model[2].bias.requires_grad_(False)
optimizer = torch.optim.AdamW(model.parameters(), 0.01)
other = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1)
history = [None]
def step():
    model(torch.randn(5, 8, device=device)).square().mean().backward()
    optimizer.step()
    other.step()
    history.append((model[0].weight.tolist(), model[0].weight.grad.tolist()))
    optimizer.zero_grad()
w = tensorloupe.watch(model, 'model')
"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_module_is_sent_as_it_was_after_a_step(script, listener, device):
    program = script(python=python_with_torch())
    program(f"device = {device!r}" + TRAINING)
    window = FakeWindow(listener)
    names = {entry["name"] for entry in window.take()["listing"]}
    assert {"0.weight", "0.weight.grad", "1.running_var", "2.bias"} <= names
    assert "2.bias.grad" not in names
    window.want("model", "0.weight", "0.weight.grad")
    program(STEPS)
    update = window.take()
    sent = tuple(update["arrays"][name].tolist() for name in ("0.weight", "0.weight.grad"))
    assert sent == program(f"answer = history[{update['step']}]")

    assert program("answer = len(pickle.loads(pickle.dumps(copy.deepcopy(model))))") == 3
    assert program("import weakref; ref = weakref.ref(model); del model, optimizer; answer = ref() is None")


@pytest.mark.parametrize("arrangement", ["one each", "wrapped", "one is left out"])
def test_a_step_ends_with_the_last_of_its_optimizers(script, listener, arrangement):
    program = script(python=python_with_torch())
    program(f"""
import torch
model = torch.nn.ParameterDict({{name: torch.zeros(1) for name in 'abc'[: 2 + ({arrangement!r} == 'one is left out')]}})
optimizers = [torch.optim.SGD([model[name]], 1) for name in 'ab']
class Both(torch.optim.Optimizer):
    def step(self):
        for inner in inners: inner.step()
if {arrangement!r} == 'wrapped':
    inners, optimizers = optimizers, [Both(model.parameters(), {{}})]
def step():
    for parameter in model.values(): parameter.grad = -torch.ones(1)
    for optimizer in optimizers: optimizer.step()
w = tensorloupe.watch(model, 'model')""")
    window = FakeWindow(listener)
    window.take()
    for _ in range(2):
        window.want("model", "a", "b")
        program(STEPS)
        update = window.take()
        assert [array.item() for array in update["arrays"].values()] == [update["step"]] * 2


# Each step adds 1 to the weight of `m`, from the first step at which it is trained.
COUNTING = """
import torch, copy, time
def counter():
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)
    return layer
m, head = counter(), counter()
def step():
    optimizer.zero_grad()
    (-m(torch.ones(1)) - head(torch.ones(1))).sum().backward()
    optimizer.step()
optimizer = torch.optim.SGD(m.parameters(), 1)
"""
ARRANGEMENTS = {
    "modules in a dict": ("w = watch({'m': m, 'ema': copy.deepcopy(m)})", "m.weight", 0),
    "a parameter": ("w = watch(m.weight)", "model", 0),
    "parameters in a dict": ("w = watch(dict(m.named_parameters()))", "weight", 0),
    "another module": ("old = counter(); w = watch(old); step(); w.update(m)", "weight", 0),
    "thawed": ("m.requires_grad_(False); w = watch(m); step(); m.requires_grad_(True)", "weight", 1),
    "a later group": (
        "optimizer = torch.optim.SGD(head.parameters(), 1); w = watch(m); step()\n"
        "optimizer.add_param_group({'params': m.parameters()})",
        "weight",
        0,
    ),
    "lazy": (
        "m = torch.nn.LazyLinear(1, bias=False); w = watch(m); m(torch.ones(1)); torch.nn.init.zeros_(m.weight)\n"
        "optimizer = torch.optim.SGD(m.parameters(), 1)",
        "weight",
        0,
    ),
}


def next_values(window):
    while not (update := window.take())["arrays"]:
        pass
    return update["step"], [array.item() for array in update["arrays"].values()]


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_whatever_an_optimizer_trains_is_followed_with_its_gradient(script, listener, arrangement):
    code, name, steps_untrained = ARRANGEMENTS[arrangement]
    program = script(python=python_with_torch())
    program(COUNTING + "watch = lambda value: tensorloupe.watch(value, 'model')\n" + code)
    window = FakeWindow(listener)
    window.take()
    window.want("model", name, f"{name}.grad")
    program(STEPS)
    step, values = next_values(window)
    assert values == [step - steps_untrained, -1]


@pytest.mark.parametrize("device", DEVICES)
def test_a_scaler_that_keeps_skipping_shows_why_but_one_that_is_finding_its_scale_does_not(script, listener, device):
    program = script(python=python_with_torch())
    program(f"""{COUNTING}
m.to({device!r})
scaler = torch.amp.GradScaler({device!r})
def step():
    optimizer.zero_grad()
    scaler.scale(-m(torch.full([1], next(inputs), device={device!r})).sum()).backward()
    scaler.step(optimizer)
    scaler.update()
w = tensorloupe.watch(m, 'model')""")
    window = FakeWindow(listener)
    window.take()
    window.want("model", "weight", "weight.grad")
    program("inputs = iter([torch.inf] * 15 + [1.] * 15 + [torch.nan] * 30)\n" + STEPS)
    assert next_values(window) == (16, [1, -1])
    window.want("model", "weight", "weight.grad")
    program(STEPS)
    updates = {update["source"]: update for update in (window.take(), window.take())}
    weight, gradient = (updates["model"]["arrays"][name].item() for name in ("weight", "weight.grad"))
    assert (updates["model"]["step"], weight, math.isnan(gradient)) == (51, 15, True)
    assert (
        "At step 51, NaN first appeared in the gradient of weight" in updates["model: blow-up"]["blow_up"]["sentence"]
    )


@pytest.mark.parametrize("enabled", [False, True])
def test_a_wrapper_that_is_no_optimizer_goes_through_a_scaler(script, listener, enabled):
    program = script(python=python_with_torch())
    assert program(f"""{COUNTING}
import types
other = torch.optim.SGD(head.parameters(), 1)
wrapper = types.SimpleNamespace(step=other.step, **({{'param_groups': other.param_groups}} if {enabled} else {{}}))
scaler = torch.amp.GradScaler('cpu', enabled={enabled})
tensorloupe.watch(m, 'model')
scaler.scale(-head(torch.ones(1)).sum()).backward()
scaler.step(wrapper)
answer = head.weight.item() == 1""")
