"""A watched module's outputs, as tensors of the watch."""

from collections.abc import Callable, Collection
from typing import Any

from tensorloupe._outputs import OutputTap, tensors_among
from tensorloupe._tensors import Located, locate


class Activations:
    """An output is copied only in the step after the window has asked for it."""

    def __init__(
        self, model: Any, on_tensor: Callable[[str, Any], None], guarded: Callable[[Callable[[], None]], bool]
    ) -> None:
        self._on_tensor = on_tensor
        self._tap = OutputTap(
            model,
            lambda path, value: guarded(lambda: self._take(f"{path}.output", value)),
            lambda path, value: guarded(lambda: self._take(f"{path}.input", value)),
        )
        self.names = ["input", *(f"{path}.output".removeprefix(".") for path in self._tap.paths)]
        self.listing: dict[str, Located] = {}
        self.has_new_names = False
        self.copies: dict[str, Any] = {}
        self._awaited: set[str] | None = None

    def _take(self, name: str, value: object) -> None:
        tensor = next((each for _, each in tensors_among(value) if each.is_floating_point()), None)
        if tensor is None:
            return
        name = name.removeprefix(".")
        if name not in self.listing:
            self.listing[name], self.has_new_names = locate(name, tensor, is_only_listed=True), True
        if self._awaited and name in self._awaited:
            self.copies[name] = tensor.detach().clone()
        self._on_tensor(name, tensor)

    def are_ready_for(self, names: Collection[str]) -> bool:
        """If not, they will be after the next step."""
        wanted = self.listing.keys() & names
        is_ready = wanted <= (self._awaited or set())
        self._awaited = None if is_ready else wanted
        return is_ready

    def close(self) -> None:
        self._tap.close()
