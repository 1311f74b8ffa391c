#!/bin/sh
# An example hook: records a test over hdc or adb, hashes the file on the device, pulls and uploads it.
# It has never run on a device. docs/recipes.md describes it; record.ps1 does the same on Windows.
#
# Usage: record.sh hiperf|hiprofiler|perfetto RECIPE [UPLOAD_FLAG...] -- TEST_COMMAND...
#        record.sh upload FILE [UPLOAD_FLAG...]
#
# With TRACEDOCK_URL and TRACEDOCK_TOKEN it uploads with curl, and otherwise with `tracedock upload`.
# shellcheck disable=SC2317 # it sees neither the trap nor "record_$recorder"
set -eu
set +x # a trace would show the token

readonly wrong_usage=2 unreachable=3 perfetto_stop_polls=600
readonly flag_names='project|build|branch|commit|scenario|device|model|run|parts|recorded-at|label|metric|sha256|wait|wait-timeout'
cr=$(printf '\r')

say() { printf 'record.sh: %s\n' "$*" >&2; }

die() {
    say "$@"
    exit 1
}

# matches TEXT REGEX
matches() { printf '%s\n' "$1" | grep -Eq -e "$2"; }

# Prints the arguments so that a shell reads them back, each after a space.
quoted() {
    for word; do printf " '%s'" "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done
}

sha256_of() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -c 1-64
}

# ---- The upload ----

percent_encoded() {
    printf %s "$1" | od -A n -v -t x1 | tr -d ' \t\n' | sed 's/../%&/g'
}

add_parameter() { query="$query&$(echo "$1" | tr - _)=$(percent_encoded "$2")"; }

# As for `tracedock upload`, TRACEDOCK_BUILD stands in for --build, and so on.
read_variables() {
    for name in $(echo "$flag_names" | tr '|' ' '); do
        value=$(printenv "TRACEDOCK_$(echo "$name" | tr 'a-z-' 'A-Z_')") || continue
        [ -z "$value" ] || matches "$query" "&$(echo "$name" | tr - _)=" || add_parameter "$name" "$value"
    done
}

# Turns the flags of `tracedock upload` into `query`.
read_flags() {
    query=''
    while [ $# -gt 0 ]; do
        name=${1%%=*}
        case $1 in
        --json) ;; # the server's answer always is
        --wait) add_parameter wait true ;;
        *)
            matches "$name" "^--($flag_names)\$" || die "$name cannot be sent to a server"
            if [ "$name" = "$1" ]; then
                [ $# -ge 2 ] || die "$name needs a value"
                shift
                add_parameter "${name#--}" "$1"
            else
                add_parameter "${name#--}" "${1#*=}"
            fi
            ;;
        esac
        shift
    done
    read_variables
}

