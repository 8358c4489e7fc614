"""A few figures of every tensor at every step, so that the first NaN can be traced once it shows."""

import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorloupe._bank import PAGE_BYTES, Bank, Role, Slot
from tensorloupe._blow_up import BlowUp, Inquiry, Step, explain
from tensorloupe._optimizers import MOST_HARMLESS_SKIPS
from tensorloupe._readings import Readings

# Gradients and outputs are read at every step, and a bad weight soon shows in them. So weights take turns to be read
# whole, as all do to be copied: at least this much a step, and more if the steps are long.
_LEAST_TURN_BYTES = 48 << 10
_TURN_BYTES_A_SECOND = {"cpu": 4e6, "cuda": 1e9}
_MOST_TURNS = 48
_MOST_GROUPS = 32
_MOST_CALLS = 8192
# After a blow-up, it looks again this much later, in case the run has recovered.
_STEPS_OF_REST = 50
_STEPS_TO_RECOVER = 5


class _Group(NamedTuple):
    readings: Readings
    weights: list[weakref.ref[Any]]
    done: frozenset[int]  # The ids of all that the step has read once it has read these.


def layout_of(tensors: dict[str, Any]) -> list[tuple[str, bool]]:
    return [(name, tensor.requires_grad) for name, tensor in tensors.items()]


