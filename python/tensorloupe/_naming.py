"""What a tensor is called in the window."""

import ast
import functools
import linecache
import sys
import textwrap

_LONGEST_NAME = 60
_LONGEST_CALL = 20  # Lines.

_unnamed_calls: dict[tuple[object, int], str] = {}


@functools.lru_cache(maxsize=256)
def _first_argument(lines: tuple[str, ...], function: str) -> str | None:
    for count in range(1, len(lines) + 1):
        statement = textwrap.dedent("".join(lines[:count])).strip()
        try:
            tree = ast.parse(statement + (" pass" if statement.endswith(":") else ""))
        except SyntaxError:
            continue
        arguments = [
            node.args[0]
            for node in ast.walk(tree)
            if isinstance(node, ast.Call)
            and node.args
            and getattr(node.func, "attr", getattr(node.func, "id", None)) == function
        ]
        return ast.unparse(arguments[0]) if len(arguments) == 1 else None
    return None


def name_at_call(function: str, value: object) -> str:
    """For `show(w.T)`, "w.T". Only `function` itself may call this.

    Without source text, as at a prompt, it is a global variable's name, or else the type with a number for the call.
    """
    caller = sys._getframe(2)
    lines = linecache.getlines(caller.f_code.co_filename)[caller.f_lineno - 1 : caller.f_lineno + _LONGEST_CALL]
    text = _first_argument(tuple(lines), function)
    if text and len(text) <= _LONGEST_NAME:
        return text
    for name, held in list(caller.f_globals.items()):
        if held is value and not name.startswith("_"):
            return name
    place = (caller.f_code, caller.f_lasti)
    return _unnamed_calls.setdefault(place, f"{type(value).__name__} {len(_unnamed_calls) + 1}")


def check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name must be a str, not {type(name).__name__}; put several tensors in a list or dict")
    if not name or "\0" in name:
        raise ValueError("a name cannot be empty or hold a NUL")


def rank() -> int | None:
    """None unless this is one of several processes of `torch.distributed`."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return None
    return int(distributed.get_rank()) if distributed.get_world_size() > 1 else None


def on_this_rank(name: str) -> str:
    return name if rank() is None else f"{name} (rank {rank()})"
