"""hf:// and URLs, against a local server with planted faults."""

import json
import urllib.parse

import gguf
import numpy as np
import pytest
from models import noise
from safetensors.numpy import load_file, save

TENSORS = {f"h.{i}.weight": noise(500, 512, seed=i) for i in range(6)}
SIZE = 500 * 512 * 4
ID = "hf://owner/model"


@pytest.fixture
def single(hub):
    hub.files = {"model.safetensors": save(TENSORS), "config.json": b"{}"}
    return hub


@pytest.fixture
def sharded(hub):
    homes = {name: f"model-0000{i + 1}-of-00006.safetensors" for i, name in enumerate(TENSORS)}
    hub.files = {home: save({name: TENSORS[name]}) for name, home in homes.items()}
    hub.files["model.safetensors.index.json"] = json.dumps({"weight_map": homes}).encode()
    return hub


def fetched(cli, address, name="h.3.weight", **options):
    cli("convert", address, "--tensor", name, "-o", "one.npy", **options)
    return np.load(cli.folder / "one.npy")


def test_one_tensor_costs_its_own_bytes_and_only_once(app, single):
    assert [each["name"] for each in app.json("list", ID)["tensors"]] == list(TENSORS)
    assert single.bytes_sent < 70_000
    np.testing.assert_array_equal(fetched(app, ID), TENSORS["h.3.weight"])
    assert SIZE < (sent := single.bytes_sent) < 1.3 * SIZE
    for same in ("@refs/pr/1/model.safetensors", f"@{single.commit}", "/"):
        np.testing.assert_array_equal(fetched(app, ID + same), TENSORS["h.3.weight"])
    fetched(app, f"{single.url}/owner/model/blob/main/model.safetensors")
    assert single.bytes_sent == sent


@pytest.mark.parametrize("where", ["hub", "server"])
def test_shards_are_listed_side_by_side(cli, sharded, tmp_path, where):
    address = ID if where == "hub" else sharded.store_url + "/model.safetensors.index.json"
    sharded.delay = 0.2
    assert len(cli.json("list", address)["tensors"]) == 6
    assert (sharded.most_at_once >= 4, sharded.bytes_sent < 7 * 66_000) == (True, True)
    sharded.delay = 0
    cli("convert", address, "-o", "copy", "--shard-size", "1G")
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["model.safetensors"]
    np.testing.assert_equal(load_file(tmp_path / "copy/model.safetensors"), TENSORS)


def test_a_split_gguf_with_a_long_header(cli, hub, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=2)
    writer.add_token_list([f"token {i}" for i in range(200_000)])
    for name, tensor in TENSORS.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    hub.files = {f"a b/{path.name}": path.read_bytes() for path in tmp_path.glob("*.gguf")}
    for start in (ID, hub.store_url):
        hub.requests.clear()
        np.testing.assert_array_equal(fetched(cli, f"{start}/a b/m-00001-of-00003.gguf"), TENSORS["h.3.weight"])
        assert len(hub.requests) < 40


@pytest.mark.parametrize("where", ["hub", "server"])
def test_versions_never_mix_and_damage_is_fetched_again(cli, single, tmp_path, where):
    address = ID if where == "hub" else single.store_url + "/model.safetensors"
    fetched(cli, address)
    single.files["model.safetensors"] = save({name: -tensor for name, tensor in TENSORS.items()})
    np.testing.assert_array_equal(fetched(cli, address), -TENSORS["h.3.weight"])
    for block in (tmp_path / "cache/tensorloupe/blocks").glob("*/*"):
        block.write_bytes(bytes(2) + block.read_bytes()[2:])
    np.testing.assert_array_equal(fetched(cli, address), -TENSORS["h.3.weight"])


def test_the_cache_keeps_its_bound(cli, single, tmp_path):
    cli("convert", ID, "-o", "all.safetensors", env={"TENSORLOUPE_CACHE_SIZE": "1M"})
    np.testing.assert_equal(load_file(tmp_path / "all.safetensors"), TENSORS)
    assert 0 < sum(each.stat().st_size for each in tmp_path.glob("cache/tensorloupe/blocks/*/*")) <= 1 << 20
    assert (tmp_path / "cache/tensorloupe").stat().st_mode & 0o077 == 0


