"""Writes small valid files for the fuzzer to start from. Usage: make_seeds.py FOLDER"""

import gzip
import json
import pickle
import shutil
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import msgpack
import numpy as np
import onnx
import scipy.sparse
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from weight_files import BLOCK_TYPES, TORCH_FIXTURES, gguf, onnx_model, random_blocks, write_gguf

FIXTURES = TORCH_FIXTURES.parent
ARRAY = np.arange(6, dtype=np.float32).reshape(2, 3)
TRAINER = {"n_params": 2, "params_type": "__half", "params_binary": b"\0<\0@", "optimizer": {"current_step": 1}}
TEXTS = {
    "table": [
        'title\n,0,1\n"a, b",1.5,\nc,-2e3,nan\n',
        "sep=;\r\n1.234,5;2\r\n",
        "# x\n (1+2j) 3\n",
        "0,05\n1,5\n",
        "n;x\n#1;1 234,5\n;\n7B;25%\n",
    ],
    "json": [
        json.dumps({"a": {"w": ARRAY.tolist()}, "b": [[[1]], [2, None]], "tags": ["x"]}),
        json.dumps(TRAINER | {"params_binary": {"bytes": [0, 60, 0, 64], "subtype": None}}),
        '{"weight_map": {"w": "a.bin"}}',
        repr(ARRAY * 1j),
        '{"a": 1, "b": {"c": null}, "v": [1, 2]}\n{"a": 2, "t": "x", "v": [3, 4]}\n',
        '{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": null}}',
        '{"schema": {"fields": []}, "data": [{"index": 0, "a": 1.5}]}',
    ],
    "formula": [
        'where(x > 0, log(abs(t.bf16) + 1e-3), a["t.i8"] // 2).T @ t.f64[::-1, None][:, 0]',
        "softmax(stack([x, t.bool]).reshape(2, -1), axis=0).std(1, ddof=1, keepdims=True) ** -2 % 3",
        'cosine(a["t.f*"].mean(0)) - norm(t.c64, inf, -1).astype(i4)',
        "diagonal(concat([t.i64 >> 1, ~t.i8]), 1).argmax()",
    ],
    "kernel": [
        "tile[threadIdx.x][(ty + k) % 32]",
        "if (tx < 9u && !ty) (unsigned char)(tx * N) >> 1 ^ min(0x1F, tid / 2) ? tx * 32 : -1L",
        "#define T 16\n__shared__ half a[T][T * 4]; for (int k = 0; k < T; k += 8) b = *(float4*)&a[tx][k]; // c",
        "__global__ void f(float* p, int n) { int i = blockIdx.x * 8 + tx; if (i >= n) return; p[i * 2] += p[i]; }",
        "typedef half H; template <class T> __global__ void f(H* p) { __shared__ T s[999]; x::y z = 'a'; int i = tx;\n"
        "#if A\n#endif\n s[i * 32] = *(p + i); while (i) { s[i--] = 0; break; }"
        "for (int k = 0; k < ceil(n / 2.0); ++k) { H* q = p + k; s[k] = q[tx]; p += 4; } }",
        "#define A(i) a[i]\n#define B (tx ^ 1)\n__device__ void g(int& r) {} __global__ void f(char* a) { int r{B};"
        "float* s = (float*)(a + 8); swap(a, s); g(r); A(r) = __ldg(s + r); a = a + 1; }",
        "double s[512]; s[tx * 16] = reinterpret_cast<double2*>(s)[tx * sizeof(int)]; atomicAdd(&s[lane], 1);",
    ],
    "cute": [
        "(2,(2,2)):(4,(1,2))",
        "using A = composition(Swizzle<1,1,1>{}, make_layout(make_shape(8, 4), LayoutRight{}));",
        "Sw<3,4,3>_smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
        "SW_2_0_-3 o 5 o Layout<Shape<_8, Int<4>>, Stride<_1, _8>>{}",
        "((4,8),(2,2,2)):((32,1),(16,8,128))",
    ],
    "view": ["[1, ::-1, 0:4:2].T", ".permute(2,0,1).reshape(8,-1).flip(0)", "[..., None]"],
}


def as_legacy_pickle(path):
    """A zip checkpoint's pickle, in front of no storages, so that it is mutated without a zip around it."""
    with zipfile.ZipFile(path) as archive:
        contents = archive.read(archive.namelist()[0])
    return b"".join(pickle.dumps(value, 2) for value in (0x1950A86A20F9469CFC6C, 1001, {})) + contents + b"\x80\2]."


