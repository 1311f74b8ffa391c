apiVersion: v2
name: tracedock
description: Workers that load device traces from Kafka into PostgreSQL, and their HTTP server
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
