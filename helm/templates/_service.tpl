{{/* What the workers and the server share. Unless they say otherwise, those with a list take (list $ COMPONENT). */}}

{{- define "tracedock.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "tracedock.selector" . | nindent 8 }}
{{- end }}

{{/* Kafka, S3 and the archive. Takes (list $ BUCKETS). */}}
{{- define "tracedock.transportFlags" -}}
{{- $root := first . }}
{{- with $root.Values.kafka }}
{{- include "tracedock.flags" (dict "brokers" .brokers "topic-prefix" .topicPrefix "partitions" .partitions "replication-factor" .replicationFactor) }}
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
{{- if or (last .) ($root.Values.archive).url }}
{{- include "tracedock.s3Flags" $root }}
{{- end }}
{{- range last . }}
- {{ printf "--s3-bucket=%s" . | quote }}
{{- end }}
{{- include "tracedock.archiveFlag" $root }}
{{- end }}

{{/* Where users reach the server, or nothing. An upgrade with --reuse-values has no `server`. */}}
{{- define "tracedock.publicUrl" -}}
{{- if (.Values.server).enabled }}{{ with .Values.server }}
  {{- if .publicUrl }}{{ .publicUrl }}
  {{- else if .ingress.enabled }}https://{{ .ingress.host }}
  {{- end }}
{{- end }}{{ end -}}
{{- end }}

{{- define "tracedock.linkFlag" -}}
{{- with include "tracedock.publicUrl" . }}{{ include "tracedock.flags" (dict "public-url" .) }}{{ end -}}
{{- end }}

{{/* Takes the port's name. */}}
{{- define "tracedock.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 2
  failureThreshold: 30
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  timeoutSeconds: 5
{{- end }}

{{/* Takes the component's values. */}}
{{- define "tracedock.resourcesWithSpool" -}}
{{- $resources := deepCopy .resources }}
{{- if eq .spool.type "emptyDir" }}
{{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" .spool.size)) }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{- define "tracedock.serviceMounts" }}
- {name: spool, mountPath: /var/spool/tracedock}
{{- include "tracedock.archiveMount" . }}
{{- range $name := list "kafka" "s3" }}
{{- if (get $.Values $name).existingSecret }}
- {name: {{ $name }}, mountPath: /etc/tracedock/{{ $name }}, readOnly: true}
{{- end }}
{{- end }}
{{- end }}

{{- define "tracedock.serviceVolumes" -}}
{{- $values := (first .).Values }}
{{- $spool := (get $values (last .)).spool }}
{{- include "tracedock.databaseVolume" . }}
{{- include "tracedock.archiveVolume" (first .) }}
{{- range $name := list "kafka" "s3" }}
{{- with (get $values $name).existingSecret }}
- name: {{ $name }}
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
- name: spool
  {{- if eq $spool.type "emptyDir" }}
  emptyDir: {sizeLimit: {{ $spool.size }}}
  {{- else }}
  ephemeral:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $spool.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $spool.size }}}
  {{- end }}
{{- end }}

{{/* The components that run all the time, between spaces. */}}
{{- define "tracedock.services" -}}
worker{{ if (.Values.server).enabled }} server{{ end }}
{{- end }}
