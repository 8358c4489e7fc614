"""Notices a PyTorch module's training steps."""

import functools
import importlib
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

_followers: list["StepFollower"] = []


@functools.cache
def _install_hooks() -> None:
    """PyTorch's global ones, for good. A hook on the module would be pickled, copied and compiled with it."""
    optimizers = importlib.import_module("torch.optim.optimizer")
    is_compiling = getattr(getattr(importlib.import_module("torch"), "compiler", None), "is_compiling", bool)

    def hook(method: Callable[["StepFollower", Any, FrameType], None], optimizer: Any, *_: object) -> None:
        if not is_compiling():
            for follower in tuple(_followers):
                method(follower, optimizer, sys._getframe(1))

    optimizers.register_optimizer_step_pre_hook(functools.partial(hook, StepFollower.before))
    optimizers.register_optimizer_step_post_hook(functools.partial(hook, StepFollower.after))


def _is_inside(frame: FrameType | None, outer: FrameType) -> bool:
    while frame is not None and frame is not outer:
        frame = frame.f_back
    return frame is not None


class StepFollower:
    """Calls `on_step` once all the optimizers that share a module's parameters have stepped."""

    def __init__(self, module: Any, on_step: Callable[[], None]) -> None:
        self._module = weakref.ref(module)
        self._on_step = on_step
        self._parameters_of: weakref.WeakKeyDictionary[Any, set[int]] = weakref.WeakKeyDictionary()
        self._round: list[weakref.ref[Any]] = []  # Those that have stepped since the last call.
        self._closer: weakref.ref[Any] | None = None  # The one that ends a round, once that is known.
        self._call: FrameType | None = None  # The outermost step, since one optimizer may wrap another.
        _install_hooks()
        _followers.append(self)

    @property
    def is_stepping(self) -> bool:
        """Stays true if a step is interrupted."""
        return self._call is not None or bool(self._round and self._closer)

    @property
    def has_stepped(self) -> bool:
        return any(self._parameters_of.values())

    def stop(self) -> None:
        _followers.remove(self)

    def _trained(self) -> set[int]:
        module = self._module()
        return set() if module is None else {id(each) for each in module.parameters() if each.requires_grad}

    def before(self, optimizer: Any, call: FrameType) -> None:
        if not self._parameters_of.get(optimizer, True) or (self._call and _is_inside(call, self._call)):
            return
        if optimizer not in self._parameters_of:
            theirs = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
            self._parameters_of[optimizer] = theirs & self._trained()
            if not self._parameters_of[optimizer]:
                return
            self._closer = None
        if weakref.ref(optimizer) in self._round:
            self._end_round()
        self._call = call

    def after(self, optimizer: Any, call: FrameType) -> None:
        if call is not self._call:
            return
        self._call = None
        self._round.append(weakref.ref(optimizer))
        if self._closer is None:
            stepped = (self._parameters_of[each] for ref in self._round if (each := ref()) is not None)
            is_whole = self._trained() <= set().union(*stepped)
        else:
            is_whole = self._closer() is optimizer
        if is_whole:
            self._end_round()

    def _end_round(self) -> None:
        self._closer, self._round = self._round[-1], []
        self._on_step()
