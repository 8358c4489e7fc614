"""NumPy's answers about layouts, for the tests to hold ours against."""

import numpy as np


def random_step(array, dice):
    """One operation in our syntax, and its result in NumPy."""
    kind = dice.choice(["index", "index", "T", "permute", "reshape", "flip"]) if array.ndim else "T"
    if kind == "index":
        parts = []
        for size in array.shape[: dice.randint(1, array.ndim)]:
            start, stop = (dice.choice(["", "", dice.randint(-size - 2, size + 2)]) for _ in range(2))
            single = size > 0 and dice.random() < 0.2
            parts.append(
                str(dice.randrange(-size, size)) if single else f"{start}:{stop}:{dice.choice(['', '', 2, -1, -3])}"
            )
        parts.insert(
            dice.randint(0, len(parts)), dice.choice(["None", "...", "..."]) if len(parts) == array.ndim else "None"
        )
        text = f"[{', '.join(parts)}]"
        return text, np.asarray(eval("array" + text))
    if kind == "permute":
        axes = dice.sample(range(array.ndim), array.ndim)
        return f".permute({axes})", array.transpose(axes)
    if kind == "reshape" and array.size:
        first = dice.choice([n for n in range(1, array.size + 1) if array.size % n == 0])
        return f".reshape({first}, -1)", array.reshape(first, -1)
    return (".flip(-1)", np.flip(array, -1)) if kind == "flip" else (".T", array.T)


def warp_cost(slots, element_bytes):
    used = np.unique(slots[:, None] * element_bytes + np.arange(element_bytes))
    sectors = len(np.unique(used // 32))
    return {
        "sectors": sectors,
        "lines": len(np.unique(used // 128)),
        "used_share": len(used) / (32 * sectors),
        "bank_ways": np.bincount(np.unique(used // 4) % 32).max(),
    }
