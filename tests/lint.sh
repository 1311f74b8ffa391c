#!/usr/bin/env bash
# Checks the given files, or every file that Git knows, with the linters of their language.
#
# Usage: tests/lint.sh [--fix] [FILE...]    (--fix applies clang-format and ruff's fixes first)
#
# clang-tidy reads compile commands and generated headers from build/, so build first.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
fix=false
if [[ ${1:-} == --fix ]]; then fix=true && shift; fi
if (($#)); then
    mapfile -t files < <(find "$@" -type f -exec realpath --relative-to="$root" {} +)
else
    mapfile -t files < <(git -C "$root" ls-files --cached --others --exclude-standard)
fi
cd "$root"

c=() c_units=() shell=() python=() typed=()
for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
    *.c | *.cpp) c+=("$file") c_units+=("$file") ;;
    *.h) c+=("$file") ;;
    *.sh | .ci/run) shell+=("$file") ;;
    */test_*.py) python+=("$file") ;;
    *.py) python+=("$file") typed+=("$file") ;;
    esac
done

failed=()
check() {
    local name=$1
    shift
    "$@" || failed+=("$name")
}

# The analyzer gets a smaller budget per function than its default, to keep CI short.
tidy() {
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p build \
        --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-Xclang --extra-arg=-analyzer-config --extra-arg=-Xclang --extra-arg=max-nodes=40000
}

if ((${#c[@]})); then
    if $fix; then clang-format -i "${c[@]}"; fi
    check clang-format clang-format --dry-run --Werror "${c[@]}"
    check layout python3 tests/layout.py
fi
if ((${#shell[@]})); then check shellcheck shellcheck --external-sources "${shell[@]}"; fi
if ((${#python[@]})); then
    tests/venv.sh
    if $fix; then
        .venv/bin/ruff check --quiet --fix-only "${python[@]}"
        .venv/bin/ruff format --quiet "${python[@]}"
    fi
    check "ruff check" .venv/bin/ruff check --quiet "${python[@]}"
    check "ruff format" .venv/bin/ruff format --quiet --diff "${python[@]}"
fi
if ((${#typed[@]})); then check mypy .venv/bin/mypy --no-error-summary "${typed[@]}"; fi
if ((${#c_units[@]})); then check clang-tidy tidy "${c_units[@]}"; fi

if ((${#failed[@]})); then
    printf 'lint failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
