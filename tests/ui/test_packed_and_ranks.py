"""What hovering says of packed weights and of several ranks' chunks."""

import shutil

import numpy as np
from arrays import write_arrays
from weight_files import TORCH_FIXTURES


def test_hovering_shows_code_scale_and_value(launch, tmp_path):
    write_arrays(
        tmp_path / "m.safetensors",
        {"w_blocks": np.full((4, 1, 16), 0x2B, "u1"), "w_scales": np.full((4, 1), 125, "u1")},
    )
    window = launch("m.safetensors")
    window.move(*window.cell(2, 6, (4, 32)))
    assert window.text("hover") == "[2, 6] = -0.375  code 11: scale 0.25 × -1.5"


def test_ranks_have_borders(launch, tmp_path):
    shutil.copytree(TORCH_FIXTURES / "distributed", tmp_path / "dcp")
    window = launch("dcp", "--tensor", "grid")
    window.move(*window.cell(8, 2, (13, 10)))
    assert (window.text("rank borders"), window.text("hover").endswith("[1, 2] of rank 1's chunk")) == ("2", True)
