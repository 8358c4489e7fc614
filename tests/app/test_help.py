"""--help, completion and doctor's advice."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time

import numpy as np
import pytest
from safetensors.numpy import save_file


@pytest.fixture
def run(executable, tmp_path):
    """In a folder with the files that the examples name."""
    generator = np.random.default_rng(0)
    names = ("wpe.weight", "h.0.mlp.weight", "odd $(name)")
    tensors = {name: generator.normal(size=(64, 256)).astype(np.float32) for name in names}
    (tmp_path / "checkpoints").mkdir()
    for name in ("model", "checkpoints/step_1", "checkpoints/step_2"):
        save_file(tensors, tmp_path / f"{name}.safetensors")
    for name in ("reference", "port", "tuned"):
        save_file(tensors, tmp_path / f"{name}.safetensors")
    down, up = tensors["wpe.weight"][:4], tensors["wpe.weight"][:, :4].copy()
    save_file({"h.0.mlp.lora_A.weight": down, "h.0.mlp.lora_B.weight": up}, tmp_path / "lora.safetensors")
    save_file(tensors | {"h.0.mlp.weight": tensors["h.0.mlp.weight"] + up @ down}, tmp_path / "merged.safetensors")
    env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and k != "SSH_CONNECTION"}
    env["PATH"] = os.path.dirname(executable) + ":" + env["PATH"]

    def call(*words, codes=(0,), **more):
        done = subprocess.run(words, cwd=tmp_path, env=env | more, capture_output=True, text=True, timeout=60)
        assert done.returncode in codes, (words, done.stderr)
        return done.stdout

    call.env = env
    return call


def test_every_subcommand_has_examples_and_they_run(run, display):
    commands = run("tensorloupe", "complete", "").split()[1:]
    assert {"list", "diff", "completion"} <= set(commands)
    assert "serve" not in commands
    run("tensorloupe", "convert", "model.safetensors", "-o", "model.gguf")
    for command in ["", *commands]:
        examples = re.findall(r"^  (tensorloupe.*)$", run("tensorloupe", *command.split(), "--help"), re.MULTILINE)
        assert examples, command
        for example in examples:
            window = [] if command else ["--screenshot", "shot.png"]
            run(*shlex.split(example), *window, codes=(0, 1) if command == "diff" else (0,), DISPLAY=display)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("st", ["files", "stats"]),
        ("render --ba", ["nofiles", "--bare"]),
        ("stats --device c", ["nofiles", "cuda", "cpu"]),
        ("stats --device = c", ["nofiles", "cuda", "cpu"]),
        ("stats --json ", ["files"]),
        ("convert -o ", ["files"]),
        ("new --init si", ["nofiles", "siren", "siren_first"]),
        ("stats --view .T model.safetensors --tensor w", ["nofiles", "wpe.weight"]),
        ("missing.npy --tensor ", ["nofiles"]),
        ("--lesson coal", ["files", "coalescing"]),
    ],
)
def test_candidates(run, typed, expected):
    assert run("tensorloupe", "complete", *typed.split(" ")).splitlines() == expected


SHELLS = {
    "bash": (["--norc", "-i"], "source <(tensorloupe completion bash)"),
    "zsh": (["-f", "-i"], "autoload -U compinit; compinit -D -u; source <(tensorloupe completion zsh)"),
    "fish": (["--no-config", "-i", "--features", "no-query-term"], "tensorloupe completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_a_subcommand_a_file_and_a_tensor(run, tmp_path, shell):
    if shutil.which(shell) is None:
        pytest.skip(f"no {shell}")
    flags, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    env = run.env | {"HOME": str(tmp_path), "TERM": "dumb" if shell == "fish" else "xterm"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["setsid", "-c", shell, *flags], cwd=tmp_path, env=env, **streams) as process:
        try:
            os.write(ours, f"{setup}; echo $fish_pid$PWD | rev\n".encode())
            read_until(ours, str(tmp_path)[::-1][:12])
            os.write(ours, b"tensorloupe sta\tmodel.s\t--tensor od\t--js\t\n")
            read_until(ours, '"name":"odd $(name)"')
        finally:
            process.kill()


def read_until(terminal, text):
    seen, deadline = "", time.monotonic() + 30
    while text not in seen:
        assert time.monotonic() < deadline, seen
        if select.select([terminal], [], [], 0.1)[0]:
            seen += os.read(terminal, 65536).decode(errors="replace")


def test_doctor_says_how_to_get_a_window_and_a_gpu(run, display):
    assert "set DISPLAY" in run("tensorloupe", "doctor")
    assert "ssh -X" in run("tensorloupe", "doctor", SSH_CONNECTION="1")
    report = run("tensorloupe", "doctor", DISPLAY=display, CUDA_VISIBLE_DEVICES="")
    assert "set DISPLAY" not in report
    assert re.search("Advice: .*(install driver|CUDA_VISIBLE_DEVICES|TENSORLOUPE_CUDA)", report)
