"""`edit`, and saving a model as a folder of shards."""

import json
import os
import random
import re
import signal
import subprocess

import gguf
import ml_dtypes
import numpy as np
import pytest
from models import llama, noise
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from weight_files import write_onnx


def same(a, b):
    return a.keys() == b.keys() and all(a[k].dtype == b[k].dtype and a[k].tobytes() == b[k].tobytes() for k in a)


def read_folder(folder):
    """As transformers does."""
    if (folder / "model.safetensors").exists():
        return load_file(folder / "model.safetensors")
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    shards = {name: load_file(folder / name) for name in set(index["weight_map"].values())}
    assert index["weight_map"] == {tensor: name for name, shard in shards.items() for tensor in shard}
    tensors = {tensor: values for shard in shards.values() for tensor, values in shard.items()}
    assert index["metadata"]["total_size"] == sum(values.nbytes for values in tensors.values())
    return tensors


def write_folder(folder, tensors, shards=3):
    folder.mkdir()
    homes = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(tensors)}
    for home in set(homes.values()):
        save_file({name: tensors[name] for name in homes if homes[name] == home}, folder / home, {"format": "pt"})
    total = sum(values.nbytes for values in tensors.values())
    index = {"metadata": {"total_size": total}, "weight_map": homes}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "config.json").write_text('{"dtype": "float32", "hidden_size": 64}')
    for name in ("tokenizer.json", "merges.txt", "token", "trainer_state.json"):
        (folder / name).write_text("{}")
    return homes


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"^model\.", ""),
        (r"layers\.(\d+)\.(\w+)", r"\2.h\1"),
        (r"(q|k)_proj(?=\.)", r"\g<1>0"),
        ("^", "x=y."),
        ("t$", "é"),
    ],
)
def test_renaming_is_as_in_python(app, pattern, text):
    tensors = llama()
    save_file(tensors, app.folder / "m.safetensors", {"note": "kept"})
    app("edit", "m.safetensors", "--rename", f"{pattern}={text}", "-o", "m.safetensors")
    assert same(load_file(app.folder / "m.safetensors"), {re.sub(pattern, text, k): v for k, v in tensors.items()})
    assert safe_open(app.folder / "m.safetensors", "np").metadata() == {"note": "kept"}


def test_random_changes_are_made_in_order(cli):
    chance = random.Random(3)
    for _ in range(5):
        tensors = llama()
        save_file(tensors, cli.folder / "m.safetensors")
        steps = []
        for number in range(6):
            name = chance.choice(sorted(tensors))
            values = tensors.pop(name)
            if chance.random() < 0.5:
                steps += ["--delete", name]
            else:
                tensors[f"a{9 - number}"] = values
                steps += ["--rename", f"^{re.escape(name)}$=a{9 - number}"]
        cli("edit", "m.safetensors", *steps, "-o", "out.safetensors")
        assert same(load_file(cli.folder / "out.safetensors"), tensors)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (["--rename", r"layers\.\d=layer"], "would both be named"),
        (["--rename", "^lm_head.weight=model.norm.weight"], "would both be named"),
        (["--rename", ".*="], "no name"),
        (["--rename", "absent=x"], "changes no name"),
        (["--rename", "(=x"], "not a regular expression"),
        (["--rename", r"model=\1"], "the pattern has 0 groups"),
        (["--rename", "model"], "REGEX=TEXT"),
        (["--delete", "absent"], "no tensor matches"),
        (["--delete", "*"], "no tensors"),
        (["--delete-meta", "absent"], "no key"),
    ],
)
def test_a_mistake_writes_nothing(cli, step, words):
    save_file(llama(), cli.folder / "m.safetensors")
    assert words in cli.error("edit", "m.safetensors", *step, "-o", "out.safetensors")
    assert not (cli.folder / "out.safetensors").exists()


def test_deleting_from_the_source_needs_force(cli):
    save_file(llama(), cli.folder / "m.safetensors")
    step = ("edit", "m.safetensors", "--delete", "lm_head.weight", "-o", "m.safetensors")
    assert "would lose the deleted tensor 'lm_head.weight'" in cli.error(*step)
    cli(*step, "--force")
    assert set(llama()) - set(load_file(cli.folder / "m.safetensors")) == {"lm_head.weight"}


