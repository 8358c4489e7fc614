"""Runs clang-tidy on every source file, skipping those that passed and have not changed since.

Usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("app", "bench", "core", "examples", "python", "tests", "ui")


LIBRARY_USERS = (ROOT / "examples/ripple", ROOT / "tests/package/bridge")


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def flags_by_file(build: Path) -> dict[Path, list[str]]:
    """The compiler and its flags for each C++ file that this configuration builds."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if entry["file"].endswith(".cpp"):
            words = shlex.split(entry["command"])
            flags[Path(entry["file"])] = words[: words.index("-o")]
    return flags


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


def check(source: Path, built: dict[Path, list[str]], passed: Path) -> str:
    """What clang-tidy objects to; empty if nothing."""
    # Kernels, their stand-ins and the library's users borrow the flags of a file that the C++ compiler builds.
    folder = ROOT / "core/library" if source.parent in LIBRARY_USERS else source.parent
    neighbour = next((path for path in built if path.parent == folder), None)
    if neighbour is None:
        return ""
    compiler, *flags = built.get(source, built[neighbour])
    marker = passed / fingerprint([compiler, *flags], source)
    if marker.exists():
        return ""
    command = ["clang-tidy", "--quiet", str(source), "--", *clang_flags(compiler, flags, source)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stdout or done.stderr
    marker.touch()
    return ""


def main(build: str) -> int:
    if shutil.which("clang-tidy") is None:
        sys.exit("clang-tidy is not on PATH; use ./run lint")
    built = flags_by_file(Path(build))
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorloupe" / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    sources = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".cu")]
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for complaint in pool.map(lambda source: check(source, built, passed), sorted(sources)):
            print(complaint, end="", flush=True)
            failures += bool(complaint)
    print(f"clang-tidy: {failures} of {len(sources)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
