#!/usr/bin/env bash
# An example hook: records a test over hdc, hashes the file on the device, pulls and uploads it.
# It has never run on a device. docs/recipes.md describes it.
#
# Usage: record.sh hiperf|hiprofiler RECIPE [UPLOAD_FLAG...] -- TEST_COMMAND...
set -euo pipefail

die() {
    echo "record.sh: $*" >&2
    exit 1
}

[[ $# -ge 4 && $1 =~ ^(hiperf|hiprofiler)$ ]] ||
    die "usage: record.sh hiperf|hiprofiler RECIPE [UPLOAD_FLAG...] -- TEST_COMMAND..."
recorder=$1 recipe=$2 flags=()
shift 2
while [[ $# -gt 0 && $1 != -- ]]; do
    flags+=("$1")
    shift
done
[[ $# -ge 2 ]] || die "the test command is missing after --"
test_command=("${@:2}")
rounds=${ROUNDS:-1} seconds=${RECORD_SECONDS:-30} settle=${SETTLE_SECONDS:-3}
[[ $rounds$seconds$settle =~ ^[0-9]+$ ]] ||
    die "ROUNDS, RECORD_SECONDS and SETTLE_SECONDS are whole numbers"

hdc=(hdc ${SERIAL:+-t "$SERIAL"})
config=$(tracedock recipe "$recipe" --for "$recorder")
[[ ! $config =~ --(data-limit|backtrack) ]] ||
    die "data_limit and backtrack drop a part of the test without a sign; leave them out"
work=$(mktemp -d)
remote=/data/local/tmp/tracedock-${work##*.}
sampling=false

# Leaves no recorder running, and no file on either side.
finish() {
    if $sampling; then "${hdc[@]}" shell "hiperf record --control stop" >&2 || true; fi
    wait
    "${hdc[@]}" shell "rm -f $remote $remote.txt" >&2 || true
    rm -rf "$work"
}
trap finish EXIT

# hdc does not pass on a command's exit status, so success is read from what it prints.
expect() {
    local output
    output=$("${hdc[@]}" shell "$2")
    [[ $output == *"$1"* ]] || die "\"$2\" answered: $output"
}

control() {
    expect "sampling success" "hiperf record --control $1"
}

run_test() {
    "${test_command[@]}" >&2 || die "the test failed, so nothing is uploaded"
}

now_ms() {
    echo $(($(date +%s%N) / 1000000))
}

# Neither recorder says in time that it has stopped. Their timers start after they are launched,
# so what ends within SECONDS of the launch was recorded. Usage: ended_within SECONDS SETTING
ended_within() {
    local elapsed=$((ended - launched))
    awk "BEGIN { exit !($elapsed < $1 * 1000) }" ||
        die "the test outlasted $2=$1: it ended $elapsed ms after the recorder's launch," \
            "so nothing is uploaded"
}

# The recipe can give hiperf, its plugin or hiebpf a time of their own.
check_recipe_duration() {
    local setting
    for setting in '[ "]-d +' ' duration: ' 'cmd_line: "[^"]*--duration +'; do
        if [[ $config =~ $setting([0-9.]+) && ${BASH_REMATCH[1]} != 0 ]]; then
            ended_within "${BASH_REMATCH[1]}" "the recipe's duration"
        fi
    done
}

record_hiperf() {
    [[ ! $config =~ \ (-o|--control|--restart)(\ |$) ]] ||
        die "leave output, control and restart out of the recipe"
    launched=$(now_ms)
    expect "sampling success" "${config/ record / record --control prepare -o $remote }"
    sampling=true
    control start
    run_test
    for ((round = 1; round < rounds; round++)); do
        control pause
        bash -c "${RESET:-}" >&2
        control resume
        run_test
    done
    ended=$(now_ms)
    check_recipe_duration
    ended_within 10000 "hiperf's longest duration"
    control stop
    sampling=false
}

# Before release 5.0 (API 12), hiprofiler_cmd's output stays in its buffer until it exits.
flushes_its_output() {
    [[ $("${hdc[@]}" shell "param get const.ohos.apiversion") =~ ^([0-9]+)[[:space:]]*$ ]] &&
        ((BASH_REMATCH[1] >= 12))
}

# Whether the file has a record of each plugin that writes while the device is idle. A plugin's
# configuration is there before it starts, under its name and "_config". Usage: has_records PLUGIN...
has_records() {
    local plugin probe="test -s $remote"
    for plugin; do probe+=" && grep -q '${plugin}[^_]' $remote"; done
    [[ $("${hdc[@]}" shell "$probe && echo recording") == recording* ]]
}

# Usage: await_start line|file. The line also ends a wait for the file.
await_start() {
    local steady
    mapfile -t steady < <(grep -oP \
        '^  plugin_name: "\K(cpu|diskio|ftrace|memory|process)-plugin' <<<"$config")
    until grep -q "^tracing" "$work/log"; do
        kill -0 "$recording" 2>/dev/null || grep -q "^tracing" "$work/log" ||
            die "hiprofiler_cmd did not start: $(cat "$work/log")"
        if [[ $1 == file ]] && has_records "${steady[@]}"; then
            # The other plugins give no sign, and may start after these.
            (($(grep -c '^  plugin_name:' <<<"$config") == ${#steady[@]})) || sleep "$settle"
            return
        fi
        sleep 0.1
    done
}

# Proves nothing when true: DONE comes up to 30 s a plugin after the recording's end.
is_running() {
    kill -0 "$recording" 2>/dev/null && ! grep -q DONE "$work/log"
}

record_hiprofiler() {
    [[ $config != *"split_file: true"* ]] || die "this hook pulls one file; leave split_file out"
    echo "$config" >"$work/config.txt"
    "${hdc[@]}" file send "$work/config.txt" "$remote.txt" >&2
    local sign=file limit=$seconds
    if flushes_its_output; then sign=line; fi
    if ((10#$seconds == 0)); then # the recorder takes the recipe's time, or 10 s
        [[ $config =~ sample_duration:\ ([1-9][0-9]*) ]] && limit=$((BASH_REMATCH[1] / 1000)) || limit=10
    fi
    : >"$work/log"
    launched=$(now_ms)
    "${hdc[@]}" shell "hiprofiler_cmd -c $remote.txt -o $remote -t $seconds -s -k" >"$work/log" &
    recording=$!
    await_start "$sign"
    is_running || die "the recording ended before the test began: $(cat "$work/log")"
    run_test
    ended=$(now_ms)
    ended_within "$limit" RECORD_SECONDS
    check_recipe_duration
    is_running || die "the recording ended before the test did: $(cat "$work/log")"
    wait "$recording"
    grep -q DONE "$work/log" || die "hiprofiler_cmd failed: $(cat "$work/log")"
}

"record_$recorder"
answer=$("${hdc[@]}" shell "sha256sum $remote")
[[ $answer =~ [0-9a-f]{64} ]] || die "sha256sum answered: $answer"
sha256=${BASH_REMATCH[0]}
"${hdc[@]}" file recv "$remote" "$work/$recorder.trace" >&2
tracedock upload "$work/$recorder.trace" --sha256 "$sha256" ${SERIAL:+--device "$SERIAL"} "${flags[@]}"
