# Leave this file out if Grafana has your Prometheus already.
apiVersion: 1
datasources:
  - name: Heartbeat Prometheus
    uid: heartbeat-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL # from Grafana's environment, or write the address here
    jsonData:
      timeInterval: 30s # no shorter than the scrape interval
