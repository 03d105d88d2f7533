# For Prometheus, Alertmanager and Heartbeat on one machine. Merge it into your own.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [rules.yml]

scrape_configs:
  - job_name: heartbeat # the rules and the dashboard know it by this name
    static_configs:
      - targets: ["127.0.0.1:9871"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
