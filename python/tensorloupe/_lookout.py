"""Keeps a watch's record in step with its tensors, and tells of a blow-up."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from tensorloupe._blow_up import BlowUp
from tensorloupe._naming import rank
from tensorloupe._record import Record, layout_of
from tensorloupe._tensors import is_from, locate


class Lookout:
    """It has a record for as long as there are PyTorch tensors to read, and nothing has gone wrong in it."""

    def __init__(self, name: str, has_gradients: bool, send: Callable[..., None]) -> None:
        self._name, self._has_gradients, self._send = name, has_gradients, send
        self._has_failed = False
        self.record: Record | None = None
        self.blow_up: BlowUp | None = None

    def follow(self, tensors: dict[str, Any], outputs: list[str], step: int) -> None:
        ours = {name: each for name, each in tensors.items() if is_from("torch", each, "Tensor")}
        if self.record and self.record.layout == layout_of(ours):
            self.record.follow(ours)
        elif (ours or outputs) and not self._has_failed:
            self.settle()
            self.record = Record(ours, outputs, self._has_gradients, step, self._tell)

    def read_output(self, name: str, tensor: Any) -> None:
        if self.record:
            self.record.read_output(name, tensor)

    def end_step(self) -> None:
        try:
            if self.record:
                self.record.end_step()
        except Exception:
            self.record, self._has_failed = None, True
            raise

    def settle(self) -> None:
        if self.record:
            self.record.settle()

    def _tell(self, found: BlowUp) -> None:
        sentence = found.sentence if rank() is None else f"On rank {rank()}: {found.sentence}"
        if rank() is not None and found.kind not in ("weight", "buffer", "input"):
            sentence += " It may have come from another rank."
        self.blow_up = dataclasses.replace(found, sentence=sentence, caption={})
        print(f"tensorloupe: {self._name}: {sentence}", file=sys.stderr)
        located = {name: locate(name, tensor) for name, tensor in found.evidence.items()}
        caption = found.caption | {"sentence": sentence}
        self._send("show", f"{self._name}: blow-up", located, step=found.step, blow_up=caption)
