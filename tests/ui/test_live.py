"""Running programs in the real window."""

import os
import random
import signal
import socket
import stat
import time

import numpy as np
import pytest
from link import End, frame, memory_file
from script import Script, python_with_torch

WATCH = """
import time, threading
t = {'a': np.zeros((6, 8)), 'b': np.ones((4, 4))}
w = tensorloupe.watch(t, 'run')
def steps(count):
    for _ in range(count):
        t['a'] += 1
        w.update()
        time.sleep(0.01)
"""


@pytest.fixture
def script(display, executable):
    started = []

    def start(**options):
        started.append(Script(os.environ | {"DISPLAY": display, "TENSORLOUPE_PROGRAM": executable}, **options))
        return started[-1]

    yield start
    for each in started:
        each.kill()


def shown_step(window):
    status = window.text("live") or ""
    return int(status.split("step ")[1].split()[0].replace(",", "")) if "step " in status else 0


def step_until(program, window, condition):
    for _ in range(200):
        program("steps(5)")
        window.wait(lambda: True)
        if condition():
            time.sleep(0.3)
            return window.send("mousemove_relative", 0, 0)
    pytest.fail(f"gave up at {window.frame()['texts']}")


def value_at(window, row, column, shape):
    window.move(*window.cell(row, column, shape))
    return float(window.text("hover").split("= ")[1].split()[0])


def test_show_draws_the_values_and_replaces_them_under_the_same_view(launch, script, route):
    window, program = launch(route=route), script()
    program("x = np.arange(12.).reshape(3, 4); tensorloupe.show(x, 'x')")
    window.wait(lambda: window.text("live"))
    assert value_at(window, 2, 1, (3, 4)) == 9
    window.keys("t")
    program("tensorloupe.show(-x, 'x')")
    assert program.finish() == 0
    window.wait(lambda: window.text("live").startswith("Ended"))
    assert value_at(window, 1, 2, (4, 3)) == -9
    window.keys("ctrl+z")
    assert value_at(window, 2, 1, (3, 4)) == -9


def test_a_watch_moves_pauses_and_keeps_edits_apart(launch, script):
    window, program = launch(), script()
    program(WATCH)
    window.wait(lambda: "next step" in (window.text("empty") or ""))
    step_until(program, window, lambda: int(window.text("samples a") or 0) >= 3)
    assert value_at(window, 1, 1, (6, 8)) == shown_step(window)

    window.click("Pause")
    paused_at = shown_step(window)
    program("steps(40)")
    assert (value_at(window, 1, 1, (6, 8)), window.text("live").split()[0]) == (paused_at, "Paused")
    window.keys("period")
    program("t['b'][2, 2] = np.nan")
    step_until(program, window, lambda: window.text("live trouble"))
    assert window.text("live trouble").endswith("in b")
    assert shown_step(window) > paused_at + 40

    window.keys("r")
    edited = value_at(window, 1, 1, (6, 8))
    step_until(program, window, lambda: window.text("live") is None)
    assert value_at(window, 1, 1, (6, 8)) == edited
    assert program("answer = t['a'].std().item()") == 0
    window.click("Go to the live document")
    assert value_at(window, 1, 1, (6, 8)) == shown_step(window)
    assert "Refit" not in window.frame()["areas"]


def test_fetching_all_gives_one_step_to_save(launch, script, tmp_path):
    window, program = launch(), script()
    program(WATCH.replace("t['a'] += 1", "for x in t.values(): x += 1"))
    program("t |= {f'more.{i}': np.zeros(3) for i in range(60)}; w.close(); w = tensorloupe.watch(t, 'run')")
    step_until(program, window, lambda: shown_step(window) > 0)
    window.click("Fetch all")
    step_until(program, window, lambda: window.text("live").startswith("Paused"))
    step = shown_step(window)
    window.keys("ctrl+s")
    assert not window.text("gaps")
    window.enter("step.npz")
    window.wait((tmp_path / "step.npz").exists)
    saved = np.load(tmp_path / "step.npz")
    assert (len(saved), saved["a"][0, 0], saved["more.59"].tolist()) == (62, step, [step] * 3)


