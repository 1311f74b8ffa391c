#!/bin/bash
# Stands in for adb and an Android device, in the current directory, as hdc.sh does for hdc.
# Unlike hdc, it exits with the status of the device's command, which a real shell runs.
# shellcheck disable=SC2317 # that command calls the functions
[[ $1 == -s && $2 == "serial 1" ]] || exit 9
shift 2
readonly pid=4242

perfetto() {
    [[ $* == "--background-wait --txt -c - -o traces/tracedock-"* ]] || return 1
    cat >sent
    [[ ${REFUSE:-} != config ]] || { echo 'No field named "x"' >&2 && return 1; }
    echo start >>steps
    [[ -n ${CRASH:-} ]] || mkdir -p proc/$pid
    echo $pid
    [[ ${REFUSE:-} != source ]] || { echo "Timeout waiting for all data sources to start" >&2 && return 1; }
}

kill() { [[ $* == "-TERM $pid" && -d proc/$pid ]] && echo term >>steps; }

# perfetto outlives the signal by one look at it, and only then is its file whole.
test() {
    builtin test "$@" || return
    rmdir proc/$pid && echo end >>steps
}

sha256sum() { grep -q end steps && command sha256sum trace; }
rm() { echo rm >>steps; }

case $1 in
push) cp "$2" "${3##*/}" ;;
pull) [[ $2 == /data/misc/perfetto-traces/* ]] && echo pull >>steps && cp trace "$3" ;;
shell) eval "$(sed 's|/data/local/tmp/||g; s|/data/misc/perfetto-||g; s|/proc|proc|g' <<<"$2")" ;;
esac
