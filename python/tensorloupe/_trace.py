"""The outputs of a model's modules, in the order in which they came."""

import fnmatch
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorloupe._containers import is_module
from tensorloupe._live import show_as
from tensorloupe._naming import name_at_call
from tensorloupe._native import Error
from tensorloupe._outputs import OutputTap, tensors_among
from tensorloupe._staging import write_safetensors

MARK = {"tensorloupe.trace": "in order"}


class Trace(Mapping[str, Any]):
    """Made only by `trace`. It maps each step's name to a copy on the host."""

    def __init__(self, model: object, name: str, only: str) -> None:
        self._name, self._only = name, only
        self._steps: dict[str, Any] = {}
        self._calls: Counter[str] = Counter()
        self._tap: OutputTap | None = OutputTap(model, self._take)

    def _take(self, path: str, output: object) -> None:
        name = path or "output"
        if not fnmatch.fnmatchcase(name, self._only):
            return
        self._calls[name] += 1
        name += f" #{self._calls[name]}" if self._calls[name] > 1 else ""
        for number, (key, tensor) in enumerate(tensors_among(output)):
            self._steps[f"{name}[{key}]" if number else name] = tensor.detach().to("cpu", copy=True)

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *_: object) -> None:
        if self._tap:
            self._tap.close()
        self._tap = None

    def __getitem__(self, name: str) -> Any:
        return self._steps[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return f"Trace({self._name!r}, {len(self)} steps)"

    def _checked(self) -> dict[str, Any]:
        if not self._steps:
            raise Error("no module's output was seen; call the model, uncompiled, inside the with block")
        return self._steps

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .safetensors or .pt, for `tensorloupe diff A B --trace`."""
        target = Path(path)
        if target.suffix not in (".safetensors", ".pt", ".pth"):
            raise ValueError(f"a trace is saved as .safetensors or .pt, not {target.name!r}")
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            if target.suffix == ".safetensors":
                write_safetensors(self._checked(), partial, MARK)
            else:
                with partial.open("wb") as file:
                    sys.modules["torch"].save(self._checked(), file)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def show(self, name: str | None = None) -> None:
        """With two traces in the window, Compare plots the error against depth."""
        show_as(self._checked(), name or self._name, trace=True)


def trace(model: object, /, only: str = "*") -> Trace:
    """In a `with` block, records the output of each of a PyTorch module's parts whose path matches the glob `only`."""
    if not is_module(model):
        raise TypeError(
            f"a {type(model).__name__} is no PyTorch module; save another program's steps as numbered .npy files"
        )
    return Trace(model, f"trace of {name_at_call('trace', model)}", only)