# Sets `answer` and `code`, which is 000 without a whole answer. The token goes through a pipe, since
# anyone on this host can read a command line. --upload-file, unlike --data-binary, streams.
post() {
    answer=$(printf 'Authorization: Bearer %s\n' "$token" |
        curl --silent --show-error --globoff --connect-timeout 20 --max-time 7200 --header @- \
            --header 'Content-Type: application/octet-stream' --write-out '%{http_code}' \
            --request POST --upload-file "$1" "${TRACEDOCK_URL%/}/api/v1/uploads?${query#&}") || answer=000
    code=${answer#"${answer%???}"}
    answer=${answer%???}
}

# The server takes a repeated request for the same upload, so a lost answer doubles nothing.
upload_with_curl() {
    try=1 pause=2
    while post "$1" && matches "$code" '^(000|408|429|5..)$'; do
        say "try $try of $tries failed with HTTP status $code $answer"
        [ "$try" -lt "$tries" ] || return $unreachable
        sleep $pause
        try=$((try + 1)) pause=$((pause < 30 ? pause * 2 : 60))
    done
    # A proxy's login page comes with 200 too.
    if ! matches "$code" '^20[02]$' || ! matches "$answer" '"upload_id"'; then
        say "the upload was refused with HTTP status $code $answer"
        return 1
    fi
    printf '%s\n' "$answer"
    if [ "$code" = 202 ] && matches "$query" "&wait=$(percent_encoded true)"; then
        say "the upload is queued, but had no outcome in time"
        return $unreachable
    fi
}

# upload FILE [UPLOAD_FLAG...]
upload() {
    if [ -z "${TRACEDOCK_URL:-}" ]; then
        tracedock upload "$@"
        return
    fi
    file=$1
    shift
    read_flags "$@"
    upload_with_curl "$file"
}

# What would fail the upload is better known before the test.
check_upload() {
    if [ -z "${TRACEDOCK_URL:-}" ]; then
        command -v tracedock >/dev/null || die "set TRACEDOCK_URL and TRACEDOCK_TOKEN, or install tracedock"
    else
        [ -n "$token" ] || die "set TRACEDOCK_TOKEN"
        command -v curl >/dev/null || die "curl is not on the PATH"
        read_flags "$@"
    fi
}

# ---- The device ----

# adb would pass on the input that is meant for the test.
device() {
    if [ "$recorder" = perfetto ]; then
        adb ${SERIAL:+-s "$SERIAL"} "$@" </dev/null
    else
        hdc ${SERIAL:+-t "$SERIAL"} "$@"
    fi
}

send_config() {
    printf '%s\n' "$config" >"$work/config.txt"
    if [ "$recorder" = perfetto ]; then set -- push; else set -- file send; fi
    device "$@" "$work/config.txt" "$remote_config" >&2
}

receive_trace() {
    if [ "$recorder" = perfetto ]; then set -- pull; else set -- file recv; fi
    device "$@" "$remote" "$trace" >&2
}

# hdc does not pass on a command's exit status, so success is read from what it prints.
expect() {
    output=$(device shell "$2") || true
    matches "$output" "$1" || die "\"$2\" answered: $output"
}

# Sets `sha256`, and copies the recording to `trace`.
pull() {
    remote_is_wanted=true
    expect '[0-9a-f]{64}' "sha256sum $remote"
    sha256=$(printf '%s\n' "$output" | grep -Eo '[0-9a-f]{64}' | head -n 1)
    for _ in 1 2 3; do
        if receive_trace && [ -f "$trace" ] && [ "$(sha256_of "$trace")" = "$sha256" ]; then
            remote_is_wanted=false
            return
        fi
    done
    die "sha256_mismatch: three pulls did not bring the device's file"
}

# Leaves no recorder running, and no file but a whole recording that was not uploaded.
finish() {
    status=$?
    if $sampling; then device shell "hiperf record --control stop" >&2 || true; fi
    stop_perfetto || true
    await_recorder || true
    if $remote_is_wanted; then
        say "the trace is kept on the device as $remote"
        device shell "rm -f $remote_config" >&2 || true
    else
        device shell "rm -f $remote $remote_config" >&2 || true
    fi
    if [ -n "$unsent" ]; then
        say "the trace is kept. To send it again:$(quoted "$0") $unsent"
    else
        rm -rf "$work"
    fi
    exit "$status"
}

# ---- The recipe and the clock ----

# What `tracedock recipe` has printed is taken as it is, so that this host needs no tracedock.
read_recipe() {
    [ -r "$1" ] || die "cannot read $1"
    config=$(LC_ALL=C sed "1s/^$(printf '\357\273\277')//; s/$cr\$//" "$1" | LC_ALL=C tr -d '\000')
    if matches "$config" '^hiperf record '; then
        [ "$recorder" = hiperf ] || die "$1 is for hiperf"
    elif matches "$config" '^plugin_configs [{]'; then
        [ "$recorder" = hiprofiler ] || die "$1 is for hiprofiler"
    elif matches "$config" '^data_sources:? *[{]'; then
        [ "$recorder" = perfetto ] || die "$1 is for perfetto"
    else
        command -v tracedock >/dev/null ||
            die "without tracedock, RECIPE must be the output of: tracedock recipe $1 --for $recorder"
        config=$(tracedock recipe "$1" --for "$recorder")
    fi
    ! matches "$config" '--(data-limit|backtrack)' ||
        die "data_limit and backtrack drop a part of the test without a sign; leave them out"
}

# Prints the number that follows REGEX in the recipe, if there is one.
recipe_number() {
    printf '%s\n' "$config" | grep -Eo -e "$1[0-9.]+" | head -n 1 | sed 's/.* //'
}

# Some systems' date has whole seconds only. Usage: now_ms DIGITS, the milliseconds to assume there
now_ms() {
    now=$(date +%s%N)
    case $now in
    *[!0-9]*) echo "${now%%[!0-9]*}$1" ;;
    *) echo "${now%??????}" ;;
    esac
}

