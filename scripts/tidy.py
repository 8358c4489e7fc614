"""Runs clang-tidy on every source file, in the compiler's batches, skipping those that passed and have not changed.

Usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("app", "bench", "core", "examples", "python", "tests", "ui")


LIBRARY_USERS = (ROOT / "examples/ripple", ROOT / "tests/package/bridge")


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def batches_in(build: Path) -> dict[tuple[Path, ...], list[str]]:
    """The compiler and its flags for each batch of C++ files that this configuration builds."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        names = re.findall(r'#include "(.*)"', file.read_text()) if file.suffix == ".cxx" else [str(file)]
        if names[0].endswith(".cpp") and build.resolve() not in Path(names[0]).parents:
            flags[tuple(map(Path, names))] = words[: words.index("-o")]
    return flags


def joined(batch: tuple[Path, ...]) -> tuple[str, list[str]]:
    """As one file, since some checks pass over included ones; and the place that each line came from."""
    lines, places = [], []
    included: set[str] = set()
    for source in batch:
        own = source.read_text().splitlines()
        lines += ["" if line in included else line for line in own]
        places += [f"{source}:{number + 1}" for number in range(len(own))]
        included |= {line for line in own if line.startswith("#include")}
    return "\n".join(lines) + "\n", places


def clang_flags(compiler: str, flags: list[str], source: Path) -> list[str]:
    """Points clang at the compiler's own standard library."""
    library = Path(output_of(compiler, "-print-libgcc-file-name").strip()).resolve().parent
    sysroot = output_of(compiler, "-print-sysroot").strip() or "/"
    result = [*flags, f"--gcc-install-dir={library}", f"--sysroot={sysroot}", "-Wno-error", "-w"]
    result.append(f"-isystem{Path(compiler).parent.parent / 'include'}")  # CMake leaves out what the compiler implies.
    if source.suffix == ".cu":
        headers = next(Path(flag) for flag in flags if (Path(flag) / "cuda_runtime.h").exists())
        result += ["-xcuda", "--cuda-host-only", "-nocudalib", "-nocudainc", f"-isystem{headers}"]
        result += [f"-idirafter{ROOT}/scripts/clang-cuda", "-include", "__clang_cuda_runtime_wrapper.h"]
    return result


def fingerprint(command: list[str], source: Path) -> str:
    headers = output_of(*command, "-xc++", "-MM", "-MG", str(source)).replace("\\\n", " ").split(":", 1)[1]
    digest = hashlib.sha256(" ".join(command).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", ROOT / "environment.yml", Path(__file__), *map(Path, shlex.split(headers))]:
        digest.update(path.read_bytes() if path.exists() else b"")
    return digest.hexdigest()


def check(batch: tuple[Path, ...], command: list[str], passed: Path) -> str:
    """What clang-tidy objects to; empty if nothing."""
    compiler, *flags = command
    text, places = joined(batch)
    with tempfile.TemporaryDirectory() as folder:
        source = batch[0] if len(batch) == 1 else Path(folder) / "batch.cpp"
        if len(batch) > 1:
            source.write_text(text)
        marker = passed / fingerprint(command, source)
        if marker.exists():
            return ""
        tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--"]
        done = subprocess.run(tidy + clang_flags(compiler, flags, source), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return re.sub(r"\S*/batch\.cpp:(\d+)", lambda found: places[int(found[1]) - 1], done.stdout or done.stderr)
    marker.touch()
    return ""


def main(build: str) -> int:
    if shutil.which("clang-tidy") is None:
        sys.exit("clang-tidy is not on PATH; use ./run lint")
    batches = batches_in(Path(build))
    built = {source for batch in batches for source in batch}
    by_folder = {batch[0].parent: command for batch, command in batches.items()}
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorloupe" / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    sources = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".cu")]
    for source in set(sources) - built:
        # Kernels, their stand-ins and the library's users borrow the flags of a file that the C++ compiler builds.
        folder = ROOT / "core/library" if source.parent in LIBRARY_USERS else source.parent
        if folder in by_folder:
            batches[source,] = by_folder[folder]
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for complaint in pool.map(lambda batch: check(batch, batches[batch], passed), sorted(batches)):
            print(complaint, end="", flush=True)
            failures += bool(complaint)
    print(f"clang-tidy: {failures} of {len(batches)} batches have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
