#!/usr/bin/env bash
# Fuzzes each target under ASan and UBSan. The corpus, logs and findings stay in build-fuzz/.
#
# Usage: tests/fuzz/run.sh [SECONDS [TARGET...]]    (default: 600 for each of them)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
work=$PWD/build-fuzz seconds=${1:-600} targets=("${@:2}")
((${#targets[@]})) || targets=(container plugins hiebpf perf perfetto text raw tracedat results json symbols unwind jit_map jit_dump message user_files)

deploy/install-packages.sh build fuzz
CC=clang CXX=clang++ deploy/build.sh "$work" -DTRACEDOCK_SANITIZE=address,undefined,fuzzer-no-link

if [[ ! -d $work/corpus ]]; then
    TRACEDOCK_KEEP_INPUTS=$work/inputs tests/run.sh
    PYTHONPATH=tests .venv/bin/python tests/fuzz/seeds.py "$work/corpus" "$work/inputs" deploy/recipes "${TRACEDOCK_SAMPLES:-../shared/samples}"
fi

fuzz() {
    local outcome=clean
    mkdir -p "$work/corpus/$1"
    FUZZ_TARGET=$1 G_SLICE=always-malloc "$work/tests/fuzz/fuzz" "$work/corpus/$1" -max_total_time="$seconds" \
        -max_len=32768 -timeout=20 -artifact_prefix="$work/$1-" >"$work/$1.log" 2>&1 || outcome="FINDING: see $work/$1.log"
    echo "$1: $(grep -oE '^#[0-9]+.* cov: [0-9]+' "$work/$1.log" | tail -n 1), $outcome"
    [[ $outcome == clean ]]
}
export -f fuzz
export work seconds
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "${targets[@]}" | xargs -P "${FUZZ_JOBS:-$(nproc)}" -n 1 bash -c 'fuzz "$1"' -
