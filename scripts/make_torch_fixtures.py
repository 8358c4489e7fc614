"""Writes tests/fixtures/torch with PyTorch and bitsandbytes, and beside each file what they read from it.

Usage, with torch, safetensors and bitsandbytes installed: python scripts/make_torch_fixtures.py
"""

import argparse
import collections
import importlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/torch"

# By name, since the linters run without them.
np = importlib.import_module("numpy")
torch = importlib.import_module("torch")


def expect(name: str, tensors: dict[str, Any]) -> None:
    def plain(tensor: Any) -> Any:
        tensor = torch.as_tensor(tensor).detach()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        wide = tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)
        return wide.resolve_conj().resolve_neg().numpy()

    np.savez_compressed(FOLDER / f"{name}.npz", **{key: plain(tensor) for key, tensor in tensors.items()})


def flattened(value: Any, prefix: str = "") -> dict[str, Any]:
    if isinstance(value, torch.Tensor | np.ndarray):
        return {prefix[:-1]: value}
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list | tuple) else ()
    return {name: tensor for key, item in items for name, tensor in flattened(item, f"{prefix}{key}.").items()}


def save(name: str, value: Any, **options: Any) -> None:
    torch.save(value, FOLDER / f"{name}.pt", **options)
    expect(name, value.state_dict() if isinstance(value, torch.nn.Module) else flattened(value))


def network() -> Any:
    nn = torch.nn
    layers = {"conv": nn.Conv2d(2, 3, 2), "norm": nn.BatchNorm2d(3), "a": nn.Linear(4, 4), "b": nn.Linear(4, 4)}
    return nn.Sequential(collections.OrderedDict(layers))


def checkpoint() -> dict[str, Any]:
    model = network()
    parameters = list(model.parameters())
    # The last group has one of several vectors of the same shape, so nothing says which.
    groups = [{"params": [p for p in parameters if p.ndim > 1]}, {"params": [model.norm.bias]}]
    optimizer = torch.optim.Adam(groups, lr=0.25)
    sum(p.sum() for p in parameters).backward()
    optimizer.step()
    return {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "epoch": 7,
        "arguments": argparse.Namespace(name="run", sizes=[1, 2]),
        "loss": np.float32(0.5),
        "history": [np.arange(6).reshape(2, 3).T, {3: np.array([1.5, 200.25])}],
    }


def views() -> dict[str, Any]:
    base = torch.randn(6, 8)
    return {"base": base, "turned": base.T, "part": base[1::2, 2:5], "row": base[3].expand(4, 8), "none": base[:0]}


def kinds() -> dict[str, Any]:
    values, waves = torch.randn(3, 4), torch.randn(3, 4, dtype=torch.complex64)
    types = ["float64", "float16", "bfloat16", "float8_e4m3fn", "int8", "uint16", "int64", "bool"]
    scales, zeros = torch.tensor([0.1, 0.2, 0.3, 0.4]), torch.tensor([1, 0, -3, 2])
    return {name: (values.abs() * 9).to(getattr(torch, name)) for name in types} | {
        "complex32": waves.to(torch.complex32),
        "complex128": waves.to(torch.complex128).T,
        "conjugate": waves.conj(),
        "negative": waves.clone().conj().imag,
        "coo": torch.sparse_coo_tensor([[0, 2, 2], [1, 3, 3]], [1.0, 2.0, 4.0], (3, 5), check_invariants=True),
        "csr": values.relu().to_sparse_csr(),
        "csc": values.relu().to_sparse_csc(),
        "per_tensor": torch.quantize_per_tensor(values, 0.1, 20, torch.quint8),
        "per_channel": torch.quantize_per_channel(values, scales, zeros, 1, torch.qint8),
    }


def save_scripted() -> None:
    scripted, saved = torch.jit.script(network()), io.BytesIO()
    torch.jit.save(scripted, saved)
    # Without the debugging records, which hold the paths of PyTorch's sources.
    with zipfile.ZipFile(saved) as whole, zipfile.ZipFile(FOLDER / "scripted.pt", "w") as kept:
        for member in whole.infolist():
            if not member.filename.endswith(".debug_pkl"):
                kept.writestr(
                    member.filename.replace("archive/", "scripted/", 1), whole.read(member), member.compress_type
                )
    expect("scripted", torch.jit.load(FOLDER / "scripted.pt").state_dict())


def save_shards(state: dict[str, Any]) -> None:
    (FOLDER / "shards").mkdir(exist_ok=True)
    homes = {key: f"pytorch_model-0000{1 + i % 2}-of-00002.bin" for i, key in enumerate(state)}
    for home in set(homes.values()):
        torch.save({key: state[key] for key in state if homes[key] == home}, FOLDER / "shards" / home)
    (FOLDER / "shards/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}) + "\n")
    expect("shards", state)


def save_bitsandbytes() -> None:
    functional = importlib.import_module("bitsandbytes.functional")
    stored, decoded = {}, {}
    for kind, nested in [("nf4", False), ("fp4", False), ("nf4", True)]:
        name = f"{kind}{'_nested' * nested}.weight"
        weight = torch.randn(5, 64)
        stored[name], state = functional.quantize_4bit(weight, quant_type=kind, compress_statistics=nested)
        stored |= {f"{name}.{key}": part.clone() for key, part in state.as_dict(packed=True).items()}
        decoded[name] = functional.dequantize_4bit(stored[name], state).reshape(weight.shape)
    codes, scales, _ = functional.int8_vectorwise_quant(torch.randn(5, 16).half())
    stored |= {"int8.weight": codes, "int8.SCB": scales, "int8.weight_format": torch.tensor(0, dtype=torch.uint8)}
    decoded["int8.weight"] = functional.int8_vectorwise_dequant(codes, scales)
    importlib.import_module("safetensors.torch").save_file(stored, FOLDER / "bitsandbytes.safetensors")
    expect("bitsandbytes", decoded)


def save_quantized_module() -> None:
    model = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(torch.nn.Linear(4, 3)), {torch.nn.Linear})
    model.outside = [torch.ones(2)]
    torch.save(model, FOLDER / "quantized_module.pt")
    expect("quantized_module", {"weight": model[0].weight()})


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    save("checkpoint", checkpoint())
    save("legacy", checkpoint() | views(), _use_new_zipfile_serialization=False)
    save("protocol5", checkpoint(), pickle_protocol=5)
    save("views", views())
    save("kinds", kinds())
    save("module", network())
    save_scripted()
    save_shards(network().state_dict())
    torch.save({"weight": torch.ones(2), "empty": torch.empty(3, device="meta")}, FOLDER / "meta.pt")
    save_bitsandbytes()
    save_quantized_module()


if __name__ == "__main__":
    main()
