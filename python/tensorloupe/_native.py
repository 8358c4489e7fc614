"""Finds the app and its library, and calls the library."""

import ctypes
import functools
import json
import os
from pathlib import Path
from typing import Any

WORD = ctypes.c_int64


class Error(Exception):
    """A tensor that cannot be shown, or a file that cannot be read."""

    __module__ = "tensorloupe"


@functools.cache
def _home() -> Path:
    package = Path(__file__).resolve().parent
    for home in (package / "_app", package.parent.parent / "build"):
        if (home / "lib/tensorloupe/libtensorloupe_python.so").exists():
            return home
    raise Error("the package has no app with it; install it with pip, or do ./run build in its checkout")


def program() -> str:
    return os.environ.get("TENSORLOUPE_PROGRAM") or str(_home() / "bin/tensorloupe")


@functools.cache
def library() -> ctypes.PyDLL:
    # PyDLL keeps the GIL, so no other thread begins to change a tensor while it is copied.
    loaded = ctypes.PyDLL(str(_home() / "lib/tensorloupe/libtensorloupe_python.so"))
    for function in (loaded.tensorloupe_call, loaded.tensorloupe_step):
        function.argtypes, function.restype = [ctypes.c_char_p], ctypes.c_char_p
    loaded.tensorloupe_allocate.argtypes, loaded.tensorloupe_allocate.restype = [ctypes.c_int64], ctypes.c_void_p
    pointer, number = ctypes.c_void_p, ctypes.c_int
    loaded.tensorloupe_capsule.argtypes = [pointer, pointer, number, number, number, pointer, number]
    loaded.tensorloupe_capsule.restype = ctypes.py_object
    loaded.tensorloupe_record.argtypes = [pointer, pointer, ctypes.c_size_t, number, pointer]
    loaded.tensorloupe_record.restype = ctypes.c_char_p
    return loaded


def encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def call(action: str, **fields: object) -> Any:
    answer = json.loads(library().tensorloupe_call(encoded(json.dumps({"do": action, **fields}, ensure_ascii=False))))
    if "error" in answer:
        raise Error(answer["error"])
    return answer["result"]
