import random

import numpy as np
import pytest
from arrays import same_bits
from layouts import random_step


def test_random_expressions_read_and_write_as_numpys_do(app, tmp_path):
    source = np.asfortranarray(np.arange(6 * 8 * 10, dtype=np.int32).reshape(6, 8, 10))
    np.save(tmp_path / "in.npy", source)
    dice = random.Random(1)
    for _ in range(150 if app.device == "cpu" else 12):  # Starting CUDA takes a while.
        text, expected = "", source
        for _ in range(dice.randint(1, 4)):
            step, expected = random_step(expected, dice)
            text += step
        app("convert", "in.npy", "--view", text, "-o", "out.npy")
        assert same_bits(np.load(tmp_path / "out.npy"), expected), text

        app("init", "in.npy", "--view", text, "--init", "arange", "--scale", "-1", "-o", "out.npy")
        edited = source.flatten()
        edited[expected.ravel()] = -np.arange(expected.size)
        assert same_bits(np.load(tmp_path / "out.npy"), edited.reshape(source.shape)), text


def test_list_gives_a_views_strides(cli, tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((4, 64, 5)))
    [tensor] = cli.json("list", "in.npy", "--view", "[()][2:3, 0:64:2, ::-1].squeeze().transpose(-2, -1)")["tensors"]
    assert (tensor["shape"], tensor["strides"]) == ([5, 32], [-1, 10])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[4]", "index 4 is out of range for an axis of size 4"),
        ("[0, 0, 0]", "3 indices are too many"),
        ("[::0]", "step cannot be zero"),
        ("[1:2", "expected , or ] at the end"),
        ("[99999999999999999999]", "not a whole number in range"),
        (".reshape(7, -1)", "cannot reshape 4×6 (24 elements)"),
        (".reshape(-1, -1)", "only one size"),
        (".permute(0, 0)", "each axis"),
        (".transpose(0, 1)", "write .T"),
        (".sum()", "cannot apply .sum()"),
    ],
)
def test_a_bad_expression_is_explained(cli, tmp_path, text, cause):
    np.save(tmp_path / "in.npy", np.zeros((4, 6)))
    assert cause in cli.error("stats", "in.npy", "--view", text)