def onnx_seed():
    typed = [helper.make_tensor(str(kind), kind, [3], [1, 0, 1]) for kind in (1, 7, 10, 11, 22)]
    indices = numpy_helper.from_array(np.int64([1, 2, 4]))
    nodes = [
        helper.make_node("Constant", [], ["a"], value_floats=[1.0, 2.0]),
        helper.make_node("Constant", [], ["b"], sparse_value=helper.make_sparse_tensor(typed[0], indices, [2, 3])),
        helper.make_node("DequantizeLinear", ["22", "1"], ["c"], axis=0, block_size=1),
        helper.make_node("If", ["x"], ["y"], then_branch=helper.make_graph([], "g", [], [], [indices])),
    ]
    external = numpy_helper.from_array(ARRAY, "far")
    onnx.external_data_helper.set_external_data(external, "data", 8, 24)
    return onnx_model([*typed, external, numpy_helper.from_array(ARRAY, "raw")], nodes).SerializeToString()


def main(folder):
    def place(target, name):
        (folder / target).mkdir(parents=True, exist_ok=True)
        return folder / target / name

    for target, texts in TEXTS.items():
        for number, text in enumerate(texts):
            place(target, str(number)).write_text(text)
    copies = {
        "json": ["version-1.json"],
        "msgpack": ["version-1.msgpack"],
        "safetensors": ["torch/bitsandbytes.safetensors"],
        "zip": [f"torch/{name}" for name in ("kinds.pt", "views.pt", "checkpoint.pt", "views.npz")],
        "pickle": ["torch/legacy.pt"],
        "tvm": [path for path in (FIXTURES / "tvm").glob("*") if path.suffix in (".params", ".tvm")],
    }
    for target, paths in copies.items():
        for path in paths:
            shutil.copy(FIXTURES / path, place(target, Path(path).name))
    for name in ("kinds", "module", "scripted", "protocol5"):
        place("pickle", name).write_bytes(as_legacy_pickle(TORCH_FIXTURES / f"{name}.pt"))
    place("zip", "cut").write_bytes((TORCH_FIXTURES / "kinds.pt").read_bytes()[:4000])
    place("msgpack", "snapshot").write_bytes(gzip.compress(msgpack.packb({"snapshot": TRAINER}), mtime=0))
    place("msgpack", "trainer").write_bytes(msgpack.packb(TRAINER))
    array = msgpack.ExtType(1, msgpack.packb(([6], "float32", ARRAY.tobytes())))
    split = {"__msgpack_chunked_array__": True, "shape": {"0": 3, "1": 4}, "chunks": {"0": array, "1": array}}
    place("msgpack", "flax").write_bytes(msgpack.packb({"a": {"w": array}, "b": split}))
    np.save(place("npy", "records"), np.zeros(2, [("a", ">f4", (2,)), ("b", [("c", "i2"), ("d", "U2")])]))
    np.save(place("npy", "objects"), {"w": [ARRAY]})
    scipy.sparse.save_npz(place("zip", "sparse"), scipy.sparse.csr_array(ARRAY), compressed=False)
    shutil.copy(TORCH_FIXTURES / "distributed/.metadata", place("distributed", "listing"))
    place("pickle", "rank").write_bytes(as_legacy_pickle(TORCH_FIXTURES / "rank.pt"))
    rows = {
        "a_blocks": np.ones((2, 1, 16), "u1"),
        "a_scales": np.ones((2, 1), "u1"),
        "b.weight_shape": np.int64([2, 8]),
    }
    rows |= {"b.weight_packed": np.ones((2, 1), "i4"), "b.weight_scale": ARRAY[:, :2].copy()}
    save_file(rows | {"b.weight_zero_point": np.ones((1, 2), "i4")}, place("safetensors", "rows"))
    place("onnx", "model").write_bytes(onnx_seed())
    np.save(place("npy", "array"), np.asfortranarray(ARRAY.astype(">c16")))
    words, scales = np.ones((1, 8), np.int32), np.ones((1, 8), np.float16)
    parts = {"a.qweight": words, "a.qzeros": words[:, :1], "a.scales": scales, "a.g_idx": 0 * words[0]}
    scaled = {"b.weight": ARRAY.astype(ml_dtypes.float8_e4m3fn), "b.weight_scale": ARRAY[:, :2].copy()}
    save_file(parts | scaled, place("safetensors", "packed"))
    markers = {"quantization_config": '{"quant_method": "fp8", "weight_block_size": [1, 2]}'}
    markers["_quantization_metadata"] = '{"layers": {"b": {"format": "float8_e4m3fn"}}}'
    save_file(scaled, place("safetensors", "marked"), markers)
    for order in gguf.GGUFEndian:
        tensors = {kind.name: (random_blocks(kind, 1, 1), kind) for kind in BLOCK_TYPES[order::4]} | {"w": ARRAY}
        write_gguf(place("gguf", order.name), tensors, lambda w: w.add_array("k", [["a"], [1]]), endianess=order)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