def test_a_rename_is_never_dropped_by_a_format_that_is_only_copied(cli):
    write_onnx(cli.folder / "m.onnx", {"w": noise(2, 2)})
    assert "names, types and shapes" in cli.error("edit", "m.onnx", "--rename", "^=x.", "-o", "out.onnx")


def fp8_model():
    tensors = {"other.weight": noise(4, 4)}
    for seed, layer in enumerate("ab"):
        tensors[f"{layer}.weight"] = noise(8, 16, seed=seed, deviation=50).astype(ml_dtypes.float8_e4m3fn)
        tensors[f"{layer}.weight_scale"] = np.array(0.5 + seed, np.float32)
        tensors[f"{layer}.input_scale"] = np.array(3.0, np.float32)
    return tensors


def test_scales_follow_their_weight(cli):
    save_file(fp8_model(), cli.folder / "m.safetensors")
    cli("edit", "m.safetensors", "--rename", r"^a\.weight$=c.d.weight", "--delete", "b.weight", "-o", "out.safetensors")
    names = [tensor["name"] for tensor in cli.json("list", "out.safetensors")["tensors"]]
    assert names == ["c.d.input_scale", "c.d.weight", "c.d.weight_scale", "other.weight"]
    before, after = (
        cli.json("stats", "m.safetensors", "--tensor", "a.weight"),
        cli.json("stats", "out.safetensors", "--tensor", "c.d.weight"),
    )
    assert before["tensors"][0] | {"name": ""} == after["tensors"][0] | {"name": ""}
    assert "cannot be decoded without" in cli.error(
        "edit", "m.safetensors", "--delete", "*_scale", "-o", "x.safetensors"
    )


def test_gguf_keys_keep_their_types_and_order(cli):
    writer = gguf.GGUFWriter(cli.folder / "m.gguf", "llama")
    writer.add_context_length(2048)
    writer.add_rope_freq_base(1e4)
    writer.add_token_list([f"t{i}" for i in range(500)])
    writer.add_array("some.sizes", [1, 2, 3])
    writer.add_name("old")
    tensors = {"z.weight": noise(4, 32), "gone.weight": noise(32), "blk.0.weight": noise(2, 32, seed=1)}
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    changes = {"llama.context_length": 8192, "llama.rope.freq_base": 500000, "some.sizes": [4, 5], "general.name": "7"}
    steps = [word for key, value in changes.items() for word in ("--meta", f"{key}={value}")]
    cli(
        "edit",
        "m.gguf",
        *steps,
        "--meta",
        "llama.block_count=1",
        "--rename",
        "^z=y",
        "--delete",
        "gone*",
        "-o",
        "o.gguf",
    )

    def keys(reader):
        return {key: (f.types, f.contents()) for key, f in reader.fields.items() if not key.startswith("GGUF.")}

    before, after = gguf.GGUFReader(cli.folder / "m.gguf"), gguf.GGUFReader(cli.folder / "o.gguf")
    expected = {key: (types, changes.get(key, value)) for key, (types, value) in keys(before).items()}
    assert list(keys(after).items()) == [*expected.items(), ("llama.block_count", ([gguf.GGUFValueType.UINT32], 1))]
    assert [tensor.name for tensor in after.tensors] == ["y.weight", "blk.0.weight"]
    np.testing.assert_array_equal(after.tensors[0].data, tensors["z.weight"])
    for value in ("-1", "1.5", "many"):
        assert "llama.context_length" in cli.error(
            "edit", "m.gguf", "--meta", f"llama.context_length={value}", "-o", "x.gguf"
        )


def test_a_sharded_model_is_saved_as_its_shards_with_its_config_and_tokenizer(app):
    tensors = llama()
    homes = write_folder(app.folder / "m", tensors)
    app("edit", "m", "--rename", r"^model\.=net.", "-o", "Out-3.1")
    out = app.folder / "Out-3.1"
    assert same(read_folder(out), {name.replace("model.", "net."): values for name, values in tensors.items()})
    assert sorted(path.name for path in out.iterdir()) == sorted(
        {*homes.values(), "model.safetensors.index.json", "config.json", "tokenizer.json", "merges.txt"}
    )
    app("convert", "m", "--dtype", "f16", "-o", "half")
    assert json.loads((app.folder / "half/config.json").read_text()) == {"dtype": "float16", "hidden_size": 64}


