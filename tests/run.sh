#!/usr/bin/env bash
# Installs what the tests need, builds, and runs the unit and end-to-end tests.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

usage() {
    cat <<'EOF'
Usage: tests/run.sh [--all | STAGE...] [-- PYTEST_ARGUMENT...]

  plain       the tests on the ordinary build (the default)
  long        those marked `long`, which the other stages leave out
  hosted      those that exercise SQL, on PostgreSQL 18 as an administrator who is no superuser
  hosted-all  all of `plain` that way; not part of --all
  lint        formatters and linters
  asan        all but those marked `plain_only` under AddressSanitizer and UndefinedBehaviorSanitizer
  tsan        the unit tests and those marked `threads` under ThreadSanitizer
  long-beside-lint  `long` and `lint` at once, which is quicker
  --all       the stages that CI runs, with compiler warnings as errors
EOF
}

stages=() cmake_options=()
while (($#)) && [[ $1 != -- ]]; do
    case $1 in
    plain | long | long-beside-lint | hosted | hosted-all | lint | asan | tsan) stages+=("$1") ;;
    --all) stages=(plain long-beside-lint hosted asan tsan) cmake_options=(-DTRACEDOCK_WERROR=ON) ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
    shift
done
pytest_arguments=("${@:2}")
((${#stages[@]})) || stages=(plain)

# build DIRECTORY [CMAKE_OPTION...]
build() { deploy/build.sh "$@" "${cmake_options[@]}"; }

unit_tests() { ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error; }

# end_to_end_tests DIRECTORY MARKERS [PYTEST_ARGUMENT...]
end_to_end_tests() {
    # Most tests wait on a service for part of their time, so one more process than cores pays off.
    TRACEDOCK_BIN=$1/tracedock .venv/bin/pytest --quiet --durations 5 -m "$2" \
        --numprocesses "$(($(nproc) < 8 ? $(nproc) + 1 : 8))" --dist worksteal "${@:3}" "${pytest_arguments[@]}"
}

stage_plain() {
    build build
    unit_tests build
    end_to_end_tests build "not long"
}

stage_long() {
    build build
    end_to_end_tests build long
}

stage_hosted() {
    build build
    # test_roles.py has a worker. The last two lines load real traces of each format.
    end_to_end_tests build "not long" --hosted \
        tests/e2e/test_{logins,store,schema,joins,migrate,upgrade,roles,maintain,backup,gate,grafana,defined_metrics}.py \
        tests/e2e/test_{ftrace,perf}_samples.py::test_expected_values \
        tests/e2e/test_htrace_samples.py
}

stage_hosted-all() {
    build build
    end_to_end_tests build "not long" --hosted
}

stage_lint() {
    deploy/install-packages.sh lint
    build build
    tests/lint.sh
}

build_asan() { build build-asan -DTRACEDOCK_SANITIZE=address,undefined; }
build_tsan() { build build-tsan -DTRACEDOCK_SANITIZE=thread; }

# The long tests mostly wait for timeouts, so the linters and compilers get the cores meanwhile.
stage_long-beside-lint() {
    deploy/install-packages.sh lint
    build build
    { renice -n 19 "$BASHPID" && tests/lint.sh && build_asan && build_tsan; } >build/beside.log 2>&1 &
    local beside=$! status=0
    end_to_end_tests build long || status=$?
    wait "$beside" || { cat build/beside.log >&2 && return 1; }
    return "$status"
}

stage_asan() {
    build_asan
    unit_tests build-asan
    end_to_end_tests build-asan "not plain_only and not long"
}

stage_tsan() {
    build_tsan
    unit_tests build-tsan
    end_to_end_tests build-tsan threads
}

# Listing the tests compiles them once for all processes. A stage reports any that does not load.
install_python_tooling() {
    tests/venv.sh
    .venv/bin/pytest --collect-only &>/dev/null || true
}

deploy/install-packages.sh build stack kafka python test
unset PYTHONDONTWRITEBYTECODE # or each test process of each stage compiles every module again

downloads=()
install_python_tooling & downloads+=($!)
tests/tools.sh & downloads+=($!)
deploy/local/stack.sh fetch & downloads+=($!)
status=0
[[ ${stages[0]} == ?san ]] || build build || status=$? # meanwhile, since those mostly wait
for download in "${downloads[@]}"; do wait "$download" || status=$?; done
((status == 0)) || exit "$status"

for stage in "${stages[@]}"; do
    started=$SECONDS
    echo "== $stage"
    "stage_$stage"
    echo "== $stage passed in $((SECONDS - started)) s"
done
