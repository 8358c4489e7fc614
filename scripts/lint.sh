#!/usr/bin/env bash
# Run through `./run lint [--fix]`, which provides the tools and build/compile_commands.json.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { find app bench core assets examples python scripts tests ui -type f \( "$@" \) | sort; }
mapfile -t cpp < <(sources -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
mapfile -t shell < <(sources -name '*.sh' -o -name '*.bash')
mapfile -t python < <(sources -name '*.py' -not -path 'tests/*')

if [ "${1-}" = --fix ]; then
  clang-format -i "${cpp[@]}"
  ruff check --quiet --fix-only .
  ruff format --quiet .
fi

clang-format --dry-run --Werror "${cpp[@]}"
shellcheck --external-sources run .ci/run "${shell[@]}"
ruff format --check .
ruff check .
mypy "${python[@]}"
python scripts/tidy.py build
