#!/bin/bash
# Stands in for hdc and a device, in the current directory. Like hdc, it ends its lines with CRLF
# and exits with 0 whatever the device's command did. What happens is appended to `steps`.
#
# Nothing here depends on real time: `clock` holds the milliseconds that `date` and `sleep` see,
# and the recorder takes its next step when the hook has reached the one before, as `polls` and
# the hook's `stderr` show.
# shellcheck disable=SC2317 # functions are called through `await`
[[ $1 == -t && $2 == "serial 1" ]] || exit 9
shift 2

await() {
    local deadline=$((SECONDS + 60))
    until "$@" || ((SECONDS > deadline)); do /bin/sleep 0.01; done
}

# Lets the hook look twice more, so that it acts on what is there if it is going to.
two_polls() {
    local wanted=$(($(wc -l <polls) + 2))
    polled() { (($(wc -l <polls) >= wanted)) || grep -q test steps; }
    await polled
}

# Before API 12, all but the first line stays in the buffer until the exit.
say() {
    if ((API >= 12)); then printf '%s\r\n' "$1"; else buffer+=$1$'\r\n'; fi
}

hiprofiler_cmd() {
    trap 'printf %s "${buffer:-}"' EXIT
    printf 'Read config from /data/local/tmp\r\n'
    [[ -z ${REFUSE:-} ]] || { say "Create session returns Id 0" && return; }
    mapfile -t plugins < <(grep -oP 'plugin_name: "\K[^"]+' sent | sort)
    printf '\0\n%s_config\x1a' "${plugins[@]}" >remote
    for plugin in "${plugins[@]}"; do
        two_polls
        echo "$plugin" >>steps
        [[ $plugin == hiperf-plugin ]] || printf '\0\n%s\x1a' "$plugin" >>remote
    done
    say "tracing 30000 ms...."
    await grep -q test steps
    [[ -z ${CRASH:-} ]] || return
    await grep -q "waiting for the recording" stderr # DONE is late: it follows the test, however long that took
    echo stop >>steps
    say DONE
}

case "$1 $2" in
"file send") cp "$3" sent ;;
"file recv") { cat trace && printf %s "${DAMAGE:-}"; } >"$4" ;;
"shell param get const.ohos.apiversion") printf '%s \r\n' "$API" ;;
"shell hiperf"*) # "stop" succeeds even after hiperf's own time is up, while it writes its file
    printf '%s\n' "$2" >>commands
    [[ $2 =~ --control\ ([a-z]+) ]] && step=${BASH_REMATCH[1]} && echo "$step" >>steps
    [[ $step == "${REFUSE:-}" ]] && printf 'sampling failed.\r\n' || printf 'sampling success.\r\n'
    ;;
"shell hiprofiler_cmd"*) hiprofiler_cmd ;;
"shell test"*) sh -c "${2//\/data\/local\/tmp\/tracedock-??????????/remote}" | sed 's/$/\r/' ;;
"shell sha256sum"*) grep -q stop steps && printf '%s\r\n' "$(sha256sum trace)" ;;
"shell rm"*) echo rm >>steps && echo "$2" >removed ;;
esac
exit 0