class Record:
    """It holds no tensor of the program's alive."""

    def __init__(
        self,
        tensors: dict[str, Any],
        outputs: Iterable[str],
        has_gradients: bool,
        step: int,
        tell: Callable[[BlowUp], None],
    ) -> None:
        self._torch = torch = sys.modules["torch"]
        self._tell = tell
        self.layout = layout_of(tensors)
        self._slots: list[Slot] = []
        is_weight = [isinstance(each, torch.nn.Parameter) or each.requires_grad for each in tensors.values()]
        self._weights = [
            self._add(name, Role.WEIGHT if weight else Role.BUFFER)
            for name, weight in zip(tensors, is_weight, strict=True)
        ]
        self._gradients = {
            slot: self._add(slot.name, Role.GRADIENT)
            for slot, tensor in zip(self._weights, tensors.values(), strict=True)
            if has_gradients and tensor.requires_grad and tensor.is_leaf
        }
        self._outputs = {name: self._add(name, Role.OUTPUT) for name in outputs}
        largest = max((each.numel() * each.element_size() for each in tensors.values()), default=0)
        self._page_bytes = PAGE_BYTES if self._outputs else min(PAGE_BYTES, 256 + largest // 256 * 256)
        self._wakes_at = 0
        self._reads_evaluation = True
        self._exempt: set[Slot] = set()
        self._identities: list[int] = []
        self._everything: frozenset[int] = frozenset()
        self._references: list[weakref.ref[Any]] = []
        self._begin(step)
        self.follow(tensors)

    def _add(self, name: str, role: Role) -> Slot:
        self._slots.append(Slot(name, role, len(self._slots)))
        return self._slots[-1]

    def _begin(self, step: int) -> None:
        self._banks: dict[Any, Bank] = {}
        self._pending: deque[Step] = deque()
        self._history: deque[Step] = deque()
        self._step = Step(step)
        self._overflows = self._cursor = 0
        self._credit, self._last_turn = 0.0, time.monotonic()
        self._groups: dict[object, _Group] = {}
        self._output_readings: dict[str, Readings] = {}
        self._due = set(self._slots)
        for slot in self._slots:
            slot.copy, slot.copy_of, slot.finite_at = None, None, 0

    def follow(self, tensors: dict[str, Any]) -> None:
        """They have the same layout, but may be other objects."""
        identities = list(map(id, tensors.values()))
        if identities != self._identities or any(reference() is None for reference in self._references):
            self._identities, self._everything = identities, frozenset(identities)
            self._references = list(map(weakref.ref, tensors.values()))
            self._groups.clear()

    def _bank_for(self, device: Any) -> Bank | None:
        if device not in self._banks:
            if device.type == "cuda" and self._torch.cuda.is_current_stream_capturing():
                return None
            self._banks[device] = Bank(device, len(self._slots), len(self._weights), self._page_bytes)
        return self._banks[device]

    def _read(self, readings: Readings, tensors: list[Any], due: Iterable[Slot], is_tolerated: bool = False) -> None:
        step, kept = self._step, list[Any]()
        for reading in readings.of(tensors, kept):
            if not reading.bank.is_capturing:
                ticket = reading.bank.read(reading.with_turns(due, step.turns), is_tolerated)
                step.calls.append((reading.bank, ticket, reading.seen))

    def read_output(self, name: str, tensor: Any) -> None:
        has_gradients = self._torch.is_grad_enabled()
        if (
            name not in self._outputs
            or self._step.number < self._wakes_at
            or not (has_gradients or self._reads_evaluation)
        ):
            return
        slot, step = self._outputs[name], self._step
        if name not in self._output_readings:
            self._output_readings[name] = Readings([slot], self._bank_for)
        first = len(step.calls)
        self._read(self._output_readings[name], [tensor], [slot] if slot in self._due else [])
        if not has_gradients:
            step.without_gradients.update((bank, ticket) for bank, ticket, _ in step.calls[first:])
        # A long evaluation has no steps.
        if len(step.calls) >= _MOST_CALLS:
            step.is_whole = False
            self._publish(step.number)
            self._take_in(waits=False)

    def expect_new_gradients(self, identities: frozenset[int] | None = None) -> None:
        """Of those, or else of all, and of weights that may have moved."""
        read = self._step.read
        if identities is None:
            read.clear()
        elif Role.GRADIENT in read:
            read[Role.GRADIENT] -= identities

    def _group_of(self, role: Role, identities: frozenset[int], done: frozenset[int]) -> _Group:
        wanted = self._everything & identities - done
        members = [i for i, identity in enumerate(self._identities) if identity in wanted]
        members = [i for i in members if role == Role.GRADIENT or self._weights[i] not in self._exempt]
        if role == Role.GRADIENT:  # In the order of the backward pass.
            members = [i for i in reversed(members) if self._weights[i] in self._gradients]
        slots = [self._gradients[self._weights[i]] if role == Role.GRADIENT else self._weights[i] for i in members]
        return _Group(Readings(slots, self._bank_for), [self._references[i] for i in members], done | wanted)

    def _unread(self, role: Role, identities: frozenset[int]) -> tuple[Readings, list[Any]] | None:
        """The weights among those whose values or gradients this step has yet to read. They then count as read."""
        if self._step.number < self._wakes_at:
            return None
        key = role, identities, self._step.read.get(role, frozenset())
        if (group := self._groups.get(key)) is None:
            if len(self._groups) >= _MOST_GROUPS:
                self._groups.clear()
            group = self._groups[key] = self._group_of(*key)
        self._step.read[role] = group.done
        return (group.readings, [reference() for reference in group.weights]) if group.weights else None

    def read_gradients(self, identities: frozenset[int], is_scaled: bool) -> None:
        self._step.is_scaled |= is_scaled
        if unread := self._unread(Role.GRADIENT, identities):
            gradients = [None if each is None else each.grad for each in unread[1]]
            calls = len(self._step.calls)
            self._read(unread[0], gradients, self._due, is_scaled and self._overflows < MOST_HARMLESS_SKIPS)
            self._step.has_gradients |= len(self._step.calls) > calls

    def _read_weights(self, identities: frozenset[int]) -> None:
        if unread := self._unread(Role.WEIGHT, identities):
            self._read(*unread, self._due)

    def before_update(self, identities: frozenset[int], is_scaled: bool) -> None:
        """The weights are still those that gave the gradients."""
        self._step.is_before_update = True
        self.read_gradients(identities, is_scaled)
        self._read_weights(identities)

    def end_step(self) -> None:
        if not self._step.is_before_update:
            self.read_gradients(self._everything, is_scaled=False)
        self._read_weights(self._everything)
        self._publish(self._step.number + 1)
        self._give_turns()
        self._take_in(waits=False)

    def settle(self) -> None:
        """As the program stops, perhaps in the midst of a step."""
        if self._step.number == 1 and not self._step.calls:
            return
        self._step.is_whole, self._step.is_before_update = False, True
        self._due.update(self._weights)
        self._read_weights(self._everything)
        self._publish(self._step.number)
        self._take_in(waits=True)

    def _publish(self, following: int) -> None:
        step, self._step = self._step, Step(following)
        if step.calls:
            step.rows = {bank: bank.publish() for bank in self._banks.values()}
            self._pending.append(step)

    def _give_turns(self) -> None:
        now = time.monotonic()
        speed = min((_TURN_BYTES_A_SECOND[bank.device.type] for bank in self._banks.values()), default=0)
        self._credit = min(self._credit, 0) + max(_LEAST_TURN_BYTES, speed * min(now - self._last_turn, 10))
        self._last_turn = now
        self._due = set()
        for _ in range(min(len(self._slots), _MOST_TURNS)):
            if self._credit <= 0:
                break
            slot = self._slots[self._cursor % len(self._slots)]
            self._cursor += 1
            self._due.add(slot)
            if slot.role < Role.GRADIENT or slot.copy is not None:
                self._credit -= slot.nbytes

    def _take_in(self, waits: bool) -> None:
        depth = min((bank.depth for bank in self._banks.values()), default=0)
        while self._pending:
            step = self._pending[0]
            if not all(bank.has_come(row, waits or len(self._pending) >= depth) for bank, row in step.rows.items()):
                return
            self._history.append(self._pending.popleft())
            if len(self._history) > depth:
                self._history.popleft()
            if any(bank.has_claims(row) for bank, row in step.rows.items()):
                return self._blow_up(step)
            is_suspect = any(bank.is_suspect(row) for bank, row in step.rows.items())
            self._overflows = self._overflows + 1 if is_suspect else 0
            for slot in step.turns:
                if not (is_suspect and any(bank.row(row).figures(slot).bad for bank, row in step.rows.items())):
                    slot.finite_at = step.number
            step.calls, step.turns, step.read, step.without_gradients = [], [], {}, set()

    def _blow_up(self, step: Step) -> None:
        is_news = self._wakes_at == 0 or step.number >= self._wakes_at + _STEPS_TO_RECOVER
        inquiry = Inquiry(self._history, self._overflows)
        # What has not reached the gradients must not hide what will.
        harmless = inquiry.harmless()
        self._exempt.update(slot for slot in harmless if slot.role < Role.GRADIENT)
        self._reads_evaluation &= all(slot.role < Role.GRADIENT for slot in harmless)
        is_placeholder = bool(harmless) and all(
            slot.role < Role.GRADIENT and slot not in self._gradients and not slot.finite_at for slot in harmless
        )
        found = explain(inquiry, self._slots) if is_news and not is_placeholder else None
        if not harmless:
            self._wakes_at = self._step.number + _STEPS_OF_REST
        self._begin(self._step.number)
        if found:
            self._tell(found)
