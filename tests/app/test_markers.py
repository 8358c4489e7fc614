"""Schemes that look alike: each is decoded right, or is named as not decoded."""

import json

import gguf
import ml_dtypes
import numpy as np
import onnx
import pytest
from models import noise
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from packing import configure, fp8_layer, gptq_layer, packed
from safetensors import safe_open
from safetensors.numpy import save_file
from weight_files import GGML, assert_same, listing, onnx_model, random_blocks, values_read, write_gguf

FP8, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
DICE = np.random.default_rng(0)


def codes(dtype, *shape):
    return DICE.integers(0, 100, shape).astype(dtype)


def marker(**fields):
    return np.frombuffer(json.dumps(fields).encode(), np.uint8)


def as_they_are(zeros):
    return packed(zeros, 4)


def borrowing(zeros):
    return (packed(zeros, 4).view(np.uint32) - np.uint32(0x11111111)).view(np.int32)


@pytest.mark.parametrize(
    ("settings", "store_zeros"),
    [
        ({"quant_method": "auto-round", "packing_format": "auto_round"}, as_they_are),
        ({"quant_method": "auto-round", "packing_format": "auto_round:gptqmodel"}, as_they_are),
        ({"quant_method": "auto-round", "packing_format": "auto_round:auto_gptq"}, lambda z: packed((z - 1) % 16, 4)),
        ({"quant_method": "gptq", "checkpoint_format": "gptq_p"}, as_they_are),
        ({"quant_method": "gptq", "meta": {"quantizer": ["gptqmodel:5.0.0"]}}, borrowing),
    ],
)
def test_the_config_settles_the_zero_points(app, settings, store_zeros):
    tensors, values = gptq_layer(store_zeros)
    save_file(tensors, app.folder / "model.safetensors")
    configure(app.folder, bits=4, group_size=32, **settings)
    assert_same(values_read(app, ".", "--decode"), {"l.weight": values})


def test_inverse_scales_divide(app):
    stored, scales = codes(FP8, 8, 32), DICE.uniform(100, 200, 8).astype(np.float32)
    save_file({"l.weight": stored, "l.weight_scale_inv": scales}, app.folder / "model.safetensors")
    configure(app.folder, quant_method="fp8", weight_scale_semantics="inverse")
    assert_same(values_read(app, ".", "--decode"), {"l.weight": stored.astype(np.float32) / scales[:, None]})


INT8 = {"l.weight": codes("i1", 8, 64), "l.weight_scale": codes("f4", 8, 1)}
SCALED, GPTQ = fp8_layer()[0], gptq_layer(as_they_are)[0]
GPTQ3 = gptq_layer(lambda zeros: packed(zeros, 3), 3)[0]
BY_GPTQMODEL = {"quant_method": "gptq", "meta": {"quantizer": ["gptqmodel:4.0"]}}
UNSETTLED = {
    "rotated": (INT8 | {"l.comfy_quant": marker(format="int8_tensorwise", convrot=True)}, None, "convrot"),
    "tiled scales": (SCALED | {"l.comfy_quant": marker(format="mxfp8")}, None, "mxfp8"),
    "fp4 in int8": (INT8, {"expert_dtype": "fp4", "quantization_config": {"quant_method": "fp8"}}, "MXFP4"),
    "unknown method": (SCALED, {"quantization_config": {"quant_method": "novel"}}, "novel"),
    "unknown key": (SCALED, {"quantization_config": {"quant_method": "fp8", "use_hadamard": True}}, "fp8"),
    "unknown part": (SCALED | {"l.pre_quant_scale": codes("f4", 32)}, None, "f8_e4m3"),
    "other blocks": (SCALED, {"quantization_config": {"quant_method": "fp8", "weight_block_size": [8, 8]}}, "fp8"),
    "no scales": ({"l.weight": SCALED["l.weight"]}, {"quantization_config": {"quant_method": "fp8"}}, "fp8"),
    "other bits": (GPTQ, {"quantization_config": {"quant_method": "gptq", "bits": 8}}, "gptq"),
    "other groups": (GPTQ, {"quantization_config": {"quant_method": "gptq", "group_size": 128}}, "gptq"),
    "other method": (GPTQ, {"quantization_config": {"quant_method": "awq"}}, "awq"),
    "3 bits by GPTQModel": (GPTQ3, {"quantization_config": BY_GPTQMODEL}, "gptq"),
    "cut config": (SCALED, '{"quantization_config": {"quant_', "f8_e4m3"),
    "MLX": ({"l.weight": codes("u4", 8, 8), "l.scales": codes("f4", 8, 1), "l.biases": codes("f4", 8, 1)}, None, "MLX"),
    "packed": ({"l.weight_packed": codes("i4", 8, 4), "l.weight_scale": codes("f4", 8, 1)}, None, "compressed"),
}


