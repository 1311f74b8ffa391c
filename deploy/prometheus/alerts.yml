# Alerts on the workers' and the servers' /metrics. docs/monitoring.md gives each one's remedy.
groups:
  - name: tracedock
    rules:
      - alert: TracedockNoWorkers
        expr: absent(tracedock_build_info)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No worker is running, or none can be scraped.

      - alert: TracedockUploadsWaiting
        expr: max by (namespace, job) (tracedock_oldest_upload_age_seconds) > 1800
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The oldest upload has waited {{ $value | humanizeDuration }}.

      # Two workers can report one partition, hence the inner max.
      - alert: TracedockBacklog
        expr: sum by (namespace, job) (max by (namespace, job, partition) (tracedock_lag_uploads)) > 1000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} uploads are waiting."

      - alert: TracedockDependencyDown
        expr: min by (namespace, job, dependency) (tracedock_dependency_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A worker cannot reach {{ $labels.dependency }}.

      - alert: TracedockArchiveUnavailable
        expr: sum by (namespace, job) (rate(tracedock_retries_total{code="archive_unavailable"}[5m])) > 0
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: Workers cannot write to the archive, so uploads wait.

      - alert: TracedockRetrying
        expr: sum by (namespace, job, code) (rate(tracedock_retries_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Workers keep retrying after {{ $labels.code }}.

      - alert: TracedockManyRejections
        expr: >-
          sum by (namespace, job) (increase(tracedock_uploads_total{status="rejected"}[30m]))
          / sum by (namespace, job) (increase(tracedock_uploads_total[30m])) > 0.1
          and sum by (namespace, job) (increase(tracedock_uploads_total{status="rejected"}[30m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: More than a tenth of the uploads are rejected.

      # increase() misses what a new worker counted before its first scrape, such as an expired backlog.
      - alert: TracedockUploadGivenUp
        expr: >-
          sum by (namespace, job, code) (
          increase(tracedock_uploads_total{code=~"worker_crashed|db_refused|chunks_expired|chunks_missing|object_missing|object_unreadable|bucket_not_allowed"}[1h]) > 0
          or tracedock_uploads_total{code=~"worker_crashed|db_refused|chunks_expired|chunks_missing|object_missing|object_unreadable|bucket_not_allowed"} > 0
          and ignoring (status, code) time() - tracedock_start_time_seconds < 3600)
        labels:
          severity: warning
        annotations:
          summary: A trace that may be sound was dead-lettered as {{ $labels.code }}.

      # Over 5 minutes, so that it also fires for a worker that its liveness probe keeps restarting.
      - alert: TracedockNoProgress
        expr: max_over_time(tracedock_no_progress_seconds[5m]) > 120
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} has work, and made no progress for {{ $value | humanizeDuration }}.

      - alert: TracedockWorkerStalled
        expr: tracedock_healthy == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Worker {{ $labels.instance }} makes no progress.

      - alert: TracedockWorkerRestarting
        expr: changes(tracedock_start_time_seconds[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: Worker {{ $labels.instance }} restarted {{ $value }} times in 30 minutes.

  # A site without a server has none of these series, so none of these rules fires there.
  - name: tracedock-server
    rules:
      - alert: TracedockNoServers
        expr: >-
          count by (namespace, job) (max_over_time(tracedock_server_build_info[1d]))
          unless count by (namespace, job) (tracedock_server_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The last server has gone, so uploads and gates by HTTP fail.

      - alert: TracedockServerDependencyDown
        expr: min by (namespace, job, dependency) (tracedock_server_dependency_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A server cannot reach {{ $labels.dependency }}.

      # By route, so that many sound uploads do not hide that every gate fails.
      - alert: TracedockServerFailing
        expr: >-
          sum by (namespace, job, route) (increase(tracedock_server_requests_total{status=~"5.."}[15m]))
          / sum by (namespace, job, route) (increase(tracedock_server_requests_total[15m])) > 0.05
          and sum by (namespace, job, route) (increase(tracedock_server_requests_total{status=~"5.."}[15m])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: More than a twentieth of the requests for {{ $labels.route }} fail.

      - alert: TracedockServerRefusing
        expr: sum by (namespace, job, code) (rate(tracedock_server_errors_total{code=~"busy|rate_limited"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Servers keep refusing requests as {{ $labels.code }}.

      - alert: TracedockServerRestarting
        expr: changes(tracedock_server_start_time_seconds[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: Server {{ $labels.instance }} restarted {{ $value }} times in 30 minutes.

      # Every server reports the same queue.
      - alert: TracedockNotificationsWaiting
        expr: max by (namespace, job, channel) (tracedock_notifications_oldest_pending_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A notification has waited {{ $value | humanizeDuration }} for {{ $labels.channel }}.
