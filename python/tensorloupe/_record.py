"""A few figures of every tensor at every step, so that the first NaN can be traced once it shows."""

import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Any

from tensorloupe._bank import DUE, PAGE_BYTES, Bank, Role, Seen, Slot, can_be_read, fills_its_memory
from tensorloupe._blow_up import BlowUp, Step, explain
from tensorloupe._optimizers import MOST_HARMLESS_SKIPS

# Gradients and outputs are read at every step, and a bad weight soon shows in them. So weights take turns to be read
# whole, as all do to be copied: at least this much a step, and more if the steps are long.
_LEAST_TURN_BYTES = 256 << 10
_TURN_BYTES_A_SECOND = {"cpu": 20e6, "cuda": 2e9}
# After a blow-up, it looks again this much later, in case the run has recovered.
_STEPS_OF_REST = 50
_STEPS_TO_RECOVER = 5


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
        self._plain = (torch.Tensor, torch.nn.Parameter)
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
        self.follow(tensors)
        self._wakes_at = 0
        self._begin(step)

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
        for slot in self._slots:
            slot.seen = slot.copy = slot.copy_of = None
            slot.due_at, slot.finite_at = step, 0

    def follow(self, tensors: dict[str, Any]) -> None:
        """They have the same layout, but may be other objects."""
        self._tensors = [(slot, weakref.ref(each)) for slot, each in zip(self._weights, tensors.values(), strict=True)]

    def _see(self, slot: Slot, tensor: Any, kept: list[Any]) -> Seen | None:
        if type(tensor) not in self._plain:
            tensor = getattr(tensor, "_local_tensor", tensor)
        try:
            address, seen = tensor.data_ptr(), slot.seen
        except RuntimeError:  # It is sparse, or wraps others.
            return None
        if seen and seen.address == address and seen.nbytes == tensor.nbytes and slot.role != Role.OUTPUT:
            return seen
        if not address or not can_be_read(tensor):
            return None
        if tensor.device not in self._banks:
            if tensor.is_cuda and self._torch.cuda.is_current_stream_capturing():
                return None
            self._banks[tensor.device] = Bank(tensor.device, len(self._slots), len(self._weights), self._page_bytes)
        if not fills_its_memory(tensor):
            kept.append(tensor.detach().contiguous())
            return self._banks[tensor.device].see(slot, kept[-1])
        slot.seen = self._banks[tensor.device].see(slot, tensor)
        return slot.seen

    def _read(self, tensors: Iterable[tuple[Slot, Any]], is_tolerated: bool = False) -> None:
        step, kept = self._step, list[Any]()
        if step.number < self._wakes_at:
            return
        calls: dict[Bank, tuple[list[int], list[Seen]]] = {}
        for slot, tensor in tensors:
            if tensor is None or (seen := self._see(slot, tensor, kept)) is None:
                continue
            slot.read_at = step.number
            words, listed = calls.get(seen.bank) or calls.setdefault(seen.bank, ([], []))
            listed.append(seen)
            address, count, kind = seen.words
            if slot.due_at == step.number:
                place = seen.bank.place_of_copy(seen)
                words += (address, count, kind | DUE, place)
                if place or slot.role < Role.GRADIENT:
                    step.turns.append(slot)
            else:
                words += (address, count, kind | DUE if slot.role >= Role.GRADIENT else kind, 0)
        for bank, (words, listed) in calls.items():
            if not bank.is_capturing:
                step.calls.append((bank, bank.read(words, is_tolerated), listed))

    def read_output(self, name: str, tensor: Any) -> None:
        if name in self._outputs:
            self._read([(self._outputs[name], tensor)])

    def read_gradients(self, identities: Collection[int] | None, is_scaled: bool) -> None:
        """Those that this step has yet to read, in the order of the backward pass."""
        found = []
        for slot, reference in reversed(self._tensors):
            gradient, tensor = self._gradients.get(slot), reference()
            is_ours = tensor is not None and (identities is None or id(tensor) in identities)
            if gradient and is_ours and gradient.read_at != self._step.number:
                found.append((gradient, tensor.grad))  # type: ignore[union-attr]
        self._step.is_scaled |= is_scaled
        self._read(found, is_scaled and self._overflows < MOST_HARMLESS_SKIPS)

    def _read_weights(self, identities: Collection[int] | None) -> None:
        unread = ((slot, reference()) for slot, reference in self._tensors if slot.read_at != self._step.number)
        self._read(unread if identities is None else (each for each in unread if id(each[1]) in identities))

    def before_update(self, identities: Collection[int], is_scaled: bool) -> None:
        """The weights are still those that gave the gradients."""
        self._step.is_before_update = True
        self.read_gradients(identities, is_scaled)
        self._read_weights(identities)

    def end_step(self) -> None:
        if not self._step.is_before_update:
            self.read_gradients(None, is_scaled=False)
        self._read_weights(None)
        self._publish(self._step.number + 1)
        self._give_turns()
        self._take_in(waits=False)

    def settle(self) -> None:
        """As the program stops, perhaps in the midst of a step."""
        number = self._step.number
        if number == 1 and not self._step.calls:
            return
        self._step.is_whole, self._step.is_before_update = False, True
        for slot in self._weights:
            slot.due_at, slot.read_at = number, 0
        self._read_weights(None)
        self._publish(number)
        for slot in self._slots:
            slot.read_at = 0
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
        for _ in self._slots:
            if self._credit <= 0:
                break
            slot = self._slots[self._cursor % len(self._slots)]
            self._cursor += 1
            slot.due_at = self._step.number
            if slot.seen and (slot.role < Role.GRADIENT or slot.copy is not None):
                self._credit -= slot.seen.nbytes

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
            step.calls, step.turns = [], []

    def _blow_up(self, step: Step) -> None:
        is_news = self._wakes_at == 0 or step.number >= self._wakes_at + _STEPS_TO_RECOVER
        found = explain(self._history, self._slots, self._overflows) if is_news else None
        self._wakes_at = self._step.number + _STEPS_OF_REST
        self._begin(self._step.number)
        if found:
            self._tell(found)
