# Everything on one host. docs/running.md says how to make the passwords and start it.
name: tracedock

x-tracedock: &tracedock
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=1GB, -c, max_wal_size=8GB, -c, max_locks_per_transaction=1024]
    shm_size: 1g
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?}
      WORKER_PASSWORD: ${WORKER_PASSWORD:?}
      GATE_PASSWORD: ${GATE_PASSWORD:?}
      MAINTAINER_PASSWORD: ${MAINTAINER_PASSWORD:?}
      READER_PASSWORD: ${READER_PASSWORD:?}
      SERVER_PASSWORD: ${SERVER_PASSWORD:-}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./logins.sql:/docker-entrypoint-initdb.d/logins.sql:ro
    healthcheck:
      # Over TCP, which the image's temporary server does not open while it runs the roles' script.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      retries: 24

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  migrate:
    <<: *tracedock
    command: [migrate]
    restart: "no"
    environment:
      TRACEDOCK_DATABASE_URL: postgresql://owner@postgres/tracedock
      PGPASSWORD: ${OWNER_PASSWORD:?}
      TRACEDOCK_PUBLIC_URL: ${PUBLIC_URL:-}
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *tracedock
    command: [worker]
    environment:
      TRACEDOCK_DATABASE_URL: postgresql://worker@postgres/tracedock
      PGPASSWORD: ${WORKER_PASSWORD:?}
      TRACEDOCK_BROKERS: kafka:19092
      TRACEDOCK_LISTEN: 0.0.0.0:9464
      TRACEDOCK_LOG_FORMAT: json
      TRACEDOCK_ARCHIVE: /var/lib/tracedock-archive
      TRACEDOCK_DETAIL: ${DETAIL:-}
      TRACEDOCK_PUBLIC_URL: ${PUBLIC_URL:-}
    volumes: [/var/spool/tracedock, "archive:/var/lib/tracedock-archive"]
    stop_grace_period: 30s
    deploy:
      replicas: 2
      resources:
        limits: {memory: 4g}
    depends_on:
      migrate: {condition: service_completed_successfully}
      kafka: {condition: service_started}

  # Runs if .env has COMPOSE_PROFILES=server. Compose would insist on a required password even without.
  server:
    <<: *tracedock
    profiles: [server]
    command: [serve]
    environment:
      TRACEDOCK_DATABASE_URL: postgresql://server@postgres/tracedock
      PGPASSWORD: ${SERVER_PASSWORD:-}
      TRACEDOCK_BROKERS: kafka:19092
      TRACEDOCK_LISTEN: 0.0.0.0:8080
      TRACEDOCK_MONITOR_LISTEN: 0.0.0.0:9464
      TRACEDOCK_LOG_FORMAT: json
      TRACEDOCK_ARCHIVE: /var/lib/tracedock-archive
      TRACEDOCK_PUBLIC_URL: ${PUBLIC_URL:-}
      TRACEDOCK_ANONYMOUS_READ: ${ANONYMOUS_READ:-}
      TRACEDOCK_WEBHOOK_URL: ${WEBHOOK_URL:-}
      TRACEDOCK_WEBHOOK_SECRET_FILE: ${WEBHOOK_SECRET_FILE:+/run/webhook.secret}
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - /var/spool/tracedock
      - archive:/var/lib/tracedock-archive
      - ${WEBHOOK_SECRET_FILE:-/dev/null}:/run/webhook.secret:ro
    stop_grace_period: 30s
    deploy:
      resources:
        limits: {memory: 4608m}
    depends_on:
      migrate: {condition: service_completed_successfully}
      kafka: {condition: service_started}

  # Compose has no timers. If a run fails, the container ends and is restarted.
  maintain:
    <<: *tracedock
    init: true
    entrypoint: [sh, -c, "while tracedock maintain; do sleep 1d; done; exit 1"]
    environment:
      TRACEDOCK_DATABASE_URL: postgresql://maintainer@postgres/tracedock
      PGPASSWORD: ${MAINTAINER_PASSWORD:?}
      TRACEDOCK_DETAIL_DAYS: ${DETAIL_DAYS:-}
      TRACEDOCK_ROLLUP_DAYS: ${ROLLUP_DAYS:-}
      TRACEDOCK_VERDICT_DAYS: ${VERDICT_DAYS:-}
      TRACEDOCK_SYMBOL_DAYS: ${SYMBOL_DAYS:-}
      TRACEDOCK_ARCHIVE_DAYS: ${ARCHIVE_DAYS:-}
      TRACEDOCK_ARCHIVE: /var/lib/tracedock-archive
    # The spool is for `fetch` and `reload`, which are run in this container.
    volumes: [/var/spool/tracedock, "archive:/var/lib/tracedock-archive"]

  detect:
    <<: *tracedock
    init: true
    entrypoint: [sh, -c, "while tracedock detect; do sleep 1h; done; exit 1"]
    environment:
      TRACEDOCK_DATABASE_URL: postgresql://gate@postgres/tracedock
      PGPASSWORD: ${GATE_PASSWORD:?}

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      TRACEDOCK_GRAFANA_ADDRESS: postgres:5432
      TRACEDOCK_GRAFANA_DATABASE: tracedock
      TRACEDOCK_GRAFANA_USER: grafana
      TRACEDOCK_GRAFANA_PASSWORD: ${READER_PASSWORD:?}
      TRACEDOCK_GRAFANA_SSLMODE: disable
      TRACEDOCK_GRAFANA_CA_FILE: ""
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards/tracedock:ro
    depends_on:
      migrate: {condition: service_completed_successfully}

volumes:
  postgres:
  kafka:
  archive:
  grafana:
