"""Notices the outputs of a PyTorch module and its parts, and leaves nothing on them that would be copied or pickled."""

import importlib
import sys
import weakref
from collections.abc import Callable
from typing import Any

from tensorloupe._containers import is_module, parts_of, plain_name
from tensorloupe._tensors import is_from

Listener = Callable[[str, Any], object]


def tensors_among(value: object) -> list[tuple[object, Any]]:
    """Those that a module returned or was given, with their keys."""
    parts = [("", value)] if is_from("torch", value, "Tensor") else [] if is_module(value) else parts_of(value) or []
    return [(key, part) for key, part in parts if is_from("torch", part, "Tensor")]


class OutputTap:
    """Calls `on_output` with each module's path, which is empty for the model itself. Compiled code is not seen."""

    def __init__(self, model: Any, on_output: Listener, on_input: Listener | None = None) -> None:
        self._on_output, self._on_input = on_output, on_input
        self._torch = sys.modules["torch"]
        # A wrapper has the path of what it wraps, which comes later.
        modules = {plain_name(f"{path}.").removesuffix("."): module for path, module in model.named_modules()}
        self.paths = list(modules)
        self._paths = weakref.WeakKeyDictionary({module: path for path, module in modules.items()})
        self._late: dict[int, Any] = {}
        hooks = importlib.import_module("torch.nn.modules.module")
        self._handles = [
            hooks.register_module_forward_pre_hook(self._before),
            hooks.register_module_forward_hook(self._after),
        ]

    def _is_compiling(self) -> bool:
        return bool(self._torch.compiler.is_compiling() or self._torch.jit.is_tracing())

    def close(self) -> None:
        for handle in (*self._handles, *self._late.values()):
            handle.remove()

    def _before(self, module: Any, inputs: object) -> None:
        if self._is_compiling() or (path := self._paths.get(module)) is None:
            return
        if self._on_input and not path:
            self._on_input(path, inputs)
        # The module's own hooks run after global ones, and may replace its output.
        if module._forward_hooks and id(module) not in self._late:
            self._late[id(module)] = module.register_forward_hook(self._after_its_own, always_call=True)

    def _after(self, module: Any, _inputs: object, output: object) -> None:
        if not self._is_compiling() and id(module) not in self._late and (path := self._paths.get(module)) is not None:
            self._on_output(path, output)

    def _after_its_own(self, module: Any, _inputs: object, output: object) -> None:
        if handle := self._late.pop(id(module), None):
            handle.remove()
        if (path := self._paths.get(module)) is not None:
            self._on_output(path, output)
