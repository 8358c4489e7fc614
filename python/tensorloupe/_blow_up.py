"""Tells from the record where the first NaN or infinity came from."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

from tensorloupe._bank import Bank, Figures, Role, Row, Seen, Slot

_MOST_ROWS = 48
_BAD = -1.0


@dataclasses.dataclass(slots=True)
class Step:
    number: int
    calls: list[tuple[Bank, int, list[Seen]]] = dataclasses.field(default_factory=list)  # With their first tickets.
    turns: list[Slot] = dataclasses.field(default_factory=list)
    read: dict[Role, frozenset[int]] = dataclasses.field(default_factory=dict)  # By the weights' ids.
    rows: dict[Bank, int] = dataclasses.field(default_factory=dict)
    is_before_update: bool = False  # Otherwise the weights were read after it.
    is_scaled: bool = False
    is_whole: bool = True
    has_gradients: bool = False
    without_gradients: set[tuple[Bank, int]] = dataclasses.field(default_factory=set)  # Those outputs' tickets.


@dataclasses.dataclass(frozen=True)
class BlowUp:
    """The first NaN or infinity of a run."""

    sentence: str
    step: int
    kind: str | None = None  # "weight", "buffer", "gradient", "output" or "input". None if the origin cannot be told.
    tensor: str | None = None  # A parameter's name or a module's path.
    cell: tuple[int, ...] | None = None  # The first, of `count`.
    count: int = 0
    evidence: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    caption: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    def __str__(self) -> str:
        return self.sentence


@dataclasses.dataclass
class _Fault:
    seen: Seen
    figures: Figures
    has_page: bool
    is_of_evaluation: bool

    @property
    def name(self) -> str:
        return self.seen.slot.name


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Inquiry:
    """The last of the steps is the first with a claim."""

    def __init__(self, history: Sequence[Step], overflows: int) -> None:
        self.history, self.overflows = history, overflows
        self.step = step = history[-1]
        self.first_output: Slot | None = None
        rows = {bank: bank.row(row) for bank, row in step.rows.items()}
        self.read: dict[Role, set[Slot]] = {role: set() for role in Role}
        found: dict[Slot, _Fault] = {}
        for bank, first, listed in step.calls:
            for ticket, seen in enumerate(listed, first):
                role, figures = seen.slot.role, rows[bank].figures(seen.slot)
                claim = rows[bank].first_bad_ticket(role)
                # A module that runs twice has one slot, but only the call with the claim was the first to be bad.
                if figures.bad and (role != Role.OUTPUT or ticket == claim):
                    fault = _Fault(seen, figures, ticket == claim, (bank, ticket) in step.without_gradients)
                    # A gradient may have been read twice.
                    if fault.has_page or seen.slot not in found:
                        found[seen.slot] = fault
                if role == Role.OUTPUT and self.first_output is None:
                    self.first_output = seen.slot
                self.read[role].add(seen.slot)
        self.faults = {role: [fault for slot, fault in found.items() if slot.role == role] for role in Role}

    def harmless(self) -> list[Slot]:
        """All that are bad, if the gradients are still finite."""
        faults = [fault for role in Role for fault in self.faults[role]]
        is_quiet = all(each.seen.slot.role < Role.GRADIENT or each.is_of_evaluation for each in faults)
        is_known = self.read[Role.GRADIENT] or (faults and all(each.is_of_evaluation for each in faults))
        return [each.seen.slot for each in faults] if is_quiet and is_known and not self._is_most(Role.WEIGHT) else []

    def _has_seen_the_update(self) -> bool:
        """Whether the gradients that last moved the weights were read."""
        earlier = [step for step in self.history if step.is_whole and step is not self.step]
        return not earlier or (earlier[-1] if self.step.is_before_update else self.step).has_gradients

    def _is_most(self, role: Role) -> bool:
        return len(self.faults[role]) > 2 and 2 * len(self.faults[role]) > len(self.read[role])

    def _share(self, role: Role) -> str:
        return f"{len(self.faults[role]):,} of {_counted(len(self.read[role]), role.name.lower())}"

    def _last_gradient(self) -> _Fault:
        """The backward pass reaches it first. Of a module's, the weight's says most."""
        faults = self.faults[Role.GRADIENT]
        module = max(faults, key=lambda fault: fault.seen.slot.number).name.rpartition(".")[0]
        return max((each for each in faults if each.name.rpartition(".")[0] == module), key=lambda each: each.has_page)

    def _spoils_the_last_layer(self) -> bool:
        last = max(self.read[Role.GRADIENT], key=lambda slot: slot.number).name.rpartition(".")[0]
        modules = {fault.name.rpartition(".")[0] for fault in self.faults[Role.GRADIENT]}
        is_all = len(self.faults[Role.GRADIENT]) == len(self.read[Role.GRADIENT]) > 1
        return is_all or (last in modules and len(modules) > 1) or (last == "" and self._is_most(Role.GRADIENT))

    def origin(self) -> tuple[_Fault | None, str]:
        """With what else there is to say."""
        weights, buffers, gradients, outputs = (self.faults[role] for role in Role)
        # After an update, a bad gradient has spoiled its weight.
        follow_gradients = not self.step.is_before_update and {w.name for w in weights} <= {g.name for g in gradients}
        if weights and not follow_gradients:
            if not self._has_seen_the_update() and len(weights) > 1:
                return None, f"{self._share(Role.WEIGHT)} went bad at once, and their gradients were not read."
            if not self._has_seen_the_update():
                return weights[0], "Its gradient was not read, and may be the cause."
            if self._is_most(Role.WEIGHT):
                advice = "Look at the optimizer's rate and epsilon, and at whatever else writes to the weights."
                return None, f"{self._share(Role.WEIGHT)} went bad at once, before any gradient did. {advice}"
            others = len(weights) - 1
            return weights[0], f"It is in {_counted(others, 'other weight')} too." if others else ""
        if outputs:
            module = outputs[0].name.removesuffix(".output")
            own = [each for each in buffers if each.name.rpartition(".")[0] == module]
            remarks = (
                f"Its buffer {own[0].name} is bad too, as cause or effect." if own else "The weights are finite.",
                " That was in a pass without gradients." * outputs[0].is_of_evaluation,
                " Inputs that are given by keyword are not read, and may be the cause."
                * (outputs[0].seen.slot is self.first_output and outputs[0].name != "input"),
            )
            return outputs[0], "".join(remarks)
        if not gradients:
            return buffers[0], "The weights and gradients are finite."
        skips = f" The scaler has skipped {self.overflows} steps in a row." if self.step.is_scaled else ""
        if self._spoils_the_last_layer() or buffers:
            finite = "The weights were finite. " if self.step.is_before_update else ""
            reached = f"The first bad buffer is {buffers[0].name}. " if buffers else ""
            advice = (
                "No module's output is bad, so look at the loss and its gradient."
                if self.read[Role.OUTPUT]
                else "It may come from the data, the forward pass or the loss; "
                "activations=True tells those apart, in uncompiled code."
            )
            return None, f"{self._share(Role.GRADIENT)} went bad at once. {finite}{reached}{advice}{skips}"
        others = len(gradients) - 1
        spread = f"The backward pass carried it on to {_counted(others, 'other gradient')}." if others else ""
        last = self._last_gradient()
        if last.figures.bad >= math.prod(last.seen.shape) > 1 and not self.read[Role.OUTPUT]:
            spread += " As all of it is bad, the cause may lie before it, in the data or the loss."
        return last, (spread.strip() or "The weights and the other gradients are finite.") + skips

    def any_with_page(self) -> _Fault | None:
        return next((fault for role in Role for fault in self.faults[role] if fault.has_page), None)


def _evidence(fault: _Fault, cell: list[int]) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
    """The tensors, their part of the caption, and the first bad value."""
    seen, slot = fault.seen, fault.seen.slot
    name = slot.name + ".grad" * (slot.role == Role.GRADIENT)
    page = seen.bank.page(slot.role).view(seen.dtype).to("cpu", copy=True)
    count, position = math.prod(seen.shape), fault.figures.first_bad
    start = position // len(page) * len(page)
    end, value = min(start + len(page), count), [page[position - start].item()]
    # Of a large one, the whole slices of its first axis that lie in the page.
    size = seen.strides[0] if seen.shape and seen.strides[0] * seen.shape[0] == count else count
    first, last = -(-start // size), end // size
    if count <= len(page):
        values = page.as_strided(seen.shape, seen.strides)
    elif first <= position // size < last:
        values = page[first * size - start :].as_strided((last - first, *seen.shape[1:]), seen.strides)
        name, cell = f"{name}[{first}:{last}]", [cell[0] - first, *cell[1:]]
    else:
        values, name, cell = (
            page[: end - start],
            f"{name} (elements {start} to {end} of its memory)",
            [position - start],
        )
    tensors, caption = {name: values}, {"first_bad": name, "cell": cell}
    if slot.copy_of is not None and slot.finite_at:
        caption["last_finite"] = f"{name} at step {slot.finite_at}"
        copy = slot.copy.view(slot.copy_of.dtype).cpu()
        tensors[f"{name} at step {slot.finite_at}"] = copy.as_strided(slot.copy_of.shape, slot.copy_of.strides)
    return tensors, caption, value


def _layers(history: Sequence[Step], slots: Sequence[Slot]) -> list[dict[str, Any]]:
    weights = [slot for slot in slots if slot.role in (Role.WEIGHT, Role.GRADIENT)]
    # By module, or by block if those are many.
    groups = {slot: slot.name.rpartition(".")[0] or slot.name for slot in weights}
    if len(set(groups.values())) > _MOST_ROWS:
        groups = {slot: re.sub(r"^(.*?\b\d+)\..*", r"\1", group) for slot, group in groups.items()}
    steps = {step.number: step for step in history}
    layers: dict[str, dict[str, Any]] = {
        name: {"name": name, "gradient_sizes": [], "update_ratios": []} for name in groups.values()
    }
    for number in range(history[0].number, history[-1].number + 1):
        rows: list[Row] = [bank.row(row) for bank, row in steps[number].rows.items()] if number in steps else []
        sums = {name: [0.0, 0.0, 0.0] for name in layers}
        for row in rows:
            for slot, name in groups.items():
                squares, bad, _, moved, sampled = row.figures(slot)
                if slot.role == Role.GRADIENT:
                    sums[name][0] += math.inf if bad else squares
                else:
                    sums[name][1] += math.inf if bad else moved
                    sums[name][2] += sampled
        for name, (squares, moved, sampled) in sums.items():
            has_gradients = number in steps and (steps[number].is_whole or squares > 0)
            ratio = math.sqrt(moved / sampled) if sampled else None
            for key, figure in (
                ("gradient_sizes", math.sqrt(squares) if has_gradients else None),
                ("update_ratios", ratio),
            ):
                layers[name][key].append(figure if figure is None or math.isfinite(figure) else _BAD)
    return list(layers.values())


def _place_of(slot: Slot) -> tuple[str, str, str]:
    """Its kind, its owner's name, and the words for it."""
    kind = slot.role.name.lower()
    if slot.role != Role.OUTPUT:
        return kind, slot.name, f"the gradient of {slot.name}" if kind == "gradient" else f"the {kind} {slot.name}"
    module, _, kind = slot.name.rpartition(".")
    return kind, module, f"the {kind} of {module or 'the model'}"


