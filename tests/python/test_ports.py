"""trace and assert_close."""

from pathlib import Path

import pytest
from PIL import Image
from script import DEVICES, python_with_torch

LLAMA = """
import copy, torch, transformers
torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=200, hidden_size=128, intermediate_size=256, num_hidden_layers=4, num_attention_heads=4)
reference = transformers.LlamaForCausalLM(config).to(device)
ids = torch.randint(200, (1, 20), device=device)
def traced(model, **options):
    with torch.no_grad(), tensorloupe.trace(model, **options) as steps:
        model(ids)
    return steps
"""


@pytest.mark.parametrize("device", DEVICES)
def test_a_bf16_port_is_traced_to_its_bug(script, tmp_path, device):
    program = script(python=python_with_torch(), cwd=tmp_path)
    if not program("import importlib.util; answer = importlib.util.find_spec('transformers') is not None"):
        pytest.skip("no transformers")
    program(f"device = {device!r}" + LLAMA + "a, port = traced(reference), copy.deepcopy(reference).bfloat16()")
    names = program("answer = list(a)")
    assert (names[0], names[-2:]) == ("model.embed_tokens", ["lm_head", "output"])
    assert names.index("model.layers.0.mlp") < names.index("model.layers.0") < names.index("model.layers.1.mlp.up_proj")
    assert program("answer = tensorloupe.diff(a, traced(port)).origin") is None
    program("port.model.layers[2].mlp.act_fn = torch.nn.GELU(); a.save('a.safetensors'); traced(port).save('b.pt')")
    assert (
        program("answer = tensorloupe.diff('a.safetensors', 'b.pt', trace=True).origin") == "model.layers.2.mlp.act_fn"
    )
    assert program("answer = list(traced(port, only='model.layers.?'))") == [f"model.layers.{i}" for i in range(4)]
    program("import safetensors.torch; back = safetensors.torch.load_file('a.safetensors')")
    assert program("answer = back.keys() == a.keys() and all(back[name].equal(a[name]) for name in a)")


@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_assert_close_names_the_pattern_and_a_picture(script, tmp_path, monkeypatch, library):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = script(**({"python": python_with_torch()} if library == "torch" else {}))
    program(f"""
import {library}
from tensorloupe.testing import assert_close
expected = {library}.asarray(np.random.default_rng(0).standard_normal((40, 100), np.float32))
def failure(*tensors, **options):
    try:
        assert_close(*tensors, **options)
    except AssertionError as error:
        return str(error)
actual = expected * 1
actual[:, 5::32] = 0
""")
    assert program("answer = failure(expected + 1e-6, expected), failure(actual, expected, rtol=0, atol=9)") == (
        None,
        None,
    )
    first, second, *_ = program("answer = failure(actual, expected)").splitlines()
    assert first == "The actual tensor is changed in one column of every 32, from 5 on, as when lane 5 is at fault."
    assert Image.open(Path(second.split(": ")[1])).width >= 100
    assert program("answer = failure(actual, expected, msg=str.upper)").startswith("THE ACTUAL")
    assert program("answer = failure(expected[:3], expected)")
    assert program(f"answer = failure({library}.asarray(expected, dtype={library}.float64), expected)")
