# A simulated SAP, Heartbeat, Prometheus and Grafana, reachable from this machine only:
#   docker compose -f ops/docker/compose.yaml up --build
name: heartbeat

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ours: &ours
  <<: *confined
  build: {context: ../.., dockerfile: ops/docker/Dockerfile, target: demo}
  init: true
  read_only: true
  tmpfs: [/tmp]

services:
  simulator:
    <<: *ours
    command: [simulator, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000))"]
      interval: 5s
      start_period: 30s

  heartbeat:
    <<: *ours
    environment: {HEARTBEAT_PASSWORD_DEV100: demo}
    ports: ["127.0.0.1:9871:9871"]
    volumes: ["workspace:/workspace"]
    depends_on:
      simulator: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      # Anyone on this machine may look, and nobody logs on.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/heartbeat.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  workspace:
  prometheus:
