"""The app's `diff` and `check`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tensorloupe import _native
from tensorloupe._native import Error
from tensorloupe._staging import stage
from tensorloupe._trace import MARK, Trace

_Path = str | os.PathLike[str]
_FOUND = 1


class Report(dict[str, Any]):
    """What the subcommand prints with `--json`. Its keys are attributes too, and it prints as the answer and groups."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    def _line(self, group: dict[str, Any]) -> str:
        word = group["standing"] if "standing" in group else self["findings"][group["findings"][0]]["severity"]
        text = ": ".join(filter(None, (group["subject"], group.get("cause") or group["message"])))
        return f"  {word.replace('_', ' '):9}  {text}"

    def __repr__(self) -> str:
        return "\n".join([self["sentence"], *map(self._line, self["groups"])])


def _run(command: str, inputs: Sequence[object], options: dict[str, object]) -> Report:
    flags = [
        f"--{key}" if v is True else f"--{key}={os.fspath(v) if isinstance(v, os.PathLike) else v}"
        for key, v in options.items()
        if v is not None
    ]
    with tempfile.TemporaryDirectory(prefix="tensorloupe-") as folder:
        paths = [
            os.fspath(
                value
                if isinstance(value, str | os.PathLike)
                else stage(value, Path(folder) / side, MARK if options.get("trace") else None)
            )
            for side, value in zip("AB", inputs, strict=False)
        ]
        arguments = [_native.program(), command, "--json", *flags, "--", *paths]
        done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode not in (0, _FOUND):
        lines = done.stderr.decode(errors="replace").splitlines()
        raise Error(lines[-1].removeprefix("tensorloupe: ") if lines else f"the app ended with code {done.returncode}")
    return Report(json.loads(done.stdout))


def diff(
    a: object,
    b: object,
    *,
    adapter: _Path | None = None,
    trace: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    html: _Path | None = None,
) -> Report:
    """Says whether `b` is the `same` as `a`, `faithful` to it or `different`, in `.conclusion`, and why in `.reasons`.

    Each is a path, a module, a state dict or a tensor. With the path of a LoRA as `adapter`, `b` should be `a` with
    that merged in. `html` names a file for a report. With `trace`, or if either is a `Trace`, the tensors are the steps
    of one computation, and `.origin` names the first that is wrong.
    """
    is_trace = trace or isinstance(a, Trace) or isinstance(b, Trace)
    return _run(
        "diff", [a, b], {"adapter": adapter, "trace": is_trace or None, "rtol": rtol, "atol": atol, "html": html}
    )


def check(model: object, *, html: _Path | None = None) -> Report:
    """Looks for faults in a path, a module, a state dict or a tensor. See `.sentence` and `.findings`."""
    return _run("check", [model], {"html": html})
