# shellcheck shell=bash
# The cluster's second PostgreSQL server, in STATE/standby. A promotion swaps the two servers' names
# and not their ports, so `postgres` is always the primary, and an exported URL stays valid.
: "${state:?}" "${POSTGRES_HOME:?}"

# standby_settings SERVER
standby_settings() {
    echo "wal_keep_size = 1GB" # how far a stopped standby may fall behind
    [[ $1 == standby ]] || return 0
    echo "primary_conninfo = 'host=127.0.0.1 port=$(port_of postgres) user=tracedock" \
        "password=$(postgres_password) application_name=standby'"
    echo "wal_retrieve_retry_interval = 200ms"
}

# primary_sql STATEMENT...
primary_sql() {
    PGPASSWORD=$(postgres_password) "$(postgres_bindir)/psql" --no-psqlrc --quiet --tuples-only --no-align \
        --set ON_ERROR_STOP=1 "postgresql://tracedock@$(address_of postgres)/postgres" "${@/#/--command=}"
}

# primary_waits_for NAME: commits wait for that standby, or for none if NAME is empty.
primary_waits_for() {
    primary_sql "ALTER SYSTEM SET synchronous_standby_names = '$1'" 'SELECT pg_reload_conf()' >/dev/null
}

standby_create() {
    local home=$state/standby
    daemon_running postgres || die "a new standby needs its primary; run: $0 start postgres"
    say "copying the primary to $home"
    rm -rf "$home"
    mkdir -m 700 "$home"
    cp "$state/postgres/password" "$home"
    ((EUID != 0)) || chown -R "$(postgres_account):" "$home"
    (PGPASSWORD=$(postgres_password) postgres_exec standby "$(postgres_bindir)/pg_basebackup" \
        --dbname "postgresql://tracedock@$(address_of postgres)" --pgdata "$POSTGRES_HOME/new" \
        --checkpoint fast --no-sync --no-manifest) >"$state/standby.log" 2>&1 ||
        die "pg_basebackup failed: $(tail -n 5 "$state/standby.log")"
    touch "$home/new/standby.signal"
    mv "$home/new" "$home/data"
}

standby_start() {
    ! daemon_running standby || return 0
    # A former primary may hold commits that its successor lacks, so it is copied anew too.
    [[ -f $state/standby/data/standby.signal ]] || standby_create
    postgres_launch standby
}

# standby_streams MODE
standby_streams() {
    [[ $(primary_sql "SELECT sync_state FROM pg_stat_replication WHERE application_name = 'standby'
                      AND state = 'streaming'") == "$1" ]]
}

standby_wait() {
    local mode
    mode=$(<"$state/cluster")
    daemon_wait standby grep -q 'ready to accept read.only connections' "$state/standby.log"
    daemon_running postgres || return 0
    if [[ $mode == sync ]]; then primary_waits_for standby; else primary_waits_for ''; fi
    daemon_wait standby standby_streams "$mode"
}

standby_stop() { daemon_stop standby INT; }

swap_servers() {
    local suffix
    for suffix in '' .pid .port .log; do
        [[ ! -e $state/postgres$suffix ]] || mv "$state/postgres$suffix" "$state/former$suffix"
        mv "$state/standby$suffix" "$state/postgres$suffix"
        [[ ! -e $state/former$suffix ]] || mv "$state/former$suffix" "$state/standby$suffix"
    done
}

# The primary ends as in a crash. Its successor commits alone until `start standby`.
standby_promote() {
    [[ -f $state/standby/data/standby.signal ]] || die "there is no standby to promote; run: $0 start standby"
    daemon_stop postgres QUIT
    standby_start
    standby_wait
    (postgres_exec standby "$(postgres_bindir)/pg_ctl" promote --silent --pgdata "$POSTGRES_HOME/data") >&2 ||
        die "the promotion failed; its log is $state/standby.log"
    swap_servers
    postgres_wait
    primary_waits_for ''
}
