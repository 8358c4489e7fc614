"""Tensors from this program to the window."""

import _thread
import array
import atexit
import contextlib
import functools
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from tensorloupe import _native
from tensorloupe._activations import Activations
from tensorloupe._blow_up import BlowUp
from tensorloupe._containers import is_module, is_one_pass, is_tensor, parts_of, tensors_in
from tensorloupe._lookout import Lookout
from tensorloupe._naming import check_name, name_at_call, on_this_rank
from tensorloupe._native import Error
from tensorloupe._notebook import show_inline
from tensorloupe._optimizers import StepFollower
from tensorloupe._subject import Subject
from tensorloupe._tensors import Located, is_from, locate

# A model up to this size is sent whole when the program stops, since the window cannot ask for more then.
_MOST_ELEMENTS_AT_REST = 64 << 20
# A run has a few phases with an optimizer each, but some loops make one at every step.
_MOST_PHASES = 4

_watches: dict[str, "Watch"] = {}
_shown: set[str] = set()


@functools.cache
def _introduce(_process: int) -> None:
    """Once in each process, since a forked child has a link of its own."""
    script = Path(sys.argv[0]).name if sys.argv and not sys.argv[0].startswith("-") else ""
    name = script if script and script != "ipykernel_launcher.py" else "Python"
    _native.call("configure", program=name, window=_native.program())
    # Its children end without running any other exit handlers.
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
        sys.modules["multiprocessing.util"].Finalize(None, _finish, exitpriority=0)


def _finish() -> None:
    _close_all()
    _native.call("finish")


def _send(action: str, source: str, tensors: dict[str, Located], **fields: object) -> None:
    _introduce(os.getpid())
    _native.call(action, source=source, tensors=[tensor.record(name) for name, tensor in tensors.items()], **fields)


def _with_numbers_as_tensors(value: object) -> object:
    """A number, or a dict of nothing else, such as a step's losses."""
    if isinstance(value, Mapping) and value and all(type(each) in (int, float) for each in value.values()):
        return {key: _with_numbers_as_tensors(each) for key, each in value.items()}
    if type(value) in (int, float):
        return memoryview(array.array("d", [value])).cast("B").cast("d", [])  # type: ignore[type-var]
    return value


def _advice_for(value: object) -> str:
    if isinstance(value, str | Path):
        return "for a file, run the tensorloupe command on it"
    return "try its state_dict(), once it has run" if hasattr(value, "state_dict") else "make an array first"


def _locate_what_can_be(tensors: dict[str, Any]) -> dict[str, Located]:
    """One odd buffer is no reason not to show a model."""
    located, errors = {}, []
    for name, tensor in tensors.items():
        try:
            located[name] = locate(name, tensor)
        except Error as error:
            errors.append(error)
    if not located:
        raise errors[0]
    if errors:
        print(f"tensorloupe: left out {len(errors)} of {len(tensors)} tensors; {errors[0]}", file=sys.stderr)
    return located


def show(value: object, /, name: str | None = None) -> None:
    """Shows a tensor, a PyTorch module, or dicts and lists of those, as they are now.

    A tensor is anything with DLPack or the buffer protocol, and a number that is shown at each step is a curve. This
    takes a copy and returns; a window is started if there is none. Showing a name again replaces its values. The
    default name is the argument's source text.
    """
    show_as(_with_numbers_as_tensors(value), name_at_call("show", value) if name is None else name)


def show_as(value: object, name: str, **caption: object) -> None:
    check_name(name)
    name = on_this_rank(name)
    tensors = tensors_in(value, name)
    if name in _watches and _watches[name]._follows(value, tensors):
        _native.call("summon", source=name)
        _watches[name]._offer_all()
        return show_inline(lambda: tensors)
    if not tensors:
        raise TypeError(f"this {type(value).__name__} holds no tensor; {_advice_for(value)}")
    located = _locate_what_can_be(tensors)
    if name in _watches:
        _watches[name].close()
    step = max((each._steps for each in _watches.values()), default=0)
    _send(
        "show",
        name,
        located,
        step=step if _watches and not any(each.shape for each in located.values()) else None,
        **caption,
    )
    _shown.add(name)
    show_inline(lambda: tensors)


def watch(model: object, /, name: str | None = None, *, gradients: bool = True, activations: bool = False) -> "Watch":
    """Keeps a PyTorch module's parameters, buffers and gradients, or whatever `show` takes, up to date in the window.

    They are read after the steps of any torch.optim optimizer that holds some of them. For another kind of loop, call
    `update` on the result once a step. The first NaN or infinity is traced to its step, tensor and cell. `activations`
    adds the output of each of a module's parts.
    """
    name = name_at_call("watch", model) if name is None else name
    check_name(name)
    if is_one_pass(model) or not (is_tensor(model) or parts_of(model) is not None):
        raise TypeError(f"a {type(model).__name__} is neither a module, a tensor nor a dict of them")
    if activations and not is_module(model):
        raise TypeError(f"activations need a PyTorch module, not a {type(model).__name__}")
    name = on_this_rank(name)
    if name in _watches:
        _watches[name].close()
    started = Watch(model, name, gradients, activations)
    show_inline(lambda: tensors_in(model, name))
    return started


