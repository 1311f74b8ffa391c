# shellcheck shell=bash
# The local stack's PostgreSQL: the system's binaries, with a cluster of its own in STATE/postgres.
: "${state:?}"

# PostgreSQL refuses to run as root, and the account it runs as instead may be unable to enter the
# state directory's parents (/root, mktemp -d). So it inherits its folder as an open descriptor and
# reaches it through /proc, which needs no wider permission on anything.
readonly POSTGRES_HOME=/proc/self/fd/9

# Debian keeps the server off the PATH, in one folder per major version.
postgres_bindir() {
    local found
    if [[ -n ${TRACEDOCK_POSTGRES_BIN:-} ]]; then
        [[ -x $TRACEDOCK_POSTGRES_BIN/initdb ]] || die "TRACEDOCK_POSTGRES_BIN names no folder with initdb"
        realpath "$TRACEDOCK_POSTGRES_BIN"
        return
    fi
    found=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) ||
        found=$(command -v initdb) ||
        die "PostgreSQL is not installed; run deploy/install-packages.sh"
    dirname "$found"
}

postgres_account() { if id postgres &>/dev/null; then echo postgres; else echo nobody; fi; }

# postgres_exec SERVER COMMAND...: replaces this process with COMMAND, unprivileged and in a session of its own.
postgres_exec() {
    local drop_root=()
    ((EUID != 0)) ||
        drop_root=(setpriv --reuid "$(postgres_account)" --regid "$(id -g "$(postgres_account)")" --init-groups)
    cd / && exec setsid --wait "${drop_root[@]}" env -u PGDATA -u PGPORT "${@:2}" 9<"$state/$1"
}

postgres_create() {
    local home=$state/postgres
    say "creating a PostgreSQL cluster in $home"
    rm -rf "$home"
    mkdir -m 700 "$home"
    od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"$home/password"
    ((EUID != 0)) || chown -R "$(postgres_account):" "$home"
    (postgres_exec postgres "$1/initdb" --pgdata "$POSTGRES_HOME/new" --username tracedock \
        --pwfile "$POSTGRES_HOME/password" --auth scram-sha-256 \
        --encoding UTF8 --locale C.UTF-8 --no-sync) >"$state/postgres.log" 2>&1 ||
        die "initdb failed: $(tail -n 5 "$state/postgres.log")"
    (postgres_exec postgres "$1/postgres" --single -D "$POSTGRES_HOME/new" -c exit_on_error=on postgres) \
        <<<'CREATE DATABASE tracedock' >"$state/postgres.log" 2>&1 ||
        die "creating the database failed: $(tail -n 5 "$state/postgres.log")"
    echo "include '../stack.conf'" >>"$home/new/postgresql.conf"
    mv "$home/new" "$home/data" # only a finished cluster gets this name
}

# Durability (fsync, synchronous_commit, full_page_writes) stays at PostgreSQL's defaults.
postgres_settings() {
    cat <<EOF
listen_addresses = '127.0.0.1'
port = $(port_of "$1")
unix_socket_directories = ''
timezone = 'UTC'
shared_buffers = 256MB
max_wal_size = 2GB
EOF
    if is_cluster; then standby_settings "$1"; fi
    [[ ! -f $state/postgres.extra.conf ]] || cat "$state/postgres.extra.conf"
}

# postgres_launch SERVER
postgres_launch() {
    choose_port "$1"
    postgres_settings "$1" | install -m 644 /dev/stdin "$state/$1/stack.conf"
    daemon_start "$1" postgres_exec "$1" "$(postgres_bindir)/postgres" -D "$POSTGRES_HOME/data"
}

postgres_start() {
    local bindir
    bindir=$(postgres_bindir)
    ! daemon_running postgres || return 0
    [[ -d $state/postgres/data ]] || postgres_create "$bindir"
    postgres_launch postgres
}

postgres_wait() { daemon_wait postgres grep -q 'ready to accept connections' "$state/postgres.log"; }

postgres_stop() { daemon_stop postgres INT; } # "fast": clients are disconnected

postgres_password() { cat "$state/postgres/password"; }

postgres_url() {
    local hosts
    hosts=$(address_of postgres)
    [[ ! -f $state/standby.port ]] || hosts+=,$(address_of standby)
    echo "postgresql://tracedock:$(postgres_password)@$hosts/tracedock"
}
