# promtool test rules ops/prometheus/rules.test.yml
# One sample a minute: "1x9" is ten samples of 1, "0+60x9" rises by 60, and "_" is a missed scrape.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A sound service fires nothing, even with a daily task or a system that has no tasks
    interval: 1m
    input_series:
      - &up {series: 'up{job="heartbeat"}', values: 1x200}
      - {series: 'heartbeat_healthy{job="heartbeat"}', values: 1x200}
      - {series: 'heartbeat_delivery_wait_seconds{channel="ops"}', values: 0x10 20x20 0x169}
      - {series: heartbeat_model_tokens_today, values: 79x200}
      - &budget {series: heartbeat_model_token_budget, values: 100x200}
      - &active {series: 'heartbeat_active{connection="prd"}', values: 1x200}
      - &unpaused {series: 'heartbeat_paused{connection="prd"}', values: 0x200}
      - {series: 'heartbeat_interval_seconds{connection="prd"}', values: 86400x200}
      - &no_beat {series: 'heartbeat_last_beat_timestamp_seconds{connection="prd"}', values: 0x200}
      - &no_success {series: 'heartbeat_last_success_timestamp_seconds{connection="prd"}', values: 0x200}
      - {series: 'heartbeat_active{connection="spare"}', values: 1x200}
      - {series: 'heartbeat_paused{connection="spare"}', values: 0x99 1x100}
      - {series: 'heartbeat_interval_seconds{connection="spare"}', values: 0x200}
      - {series: 'heartbeat_last_beat_timestamp_seconds{connection="spare"}', values: 0x200}
      - {series: 'heartbeat_last_success_timestamp_seconds{connection="spare"}', values: 0x200}
    promql_expr_test:
      - {eval_time: 200m, expr: &ever_fired 'count_over_time(ALERTS{alertstate="firing"}[1d])'}

  - name: A service that is down or stalled fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="heartbeat",instance="down"}', values: 1 0x9}
      - {series: 'up{job="heartbeat",instance="restarted"}', values: 1 1 0 0 1x6}
      - {series: 'up{job="heartbeat",instance="stalled"}', values: 1x10}
      - {series: 'heartbeat_healthy{job="heartbeat",instance="stalled"}', values: 1 0x9}
      - {series: 'up{job="other",instance="other"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: HeartbeatDown}
      - eval_time: 4m
        alertname: HeartbeatDown
        exp_alerts:
          - exp_labels: {severity: critical, job: heartbeat, instance: down}
            exp_annotations: &down
              summary: Heartbeat is down or stalled, so nothing is being checked
              runbook_url: docs/runbook.md#heartbeatdown
          - exp_labels: {severity: critical, job: heartbeat, instance: stalled}
            exp_annotations: *down

  - name: A service that is not scraped at all fires
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: HeartbeatDown
        exp_alerts: [{exp_labels: {severity: critical, job: heartbeat}, exp_annotations: *down}]

  - name: An alert that waits ten minutes fires, and an old one sent after a restart does not
    interval: 1m
    input_series:
      - {series: 'heartbeat_delivery_wait_seconds{channel="ops"}', values: 0+60x20 0x5}
      - {series: 'heartbeat_delivery_wait_seconds{channel="mail"}', values: _x8 9000 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: HeartbeatDeliveriesStuck}
      - eval_time: 11m
        alertname: HeartbeatDeliveriesStuck
        exp_alerts:
          - exp_labels: {severity: critical, channel: ops}
            exp_annotations:
              summary: Channel ops is not taking alerts
              runbook_url: docs/runbook.md#heartbeatdeliveriesstuck
      - {eval_time: 21m, alertname: HeartbeatDeliveriesStuck}

  - name: Beats that stop fire, in spite of a missed scrape
    interval: 1m
    input_series:
      - {series: 'heartbeat_active{connection="prd"}', values: 1x17 stale 1x10}
      - {series: 'heartbeat_paused{connection="prd"}', values: 0x17 stale 0x10}
      - {series: 'heartbeat_interval_seconds{connection="prd"}', values: 300x17 stale 300x10}
      - {series: 'heartbeat_last_beat_timestamp_seconds{connection="prd"}', values: 0x17 stale 0x10}
    alert_rule_test:
      - {eval_time: 20m, alertname: HeartbeatNoBeat}
      - eval_time: 21m
        alertname: HeartbeatNoBeat
        exp_alerts:
          - exp_labels: &critical {severity: critical, connection: prd}
            exp_annotations:
              summary: No check of PRD has ended for three intervals
              runbook_url: docs/runbook.md#heartbeatnobeat

  - name: An outage is unchecked, then auto-paused, and the recovery ends both
    interval: 1m
    input_series:
      - *up
      - *active
      - &interval {series: 'heartbeat_interval_seconds{connection="prd"}', values: 300x200}
      - {series: 'heartbeat_paused{connection="prd"}', values: 0x99 1x49 0x50}
      - {series: 'heartbeat_last_beat_timestamp_seconds{connection="prd"}', values: 0+60x99 6000x49 9000+60x50}
      - {series: 'heartbeat_last_success_timestamp_seconds{connection="prd"}', values: 0x149 9000+60x50}
    alert_rule_test:
      - {eval_time: 25m, alertname: HeartbeatSystemUnchecked}
      - eval_time: 26m
        alertname: HeartbeatSystemUnchecked
        exp_alerts:
          - exp_labels: *critical
            exp_annotations:
              summary: No check of PRD has succeeded for three intervals
              runbook_url: docs/runbook.md#heartbeatsystemunchecked
      - {eval_time: 99m, alertname: HeartbeatAutoPaused}
      - eval_time: 108m
        alertname: HeartbeatAutoPaused
        exp_alerts:
          - exp_labels: *critical
            exp_annotations:
              summary: Checks of PRD are paused by errors or a refused logon
              runbook_url: docs/runbook.md#heartbeatautopaused
      - {eval_time: 149m, alertname: HeartbeatNoBeat}
    promql_expr_test:
      - {eval_time: 150m, expr: ALERTS}

  - name: Tasks that keep failing fire
    interval: 1m
    input_series:
      - *active
      - &failing {series: 'heartbeat_tasks_unchecked{connection="prd"}', values: 2x200}
      - &shown {series: 'heartbeat_dumps_hidden{connection="prd"}', values: 0x200}
    alert_rule_test:
      - {eval_time: 14m, alertname: HeartbeatPartlyBlind}
      - eval_time: 15m
        alertname: HeartbeatPartlyBlind
        exp_alerts:
          - exp_labels: {severity: warning, connection: prd}
            exp_annotations:
              summary: Some tasks on PRD cannot be checked
              runbook_url: docs/runbook.md#heartbeatpartlyblind

  - name: Four fifths of the tokens fire once for all systems, until the next day
    interval: 1m
    input_series:
      - *active
      - *budget
      - {series: 'heartbeat_active{connection="dev"}', values: 1x200}
      - {series: heartbeat_model_tokens_today, values: 85x19 0x10}
    alert_rule_test:
      - eval_time: 19m
        alertname: HeartbeatTokenBudget
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The model has used 85% of today's tokens
              runbook_url: docs/runbook.md#heartbeattokenbudget
      - {eval_time: 20m, alertname: HeartbeatTokenBudget}

  - name: Nothing fires in a night or a silence, nor in the first minutes after, but it does then
    interval: 1m
    input_series:
      - *up
      - *interval
      - *no_beat
      - *no_success
      - *failing
      - *shown
      - *budget
      - &night {series: 'heartbeat_active{connection="prd"}', values: 0x119 1x80}
      - {series: 'heartbeat_paused{connection="prd"}', values: 1x159 0x40}
      - {series: heartbeat_model_tokens_today, values: 100x200}
    promql_expr_test:
      - {eval_time: 126m, expr: *ever_fired}
      - eval_time: 200m
        expr: group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples:
          - {labels: '{alertname="HeartbeatNoBeat"}', value: 1}
          - {labels: '{alertname="HeartbeatSystemUnchecked"}', value: 1}
          - {labels: '{alertname="HeartbeatAutoPaused"}', value: 1}
          - {labels: '{alertname="HeartbeatPartlyBlind"}', value: 1}
          - {labels: '{alertname="HeartbeatTokenBudget"}', value: 1}

  - name: A morning whose first beat is slow and fails, and whose second succeeds, fires nothing
    interval: 1m
    input_series:
      - *up
      - *night
      - *interval
      - *unpaused
      - {series: 'heartbeat_last_beat_timestamp_seconds{connection="prd"}', values: 0x123 7440+60x76}
      - {series: 'heartbeat_last_success_timestamp_seconds{connection="prd"}', values: 0x128 7740+60x71}
    promql_expr_test:
      - {eval_time: 200m, expr: *ever_fired}

  - name: A pause that was forgotten fires after four hours, and ends with it
    interval: 1m
    input_series:
      - {series: heartbeat_held, values: 1x249 0x10}
    alert_rule_test:
      - {eval_time: 239m, alertname: HeartbeatHeld}
      - eval_time: 245m
        alertname: HeartbeatHeld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: All checks have been paused for four hours
              runbook_url: docs/runbook.md#heartbeatheld
      - {eval_time: 251m, alertname: HeartbeatHeld}
