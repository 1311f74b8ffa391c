# Synthetic series for `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: the last worker goes
    interval: 1m
    input_series:
      - {series: 'tracedock_build_info{instance="a"}', values: 1x5 stale}
      - {series: 'tracedock_build_info{instance="b"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: TracedockNoWorkers, eval_time: 25m}
      - alertname: TracedockNoWorkers
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is running, or none can be scraped."}

  - name: an upload grows old, and two workers see it
    interval: 1m
    input_series:
      - {series: 'tracedock_oldest_upload_age_seconds{job="w",instance="a"}', values: 0+60x60}
      - {series: 'tracedock_oldest_upload_age_seconds{job="w",instance="b"}', values: 0+60x60}
    alert_rule_test:
      - {alertname: TracedockUploadsWaiting, eval_time: 30m}
      - alertname: TracedockUploadsWaiting
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations: {summary: The oldest upload has waited 40m 0s.}

  - name: a partition that two workers report counts once
    interval: 1m
    input_series:
      - {series: 'tracedock_lag_uploads{job="w",instance="a",partition="0"}', values: 600x60}
      - {series: 'tracedock_lag_uploads{job="w",instance="b",partition="0"}', values: 600x60}
      - {series: 'tracedock_lag_uploads{job="w",instance="a",partition="1"}', values: 0x20 500x40}
    alert_rule_test:
      - {alertname: TracedockBacklog, eval_time: 20m}
      - alertname: TracedockBacklog
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations: {summary: 1100 uploads are waiting.}

  - name: the database restarts, and later stays away from one worker
    interval: 1m
    input_series:
      - {series: 'tracedock_dependency_up{job="w",instance="a",dependency="database"}', values: 1 0 0 1x7 0x20}
      - {series: 'tracedock_dependency_up{job="w",instance="b",dependency="database"}', values: 1x30}
      - {series: 'tracedock_dependency_up{job="w",instance="a",dependency="kafka"}', values: 1x30}
    alert_rule_test:
      - {alertname: TracedockDependencyDown, eval_time: 2m}
      - alertname: TracedockDependencyDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, dependency: database}
            exp_annotations: {summary: A worker cannot reach database.}

  - name: one burst of retries, and retries without end
    interval: 1m
    input_series:
      - {series: 'tracedock_retries_total{job="w",code="db_unavailable"}', values: 0 9x30}
      - {series: 'tracedock_retries_total{job="w",code="system_error"}', values: 0+12x30}
    alert_rule_test:
      - {alertname: TracedockRetrying, eval_time: 4m}
      - alertname: TracedockRetrying
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, code: system_error}
            exp_annotations: {summary: Workers keep retrying after system_error.}

  - name: an archive that failed once, one that stays down, and another outage
    interval: 1m
    input_series:
      - {series: 'tracedock_retries_total{job="once",code="archive_unavailable"}', values: 0 9x30}
      - {series: 'tracedock_retries_total{job="down",code="archive_unavailable"}', values: 0+12x30}
      - {series: 'tracedock_retries_total{job="other",code="db_unavailable"}', values: 0+12x30}
    alert_rule_test:
      - {alertname: TracedockArchiveUnavailable, eval_time: 6m}
      - alertname: TracedockArchiveUnavailable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: down}
            exp_annotations: {summary: "Workers cannot write to the archive, so uploads wait."}

  - name: rejections that are few, a small share, and many
    interval: 1m
    input_series:
      - {series: 'tracedock_uploads_total{job="few",status="rejected",code="truncated"}', values: 0x9 2x30}
      - {series: 'tracedock_uploads_total{job="few",status="loaded",code="ok"}', values: 0x40}
      - {series: 'tracedock_uploads_total{job="share",status="rejected",code="truncated"}', values: 0+1x40}
      - {series: 'tracedock_uploads_total{job="share",status="loaded",code="ok"}', values: 0+20x40}
      - {series: 'tracedock_uploads_total{job="many",status="rejected",code="truncated"}', values: 0+1x40}
      - {series: 'tracedock_uploads_total{job="many",status="loaded",code="ok"}', values: 0+4x40}
    alert_rule_test:
      - {alertname: TracedockManyRejections, eval_time: 3m}
      - alertname: TracedockManyRejections
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: many}
            exp_annotations: {summary: More than a tenth of the uploads are rejected.}

  - name: a single crash is reported for an hour, and a damaged file never
    interval: 1m
    input_series:
      - {series: 'tracedock_uploads_total{job="w",status="rejected",code="worker_crashed"}', values: 0x9 1x80}
      - {series: 'tracedock_uploads_total{job="w",status="rejected",code="truncated"}', values: 0x9 1x80}
    alert_rule_test:
      - alertname: TracedockUploadGivenUp
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, code: worker_crashed}
            exp_annotations: {summary: A trace that may be sound was dead-lettered as worker_crashed.}
      - {alertname: TracedockUploadGivenUp, eval_time: 75m}

  - name: a new worker gives up before its first scrape
    interval: 1m
    input_series:
      - {series: 'tracedock_start_time_seconds{job="w"}', values: _x10 590x80}
      - {series: 'tracedock_uploads_total{job="w",status="rejected",code="chunks_expired"}', values: _x10 40x80}
      - {series: 'tracedock_uploads_total{job="w",status="rejected",code="worker_crashed"}', values: _x10 0x80}
    alert_rule_test:
      - alertname: TracedockUploadGivenUp
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, code: chunks_expired}
            exp_annotations: {summary: A trace that may be sound was dead-lettered as chunks_expired.}
      - {alertname: TracedockUploadGivenUp, eval_time: 75m}

  - name: a worker pauses, and later hangs until it is restarted
    interval: 1m
    input_series:
      - {series: 'tracedock_no_progress_seconds{instance="a"}', values: 0 60 0 0 30 90 150 0x20}
    alert_rule_test:
      - {alertname: TracedockNoProgress, eval_time: 5m}
      - alertname: TracedockNoProgress
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Worker a has work, and made no progress for 2m 30s."}
      - {alertname: TracedockNoProgress, eval_time: 15m}

  - name: a worker stalls
    interval: 1m
    input_series:
      - {series: 'tracedock_healthy{instance="a"}', values: 1x5 0x20}
    alert_rule_test:
      - {alertname: TracedockWorkerStalled, eval_time: 8m}
      - alertname: TracedockWorkerStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: Worker a makes no progress.}

  - name: a worker restarts once, and then again and again
    interval: 1m
    input_series:
      - {series: 'tracedock_start_time_seconds{instance="a"}', values: 1x5 2x10 3 4x10}
    alert_rule_test:
      - {alertname: TracedockWorkerRestarting, eval_time: 10m}
      - alertname: TracedockWorkerRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Worker a restarted 3 times in 30 minutes.}

  - name: a site that never had a server
    interval: 1m
    input_series:
      - {series: 'tracedock_build_info{job="w",instance="a"}', values: 1x30}
    alert_rule_test:
      - {alertname: TracedockNoServers, eval_time: 30m}

  - name: one server is replaced, and later the last one goes
    interval: 1m
    input_series:
      - {series: 'tracedock_server_build_info{job="s",instance="a"}', values: 1x5 stale}
      - {series: 'tracedock_server_build_info{job="s",instance="b"}', values: _x7 1x13 stale}
    alert_rule_test:
      - {alertname: TracedockNoServers, eval_time: 18m}
      - alertname: TracedockNoServers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: s}
            exp_annotations: {summary: "The last server has gone, so uploads and gates by HTTP fail."}

  - name: a server loses Kafka for a moment, and later for good
    interval: 1m
    input_series:
      - {series: 'tracedock_server_dependency_up{job="s",instance="a",dependency="kafka"}', values: 1 0 0 1x7 0x20}
      - {series: 'tracedock_server_dependency_up{job="s",instance="b",dependency="kafka"}', values: 1x30}
    alert_rule_test:
      - {alertname: TracedockServerDependencyDown, eval_time: 8m}
      - alertname: TracedockServerDependencyDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: s, dependency: kafka}
            exp_annotations: {summary: A server cannot reach kafka.}

  - name: gates begin to fail among many uploads, of which a few fail or are refused
    interval: 1m
    input_series:
      - {series: 'tracedock_server_requests_total{job="s",route="/api/v1/uploads",status="202"}', values: 0+100x60}
      - {series: 'tracedock_server_requests_total{job="s",route="/api/v1/uploads",status="401"}', values: 0+50x60}
      - {series: 'tracedock_server_requests_total{job="s",route="/api/v1/uploads",status="503"}', values: 0+1x60}
      - {series: 'tracedock_server_requests_total{job="s",route="/api/v1/gate",status="500"}', values: 0x5 1x24 2+1x30}
    alert_rule_test:
      - {alertname: TracedockServerFailing, eval_time: 18m}
      - alertname: TracedockServerFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, route: /api/v1/gate}
            exp_annotations: {summary: More than a twentieth of the requests for /api/v1/gate fail.}

  - name: a burst is refused, and later a steady stream
    interval: 1m
    input_series:
      - {series: 'tracedock_server_errors_total{job="s",code="busy"}', values: 0 50x29 51+1x30}
      - {series: 'tracedock_server_errors_total{job="s",code="not_found"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: TracedockServerRefusing, eval_time: 20m}
      - alertname: TracedockServerRefusing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, code: busy}
            exp_annotations: {summary: Servers keep refusing requests as busy.}

  - name: a server restarts once, and then twice more
    interval: 1m
    input_series:
      - {series: 'tracedock_server_start_time_seconds{job="s",instance="a"}', values: 0x4 300x9 900x2 1080x9}
    alert_rule_test:
      - {alertname: TracedockServerRestarting, eval_time: 12m}
      - alertname: TracedockServerRestarting
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, instance: a}
            exp_annotations: {summary: Server a restarted 3 times in 30 minutes.}

  - name: the webhook is down, and two servers see it
    interval: 1m
    input_series:
      - {series: 'tracedock_notifications_oldest_pending_seconds{job="s",instance="a",channel="webhook"}', values: 0+60x30}
      - {series: 'tracedock_notifications_oldest_pending_seconds{job="s",instance="b",channel="webhook"}', values: 0+60x30}
      - {series: 'tracedock_notifications_oldest_pending_seconds{job="s",instance="a",channel="kafka"}', values: 0x30}
    alert_rule_test:
      - {alertname: TracedockNotificationsWaiting, eval_time: 15m}
      - alertname: TracedockNotificationsWaiting
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, channel: webhook}
            exp_annotations: {summary: A notification has waited 25m 0s for webhook.}
