"""Has a format's own package write a file, and say what it holds. Usage: makers.py NAME, in the folder to write in.

Each gives its values by name, which go to right.npz. The fixtures `distributed` and `rank.pt` are from `torch`.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np


def mlx():
    import mlx.core as mx

    mx.random.seed(0)
    settings, stored, right = {"bits": 4, "group_size": 64}, {}, {}
    kinds = [(bits, group, "affine") for bits in (2, 3, 4, 5, 6, 8) for group in (32, 64, 128)]
    for bits, group, mode in [*kinds, (4, 32, "mxfp4"), (4, 16, "nvfp4"), (8, 32, "mxfp8")]:
        layer, own = f"{mode}_{bits}_{group}", {"bits": bits, "group_size": group, "mode": mode}
        parts = mx.quantize(mx.random.normal((3, 40, 256)), **own)
        stored |= {f"{layer}.{name}": part for name, part in zip(("weight", "scales", "biases"), parts, strict=False)}
        right[layer + ".weight"] = np.array(mx.dequantize(*parts, **own).astype(mx.float32))
        settings |= {} if (bits, group) == (4, 64) else {layer: own}
    mx.save_safetensors("model.safetensors", stored)
    Path("config.json").write_text(json.dumps({"quantization": settings, "quantization_config": settings}))
    return right


def compressed_tensors():
    import torch
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
    from safetensors.torch import save_file

    torch.manual_seed(0)
    floats = {"type": "float", "strategy": "group", "group_size": 32, "scale_dtype": torch.uint8}
    kinds = {
        "w4": {"num_bits": 4, "strategy": "group", "group_size": 32},
        "w4zero": {"num_bits": 4, "strategy": "group", "group_size": 64, "symmetric": False},
        "w3": {"num_bits": 3, "strategy": "channel", "symmetric": False},
        "w8": {"num_bits": 8, "strategy": "channel"},
        "nv": floats
        | {"num_bits": 4, "strategy": "tensor_group", "group_size": 16, "scale_dtype": torch.float8_e4m3fn},
        "mx4": floats | {"num_bits": 4},
        "mx8": floats | {"num_bits": 8},
    }
    model = torch.nn.ModuleDict({name: torch.nn.Linear(128, 20, bias=False) for name in kinds})
    groups = {name: {"targets": [name], "weights": kind} for name, kind in kinds.items()}
    apply_quantization_config(model, QuantizationConfig(config_groups=groups))
    for name, layer in model.items():
        runs, overall = layer.weight.data.reshape(20, layer.weight_scale.shape[1], -1), None
        if name == "nv":
            overall = layer.weight_global_scale.data = generate_gparam(runs.min(), runs.max())
        scale, zero = calculate_qparams(runs.amin(2), runs.amax(2), layer.quantization_scheme.weights, overall)
        layer.weight_scale.data, layer.weight_zero_point.data = scale, zero
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_file({name: value.contiguous() for name, value in model.state_dict().items()}, "model.safetensors")
    Path("config.json").write_text("{}")
    compressor.update_config(".")
    compressor.decompress_model(model)
    return {f"{name}.weight": layer.weight.detach().float().numpy() for name, layer in model.items()}


def onnxruntime():
    import onnx
    import onnxruntime as ort
    from onnx import helper, numpy_helper

    dice, inputs, outputs, stored, nodes = np.random.default_rng(0), 80, 6, {}, []
    for bits in (2, 4, 8):
        for zeros in ("", "packed", "floats") if bits == 4 else ("", "packed"):
            name = f"w{bits}{zeros}"
            stored[name] = dice.integers(0, 256, (outputs, 3, 4 * bits), np.uint8)
            stored[name + ".scales"] = dice.uniform(0.1, 1, (outputs, 3)).astype("f4")
            if zeros:
                packed = dice.integers(0, 256, (outputs, -(-3 * bits // 8)), np.uint8)
                stored[name + ".zeros"] = packed if zeros == "packed" else dice.uniform(0, 9, (outputs, 3)).astype("f4")
            names = ["x", name, name + ".scales", *([name + ".zeros"] if zeros else [])]
            sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": 32}
            nodes.append(helper.make_node("MatMulNBits", names, [name + ".y"], domain="com.microsoft", **sizes))
    ends = [
        [helper.make_tensor_value_info(n, 1, None) for n in names] for names in (["x"], [n.output[0] for n in nodes])
    ]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(v, k) for k, v in stored.items()])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), "model.onnx")
    results = ort.InferenceSession("model.onnx").run(None, {"x": np.eye(inputs, dtype="f4")})
    return {node.input[1]: result.T for node, result in zip(nodes, results, strict=True)}


def flax():
    import jax.numpy as jnp
    from flax import serialization

    serialization.MAX_CHUNK_SIZE = 1000
    kernel = np.random.default_rng(0).normal(size=(30, 40)).astype("f4")
    tree = {"params": {"dense": {"kernel": kernel, "bias": jnp.arange(5, dtype=jnp.bfloat16)}}, "step": 3}
    Path("flax_model.msgpack").write_bytes(serialization.to_bytes(tree | {"opt": (np.float32(0.5), np.arange(3))}))
    return {"params.dense.kernel": kernel, "params.dense.bias": np.arange(5), "opt.0": 0.5, "opt.1": np.arange(3)}


def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    layers = keras.layers
    inner = keras.Sequential([layers.Dense(3, dtype="bfloat16"), layers.ReLU()])
    model = keras.Sequential(
        [keras.Input((4, 4, 2)), layers.Conv2D(5, 3), layers.Dropout(0.1), layers.Flatten(), inner]
    )
    model.save("model.keras")
    owners = {"layers/conv2d": model.layers[0], "layers/sequential/layers/dense": inner.layers[0]}
    return {
        f"{owner}/vars/{number}": weight.value.detach().float().numpy()
        for owner, layer in owners.items()
        for number, weight in enumerate(layer.weights)
    }


def whole_tensors():
    dice = np.random.default_rng(0)
    rows = {"rows": 13, "columns": 13, "grid": 13, "nested": 13, "fsdp_tp": 12}
    return {name: dice.normal(size=(count, 10)).astype("f4") for name, count in rows.items()}


def save_on_rank(rank):
    import torch
    import torch.distributed.checkpoint as dcp
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
    from torch.distributed.tensor.placement_types import _StridedShard

    torch.distributed.init_process_group(
        "gloo", init_method=Path("meeting").absolute().as_uri(), rank=rank, world_size=4
    )
    mesh = init_device_mesh("cpu", (2, 2))
    placements = [(Shard(0), Replicate()), (Replicate(), Shard(1)), (Shard(1), Shard(0)), (Shard(0), Shard(0))]
    placements.append((_StridedShard(0, split_factor=2), Shard(0)))
    state = {
        name: distribute_tensor(torch.from_numpy(whole), mesh, placed, src_data_rank=None)
        for (name, whole), placed in zip(whole_tensors().items(), placements, strict=True)
    }
    dcp.save(state | {"step": 3}, checkpoint_id="dcp")
    torch.save(state, f"ranks/model_world_size_4_rank_{rank}.pt")
    torch.distributed.destroy_process_group()


def torch():
    import torch.multiprocessing

    Path("ranks").mkdir()
    torch.multiprocessing.start_processes(save_on_rank, nprocs=4, start_method="fork")
    return whole_tensors()


if __name__ == "__main__":
    np.savez("right.npz", **globals()[sys.argv[1]]())
