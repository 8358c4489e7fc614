"""Builds the app as pip builds the wheel, and puts it inside."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AppHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version == "editable":
            subprocess.run([root / "run", "build"], check=True)
            return
        subprocess.run([root / "run", "bundle"], check=True)
        build_data["force_include"][str(root / "build-package/bundle")] = "tensorloupe/_app"
        # It calls its library through ctypes, so one wheel serves every Python.
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
        build_data["pure_python"] = False
