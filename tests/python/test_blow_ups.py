"""A NaN that is planted in a real training loop is traced to its place."""

import pytest
from link import FakeWindow
from script import DEVICES, python_with_torch

LOOP = """
import copy, pickle, random, torch
from torch import nn
from torch.nn.utils import clip_grad_norm_

def make(dtype=torch.float32, width=16):
    torch.manual_seed(0)
    block = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True)
    return nn.Sequential(nn.Linear(8, width), block, nn.LayerNorm(width), nn.Linear(width, 4)).to(device, dtype)

def poison(tensor, cell, value=float('nan')):
    with torch.no_grad():
        tensor[cell] = value

def train(model, plant=lambda step, moment: None, steps=6, scaler=None, optimizers=None, **options):
    optimizers = optimizers or [torch.optim.AdamW(model.parameters(), 1e-3)]
    dtype = next(model.parameters()).dtype
    with tensorloupe.watch(model, 'model', **options) as watch:
        for step in range(1, steps + 1):
            model.zero_grad()
            plant(step, 'forward')
            loss = model(torch.randn(3, 5, 8, device=device, dtype=dtype)).square().mean()
            (scaler.scale(loss) if scaler else loss).backward()
            plant(step, 'backward')
            if scaler:
                scaler.unscale_(optimizers[0])
            clip_grad_norm_(model.parameters(), 1.0)
            for optimizer in optimizers:
                scaler.step(optimizer) if scaler else optimizer.step()
            if scaler:
                scaler.update()
    found = watch.blow_up
    return found and (found.step, found.kind, found.tensor, found.cell, found.count), str(found)

def at(when, where, action):
    return lambda step, moment: action() if (step, moment) == (when, where) else None
"""


@pytest.fixture(params=DEVICES)
def program(script, listener, request):
    started = script(python=python_with_torch())
    started(f"device = {request.param!r}" + LOOP)
    return started


def test_any_weight_or_gradient_is_traced_to_its_cell(program):
    cases = program("""
answer, dice = [], random.Random(1)
for name, _ in make().named_parameters():
    for kind, moment in (('weight', 'forward'), ('gradient', 'backward')):
        model, step = make(dice.choice([torch.float32, torch.bfloat16, torch.float64])), dice.randint(1, 6)
        weight = model.get_parameter(name)
        cell = tuple(dice.randrange(size) for size in weight.shape)
        plant = at(step, moment, lambda: poison(weight if kind == 'weight' else weight.grad, cell))
        answer.append((train(model, plant)[0], (step, kind, name, cell, 1)))
""")
    assert len(cases) == 36
    assert [found for found, _ in cases] == [due for _, due in cases]


def test_any_modules_output_is_traced_to_its_cell(program):
    cases = program("""
answer = []
for name in ['0', '1.linear1', '1.norm2', '1', '2', '3']:
    model = make()
    def spoil(module, inputs, output):
        output = output.clone()
        output[2, 1, 3] = float('inf')
        return output
    plant = at(4, 'forward', lambda: model.get_submodule(name).register_forward_hook(spoil))
    answer.append((train(model, plant, activations=True)[0], (4, 'output', name, (2, 1, 3), 1)))
    assert sum(len(each._forward_hooks) for each in model.modules()) == 1
""")
    assert [found for found, _ in cases] == [due for _, due in cases]
    assert program("answer = len(nn.modules.module._global_forward_hooks)") == 0


def test_what_cannot_be_told_is_said_so(program):
    found, sentence = program("""
model = make()
answer = train(model, at(3, 'forward', lambda: model[2].register_forward_hook(lambda m, i, o: o * float('nan'))))
""")
    assert found == (3, None, None, None, 0)
    assert "cannot be told: 18 of 18 gradients" in sentence
    assert "activations=True" in sentence
    found, sentence = program("""
model = make()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
plant = at(3, 'backward', lambda: optimizer.param_groups[0].update(lr=float('nan')))
answer = train(model, plant, optimizers=[optimizer])
""")
    assert found[:2] == (4, None)
    assert "18 of 18 weights went bad at once, before any gradient did" in sentence


