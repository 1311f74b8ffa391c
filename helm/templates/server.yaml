{{- if (.Values.server).enabled }}
{{- include "tracedock.serverChecks" . }}
{{- $self := list . "server" }}
{{- $server := .Values.server }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tracedock.metadata" $self | nindent 2 }}
spec:
  replicas: {{ int $server.replicas }}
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
      terminationGracePeriodSeconds: {{ add $server.stopGraceSeconds 30 }}
      {{- include "tracedock.spread" $self | nindent 6 }}
      containers:
        - name: server
          args:
            - serve
            - {{ printf "--listen=%s:%d" $server.host (int $server.port) | quote }}
            - {{ printf "--monitor-listen=%s:%d" $server.host (int $server.monitorPort) | quote }}
            - --log-format=json
            - --spool-dir=/var/spool/tracedock
            {{- /* The rest is for what gates, symbols and restores unpack. */}}
            - --spool-room={{ div (include "tracedock.mebibytes" $server.spool.size | mul 2) 3 }}Mi
            - --max-memory={{ $server.maxMemory }}
            - --max-blob-size={{ .Values.worker.maxBlobSize }}
            - --drain-timeout={{ int $server.stopGraceSeconds }}s
            {{- include "tracedock.transportFlags" (list . (list $server.uploadBucket | compact)) | indent 12 }}
            {{- include "tracedock.linkFlag" . | indent 12 }}
            {{- with $server.anonymousRead }}
            - {{ printf "--anonymous-read=%s" (join "," .) | quote }}
            {{- end }}
            {{- if $server.webhookSecret }}
            - --webhook-secret-file=/etc/tracedock/webhook/secret
            {{- end }}
            {{- include "tracedock.flags" $server.settings | indent 12 }}
          ports:
            - {name: http, containerPort: {{ int $server.port }}}
            - {name: monitor, containerPort: {{ int $server.monitorPort }}}
          {{- include "tracedock.probes" "monitor" | nindent 10 }}
          # Requests keep coming until the Ingress has heard that the pod is going.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ include "tracedock.resourcesWithSpool" $server }}
          {{- include "tracedock.container" (dict "Values" .Values "Chart" .Chart "webhookSecret" $server.webhookSecret) | nindent 10 }}
            {{- include "tracedock.serviceMounts" . | indent 12 }}
            {{- if $server.webhookSecret }}
            - {name: webhook, mountPath: /etc/tracedock/webhook, readOnly: true}
            {{- end }}
      volumes:
        {{- include "tracedock.serviceVolumes" $self | nindent 8 }}
        {{- with $server.webhookSecret }}
        - name: webhook
          secret: {secretName: {{ quote . }}, items: [{key: secret, path: secret}]}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tracedock.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "tracedock.selector" $self | nindent 4 }}
  ports:
    - {name: http, port: {{ int $server.port }}, targetPort: http}
    - {name: monitor, port: {{ int $server.monitorPort }}, targetPort: monitor}
{{- end }}
