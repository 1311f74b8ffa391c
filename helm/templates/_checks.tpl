{{/* The schema allows only these units. */}}
{{- define "tracedock.mebibytes" -}}
{{- mul (regexFind "^[0-9]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (trunc -2 .)) -}}
{{- end }}

{{/* Refuses values that each fit the schema, but would fail together. */}}
{{- define "tracedock.checks" -}}
{{- $worker := .Values.worker }}
{{- with dig "limits" "memory" "" $worker.resources }}
  {{- /* The worker ends its loading process at 9/8 of maxMemory and 256Mi, and needs room itself. */}}
  {{- $needed := div (include "tracedock.mebibytes" $worker.maxMemory | mul 9) 8 | add 768 }}
  {{- $needed = sub (dig "jobs" 2 $worker.settings | int) 2 | max 0 | mul 128 | add $needed }}
  {{- if lt (include "tracedock.mebibytes" . | int) $needed }}
    {{- fail (printf "worker.resources.limits.memory must be at least %dMi for this worker.maxMemory, or a big trace kills the whole pod" $needed) }}
  {{- end }}
{{- end }}
{{- if lt (include "tracedock.mebibytes" $worker.spool.size | int) (include "tracedock.mebibytes" $worker.maxBlobSize | mul 3) }}
  {{- fail "worker.spool.size must be at least three times worker.maxBlobSize: a .tar.gz, its archive and its trace are there at once" }}
{{- end }}
{{- range $flag, $value := dict "max-memory" "maxMemory" "max-blob-size" "maxBlobSize" "stop-grace" "stopGraceSeconds" "listen" "port" "spool-dir" "spool" }}
  {{- if hasKey $worker.settings $flag }}
    {{- fail (printf "set worker.%s instead of worker.settings.%s: the pod's spec depends on it" $value $flag) }}
  {{- end }}
{{- end }}
{{- with .Values.kafka }}
  {{- if and (or .configKey .passwordKey) (not .existingSecret) }}
    {{- fail "kafka.configKey and kafka.passwordKey need kafka.existingSecret" }}
  {{- end }}
  {{- range $name, $_ := .properties }}
    {{- if regexMatch "password|secret|key\\.pem" $name }}
      {{- fail (printf "%s would show in the pod's spec: put it into kafka.existingSecret" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and (.Values.archive).url (.Values.archive).existingClaim }}
  {{- fail "give archive.url or archive.existingClaim, not both" }}
{{- end }}
{{- if or (hasKey $worker.settings "archive") (hasKey .Values.maintain.settings "archive") }}
  {{- fail "set archive.url or archive.existingClaim instead of settings.archive: the workers and maintain need the same" }}
{{- end }}
{{- if and (eq (get $worker.settings "detail" | toString) "on-demand") (not (include "tracedock.archive" .)) }}
  {{- fail "detail on demand needs archive.url or archive.existingClaim" }}
{{- end }}
{{- with .Values.s3 }}
  {{- if ne (empty .endpoint) (empty (or .buckets ($.Values.archive).url)) }}
    {{- fail "s3.endpoint goes together with s3.buckets or archive.url" }}
  {{- end }}
  {{- if and (or .accessKeyId .credentialsKey) (not .existingSecret) }}
    {{- fail "s3.accessKeyId and s3.credentialsKey need s3.existingSecret" }}
  {{- end }}
  {{- if and .accessKeyId .credentialsKey }}
    {{- fail "give s3.accessKeyId or s3.credentialsKey, not both" }}
  {{- end }}
{{- end }}
{{- if and .Values.keda.enabled (not .Values.keda.authentication) }}
  {{- $protocol := get .Values.kafka.properties "security.protocol" | default "plaintext" | toString | lower }}
  {{- if or .Values.kafka.passwordKey (ne $protocol "plaintext") }}
    {{- fail "Kafka needs TLS or SASL, and KEDA does not use the workers' settings: name a TriggerAuthentication in keda.authentication (see docs/running.md)" }}
  {{- end }}
{{- end }}
{{- if and .Values.keda.enabled (gt (int .Values.keda.minReplicas) (.Values.keda.maxReplicas | default .Values.kafka.partitions | int)) }}
  {{- fail "keda.minReplicas is above the most replicas that keda.maxReplicas or kafka.partitions allows" }}
{{- end }}
{{- end }}

{{- define "tracedock.serverChecks" -}}
{{- $server := .Values.server }}
{{- if not .Values.database.keys.server }}
  {{- fail "the server needs database.keys.server" }}
{{- end }}
{{- with dig "limits" "memory" "" $server.resources }}
  {{- /* Gates, symbols and restores run in processes of their own. */}}
  {{- $needed := include "tracedock.mebibytes" $server.maxMemory | mul (dig "jobs" 2 $server.settings | int) | add 512 }}
  {{- if lt (include "tracedock.mebibytes" . | int) $needed }}
    {{- fail (printf "server.resources.limits.memory must be at least %dMi for this server.maxMemory, or big gates kill the whole pod" $needed) }}
  {{- end }}
{{- end }}
{{- if lt (include "tracedock.mebibytes" $server.spool.size | mul 2) (include "tracedock.mebibytes" .Values.worker.maxBlobSize | mul 3) }}
  {{- fail "server.spool.size must be at least 3/2 of worker.maxBlobSize: uploads get two thirds of it" }}
{{- end }}
{{- range $flag, $value := dict "max-memory" "server.maxMemory" "max-blob-size" "worker.maxBlobSize" "drain-timeout" "server.stopGraceSeconds" "listen" "server.port" "monitor-listen" "server.monitorPort" "spool-dir" "server.spool" "public-url" "server.publicUrl" "archive" "archive.url or archive.existingClaim" "webhook-url" "server.webhookSecret" }}
  {{- if hasKey $server.settings $flag }}
    {{- fail (printf "set %s instead of server.settings.%s" $value $flag) }}
  {{- end }}
{{- end }}
{{- if and $server.uploadBucket (not (has $server.uploadBucket .Values.s3.buckets)) }}
  {{- fail "server.uploadBucket must be one of s3.buckets, or the workers reject its uploads" }}
{{- end }}
{{- with $server.ingress }}
  {{- if and .enabled (not .host) }}
    {{- fail "server.ingress needs server.ingress.host" }}
  {{- end }}
{{- end }}
{{- end }}
