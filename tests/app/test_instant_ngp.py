import gzip
import zlib

import msgpack
import numpy as np
import pytest
from arrays import same_bits
from networks import noise

FUSED = {"otype": "FullyFusedMLP", "n_neurons": 64}
DIRECTIONS = [{"n_dims_to_encode": 3, "otype": "SphericalHarmonics", "degree": 4}, {"otype": "Identity"}]
BASE_NERF = {
    "encoding": {
        "otype": "HashGrid",
        "n_levels": 8,
        "n_features_per_level": 4,
        "log2_hashmap_size": 19,
        "base_resolution": 16,
    },
    "network": FUSED | {"n_hidden_layers": 1},
    "rgb_network": FUSED | {"n_hidden_layers": 2},
    "dir_encoding": {"otype": "Composite", "nested": DIRECTIONS},
    "optimizer": {"otype": "Ema"},
}
SMALL_NERF = BASE_NERF | {"encoding": BASE_NERF["encoding"] | {"log2_hashmap_size": 6}}
SMALL_COUNT = 10_240 + 8 * 64 * 4


def snapshot(config, count, aabb_scale=1, **more):
    state = {"n_params": count, "params_type": "__half", "params_binary": bytes(2 * count), "version": 1, "loss": 0.25}
    return config | {"snapshot": state | {"nerf": {"aabb_scale": aabb_scale, "dataset": {"paths": ["a"]}}} | more}


def shapes(cli, document):
    (cli.folder / "in.msgpack").write_bytes(msgpack.packb(document))
    return {tensor["name"]: tuple(tensor["shape"]) for tensor in cli.json("list", "in.msgpack")["tensors"]}


def morton_index(side):
    z, y, x = np.indices((side,) * 3)
    return sum((axis >> bit & 1) << (3 * bit + place) for place, axis in enumerate((x, y, z)) for bit in range(7))


@pytest.mark.parametrize(("aabb_scale", "grid_count"), [(1, 11_681_792), (4, 12_855_296), (16, 13_041_664)])
def test_the_base_nerf_derives_its_grid(cli, aabb_scale, grid_count):
    found = shapes(cli, snapshot(BASE_NERF, 10_240 + grid_count, aabb_scale))
    assert list(found.items())[:6] == [
        ("density_mlp_input", (64, 32)),
        ("density_mlp_output", (16, 64)),
        ("rgb_mlp_input", (64, 32)),
        ("rgb_mlp_hidden_0", (64, 64)),
        ("rgb_mlp_output", (16, 64)),
        ("grid_level_0", (4096, 4)),
    ]
    assert cli.run("list", "in.msgpack").stderr == ""


def test_what_a_snapshot_does_not_record_is_worked_out(cli):
    assert shapes(cli, snapshot(SMALL_NERF, SMALL_COUNT + 64 * 16))["rgb_mlp_input"] == (64, 48)
    assert "light directions" in cli.run("list", "in.msgpack").stderr

    image = {
        "encoding": {"otype": "HashGrid", "log2_hashmap_size": 15, "base_resolution": 16},
        "network": BASE_NERF["network"],
    }
    found = shapes(cli, snapshot(image, 3072 + 708_368, mode="image"))
    assert [found[f"grid_level_{level}"][0] for level in range(7)] == [256, 576, 1296, 2920, 6568, 14888, 32768]


def test_a_snapshot_that_does_not_fit_still_opens(cli):
    assert shapes(cli, snapshot(SMALL_NERF, 1000)) == {"params": (1000,)}
    assert f"describes {SMALL_COUNT} parameters, but the file holds 1000" in cli.run("list", "in.msgpack").stderr


@pytest.mark.parametrize(
    "compress",
    [gzip.compress, zlib.compress, bytes, lambda data: gzip.compress(data[:99], 0) + gzip.compress(data[99:])],
)
def test_the_density_grid_leaves_morton_order_and_returns_to_it(app, tmp_path, compress):
    stored = noise(2 * 8**3, "f2").reshape(2, -1)
    document = snapshot(SMALL_NERF, SMALL_COUNT, 2, density_grid_size=8, density_grid_binary=stored.tobytes())
    (tmp_path / "in.ingp").write_bytes(compress(msgpack.packb(document)))
    app("convert", "in.ingp", "--tensor", "density_grid", "-o", "grid.npy")
    assert same_bits(np.load(tmp_path / "grid.npy"), stored[:, morton_index(8)])

    app("init", "in.ingp", "--tensor", "density_grid", "--view", "[1, 2, :, 5]", "--init", "arange", "-o", "in.ingp")
    stored[1, morton_index(8)[2, :, 5]] = np.arange(8)
    document["snapshot"]["density_grid_binary"] = stored.tobytes()
    assert msgpack.unpackb(gzip.decompress((tmp_path / "in.ingp").read_bytes())) == document


def test_a_full_size_snapshot_goes_round(app, tmp_path):
    grid = noise(128**3, "f2")
    document = snapshot(SMALL_NERF, SMALL_COUNT, density_grid_binary=grid.tobytes())
    (tmp_path / "in.ingp").write_bytes(gzip.compress(msgpack.packb(document), 1))
    app("convert", "in.ingp", "--tensor", "density_grid", "-o", "grid.npy")
    assert same_bits(np.load(tmp_path / "grid.npy")[0], grid[morton_index(128)])
    app("convert", "in.ingp", "--format", "tcnn", "-o", "out.msgpack")
    assert msgpack.unpackb((tmp_path / "out.msgpack").read_bytes()) == document


def test_damaged_compression_is_named(cli, tmp_path):
    whole = gzip.compress(msgpack.packb(snapshot(SMALL_NERF, SMALL_COUNT)))
    for contents, words in [
        (whole[:-3], "unfinished"),
        (whole[:40], "unfinished"),
        (whole[:-8] + bytes(8), "damaged"),
        (gzip.compress(b"hello"), "neither JSON nor MessagePack"),
    ]:
        (tmp_path / "bad.ingp").write_bytes(contents)
        assert words in cli.error("list", "bad.ingp")
