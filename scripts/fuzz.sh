#!/usr/bin/env bash
# Run through `./run fuzz [SECONDS [TARGET…]]`. Without SECONDS, a quick seeded run of every target.
set -euo pipefail
cd "$(dirname "$0")/.."

# Clang with GCC's standard library, which the other libraries were built against.
flags="--gcc-install-dir=$(dirname "$(readlink -f "$("$CXX" -print-libgcc-file-name)")") --sysroot=$("$CXX" -print-sysroot)"
[ -f build-fuzz/build.ninja ] || CC=clang-22 CXX=clang++-22 CFLAGS=$flags CXXFLAGS=$flags cmake --preset fuzz >&2
ninja -C build-fuzz fuzz_readers >&2

limits=(-seed=1 -runs=20000)
[ $# = 0 ] || limits=("-max_total_time=$1")
corpus=build-fuzz/corpus
[ $# -gt 0 ] || corpus=$(mktemp -d build-fuzz/quick-XXXX)
[ $# -gt 0 ] || trap 'rm -r "$corpus"' EXIT
PYTHONPATH=tests/support python tests/fuzz/make_seeds.py "$corpus"
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <(ls "$corpus")

status=0
for target in "${targets[@]}"; do
  log=build-fuzz/$target.log
  if TENSORLOUPE_FUZZ_TARGET=$target build-fuzz/bin/fuzz_readers "${limits[@]}" -timeout=60 -rss_limit_mb=4096 \
    -artifact_prefix="build-fuzz/$target-" "$corpus/$target" 2>"$log"; then
    echo "$target: $(tail -1 "$log")"
  else
    tail -60 "$log"
    status=1
  fi
done
exit $status
