"""The memory in which one device records a run. core/link/recording.h has the other side of these layouts."""

import array
import dataclasses
import enum
import json
import math
import sys
from typing import Any, NamedTuple

from tensorloupe import _native

HISTORY = 64  # Steps. As many more may be on their way from a GPU.
PAGE_BYTES = 16 << 20
_COPY_BYTES = 128 << 20
_RING_BYTES = 32 << 20
_SAMPLES = 128
_LAST = 1 << 62
_HEADER = 5
_FIGURES = 5
TYPES = {"torch.float32": 0, "torch.float16": 1, "torch.bfloat16": 2, "torch.float64": 3}
DUE = 1 << 48


class Role(enum.IntEnum):
    WEIGHT = 0
    BUFFER = 1
    GRADIENT = 2
    OUTPUT = 3


@dataclasses.dataclass(slots=True, eq=False)
class Slot:
    name: str
    role: Role
    number: int
    nbytes: int = 0
    finite_at: int = 0  # The step of its last turn, which is also that of the copy.
    copy: Any = None
    copy_of: "Seen | None" = None


class Seen(NamedTuple):
    """A tensor as it was when it was read."""

    slot: Slot
    bank: "Bank"
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any

    def index_at(self, position: int) -> list[int]:
        return [
            position // stride % size if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)
        ]


class Figures(NamedTuple):
    squares: float
    bad: int
    first_bad: int  # In memory.
    moved: float
    sampled: float


class Row:
    """One step's figures, on the host."""

    def __init__(self, tensor: Any) -> None:
        self._words = tensor.tolist()
        self._reals = tensor.view(sys.modules["torch"].float64).tolist()

    def first_bad_ticket(self, role: Role) -> int:
        return int(_LAST - self._words[role])

    def figures(self, slot: Slot) -> Figures:
        at, words, reals = _HEADER + _FIGURES * slot.number, self._words, self._reals
        return Figures(reals[at], words[at + 1], _LAST - words[at + 2], reals[at + 3], reals[at + 4])


class Bank:
    def __init__(self, device: Any, slots: int, weights: int, page_bytes: int) -> None:
        self._torch = torch = sys.modules["torch"]
        self._gpu = device.index if device.type == "cuda" else -1
        self.device = device
        self.page_bytes = page_bytes
        words = _HEADER + _FIGURES * slots
        self.depth = max(2, min(HISTORY, _RING_BYTES // (16 * words)))
        with torch.inference_mode(False):
            self._state = torch.zeros(words, dtype=torch.int64, device=device)
            self._samples = torch.zeros(max(weights, 1) * _SAMPLES, dtype=torch.float32, device=device)
            self._pages = torch.empty(len(Role), page_bytes, dtype=torch.uint8, device=device)
            ring = torch.zeros(2 * self.depth + 1, words, dtype=torch.int64, device="cpu", pin_memory=self._gpu >= 0)
            self._rows, self._of_one_step = ring.unbind(), self._state[_HEADER - 1 :]
        self._events = [torch.cuda.Event() for _ in self._rows] if self._gpu >= 0 else []
        self._headers = [(_native.WORD * _HEADER).from_address(row.data_ptr()) for row in self._rows]
        addresses = (each.data_ptr() for each in (self._state, self._samples, self._pages))
        self._call = array.array("q", [*addresses, page_bytes, 0, 0])
        self._record = _native.library().tensorloupe_record
        self._tickets = self._published = 0
        self._room = _COPY_BYTES

    def place_of_copy(self, seen: Seen) -> int:
        """0 if there is no room for one, or the tensor is not as it was."""
        slot, known = seen.slot, seen.slot.copy_of
        if known is None and (size := math.prod(seen.shape) * seen.dtype.itemsize) <= min(self.page_bytes, self._room):
            self._room -= size
            with self._torch.inference_mode(False):
                slot.copy = self._torch.empty(size, dtype=self._torch.uint8, device=self.device)
            slot.copy_of = known = seen
        return int(slot.copy.data_ptr()) if known == seen else 0

    @property
    def is_capturing(self) -> bool:
        return self._gpu >= 0 and self._torch.cuda.is_current_stream_capturing()

    def read(self, entries: "array.array[int]", is_tolerated: bool) -> int:
        """Four words for each tensor. Returns the first one's ticket."""
        first, count = self._tickets, len(entries) // 4
        self._tickets += count
        self._call[-2], self._call[-1] = first, is_tolerated
        stream = self._torch.cuda.current_stream(self._gpu).cuda_stream if self._gpu >= 0 else None
        if error := self._record(self._call.buffer_info()[0], entries.buffer_info()[0], count, self._gpu, stream):
            raise _native.Error(json.loads(error))
        return first

    def publish(self) -> int:
        """Ends a step. Returns the row that its figures will be in."""
        row = self._published % len(self._rows)
        self._published += 1
        self._rows[row].copy_(self._state, non_blocking=True)
        self._of_one_step.zero_()
        if self._events:
            self._events[row].record(self._torch.cuda.current_stream(self._gpu))
        return row

    def has_come(self, row: int, waits: bool) -> bool:
        if self._events and waits:
            self._events[row].synchronize()
        return not self._events or bool(self._events[row].query())

    def is_suspect(self, row: int) -> bool:
        return bool(self._headers[row][_HEADER - 1])

    def has_claims(self, row: int) -> bool:
        return any(self._headers[row][: _HEADER - 1])

    def row(self, row: int) -> Row:
        return Row(self._rows[row])

    def page(self, role: Role) -> Any:
        return self._pages[role]