def test_the_list_marks_values_that_the_run_has_left_behind(launch, socket_path):
    window = launch()
    end, memory = End.to_window(socket_path), memory_file(bytes(16))
    x, y = update()["tensors"] + update(name="y")["tensors"]
    listing = [{"name": name, "dtype": "f32", "shape": [2, 2]} for name in "xy"]
    end.send(update(state="watched", listing=listing, tensors=[x, y], step=7), [memory])
    window.wait(lambda: window.text("about y") == "f32 2×2")

    def send_x():
        end.send(update(state="watched", step=900), [memory])
        time.sleep(0.5)

    window.wait(lambda: window.text("about y") == "as of step 7", meanwhile=send_x)
    assert window.text("about x") == "f32 2×2"
    window.keys("ctrl+s")
    assert "not all sent at one step. Use Fetch all" in window.text("gaps")
    assert window.text("Name") == "x-step-900.safetensors"


def test_saving_warns_of_an_old_gradient_but_not_of_a_cleared_one(launch, socket_path):
    window = launch()
    end, memory = End.to_window(socket_path), memory_file(bytes(16))
    listing = [{"name": name, "dtype": "f32", "shape": [2, 2]} for name in ("x", "x.grad")]

    def warning_after(step, **fields):
        end.send(update(state="watched", listing=listing, step=step, **fields), [memory])
        window.wait(lambda: shown_step(window) == step)
        window.keys("ctrl+s")
        warning = window.text("gaps") or window.text("older") or ""
        window.keys("Escape")
        return warning

    assert warning_after(1, absent=["x.grad"]) == ""
    assert warning_after(2, tensors=update()["tensors"] + update(name="x.grad")["tensors"]) == ""
    assert "cleared gradients, are from an earlier step" in warning_after(3, absent=["x.grad"])


def test_only_the_same_program_takes_over_a_document(launch, socket_path):
    window = launch()

    def run(program, value):
        end = End.to_window(socket_path, greets=False)
        end.send({"type": "hello", "protocol": 1, "program": program})
        end.receive()
        end.send(update(name="layer.0"), [memory_file(np.float32([value] * 4).tobytes())])
        window.wait(lambda: window.text("Max") == str(value))
        end.socket.close()
        window.wait(lambda: window.text("live").startswith("Ended"))
        return window.xdotool("getwindowname", window.id).rsplit(maxsplit=2)[0]

    assert [run("train.py", 1), run("other.py", 2), run("other.py", 3)] == ["x", "x (other.py)", "x (other.py)"]
    window.keys("t", "ctrl+shift+p")
    assert window.clipboard() == "x.T  # layer.0"
    window.keys("ctrl+shift+c")
    assert "open that file" in window.text("error")
    window.keys("ctrl+w")
    assert window.text("Max") == "1"


def test_small_tensors_in_the_list_keep_moving_with_the_live_tab_shut(launch, socket_path):
    window = launch()
    end, memory = End.to_window(socket_path), memory_file(bytes(16))
    listing = [{"name": name, "dtype": "f32", "shape": [2, 2]} for name in "xy"]
    end.send(update(state="watched", listing=listing), [memory])
    window.wait(lambda: "samples y" in window.frame()["texts"])
    window.keys("F12")
    assert "samples y" not in window.frame()["texts"]
    step, asked, deadline = 1, 0, time.monotonic() + 60
    # The first requests may date from before it was shut.
    while asked < 3:
        assert time.monotonic() < deadline
        if (message := end.receive())["type"] == "want":
            step, asked = step + 1, asked + ("y" in message["names"])
            tensors = [update(name=name)["tensors"][0] for name in message["names"]]
            time.sleep(message["rest_ms"] / 1000)
            end.send(update(state="watched", tensors=tensors, step=step), [memory])


def test_findings_can_be_stepped_through_while_the_program_runs(launch, script):
    window, program = launch(), script()
    program(WATCH)
    step_until(program, window, lambda: shown_step(window) > 0)
    program("t['b'][2, 2] = np.nan")
    program("t['a'][1, 1] = np.inf")
    window.keys("F5")
    step_until(program, window, lambda: (window.text("check") or "").startswith("2 errors"))
    visited = []
    for _ in range(2):
        window.keys("j")
        visited.append(window.text("tensor"))
        step = shown_step(window)
        step_until(program, window, lambda step=step: shown_step(window) > step)
    assert sorted(visited) == ["a", "b"]


