# shellcheck shell=bash
# Background processes and their ports, for stack.sh. A service NAME keeps NAME.pid, NAME.port and
# NAME.log in the state directory.
: "${state:?}"

CACHE=${XDG_CACHE_HOME:-${HOME:-$state}/.cache}/tracedock

# Prints a process's start time, which tells it from a later one with the same id. Fails for zombies.
process_start_time() {
    local stat fields
    { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 1
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

# Prints the service's process id; fails if it is not running.
daemon_pid() {
    local pid started
    [[ -f $state/$1.pid ]] && read -r pid started <"$state/$1.pid" &&
        [[ $(process_start_time "$pid") == "$started" ]] && echo "$pid"
}

daemon_running() { daemon_pid "$1" >/dev/null; }

# daemon_start NAME COMMAND...: COMMAND must end in an exec, so that the recorded id is the service's.
daemon_start() {
    local name=$1 fd
    shift
    [[ ! -f $state/$name.log ]] || mv "$state/$name.log" "$state/$name.log.1"
    : >"$state/$name.log"
    (
        # An inherited descriptor would keep the caller's pipe open, or the state lock held.
        for fd in "/proc/$BASHPID/fd"/*; do
            fd=${fd##*/}
            ((fd <= 2)) || exec {fd}>&-
        done
        cd / && "$@"
    ) </dev/null >>"$state/$name.log" 2>&1 &
    echo "$! $(process_start_time $!)" >"$state/$name.pid"
}

# daemon_wait NAME CHECK...: waits until CHECK succeeds.
daemon_wait() {
    local name=$1 deadline=$((SECONDS + 180))
    shift
    until "$@"; do
        if ! daemon_running "$name" || ((SECONDS > deadline)); then
            # Kafka's shutdown pushes the cause out of the last lines.
            grep -m 3 -A 5 -E ' (ERROR|FATAL)|^Caused by' "$state/$name.log" >&2 || true
            tail -n 20 "$state/$name.log" >&2
            die "$name did not start; its log is $state/$name.log"
        fi
        sleep 0.1
    done
}

# daemon_stop NAME SIGNAL
daemon_stop() {
    local pid deadline=$((SECONDS + 60))
    pid=$(daemon_pid "$1") || return 0
    kill "-$2" "$pid" 2>/dev/null || true # it may just have died
    while daemon_running "$1"; do
        ((SECONDS < deadline)) || kill -KILL "$pid"
        sleep 0.1
    done
    rm -f "$state/$1.pid"
}

port_in_use() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

port_of() { cat "$state/$1.port"; }

address_of() { echo "127.0.0.1:$(port_of "$1")"; }

# A stack's port is free while its service is stopped, and until a broker has joined its cluster.
# So each port has a link to the stack that chose it last.
port_is_claimed() { grep -qsx "$1" "$state"/*.port "$CACHE/ports/$1"/*.port; }

# Keeps the service's last port if it is still free, so that clients reconnect after a restart.
# New ports lie below the ephemeral range, where no outgoing connection can take them.
choose_port() {
    local port
    [[ ! -f $state/$1.port ]] || port_in_use "$(port_of "$1")" || return 0
    while port=$((20000 + RANDOM % 12000)); port_in_use "$port" || port_is_claimed "$port"; do :; done
    echo "$port" >"$state/$1.port"
    { mkdir -p "$CACHE/ports" && ln -sfn "$state" "$CACHE/ports/$port"; } 2>/dev/null || true # HOME may be read-only
}
