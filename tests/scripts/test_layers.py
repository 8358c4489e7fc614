"""Includes point one way, as docs/architecture.md lays out."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FEATURES = [f"ui/features/{folder.name}" for folder in (ROOT / "ui/features").iterdir()]
LAYERS = [
    ["core/include", "core/base"],
    ["core/tensor", "core/compute", "core/store", "core/formats", "core/picture", "core/link", "core/library"],
    ["core/remote"],
    ["core/tasks"],
    ["core/derive"],
    ["core/analysis"],
    ["core/memory", "core/diagram"],
    ["core/document"],
    ["core/viewing"],
    ["core/inspect", "core/runs", "core/learn", "core/live"],
    ["ui/kit", "ui/gl", "ui/web"],
    ["ui/state"],
    ["ui/heatmap"],
    FEATURES,
    ["ui/shell"],
    ["app"],
]
DEPTHS = {folder: depth for depth, folders in enumerate(LAYERS) for folder in folders}


def folder_of(path):
    (folder,) = (folder for folder in DEPTHS if path.startswith(folder + "/"))
    return folder


def may_include(path, header):
    own, other = folder_of(path), folder_of(header)
    return own == other if own in FEATURES and other in FEATURES else DEPTHS[other] <= DEPTHS[own]


def sources():
    return [
        str(path.relative_to(ROOT))
        for top in ("core", "ui", "app")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
    ]


def test_no_include_points_the_wrong_way():
    includes = [
        (path, header)
        for path in sources()
        for header in re.findall(r'#include "((?:core|ui|app)/[^"]+)"', (ROOT / path).read_text())
    ]
    assert len(includes) > 1000
    assert [pair for pair in includes if not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("path", "header"),
    [("core/document/a.cpp", "core/runs/b.h"), ("ui/features/edit/a.cpp", "ui/features/files/b.h")],
)
def test_the_rule_refuses(path, header):
    assert not may_include(path, header)


def test_system_calls_are_in_base_and_no_window_library_is_in_core():
    def users_of(pattern):
        return {folder_of(path) for path in sources() if re.search(pattern, (ROOT / path).read_text())}

    assert users_of(r"#include <(sys/|unistd|fcntl|poll|spawn|pthread)") == {"core/base"}
    assert not any(folder.startswith("core") for folder in users_of(r"#include <(imgui|GLFW|glad)"))
