{{- include "tracedock.checks" . }}
{{- $self := list . "worker" }}
{{- $worker := .Values.worker }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tracedock.metadata" $self | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int $worker.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "tracedock.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tracedock.labels" $self | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "tracedock.pod" . | nindent 6 }}
      # After its grace, a worker needs time to roll back and to leave its group.
      terminationGracePeriodSeconds: {{ add $worker.stopGraceSeconds 30 }}
      {{- include "tracedock.spread" $self | nindent 6 }}
      containers:
        - name: worker
          args:
            - worker
            - {{ printf "--listen=%s:%d" $worker.host (int $worker.port) | quote }}
            - --log-format=json
            - --spool-dir=/var/spool/tracedock
            - --threads={{ int $worker.threads }}
            - --max-memory={{ $worker.maxMemory }}
            - --max-blob-size={{ $worker.maxBlobSize }}
            - --stop-grace={{ int $worker.stopGraceSeconds }}s
            {{- include "tracedock.flags" (dict "group" .Values.kafka.group) | indent 12 }}
            {{- include "tracedock.transportFlags" (list . .Values.s3.buckets) | indent 12 }}
            {{- include "tracedock.linkFlag" . | indent 12 }}
            {{- include "tracedock.flags" $worker.settings | indent 12 }}
          ports:
            - {name: http, containerPort: {{ int $worker.port }}}
          {{- include "tracedock.probes" "http" | nindent 10 }}
          resources: {{ include "tracedock.resourcesWithSpool" $worker }}
          {{- include "tracedock.container" (dict "Values" .Values "Chart" .Chart "debuginfod" .Values.debuginfod) | nindent 10 }}
            {{- include "tracedock.serviceMounts" . | indent 12 }}
      volumes:
        {{- include "tracedock.serviceVolumes" $self | nindent 8 }}
