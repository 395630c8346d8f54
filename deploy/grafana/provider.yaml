apiVersion: 1
providers:
  - name: evalog
    type: file
    options:
      path: /etc/grafana/dashboards
