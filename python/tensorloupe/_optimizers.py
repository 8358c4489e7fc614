"""Notices PyTorch's training steps."""

import functools
import importlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NamedTuple, Protocol

# A GradScaler skips steps to find its scale, halving it each time. The Infs of those would hide a later, real fault.
MOST_HARMLESS_SKIPS = 20

_followers: list["StepFollower"] = []
os.register_at_fork(after_in_child=_followers.clear)


def _announce_skipped_steps(scaler_type: Any, is_compiling: Callable[[], bool]) -> None:
    """A scaler has no hooks, and calls no optimizer once the gradients are NaN: just when they are worth seeing."""
    original, original_scale = scaler_type.step, scaler_type.scale

    @functools.wraps(original_scale)
    def scale(scaler: Any, outputs: object) -> object:
        for follower in _followers if not is_compiling() and scaler.is_enabled() else []:
            follower.may_be_scaled = True
        return original_scale(scaler, outputs)

    @functools.wraps(original)
    def step(scaler: Any, optimizer: Any, *arguments: object, **options: object) -> object:
        may_skip = not is_compiling() and scaler.is_enabled()
        before = [(follower, follower.calls) for follower in _followers] if may_skip else []
        for follower, _ in before:
            follower.may_be_scaled = True
        result = original(scaler, optimizer, *arguments, **options)
        for follower, calls in before:
            if follower.calls == calls:
                follower.guarded(functools.partial(follower.skipped, optimizer, sys._getframe()))
        return result

    scaler_type.step, scaler_type.scale = step, scale


def _announce_clipping(is_compiling: Callable[[], bool]) -> None:
    """Clipping by the norm spreads one NaN to every gradient. This part of it is reached however it was imported."""
    clipping: Any = importlib.import_module("torch.nn.utils.clip_grad")
    if (original := getattr(clipping, "_clip_grads_with_norm_", None)) is None:
        return

    @functools.wraps(original)
    def clip(parameters: Any, *arguments: object, **options: object) -> object:
        if not is_compiling() and _followers and isinstance(parameters, list):
            identities = frozenset(map(id, parameters))
            for follower in tuple(_followers):
                follower.guarded(functools.partial(follower.before_clipping, identities))
        return original(parameters, *arguments, **options)

    clipping._clip_grads_with_norm_ = clip


