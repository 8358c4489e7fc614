"""Assertions for kernels' tests."""

import importlib
import importlib.util
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorloupe import _native
from tensorloupe._containers import is_tensor
from tensorloupe._reports import diff
from tensorloupe._staging import stage
from tensorloupe._tensors import is_from

__all__ = ["assert_close"]

# torch.testing's, as rtol and atol.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
}


def _pairs(actual: Any, expected: Any) -> Iterator[tuple[Any, Any]]:
    if is_tensor(actual) and is_tensor(expected):
        yield actual, expected
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping) and actual.keys() == expected.keys():
        for key in expected:
            yield from _pairs(actual[key], expected[key])
    elif isinstance(actual, list | tuple) and isinstance(expected, list | tuple) and len(actual) == len(expected):
        for pair in zip(actual, expected, strict=True):
            yield from _pairs(*pair)


def _tolerance_for(pair: Sequence[Any], rtol: float | None, atol: float | None) -> tuple[float, float]:
    if rtol is not None and atol is not None:
        return rtol, atol
    return max(_TOLERANCES.get(str(each.dtype).removeprefix("torch."), (0, 0)) for each in pair)


def _as_array(value: Any) -> Any:
    return value.get() if is_from("cupy", value, "ndarray") else importlib.import_module("numpy").asarray(value)


def _check_arrays(actual: Any, expected: Any, rtol: float | None, atol: float | None, **checks: bool) -> None:
    """For what PyTorch does not take, or where it is not installed."""
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    ours, theirs = _as_array(actual), _as_array(expected)
    if ours.shape != theirs.shape or (checks["check_dtype"] and ours.dtype != theirs.dtype):
        raise AssertionError(f"It is {ours.dtype} {ours.shape}, but {theirs.dtype} {theirs.shape} was expected.")
    rtol, atol = _tolerance_for((ours, theirs), rtol, atol)
    if ours.dtype.kind == "V" or theirs.dtype.kind == "V":  # Such as bfloat16.
        ours, theirs = ours.astype(float), theirs.astype(float)
    importlib.import_module("numpy.testing").assert_allclose(ours, theirs, rtol, atol, checks["equal_nan"])


def _picture_of(actual: Any, expected: Any) -> Path:
    if is_from("torch", actual, "Tensor"):
        error = actual.detach().cpu().double() - expected.detach().cpu().double()
    else:
        error = _as_array(actual).astype(float) - _as_array(expected).astype(float)
    picture = Path(tempfile.mkdtemp(prefix="tensorloupe-")) / "error.png"
    with tempfile.TemporaryDirectory(prefix="tensorloupe-") as folder:
        command: list[str | Path] = [
            _native.program(),
            "render",
            stage(error, Path(folder) / "error"),
            "-o",
            picture,
            "--range",
            "minmax",
        ]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return picture


def _explanation(actual: Any, expected: Any, rtol: float | None, atol: float | None) -> str:
    for ours, theirs in _pairs(actual, expected):
        relative, absolute = _tolerance_for((ours, theirs), rtol, atol)
        (pair, *_) = diff(theirs, ours, rtol=relative, atol=absolute).pairs
        if not pair["differs"]:
            continue
        sentence = pair["message"].replace("B is", "The actual tensor is", 1).replace(" is A ", " is the expected one ")
        # In a kernel, these have other causes than in a weight.
        sentence = sentence.replace("shifted by", "offset by").replace(
            "a LoRA is merged", "so many terms of a sum are lost"
        )
        if ours.shape != theirs.shape or "complex" in f"{ours.dtype}{theirs.dtype}":
            return f"{sentence}\nA is the expected tensor, and B the actual one."
        legend = "\nA is the expected tensor, and B the actual one." * (" A" in sentence or " B" in sentence)
        return f"{sentence}{legend}\nActual − expected: {_picture_of(ours, theirs)}"
    return ""


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """As `torch.testing.assert_close`, but a failure names the shape of the wrong cells, and a picture of them."""
    __tracebackhide__ = True
    is_foreign = is_tensor(actual) and not (is_from("torch", actual, "Tensor") or is_from("numpy", actual, "ndarray"))
    try:
        if is_foreign or importlib.util.find_spec("torch") is None:
            return _check_arrays(actual, expected, rtol, atol, equal_nan=equal_nan, check_dtype=check_dtype)
        importlib.import_module("torch.testing").assert_close(
            actual,
            expected,
            allow_subclasses=allow_subclasses,
            rtol=rtol,
            atol=atol,
            equal_nan=equal_nan,
            check_device=check_device,
            check_dtype=check_dtype,
            check_layout=check_layout,
            check_stride=check_stride,
        )
    except AssertionError as failure:
        try:
            explanation = _explanation(actual, expected, rtol, atol)
        except Exception as error:  # The failure is what matters.
            explanation = f"Tensorloupe could not explain it: {error}"
        text = f"{explanation}\n\n{str(failure).strip()}".strip()
        raise AssertionError(msg(text) if callable(msg) else f"{msg}\n{text}" if msg else text) from None