# No recorder says in time that it has stopped. Their timers start after they are launched,
# so what ends within SECONDS of the launch was recorded. Usage: ended_within SECONDS SETTING
ended_within() {
    elapsed=$((ended - launched))
    awk "BEGIN { exit !($elapsed < $1 * 1000) }" ||
        die "the test outlasted $2=$1: it ended $elapsed ms after the recorder's launch," \
            "so nothing is uploaded"
}

# The recipe can give hiperf, its plugin or hiebpf a time of their own.
check_recipe_duration() {
    for setting in '[ "]-d +' ' duration: ' 'cmd_line: "[^"]*--duration +'; do
        duration=$(recipe_number "$setting")
        [ "${duration:-0}" = 0 ] || ended_within "$duration" "the recipe's duration"
    done
}

# ---- The recorders. Each takes the test's command. ----

run_test() {
    "$@" >&2 || die "the test failed, so nothing is uploaded"
    ended=$(now_ms 999)
}

control() { expect "sampling success" "hiperf record --control $1"; }

record_hiperf() {
    ! matches "$config" ' (-o|--control|--restart)( |$)' ||
        die "leave output, control and restart out of the recipe"
    launched=$(now_ms 000)
    expect "sampling success" "hiperf record --control prepare -o $remote ${config#*hiperf record }"
    sampling=true
    control start
    run_test "$@"
    round=1
    while [ $round -lt "$rounds" ]; do
        control pause
        "$(command -v bash || echo sh)" -c "${RESET:-}" >&2 || die "RESET failed, so nothing is uploaded"
        control resume
        run_test "$@"
        round=$((round + 1))
    done
    check_recipe_duration
    ended_within 10000 "hiperf's longest duration"
    control stop
    sampling=false
}

# Before release 5.0 (API 12), hiprofiler_cmd's output stays in its buffer until it exits.
flushes_its_output() {
    matches "$(device shell "param get const.ohos.apiversion")" '^(1[2-9]|[2-9][0-9]|[0-9]{3,})[[:space:]]*$'
}

# Whether the file has a record of each plugin that writes while the device is idle. A plugin's
# configuration is there before it starts, under its name and "_config".
has_records() {
    probe="test -s $remote"
    for plugin in $steady; do probe="$probe && grep -q '${plugin}[^_]' $remote"; done
    matches "$(device shell "$probe && echo recording")" '^recording'
}

# Usage: await_start line|file. The line also ends a wait for the file.
await_start() {
    plugins=$(printf '%s\n' "$config" | sed -n 's/^  plugin_name: "\(.*\)"$/\1/p')
    steady=$(printf '%s\n' "$plugins" | grep -Ex '(cpu|diskio|ftrace|memory|process)-plugin' || true)
    until grep -q "^tracing" "$work/log"; do
        kill -0 "$recording" 2>/dev/null || grep -q "^tracing" "$work/log" ||
            die "hiprofiler_cmd did not start: $(cat "$work/log")"
        if [ "$1" = file ] && has_records; then
            # The other plugins give no sign, and may start after these.
            [ "$plugins" = "$steady" ] || sleep "$settle"
            return
        fi
        sleep 0.1
    done
}

# Proves nothing when true: DONE comes up to 30 s a plugin after the recording's end.
is_running() {
    kill -0 "$recording" 2>/dev/null && ! grep -q DONE "$work/log"
}

await_recorder() {
    [ -n "$recording" ] || return 0
    say "waiting for the recording to end"
    set -- "$recording"
    recording=''
    wait "$1"
}

record_hiprofiler() {
    ! matches "$config" 'split_file: true' || die "this hook pulls one file; leave split_file out"
    send_config
    sign='file' limit=$seconds
    if flushes_its_output; then sign=line; fi
    if [ "$seconds" -eq 0 ]; then # the recorder takes the recipe's time, or 10 s
        limit=$(recipe_number 'sample_duration: ')
        limit=$((${limit:-0} > 0 ? ${limit:-0} / 1000 : 10))
    fi
    : >"$work/log"
    launched=$(now_ms 000)
    device shell "hiprofiler_cmd -c $remote_config -o $remote -t $seconds -s -k" >"$work/log" &
    recording=$!
    await_start "$sign"
    is_running || die "the recording ended before the test began: $(cat "$work/log")"
    run_test "$@"
    ended_within "$limit" RECORD_SECONDS
    check_recipe_duration
    is_running || die "the recording ended before the test did: $(cat "$work/log")"
    { await_recorder && grep -q DONE "$work/log"; } || die "hiprofiler_cmd failed: $(cat "$work/log")"
}