@functools.cache
def _install_hooks() -> None:
    """PyTorch's global ones, for good. A hook on the module would be pickled, copied and compiled with it."""
    torch, optimizers = importlib.import_module("torch"), importlib.import_module("torch.optim.optimizer")
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

    def before(optimizer: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> object:
        if is_compiling():
            return None
        given = closure = options.get("closure", arguments[1] if len(arguments) > 1 else None)
        for follower in tuple(_followers):
            calls = follower.calls
            follower.guarded(functools.partial(follower.before, optimizer, sys._getframe(1), callable(given)))
            if follower.calls > calls and callable(given):
                closure = follower.around(closure, optimizer)
        if closure is given:
            return None
        return (
            (arguments, options | {"closure": closure})
            if "closure" in options
            else ((optimizer, closure, *arguments[2:]), options)
        )

    def after(optimizer: Any, *_: object) -> None:
        if not is_compiling():
            for follower in tuple(_followers):
                follower.guarded(functools.partial(follower.after, optimizer, sys._getframe(1)))

    optimizers.register_optimizer_step_pre_hook(before)
    optimizers.register_optimizer_step_post_hook(after)
    _announce_skipped_steps(getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler, is_compiling)
    _announce_clipping(is_compiling)


def _mark(frame: FrameType) -> object:
    """Not the frame itself, which after an exception would keep its callers' models alive."""
    return id(frame), frame.f_code


def _is_inside(frame: FrameType, outer: object) -> bool:
    caller = frame.f_back
    while caller is not None and _mark(caller) != outer:
        caller = caller.f_back
    return caller is not None


class _Share(NamedTuple):
    """What an optimizer holds of the watched tensors. Frozen ones count, since they may be thawed."""

    groups: int
    tensors: frozenset[int]


class Reader(Protocol):
    """Is given the ids of the tensors concerned, and whether a scaler may overflow on purpose."""

    def expect_new_gradients(self, identities: frozenset[int] | None = None) -> None: ...
    def read_gradients(self, identities: frozenset[int], is_scaled: bool) -> None: ...
    def before_update(self, identities: frozenset[int], is_scaled: bool) -> None: ...


class StepFollower:
    """Calls `on_step` once all the optimizers that share some tensors have stepped. It says whether to send them.

    `on_done` comes when the last of those optimizers is freed. The hooks run through `guarded`.
    """

    def __init__(
        self,
        tensors: Callable[[], Iterable[Any]],
        on_step: Callable[[bool], None],
        on_done: Callable[[], None],
        guarded: Callable[[Callable[[], None]], bool],
    ) -> None:
        self.guarded = guarded
        self.between_steps = threading.RLock()  # While it is held, no other thread begins a step.
        self._tensors = tensors
        self._on_step = on_step
        self._on_done = on_done
        self._trainers: set[weakref.ref[Any]] = set()
        self._shares: weakref.WeakKeyDictionary[Any, _Share] = weakref.WeakKeyDictionary()
        self._round: set[weakref.ref[Any]] = set()  # Those that have stepped since the last call.
        self._last: weakref.ref[Any] | None = None
        self._closer: weakref.ref[Any] | None = None  # The one that ends a round, once that is known.
        self._first_round: set[weakref.ref[Any]] = set()
        self._is_regular: bool | None = None  # Whether all rounds were alike, once there are two.
        self._call: object = None  # The outermost step, since one optimizer may wrap another.
        self._round_has_skip = False
        self._skips_in_a_row = 0
        self.may_be_scaled = False
        self.reader: Reader | None = None
        self.calls = 0  # Steps begun by optimizers that have a share.
        _install_hooks()
        _followers.append(self)

    def is_torn(self, was_interrupted: bool) -> bool:
        """A loop may well end between two optimizers, unless they have always stepped in turn."""
        is_early = bool(self._is_regular) and self._round < self._first_round
        return self._call is not None or (bool(self._round and self._closer) and (was_interrupted or is_early))

    def stop(self) -> None:
        _followers.remove(self)
        self._trainers.clear()

    def _forget(self, trainer: weakref.ref[Any]) -> None:
        self._trainers.discard(trainer)
        if not self._trainers:
            self._on_done()

    def _has_share(self, optimizer: Any) -> bool:
        share = self._shares.get(optimizer)
        if share is None or share.groups != len(optimizer.param_groups):
            theirs = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
            share = self._shares[optimizer] = _Share(
                len(optimizer.param_groups), frozenset(theirs & set(map(id, self._tensors())))
            )
            if share.tensors:
                self._closer = None
                self._trainers.add(weakref.ref(optimizer, self._forget))
        return bool(share.tensors)

    def before(self, optimizer: Any, call: FrameType, has_closure: bool = False) -> None:
        if (self._call and _is_inside(call, self._call)) or not self._has_share(optimizer):
            return
        if weakref.ref(optimizer) in self._round:
            self._end_round()
        with self.between_steps:
            self._call = _mark(call)
        self.calls += 1
        if not has_closure:
            self._before_update(optimizer)

    def _before_update(self, optimizer: Any) -> None:
        if self.reader:
            self.reader.before_update(self._shares[optimizer].tensors, self.may_be_scaled)

    def around(self, closure: Any, optimizer: Any) -> Callable[..., object]:
        """There are no gradients until it has run."""

        def run(*arguments: object, **options: object) -> object:
            if self.reader:
                self.reader.expect_new_gradients()
            loss = closure(*arguments, **options)
            self.guarded(lambda: self._before_update(optimizer))
            return loss

        return functools.update_wrapper(run, closure)

    def before_clipping(self, identities: frozenset[int]) -> None:
        if self.reader:
            self.reader.expect_new_gradients(identities)
            self.reader.read_gradients(identities, self.may_be_scaled)

    def skipped(self, optimizer: Any, call: FrameType) -> None:
        self.before(optimizer, call)
        self.after(optimizer, call, was_skipped=True)

    def after(self, optimizer: Any, call: FrameType, was_skipped: bool = False) -> None:
        if self._call is None or _mark(call) != self._call:
            return
        self._call = None
        self._last = weakref.ref(optimizer)
        self._round.add(self._last)
        self._round_has_skip |= was_skipped
        if self._closer is None:
            stepped = set().union(*(self._shares[each].tensors for ref in self._round if (each := ref()) is not None))
            is_whole = all(id(each) in stepped for each in self._tensors() if getattr(each, "requires_grad", False))
        else:
            is_whole = self._closer() is optimizer
        if is_whole:
            self._end_round()

    def _end_round(self) -> None:
        if not self._first_round:
            self._first_round = self._round
        elif self._is_regular is not False:
            self._is_regular = self._round == self._first_round
        self._closer, self._round = self._last, set()
        self._skips_in_a_row = self._skips_in_a_row + 1 if self._round_has_skip else 0
        self._round_has_skip = self.may_be_scaled = False
        self._on_step(not 0 < self._skips_in_a_row <= MOST_HARMLESS_SKIPS)
