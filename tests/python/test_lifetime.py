"""How long a watch lasts, and what it sends as it ends."""

import pytest
from link import FakeWindow
from script import DEVICES, STEPS, python_with_torch

# Each step adds 1 to every parameter, and replaces the buffer with one that is 1 greater.
COUNTING = """
import torch, copy, gc, weakref
def counter(device='cpu'):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)
    layer.register_buffer('count', torch.zeros(1))
    return layer.to(device)
def train(layer, optimizer):
    layer.weight.grad, layer.count = -torch.ones_like(layer.weight), layer.count + 1
    optimizer.step()
def sgd(layer): return torch.optim.SGD(layer.parameters(), 1)
"""


@pytest.fixture
def program(script, listener):
    program = script(python=python_with_torch())
    program(COUNTING)
    return program


def values(update):
    return {name: array.item() for name, array in update["arrays"].items()}


def values_at_the_end(window):
    held = {}
    while True:
        update = window.take()
        if "listing" in update:
            held = {entry["name"]: held.get(entry["name"]) for entry in update["listing"]}
        held |= values(update)
        if update["state"] == "ended":
            return held


def next_values(window):
    while not (update := window.take())["arrays"]:
        pass
    return update["step"], values(update)


TWISTS = {
    "plain": "pass",
    "a cycle": "model[0].parent = [model]",
    "a schedule": "schedule = torch.optim.lr_scheduler.StepLR(optimizer, 100)",
    "a lasting optimizer": "global kept; kept = optimizer",
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("twist", TWISTS)
def test_a_functions_own_model_is_sent_whole_and_then_freed(program, listener, device, twist):
    program(f"""
def main():
    global weight
    model = torch.nn.Sequential(counter({device!r}))
    optimizer, weight = sgd(model), weakref.ref(model[0].weight)
    {TWISTS[twist]}
    tensorloupe.watch(model)
    for _ in range(7): train(model[0], optimizer)
main(); gc.collect()""")
    assert program("kept = None; gc.collect(); answer = weight() is None")
    assert values_at_the_end(FakeWindow(listener)) == {"0.weight": 7, "0.weight.grad": -1, "0.count": 7}


def test_the_last_sending_has_the_layers_that_the_model_ends_with(program, listener):
    program("""
def main():
    model = torch.nn.Sequential(counter())
    optimizer = sgd(model)
    tensorloupe.watch(model, gradients=False)
    for _ in range(7): train(model[0], optimizer)
    model.append(model[0])
    model[0] = counter()
main()""")
    assert values_at_the_end(FakeWindow(listener)) == {"0.weight": 0, "0.count": 0, "1.weight": 7, "1.count": 7}


def test_a_model_whose_step_failed_is_freed_and_not_sent(program, listener):
    program("""
def trial():
    global weight
    model = counter()
    optimizer, weight = sgd(model), weakref.ref(model.weight)
    tensorloupe.watch(model)
    train(model, optimizer)
    optimizer.step(lambda: 1 / 0)
try: trial()
except ZeroDivisionError: pass""")
    assert program("gc.collect(); answer = weight() is None")
    assert set(values_at_the_end(FakeWindow(listener)).values()) == {None}


def test_a_loop_that_stops_between_optimizers_that_go_in_step_is_not_sent(program, listener):
    program("""
a, b = counter(), counter()
for_a, for_b = sgd(a), sgd(b)
with tensorloupe.watch([a, b], 'both'):
    for _ in range(4):
        train(a, for_a); train(b, for_b)
    train(a, for_a)""")
    assert set(values_at_the_end(FakeWindow(listener)).values()) == {None}


def test_an_optimizer_may_be_freed_before_its_round_is_over(program, listener):
    program("""
model = torch.nn.Sequential(counter(), counter())
with tensorloupe.watch(model, gradients=False):
    train(model[0], sgd(model[0]))
    optimizer = sgd(model[1])
    for _ in range(3): train(model[1], optimizer)""")
    assert values_at_the_end(FakeWindow(listener)) == {"0.weight": 1, "0.count": 1, "1.weight": 3, "1.count": 3}


@pytest.mark.parametrize("stop", ["KeyboardInterrupt", "SystemExit"])
def test_a_stop_during_the_last_sending_still_stops_the_program(program, stop):
    assert program(f"""
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts without it.
model = counter(); optimizer = sgd(model); tensorloupe.watch(model); train(model, optimizer)
def interrupt(): raise {stop}
model.named_buffers = interrupt
try: del optimizer; time.sleep(1); time.sleep(1)
except KeyboardInterrupt: answer = True""")


def test_the_programs_own_timeout_is_not_swallowed(program):
    assert program("""
model = counter(); w = tensorloupe.watch(model)
def alarm(): raise TimeoutError
model.named_buffers = alarm
try: w.close()
except TimeoutError: answer = True""")


@pytest.mark.parametrize(("condition", "steps"), [("step >= 3", 7), ("step != 5", 9), ("step % 2", 5)])
def test_an_optimizer_that_starts_late_or_skips_steps_ends_cleanly(program, listener, condition, steps):
    program(f"""
g, d = counter(), counter()
for_g, for_d = sgd(g), sgd(d)
with tensorloupe.watch([g, d], 'both', gradients=False):
    for step in range(10):
        train(g, for_g)
        if {condition}: train(d, for_d)""")
    expected = {"0.weight": 10, "0.count": 10, "1.weight": steps, "1.count": steps}
    assert values_at_the_end(FakeWindow(listener)) == expected


def test_a_model_trained_in_short_phases_is_sent_and_freed_after_the_last(program, listener):
    assert program("""
def main():
    model = counter()
    tensorloupe.watch(model, gradients=False)
    for _ in range(3): train(model, sgd(model))
    return weakref.ref(model)
sgd(counter()); gc.collect()  # The first optimizer's imports hold on to their callers.
model = main(); gc.collect(); answer = model() is None""")
    assert values_at_the_end(FakeWindow(listener)) == {"weight": 3, "count": 3}


def test_another_thread_begins_no_step_during_the_last_sending(program, listener):
    program("""
import threading
model = counter(); optimizer = sgd(model); w = tensorloupe.watch(model, gradients=False); train(model, optimizer)
trainer, buffers = threading.Thread(target=optimizer.step), model.named_buffers
def meanwhile():
    model.named_buffers = buffers
    trainer.start(); trainer.join(0.5)
    return buffers()
model.named_buffers = meanwhile
w.close()""")
    assert values_at_the_end(FakeWindow(listener)) == {"weight": 1, "count": 1}
    assert program("trainer.join(); answer = model.weight.item()") == 2


FAILING = """
def fail(state, w):
    w.update()
    state['a'] += 1
    raise RuntimeError
"""


def test_a_multiprocessing_child_that_fails_in_a_step_sends_nothing(script, listener):
    script().start(f"""{FAILING}
import multiprocessing
def main():
    state = {{'a': np.zeros(1)}}
    fail(state, tensorloupe.watch(state))
multiprocessing.get_context('fork').Process(target=main).start()""")
    assert values_at_the_end(FakeWindow(listener)) == {"a": None}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["fail(state, w)", "pass"], None),
        (["fail(state, w)", "w.update()"], 1),
        (["fail(state, w)", "tensorloupe.show(state, 'state')", "state['a'] += 1"], 2),
        (["typo", "state['a'] += 1"], 1),
    ],
)
def test_a_cell_that_fails_in_a_step_holds_back_later_ones(script, listener, cells, expected):
    script()(f"""{FAILING}
from types import SimpleNamespace as Fake
hooks = {{}}
events = Fake(register=hooks.__setitem__, unregister=lambda event, _: hooks.pop(event))
sys.modules['IPython'] = Fake(get_ipython=lambda: Fake(events=events))
state = {{'a': np.zeros(1)}}
w = tensorloupe.watch(state, 'state')
for cell in {cells}:
    try: exec(cell); success = True
    except (RuntimeError, NameError): success = False
    hooks['post_run_cell'](Fake(success=success))
w.close()""")
    assert values_at_the_end(FakeWindow(listener)) == {"a": expected}


