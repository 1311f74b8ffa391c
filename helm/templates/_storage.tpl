{{/* The S3 service and its keys. The pod must mount s3.existingSecret. */}}
{{- define "tracedock.s3Flags" -}}
{{- with .Values.s3 }}
{{- include "tracedock.flags" (dict "s3-endpoint" .endpoint "s3-region" .region) }}
{{- with .addressing }}
- --s3-addressing={{ . }}
{{- end }}
{{- with .credentialsKey }}
- --s3-credentials-file=/etc/tracedock/s3/{{ . }}
{{- end }}
{{- if .accessKeyId }}
- {{ printf "--s3-access-key-id=%s" .accessKeyId | quote }}
- --s3-secret-access-key-file=/etc/tracedock/s3/{{ .secretAccessKeyKey }}
{{- end }}
{{- end }}
{{- end }}

{{/* The value of --archive, or nothing. */}}
{{- define "tracedock.archive" -}}
{{- with .Values.archive }}{{ empty .existingClaim | ternary .url "/var/lib/tracedock-archive" }}{{ end -}}
{{- end }}

{{- define "tracedock.archiveFlag" -}}
{{- with include "tracedock.archive" . }}{{ include "tracedock.flags" (dict "archive" .) }}{{ end -}}
{{- end }}

{{- define "tracedock.archiveMount" -}}
{{- if (.Values.archive).existingClaim }}
- {name: archive, mountPath: {{ include "tracedock.archive" . }}}
{{- end }}
{{- end }}

{{- define "tracedock.archiveVolume" -}}
{{- with (.Values.archive).existingClaim }}
- name: archive
  persistentVolumeClaim: {claimName: {{ quote . }}}
{{- end }}
{{- end }}
