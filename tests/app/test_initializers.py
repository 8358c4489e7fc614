import numpy as np
import pytest
from arrays import GAINS, initialized, pcg32_floats, same_bits


def new(app, *options):
    app("new", *options, "-o", "new.npy")
    return np.load(app.folder / "new.npy")


def test_bits_that_tiny_cuda_nn_gives(app):
    first = new(app, "--shape", "64x32", "--init", "xavier")[0, :4]
    assert first.view(np.uint32).tolist() == [0xBE3460C0, 0xBC6D53C0, 0xBE26EB7C, 0xBE3DE448]
    # Its Trainer derives this seed from 1337. A fused multiply-add would end the last two in 2c and b8.
    first = new(app, "--shape", "64x64", "--init", "xavier", "--seed", 2150097757)[0, :4]
    assert first.view(np.uint32).tolist() == [0xBE2B0FB9, 0x3E36655B, 0x3CE75630, 0x3E0C7AB9]


@pytest.mark.parametrize("name", GAINS)
def test_parallel_draws_equal_a_serial_model(app, name):
    seed = 2**63 + 5
    actual = new(app, "--shape", "701x450", "--init", name, "--seed", seed, "--scale", 1.3, "--layout", "col")
    assert same_bits(actual, initialized(name, (701, 450), seed, 1.3, "F"))
    actual = new(app, "--shape", "6x5x3x3", "--init", name, "--dtype", "f16")
    assert same_bits(actual, initialized(name, (6, 5, 3, 3), 1337).astype(np.float16))


def test_uniform_and_its_rounding_to_integers(app):
    low, high = np.float32(-200.3), np.float32(150)
    expected = low + pcg32_floats(1337, 500) * (high - low)
    options = ["--shape", "500", "--init", "uniform", "--low", "-200.3", "--high", "150"]
    assert same_bits(new(app, *options), expected)
    assert same_bits(new(app, *options, "--dtype", "i8"), np.rint(expected).clip(-128, 127).astype(np.int8))


def test_patterns(app):
    assert same_bits(
        new(app, "--shape", "3x4", "--init", "arange", "--layout", "col"), np.arange(12, dtype=np.float32).reshape(3, 4)
    )
    assert same_bits(new(app, "--shape", "3x4", "--init", "diagonal", "--scale", 2), 2 * np.eye(3, 4, dtype=np.float32))
    assert same_bits(
        new(app, "--shape", "scalar", "--init", "constant", "--scale", 0.1, "--dtype", "f64"), np.array(0.1)
    )


def test_normal_has_normal_quantiles(app):
    values = new(app, "--shape", "1000x1000", "--init", "normal", "--scale", 2)
    quantiles = np.quantile(values, [0.00135, 0.158655, 0.5, 0.97725])
    np.testing.assert_allclose(quantiles, [-6, -2, 0, 4], atol=0.04)
    assert abs(np.corrcoef(values.flat[1:], values.flat[:-1])[0, 1]) < 0.004


def test_one_generator_runs_on_and_other_tensors_stay(app, tmp_path):
    arrays = {name: np.full((8, 6), 9, np.float32) for name in ("w10", "w2", "bias")}
    np.savez(tmp_path / "in.npz", **arrays)
    app("init", "in.npz", "--tensor", "w*", "--view", "[1:7:2].T", "--init", "siren", "--seed", 3, "-o", "out.npz")
    arrays["w2"][1:7:2].T[:] = initialized("siren", (6, 3), 3, order="F")
    arrays["w10"][1:7:2].T[:] = initialized("siren", (6, 3), 3, order="F", skip=18)
    assert all(same_bits(np.load(tmp_path / "out.npz")[name], array) for name, array in arrays.items())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shape 2x2 --init glorot", "choose from uniform, xavier"),
        ("--shape 2x --init normal", "not a shape"),
        ("--shape 9999999999x9999999999 --init normal", "too large"),
        ("--shape 9999999x9999999 --init normal", "but the disk has"),
        ("--shape 9999999x9999999 --init normal --layout col", "but the disk has"),
        ("--shape 2 --init diagonal", "needs a matrix"),
        ("--shape 2 --init uniform --low 2 --high 1", "above high"),
        ("--shape 2 --init normal --low 2", "only to uniform"),
        ("--shape 2 --init normal --scale nan", "beyond"),
        ("--shape 2 --init normal --seed -1", "--seed"),
        ("--shape 2 --init normal --dtype bf16", "NumPy does not have"),
    ],
)
def test_bad_options_write_nothing(cli, tmp_path, options, cause):
    assert cause in cli.error("new", *options.split(), "-o", "out.npy")
    assert not list(tmp_path.iterdir())
