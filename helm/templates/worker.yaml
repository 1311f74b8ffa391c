{{- include "tracedock.checks" . }}
{{- $self := list . "worker" }}
{{- $worker := .Values.worker }}
{{- $secrets := dict }}
{{- range $name := list "kafka" "s3" }}
  {{- with (get $.Values $name).existingSecret }}{{ $_ := set $secrets $name . }}{{ end }}
{{- end }}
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tracedock.selector" $self | nindent 14 }}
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
            {{- with .Values.kafka }}
            {{- include "tracedock.flags" (dict "brokers" .brokers "topic-prefix" .topicPrefix "group" .group "partitions" .partitions "replication-factor" .replicationFactor) | indent 12 }}
            {{- range $name, $value := .properties }}
            - {{ printf "-X%s=%s" $name (include "tracedock.text" $value) | quote }}
            {{- end }}
            {{- with .configKey }}
            - --kafka-config=/etc/tracedock/kafka/{{ . }}
            {{- end }}
            {{- with .passwordKey }}
            - --kafka-password-file=/etc/tracedock/kafka/{{ . }}
            {{- end }}
            {{- end }}
            {{- if .Values.s3.endpoint }}
            {{- include "tracedock.s3Flags" . | indent 12 }}
            {{- end }}
            {{- range .Values.s3.buckets }}
            - {{ printf "--s3-bucket=%s" . | quote }}
            {{- end }}
            {{- include "tracedock.archiveFlag" . | indent 12 }}
            {{- include "tracedock.flags" $worker.settings | indent 12 }}
          ports:
            - {name: http, containerPort: {{ int $worker.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          {{- $resources := deepCopy $worker.resources }}
          {{- if eq $worker.spool.type "emptyDir" }}
          {{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" $worker.spool.size)) }}
          {{- end }}
          resources: {{ toJson $resources }}
          {{- include "tracedock.container" (dict "Values" .Values "Chart" .Chart "debuginfod" .Values.debuginfod) | nindent 10 }}
            - {name: spool, mountPath: /var/spool/tracedock}
            {{- include "tracedock.archiveMount" . | indent 12 }}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}, mountPath: /etc/tracedock/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- include "tracedock.databaseVolume" $self | nindent 8 }}
        {{- include "tracedock.archiveVolume" . | indent 8 }}
        {{- range $name, $secret := $secrets }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        - name: spool
          {{- if eq $worker.spool.type "emptyDir" }}
          emptyDir: {sizeLimit: {{ $worker.spool.size }}}
          {{- else }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                {{- with $worker.spool.storageClassName }}
                storageClassName: {{ quote . }}
                {{- end }}
                resources:
                  requests: {storage: {{ $worker.spool.size }}}
          {{- end }}
