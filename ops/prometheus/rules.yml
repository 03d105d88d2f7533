# Alerts about Heartbeat itself. They expect the job name "heartbeat", and a scrape at least once
# a minute.
#
# Each looks back 3 minutes, so that a missed scrape does not restart its `for`.
# heartbeat_active is 0 outside active hours and in a silence. When it returns to 1, the look-back
# and the `for` give the first beats time to succeed.
#
# To make the links clickable, put the address of your copy of the docs before docs/runbook.md.
groups:
  - name: heartbeat-service
    # Reminders and held findings go out at any hour, so these ignore active hours.
    rules:
      - alert: HeartbeatDown
        expr: |
          up{job="heartbeat"} == 0
          or heartbeat_healthy == 0
          or absent(up{job="heartbeat"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Heartbeat is down or stalled, so nothing is being checked
          runbook_url: docs/runbook.md#heartbeatdown

      - alert: HeartbeatDeliveriesStuck
        expr: min_over_time(heartbeat_delivery_wait_seconds[3m]) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Channel {{ $labels.channel }} is not taking alerts
          runbook_url: docs/runbook.md#heartbeatdeliveriesstuck

      - alert: HeartbeatHeld
        expr: min_over_time(heartbeat_held[3m]) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: All checks have been paused for four hours
          runbook_url: docs/runbook.md#heartbeatheld

  - name: heartbeat-systems
    rules:
      - alert: HeartbeatNoBeat
        expr: |
          time() - max_over_time(heartbeat_last_beat_timestamp_seconds[3m])
            > 3 * (min_over_time(heartbeat_interval_seconds[3m]) > 0)
          and max_over_time(heartbeat_paused[3m]) == 0
          and min_over_time(heartbeat_active[3m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No check of {{ $labels.connection | toUpper }} has ended for three intervals
          runbook_url: docs/runbook.md#heartbeatnobeat

      - alert: HeartbeatSystemUnchecked
        expr: |
          time() - max_over_time(heartbeat_last_success_timestamp_seconds[3m])
            > 3 * (min_over_time(heartbeat_interval_seconds[3m]) > 0)
          and min_over_time(heartbeat_active[3m]) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No check of {{ $labels.connection | toUpper }} has succeeded for three intervals
          runbook_url: docs/runbook.md#heartbeatsystemunchecked

      - alert: HeartbeatAutoPaused
        expr: |
          min_over_time(heartbeat_paused[3m]) == 1
          and min_over_time(heartbeat_interval_seconds[3m]) > 0
          and min_over_time(heartbeat_active[3m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Checks of {{ $labels.connection | toUpper }} are paused by errors or a refused logon
          runbook_url: docs/runbook.md#heartbeatautopaused

      - alert: HeartbeatPartlyBlind
        expr: |
          min_over_time(heartbeat_tasks_unchecked[3m]) + min_over_time(heartbeat_dumps_hidden[3m]) > 0
          and min_over_time(heartbeat_active[3m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some tasks on {{ $labels.connection | toUpper }} cannot be checked
          runbook_url: docs/runbook.md#heartbeatpartlyblind

      - alert: HeartbeatTokenBudget
        expr: |
          min_over_time(heartbeat_model_tokens_today[3m])
            / max_over_time(heartbeat_model_token_budget[3m]) >= 0.8
          and ignoring (connection) min_over_time(heartbeat_active[3m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The model has used {{ $value | humanizePercentage }} of today's tokens
          runbook_url: docs/runbook.md#heartbeattokenbudget