def test_a_bad_backward_pass_is_traced_to_where_it_began(program):
    found, sentence = program("""
model = make()
spoil = lambda module, inputs, outputs: (inputs[0] * float('nan'),)
answer = train(model, at(2, 'forward', lambda: model[3].register_full_backward_hook(spoil)))
""")
    assert (found[:2], found[2].split(".")[0]) == ((2, "gradient"), "2")
    assert "carried it on to 15 other gradients" in sentence


def test_a_scalers_overflows_are_no_blow_up_unless_they_never_end(program):
    program("scaler = lambda: torch.amp.GradScaler(device, init_scale=2.0**20)")
    for fused in (False, True):
        found, _ = program(f"""
model = make()
overflow = lambda step, moment: moment == 'backward' and step % 9 < 4 and poison(model[0].bias.grad, 1, float('inf'))
optimizer = torch.optim.AdamW(model.parameters(), fused={fused})
answer = train(model, overflow, 40, scaler(), [optimizer])
""")
        assert found is None
    found, sentence = program("""
model = make()
answer = train(model, lambda _, moment: moment == 'backward' and poison(model[0].bias.grad, 1), 40, scaler())
""")
    assert found[1:] == ("gradient", "0.bias", (1,), 1)
    assert "The scaler has skipped 2" in sentence
    program("model = make()")
    found, _ = program("answer = train(model, at(3, 'forward', lambda: poison(model[3].weight, (1, 2))), 9, scaler())")
    assert found == (3, "weight", "3.weight", (1, 2), 1)


def test_large_odd_and_unused_tensors_and_two_optimizers(program):
    found, _ = program("""
model = make(width=512)
model[1].linear1.weight.data = model[1].linear1.weight.data.T.contiguous().T
model.register_buffer('mask', torch.full((4, 4), -float('inf'), device=device))
optimizers = [torch.optim.SGD([each for each in model.parameters() if each.ndim == rank], 1e-3) for rank in (1, 2)]
answer = train(model, at(5, 'forward', lambda: poison(model[1].linear1.weight, (1000, 7))), optimizers=optimizers)
""")
    assert found == (5, "weight", "1.linear1.weight", (1000, 7), 1)
    found, _ = program("""
model = make()
model.unused = nn.Parameter(torch.ones(2100, 2100, device=device))
answer = train(model, at(3, 'forward', lambda: poison(model.unused, (2099, slice(5, 8)))))
""")
    assert found[1:] == ("weight", "unused", (2099, 5), 3)


def test_the_evidence_goes_to_the_window(program, listener):
    program("model = make(); kept = {}")
    _, sentence = program("""
def plant(step, moment):
    if moment == 'backward':
        if step == 5:
            poison(model[3].weight.grad, (1, 2))
        squares = sum(each.grad.square().sum().item() for each in model[3].parameters())
        kept[step] = model[3].weight.grad.nan_to_num(7).tolist(), squares
answer = train(model, plant, optimizers=[torch.optim.SGD(model.parameters(), 0.1)])
""")
    window = FakeWindow(listener)
    while "blow_up" not in (update := window.take()):
        pass
    assert update["blow_up"]["sentence"] == sentence
    kept = program(
        "answer = {step: (values, size if step < 5 else 0) for step, (values, size) in kept.items() if step < 6}"
    )
    bad = update["arrays"]["3.weight.grad"].copy()
    assert bad[1, 2] != bad[1, 2]
    bad[1, 2] = 7
    assert (bad.tolist(), update["arrays"]["3.weight.grad at step 4"].tolist()) == (kept[5][0], kept[4][0])
    layer = update["blow_up"]["layers"][-1]
    assert layer["gradient_sizes"] == pytest.approx([*(kept[step][1] ** 0.5 for step in range(1, 5)), -1], rel=1e-5)
    assert layer["update_ratios"][0] is None
    assert all(1e-3 < ratio < 0.2 for ratio in layer["update_ratios"][1:])


def test_a_watch_is_copied_with_its_owner_and_names_are_plain(program, listener):
    program("""
model = make()
owner = {'model': model, 'watch': tensorloupe.watch(torch.compile(model), 'compiled', activations=True)}
for twin in (copy.deepcopy(owner), pickle.loads(pickle.dumps(owner))):
    twin['watch'].update()
    twin['watch'].close()
assert owner['watch']._is_open
""")
    assert "0.weight" in {entry["name"] for entry in FakeWindow(listener).take()["listing"]}