def test_the_hubs_cache_and_offline(cli, single, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1"}
    assert "HF_HUB_OFFLINE" in cli.error("list", ID, env=offline)
    fetched(cli, ID)
    single.requests.clear()
    np.testing.assert_array_equal(fetched(cli, ID, env=offline), TENSORS["h.3.weight"])
    assert "HF_HUB_OFFLINE" in cli.error("stats", ID, env=offline)
    assert single.requests == []
    snapshot = tmp_path / "cache/huggingface/hub/models--owner--model/snapshots" / single.commit
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(single.files["model.safetensors"])
    sent = single.bytes_sent
    np.testing.assert_array_equal(fetched(cli, ID, "h.5.weight"), TENSORS["h.5.weight"])
    assert single.bytes_sent == sent


def test_the_token_goes_to_the_hub_alone(cli, single, tmp_path):
    single.token = "hf_secret"
    assert "gated" in cli.error("list", ID)
    assert "hf_wrong" not in cli.error("list", ID, env={"HF_TOKEN": "hf_wrong"})
    fetched(cli, ID, env={"HF_TOKEN": "hf_secret"})
    (tmp_path / "cache/huggingface").mkdir()
    (tmp_path / "cache/huggingface/token").write_text("hf_secret\n")
    fetched(cli, ID, "h.1.weight")
    fetched(cli, single.store_url + "/model.safetensors")
    assert {token for is_store, _, token in single.requests if is_store} == {None}
    assert not any(b"hf_secret" in f.read_bytes() for f in tmp_path.glob("cache/tensorloupe/**/*") if f.is_file())


def test_a_proxy_is_used(cli, single):
    cli("list", "http://models.invalid/model.safetensors", env={"http_proxy": single.store_url})
    assert {urllib.parse.urlsplit(path).netloc for _, path, _ in single.requests} == {"models.invalid"}


@pytest.mark.parametrize("fault", [429, 503, "drop", "hang up", "expire"])
def test_what_may_pass_is_tried_again(cli, single, fault):
    single.faults = [None, None, fault, None, fault]
    cli("convert", ID, "-o", "all.safetensors")
    np.testing.assert_equal(load_file(cli.folder / "all.safetensors"), TENSORS)
    assert single.faults == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (429, "too many requests (429); try again in 900 seconds"),
        ("hang up", "keeps dropping"),
        ("expire", "may have expired"),
        ("ignore range", "ignores range requests"),
        ("shift", "another range"),
    ],
)
def test_what_does_not_pass_is_named(cli, single, fault, cause):
    single.faults, single.retry_after = [fault] * 50, 900
    assert cause in cli.error("list", ID)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("list", "hf://owner/other"), "no such model"),
        (("list", ID + "@v9"), "no such revision"),
        (("list", ID + "/../../x"), "no file or folder"),
        (("list", "hf://"), "write it as"),
        (("list", "STORE/nothing.gguf"), "no such file (404)"),
        (("list", "STORE/"), "name a file"),
        (("list", "http://me:word@127.0.0.1:1/m.gguf"), "password"),
        (("convert", ID, "-o", ID + "/m.safetensors"), "nothing is written to servers"),
        (("watch", ID), "cannot be watched"),
    ],
)
def test_mistakes(cli, single, words, cause):
    assert cause in cli.error(*(word.replace("STORE", single.store_url) for word in words))


def test_a_bare_id_never_downloads_and_names_stay_in_the_cache(cli, single, tmp_path):
    assert ID in cli.error("list", "owner/model")
    assert single.requests == []
    single.files |= {"../../../../escaped": b"", str(tmp_path / "escaped"): b""}
    cli("list", ID)
    assert list(tmp_path.rglob("escaped")) == []


def test_a_large_job_says_how_much_it_fetches(cli, hub):
    hub.files = {"model.safetensors": save({"big": np.ones((3000, 4096), "f4"), "small": noise(4, 4)})}
    assert cli.run("list", ID).stderr == cli.run("stats", ID, "--tensor", "small").stderr == ""
    assert "fetches up to 46.8 MiB" in cli.run("stats", ID).stderr
    assert cli.run("stats", ID).stderr == ""


def test_saving_a_whole_model_is_announced_and_a_glance_is_not(cli, hub):
    hub.files = {"model.safetensors": save({"big": np.ones((3000, 4096), "f4"), "small": noise(4, 4)})}
    assert cli("eval", "big[5, :3]", ID) == "[1, 1, 1]\n"
    assert hub.bytes_sent < 1e6
    assert (
        "fetches up to"
        in cli.run("init", ID, "--tensor", "small", "--init", "constant", "--scale", "0", "-o", "m.safetensors").stderr
    )


def test_errors_name_the_address_and_a_run_has_its_steps(cli, single):
    cli("list", ID)
    assert f"{ID}@{single.commit}/model.safetensors: tensor" in cli.error("stats", ID, env={"HF_HUB_OFFLINE": "1"})
    single.files = {f"checkpoint-{step}/model.safetensors": save({"w": noise(4, 4, seed=step)}) for step in (1, 2)}
    assert len(cli.json("timeline", ID)["steps"]) == 2
