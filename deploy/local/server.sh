# shellcheck shell=bash
# The local stack's `tracedock serve`. Only this host can reach it, and reads the project `default`
# without a token. The token for the rest is in STATE/server.token.
: "${state:?}" "${program:?}"

server_exports() {
    [[ -f $state/server.port ]] || return 0
    printf 'export TRACEDOCK_%s=%q\n' PUBLIC_URL "http://$(address_of server)" URL "http://$(address_of server)"
    [[ ! -f $state/server.token ]] || printf 'export TRACEDOCK_TOKEN=%q\n' "$(<"$state/server.token")"
}

server_exec() {
    unset TRACEDOCK_BROKERS # another stack's, if this one has no Kafka
    eval "$(print_exports)"
    PGOPTIONS='-c role=tracedock_server' exec setsid "$program" serve --listen "$(address_of server)" --anonymous-read default
}

# One that started without Kafka takes no uploads, so it is restarted once there is one.
server_start() {
    require_program
    [[ $(print_exports) == "$(cat "$state/server.exports" 2>/dev/null)" ]] || server_stop
    ! daemon_running server || return 0
    choose_port server
    eval "$(print_exports)"
    [[ -f $state/server.token ]] ||
        "$program" token add local --project default --scope upload,read,write --token-file "$state/server.token" >&2
    (umask 077 && print_exports >"$state/server.exports")
    daemon_start server server_exec
}

server_wait() { daemon_wait server port_in_use "$(port_of server)"; }

server_stop() { daemon_stop server TERM; }
