"""No save destroys or leaks what was not asked for."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import gguf
import ml_dtypes
import networks
import numpy as np
import pytest
from models import gguf_name, llama, noise
from packing import configure, fp8_layer, gptq_layer, packed
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from weight_files import assert_same, listing, values_read, write_gguf, write_onnx


def metadata(path):
    return safe_open(path, "np").metadata()


@pytest.mark.parametrize("source", ["model.safetensors", "."])
@pytest.mark.parametrize(
    ("words", "loss"),
    [
        (["convert", "--tensor", "a"], "1 of its 2 tensors"),
        (["convert", "--view", "[:2]"], "the rest of"),
        (["convert", "--dtype", "bf16"], "precision"),
        (["init", "--init", "normal", "--dtype", "f16"], "precision"),
    ],
)
def test_a_source_is_not_replaced_with_less_unless_forced(cli, source, words, loss):
    save_file({"a": noise(4, 4), "b": noise(4, 4)}, path := cli.folder / "model.safetensors")
    before = path.read_bytes()
    (cli.folder / "link.safetensors").symlink_to(path)
    for name in (path.name, "link.safetensors"):
        error = cli.error(*words, source, "-o", name)
        assert (loss in error, "--force" in error, path.read_bytes()) == (True, True, before)
    cli(*words, source, "-o", path.name, "--force")
    assert path.read_bytes() != before


def test_a_source_is_replaced_with_as_much(cli):
    save_file({"a": (a := noise(4, 6))}, path := cli.folder / "m.safetensors", {"by": "me"})
    assert cli.run("convert", path, "--view", ".T", "--dtype", "f64", "-o", path).stderr == ""
    assert_same(load_file(path), {"a": a.T})
    assert metadata(path) == {"by": "me"}
    cli("convert", path, "-o", "m.json")
    (cli.folder / "m.json").write_text(json.dumps(json.loads((cli.folder / "m.json").read_text()) | {"mine": 1}))
    assert "keys that another program added" in cli.error("convert", "m.json", "-o", "m.json")


def test_a_shard_is_only_replaced_with_itself(cli):
    for name in "ab":
        save_file({name: noise(4)}, cli.folder / f"{name}.safetensors")
    index = {"weight_map": {name: f"{name}.safetensors" for name in "ab"}}
    (cli.folder / "model.safetensors.index.json").write_text(json.dumps(index))
    for words in (["convert", "a.safetensors"], ["new", "--shape", "2", "--init", "constant"]):
        assert "a shard of model.safetensors.index.json" in cli.error(*words, "-o", "b.safetensors")
    assert "several files" in cli.error("convert", ".", "-o", "b.safetensors")
    cli("repair", "b.safetensors", "--scale", 2, "-o", "b.safetensors")
    assert_same(values_read(cli, "."), {"a": noise(4), "b": 2 * noise(4)})


@pytest.mark.parametrize(("command", "name"), [("convert", "old.npy"), ("render", "old.png")])
def test_replacing_another_file_is_said_and_keeps_its_owner_and_mode(cli, command, name):
    np.save(cli.folder / "a.npy", noise(4, 4))
    assert cli.run(command, "a.npy", "-o", name).stderr == ""
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path := cli.folder / name, *owner)
    path.chmod(0o2640)
    assert "replaced the file" in cli.run(command, "a.npy", "-o", name).stderr
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o7777) == (*owner, 0o2640)


def test_nothing_is_written_in_the_hugging_face_cache(cli):
    repository = cli.folder / "hub/models--o--m"
    (snapshot := repository / "snapshots/abc").mkdir(parents=True)
    (repository / "blobs").mkdir()
    (shared := cli.folder / "hub/blobs/12/1234").parent.mkdir(parents=True)
    save_file({"w": noise(4)}, shared)
    (repository / "blobs/1234").symlink_to(shared)
    (snapshot / "model.safetensors").symlink_to("../../blobs/1234")
    (cli.folder / "mine.safetensors").symlink_to(shared)
    before, env = shared.read_bytes(), {"HF_HUB_CACHE": "${BASE}/$REST", "BASE": str(cli.folder), "REST": "hub"}
    for path in (snapshot / "model.safetensors", snapshot / "new.safetensors", "mine.safetensors"):
        assert "save elsewhere, such as" in cli.error("repair", "o/m", "--scale", 2, "-o", path, "--force", env=env)
    assert "save elsewhere" in cli.error("render", "o/m", "-o", snapshot / "w.png", env=env)
    assert (shared.read_bytes(), len(list(snapshot.iterdir()))) == (before, 1)


def test_onnx_data_opens_behind_the_caches_shared_blobs(cli):
    (snapshot := cli.folder / "hub/models--o--m/snapshots/abc").mkdir(parents=True)
    write_onnx(snapshot / "m.onnx", {"w": noise(64, 64)}, save_as_external_data=True, location="m.data")
    for number, name in enumerate(["m.onnx", "m.data"]):
        (blob := cli.folder / f"hub/blobs/0{number}/hash").parent.mkdir(parents=True)
        (snapshot / name).rename(blob)
        (snapshot / name).symlink_to(blob)
    assert_same(values_read(cli, snapshot / "m.onnx"), {"w": noise(64, 64)})


def model_with_everything():
    causal = np.tril(np.ones((8, 8), np.float32))
    others = {"ids": np.arange(50_000, 50_008), "keep": causal.astype(bool), "attn.bias": causal[None, None]}
    others["additive"] = np.where(causal, 0, np.finfo(np.float32).min).astype(np.float32)
    return others | gptq_layer(lambda zeros: packed(zeros, 4), name="q")[0] | {"fc.weight": noise(8, 8)}


@pytest.mark.parametrize("words", [["convert", "--dtype", "bf16"], ["init", "--init", "normal"]])
@pytest.mark.parametrize("choice", [[], ["--tensor", "*"]])
def test_integers_masks_and_packed_parts_are_left_alone(app, words, choice):
    save_file(model := model_with_everything(), app.folder / "m.safetensors")
    assert " alone" in app.run(*words, *choice, "m.safetensors", "-o", "out.safetensors").stderr
    saved = load_file(app.folder / "out.safetensors")
    assert [name for name in model if saved[name].tobytes() != model[name].tobytes()] == ["fc.weight"]


def test_they_change_if_they_are_named(cli):
    save_file(model_with_everything() | fp8_layer()[0], cli.folder / "m.safetensors")
    done = cli.run("convert", "m.safetensors", "--tensor", "ids", "--dtype", "bf16", "-o", "ids.safetensors")
    assert "8 integers changed in rounding to bf16" in done.stderr
    cli(
        "init",
        "m.safetensors",
        "--tensor",
        "*.qzeros",
        "--tensor",
        "ids",
        "--init",
        "constant",
        "--scale",
        0,
        "-o",
        "out.safetensors",
    )
    assert_same(values_read(cli, "out.safetensors", "--tensor", "ids"), {"ids": np.zeros(8)})
    assert not values_read(cli, "out.safetensors", "--tensor", "q.qzeros")["q.qzeros"].any()
    assert "--stored" in cli.error("init", "m.safetensors", "--tensor", "l.weight", "--init", "constant", "-o", "o.npz")


def test_underflow_is_counted_as_overflow_is(app):
    values = np.array([0, 1e-9, -2e-8, 6e-8, 1, 1e6], np.float32)
    np.save(app.folder / "w.npy", values)
    said = app.run("convert", "w.npy", "--dtype", "f16", "-o", "h.npy").stderr
    with np.errstate(over="ignore"):
        lost = np.count_nonzero(values) - np.count_nonzero(values.astype(np.float16))
    assert ("1 value did not fit f16" in said, f"{lost} values underflowed to zero in f16" in said) == (True, True)


@pytest.mark.parametrize("choice", [[], ["--tensor", "l.weight"], ["--tensor", "l.*"]])
@pytest.mark.parametrize("layer", [fp8_layer(), gptq_layer(lambda zeros: packed(zeros, 4))])
def test_scaling_acts_on_the_decoded_weight(app, layer, choice):
    tensors, values = layer
    save_file(tensors | {"l.input_scale": np.float32([3])}, app.folder / "m.safetensors")
    configure(app.folder, checkpoint_format="gptq_v2")
    app("repair", "m.safetensors", "--scale", 0.5, *choice, "-o", "half.safetensors")
    assert_same(values_read(app, "half.safetensors", "--decode"), {"l.weight": values / 2, "l.input_scale": [3]})


def test_what_codes_and_scales_cannot_hold_is_refused(app):
    tensors, values = fp8_layer()
    tensors["l.weight"][2, 3], tensors["l.weight_scale"][5], values[2, 3], values[5] = np.nan, np.nan, 0, 0
    save_file(tensors, app.folder / "m.safetensors")
    app("repair", "m.safetensors", "--replace-nonfinite", 0, "-o", "out.safetensors")
    assert_same(values_read(app, "out.safetensors", "--decode"), {"l.weight": values})
    for words in (["--clamp", 0.001], ["--replace-nonfinite", 1], ["--scale", 2, "--view", "[:2]"]):
        assert "cannot hold that repair" in app.error("repair", "m.safetensors", *words, "-o", "no.safetensors")
    exponents = np.full((16, 1), 120, np.uint8)
    save_file(fp8_layer()[0] | {"l.weight_scale": exponents}, app.folder / "mx.safetensors")
    assert "cannot hold" in app.error("repair", "mx.safetensors", "--scale", 0.3, "-o", "no.safetensors")
    app("repair", "mx.safetensors", "--scale", 4, "-o", "mx.safetensors")
    assert_same(values_read(app, "mx.safetensors", "--tensor", "*scale"), {"l.weight_scale": exponents + 2})
    configure(app.folder, quant_method="novel")
    assert "values are not known" in app.error("repair", "m.safetensors", "--scale", 2, "-o", "no.safetensors")


def test_an_edit_reaches_the_ema_weights_and_no_other(app):
    networks.write(app.folder / "in.msgpack", before := networks.trainer(optimizer=True))
    app("init", "in.msgpack", "--tensor", "params", "--view", "[100:200]", "--init", "constant", "-o", "out.msgpack")
    wanted = np.frombuffer(before["optimizer"]["weights_ema_binary"], "f2").copy()
    wanted[100:200] = np.where(np.frombuffer(before["params_binary"], "f2")[100:200] == 1, wanted[100:200], 1)
    after = networks.read(app.folder / "out.msgpack")["optimizer"]
    assert after == before["optimizer"] | {"weights_ema_binary": wanted.tobytes()}


@pytest.mark.parametrize("extension", ["safetensors", "json", "msgpack", "gguf"])
def test_secrets_stay_behind(cli, extension):
    (cli.folder / "run.pkl").write_bytes(pickle.dumps({"w": noise(4, 4), "args": {"hf_token": "hf_secret"}}))
    save_file({"w": noise(4, 4), "v": noise(4)}, cli.folder / "m.safetensors", {"format": "pt", "a": "hf_secret"})
    write_gguf(cli.folder / "m.gguf", {"w": noise(4, 4)}, lambda writer: writer.add_name("hf_secret"))
    out = cli.folder / f"out.{extension}"
    for source in (["run.pkl"], ["m.safetensors", "--tensor", "w"], ["m.gguf", "--view", "[:2]"]):
        assert "--keep-metadata" in cli.run("convert", *source, "-o", out).stderr
        assert b"hf_secret" not in out.read_bytes()
        cli("convert", *source, "-o", out, "--keep-metadata")
        assert b"hf_secret" in out.read_bytes()


def test_safetensors_of_a_model_name_a_framework(cli):
    write_gguf(cli.folder / "m.gguf", {"w": noise(4, 4)})
    write_onnx(cli.folder / "m.onnx", {"w": noise(4, 4)})
    save_file({"w": noise(4, 4)}, cli.folder / "m.safetensors", {"format": "mlx", "by": "me"})
    for source, framework in (("m.gguf", "pt"), ("m.onnx", "pt"), ("m.safetensors", "mlx")):
        cli("convert", source, "--view", "[:2]", "-o", "out.safetensors")
        assert metadata(cli.folder / "out.safetensors")["format"] == framework


def describe_llama(writer):
    writer.add_block_count(2)
    writer.add_context_length(32)
    writer.add_embedding_length(64)
    writer.add_feed_forward_length(96)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(0)


@pytest.mark.parametrize("dtype", ["f16", "bf16", "q8_0"])
def test_a_gguf_gets_the_types_that_llama_cpps_quantizer_gives(cli, dtype):
    tensors = {gguf_name(name): tensor for name, tensor in llama().items()}
    tensors |= {f"{name}.weight": noise(8, 64) for name in ("blk.0.ffn_gate_inp", "position_embd", "token_types")}
    tensors |= {"blk.0.ssm_conv1d.weight": noise(8, 32), "blk.0.ssm_a": noise(8, 32), "blk.0.attn_q.bias": noise(64)}
    write_gguf(cli.folder / "m.gguf", tensors, describe_llama)
    cli("convert", "m.gguf", "--dtype", dtype, "-o", "ours.gguf")
    quantizer = Path(sys.prefix) / "bin/llama-quantize"
    subprocess.run(
        [quantizer, "--pure", "m.gguf", "theirs.gguf", dtype], cwd=cli.folder, check=True, capture_output=True
    )
    ours, theirs = (gguf.GGUFReader(cli.folder / f"{name}.gguf") for name in ("ours", "theirs"))
    assert {t.name: t.tensor_type for t in ours.tensors} == {t.name: t.tensor_type for t in theirs.tensors}
    assert ours.fields["general.file_type"].contents() == theirs.fields["general.file_type"].contents()


def test_a_spared_type_that_numpy_lacks_keeps_its_values(cli):
    mask = np.tril(np.ones((8, 8))).astype(ml_dtypes.bfloat16)
    save_file({"mask": mask, "w": noise(4)}, cli.folder / "m.safetensors")
    assert_same(values_read(cli, "m.safetensors"), {"mask": mask.astype(float), "w": noise(4)})
    assert listing(cli, "read.npz")["mask"]["dtype"] == "f32"
