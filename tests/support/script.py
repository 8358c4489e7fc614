"""A Python process that uses the package, and runs what a test tells it to."""

import importlib.util
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent.parent / "python"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
STEPS = "import time\nfor _ in range(30):\n  step()\n  time.sleep(0.03)"
LOOP = """
import sys, tensorloupe, numpy as np
for line in sys.stdin:
    answer = None
    exec(eval(line))
    print(repr(answer), flush=True)
"""


def python_with_torch():
    if "TENSORLOUPE_TEST_TORCH" in os.environ:
        return os.environ["TENSORLOUPE_TEST_TORCH"]
    if importlib.util.find_spec("torch") is None:
        pytest.skip("no PyTorch; set TENSORLOUPE_TEST_TORCH to a Python that has it")
    return sys.executable


class Script:
    def __init__(self, env, python=sys.executable, **options):
        self.process = subprocess.Popen(
            [python, "-c", LOOP],
            env=env | {"PYTHONPATH": str(PACKAGE)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )

    def start(self, code):
        self.process.stdin.write(repr(code) + "\n")
        self.process.stdin.flush()

    def __call__(self, code, timeout=300):
        """Gives what the code left in `answer`."""
        self.start(code)
        deadline = threading.Timer(timeout, self.process.kill)
        deadline.start()
        try:
            line = self.process.stdout.readline()
            assert line, f"the script ended with {self.process.wait()}, or ran for {timeout} s, in:\n{code}"
        finally:
            deadline.cancel()
        return eval(line)

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
