# Grafana fills in the variables from its environment. They have no braces, because Grafana would
# expand a $ inside the value of a braced one.
apiVersion: 1
datasources:
  - name: tracedock
    uid: tracedock
    type: grafana-postgresql-datasource
    url: $TRACEDOCK_GRAFANA_ADDRESS
    user: $TRACEDOCK_GRAFANA_USER
    editable: false
    jsonData:
      database: $TRACEDOCK_GRAFANA_DATABASE
      sslmode: $TRACEDOCK_GRAFANA_SSLMODE
      tlsConfigurationMethod: file-path
      sslRootCertFile: $TRACEDOCK_GRAFANA_CA_FILE
      postgresVersion: 1500
      maxOpenConns: 10
      maxIdleConns: 2
      maxIdleConnsAuto: false
    secureJsonData:
      password: $TRACEDOCK_GRAFANA_PASSWORD
