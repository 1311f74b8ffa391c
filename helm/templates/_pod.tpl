{{/* A value as a flag takes it. Printed plainly, a million from a values file would be 1e+06. */}}
{{- define "tracedock.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end }}

{{- define "tracedock.flags" -}}
{{- range $name, $value := . }}
- {{ printf "--%s=%s" $name (include "tracedock.text" $value) | quote }}
{{- end }}
{{- end }}

{{/* What the specs of all pods share. */}}
{{- define "tracedock.pod" -}}
automountServiceAccountToken: false
# Service links could set TRACEDOCK_* variables, which are settings.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $field, $value := pick .Values "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What all containers share. It ends with the mounts, so that a caller can add more. */}}
{{- define "tracedock.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - {name: TRACEDOCK_DATABASE_URL_FILE, value: /etc/tracedock/database/url}
  {{- if .Values.database.caSecret }}
  - {name: PGSSLMODE, value: verify-full}
  - {name: PGSSLROOTCERT, value: /etc/tracedock/database/ca.crt}
  {{- end }}
  {{- with .debuginfod }}
  {{- if .existingSecret }}
  - {name: TRACEDOCK_DEBUGINFOD_URLS, valueFrom: {secretKeyRef: {name: {{ quote .existingSecret }}, key: urls}}}
  {{- else if .urls }}
  - {name: TRACEDOCK_DEBUGINFOD_URLS, value: {{ join "," .urls | quote }}}
  {{- end }}
  {{- end }}
  {{- with .webhookSecret }}
  - {name: TRACEDOCK_WEBHOOK_URL, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
  {{- end }}
volumeMounts:
  - {name: database, mountPath: /etc/tracedock/database, readOnly: true}
{{- end }}

{{/* Takes (list $ ROLE). */}}
{{- define "tracedock.databaseVolume" -}}
{{- $database := (first .).Values.database -}}
- name: database
  projected:
    sources:
      - secret:
          name: {{ quote $database.existingSecret }}
          items: [{key: {{ get $database.keys (last .) | quote }}, path: url}]
      {{- with $database.caSecret }}
      - secret:
          name: {{ quote . }}
          items: [{key: ca.crt, path: ca.crt}]
      {{- end }}
{{- end }}

{{/* The spec of a Job that runs one command. Takes (list $ COMMAND ROLE). */}}
{{- define "tracedock.job" -}}
{{- $root := first . }}
{{- $command := index . 1 }}
{{- $job := get $root.Values $command }}
{{- $hasArchive := eq $command "maintain" }}
{{- $hasS3 := and $hasArchive ($root.Values.archive).url }}
{{- $s3Secret := and $hasS3 $root.Values.s3.existingSecret -}}
backoffLimit: 3
activeDeadlineSeconds: {{ int $job.activeDeadlineSeconds }}
template:
  metadata:
    labels:
      {{- include "tracedock.labels" (list $root $command) | nindent 6 }}
    annotations: {{ toJson $root.Values.podAnnotations }}
  spec:
    {{- include "tracedock.pod" $root | nindent 4 }}
    restartPolicy: Never
    containers:
      - name: {{ $command }}
        args:
          - {{ $command }}
          {{- if eq $command "migrate" }}
          {{- include "tracedock.linkFlag" $root | indent 10 }}
          {{- end }}
          {{- if $job.policyConfigMap }}
          - --policy=/etc/tracedock/policy/policy.json
          {{- end }}
          {{- if $hasArchive }}
          {{- include "tracedock.archiveFlag" $root | indent 10 }}
          {{- end }}
          {{- if $hasS3 }}
          {{- include "tracedock.s3Flags" $root | indent 10 }}
          {{- end }}
          {{- include "tracedock.flags" $job.settings | indent 10 }}
        resources: {{ toJson $job.resources }}
        {{- include "tracedock.container" $root | nindent 8 }}
          {{- if $job.policyConfigMap }}
          - {name: policy, mountPath: /etc/tracedock/policy, readOnly: true}
          {{- end }}
          {{- if $hasArchive }}
          {{- include "tracedock.archiveMount" $root | indent 10 }}
          {{- end }}
          {{- if $s3Secret }}
          - {name: s3, mountPath: /etc/tracedock/s3, readOnly: true}
          {{- end }}
    volumes:
      {{- include "tracedock.databaseVolume" (list $root (last .)) | nindent 6 }}
      {{- with $job.policyConfigMap }}
      - name: policy
        configMap: {name: {{ quote . }}}
      {{- end }}
      {{- if $hasArchive }}
      {{- include "tracedock.archiveVolume" $root | indent 6 }}
      {{- end }}
      {{- with $s3Secret }}
      - name: s3
        secret: {secretName: {{ quote . }}}
      {{- end }}
{{- end }}
