{{- if .Values.disruptionBudget.enabled }}
{{- range include "tracedock.services" . | splitList " " }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tracedock.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.disruptionBudget.maxUnavailable }}
  # While the database is down no pod is ready, which must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tracedock.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
