"""The package against a stand-in for the window."""

import importlib.util
import os
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import numpy as np
import pytest
from link import FakeWindow, frame
from page import BareClient, wait_for
from script import DEVICES, PACKAGE, STEPS, python_with_torch


def test_any_array_arrives_as_it_was_at_the_call(script, listener):
    views = ["a", "a.T", "a[::-1, 1::2]", "a[:, 3]", "a[5, 5]", "a[:0]", "np.broadcast_to(a[0], (3, 30))"]
    views += ["a.astype('>i4')", "a.astype('c8')", "a > 100", "a.astype('f2').reshape(4, 5, 30)[1::2, :, ::7].T"]
    program = script()
    program(f"a = np.arange(600.).reshape(20, 30); tensorloupe.show([{', '.join(views)}], 'all'); a[:] = -1")
    arrays = FakeWindow(listener).take()["arrays"]
    for i, view in enumerate(views):
        expected = eval(view, {"np": np, "a": np.arange(600.0).reshape(20, 30)})
        np.testing.assert_array_equal(arrays[str(i)], expected, err_msg=view)
        assert arrays[str(i)].shape == expected.shape
    assert arrays["1"].strides == (8, 240)


def test_dlpack_and_buffers_need_no_numpy_of_ours(script, listener):
    program = script()
    program(
        "import array, ml_dtypes\n"
        "a = np.arange(12, dtype='f4').reshape(3, 4).T\n"
        "class Old:\n"
        "  def __dlpack__(self): return a.__dlpack__()\n"
        "  def __dlpack_device__(self): return (1, 0)\n"
        "class New(Old):\n"
        "  def __dlpack__(self, **options): return a.__dlpack__(**options)\n"
        "inner = {'bytes': b'ab', 'array': array.array('h', [-2])}\n"
        "tensorloupe.show({'old': Old(), 'new': New(), 'epoch': 3, 'run': np.str_('a'), 'in': inner,"
        " 'bf16': np.ones(2, ml_dtypes.bfloat16)}, 'all')"
    )
    arrays = {name: array.tolist() for name, array in FakeWindow(listener).take()["arrays"].items()}
    expected = np.arange(12).reshape(3, 4).T.tolist()
    assert arrays == {"old": expected, "new": expected, "in.bytes": [97, 98], "in.array": [-2], "bf16": [0x3F80] * 2}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("[1, 2]", "holds no tensor"),
        ("np.ones(2), np.ones(2)", "put several tensors in a list"),
        ("np.array(['a'])", "cannot be shown"),
        ("{'a.b': np.ones(1), 'a': {'b': np.ones(1)}}", "two tensors are named 'a.b'"),
        ("np.broadcast_to(1, (2**20, 2**20))", "repeats its elements too often"),
    ],
)
@pytest.mark.usefixtures("listener")
def test_what_cannot_be_shown_says_why(script, value, words):
    assert words in script()(f"try: tensorloupe.show({value})\nexcept Exception as error: answer = str(error)")


def test_a_tensor_is_named_by_its_source_text_and_sent_before_exit(listener, tmp_path):
    (tmp_path / "look.py").write_text("import numpy, tensorloupe\nw = numpy.eye(2)\ntensorloupe.show(w.T)\n")
    with subprocess.Popen([sys.executable, tmp_path / "look.py"], env=os.environ | {"PYTHONPATH": PACKAGE}) as process:
        window = FakeWindow(listener)
        assert (window.hello["program"], window.take()["source"]) == ("look.py", "w.T")
    assert process.returncode == 0


def test_a_window_that_does_not_answer_holds_nothing_up_and_later_gets_the_last_values(script, listener):
    program = script()
    program("for i in range(2000): tensorloupe.show(np.full(100_000, i), 'x')")
    window = FakeWindow(listener)
    first = window.take()
    assert (first["step"], set(first["arrays"]["x"])) == (2000, {1999})
    assert program("import os; answer = len(os.listdir('/proc/self/fd'))") < 20


def test_only_what_is_wanted_is_sent_and_only_once(script, listener):
    program = script()
    program(
        "t = {'a': np.zeros(4), 'b': np.zeros(4)}; w = tensorloupe.watch(t, 't')\ndef step(): t['a'] += 1; w.update()"
    )
    window = FakeWindow(listener)
    first = window.take()
    assert ([entry["name"] for entry in first["listing"]], first["arrays"]) == (["a", "b"], {})
    program(STEPS)
    window.want("t", "a", "gone")
    program(STEPS)
    update = window.take()
    assert (list(update["arrays"]), update["absent"]) == (["a"], ["gone"])
    assert update["arrays"]["a"].tolist() == [update["step"]] * 4
    assert update["step"] > 30

    program("w.close()")
    last = window.take()
    assert (last["step"], last["arrays"]["a"].tolist(), list(last["arrays"])) == (60, [60] * 4, ["a", "b"])


