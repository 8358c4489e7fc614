import json

import numpy as np
import pytest
from arrays import initialized, pcg32_floats, same_bits
from networks import CONFIG, COUNT, SHAPES, cut, read, trainer, write

DIMS = ("--input-dims", 2, "--output-dims", 3)
FLAGS = ("--config", "net.json", *DIMS)


def edited(document, parameters):
    """The EMA weights follow wherever the parameters have changed."""
    state = document["optimizer"]
    before, after, ema = (
        np.frombuffer(b, "u2") for b in (document["params_binary"], parameters, state["weights_ema_binary"])
    )
    followed = np.where(before == after, ema, after).tobytes()
    return document | {"params_binary": parameters, "optimizer": state | {"weights_ema_binary": followed}}


@pytest.fixture(autouse=True)
def _config(tmp_path):
    (tmp_path / "net.json").write_text("// Comments are usual in these.\n" + json.dumps(CONFIG))


def shapes(app, *words):
    return [(tensor["name"], tuple(tensor["shape"])) for tensor in app.json("list", *words)["tensors"]]


@pytest.mark.parametrize("name", ["in.json", "in.msgpack"])
def test_layers_and_optimizer_state_are_cut(app, tmp_path, name):
    document = trainer(optimizer=True)
    write(tmp_path / name, document)
    assert shapes(app, name, *FLAGS)[:9] == list(SHAPES.items())
    assert app.json("list", name)["metadata"] == {"optimizer.nested.current_step": "300"}
    app("convert", name, *FLAGS, "-o", "out.npz")
    state = document["optimizer"]
    expected = cut(document["params_binary"])
    for prefix, blob, dtype in [
        ("optimizer.weights_ema", state["weights_ema_binary"], "f2"),
        ("optimizer.nested.first_moments", state["nested"]["first_moments_binary"], "f4"),
        ("optimizer.nested.param_steps", state["nested"]["param_steps_binary"], "u4"),
    ]:
        expected |= {f"{prefix}.{layer}": values for layer, values in cut(blob, dtype).items()}
    found = np.load(tmp_path / "out.npz")
    assert set(found) == set(expected)
    assert all(same_bits(found[key], expected[key]) for key in expected)


@pytest.mark.parametrize("name", ["in.json", "in.msgpack"])
def test_an_edit_changes_its_layers_and_nothing_else(app, tmp_path, name):
    document = trainer(optimizer=True)
    write(tmp_path / name, document)
    app(
        "init",
        name,
        *FLAGS,
        "--tensor",
        "mlp_[io]*",
        "--view",
        "[:, 2:4]",
        "--init",
        "constant",
        "--scale",
        7,
        "-o",
        name,
    )
    layers = {key: values.copy() for key, values in cut(document["params_binary"]).items()}
    layers["mlp_input"][:, 2:4] = layers["mlp_output"][:, 2:4] = 7
    assert read(tmp_path / name) == edited(document, b"".join(map(np.ndarray.tobytes, layers.values())))

    app("init", name, "--init", "constant", "--scale", 0, "-o", name)
    assert read(tmp_path / name) == edited(document, bytes(2 * COUNT))
    app("init", name, "--tensor", "*moments", "--init", "constant", "--scale", 0, "-o", name)
    assert read(tmp_path / name)["optimizer"]["nested"]["first_moments_binary"] == bytes(4 * COUNT)


def test_a_new_type_reaches_only_the_state_that_has_the_parameters_type(cli, tmp_path):
    document = trainer(optimizer=True)
    write(tmp_path / "in.msgpack", document)
    cli("convert", "in.msgpack", "--format", "tcnn", "--dtype", "f32", "-o", "out.msgpack")
    saved, old = read(tmp_path / "out.msgpack"), document["optimizer"]
    assert saved["params_type"] == "float"
    wide_average = np.frombuffer(old["weights_ema_binary"], "f2").astype("f4").tobytes()
    assert saved["optimizer"] == old | {"weights_ema_binary": wide_average}