def test_outputs_are_sent_when_they_are_asked_for(program, listener):
    program("""
import time
model, outputs = make(), [None]
watch = tensorloupe.watch(model, 'model', activations=True)
def step():
    x = torch.randn(1, 2, 8, device=device)
    model(x)
    watch.update()
    outputs.append(torch.nn.functional.linear(x, model[0].weight, model[0].bias).tolist())
    time.sleep(0.03)
step()
""")
    window = FakeWindow(listener)
    while "0.output" not in {entry["name"] for entry in window.take()["listing"]}:
        pass
    window.want("model", "0.output")
    program("for _ in range(20): step()")
    update = window.take()
    assert update["arrays"]["0.output"].tolist() == program(f"answer = outputs[{update['step']}]")


def test_each_rank_is_named_on_stderr(script, tmp_path):
    with (tmp_path / "errors").open("w") as errors:
        ranks = [script(python=python_with_torch(), stderr=errors) for _ in range(2)]
        for rank, program in enumerate(ranks):
            program.start(f"""
device = 'cpu'{LOOP}
torch.distributed.init_process_group('gloo', 'file://{tmp_path}/store', rank={rank}, world_size=2)
model = nn.parallel.DistributedDataParallel(make())
train(model, at(3, 'forward', lambda: {rank} and poison(model.module[0].weight, (1, 2))))
torch.distributed.destroy_process_group()
""")
        assert [program.finish() for program in ranks] == [0, 0]
    text = (tmp_path / "errors").read_text()
    assert "On rank 1: At step 3, NaN first appeared in the weight module.0.weight, at [1, 2]." in text
    assert "On rank 0: At step 3, NaN or Inf appeared, and its origin cannot be told" in text


def test_every_value_of_a_number_arrives_on_the_runs_steps(script, listener):
    program = script()
    program("""
watch = tensorloupe.watch({'w': np.ones(2)}, 'model')
for step in range(1, 301):
    watch.update()
    if step % 3 == 0:
        tensorloupe.show(1 / step, 'loss')
""")
    window, samples = FakeWindow(listener), []
    while len(samples) < 100:
        samples += window.take().get("samples", [])
    values = [(each["step"], memoryview(each["bits"].to_bytes(8, "little")).cast("d")[0]) for each in samples]
    assert values == [(step, 1 / step) for step in range(3, 301, 3)]


def test_closures_and_clipping_in_each_micro_batch(program):
    found = program("""
answer = []
for has_closure in (True, False):
    model = make()
    optimizer = torch.optim.Adam(model.parameters())
    def backward():
        optimizer.zero_grad()
        for part in range(2):
            model(torch.randn(3, 5, 8, device=device)).square().mean().backward()
            if (step, part) == (3, 1):
                poison(model[3].weight.grad, (1, 2))
            clip_grad_norm_(model.parameters(), 1.0)
    with tensorloupe.watch(model, 'model') as watch:
        for step in range(1, 6):
            optimizer.step(backward) if has_closure else (backward(), optimizer.step())
    answer.append((watch.blow_up.step, watch.blow_up.kind, watch.blow_up.tensor, watch.blow_up.count))
""")
    assert found == [(3, "gradient", "3.weight", 1)] * 2


def test_a_placeholder_is_no_blow_up_and_hides_none(program):
    program("""
def with_placeholders():
    model = make()
    model.register_buffer('best', torch.full((2,), float('nan'), device=device))
    model.mask = nn.Parameter(torch.full((2,), -float('inf'), device=device), requires_grad=False)
    return model
""")
    assert program("answer = train(with_placeholders())")[0] is None
    program("model = with_placeholders()")
    found, _ = program("answer = train(model, at(30, 'backward', lambda: poison(model[0].bias.grad, 1)), 32)")
    assert found == (30, "gradient", "0.bias", (1,), 1)


def test_gradients_that_were_not_read_are_not_called_finite(program):
    program("model = make()")
    _, sentence = program("""
plant = at(3, 'forward', lambda: model[2].register_forward_hook(lambda m, i, o: o * float('nan')))
answer = train(model, plant, gradients=False)
""")
    assert sentence.endswith("18 of 18 weights went bad at once, and their gradients were not read.")