@pytest.mark.parametrize(
    "garbage",
    [
        b"GET / HTTP/1.1\r\n",
        frame(b"{"),
        frame([]),
        frame({"type": "want", "source": "t", "names": [1]}),
        frame({"type": "refusal", "reason": "too new"}),
        b"TLNK" + b"\xff" * 8,
    ],
)
def test_a_window_that_talks_nonsense_is_dropped_and_the_program_goes_on(script, listener, garbage):
    program = script(stderr=subprocess.PIPE)
    program("w = tensorloupe.watch({'a': np.zeros(4)}, 't'); step = w.update")
    window = FakeWindow(listener)
    window.take()
    window.socket.sendall(garbage)
    assert window.receive() is None
    program(STEPS)
    assert program.finish() == 0
    assert program.process.stderr.read().startswith("tensorloupe: ")


def test_without_a_display_the_program_prints_the_address_once_and_exits_promptly(script, socket_path):
    program = script(stderr=subprocess.PIPE)
    program("for name in 'ab': tensorloupe.show(np.ones(3), name)")
    start = time.monotonic()
    assert program.finish() == 0
    assert time.monotonic() - start < 10
    address, advice = program.process.stderr.read().splitlines()
    url = address.split()[-1]
    port = urllib.parse.urlsplit(url).port
    assert f"ssh -L {port}:127.0.0.1:{port} " in advice
    BareClient(url).socket.close()
    # Once no program can find the window, it ends.
    socket_path.unlink()
    wait_for(lambda: f"0100007F:{port:04X} 00000000:0000" not in Path("/proc/net/tcp").read_text())


def test_a_folder_that_others_can_enter_is_refused(script, socket_path):
    socket_path.parent.chmod(0o755)
    assert "yours alone" in script()("try: tensorloupe.show(b'a')\nexcept tensorloupe.Error as e: answer = str(e)")


def test_a_forked_child_has_a_link_of_its_own(script, listener):
    program = script()
    program("import os; w = tensorloupe.watch({'a': np.zeros(4)}, 't')")
    parent = FakeWindow(listener)
    parent.take()
    program.start("if os.fork() == 0: w.update(); tensorloupe.show(np.ones(2), 'child'); sys.exit()")
    child = FakeWindow(listener)
    assert child.take()["arrays"]["child"].tolist() == [1, 1]
    assert child.receive() is None
    program("w.close()")
    assert parent.take()["source"] == "t"


@pytest.mark.parametrize("device", DEVICES)
def test_every_kind_of_torch_tensor(script, listener, device):
    kinds = [
        "t.requires_grad_()",
        "t.T",
        "t[:, 7]",
        "t.to_sparse()",
        "torch.complex(t, t).conj()",
        "t.expand(2, 6, 10)",
    ]
    program = script(python=python_with_torch())
    program(f"import torch; t = torch.arange(60., device={device!r}).reshape(6, 10); all = [{', '.join(kinds)}]")
    program("tensorloupe.show(all, 'all')")
    arrays = FakeWindow(listener).take()["arrays"]
    assert [array.tolist() for array in arrays.values()] == program("answer = [x.to_dense().tolist() for x in all]")
    assert "meta" in program("try: tensorloupe.show(t.to('meta'))\nexcept tensorloupe.Error as e: answer = str(e)")


def test_odd_buffers_do_not_keep_a_model_from_being_shown(script, listener):
    program = script(python=python_with_torch())
    program(
        "import torch, warnings; warnings.simplefilter('ignore'); model = torch.nn.Linear(2, 2)\n"
        "model.register_buffer('fp4', torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2))\n"
        "model.register_buffer('halves', torch.tensor([1 + 2j]).to(torch.complex32))\n"
        "model.register_buffer('nowhere', torch.ones(2, device='meta'))\n"
        "tensorloupe.show(model, 'model')"
    )
    update = FakeWindow(listener).take()
    assert set(update["arrays"]) == {"weight", "bias", "fp4", "halves"}
    assert {entry["name"]: entry["dtype"] for entry in update["tensors"]}["fp4"] == "f4_e2m1"
    assert (update["arrays"]["fp4"].tolist(), update["arrays"]["halves"].tolist()) == ([[1, 2, 7, 15]], [1 + 2j])


