"""Lays the built app out with all that it needs, so that it runs from wherever it is unpacked.

usage: bundle.py BUILD_FOLDER DESTINATION
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path(sys.prefix)
LIBRARIES = "lib/tensorloupe"

# ImGui's package links back ends that we never call, and SDL alone would bring along a sound server. OpenGL is the
# system's, which GLFW loads when a window opens. libcurl needs libpsl, and so 30 MB of ICU, only for cookies. Libraries
# of traps take their place.
UNUSED = ("libSDL2-2.0.so.0", "libvulkan.so.1", "libGL.so.1", "libpsl.so.5")
UNUSED_SYMBOLS = {"libimgui.so": r"\b(?:SDL_|vk[A-Z]|gl[A-Z])\w+", "libcurl.so.4": r"\bpsl_\w+"}
# Compiled into the programs, or embedded in them.
BUILT_IN = (
    "cli11",
    "cuda-cudart-static_linux-64",
    "cuda-cccl_linux-64",
    "dlpack",
    "font-ttf-dejavu-sans-mono",
    "font-ttf-ubuntu",
    "libboost-headers",
    "nlohmann_json",
)
# Packages whose licence comes with another.
LICENSED_AS = {"libfreetype6": "freetype"}
OTHER_FILES = {
    "assets/icon.svg": "share/icons/hicolor/scalable/apps/tensorloupe.svg",
    "assets/icon.png": "share/icons/hicolor/128x128/apps/tensorloupe.png",
    "assets/tensorloupe.desktop": "share/applications/tensorloupe.desktop",
    "assets/completion/tensorloupe.bash": "share/bash-completion/completions/tensorloupe",
    "assets/completion/_tensorloupe": "share/zsh/site-functions/_tensorloupe",
    "assets/completion/tensorloupe.fish": "share/fish/vendor_completions.d/tensorloupe.fish",
    "CHANGELOG.md": "share/doc/tensorloupe/CHANGELOG.md",
    "README.md": "share/doc/tensorloupe/README.md",
    "examples/train.py": "share/doc/tensorloupe/examples/train.py",
}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(target.stat().st_mode | 0o644)
    return target


def add_binary(source: Path, target: Path, home: Path) -> set[Path]:
    """Returns the environment's libraries that came along."""
    output("strip", "--strip-unneeded", copy(source, target))
    for name in UNUSED:
        output("patchelf", "--remove-needed", name, target)
    # An RPATH, unlike a RUNPATH, goes before whatever LD_LIBRARY_PATH a Python environment has set.
    search = "$ORIGIN" if target.parent == home / LIBRARIES else f"$ORIGIN/../{LIBRARIES}"
    output("patchelf", "--force-rpath", "--set-rpath", search, target)
    taken = set()
    for name in output("patchelf", "--print-needed", target).split():
        library = ENVIRONMENT / "lib" / name
        if library.exists() and not (home / LIBRARIES / name).exists():
            taken |= {library.resolve()} | add_binary(library, home / LIBRARIES / name, home)
    return taken


def add_traps(library: Path, pattern: str) -> None:
    names = re.findall(pattern, output("nm", "--dynamic", "--undefined-only", library))
    source = "".join(f"void unused_{name}(void) {{ __builtin_trap(); }}\n" for name in names)
    traps = library.with_name(library.name.split(".")[0] + "_traps.so")
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "-", "-o", traps], input=source, text=True, check=True)
    output("patchelf", "--remove-rpath", traps)
    # Under other names, so that no driver or overlay in the process binds to them.
    with tempfile.NamedTemporaryFile("w") as renames:
        print(*(f"{name} unused_{name}" for name in names), sep="\n", file=renames, flush=True)
        output("patchelf", "--rename-dynamic-symbols", renames.name, library)
    output("patchelf", "--add-needed", traps.name, library)


def add_licences(libraries: set[Path], folder: Path) -> None:
    files = {str(library.relative_to(ENVIRONMENT.resolve())) for library in libraries}
    index = []
    records = (json.loads(path.read_text()) for path in sorted((ENVIRONMENT / "conda-meta").glob("*.json")))
    packages = {record["name"]: record for record in records}
    for package in packages.values():
        if package["name"] not in BUILT_IN and files.isdisjoint(package["files"]):
            continue
        files -= set(package["files"])
        holder = packages[LICENSED_AS.get(package["name"], package["name"])]
        texts = Path(holder["extracted_package_dir"]) / "info/licenses"
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
        for name in package["files"]:
            if re.search(r"(^|/)(licen[cs]e|copying)", name, re.IGNORECASE):
                copy(ENVIRONMENT / name, folder / package["name"] / Path(name).name)
        if not (folder / package["name"]).exists():
            raise SystemExit(f"found no licence for {package['name']}; delete .toolchain to fetch it again")
        index.append(f"{package['name']} {package['version']}: {package['license']}\n")
    if files:
        raise SystemExit(f"no package owns {', '.join(sorted(files))}, so its licence is not known")
    (folder / "INDEX").write_text("".join(index))


def main() -> None:
    build, home = (Path(word).resolve() for word in sys.argv[1:])
    libraries: set[Path] = set()
    for name in ("bin/tensorloupe", f"{LIBRARIES}/libtensorloupe_python.so"):
        libraries |= add_binary(build / name, home / name, home)
    for name, pattern in UNUSED_SYMBOLS.items():
        add_traps(home / LIBRARIES / name, pattern)
    for source, target in OTHER_FILES.items():
        copy(ROOT / source, home / target)
    shutil.copytree(ROOT / "docs", home / "share/doc/tensorloupe/docs")
    add_licences(libraries, home / "share/doc/tensorloupe/licences")


if __name__ == "__main__":
    main()