@pytest.mark.parametrize("case", UNSETTLED)
def test_what_the_evidence_does_not_settle_is_named_and_left_as_stored(cli, case):
    tensors, config, scheme = UNSETTLED[case]
    save_file(tensors, cli.folder / "model.safetensors")
    if config:
        (cli.folder / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
    report = cli.json("stats", ".")
    (weight,) = report["not_decoded"]
    assert (weight["name"], scheme in weight["scheme"]) == (next(iter(tensors)), True)
    assert {tensor["name"] for tensor in report["tensors"]} == set(tensors)
    assert ("not_checked", weight["name"]) in [(f["kind"], f["tensor"]) for f in cli.json("check", ".")["findings"]]


def test_markers_in_the_metadata_count_and_plain_ones_decode(cli):
    tensors, values = fp8_layer()
    for layout, decodes in (("float8_e4m3fn", True), ("mxfp8", False)):
        layers = json.dumps({"layers": {"l": {"format": layout}}})
        save_file(tensors, cli.folder / "m.safetensors", {"_quantization_metadata": layers})
        assert (cli.json("stats", "m.safetensors")["not_decoded"] == []) == decodes
    extras = {"l.comfy_quant": marker(format="float8_e4m3fn"), "l.input_scale": codes("f4", 1), "l.bias": noise(16)}
    save_file(tensors | extras, cli.folder / "m.safetensors")
    assert_same(values_read(cli, "m.safetensors", "--decode", "--tensor", "l.weight"), {"l.weight": values})


@pytest.mark.parametrize(("stored_zero", "decodes"), [(7, True), (8, False)])
def test_gptq_without_a_config_must_fit_the_first_format(cli, stored_zero, decodes):
    levels = np.clip(np.rint(DICE.normal(8, 2.5, (64, 128))), 0, 15)
    parts = {"qweight": packed(levels, 4).T.copy(), "qzeros": packed(np.full((1, 64), stored_zero), 4)}
    save_file(parts | {"scales": np.ones((1, 64), "f2")}, cli.folder / "m.safetensors")
    assert (cli.json("stats", "m.safetensors")["not_decoded"] == []) == decodes


def test_whatever_reads_values_decodes_unless_told_not_to(app):
    tensors, values = fp8_layer()
    save_file(tensors, app.folder / "q.safetensors")
    save_file({"l.weight": values}, app.folder / "plain.safetensors")
    assert [t["max"] for t in app.json("stats", "q.safetensors")["tensors"]] == [values.max()]
    stored = app.json("stats", "q.safetensors", "--stored")
    assert (stored["tensors"][0]["max"], "not_decoded" in stored) == (float(tensors["l.weight"].max()), False)
    scales = app.json("stats", "q.safetensors", "--tensor", "l.weight_scale")["tensors"]
    assert [t["max"] for t in scales] == [tensors["l.weight_scale"].max()]
    assert app.json("diff", "plain.safetensors", "q.safetensors")["pairs"][0]["verdict"] == "identical"
    assert app.json("check", "q.safetensors")["findings"] == []
    assert [f["kind"] for f in app.json("check", "q.safetensors", "--stored")["findings"]] == ["not_checked"]
    for words in (["quant", "--as", "int4", "--json"], ["show"]):
        found, wanted = (app(*words, name) for name in ("q.safetensors", "plain.safetensors"))
        assert found.split('"skipped"')[-1] == wanted.split('"skipped"')[-1]
    steps = app.json("timeline", "plain.safetensors", "q.safetensors")["steps"]
    assert [(t["name"], t["moved"]) for t in steps[1]["tensors"]] == [("l.weight", False)]
    app("convert", "q.safetensors", "-o", "copy.safetensors")
    assert listing(app, "copy.safetensors") == listing(app, "q.safetensors")


def test_decoding_drops_the_markers(cli):
    settings = {"quantization_config": '{"quant_method": "fp8"}', "format": "pt"}
    save_file(fp8_layer()[0], cli.folder / "q.safetensors", settings)
    cli("convert", "q.safetensors", "--decode", "-o", "plain.safetensors")
    assert safe_open(cli.folder / "plain.safetensors", "np").metadata() == {"format": "pt"}


@pytest.mark.parametrize("scales", [[0.25], [0.5, 3]])
def test_an_nvfp4_tensor_of_a_gguf_is_multiplied_by_its_scale(app, scales):
    # The Python package lacks the type, so it writes the bytes as q4_0, whose 64 values also take 36.
    blocks = DICE.integers(0, 120, (2, 4, 36), np.uint8)
    for name, more in (("bare", {}), ("scaled", {"e.scale": np.float32(scales)})):
        write_gguf(path := app.folder / f"{name}.gguf", {"e.weight": (blocks, GGML.Q4_0)} | more)
        entry = np.array([64, 4, 2], "u8").tobytes()
        path.write_bytes(path.read_bytes().replace(entry + b"\2\0\0\0", entry + b"\x28\0\0\0"))
    wanted = values_read(app, "bare.gguf")["e.weight"] * np.reshape(scales, (-1, 1, 1))
    assert_same(values_read(app, "scaled.gguf", "--decode"), {"e.weight": wanted})


@pytest.mark.parametrize(("kind", "halves"), [(GGML.Q5_0, 1), (GGML.Q5_1, 2)])
def test_big_endian_fifth_bits_are_one_word(app, kind, halves):
    blocks = random_blocks(kind, 8, 1)
    order = [*(i ^ 1 for i in range(2 * halves)), *range(2 * halves + 3, 2 * halves - 1, -1)]
    swapped = np.concatenate([blocks[:, order], blocks[:, len(order) :]], axis=1)
    write_gguf(app.folder / "m.gguf", {"w": (swapped, kind)}, endianess=gguf.GGUFEndian.BIG)
    assert_same(values_read(app, "m.gguf"), {"w": gguf.dequantize(blocks, kind)})


@pytest.mark.parametrize(
    ("grid", "attributes"), [((), {}), ((6,), {"axis": 0}), ((20,), {}), ((6, 3), {"axis": -1, "block_size": 8})]
)
def test_dequantize_linear_agrees_with_onnx(app, grid, attributes):
    parts = {"q": codes("u1", 6, 20), "s": np.asarray(DICE.uniform(1, 2, grid), "f4"), "z": codes("u1", *grid)}
    node = helper.make_node("DequantizeLinear", list(parts), ["w"], **attributes)
    model = onnx_model([numpy_helper.from_array(np.asarray(a), name) for name, a in parts.items()], [node])
    onnx.save(model, app.folder / "m.onnx")
    assert_same(values_read(app, "m.onnx", "--decode"), {"q": ReferenceEvaluator(model).run(["w"], {})[0]})


def test_other_onnx_operators_on_codes_are_named(cli):
    parts = [numpy_helper.from_array(codes(t, 8, 16), name) for name, t in (("b", "u1"), ("scales", "f4"))]
    onnx.save(onnx_model(parts, [helper.make_node("MatMulNBits", ["x", "b", "scales"], ["y"])]), cli.folder / "m.onnx")
    assert [(w["name"], w["scheme"]) for w in cli.json("stats", "m.onnx")["not_decoded"]] == [("b", "ONNX MatMulNBits")]


def test_a_constant_that_only_refers_to_an_attribute_has_no_value(cli):
    node = helper.make_node("Constant", [], ["alpha"])
    node.attribute.add(name="value_float", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    model = onnx_model([numpy_helper.from_array(noise(4), "w")])
    model.functions.append(helper.make_function("own", "Leak", [], ["alpha"], [node], [], ["slope"]))
    onnx.save(model, cli.folder / "m.onnx")
    assert list(listing(cli, "m.onnx")) == ["w"]
    assert "'slope'" in cli("check", "m.onnx")


@pytest.mark.parametrize("dtype", [E8M0, FP8, ml_dtypes.float8_e5m2])
def test_narrow_floats_print_their_exact_values(cli, dtype):
    values = np.arange(256, dtype=np.uint8).view(dtype)
    values = values[np.isfinite(values.astype(np.float64))]
    save_file({"w": values}, cli.folder / "m.safetensors")
    cli("convert", "m.safetensors", "-o", "m.json")
    assert json.loads((cli.folder / "m.json").read_text())["tensors"][0]["values"] == values.astype(float).tolist()