def explain(inquiry: Inquiry, slots: Sequence[Slot]) -> BlowUp:
    step, history = inquiry.step, inquiry.history
    origin, remark = inquiry.origin()
    shown = origin if origin and origin.has_page else inquiry.any_with_page()
    evidence, caption, value = _evidence(shown, shown.seen.index_at(shown.figures.first_bad)) if shown else ({}, {}, [])
    caption = {
        "first_bad": "",
        "last_finite": "",
        "cell": [],
        "step": step.number,
        "layers": _layers(history, slots),
    } | caption
    is_between_steps = not step.is_whole and not inquiry.read[Role.OUTPUT] and not inquiry.read[Role.GRADIENT]
    when = f"After step {step.number - 1:,}" if is_between_steps else f"At step {step.number:,}"
    if origin is None:
        return BlowUp(
            f"{when}, NaN or Inf appeared, and its origin cannot be told: {remark}",
            step.number,
            evidence=evidence,
            caption=caption,
        )

    slot, count, cell = origin.seen.slot, origin.figures.bad, origin.seen.index_at(origin.figures.first_bad)
    is_silent = slot.role < Role.GRADIENT and not inquiry.faults[Role.GRADIENT] and not inquiry.faults[Role.OUTPUT]
    if is_silent and 0 < slot.finite_at < step.number - 1:
        when = f"Between steps {slot.finite_at:,} and {step.number:,}"
    if shown is origin and (values := next(iter(evidence.values()))).shape == origin.seen.shape:
        # The figures count a cell as often as it was read.
        count = min(count, int((~values.isfinite()).sum()))
    what = "NaN or Inf" if shown is not origin else "NaN" if math.isnan(value[0]) else "Inf"
    total = math.prod(origin.seen.shape)
    if count == 1:
        cells = f", at {cell}" if cell else ""
    else:
        cells = (
            f", in all its {total:,} cells" if count >= total else f", in {count:,} of {total:,} cells, from {cell} on"
        )
    kind, owner, place = _place_of(slot)
    sentence = f"{when}, {what} first appeared in {place}{cells}. {remark}".strip()
    return BlowUp(sentence, step.number - is_between_steps, kind, owner, tuple(cell), count, evidence, caption)
