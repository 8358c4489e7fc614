"""What a watch looks at, and for how long."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from tensorloupe._containers import is_module, parts_of, tensors_in


class _Place(NamedTuple):
    """Where a module keeps a tensor. It is looked up each time, since `to` and `load_state_dict` may replace it."""

    holder: weakref.ref[Any]
    key: str
    store: Any  # The holder's dict of parameters or buffers, which outlives it.
    is_parameter: bool

    def stored(self) -> Any:
        try:
            return self.store[self.key]
        except KeyError:
            return None


def _places_in(module: Any) -> dict[str, _Place]:
    """Empty if any is kept elsewhere, as under wrappers that rename their tensors."""
    holders, places = dict(module.named_modules()), {}
    for name, _ in parts_of(module) or []:
        path, _, key = str(name).rpartition(".")
        if (holder := holders.get(path)) is None:
            return {}
        is_parameter = key in holder._parameters
        store = holder._parameters if is_parameter else holder._buffers
        if key not in store:
            return {}
        places[str(name)] = _Place(weakref.ref(holder), key, store, is_parameter)
    return places


class Subject:
    """Holds on to its value."""

    def __init__(self, value: object, name: str) -> None:
        self._name = name
        self.value: Callable[[], Any] = lambda: value  # Gives None once it is gone.
        self._places: dict[str, _Place] = {}

    def survey(self) -> dict[str, Any] | None:
        """All its tensors by name, unless it is gone."""
        value = self.value()
        if is_module(value):
            self._places = _places_in(value)
        return None if value is None else tensors_in(value, self._name)

    def read(self, names: set[str]) -> dict[str, Any]:
        """At least those, if they exist. A module is not walked for them."""
        value = self.value()
        if not is_module(value) or not names <= self._places.keys():
            return tensors_in(value, self._name)
        return {name: getattr(self._places[name].holder(), self._places[name].key, None) for name in names}

    def release(self) -> None:
        self.value, self._places = lambda: None, {}


class WeakModule(Subject):
    """A watch must not be what keeps a model on the GPU.

    As the module is collected, `on_last_chance` can still read all its tensors. It may have been only a wrapper, so they
    are followed further for as long as something else holds every parameter. Then comes `on_gone`.
    """

    def __init__(self, module: Any, name: str, on_last_chance: Callable[[], None], on_gone: Callable[[], None]) -> None:
        super().__init__(None, name)
        self.value = weakref.ref(module, self._outlive)
        self._on_last_chance, self._on_gone = on_last_chance, on_gone

    def _outlive(self, _: object) -> None:
        places, self._places = self._places, {}
        tensors = {name: tensor for name, place in places.items() if (tensor := place.stored()) is not None}
        if tensors:
            self.value = lambda: tensors
            self._on_last_chance()

        buffers = {name: place for name, place in places.items() if not place.is_parameter}
        parameters = {name: weakref.ref(tensors[name], lambda _: self._on_gone()) for name in tensors.keys() - buffers}

        def survivors() -> dict[str, Any] | None:
            found = {name: reference() for name, reference in parameters.items()}
            if any(tensor is None for tensor in found.values()):
                return None
            return found | {name: place.stored() for name, place in buffers.items()}

        self.value = survivors
        if not parameters:
            self._on_gone()
