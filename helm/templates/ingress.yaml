{{- if and (.Values.server).enabled .Values.server.ingress.enabled }}
{{- $ingress := .Values.server.ingress }}
{{- /* ingress-nginx would refuse a body over 1 MiB, copy each to its own disk, and give up after 60 s
       on a request that waits, which may be silent for an hour. */}}
{{- $annotations := dict }}
{{- range $name, $value := dict
      "proxy-body-size" (printf "%sm" (include "tracedock.mebibytes" .Values.worker.maxBlobSize))
      "proxy-request-buffering" "off" "proxy-read-timeout" "3900" "proxy-send-timeout" "3900" }}
  {{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $name) $value }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "tracedock.metadata" (list . "server") | nindent 2 }}
  annotations: {{ mergeOverwrite $annotations $ingress.annotations | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: {{ (include "tracedock.publicUrl" . | urlParse).path | trimSuffix "/" | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "tracedock.name" . }}-server
                port: {name: http}
{{- end }}