# Fails if perfetto had ended before. It writes the end of its file after the signal.
stop_perfetto() {
    [ -n "$perfetto_pid" ] || return 0
    set -- "$perfetto_pid"
    perfetto_pid=''
    matches "$(device shell "kill -TERM $1 && echo stopping")" '^stopping' ||
        { say "the recording ended before the test did" && return 1; }
    polls=0
    until matches "$(device shell "test -d /proc/$1 || echo ended")" '^ended'; do
        [ $((polls += 1)) -lt $perfetto_stop_polls ] || { say "perfetto did not stop" && return 1; }
        sleep 0.1
    done
}

record_perfetto() {
    ! matches "$config" '^ *(output_path|max_file_size_bytes|trigger_config)' ||
        die "leave output_path, max_file_size_bytes and trigger_config out of the recipe"
    # The limit also ends a recording whose host has died.
    limit_ms=$(recipe_number '^ *duration_ms: ') limit_name="the recipe's duration"
    if [ -z "$limit_ms" ]; then
        limit_ms=$((${RECORD_SECONDS:-600} * 1000)) limit_name=RECORD_SECONDS
        config=$(printf '%s\nduration_ms: %s' "$config" "$limit_ms")
    fi
    send_config
    launched=$(now_ms 000)
    # SELinux keeps perfetto from opening the configuration. It prints its pid even if a source
    # then fails to start.
    output=$(device shell "cat $remote_config | perfetto --background-wait --txt -c - -o $remote 2>&1 && echo started") || true
    perfetto_pid=$(printf '%s\n' "$output" | tr -d '\r' | grep -Ex '[0-9]+' | head -n 1)
    { [ -n "$perfetto_pid" ] && matches "$output" '^started'; } || die "perfetto did not start: $output"
    run_test "$@"
    [ "$limit_ms" -eq 0 ] || ended_within "$(awk "BEGIN { print $limit_ms / 1000 }")" "$limit_name"
    stop_perfetto || die "nothing is uploaded"
}

# ---- The command line ----

usage() {
    say "usage: record.sh hiperf|hiprofiler|perfetto RECIPE [UPLOAD_FLAG...] -- TEST_COMMAND..."
    say "       record.sh upload FILE [UPLOAD_FLAG...]"
    exit $wrong_usage
}

token=$(printf %s "${TRACEDOCK_TOKEN:-}" | tr -d '\r\n')
unset TRACEDOCK_TOKEN # the test has no use for it
rounds=${ROUNDS:-1} seconds=${RECORD_SECONDS:-30} settle=${SETTLE_SECONDS:-3} tries=${UPLOAD_TRIES:-8}
matches "$rounds$seconds$settle$tries" '^[0-9]+$' ||
    die "ROUNDS, RECORD_SECONDS, SETTLE_SECONDS and UPLOAD_TRIES are whole numbers"
[ $# -ge 2 ] || usage

if [ "$1" = upload ]; then
    trace=$2
    shift 2
    [ -f "$trace" ] || die "$trace is not a file"
    check_upload "$@"
    matches "$*" '(^| )--sha256[ =]' || set -- --sha256 "$(sha256_of "$trace")" "$@"
    upload "$trace" "$@"
    exit
fi

matches "$1" '^(hiperf|hiprofiler|perfetto)$' || usage
recorder=$1 recipe=$2 flags=''
shift 2
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    flags=$flags$(quoted "$1")
    shift
done
[ $# -ge 2 ] || die "the test command is missing after --"
shift
if [ -n "${SERIAL:-}" ] && ! matches "$flags" " '--device['=]"; then flags=$(quoted --device "$SERIAL")$flags; fi
eval "check_upload $flags"
read_recipe "$recipe"

work=$(mktemp -d "${TMPDIR:-/tmp}/tracedock.XXXXXXXXXX")
trace=$work/$recorder.trace remote=/data/local/tmp/tracedock-${work##*.}
remote_config=$remote.txt
# perfetto may write nowhere else.
if [ "$recorder" = perfetto ]; then remote=/data/misc/perfetto-traces/${remote##*/}; fi
sampling=false perfetto_pid='' recording='' remote_is_wanted=false unsent=''
trap finish EXIT
trap 'exit 1' HUP INT TERM # not every shell would run the other trap

"record_$recorder" "$@"
pull
unsent=upload$(quoted "$trace" --sha256 "$sha256")$flags
eval "$unsent"
unsent=''
