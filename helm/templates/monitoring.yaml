{{- $worker := list . "worker" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tracedock.metadata" $worker | nindent 2 }}
spec:
  clusterIP: None
  # A worker that is not ready has the metrics that say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "tracedock.selector" $worker | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.worker.port }}, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
{{- range include "tracedock.services" . | splitList " " }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tracedock.metadata" (list $ .) | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "tracedock.selector" (list $ .) | nindent 6 }}
  endpoints:
    - {port: {{ eq . "server" | ternary "monitor" "http" }}, path: /metrics, interval: {{ $.Values.serviceMonitor.interval }}}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tracedock.metadata" (list . "alerts") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tracedock.metadata" (list . "dashboards") | nindent 2 }}
    {{- with .Values.dashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations: {{ toJson .Values.dashboards.annotations }}
data:
  {{- /* The sidecar puts the files of all ConfigMaps into one folder. */}}
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  tracedock-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
