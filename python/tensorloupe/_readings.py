"""Turns tensors into a bank's entries. A model has hundreds, and they are much the same at each step."""

import array
import math
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tensorloupe._bank import DUE, TYPES, Bank, Role, Seen, Slot

_NBYTES, _DTYPE = operator.attrgetter("nbytes"), operator.attrgetter("dtype")


def _can_be_read(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    is_ours = tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)
    if not is_ours or str(tensor.dtype) not in TYPES or tensor.layout != torch.strided or tensor.is_nested:
        return False
    try:
        address, room = tensor.data_ptr(), tensor.untyped_storage().nbytes()
    except RuntimeError:  # It wraps others.
        return False
    # Sharding frees a parameter's storage and leaves its shape.
    return bool(address and room and tensor.numel())


def _fills_its_memory(tensor: Any) -> bool:
    if tensor.is_contiguous():
        return True
    axes = sorted((stride, size) for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1)
    return all(stride == math.prod(size for _, size in axes[:i]) for i, (stride, _) in enumerate(axes))


class Reading:
    """The entries of one device."""

    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self.entries = array.array("q")
        self.seen: list[Seen] = []
        self.places: dict[Slot, int] = {}

    def add(self, slot: Slot, tensor: Any) -> None:
        slot.nbytes = tensor.nbytes
        kind = slot.number | TYPES[str(tensor.dtype)] << 32 | slot.role << 40 | DUE * (slot.role >= Role.GRADIENT)
        self.places[slot] = len(self.seen)
        self.entries.extend((tensor.data_ptr(), tensor.numel(), kind, 0))
        self.seen.append(Seen(slot, self.bank, tuple(tensor.shape), tensor.stride(), tensor.dtype))

    def with_turns(self, due: Iterable[Slot], turns: list[Slot]) -> "array.array[int]":
        """Adds to `turns` those that are then read whole for once, or copied."""
        entries = self.entries[:]
        for slot in due:
            if (place := self.places.get(slot)) is not None:
                entries[4 * place + 2] |= DUE
                entries[4 * place + 3] = copy = self.bank.place_of_copy(self.seen[place])
                if copy or slot.role < Role.GRADIENT:
                    turns.append(slot)
        return entries


class Readings:
    """Of some slots, in their order."""

    def __init__(self, slots: list[Slot], bank_for: Callable[[Any], Bank | None]) -> None:
        self._slots, self._bank_for = slots, bank_for
        self._tensor = sys.modules["torch"].Tensor
        self._readings: list[Reading] = []
        self._likeness: object = None
        self._addresses = array.array("q")
        self._is_sharded = False
        self._order: list[int] | None = None  # Of the tensors in the entries, unless those are the same.

    def _likeness_of(self, tensors: list[Any]) -> tuple[object, list[Any]]:
        present = [each for each in tensors if each is not None]
        gaps = len(present) < len(tensors) and [each is None for each in tensors]
        methods = (_NBYTES, _DTYPE, self._tensor.stride, self._tensor.get_device)
        return (gaps, [list(map(method, present)) for method in methods]), present

    def of(self, tensors: list[Any], kept: list[Any]) -> list[Reading]:
        """`kept` gets the copies that must live until they have been read."""
        if self._is_sharded:
            tensors = [getattr(each, "_local_tensor", each) for each in tensors]
        try:
            likeness, present = self._likeness_of(tensors)
            addresses = array.array("q", map(self._tensor.data_ptr, present))
        except RuntimeError:  # One is sparse, or wraps others.
            likeness = None
        if likeness is None or likeness != self._likeness or not self._move_to(addresses):
            self._make(tensors, kept, likeness)
        return self._readings

    def _move_to(self, addresses: "array.array[int]") -> bool:
        # A weight that has moved may have no memory.
        if self._slots[0].role < Role.GRADIENT:
            return addresses == self._addresses
        if self._order is not None:
            addresses = array.array("q", map(addresses.__getitem__, self._order))
        if 0 in addresses:
            return False
        first = 0
        for reading in self._readings:
            reading.entries[::4] = addresses[first : first + len(reading.seen)]
            first += len(reading.seen)
        return True

    def _make(self, tensors: list[Any], kept: list[Any], likeness: object) -> None:
        readings: dict[Bank, tuple[Reading, list[int]]] = {}
        present = [(slot, each) for slot, each in zip(self._slots, tensors, strict=True) if each is not None]
        for number, (slot, given) in enumerate(present):
            tensor = getattr(given, "_local_tensor", given)
            self._is_sharded |= tensor is not given
            if not _can_be_read(tensor) or (bank := self._bank_for(tensor.device)) is None:
                continue
            if not _fills_its_memory(tensor):
                kept.append(tensor := tensor.detach().contiguous())
            if tensor is not given:
                likeness = None
            reading, numbers = readings.get(bank) or readings.setdefault(bank, (Reading(bank), []))
            reading.add(slot, tensor)
            numbers.append(number)
        order = [number for _, numbers in readings.values() for number in numbers]
        self._order = None if order == list(range(len(present))) else order
        self._readings, self._likeness = [reading for reading, _ in readings.values()], likeness
        self._addresses = array.array("q", [each.data_ptr() for _, each in present] if likeness else [])
