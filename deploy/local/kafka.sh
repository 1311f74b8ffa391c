# shellcheck shell=bash
# The local stack's Apache Kafka, run from its Maven artifacts: one KRaft node in STATE/kafka, or
# three in STATE/kafka-1 to kafka-3. Each is both broker and controller, so any two make a quorum.
: "${state:?}" "${here:?}" "${CACHE:?}"

# A small heap and the quick compiler only, since several stacks may share a small machine.
read -ra KAFKA_JAVA_OPTIONS <<<"${TRACEDOCK_KAFKA_JAVA_OPTIONS:--Xmx512m -Xms64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"

# The jars are cached once per user, under a name that changes with the list of artifacts.
KAFKA_JARS=$CACHE/kafka-$(sha256sum <"$here/kafka-pom.xml" | cut -c 1-12)

kafka_fetch() {
    local partial
    command -v java >/dev/null || die "Kafka needs Java 17 or later; run deploy/install-packages.sh kafka"
    [[ ! -d $KAFKA_JARS ]] || return 0
    command -v mvn >/dev/null || die "fetching Kafka needs Maven; run deploy/install-packages.sh kafka"
    say "fetching Apache Kafka with Maven into $KAFKA_JARS"
    mkdir -p "${KAFKA_JARS%/*}"
    partial=$(mktemp -d "$KAFKA_JARS.XXXXXX")
    if ! mvn --batch-mode --quiet --file "$here/kafka-pom.xml" dependency:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$partial" >&2; then
        rm -rf "$partial"
        die "Kafka could not be fetched. Check Maven's access to its repository, or use --no-kafka"
    fi
    mv -T "$partial" "$KAFKA_JARS" 2>/dev/null || rm -rf "$partial" # another stack was faster
}

kafka_nodes() { if is_cluster; then echo kafka-1 kafka-2 kafka-3; else echo kafka; fi; }

kafka_node_id() { if [[ $1 == kafka ]]; then echo 1; else echo "${1#kafka-}"; fi; }

# The name under which a node's second port is kept.
kafka_controller() { echo "${1/kafka/controller}"; }

kafka_running_count() {
    local node count=0
    for node in $(kafka_nodes); do
        if daemon_running "$node"; then count=$((count + 1)); fi
    done
    echo $count
}

kafka_running() { (($(kafka_running_count) > 0)); }

kafka_brokers() {
    local node
    for node in $(kafka_nodes); do address_of "$node"; done | paste -sd ,
}

kafka_voters() {
    local node
    for node in $(kafka_nodes); do
        echo "$(kafka_node_id "$node")@$(address_of "$(kafka_controller "$node")")"
    done | paste -sd ,
}

# kafka_settings NODE. Message size limits, new topics' replicas and the time to notice a dead broker
# stay at Kafka's defaults, so that what works here works on any cluster.
kafka_settings() {
    local replicas=1 in_sync=1 extra
    if is_cluster; then replicas=3 in_sync=2; fi
    cat <<EOF
process.roles=broker,controller
node.id=$(kafka_node_id "$1")
controller.quorum.voters=$(kafka_voters)
listeners=PLAINTEXT://$(address_of "$1"),CONTROLLER://$(address_of "$(kafka_controller "$1")")
advertised.listeners=PLAINTEXT://$(address_of "$1")
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=data
offsets.topic.replication.factor=$replicas
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=$in_sync
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
auto.create.topics.enable=false
log.cleaner.dedupe.buffer.size=8388608
EOF
    for extra in $(printf '%s.extra.properties\n' kafka "$1" | uniq); do
        [[ ! -f $state/$extra ]] || cat "$state/$extra"
    done
}

# kafka_exec NODE CLASS ARGUMENT...: replaces this process with Java, in a session of its own.
kafka_exec() {
    cd "$state/$1" && exec setsid --wait java "${KAFKA_JAVA_OPTIONS[@]}" \
        -Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS \
        -cp "$KAFKA_JARS/*" "${@:2}"
}

# Formats the node's storage on its first start.
kafka_serve() {
    [[ -f $state/$1/data/meta.properties ]] ||
        (kafka_exec "$1" kafka.tools.StorageTool format --cluster-id="$(<"$state/kafka.id")" --config server.properties)
    kafka_exec "$1" kafka.Kafka server.properties
}

# Each node's settings name every controller, so all ports are chosen before the first one starts.
kafka_choose_ports() {
    local node
    for node in $(kafka_nodes); do
        daemon_running "$node" && continue
        choose_port "$node"
        choose_port "$(kafka_controller "$node")"
    done
}

# Starting, waiting and stopping take the name of a node, or `kafka` for all of them.
kafka_select() { if [[ $1 == kafka ]]; then kafka_nodes; else echo "$1"; fi; }

kafka_start() {
    local node
    kafka_choose_ports
    [[ -f $state/kafka.id ]] || head -c 16 /dev/urandom | base64 | tr '+/' 'AB' | tr -d = >"$state/kafka.id"
    for node in $(kafka_select "$1"); do
        daemon_running "$node" && continue
        kafka_fetch
        say "starting $node"
        mkdir -p "$state/$node"
        kafka_settings "$node" >"$state/$node/server.properties"
        daemon_start "$node" kafka_serve "$node"
    done
}

# A node without a quorum cannot finish its start, nor hand its partitions over when it stops.
kafka_has_quorum() { ! is_cluster || (($(kafka_running_count) > 1)); }

kafka_wait() {
    local node
    kafka_has_quorum || return 0
    for node in $(kafka_select "$1"); do
        daemon_wait "$node" grep -q 'Kafka Server started' "$state/$node.log"
    done
}

kafka_stop() {
    local node
    for node in $(kafka_select "$1"); do
        if kafka_has_quorum; then daemon_stop "$node" TERM; else daemon_stop "$node" KILL; fi
    done
}
