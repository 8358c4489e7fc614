import numpy as np
import pytest
from PIL import Image

NAN, PLUS, MINUS = (255, 0, 255), (0, 255, 0), (130, 70, 255)


def render(app, array, *options):
    np.save(app.folder / "in.npy", array)
    app("render", "in.npy", "-o", "out.png", *options)
    image = Image.open(app.folder / "out.png")
    assert image.mode == "RGB"
    return np.asarray(image).astype(int)


def where(picture, color):
    return np.argwhere((picture == color).all(-1)).tolist()


def gray_fraction(picture):
    """The gray map is even in Oklab, whose lightness for gray is the cube root of the light."""
    level = picture[..., 1] / 255
    return np.cbrt(np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4))


SUMMARIES = {
    "mean": lambda blocks: blocks.mean(-1),
    "rms": lambda blocks: np.sqrt((blocks**2).mean(-1)),
    "min": lambda blocks: blocks.min(-1),
    "max": lambda blocks: blocks.max(-1),
    "extreme": lambda blocks: np.take_along_axis(blocks, abs(blocks).argmax(-1)[..., None], -1)[..., 0],
}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_each_pixel_summarizes_its_block(app, summary):
    array = np.random.default_rng(0).uniform(-1, 1, (90, 60))
    options = ["--bare", "--size", "30x20", "--colormap", "gray", "--range", "-2:1", "--summary", summary]
    picture = render(app, array, "--view", "[::-1].T", *options)
    blocks = array[::-1].T.reshape(20, 3, 30, 3).transpose(0, 2, 1, 3).reshape(20, 30, 9)
    np.testing.assert_allclose(gray_fraction(picture) * 3 - 2, SUMMARIES[summary](blocks), atol=0.012)


@pytest.mark.parametrize("summary", ["extreme", "mean"])
def test_one_non_finite_value_shows_at_any_size(app, summary):
    array = np.random.default_rng(1).normal(size=(1999, 1501)).astype(np.float32)
    array[1998, 1500], array[0, 700], array[1000, 0] = np.nan, np.inf, -np.inf
    for width, height in (7, 5), (640, 480):
        picture = render(app, array, "--bare", "--size", f"{width}x{height}", "--summary", summary)
        assert where(picture, NAN) == [[height - 1, width - 1]]
        assert where(picture, PLUS) == [[0, 700 * width // 1501]]
        assert where(picture, MINUS) == [[1000 * height // 1999, 0]]


def test_by_default_structure_and_a_spike_both_show(app):
    array = np.random.default_rng(2).normal(size=(2000, 2000)).astype(np.float32)
    array[:, 500:600] *= 2
    array[1234, 1500] = 100
    ink = 255 - render(app, array, "--bare", "--size", "100x100").mean(-1)
    assert np.unravel_index(ink.argmax(), ink.shape) == (61, 75)
    assert ink[:, 25:30].mean() > 2 * ink[:, :25].mean()


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e300), (0, 1e-300), (1e12, 1e-1)])
def test_f64_beyond_f32_looks_like_any_ramp(app, offset, scale):
    ramp = np.arange(1, 65, dtype=np.float64).reshape(8, 8)
    options = ["--bare", "--size", "16x16", "--range", "minmax"]
    assert abs(render(app, offset + scale * ramp, *options) - render(app, ramp, *options)).max() <= 1


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (1, 1), (6, 3, 3, 3), (2, 50, 60)])
def test_any_rank_makes_a_figure_with_every_element(cli, shape):
    array = np.ones(shape)
    array.flat[-1:] = np.nan
    picture = render(cli, array, "--size", "640x480")
    assert picture.shape == (480, 640, 3)
    assert bool(where(picture, NAN)) == (array.size > 0)
    assert (picture[:40] < 100).any(), "the title is missing"


def test_the_terminal_picture(cli, tmp_path):
    np.save(tmp_path / "in.npy", np.float32([[0, 1], [np.nan, 0]]))
    assert "38;2;255;0;255" in cli("show", "in.npy")
    assert cli("show", "in.npy", env={"NO_COLOR": "1"}).splitlines()[1:9] == ["    @@@@"] * 4 + ["NNNN    "] * 4


@pytest.mark.parametrize(
    "options", ["--size 0x5", "--size 20x20", "--range 3:1", "--range sigma:x", "--colormap jet", "--summary median"]
)
def test_bad_options_are_refused(cli, tmp_path, options):
    np.save(tmp_path / "in.npy", np.eye(2))
    assert options.split()[1].replace("20x20", "20×20") in cli.error(
        "render", "in.npy", "-o", "out.png", *options.split()
    )
    assert not (tmp_path / "out.png").exists()


def test_by_default_plain_noise_is_not_saturated(cli):
    array = np.random.default_rng(3).uniform(-1, 1, (1000, 1000))
    picture = render(cli, array, "--bare", "--size", "50x50")
    assert 150 < picture.mean(-1).min() < picture.mean(-1).max() < 235


def test_symlog_brings_out_small_values_when_zoomed_out(cli):
    array = np.random.default_rng(4).normal(size=(1000, 1000))
    array[:100] /= 10
    ink = 255 - render(cli, array, "--bare", "--size", "50x50", "--symlog").mean(-1)
    assert ink[:5].mean() > 0.4 * ink[5:].mean()


def test_a_tensor_with_no_finite_value_gets_no_range(cli):
    np.save(cli.folder / "w.npy", np.full((4, 4), np.nan))
    assert cli("show", "w.npy", env={"NO_COLOR": "1"}).splitlines()[-1].startswith("no finite values   16 NaN")
