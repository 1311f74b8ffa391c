# The chart runs tracedock against a Kafka and a PostgreSQL that you provide. It makes no Secret.
# `settings` take any flag of their command, without the dashes in front: {job-timeout: 20m}.

image:
  repository: tracedock
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

database:
  # Holds a libpq URL for each role, under these keys. A pod gets only its own.
  existingSecret: tracedock-database
  keys:
    owner: owner-url
    worker: worker-url
    gate: gate-url
    maintainer: maintainer-url
    server: server-url  # only if the server is enabled
  # A Secret with ca.crt. If named, every connection uses sslmode=verify-full, unless its URL differs.
  caSecret: ""

kafka:
  # KEDA connects from its own namespace, so give it full names.
  brokers: kafka:9092
  topicPrefix: tracedock
  group: tracedock
  partitions: 12  # of new topics
  replicationFactor: 0  # of new topics; 0 is 3, or one a broker if fewer
  # librdkafka properties that are not secret, such as security.protocol: SASL_SSL.
  properties: {}
  # Mounted at /etc/tracedock/kafka, so properties can name certificates in it.
  existingSecret: ""
  configKey: ""  # its key with a properties file, if any
  passwordKey: ""  # its key with the SASL password, if any

# Where workers keep each original, for `fetch` and `reload`. Give one; with neither, none is kept.
archive:
  url: ""  # s3://BUCKET/PREFIX, at s3.endpoint
  existingClaim: ""  # a PersistentVolumeClaim; ReadWriteMany, unless all pods share a node

s3:
  endpoint: ""
  region: us-east-1
  buckets: []  # that manifests may name; the archive's need not be among them
  addressing: path  # or virtual, for BUCKET.HOST
  accessKeyId: ""
  existingSecret: ""  # mounted at /etc/tracedock/s3
  secretAccessKeyKey: secret-access-key
  # In place of accessKeyId: the Secret's key with a credentials file. Workers follow its changes.
  credentialsKey: ""

# Servers that workers ask for binaries that `symbols add` has not stored.
debuginfod:
  urls: []
  # In place of urls, if one has a password: a Secret whose key `urls` lists them, between commas.
  existingSecret: ""

worker:
  replicas: 2  # unless KEDA is enabled
  threads: 2
  maxMemory: 2Gi  # resources.limits.memory must be 9/8 of this and 768Mi, and 128Mi for each job beyond two
  maxBlobSize: 8Gi  # spool.size must be three times this, at least
  stopGraceSeconds: 60
  host: 0.0.0.0  # where probes and metrics are served; "[::]" in an IPv6 cluster
  port: 9464
  settings: {}  # such as {jobs: 4, detail: on-demand}; see docs/running.md and docs/detail.md
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  spool:
    # volume: a claim that lives as long as its pod. emptyDir: the node's disk, on which the size is
    # only reserved, because the kubelet does not count the spool's unlinked files.
    type: volume
    size: 25Gi
    storageClassName: ""  # the cluster's default

# `tracedock serve`: uploads, gates and pages over HTTP. It takes files up to worker.maxBlobSize.
server:
  enabled: false  # it needs the login `server`, and its URL in database.existingSecret
  replicas: 2
  # For links in Grafana, reports and events; by default https://INGRESS_HOST. It may end in a path.
  publicUrl: ""
  anonymousRead: []  # projects whose pages and traces need no token
  uploadBucket: ""  # one of s3.buckets, to which it writes uploads; by default Kafka carries them
  webhookSecret: ""  # a Secret with the keys `url` and `secret`; see docs/notifications.md
  maxMemory: 2Gi  # resources.limits.memory must be this for each of its two jobs, and 512Mi
  stopGraceSeconds: 60
  host: 0.0.0.0  # "[::]" in an IPv6 cluster
  port: 8080
  monitorPort: 9464  # probes and metrics, which the Ingress does not lead to
  settings: {}  # such as {perfetto-url: "https://perfetto.example.com"}; see docs/server.md
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 4608Mi}
  spool:  # as the workers'; two thirds are for the uploads that are under way
    type: volume
    size: 25Gi
    storageClassName: ""
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecret: ""  # with the host's certificate; without it, the controller's default
    # Added to those that let big and long requests through ingress-nginx, or in place of them.
    # Another controller needs its own: no limit below worker.maxBlobSize, no timeout below an hour.
    annotations: {}

# Runs before each install and upgrade.
migrate:
  enabled: true
  activeDeadlineSeconds: 1800
  settings: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

maintain:
  enabled: true
  schedule: "17 3 * * *"
  activeDeadlineSeconds: 21600
  settings: {}  # such as {detail-days: 14, rollup-days: 730, verdict-days: 90, symbol-days: 180, archive-days: 90}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

detect:
  enabled: true
  schedule: "7 * * * *"
  activeDeadlineSeconds: 3000
  settings: {}
  # A ConfigMap with the gate's policy as policy.json.
  policyConfigMap: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}

# One for the workers, and one for the server.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

keda:
  enabled: false
  minReplicas: 1  # not 0: the workers report the backlog to Prometheus
  maxReplicas: 0  # 0 is kafka.partitions
  lagThreshold: 5  # waiting uploads per worker
  kafkaVersion: 2.1.0  # the protocol that KEDA speaks; Kafka 4 refuses older ones
  authentication: ""  # a TriggerAuthentication; required if Kafka needs TLS or SASL

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# For every pod.
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch  # or each pod would start by walking the whole archive
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
