"""Times each operation beside its peer and its limit, and prints Markdown tables."""

import argparse
import importlib.util
import json
import os
import tempfile
from pathlib import Path

import files
import live
import models
import web
import window
from harness import Bench

SECTIONS = ("kernels", "formulas", "files", "models", "json", "window", "live", "web")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--device", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--side", type=int, default=16384, help="of the matrices")
    parser.add_argument(
        "--folder", help="for 5 GiB of temporary files, or 40 for the models on a GPU; by default the system's"
    )
    arguments = parser.parse_args()
    sections = arguments.sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        # The windows here must not meet the user's programs or settings.
        os.environ |= {"TENSORLOUPE_SOCKET": f"{folder}/socket", "XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
        bench = Bench(arguments.device, arguments.side, Path(folder))
        if bench.device == "auto":
            bench.device = "cuda" if json.loads(bench.output("tensorloupe", "doctor", "--json"))["gpu"] else "cpu"
        needs_torch = {"kernels", "formulas", "live"} & set(sections) or (
            "files" in sections and bench.device == "cuda"
        )
        if needs_torch and importlib.util.find_spec("torch") is None:
            parser.error("the peers need PyTorch: set PYTHON to an interpreter that has it, NumPy and safetensors")
        for name in ("kernels", "formulas"):
            if name in sections:
                importlib.import_module(name).run(bench)
        if "files" in sections:
            files.run(bench)
        if "models" in sections:
            models.run(bench)
        if "json" in sections:
            files.run_json(bench)
        for name, run in (("window", window.run), ("live", live.run)):
            if name in sections and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                run(bench)
            elif name in sections:
                print(f"\nThe section {name} was not measured: there is no display.")
        if "web" in sections:
            web.run(bench)
    print(f"\nGoals missed: {bench.missed}")


if __name__ == "__main__":
    main()