def test_resharding_in_place_leaves_no_old_shard_and_all_else(cli):
    tensors, folder = llama(), cli.folder / "m"
    write_folder(folder, tensors)
    others = {path.name for path in folder.iterdir() if "model" not in path.name}
    for size, limit in (("30K", 30_000), ("1G", 10**9), ("0.1MB", 100_000), ("0.1MB", 100_000)):
        cli("edit", "m", "--shard-size", size, "-o", "m")
        assert same(read_folder(folder), tensors)
        shards = sorted(folder.glob("*.safetensors"))
        assert all(sum(v.nbytes for v in load_file(shard).values()) <= limit for shard in shards)
        assert {path.name for path in folder.iterdir()} - {s.name for s in shards} - others == (
            {"model.safetensors.index.json"} if len(shards) > 1 else set()
        )
        assert len(shards) <= 2 * sum(v.nbytes for v in tensors.values()) // limit + 1
    assert "would lose precision" in cli.error("convert", "m", "--dtype", "f16", "-o", "m")
    assert "shards go into a folder" in cli.error("convert", "m", "--shard-size", "1M", "-o", "x.safetensors")


def test_shards_of_a_loose_file_do_not_replace_another_model(cli):
    write_folder(cli.folder / "m", llama())
    for place in ("ema.safetensors", "m/ema.safetensors"):
        save_file(llama(1), cli.folder / place)
        assert "holds another model" in cli.error("edit", place, "--shard-size", "1G", "-o", "m")
    assert same(read_folder(cli.folder / "m"), llama())


def test_a_killed_save_leaves_a_whole_model(cli, executable):
    tensors = {f"layer.{i}.weight": noise(512, 1024, seed=i) for i in range(24)}
    renamed = {name.replace("layer", "block"): values for name, values in tensors.items()}
    folder = cli.folder / "m"
    write_folder(folder, tensors, shards=12)
    with subprocess.Popen(
        [executable, "edit", folder, "--rename", "layer=block", "-o", folder, "--device", "cpu"]
    ) as saver:
        while not any(folder.glob(".tensorloupe-shard-*")):
            assert saver.poll() is None
        saver.send_signal(signal.SIGKILL)
    assert saver.returncode == -signal.SIGKILL
    left = read_folder(folder)
    assert same(left, tensors) or same(left, renamed)
    cli("edit", "m", "--shard-size", "10M", "-o", "m")
    assert same(read_folder(folder), left)
    assert not any(folder.glob(".*"))


def test_transformers_loads_what_is_saved(cli):
    python = os.environ.get("TENSORLOUPE_TEST_TORCH")
    if not python or subprocess.run([python, "-c", "import transformers"], capture_output=True).returncode != 0:
        pytest.skip("TENSORLOUPE_TEST_TORCH names no interpreter with transformers")
    code = r"""
import subprocess, sys, torch, transformers as T
config = T.LlamaConfig(vocab_size=99, hidden_size=64, intermediate_size=96, num_hidden_layers=3, num_attention_heads=4)
model = T.LlamaForCausalLM(config).eval()
model.save_pretrained("m", max_shard_size="100KB")
swap = [r"layers\.0=layers.x", r"layers\.2=layers.0", r"layers\.x=layers.2"]
steps = [f"--rename={s}" for s in swap]
subprocess.run([sys.argv[1], "edit", "m", *steps, "--shard-size", "70K", "-o", "out"], check=True)
loaded, report = T.LlamaForCausalLM.from_pretrained("out", output_loading_info=True)
assert not any(report.values()), report
model.model.layers = model.model.layers[::-1]
ids = torch.arange(9)[None]
torch.testing.assert_close(loaded(ids, use_cache=False).logits, model(ids, use_cache=False).logits)
"""
    subprocess.run([python, "-c", code, cli.executable], cwd=cli.folder, check=True)