def test_layers_come_back_in_order_from_another_format(cli, tmp_path):
    document = trainer(optimizer=True)
    write(tmp_path / "in.msgpack", document)
    cli("convert", "in.msgpack", *FLAGS, "-o", "layers.safetensors")
    assert "left out" in cli.run("convert", "layers.safetensors", "--format", "tcnn", "-o", "back.msgpack").stderr
    assert read(tmp_path / "back.msgpack") == trainer()


@pytest.mark.parametrize("activation", ["ReLU", "Sine"])
def test_a_whole_network_starts_as_in_trainer(app, tmp_path, activation):
    config = CONFIG | {"network": CONFIG["network"] | {"activation": activation}}
    write(tmp_path / "in.msgpack", trainer() | {"params_type": "float", "params_binary": bytes(4 * COUNT)} | config)
    app("init", "in.msgpack", *DIMS, "--init", "trainer", "--seed", 42, "-o", "out.msgpack")
    found = np.frombuffer(read(tmp_path / "out.msgpack")["params_binary"], "f4")

    seed, expected = 3788537066, []  # What std::seed_seq makes of 42.
    for number, shape in enumerate(list(SHAPES.values())[:3]):
        kind = "xavier" if activation == "ReLU" else "siren" if number else "siren_first"
        expected += initialized(kind, shape, seed, skip=len(expected)).ravel().tolist()
    k, threads = np.arange(COUNT - len(expected)), 1408
    draws = pcg32_floats(seed, len(expected) + 4 * threads)[len(expected) + 4 * (k % threads) + k // threads]
    bound = float(np.float32(1e-4))
    fused = draws.astype("f8") * 2 * bound - bound
    assert same_bits(found, np.float32([*expected, *fused]))


def grid(**settings):
    return {"otype": "HashGrid"} | settings


SMALL = {"n_neurons": 16, "n_hidden_layers": 1}
TINY_GRID = grid(n_levels=2, n_features_per_level=8, base_resolution=2, n_dims_to_encode=2)


@pytest.mark.parametrize(
    ("config", "inputs", "expected"),
    [
        ({"encoding": grid()}, 3, {"grid_level_0": (4096, 2), "": 14_229_504}),
        ({"encoding": grid(log2_hashmap_size=15, per_level_scale=1.5)}, 2, {"grid_level_3": (2920, 2), "": 708_368}),
        ({"encoding": grid(per_level_scale=1.38191283)}, 3, {"grid_level_1": (12168, 2), "": 12_196_240}),
        (
            {"encoding": {"otype": "TiledGrid", "n_features": 6, "base_resolution": 5}},
            2,
            {"grid_level_2": (25, 2), "": 150},
        ),
        ({"encoding": {"otype": "DenseGrid", "n_levels": 2}}, 2, {"grid_level_1": (65536, 2), "": 131_584}),
        ({"encoding": {"otype": "Frequency"}, "network": SMALL}, 3, {"mlp_input": (16, 80), "": 1536}),
        ({"encoding": {"otype": "NRC"}, "network": SMALL}, 17, {"mlp_input": (16, 80), "": 1536}),
        ({"network": {"n_hidden_layers": 0}}, 2, {"mlp_output": (16, 32), "": 512}),
        ({"network": SMALL}, 3, {"mlp_input": (16, 16), "": 512}),
        ({"encoding": {"otype": "Identity"}, "network": SMALL}, 3, {"mlp_output": (8, 16), "": 256}),
        (
            {
                "encoding": {"otype": "Composite", "nested": [{"otype": "Identity"}, TINY_GRID, TINY_GRID]},
                "network": SMALL,
            },
            5,
            {"mlp_input": (16, 48), "grid2_level_1": (16, 8), "": 1024 + 2 * 192},
        ),
    ],
)
def test_configs_give_these_shapes(cli, tmp_path, config, inputs, expected):
    count = expected[""]
    write(tmp_path / "in.msgpack", {"n_params": count, "params_binary": bytes(2 * count), "config": config})
    found = dict(shapes(cli, "in.msgpack", "--input-dims", inputs, "--output-dims", 3)) | {"": count}
    assert {name: found.get(name) for name in expected} == expected


def test_where_the_config_comes_from(cli, tmp_path):
    write(tmp_path / "in.msgpack", trainer())
    assert "need a config" in cli.error("list", "in.msgpack", *DIMS)
    assert shapes(cli, "in.msgpack", "--config", "net.json") == list(SHAPES.items())

    write(tmp_path / "in.config.json", CONFIG)
    assert shapes(cli, "in.msgpack") == [("params", (COUNT,))]
    assert "found in.config.json" in cli.run("list", "in.msgpack").stderr
    assert shapes(cli, "in.msgpack", *DIMS) == list(SHAPES.items())
    write(tmp_path / "in.config.json", CONFIG | {"n_input_dims": 2, "n_output_dims": 3})
    assert shapes(cli, "in.msgpack") == list(SHAPES.items())
    assert shapes(cli, "in.msgpack", "--flat") == [("params", (COUNT,))]

    write(tmp_path / "in.config.json", CONFIG | {"n_input_dims": 3})
    assert "left the parameters flat" in cli.run("list", "in.msgpack").stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"network": {"n_neurons": 32, "n_hidden_layers": 2}}, "describes 7584 parameters, but the file holds 11680"),
        ({"network": {"n_hidden_layers": 10**9}}, "n_hidden_layers"),
        ({"network": {"otype": "ResNet"}}, "unknown network"),
        ({"network": []}, "must be an object"),
        ({"encoding": grid(per_level_scale=-1)}, "per_level_scale"),
        ({"encoding": grid(per_level_scale=1e20, type="Dense", n_levels=128)}, "but the file holds"),
        ({"encoding": {"otype": "SphericalHarmonics"}}, "3 dimensions, not 2"),
        ({"encoding": {"otype": "Composite", "nested": [{}, {}]}}, "only one nested"),
        ({"encoding": {"otype": "Composite", "nested": [7]}}, "must be an object"),
    ],
)
def test_a_config_that_does_not_fit_says_why(cli, tmp_path, change, words):
    write(tmp_path / "in.msgpack", trainer())
    write(tmp_path / "net.json", CONFIG | change)
    assert words in cli.error("list", "in.msgpack", *FLAGS)


