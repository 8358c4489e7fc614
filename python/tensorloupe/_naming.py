"""Names a tensor by the code that passed it."""

import ast
import functools
import linecache
import sys


@functools.lru_cache(maxsize=256)
def _first_argument(line: str, function: str) -> str | None:
    for whole in (line, line + " pass"):
        try:
            tree = ast.parse(whole)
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
    """For `show(w.T)`, "w.T". Only `function` itself may call this. Without source text, it is the value's type."""
    caller = sys._getframe(2)
    text = _first_argument(linecache.getline(caller.f_code.co_filename, caller.f_lineno).strip(), function)
    return text if text and len(text) <= 60 else type(value).__name__