# Two GPUs, each with a current stream, and an array on the one that is not current.
TWO_GPU_CUPY = """
import ctypes, sys, types
from tensorloupe import _tensors
devices = [0]
class Device:
    def __enter__(self): devices.append(1)
    def __exit__(self, *_): devices.pop()
class ndarray:
    __module__, device, values = 'cupy', Device(), np.ones(2)
    def __dlpack_device__(self): return (2, 1)
    def __dlpack__(self, stream=None, **options): return self.values.__dlpack__(**options)
streams = types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=100 + devices[-1]))
sys.modules['cupy'] = types.SimpleNamespace(ndarray=ndarray, cuda=streams)
answer = _tensors.locate('x', ndarray()).stream
"""


def test_a_cupy_array_is_copied_on_its_own_devices_stream(script):
    assert script()(TWO_GPU_CUPY) == 101


# Each is shown behind work that is still queued, and then overwritten or freed.
ON_OTHER_STREAMS = {
    "cupy": """
import cupy
with cupy.cuda.Stream(non_blocking=True):
    t = cupy.zeros((2048, 2048), 'f4')
    t += cupy.arange(2048, dtype='f4')
    for _ in range(500): t += 1
    tensorloupe.show({'t': t.T}, 'all')
    t[:] = -1""",
    "jax": """
import os; os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'
import jax.numpy as jnp
t = jnp.zeros((2048, 2048)) + jnp.arange(2048.)
assert t.device.platform == 'gpu'
for _ in range(500): t += 1
t = t.T
tensorloupe.show({'t': t}, 'all')
t.delete()""",
}


@pytest.mark.gpu
@pytest.mark.parametrize("library", ON_OTHER_STREAMS)
def test_other_gpu_libraries_are_read_after_their_queued_work(script, listener, library):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"no {library}")
    script()(ON_OTHER_STREAMS[library])
    expected = np.broadcast_to(np.arange(2048.0)[:, None] + 500, (2048, 2048))
    np.testing.assert_array_equal(FakeWindow(listener).take()["arrays"]["t"], expected)


def test_a_failed_update_is_still_answered_and_slow_steps_still_list_new_tensors(script, listener):
    program = script()
    program("import time; t = {'a': np.zeros(2)}; w = tensorloupe.watch(t, 't'); t['a'] = np.broadcast_to(0, 2**40)")
    window = FakeWindow(listener)
    window.take()
    window.want("t", "a")
    program("time.sleep(0.3); w.update()")
    assert window.take()["absent"] == ["a"]
    window.want("t", "a")
    # The gap between listings grows with their cost, so no sleep is long enough on a busy machine.
    program("time.monotonic = lambda real=time.monotonic: real() + 3600")
    program("t.update(a=np.zeros(2), b=np.ones(2)); w.update()")
    assert [entry["name"] for entry in window.take()["listing"]] == ["a", "b"]


def test_an_exception_sends_no_half_updated_values(script, listener):
    program = script()
    program("t = np.zeros(2); w = tensorloupe.watch(t, 't')")
    window = FakeWindow(listener)
    window.take()
    program("try:\n  with w: t[0] = 1; 1 / 0\nexcept ZeroDivisionError: pass")
    last = window.take()
    assert (last["state"], last["arrays"]) == ("ended", {})


def test_a_multiprocessing_child_delivers_before_it_ends(script, listener):
    script().start(
        "import multiprocessing\n"
        "multiprocessing.get_context('fork').Process(target=tensorloupe.show, args=(np.ones(2), 'x')).start()"
    )
    assert FakeWindow(listener).take()["arrays"]["x"].tolist() == [1, 1]


def test_calls_without_source_text_do_not_replace_each_other(script, listener):
    program = script()
    for line in ("a = np.ones(2); tensorloupe.show(a)", "tensorloupe.show(a + 1)", "tensorloupe.show(a * 2)"):
        program(line)
    program("tensorloupe.show(iter([('w', a), ('labels', np.array(['x']))]), 'named')")
    window = FakeWindow(listener)
    sources = {update["source"]: list(update["arrays"]) for update in (window.take() for _ in range(4))}
    assert (set(sources), sources["named"]) == ({"a", "ndarray 1", "ndarray 2", "named"}, ["w"])


def test_more_names_than_the_program_has_descriptors(script, listener):
    program = script()
    program("import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))")
    program("for i in range(400): tensorloupe.show(np.full(3, i), f'x{i}')")
    window = FakeWindow(listener)
    shown = {name: array.tolist() for _ in range(400) for name, array in window.take()["arrays"].items()}
    assert shown == {f"x{i}": [i] * 3 for i in range(400)}


