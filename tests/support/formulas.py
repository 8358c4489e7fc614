"""Seeded random formulas, each with the value that NumPy gives it."""

import random
from dataclasses import dataclass

import ml_dtypes
import numpy as np

SIZES = {"m": 37, "n": 48, "k": 5}
OPERANDS = {
    "w": ("mn", np.float32),
    "v": ("mn", ml_dtypes.bfloat16),
    "h": ("nm", np.float16),
    "d": ("nn", np.float64),
    "r": ("n", np.float32),
    "t": ("kmn", np.float32),
    "f": ("mn", ml_dtypes.float8_e4m3fn),
    "i": ("mn", np.int8),
    "u": ("km", np.uint8),
    "j": ("n", np.int32),
    "l": ("kn", np.int64),
    "q": ("mn", np.bool_),
}


def operands(seed):
    rng = np.random.default_rng(seed)
    arrays = {}
    for name, (axes, dtype) in OPERANDS.items():
        values = rng.normal(size=[SIZES[axis] for axis in axes])
        kind = np.dtype(dtype).kind
        arrays[name] = (
            values > 0 if kind == "b" else abs(values * 9) if kind == "u" else values * (9 if kind == "i" else 1)
        ).astype(dtype)
    return arrays


def widened(value):
    """Our one departure from NumPy: arithmetic is never done in a narrow type."""
    if not isinstance(value, np.ndarray | np.generic) or value.dtype in (np.float64, np.bool_):
        return value
    return value.astype(np.int64 if value.dtype.kind in "iu" else np.float32)


def in_common(*values):
    is_real = [isinstance(v, np.ndarray | np.generic) and v.dtype.kind not in "iub" for v in values]
    return [v if any(is_real) and not real else widened(v) for v, real in zip(values, is_real, strict=True)]


def real(value):
    return widened(value) if value.dtype.kind not in "iub" else value.astype(np.float64)


def size_of(value):
    return float(np.abs(np.nan_to_num(np.asarray(value, np.float64), posinf=0, neginf=0)).max(initial=0))


@dataclass
class Formula:
    text: str
    value: object
    error: float = 0  # By how much another order of sums, or another library, may move it.

    @property
    def is_truth(self):
        return self.value.dtype == np.bool_


def rounded(text, value, inherited):
    """For a result that is not exact, unless it is made of integers."""
    value = np.asarray(value)
    return Formula(text, value, inherited + (value.dtype.kind == "f") * 3e-6 * max(size_of(value), 1e-3))


