# Routes for both what Heartbeat posts and what rules.yml says about it. Set the two receivers.
route:
  receiver: monitoring
  routes:
    # From a channel of type alertmanager. No label names the instance, so two notify once.
    - receiver: basis
      matchers: ['alertname =~ "Heartbeat.+"', 'kind != ""']
      group_by: [alertname, task, subject]
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 25h # what stays open is told again about once a day

    # From rules.yml.
    - receiver: monitoring
      matchers: ['alertname =~ "Heartbeat.+"']
      group_by: [alertname, instance]
      repeat_interval: 4h

inhibit_rules:
  # Both say why the system is unchecked.
  - source_matchers: ['alertname =~ "HeartbeatAutoPaused|HeartbeatNoBeat"']
    target_matchers: ['alertname = "HeartbeatSystemUnchecked"']
    equal: [instance, connection]

receivers:
  - name: basis
    webhook_configs:
      - url: https://hooks.example.com/basis
        send_resolved: false # dumps and reminders end by the clock, which is no all-clear
  - name: monitoring
    webhook_configs:
      - url: https://hooks.example.com/monitoring
