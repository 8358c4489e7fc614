"""Findings name the tokens of an embedding's rows."""

import json

import numpy as np
import pytest
from models import TOKENS, noise, save_tokenizer
from safetensors.numpy import save_file
from weight_files import write_gguf


def broken_embedding():
    embedding = noise(len(TOKENS) + 8, 24)
    embedding[[1, 4, 5, 6, 7], 3] = np.nan
    return embedding


def nan_message(cli, *words):
    findings = json.loads(cli.run("check", *words, "--json").stdout)["findings"]
    return next(finding["message"] for finding in findings if finding["kind"] == "nan")


NAMED = "The tokens are “ king”, “\\n”, “中”, “\\xe2” and “NaN”."


def test_from_a_tokenizer(cli, tmp_path):
    save_file({"wte.weight": broken_embedding()}, tmp_path / "model.safetensors")
    save_tokenizer(tmp_path)
    assert nan_message(cli, "model.safetensors").endswith(NAMED)
    assert "token" not in nan_message(cli, "model.safetensors", "--view", "[::-1]")


def test_from_a_gguf(cli, tmp_path):
    def prepare(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_token_list(TOKENS)

    write_gguf(tmp_path / "m.gguf", {"token_embd.weight": broken_embedding()}, prepare)
    assert nan_message(cli, "m.gguf").endswith(NAMED)


def test_from_a_unigram_model_with_added_tokens(cli, tmp_path):
    save_file({"shared.weight": broken_embedding()}, tmp_path / "model.safetensors")
    tokenizer = {
        "model": {"vocab": [[f"▁t{i}", -1.0] for i in range(40)]},
        "added_tokens": [{"id": 7, "content": "<pad>"}],
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert nan_message(cli, "model.safetensors").endswith("“ t1”, “ t4”, “ t5”, “ t6” and “<pad>”.")


@pytest.mark.parametrize(
    "text",
    ["{", '{"model": {"vocab": {"a": 99999999999}}}', '{"model": {"vocab": [1]}}', '{"model": {"vocab": {"a": 0}}}'],
)
def test_a_broken_or_foreign_tokenizer_names_nothing(cli, tmp_path, text):
    save_file({"wte.weight": broken_embedding()}, tmp_path / "model.safetensors")
    (tmp_path / "tokenizer.json").write_text(text)
    assert "token" not in nan_message(cli, "model.safetensors")
