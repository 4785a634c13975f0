apiVersion: 1
providers:
  - name: skipwise
    type: file
    options:
      path: /etc/grafana/dashboards
