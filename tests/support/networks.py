"""Small tiny-cuda-nn and instant-ngp documents."""

import json

import msgpack
import numpy as np

CONFIG = {
    "encoding": {
        "otype": "HashGrid",
        "n_levels": 6,
        "log2_hashmap_size": 10,
        "base_resolution": 6,
        "per_level_scale": 1.5,
    },
    "network": {"otype": "FullyFusedMLP", "n_neurons": 64, "n_hidden_layers": 2},
}
# What tiny-cuda-nn makes of it, with 2 inputs and 3 outputs.
SHAPES = {"mlp_input": (64, 16), "mlp_hidden_0": (64, 64), "mlp_output": (16, 64)} | {
    f"grid_level_{level}": (entries, 2) for level, entries in enumerate([40, 88, 200, 448, 968, 1024])
}
COUNT = 11680


def noise(count, dtype, seed=0):
    return np.random.default_rng(seed).normal(size=count).astype(dtype)


def trainer(count=COUNT, optimizer=False):
    document = {"n_params": count, "params_type": "__half", "params_binary": noise(count, "f2").tobytes()}
    adam = {
        "current_step": 300,
        "first_moments_binary": noise(count * optimizer, "f4", 1).tobytes(),
        "param_steps_binary": np.arange(count * optimizer, dtype="u4").tobytes(),
    }
    state = {"nested": adam, "weights_ema_binary": noise(count * optimizer, "f2", 2).tobytes()}
    return document | ({"optimizer": state, "mine": [1.5, {"x": None}]} if optimizer else {})


def cut(blob, dtype="f2"):
    pieces = np.split(np.frombuffer(blob, dtype), np.cumsum([rows * columns for rows, columns in SHAPES.values()])[:-1])
    return {name: piece.reshape(shape) for (name, shape), piece in zip(SHAPES.items(), pieces, strict=True)}


def write(path, document):
    if path.suffix == ".msgpack":
        path.write_bytes(msgpack.packb(document))
    else:
        path.write_text(json.dumps(document, default=lambda blob: {"bytes": list(blob), "subtype": None}))


def read(path):
    if path.suffix == ".msgpack":
        return msgpack.unpackb(path.read_bytes())
    return json.loads(path.read_text(), object_hook=lambda found: bytes(found["bytes"]) if "bytes" in found else found)
