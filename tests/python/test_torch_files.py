"""What we write, in torch.load."""

import pytest
from script import python_with_torch

SAVE = """
import torch, argparse, os
os.chdir({folder!r})
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.BatchNorm1d(6))
optimizer = torch.optim.Adam(net.parameters())
net(torch.randn(3, 4)).sum().backward()
optimizer.step()
base = torch.randn(6, 8)
views = {{"base": base, "turned": base.T, "part": base[1:5:2, 3:], "tied": base, "p": torch.nn.Parameter(base[0] + 1)}}
kinds = [torch.arange(6).to(t) for t in (torch.bfloat16, torch.bool, torch.uint16, torch.float8_e5m2, torch.cfloat)]
old = {{"model": net.state_dict(), "optimizer": optimizer.state_dict(), "views": views, "kinds": kinds, "epoch": 2**40,
       "note": "é" * 70000, "size": torch.Size([2]), "type": torch.half, "none": torch.zeros(0, 3), "raw": b"\\xff"}}
torch.save(old, "a.pt")
torch.save(old | {{"args": argparse.Namespace(rate=1)}}, "args.pt")
load = lambda name, **more: torch.load(name, weights_only=True, **more)
"""


@pytest.fixture
def torch(script, tmp_path):
    program = script(python=python_with_torch())
    program(SAVE.format(folder=str(tmp_path)))
    return program


def test_a_renamed_checkpoint_keeps_its_nesting_values_strides_and_sharing(cli, torch):
    cli("edit", "a.pt", "--rename", r"^model\.0\.=model.fc.", "-o", "a.pt")
    torch("new = load('a.pt', mmap=True); v = new['views']")
    torch("old['model'] = {k.replace('0.', 'fc.'): t for k, t in old['model'].items()}")
    assert torch("answer = sorted(new['model']) == sorted(old['model']), new['model']._metadata['1']") == (
        True,
        {"version": 2},
    )
    assert torch("answer = all(torch.equal(t, new['model'][k]) for k, t in old['model'].items())")
    assert torch("answer = [k for k in old if k != 'model' and repr(old[k]) != repr(new[k])]") == []
    assert torch("answer = [(t.stride(), t.storage_offset()) for t in v.values()][1:3]") == [((1, 8), 0), ((16, 1), 11)]
    assert torch("answer = len({t.untyped_storage().data_ptr() for t in v.values()})") == 2
    torch("optimizer.load_state_dict(new['optimizer'])")


def test_objects_are_named_as_left_out_and_parts_hold_nothing_else(cli, torch, tmp_path):
    assert "would lose args" in cli.error("edit", "args.pt", "--rename", "tied=same", "-o", "args.pt")
    assert "left out args" in cli.run("edit", "args.pt", "--rename", "tied=same", "-o", "b.pth").stderr
    assert torch("answer = 'same' in load('b.pth')['views']")
    cli("convert", "a.pt", "--tensor", "views.part", "--dtype", "f64", "-o", "part.pt")
    torch("(name, part), = load('part.pt').items()")
    assert torch("answer = name, torch.equal(part, views['part'].double()), part.untyped_storage().nbytes()") == (
        "views.part",
        True,
        80,
    )
    cli("new", "--shape", "3x4", "--init", "constant", "--scale", "0", "-o", "fresh.pt")
    assert torch("answer = [tuple(t.shape) for t in load('fresh.pt').values()]") == [(3, 4)]


def test_edits_do_what_the_program_expects(cli, torch):
    cli("edit", "a.pt", "--rename", "^model=state_dict", "--delete-meta", "epoch", "-o", "b.pt")
    assert torch("b = load('b.pt'); answer = list(b['state_dict']) == list(old['model']), 'epoch' in b") == (
        True,
        False,
    )
    cli("edit", "a.pt", "--delete", "optimizer.state.*", "-o", "b.pt")
    assert torch("answer = [len(each) for each in load('b.pt')['optimizer']['state'].values()]") == [0] * 4
    cli("edit", "args.pt", "--set", "views.base=x * 2", "-o", "args.pt")
    cli("init", "args.pt", "--tensor", "model.0.bias", "--init", "constant", "--scale", "0", "-o", "args.pt")
    torch("b = torch.load('args.pt', weights_only=False)")
    assert torch(
        "answer = b['args'].rate, b['views']['turned'].equal(2 * base.T), b['model']['0.bias'].any().item()"
    ) == (1, True, False)
    torch("torch.save({'model': net, 'optimizer': optimizer.state_dict()}, 'whole.pt')")
    cli("convert", "whole.pt", "--dtype", "f16", "-o", "b.pt")
    torch("b = load('b.pt'); net.load_state_dict(b['model'])")
    assert torch("answer = str(b['optimizer']['state'][0]['step'].dtype)") == "torch.float32"
