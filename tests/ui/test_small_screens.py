"""What must stay readable at 1280×720."""

from collections import Counter

import numpy as np
import pytest
from models import noise
from safetensors.numpy import save_file


@pytest.fixture
def small(launch):
    def start(*arguments):
        window = launch(*arguments)
        window.send("windowsize", window.id, 1280, 720)
        return window

    return start


def test_long_names_lose_their_common_ending_first(small, tmp_path):
    stems = ["post_attention_layernorm_a", "post_attention_layernorm_b"]
    save_file({f"{stem}.weight": noise(4, 4) for stem in [*stems, "short"]}, tmp_path / "m.safetensors")
    window = small("m.safetensors")
    for stem in stems:
        assert window.text(f"label {stem}.weight").endswith(stem[-11:] + "…")
    assert window.text("label short.weight") == "short.weight"


def test_dialogs_keep_their_buttons_in_sight_with_larger_text(small):
    window = small()
    window.keys(*["ctrl+equal"] * 4, "ctrl+o")
    assert window.area("Cancel")[3] < 720
    assert window.area("Parent folder")[1] > 100


def test_the_chosen_finding_is_spelled_out_if_it_is_cut_off(small, cli, tmp_path):
    weight = noise(64, 64)
    long_name = "a_name_that_makes_for_a_long_message" * 2
    save_file({long_name: weight, "twin": weight}, tmp_path / "m.safetensors")
    (message,) = [finding["message"] for finding in cli.json("check", "m.safetensors")["findings"]]
    window = small("m.safetensors")
    window.keys("F5")
    assert window.text("finding in full") is None
    window.keys("j")
    assert window.text("finding in full") == message


def test_the_keys_fit_without_scrolling(small):
    window = small()
    window.keys("F1")
    keys = {name: key for name, key in window.frame()["texts"].items() if name.startswith("key ")}
    assert max(window.area(name)[3] for name in [*keys, "Close"]) < 720
    # Escape first puts errors away.
    assert [key for key, count in Counter(keys.values()).items() if count > 1] == ["Escape"]


def test_escape_puts_an_error_away_before_it_clears_the_selection(small, tmp_path):
    np.save(tmp_path / "x.npy", noise(8, 8))
    window = small("x.npy", "missing.npy")
    window.keys("ctrl+a")
    assert "missing.npy" in window.text("error")
    window.keys("Escape")
    assert (window.text("error"), window.text("footer")[:8]) == (None, "Selected")
    window.keys("Escape")
    assert "Selected" not in (window.text("footer") or "")
