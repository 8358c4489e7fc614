"""Finds the tensors in modules, dicts, lists, dataclasses and JAX's pytrees."""

import dataclasses
import sys
from collections import deque
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from types import SimpleNamespace
from typing import Any

from tensorloupe._native import Error
from tensorloupe._tensors import is_from

_DEEPEST = 64
# Passed over at once, since a long list of losses may lie beside the model.
_SCALARS = frozenset((bool, int, float, str, type(None)))


def plain_name(name: str) -> str:
    """Without the parts that `torch.compile`, FSDP and checkpointing put in."""
    for wrapper in ("_orig_mod.", "_fsdp_wrapped_module.", "_checkpoint_wrapped_module."):
        name = name.replace(wrapper, "")
    return name


def is_module(value: object) -> bool:
    return is_from("torch", value, "nn", "Module")


def is_tensor(value: object) -> bool:
    # A dict whose keys are attributes too claims to have any.
    if isinstance(value, Mapping | type):
        return False
    if hasattr(value, "__dlpack__"):
        return True
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return is_from("numpy", value, "generic")
    return True


def is_one_pass(value: object) -> bool:
    """Such as `model.named_parameters()`."""
    return isinstance(value, Iterator | ValuesView | ItemsView)


def _holds_numbers(tensor: Any) -> bool:
    if is_from("numpy", tensor, "ndarray") or is_from("numpy", tensor, "generic"):
        return tensor.dtype.kind not in "OSTUMm" and tensor.dtype.names is None
    if is_from("jax", tensor, "Array"):
        return not str(tensor.dtype).startswith("key<")
    return not is_from("torch", tensor, "nn", "parameter", "UninitializedTensorMixin")


def _children_in_jax(value: object) -> list[tuple[object, Any]] | None:
    if "jax.tree_util" not in sys.modules:
        return None
    flatten = sys.modules["jax.tree_util"].tree_flatten_with_path
    children, _ = flatten(value, is_leaf=lambda node: node is not value)
    if not (children and children[0][0]):
        return None
    fields = ("key", "name", "idx")
    return [(next((getattr(key, f) for f in fields if hasattr(key, f)), key), child) for (key,), child in children]


def parts_of(value: Any) -> list[tuple[object, Any]] | None:
    """With their keys. None if it is no container."""
    if is_module(value):
        return [*value.named_parameters(), *value.named_buffers()]
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    if isinstance(value, SimpleNamespace):
        return list(vars(value).items())
    if isinstance(value, tuple | list | deque):
        return list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return _children_in_jax(value)


def _walk(parts: list[tuple[object, Any]], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > _DEEPEST:
        raise Error("the containers are nested too deep, or contain themselves")
    for key, part in parts:
        if type(part) in _SCALARS:
            continue
        if not is_tensor(part):
            yield from _walk(parts_of(part) or [], f"{prefix}{key}.", depth + 1)
        elif _holds_numbers(part):
            yield plain_name(f"{prefix}{key}"), part


def tensors_in(value: Any, title: str) -> dict[str, Any]:
    """Nested names are joined with dots. What is no tensor, such as a checkpoint's epoch, is passed over."""
    if is_tensor(value):
        return {title: value}
    if is_one_pass(value):
        items = list(value)
        are_named = all(isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str) for item in items)
        parts = items if are_named else list(enumerate(items))
    else:
        parts = parts_of(value) or []
    named: dict[str, Any] = {}
    for name, tensor in _walk(parts, "", 0):
        if named.setdefault(name, tensor) is not tensor:
            raise Error(f"two tensors are named {name!r}")
    return named