class Watch:
    """Made only by `watch`. It goes on until it is closed, its name is used again, or its trained module is freed."""

    def __init__(self, model: object, name: str, gradients: bool, activations: bool = False) -> None:
        self._lookout = Lookout(name, gradients, _send)
        self._has_activations = activations
        self._activations: Activations | None = None
        self._steps = 0
        self._name = name
        self._key = _native.encoded(name)
        self._gradients = gradients
        self._step = _native.library().tensorloupe_step
        self._listing: dict[str, Located] = {}
        self._last_wanted: list[str] = []
        self._next_listing = 0.0
        self._has_complained = False
        self._follower: StepFollower | None = None
        self._stepping_thread: int | None = None
        self._phases = 0
        self._next_letting_go = 0.0
        self._has_stepped_in_cell = False
        self._is_cut_short = False  # A cell failed in its loop, and there has been no step since.
        self._shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._has_lapsed = False
        if model is None:
            return
        self._begin(model)
        # Or the watch would wipe out what was just shown.
        if name in _shown:
            _shown.remove(name)
            self._guarded(lambda: self._offer(self._listing))

    def _begin(self, model: object) -> None:
        self._subject = Subject(model, self._name)
        self._has_lapsed, self._steps = False, 0
        self._follow_optimizers()
        try:
            self._list()
        except BaseException:
            self._stop_following()
            raise
        self._next_listing = 0.0 if self._follower else self._next_listing  # Lazy modules have no parameters yet.
        if self._shell:
            self._shell.events.register("post_run_cell", self._after_cell)
        _watches[self._name] = self

    @property
    def blow_up(self) -> BlowUp | None:
        """The latest, if there was one."""
        return self._lookout.blow_up

    @property
    def _is_open(self) -> bool:
        return _watches.get(self._name) is self

    def update(self, model: object = None, /) -> None:
        """Counts a step, and sends what the window is waiting for. Call it where no tensor is half-updated.

        Pass the tensors if they are new objects at each step, as in JAX.
        """
        if model is not None and self._has_lapsed and self._name not in _watches and self._name not in _shown:
            self._guarded(lambda: self._begin(model))
        if self._is_open and model is not None and model is not self._subject.value:
            self._subject = Subject(model, self._name)
            if is_module(model):
                self._follow_optimizers()
                self._next_listing = 0.0
            if self._lookout.record:
                self._guarded(lambda: self._keep_record_of(tensors_in(model, self._name)))
        self._count_step(True)

    def _count_step(self, may_send: bool) -> None:
        if not self._is_open:
            return
        self._stepping_thread = threading.get_ident()
        self._has_stepped_in_cell, self._is_cut_short = True, False
        self._subject.hold()
        if not self._guarded(self._lookout.end_step) and self._follower:
            self._follower.reader = None
        self._steps += 1
        if time.monotonic() > self._next_listing or (self._activations and self._activations.has_new_names):
            self._guarded(self._list)
        if (wanted := self._step(self._key)) and may_send:
            self._last_wanted = json.loads(wanted)
            if self._activations and not self._activations.are_ready_for(self._last_wanted):
                return
            # The window asks again only once it has an answer.
            if not self._guarded(lambda: self._offer(self._last_wanted)):
                self._guarded(lambda: _send("offer", self._name, {}, absent=self._last_wanted))

    def close(self) -> None:
        """Ends the watch. The window keeps what it has."""
        self._end(was_interrupted=False)

    def __repr__(self) -> str:
        return f"Watch({self._name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is closed, so that whatever holds a watch can be copied and pickled."""
        return Watch, (None, self._name, self._gradients)

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._end(was_interrupted=error is not None)

    def _end(self, was_interrupted: bool) -> None:
        self._has_lapsed = False
        if not self._is_open:
            return
        del _watches[self._name]
        try:
            self._guarded(self._lookout.settle)
            self._rest(was_interrupted)
        finally:
            self._stop_following()
            if self._shell:
                self._shell.events.unregister("post_run_cell", self._after_cell)
            self._subject = Subject(None, self._name)
            _native.call("end", source=self._name)

    def _let_go(self) -> None:
        """A watch must not be what keeps a model on the GPU once its optimizers are freed. If unsure, it holds on."""
        start = time.monotonic()
        # The collector may run on a thread with another CUDA stream.
        if self._stepping_thread not in (None, threading.get_ident()) or start < self._next_letting_go:
            return
        if not (self._is_open and is_module(self._subject.value)):
            return
        try:
            self._rest(was_interrupted=False)
        except (KeyboardInterrupt, SystemExit):
            # Python drops whatever a finalizer raises, and Ctrl-C is the only stop that can be sent again.
            threading.Timer(0.05, _thread.interrupt_main).start()
        self._phases += 1
        if self._phases >= _MOST_PHASES:
            self._next_letting_go = start + 100 * (time.monotonic() - start)
        self._subject.let_go(self._lapse)

    def _lapse(self) -> None:
        """Until `update` is given another model."""
        if self._is_open:
            self.close()
            self._has_lapsed = True

    def _follows(self, value: object, tensors: dict[str, Any]) -> bool:
        ours = self._subject.value
        return ours is value or (bool(tensors) and _identities(tensors_in(ours, self._name)) == _identities(tensors))

    def _after_cell(self, result: Any) -> None:
        self._is_cut_short |= self._has_stepped_in_cell and not result.success
        if self._has_stepped_in_cell or not result.success:
            self._guarded(self._lookout.settle)
        self._has_stepped_in_cell = False
        self._rest(was_interrupted=not result.success)

    def _follow_optimizers(self) -> None:
        def tensors() -> list[Any]:
            found: list[Any] = []
            self._guarded(lambda: found.extend(tensors_in(self._subject.value, self._name).values()))
            return found

        self._stop_following()
        if "torch" in sys.modules:
            self._follower = StepFollower(tensors, self._count_step, self._let_go, self._guarded)
        if self._has_activations and is_module(self._subject.value):
            self._activations = Activations(self._subject.value, self._lookout.read_output, self._guarded)

    def _stop_following(self) -> None:
        if self._follower:
            self._follower.stop()
        if self._activations:
            self._activations.close()
        self._follower = self._activations = self._lookout.record = None

    def _keep_record_of(self, tensors: dict[str, Any]) -> None:
        self._lookout.follow(tensors, self._activations.names if self._activations else [], self._steps + 1)
        if self._follower:
            self._follower.reader = self._lookout.record

    def _guarded(self, work: Callable[[], None]) -> bool:
        """No fault of ours is worth a training run, nor is a warning, which can be set to raise."""
        try:
            work()
        except TimeoutError:
            raise  # Never ours, so it is from the program's signal handler.
        except Exception as error:
            if not self._has_complained:
                print(f"tensorloupe: could not send {self._name}: {error}", file=sys.stderr)
            self._has_complained = True
            return False
        return True

    def _list(self) -> None:
        start = time.monotonic()
        self._next_listing = start + 1
        if (tensors := self._subject.survey()) is None:
            return
        listing = {}
        for name, tensor in tensors.items():
            listing[name] = locate(name, tensor, is_only_listed=True)
            listing[name].owner = None
            has_gradient = self._gradients and _takes_gradient(tensor) and f"{name}.grad" not in tensors
            if has_gradient:
                listing[f"{name}.grad"] = listing[name]
        if self._activations:
            listing = self._activations.listing | listing
            self._activations.has_new_names = False
        self._guarded(lambda: self._keep_record_of(tensors))
        self._listing = listing
        _send("watch", self._name, listing)
        self._next_listing = start + max(1, 1000 * (time.monotonic() - start))

    def _offer(self, names: Collection[str]) -> None:
        outputs = self._activations.listing if self._activations else {}
        present = self._subject.read({name.removesuffix(".grad") for name in names if name not in outputs})
        if self._activations:
            present, self._activations.copies = self._activations.copies | present, {}
        found, absent = {}, []
        for name in names:
            tensor = present.get(name)
            parameter: Any = present.get(name.removesuffix(".grad"))
            if tensor is None and _takes_gradient(parameter):
                tensor = parameter.grad
            try:
                if tensor is not None:
                    found[name] = locate(name, tensor)
            except Error:
                tensor = None
            if tensor is None:
                absent.append(name)
        _send("offer", self._name, found, absent=absent)

    def _offer_all(self) -> None:
        self._is_cut_short = False
        self._list()
        self._offer(self._listing)

    def _rest(self, was_interrupted: bool) -> None:
        with self._follower.between_steps if self._follower else contextlib.nullcontext():
            self._offer_unless_torn(was_interrupted or self._is_cut_short)

    def _offer_unless_torn(self, was_interrupted: bool) -> None:
        # Only an optimizer tells us whether an exception came in the midst of an update.
        follower = self._follower if self._follower and self._follower.calls else None
        may_be_torn = follower.is_torn(was_interrupted) if follower else was_interrupted
        held = self._subject.value  # Until all of it is sent.
        if may_be_torn or held is None or not _native.call("has_window"):
            return
        self._guarded(self._list)
        sizes = (math.prod(tensor.shape) for name, tensor in self._listing.items() if not name.endswith(".grad"))
        is_small = sum(sizes) <= _MOST_ELEMENTS_AT_REST
        self._guarded(lambda: self._offer(self._listing if is_small else self._last_wanted))


def _takes_gradient(tensor: Any) -> bool:
    return is_from("torch", tensor, "Tensor") and tensor.requires_grad and (tensor.is_leaf or tensor.retains_grad)


def _identities(tensors: dict[str, Any]) -> dict[str, int]:
    return {name: id(tensor) for name, tensor in tensors.items()}


@atexit.register
def _close_all() -> None:
    has_failed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    is_failing = isinstance(sys.exc_info()[1], Exception | KeyboardInterrupt)  # In a multiprocessing child.
    for each in list(_watches.values()):
        each._end(was_interrupted=has_failed or is_failing)


# A data loader's worker has copies of them, which stand for nothing.
os.register_at_fork(after_in_child=_watches.clear)