@pytest.mark.parametrize("shown", ["t", "dict(t)"])
def test_showing_what_is_watched_sends_it_and_the_watch_goes_on(script, listener, shown):
    program = script()
    program("t = {'a': np.zeros(1)}; w = tensorloupe.watch(t, 't')\ndef step(): t['a'] += 1; w.update()")
    window = FakeWindow(listener)
    window.take()
    program(f"tensorloupe.show({shown}, 't')")
    shown = window.take()
    assert (shown["state"], shown["arrays"]["a"].item()) == ("watched", 0)
    window.want("t", "a")
    program(STEPS)
    update = window.take()
    assert update["arrays"]["a"].item() == update["step"] > 0


def test_a_watch_keeps_the_values_that_were_just_shown(script, listener):
    program = script()
    program("t = {'a': np.ones(1)}; tensorloupe.show(t, 't')")
    window = FakeWindow(listener)
    window.take()
    program("tensorloupe.watch(t, 't')")
    update = window.take()
    if not update["arrays"]:
        update = window.take()
    assert (update["state"], update["arrays"]["a"].item()) == ("watched", 1)


def test_showing_what_is_watched_starts_a_window_again(script, listener, socket_path, tmp_path):
    app = tmp_path / "app"
    app.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    app.chmod(0o700)
    program = script()
    program(f"import os; os.environ['TENSORLOUPE_PROGRAM'] = {str(app)!r}; t = np.ones(1); tensorloupe.watch(t, 't')")
    window = FakeWindow(listener)
    window.take()
    socket_path.unlink()
    window.socket.close()
    # A call may come before the program has noticed, and the next counts only after a gap.
    for _ in range(3):
        time.sleep(1)
        program("tensorloupe.show(t, 't')")
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            if (tmp_path / "started").exists():
                return
            time.sleep(0.02)
    pytest.fail("no window was started")


def test_the_window_is_not_greeted_before_the_program_has_named_itself(script, listener):
    program = script()
    program("import time; tensorloupe._native.call('has_window'); time.sleep(0.3); sys.argv[0] = 'train.py'")
    program("tensorloupe.show(np.ones(1), 'x')")
    assert FakeWindow(listener).hello["program"] == "train.py"


def test_odd_members_are_passed_over_and_odd_containers_walked(script, listener):
    script()("""
import collections, types
class Lenient(dict): __getattr__ = dict.get
class Strict(dict): __getattr__ = dict.__getitem__
x = np.ones(1)
tensorloupe.show(Lenient(strict=Strict(x=x), kind=np.ndarray, records=np.zeros(1, 'i4,f4'),
                         names=types.SimpleNamespace(x=x), queue=collections.deque([0.5, x])), 'all')""")
    assert list(FakeWindow(listener).take()["arrays"]) == ["strict.x", "names.x", "queue.1"]


def test_a_jax_training_state(script, listener):
    python = python_with_torch()
    if subprocess.run([python, "-c", "import jax"], capture_output=True).returncode != 0:
        pytest.skip("no JAX")
    program = script(python=python)
    program("""
import os; os.environ |= {'XLA_FLAGS': '--xla_force_host_platform_device_count=2', 'JAX_PLATFORMS': 'cpu'}
import dataclasses, jax, jax.numpy as jnp
@jax.tree_util.register_pytree_node_class
class Layer:
    def __init__(self, *parts): self.parts = parts
    def tree_flatten(self): return self.parts, None
    @classmethod
    def tree_unflatten(cls, _, parts): return cls(*parts)
State = dataclasses.make_dataclass('State', ['layer', 'key', 'apply'])
spread = jax.sharding.NamedSharding(jax.sharding.Mesh(jax.devices(), 'x'), jax.sharding.PartitionSpec('x'))
layer = Layer(jax.device_put(jnp.arange(4.), spread), jnp.array([-8, 7], jnp.int4), jnp.ones(1))
w = tensorloupe.watch(State(layer, jax.random.key(0), print), 'state')""")
    window = FakeWindow(listener)
    assert [entry["dtype"] for entry in window.take()["listing"]] == ["f32", "i8", "f32"]
    program("w.close()")
    arrays = {name: array.tolist() for name, array in window.take()["arrays"].items()}
    assert arrays == {"layer.0": [0, 1, 2, 3], "layer.1": [-8, 7], "layer.2": [1]}
    program("tensorloupe.show(jnp.array([-6, 0.5], jnp.float4_e2m1fn), 'small')")
    while (update := window.receive())["source"] != "small":
        pass
    assert [byte & 15 for byte in update["files"][0][:2]] == [0b1111, 0b0001]
    traced = "try: jax.jit(tensorloupe.show)(1.)\nexcept tensorloupe.Error as error: answer = str(error)"
    assert "outside jit" in program(traced)
