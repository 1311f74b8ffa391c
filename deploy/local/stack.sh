#!/usr/bin/env bash
# A private PostgreSQL and Apache Kafka on loopback, with a server, for the quick start, tests and benchmarks.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: eval "$(deploy/local/stack.sh up)"

  up [--no-kafka] [--bare]  Start what is not running, create the schema, topics and archive, and print
                            exports of TRACEDOCK_DATABASE_URL, TRACEDOCK_BROKERS and TRACEDOCK_ARCHIVE,
                            and of the server's TRACEDOCK_URL, TRACEDOCK_PUBLIC_URL and TRACEDOCK_TOKEN.
                            --bare leaves out all that needs the tracedock binary.
  up --cluster [--async]    The same with three brokers, and a synchronous or asynchronous standby.
  fetch                     Only download Kafka, which its first start does otherwise.
  env                       Print the exports again.
  status                    Show what runs. Exits with 3 if PostgreSQL, or a server once started, is down.
  start SERVICE             Start postgres, kafka, server or worker, on its previous port.
                            A cluster also has kafka-1, kafka-2, kafka-3 and standby.
  stop SERVICE              Stop one of them.
  promote                   Crash the primary and promote the standby. The two swap names, so
                            `start standby` brings the former primary back as a standby.
  down [--delete]           Stop everything. The data stays, unless --delete is given.

TRACEDOCK_STACK_DIR     where data and logs live (default: .stack in the checkout)
TRACEDOCK_BIN           the program (default: build/tracedock)
TRACEDOCK_POSTGRES_BIN  the folder with initdb and postgres (default: the system's newest)
EOF
}

say() { echo "stack: $*" >&2; }
die() { say "$@"; exit 1; }
wrong_usage() { usage >&2; exit 2; }

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
state=$(realpath -m "${TRACEDOCK_STACK_DIR:-$here/../../.stack}")
archive=$state/tracedock-archive
program=${TRACEDOCK_BIN:-$here/../../build/tracedock}
[[ $program != */* ]] || program=$(realpath -m "$program")

# shellcheck source=deploy/local/daemon.sh
source "$here/daemon.sh"
# shellcheck source=deploy/local/postgres.sh
source "$here/postgres.sh"
# shellcheck source=deploy/local/standby.sh
source "$here/standby.sh"
# shellcheck source=deploy/local/kafka.sh
source "$here/kafka.sh"
# shellcheck source=deploy/local/server.sh
source "$here/server.sh"

# The file holds the standby's mode: sync or async.
is_cluster() { [[ -f $state/cluster ]]; }

services() { echo postgres "$(! is_cluster || echo standby)" "$(kafka_nodes)" server worker; }

# One change at a time, so that parallel test processes can all call `up`.
lock_state() {
    mkdir -p "$state"
    exec 8>>"$state/stack.lock"
    flock 8
}

require_program() {
    command -v "$program" >/dev/null ||
        die "$program is missing. Build it (cmake -B build && cmake --build build) or set TRACEDOCK_BIN"
}

print_exports() {
    [[ -f $state/postgres.port ]] || die "no stack in $state; run: $0 up"
    printf 'export TRACEDOCK_DATABASE_URL=%q\n' "$(postgres_url)"
    if kafka_running; then printf 'export TRACEDOCK_BROKERS=%q\n' "$(kafka_brokers)"; fi
    if [[ -d $archive ]]; then printf 'export TRACEDOCK_ARCHIVE=%q\n' "$archive"; fi
    server_exports
}

worker_exec() {
    eval "$(print_exports)"
    exec setsid "$program" worker
}

worker_start() {
    require_program
    kafka_running || die "a worker needs Kafka; run: $0 up"
    daemon_running worker || daemon_start worker worker_exec
}

# Uploads wait in Kafka until the worker has joined, so only an immediate failure matters here.
worker_wait() {
    sleep 0.5
    daemon_wait worker daemon_running worker
}

worker_stop() { daemon_stop worker TERM; }

# become_cluster MODE
become_cluster() {
    [[ ! -d $state/kafka ]] ||
        die "$state has a single broker. Set TRACEDOCK_STACK_DIR to another folder, or run: $0 down --delete"
    echo "$1" >"$state/cluster"
}

up() {
    local option with_kafka=true bare=false cluster=false mode=sync
    for option; do
        case $option in
        --no-kafka) with_kafka=false ;;
        --bare) bare=true ;;
        --cluster) cluster=true ;;
        --async) mode=async ;;
        *) wrong_usage ;;
        esac
    done
    $cluster || [[ $mode == sync ]] || wrong_usage
    $bare || require_program
    lock_state
    if $cluster; then become_cluster $mode; fi
    if $with_kafka; then kafka_start kafka; fi
    postgres_start
    postgres_wait
    if is_cluster; then
        standby_start
        standby_wait
    fi
    if $with_kafka; then kafka_wait kafka; fi
    if ! $bare; then
        mkdir -p "$archive"
        daemon_running server || choose_port server # migrate stores its address
        eval "$(print_exports)"
        "$program" migrate >&2
        if $with_kafka; then "$program" topics >&2; fi
        server_start
        server_wait
    fi
    print_exports
}

down() {
    local node
    [[ $* == '' || $* == --delete ]] || wrong_usage
    [[ -f $state/stack.lock ]] || return 0
    lock_state
    server_stop
    worker_stop
    postgres_stop
    standby_stop
    if [[ $* != --delete ]]; then
        kafka_stop kafka
        return
    fi
    for node in $(kafka_nodes); do daemon_stop "$node" KILL; done # nothing is worth flushing
    # Only what the stack made: the directory may hold the user's own files too.
    rm -rf "$archive" "$state"/{postgres,standby,kafka{,-1,-2,-3},kafka.id,cluster,stack.lock,server.{token,exports}} \
        "$state"/{postgres,standby,{kafka,controller}{,-1,-2,-3},server,worker}.{pid,port,log,log.1}
    rmdir --ignore-fail-on-non-empty "$state"
}

status() {
    local service pid result=0
    for service in $(services); do
        if pid=$(daemon_pid "$service"); then
            printf '%-8s running, pid %s' "$service" "$pid"
            [[ $service == worker ]] || printf ', %s' "$(address_of "$service")"
            printf ', log %s\n' "$state/$service.log"
        else
            printf '%-8s stopped\n' "$service"
            if [[ $service == postgres || -f $state/$service.port ]]; then result=3; fi
        fi
    done
    return $result
}

# control start|stop SERVICE
control() {
    [[ $# == 2 && $2 =~ ^(postgres|standby|kafka|kafka-[123]|server|worker)$ ]] || wrong_usage
    [[ $2 != standby && $2 != kafka-* ]] || is_cluster || die "only a cluster has $2; run: $0 up --cluster"
    lock_state
    "${2%-*}_$1" "$2"
    [[ $1 == stop ]] || "${2%-*}_wait" "$2"
}

promote() {
    is_cluster || die "only a cluster has a standby; run: $0 up --cluster"
    lock_state
    standby_promote
}

case $* in
up | 'up '* | down | 'down '* | status | promote) "$@" ;;
'start '* | 'stop '*) control "$@" ;;
fetch) kafka_fetch ;;
env) print_exports ;;
-h | --help | help) usage ;;
*) wrong_usage ;;
esac
