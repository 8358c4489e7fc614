"""The window inside a notebook's cell, on a machine with no display."""

import base64
import html
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tensorloupe import _native
from tensorloupe._native import Error
from tensorloupe._staging import write_safetensors

_PATIENCE_SECONDS = 10
_MOST_ELEMENTS_IN_STILL = 64 << 20
_HEIGHT = 720

# A loop that shows a tensor at every step gets one window.
_last_cell: int | None = None


def _page_address() -> str:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (address := _native.call("page_address")) and _native.call("has_window") and time.monotonic() < deadline:
        time.sleep(0.02)
    return str(address)


def _still_of(tensors: dict[str, Any]) -> bytes:
    """Of the first matrix, or else the first tensor. Empty if it cannot be drawn."""
    shapes = {name: getattr(tensor, "shape", ()) for name, tensor in tensors.items()}
    names = [name for name, shape in shapes.items() if math.prod(shape) <= _MOST_ELEMENTS_IN_STILL]
    if not names:
        return b""
    name = max(names, key=lambda name: len(shapes[name]) > 1)
    with tempfile.TemporaryDirectory() as folder:
        source, picture = Path(folder, "tensor.safetensors"), Path(folder, "still.png")
        try:
            write_safetensors({name: tensors[name]}, source, None)
        except Error:
            return b""
        words = ["render", str(source), "-o", str(picture), "--size", "900x600", "--device", "cpu"]
        subprocess.run([_native.program(), *words], capture_output=True, check=False)
        return picture.read_bytes() if picture.exists() else b""


def show_inline(tensors: Callable[[], dict[str, Any]]) -> None:
    """Does nothing outside a notebook, or where the window is on a desktop."""
    global _last_cell
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel") or shell is None or shell.execution_count == _last_cell:
        return
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not (address := html.escape(_native.call("page_address") if has_display else _page_address())):
        return
    _last_cell = shell.execution_count
    still = base64.b64encode(_still_of(tensors())).decode()
    picture = f'<img alt="A heatmap" src="data:image/png;base64,{still}"><br>' if still else ""
    # A browser shows what is inside an object only if it cannot load that.
    page = (
        f'<object type="text/html" data="{address}" width="100%" height="{_HEIGHT}">{picture}'
        f'The window is at <a href="{address}" target="_blank">{address}</a>, once that port is forwarded.</object>'
    )
    shell.display_pub.publish({"text/html": page, "text/plain": "Tensorloupe"})