def test_flags_that_do_not_apply(cli, tmp_path):
    write(tmp_path / "in.msgpack", trainer())
    np.save(tmp_path / "in.npy", np.zeros(3))
    assert "apply only to" in cli.error("list", "in.npy", *FLAGS)
    assert "cut into layers" in cli.error("init", "in.msgpack", "--init", "trainer", "-o", "out.json")
    assert "32 bits" in cli.error("init", "in.msgpack", *FLAGS, "--init", "trainer", "--seed", 2**32, "-o", "out.json")
    assert "instant-ngp snapshot" in cli.error("convert", "in.msgpack", "-o", "out.ingp")


@pytest.mark.parametrize(
    "reading", ["--as-shape=64x16", "--as-shape=-1x16 --as-layout=col", "--as-dtype=f32 --as-shape=-1x2"]
)
def test_an_edit_through_a_reinterpretation_changes_only_its_bytes(cli, tmp_path, reading):
    document = trainer(optimizer=True)
    write(tmp_path / "in.msgpack", document)
    edit = ("--view", "[0, 0]", "--init", "constant", "--scale", 0)
    cli("init", "in.msgpack", *reading.split(), *edit, "-o", "in.msgpack")
    size = 4 if "f32" in reading else 2
    assert read(tmp_path / "in.msgpack") == edited(document, bytes(size) + document["params_binary"][size:])


@pytest.mark.parametrize(
    "options",
    ["", "--format=tcnn --view=[:8]", "--format=tcnn --as-shape=-1x16 --as-layout=col", "--tensor=*ema --format=tcnn"],
)
def test_convert_does_not_spoil_its_own_source(cli, tmp_path, options):
    write(tmp_path / "in.msgpack", trainer(optimizer=True))
    assert "cannot save over" in cli.error("convert", "in.msgpack", *options.split(), "-o", "in.msgpack")
