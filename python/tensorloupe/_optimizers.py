"""Notices a PyTorch module's training steps."""

import importlib
import weakref
from collections.abc import Callable
from typing import Any


class StepFollower:
    """Calls `on_step` after each step of an optimizer that has some of the module's parameters.

    The hooks are PyTorch's global ones. A hook on the module would be pickled, copied and compiled with it.
    """

    def __init__(self, module: Any, on_step: Callable[[], None]) -> None:
        optimizers = importlib.import_module("torch.optim.optimizer")
        self._is_compiling = getattr(getattr(importlib.import_module("torch"), "compiler", None), "is_compiling", bool)
        self._module = weakref.ref(module)
        self._on_step = on_step
        self._is_ours: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
        self._hooks = [
            optimizers.register_optimizer_step_pre_hook(self._before),
            optimizers.register_optimizer_step_post_hook(self._after),
        ]
        self.is_stepping = False  # Stays set if a step is interrupted.

    def stop(self) -> None:
        # Removing them now could be in the midst of PyTorch's loop over its hooks.
        self._module = lambda: None  # type: ignore[assignment]
        if not self.is_stepping:
            for hook in self._hooks:
                hook.remove()

    def _before(self, optimizer: Any, *_: object) -> None:
        if self._is_compiling():
            return
        is_ours = self._is_ours.get(optimizer)
        if is_ours is None:
            module = self._module()
            ours = {id(parameter) for parameter in module.parameters()} if module is not None else set()
            is_ours = any(id(parameter) in ours for group in optimizer.param_groups for parameter in group["params"])
            self._is_ours[optimizer] = is_ours
        self.is_stepping = self.is_stepping or is_ours

    def _after(self, optimizer: Any, *_: object) -> None:
        if not self._is_compiling() and self._is_ours.get(optimizer):
            self._on_step()
            self.is_stepping = False
