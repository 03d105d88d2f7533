apiVersion: 1
providers:
  - name: heartbeat
    type: file
    options:
      path: /etc/grafana/dashboards