class Maker:
    def __init__(self, seed, arrays):
        self.random, self.arrays = random.Random(seed), arrays

    def make(self, depth):
        if depth == 0:
            name = self.random.choice(list(self.arrays))
            return Formula(self.random.choice([name, f'a["{name}"]']), self.arrays[name])
        steps = [self.arithmetic] * 4 + [
            self.stepwise,
            self.smooth,
            self.fold,
            self.view,
            self.product,
            self.join,
            self.choice,
            self.cast,
        ]
        while True:
            x = self.make(depth - 1)
            with np.errstate(all="ignore"):
                result = self.random.choice(steps)(x, depth - 1)
            if result is not None and result.value.size < 50_000 and size_of(result.value) < 1e12:
                return result

    def partner(self, x, depth, fits):
        for _ in range(30):
            y = self.make(self.random.randint(0, depth))
            try:
                if fits(x.value, y.value):
                    return y
            except ValueError:
                continue
        return x

    def broadcast_partner(self, x, depth):
        return self.partner(x, depth, lambda a, b: np.broadcast(a, b).size < 50_000)

    def arithmetic(self, x, depth):
        number = self.random.choice([2, 3, -7, 0.5, 1.25, -0.1])
        y = Formula(f"({number})", number) if self.random.random() < 0.3 else self.broadcast_partner(x, depth)
        x, y = self.random.sample([x, y], 2)
        signs = ["+", "-", "*"] + ([] if x.error or y.error else ["/", "//", "%", "<", ">=", "==", "!=", "&", "^", "|"])
        sign = self.random.choice(signs)
        try:
            value = np.asarray(eval(f"a {sign} b", dict(zip("ab", in_common(x.value, y.value), strict=True))))
        except TypeError:
            return None
        text, value = f"({x.text} {sign} {y.text})", widened(value)
        if not (x.error or y.error):
            return rounded(text, value, 0) if sign == "//" else Formula(text, value)
        return rounded(
            text, value, x.error * size_of(y.value) + y.error * size_of(x.value) if sign == "*" else x.error + y.error
        )

    def stepwise(self, x, _):
        name = self.random.choice(
            ["abs"] if x.error else ["abs", "floor", "ceil", "round", "sign", "isnan", "isfinite"]
        )
        value = x.value if x.value.dtype.kind in "iu" and name in ("floor", "ceil", "round") else widened(x.value)
        return None if x.is_truth else Formula(f"{name}({x.text})", np.asarray(getattr(np, name)(value)), x.error)

    def smooth(self, x, _):
        name = self.random.choice(
            ["tanh", "sin"] if x.error else ["exp", "log", "sqrt", "log1p", "log2", "tanh", "cos", "softmax"]
        )
        value = real(x.value)
        if name != "softmax":
            return rounded(f"np.{name}({x.text})", getattr(np, name)(value), x.error)
        if value.ndim == 0:
            return None
        axis = self.random.randrange(value.ndim)
        powers = np.exp(value - value.max(axis, keepdims=True))
        return rounded(f"softmax({x.text}, {axis})", powers / powers.sum(axis, keepdims=True), 0)

    def fold(self, x, _):
        name = self.random.choice(
            ["sum", "mean", "std", "min", "max", "norm"] + ([] if x.error else ["argmax", "argmin", "any"])
        )
        rank, keeps = x.value.ndim, self.random.random() < 0.5
        axes = [None, *range(-rank, rank)] + ([(0, -1)] if rank > 1 and "arg" not in name else [])
        axis = self.random.choice(axes)
        text = f"{x.text}.{name}(axis={axis}, keepdims={keeps})"
        if name in ("min", "max", "argmax", "argmin", "any"):
            return Formula(text, np.asarray(getattr(np, name)(widened(x.value), axis, keepdims=keeps)), x.error)
        if name == "sum" and x.value.dtype.kind in "iub":
            return Formula(text, np.asarray(widened(x.value).sum(axis, keepdims=keeps)))
        wide = x.value.astype(np.float64)
        value = (
            np.sqrt((wide * wide).sum(axis, keepdims=keeps))
            if name == "norm"
            else getattr(np, name)(wide, axis, keepdims=keeps)
        )
        return rounded(
            text, value.astype(real(x.value).dtype), (x.error + 1e-14 * size_of(wide)) * wide.size / value.size
        )

    def view(self, x, _):
        views = [".T", "[None]", ".reshape(-1)"] + ["[::-1]", "[..., ::2]", "[..., None]", "[-1]"] * (x.value.ndim > 0)
        view = self.random.choice(views + [".diagonal()", "[:, ::1 + 2].mT"] * (x.value.ndim > 1))
        return Formula(x.text + view, np.asarray(eval("x" + view, {"x": x.value})), x.error)

    def product(self, x, depth):
        y = self.partner(x, depth, lambda a, b: (np.zeros(a.shape) @ np.zeros(b.shape)) is not None)
        a, b = in_common(x.value, y.value)
        if not np.isfinite(a).all() or not np.isfinite(b).all() or size_of(a) * size_of(b) > 1e10:
            return None
        try:
            value = np.asarray(a @ b)
        except ValueError:
            return None
        if value.dtype.kind != "f":
            return Formula(f"({x.text} @ {y.text})", widened(value))
        each = x.error * size_of(b) + y.error * size_of(a) + 1e-7 * size_of(a) * size_of(b)
        return rounded(f"({x.text} @ {y.text})", value, each * a.shape[-1])

    def join(self, x, depth):
        y = self.partner(x, depth, lambda a, b: a.shape == b.shape)
        name = self.random.choice(["stack", "concat"] if x.value.ndim else ["stack"])
        axis = self.random.randrange(x.value.ndim + (name == "stack"))
        parts = [x.value, y.value] if x.value.dtype == y.value.dtype else in_common(x.value, y.value)
        return Formula(
            f"{name}([{x.text}, {y.text}], axis={axis})", getattr(np, name)(parts, axis=axis), x.error + y.error
        )

    def choice(self, x, depth):
        y = self.broadcast_partner(x, depth)
        a, b = in_common(x.value, y.value)
        if x.error or self.random.random() < 0.5:
            return Formula(
                f"clip({x.text}, {y.text}, 1.5)", np.asarray(np.minimum(np.maximum(a, b), 1.5)), x.error + y.error
            )
        return Formula(f"where({x.text} > 0, {x.text}, {y.text})", np.where(widened(x.value) > 0, a, b), y.error)

    def cast(self, x, _):
        name = self.random.choice(["float64", "float32", "float16", "bfloat16", "int64", "int16", "bool"])
        fits = name[0] != "i" or x.value.dtype.kind in "iub" or (np.isfinite(x.value).all() and size_of(x.value) < 3e4)
        if x.error or not fits or (name == "bfloat16" and widened(x.value).dtype != np.float32):
            return None
        return Formula(f"{x.text}.astype({name})", x.value.astype(getattr(ml_dtypes, name, name)))
