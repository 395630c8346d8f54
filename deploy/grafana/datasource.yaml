apiVersion: 1
datasources:
  - name: evalog
    uid: evalog
    type: grafana-clickhouse-datasource
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: grafana
      defaultDatabase: evalog
    secureJsonData:
      password: $GRAFANA_CLICKHOUSE_PASSWORD
