import numpy as np
import pytest
from arrays import NUMPY_TYPES, TYPES, any_bits, packed, same_bits, write_typed
from networks import read, write


def read_as(app, path, *options):
    app("convert", path, "-o", "out.npy", *options)
    return np.load(app.folder / "out.npy")


def random_case(random, data):
    name = random.choice([name for name in NUMPY_TYPES if name != "bool"])
    size = np.dtype(TYPES[name][0]).itemsize
    shape, offset = random.integers(1, 6, random.integers(2, 4)), 1000 + random.integers(0, 9)
    options = [f"--as-dtype={name}", f"--as-shape={'x'.join(map(str, shape))}", f"--as-offset={offset}"]
    if random.integers(2):
        strides = random.integers(-9, 10, len(shape))
        return [*options, f"--as-strides={','.join(map(str, strides))}"], np.ndarray(
            shape, TYPES[name][0], data, offset, strides * size
        )
    column_major = random.integers(2)
    lines = shape[::-1] if column_major else shape
    pitch = lines[-1] * size + random.integers(0, 9)
    array = np.ndarray(lines, TYPES[name][0], data, offset, [pitch * lines[1], pitch, size][-len(shape) :])
    return [
        *options,
        f"--as-pitch={pitch}",
        "--as-layout=" + ("col" if column_major else "row"),
    ], array.T if column_major else array


@pytest.mark.parametrize("source", ["data.bin", "data.json", "data.npy"])
def test_random_readings_agree_with_numpy(app, tmp_path, source):
    random = np.random.default_rng(len(source))
    data = b"{" + random.bytes(2999)
    (tmp_path / "data.bin").write_bytes(data)
    write(tmp_path / "data.json", data)
    np.save(tmp_path / "data.npy", np.frombuffer(data, "f4").reshape(25, 30))
    for _ in range(25 if app.device == "cpu" else 8):
        options, expected = random_case(random, data)
        assert same_bits(read_as(app, source, *options), expected), options


def test_what_is_left_out_is_worked_out(cli, tmp_path):
    array = np.arange(24, dtype="f4").reshape(4, 6)
    np.save(tmp_path / "a.npy", array)
    np.save(tmp_path / "column.npy", array.T)
    array.tofile(tmp_path / "a.dat")
    assert same_bits(read_as(cli, "a.npy", "--as-dtype", "u16"), array.view("u2"))
    assert same_bits(read_as(cli, "column.npy", "--as-dtype", "u16"), array.view("u2").T)
    assert same_bits(read_as(cli, "a.dat", "--as-dtype", "f32"), array.ravel())
    assert same_bits(
        read_as(cli, "a.dat", "--as-dtype", "f32", "--as-shape", "(-1, 5)"), array.ravel()[:20].reshape(4, 5)
    )
    assert "leaves out 16 of the 96 bytes" in cli.run("list", "a.dat", "--as-dtype", "f32", "--as-shape", "-1x5").stderr
    pitched = ("--as-dtype", "f32", "--as-shape", "-1x4", "--as-pitch", "0x18", "--as-offset", 8)
    assert same_bits(read_as(cli, "a.dat", *pitched), array[:, 2:])
    assert same_bits(read_as(cli, "a.npy", "--raw", *pitched[:-1], 136), array[:, 2:])
    cli("convert", "a.npy", "--view", ".T", "-o", "a.raw")
    assert (tmp_path / "a.raw").read_bytes() == array.T.tobytes()


@pytest.mark.parametrize("name", ["f4_e2m1", "f6_e3m2"])
def test_packed_types_both_ways(app, tmp_path, name):
    array = any_bits(name, (6, 8))
    (tmp_path / "packed.bin").write_bytes(b"\xee" + packed(name, array))
    options = ("--as-dtype", name, "--as-shape", "-1x8", "--as-offset", 1, "--dtype", "f32")
    assert same_bits(read_as(app, "packed.bin", *options), array.astype("f4"))
    write_typed(tmp_path / "packed.safetensors", {name: array})
    assert read_as(app, "packed.safetensors", "--as-dtype", "u8").tobytes() == packed(name, array)


@pytest.mark.parametrize("name", ["buffer.json", "buffer.msgpack"])
def test_an_edited_buffer_keeps_the_bytes_around_its_elements(app, tmp_path, name):
    array = np.arange(20, dtype="f4")
    write(tmp_path / name, array.tobytes())
    reading = ("--as-dtype", "f32", "--as-shape", "3x2", "--as-pitch", 20, "--as-offset", 12)
    app("init", name, *reading, "--init", "constant", "--scale", -1, "-o", name)
    array[3:18].reshape(3, 5)[:, :2] = -1
    assert read(tmp_path / name) == array.tobytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "give --as-dtype"),
        ("--as-dtype=f32 --as-shape=5x5", "reaches to byte 100, but there are only 96"),
        ("--as-offset=97", "beyond the 96 bytes"),
        ("--as-offset=-1", "number of bytes"),
        ("--as-shape=2x8 --as-pitch=7", "less than the 8 that a row takes"),
        ("--as-shape=8 --as-pitch=16", "two axes"),
        ("--as-shape=2x-1 --as-pitch=16", "length of a line"),
        ("--as-shape=-1x-1", "only one"),
        ("--as-shape=2x2 --as-strides=1", "needs 2 strides"),
        ("--as-shape=2x2 --as-strides=-4,1", "before the start"),
        ("--as-shape=2x2 --as-strides=2,1 --as-pitch=2", "no room"),
        ("--as-shape=2x2 --as-strides=9223372036854775807,1", "too large"),
        ("--as-shape=2x2 --as-pitch=9223372036854775807", "too large"),
        ("--as-shape=-1x9223372036854775807", "too large"),
        ("--as-shape=2x2 --as-dtype=f6_e2m3 --as-pitch=2", "cuts through"),
    ],
)
def test_a_reading_that_does_not_fit_says_why(cli, tmp_path, options, words):
    (tmp_path / "a.bin").write_bytes(bytes(96))
    assert words in cli.error("list", "a.bin", *options.split())


def test_nothing_is_lost_by_saving_over_the_source(cli, tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes(96))
    np.save(tmp_path / "a.npy", np.zeros(9))
    for name in ("a.raw", "a.npy"):
        assert "would lose" in cli.error("init", name, "--as-shape", 4, "--init", "arange", "-o", name)
    overlapping = ("--as-shape", "3x3", "--as-strides", "1,1")
    assert "several indices" in cli.error("init", "a.npy", *overlapping, "--init", "arange", "-o", "b.npy")


def test_a_damaged_file_is_never_taken_for_raw_data(cli, tmp_path):
    np.save(tmp_path / "whole.npy", np.zeros(64))
    (tmp_path / "cut.bin").write_bytes((tmp_path / "whole.npy").read_bytes()[:-8])
    assert "unfinished" in cli.error("stats", "cut.bin", "--as-dtype", "f64")
    (tmp_path / "buffer.json").write_text('// A note.\n{"bytes": [0, 0, 0, 0]}')
    assert "not recognized" in cli.error("list", "buffer.json", "--as-dtype", "f32")
