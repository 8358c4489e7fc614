import ml_dtypes
import numpy as np
import pytest
from packing import configure, packed
from safetensors.numpy import save_file
from weight_files import TORCH_FIXTURES, assert_same, listing, values_read

DICE = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("suffix", "grid", "block", "stated"),
    [
        ("_scale", (), (200, 300), False),
        ("_scale", (200,), (1, 300), False),
        ("_scale", (200, 1), (1, 300), False),
        ("_scale_inv", (2, 3), (128, 128), False),
        ("_scale_inv", (2, 3), (100, 100), True),
        ("_scale", (200, 10), (1, 32), False),
    ],
)
def test_fp8_scales(app, tmp_path, suffix, grid, block, stated):
    codes = DICE.normal(size=(200, 300)).astype(ml_dtypes.float8_e4m3fn)
    scales = np.asarray(DICE.uniform(1, 2, grid), np.float32)
    save_file({"a.weight": codes, "a.weight" + suffix: scales}, tmp_path / "a.safetensors")
    if stated:
        configure(tmp_path, weight_block_size=block)
    spread = np.kron(scales.reshape(-(-200 // block[0]), -1), np.ones(block, np.float32))[:200, :300]
    assert_same(values_read(app, "a.safetensors", "--decode"), {"a.weight": codes.astype(np.float32) * spread})


@pytest.mark.parametrize("bits", [2, 3, 4, 8])
@pytest.mark.parametrize("variant", ["gptq", "gptq_v2", "shuffled"])
def test_gptq(app, tmp_path, bits, variant):
    codes, zeros = DICE.integers(0, 2**bits, (32, 160)), DICE.integers(0, 2**bits, (3, 32))
    scales, groups = DICE.uniform(size=(3, 32)).astype(np.float16), np.arange(160, dtype=np.int32) // 64
    stored_zeros = zeros if variant == "gptq_v2" else (zeros - 1) % 2**bits
    tensors = {"a.qweight": packed(codes, bits).T.copy(), "a.qzeros": packed(stored_zeros, bits), "a.scales": scales}
    if variant == "shuffled":
        tensors["a.g_idx"] = groups = DICE.permutation(groups)
    else:
        configure(tmp_path, quant_method="gptq", checkpoint_format=variant)
    save_file(tensors, tmp_path / "a.safetensors")
    wanted = (codes - zeros[groups].T) * scales[groups].T.astype(np.float64)
    assert_same(values_read(app, "a.safetensors", "--decode"), {"a.weight": wanted})


def test_awq(app, tmp_path):
    codes, zeros = DICE.integers(0, 16, (64, 24)), DICE.integers(0, 16, (2, 24))
    scales = DICE.uniform(size=(2, 24)).astype(np.float16)
    order = (np.arange(0, 24, 8)[:, None] + [0, 2, 4, 6, 1, 3, 5, 7]).ravel()
    tensors = {"a.qweight": packed(codes[:, order], 4), "a.qzeros": packed(zeros[:, order], 4), "a.scales": scales}
    save_file(tensors, tmp_path / "a.safetensors")
    wanted = (codes - zeros.repeat(32, 0)) * scales.repeat(32, 0).astype(np.float64)
    assert_same(values_read(app, "a.safetensors", "--decode"), {"a.weight": wanted.T})
    configure(tmp_path, quant_method="awq", version="GEMV")
    assert "not decoded (awq, gemv): its config does not give 4 bits" in app.run("stats", "a.safetensors").stderr


def test_bitsandbytes_decodes_as_it_does_itself(app):
    with np.load(TORCH_FIXTURES / "bitsandbytes.npz") as wanted:
        assert_same(values_read(app, TORCH_FIXTURES / "bitsandbytes.safetensors", "--decode"), dict(wanted))


def test_a_list_has_the_stored_tensors_and_says_so(cli):
    path = TORCH_FIXTURES / "bitsandbytes.safetensors"
    stored, decoded = listing(cli, path)["nf4.weight"], listing(cli, path, "--decode")["nf4.weight"]
    assert (stored["dtype"], stored["label"]) == ("u8", "stored: bitsandbytes, nf4, blocks of 64")
    assert (decoded["shape"], decoded["label"]) == ([5, 64], "decoded: bitsandbytes, nf4, blocks of 64")
    assert "--decode gives their values" in cli.run("list", path).stderr


def test_both_config_files_count_and_leaving_them_behind_is_noted(cli, tmp_path):
    words = np.zeros((1, 8), np.int32)
    tensors = {"a.qweight": words, "a.qzeros": words[:, :1], "a.scales": np.ones((1, 8), np.float16)}
    save_file(tensors, tmp_path / "a.safetensors")
    configure(tmp_path, quant_method="gptq")
    (tmp_path / "quantize_config.json").write_text('{"checkpoint_format": "gptq_v2"}')
    assert_same(values_read(cli, "a.safetensors", "--decode"), {"a.weight": np.zeros((8, 8))})
    (tmp_path / "elsewhere").mkdir()
    assert "config.json" in cli.run("convert", "a.safetensors", "-o", "elsewhere/a.safetensors").stderr
    assert_same(values_read(cli, "elsewhere/a.safetensors", "--decode"), {"a.weight": np.zeros((8, 8))})