def test_all_but_the_thread_that_takes_input_give_way_to_a_watched_program(launch, script):
    window, program = launch(), script()
    pid = window.process.pid
    before = {thread: os.getpriority(os.PRIO_PROCESS, thread) for thread in map(int, os.listdir(f"/proc/{pid}/task"))}
    program(WATCH)
    step_until(program, window, lambda: shown_step(window) > 0)
    for thread in set(before) & set(map(int, os.listdir(f"/proc/{pid}/task"))):
        expected = before[thread] if thread == pid else min(before[thread] + 6, 19)
        assert os.getpriority(os.PRIO_PROCESS, thread) == expected


def test_a_tensor_that_never_came_is_no_fault_of_the_model(launch, socket_path):
    window = launch()
    end = End.to_window(socket_path)
    listing = [{"name": name, "dtype": "f32", "shape": [2, 2]} for name in "xy"]
    end.send(update(state="ended", listing=listing), [memory_file(np.float32([1, 2, 3, 4]).tobytes())])
    window.wait(lambda: window.text("live"))
    window.keys("F5")
    assert window.text("check") == "No findings in 1 tensor; no values came for 1"


def test_either_side_may_be_killed_and_come_back(launch, script):
    window, program = launch(), script()
    program(WATCH)
    step_until(program, window, lambda: shown_step(window) > 0)
    window.process.send_signal(signal.SIGSTOP)
    program("steps(30)")
    window.close()
    program("steps(30)")

    window = launch()
    step_until(program, window, lambda: shown_step(window) > 60)
    window.keys("t")
    last = shown_step(window)
    program.kill()
    window.wait(lambda: window.text("live").startswith("Ended"))
    assert value_at(window, 7, 1, (8, 6)) == last

    program = script()
    program(WATCH + "t['a'] -= 1000")
    step_until(program, window, lambda: window.text("live").startswith("Live") and shown_step(window) > 0)
    assert value_at(window, 7, 1, (8, 6)) == shown_step(window) - 1000


@pytest.mark.parametrize(
    ("device", "route", "way"),
    [
        ("cpu", "cpu", "shared memory"),
        pytest.param("cuda", "cpu", "shared memory", marks=pytest.mark.gpu),
        pytest.param("cuda", "copy", "CUDA IPC", marks=pytest.mark.gpu),
        pytest.param("cuda", "interop", "CUDA IPC", marks=pytest.mark.gpu),
    ],
    indirect=["route"],
)
def test_a_torch_loop_at_full_speed_is_never_seen_half_updated(launch, script, device, route, way):
    window, program = launch(route=route), script(python=python_with_torch())
    # Every weight is the number of steps, but only once a step is over.
    program.start(f"""
import torch
layer = torch.nn.Linear(2048, 1024, bias=False, device={device!r})
torch.nn.init.zeros_(layer.weight)
class InHalves(torch.optim.SGD):
    @torch.no_grad()
    def step(self):
        for half in layer.weight.chunk(2):
            half += 1
optimizer = InHalves(layer.parameters(), 1)
tensorloupe.watch(layer, 'layer')
with torch.cuda.stream(torch.cuda.Stream() if {device!r} == 'cuda' else None):
    while True:
        optimizer.step()
""")
    seen = set()
    deadline = time.monotonic() + 120
    while len(seen) < 8:
        assert time.monotonic() < deadline
        texts = window.frame()["texts"]
        if texts.get("Min", "…")[0].isdigit():
            assert texts["Min"] == texts["Max"]
            assert texts["live"].endswith(way)
            seen.add(texts["Min"])
        time.sleep(0.02)
    program.kill()
    window.wait(lambda: window.text("live").startswith("Ended"))
    assert float(window.text("Min").replace(",", "")) == shown_step(window)


def update(**changes):
    tensor = {"name": "x", "dtype": "f32", "shape": [2, 2], "strides": [2, 1], "segment": 0, "offset": 0}
    body = {"type": "update", "source": "x", "state": "shown", "step": 1, "segments": [{"bytes": 16}]}
    changed = {key: changes.pop(key) for key in list(changes) if key in tensor}
    return body | {"tensors": [tensor | changed]} | changes


def test_an_update_is_painted_about_once(launch, socket_path, route):
    window = launch(route=route)
    end = End.to_window(socket_path)

    def show(value):
        end.send(update(step=value), [memory_file(np.float32([value] * 4).tobytes())])
        window.wait(lambda: window.text("Max") == str(value))

    show(1)
    before = window.frame()["frame"]
    for value in range(2, 22):
        show(value)
    assert window.frame()["frame"] - before < 2 * 20


MALFORMED = [
    (update(shape=[2, 3]), "beyond its segment"),
    (update(offset=4), "beyond its segment"),
    (update(offset=2**63 - 1), "beyond its segment"),
    (update(segment=1), "no segment 1"),
    (update(strides=[1]), "strides"),
    (update(strides=[-(2**63), 2**62]), "too large"),
    (update(shape=[2**20, 2**20], strides=[0, 0]), "too often"),
    (update(shape=[-1, 2]), "shape"),
    (update(dtype="q4_0"), "cannot be sent"),
    (update(dtype="text"), "text"),
    (update(state="sleeping"), "sleeping"),
    (update(tensors=update()["tensors"] * 2), "two tensors"),
    (update(segments=[{"bytes": 2**50}]), "shorter than it claims"),
    (update(segments=[{"bytes": 16}] * 2), "neither a file"),
    (update(listing=[{"name": "y", "dtype": "f32", "shape": [2**40, 2**40]}]), "too large"),
    ([], "object"),
    (b"[" * 100_000, "nested"),
    (b'{"type": ', ""),
]


def test_malformed_messages_are_refused_with_a_reason_and_the_window_lives(launch, socket_path, route):
    window = launch(route=route)
    memory = memory_file(np.float32([1, 2, 3, 4]).tobytes())
    for body, words in MALFORMED:
        end = End.to_window(socket_path)
        end.send(body, [memory])
        assert words in end.receive()["reason"], body
        assert end.receive() is None
    for data, words in [
        (b"GET /", "protocol"),
        (b"TLNK" + b"\xff" * 8, "too long"),
        (frame({"type": "hello", "protocol": 2, "program": "next"}), "protocol 2"),
        (frame(update()), "not hello"),
        (frame({}, files=3), "3 files"),
    ]:
        end = End.to_window(socket_path, greets=False)
        end.socket.sendall(data)
        assert words in end.receive()["reason"]
    end = End.to_window(socket_path)
    end.send(update(), [os.pipe()[0]])
    assert "not memory" in end.receive()["reason"]
    end = End.to_window(socket_path)
    end.send(update(segments=[{"bytes": 16, "gpu_handle": "00" * 64}]))
    assert end.receive()["needs_host_memory"]

    generator, whole = random.Random(1), frame(update(), 1)
    for _ in range(200):
        damaged = bytearray(whole[: generator.randrange(len(whole) // 2, 2 * len(whole))])
        damaged[generator.randrange(len(damaged))] = generator.choice(b'0123456789-",[]{}\0\xff')
        with End.to_window(socket_path).socket as connection:
            socket.send_fds(connection, [damaged], [memory])

    end = End.to_window(socket_path)
    end.send(update(source="good\x1b[2J##", strides=[-2, 1]), [memory])
    assert end.receive()["type"] == "done"
    window.wait(lambda: (window.text("live") or "").startswith("Live"))
    assert value_at(window, 0, 1, (2, 2)) == 4
    assert len(os.listdir(f"/proc/{window.process.pid}/fd")) < 100


def test_the_socket_is_its_owners_alone_and_goes_with_the_window(launch, socket_path):
    window = launch()
    assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    window.xdotool("key", "ctrl+q")
    assert window.process.wait(30) == 0
    assert not socket_path.exists()


def test_a_formula_follows_a_running_program_with_operands_of_one_step(launch, script):
    window = launch()
    program = script()
    program(WATCH.replace("np.ones((4, 4))", "np.ones((6, 8))").replace("t['a'] += 1", "t['a'] += 1; t['b'] += 1"))
    step_until(program, window, lambda: window.text("Max") is not None)
    window.keys("e")
    window.enter('stack([a["a"], a["b"] - a["a"]])')
    for least in (20, 60):
        step_until(program, window, lambda least=least: float(window.text("Max") or 0) > least)
        assert window.text("Min") == "1"
