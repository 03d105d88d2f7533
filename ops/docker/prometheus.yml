global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: heartbeat
    static_configs:
      - targets: ["heartbeat:9871"]