def test_a_new_watch_does_not_get_the_values_of_its_names_last_one(script, listener):
    program = script()
    program("for value in (1, 2): w = tensorloupe.watch({'a': np.full(1, value)}, 'state')")
    update = FakeWindow(listener).take()
    assert (update["state"], values(update)) == ("watched", {})


def test_optimizers_at_different_rates_end_cleanly(program, listener):
    program("""
d, g = counter(), counter()
for_d, for_g = sgd(d), sgd(g)
with tensorloupe.watch({'d': d, 'g': g}, 'both', gradients=False):
    for _ in range(4):
        for _ in range(5): train(d, for_d)
        train(g, for_g)""")
    assert values_at_the_end(FakeWindow(listener)) == {"d.weight": 20, "d.count": 20, "g.weight": 4, "g.count": 4}


@pytest.mark.parametrize(
    ("watched", "prefix"), [("torch.nn.ModuleList([m])", "0."), ("(m := torch.jit.script(m))", "")]
)
def test_a_wrapper_that_nothing_holds_and_a_scripted_module_are_followed(program, listener, watched, prefix):
    program(f"m = counter(); tensorloupe.watch({watched}, 'm'); optimizer = sgd(m); step = lambda: train(m, optimizer)")
    window = FakeWindow(listener)
    window.take()
    window.want("m", f"{prefix}weight", f"{prefix}count")
    program(STEPS)
    step, sent = next_values(window)
    assert list(sent.values()) == [step] * 2


def test_update_takes_a_new_module_even_once_the_old_one_is_freed(program, listener):
    program("""
m = counter(); w = tensorloupe.watch(m); train(m, sgd(m))
def step():
    global m
    m = copy.deepcopy(m)
    m.count += 1
    w.update(m)
step()""")
    window = FakeWindow(listener)
    window.take()
    window.want("m", "count")
    program(STEPS)
    while (update := window.take())["step"] < 2:
        pass
    assert values(update) == {"count": update["step"] + 1}
    program("w.close(); step()")
    assert values_at_the_end(window)["count"] == 32
    assert program("ref = weakref.ref(m); del m; answer = ref() is None")
