#!/usr/bin/env bash
# From a fresh clone to a verdict: installs, builds, starts the local stack, loads traces and gates them.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: deploy/quickstart.sh [--no-kafka] [TRACE...]

Installs the packages, builds tracedock, starts a local PostgreSQL, Kafka, worker and server, and
uploads the traces. Without any, it uploads a small synthetic fleet, and ends with a link to the
verdict in which the gate finds the function that is slower in the last build.

  --no-kafka  load straight into PostgreSQL with `tracedock ingest`; needs no Java
EOF
}

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
stack=$root/deploy/local/stack.sh
tracedock=$root/build/tracedock
fleet=$root/build/fleet
export TRACEDOCK_BIN=$tracedock

step() { printf '\n== %s\n' "$*"; }
die() { echo "quickstart: $*" >&2 && exit 1; }
sql() { psql --no-psqlrc --quiet --pset pager=off --pset footer=off --set ON_ERROR_STOP=1 "$TRACEDOCK_DATABASE_URL"; }

with_kafka=true all_loaded=true traces=()
for argument; do
    case $argument in
    --no-kafka) with_kafka=false ;;
    -h | --help) usage && exit ;;
    -*) usage >&2 && exit 2 ;;
    *)
        [[ -f $argument && -r $argument ]] || die "$argument is not a readable file"
        traces+=("$argument")
        ;;
    esac
done

build() {
    step "Installing packages and building"
    "$root/deploy/install-packages.sh" build stack
    "$root/deploy/build.sh"
}

start_services() {
    local exports
    step "Starting the local stack"
    "$stack" stop server # an earlier run's may be an older build
    if $with_kafka; then
        { "$root/deploy/install-packages.sh" kafka && "$stack" start kafka; } ||
            die "Kafka is not available here. To load straight into PostgreSQL, run: $0 --no-kafka ${traces[*]}"
        exports=$("$stack" up)
        "$stack" stop worker # likewise
        "$stack" start worker
    else
        exports=$("$stack" up --no-kafka)
    fi
    eval "$exports"
}

# load FILE... [LABEL_FLAG...]
load() {
    local status=0
    if ! $with_kafka; then
        "$tracedock" ingest "$@"
        return
    fi
    "$tracedock" upload --wait --wait-timeout 3m "$@" || status=$?
    # A worker retries outages for ever, so the cause of a silence is only in its log.
    if ((status == 3)); then tail -n 5 "${TRACEDOCK_STACK_DIR:-$root/.stack}/worker.log" >&2; fi
    return $status
}

load_fleet() {
    local index run runs
    step "Making a synthetic fleet in $fleet"
    "$root/deploy/install-packages.sh" python
    "$root/tests/venv.sh"
    PYTHONPATH=$root/tests "$root/.venv/bin/python" -m tracegen fleet "$fleet" --runs 3 >"$fleet.tsv"
    step "Loading $(wc -l <"$fleet.tsv") traces"
    mapfile -t runs <"$fleet.tsv"
    for index in "${!runs[@]}"; do
        IFS=$'\t' read -ra run <<<"${runs[index]}"
        if $with_kafka && ((index == ${#runs[@]} - 1)); then
            echo "The last one goes as from a lab host, with curl and a token:"
            "$root/deploy/quickstart/upload.sh" "${run[@]}" && echo && continue
            die "${run[0]} did not load"
        fi
        load "${run[@]}" >"$fleet.log" </dev/null || die "${run[0]} did not load: $(<"$fleet.log")"
    done
    sql <"$root/deploy/quickstart/fleet.sql"
}

# A rejected file does not keep the others from being shown.
load_traces() {
    local digests
    step "Loading your traces"
    load "${traces[@]}" || all_loaded=false
    digests=$(for trace in "${traces[@]}"; do sha256sum <"$trace" | cut -d ' ' -f 1; done | paste -sd ,)
    { echo "\\set digests $digests" && cat "$root/deploy/quickstart/traces.sql"; } | sql
}

print_next_steps() {
    local command=ingest control
    if $with_kafka; then command="upload --wait"; fi
    printf -v control %q "$stack"
    [[ -z ${TRACEDOCK_STACK_DIR:-} ]] ||
        printf -v control 'TRACEDOCK_STACK_DIR=%q %s' "$(realpath "$TRACEDOCK_STACK_DIR")" "$control"
    step "The stack is still running"
    cat <<EOF
Connect:    eval "\$($control env)"
Browse:     $TRACEDOCK_URL/    (only from this host, where the project "default" needs no token to read)
Query:      psql "\$TRACEDOCK_DATABASE_URL"
Load more:  $(printf %q "$tracedock") $command FILE --build 42
Stop:       $control down    (add --delete to remove the data)
EOF
}

build
start_services
trap print_next_steps EXIT
if ((${#traces[@]})); then
    load_traces
    $all_loaded
else
    load_fleet
    trap - EXIT
    print_next_steps
    step "Gating the last build, in which one function was made slower"
    "$root/deploy/quickstart/gate.sh" "$fleet"
fi
