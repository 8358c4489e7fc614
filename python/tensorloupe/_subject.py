"""What a watch looks at."""

import weakref
from collections.abc import Callable
from typing import Any

from tensorloupe._containers import is_module, is_tensor, plain_name, tensors_in


class Subject:
    def __init__(self, value: object, name: str) -> None:
        self._name = name
        self._held = value
        self._reference: weakref.ref[Any] | None = None
        self._holders: dict[str, weakref.ref[Any]] = {}  # A module's submodules, by their paths.

    @property
    def value(self) -> Any:
        """None once it is gone."""
        return self._reference() if self._reference else self._held

    def hold(self) -> None:
        if self._reference:
            self._held, self._reference = self._reference(), None

    def let_go(self, on_gone: Callable[[], None]) -> None:
        self._reference = weakref.ref(self.value, lambda _: on_gone())
        self._held = None

    def survey(self) -> dict[str, Any] | None:
        """All its tensors by name, unless it is gone."""
        value = self.value
        if is_module(value):
            self._holders = {plain_name(f"{path}.")[:-1]: weakref.ref(each) for path, each in value.named_modules()}
        return None if value is None else tensors_in(value, self._name)

    def read(self, names: set[str]) -> dict[str, Any]:
        """At least those, if they exist. Each is looked up anew, since `to` or `load_state_dict` may replace it."""
        found = {}
        for name in names:
            path, _, key = name.rpartition(".")
            holder = self._holders[path]() if path in self._holders else None
            found[name] = getattr(holder, key, None)
            if not is_tensor(found[name]):
                return tensors_in(self.value, self._name)
        return found
