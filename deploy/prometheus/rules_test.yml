# Run with: promtool test rules rules_test.yml
# Each case has a gate just past a threshold, and another that must stay quiet.
rule_files: [rules.yml]
evaluation_interval: 5m
tests:
  - name: the gate is down at once, but only when every replica is
    interval: 5m
    input_series:
      - {series: 'up{job="fermata", instance="a"}', values: 1 0 0}
      - {series: 'up{job="fermata", instance="b"}', values: 1 1 0}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}
    alert_rule_test:
      - alertname: FermataDown
        eval_time: 10m
        exp_alerts: &down
          - exp_labels: {job: fermata, severity: critical}
            exp_annotations:
              summary: No replica of the gate can answer, so agents are refused whatever needs a person.

  - name: a gate that is not scraped at all is down
    alert_rule_test:
      - {alertname: FermataDown, eval_time: 0m, exp_alerts: *down}

  - name: a backlog adds up the levels and not the replicas
    interval: 5m
    input_series:
      - {series: 'fermata_pending{gate="ten", instance="a", risk="high"}', values: 10 10}
      - {series: 'fermata_pending{gate="ten", instance="b", risk="high"}', values: 10 10}
      - {series: 'fermata_pending{gate="eleven", risk="high"}', values: 6 6}
      - {series: 'fermata_pending{gate="eleven", risk="low"}', values: 5 5}
      - {series: 'fermata_pending{gate="fifty", risk="low"}', values: 50 50}
      - {series: 'fermata_pending{gate="more", risk="low"}', values: 51 51}
    promql_expr_test:
      - expr: sum by (gate, severity) (ALERTS{alertname="FermataBacklog", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{gate="eleven", severity="warning"}', value: 1}
          - {labels: '{gate="fifty", severity="warning"}', value: 1}
          - {labels: '{gate="more", severity="warning"}', value: 1}
          - {labels: '{gate="more", severity="critical"}', value: 1}

  - name: decisions are slow past 2 hours for high and 15 minutes for critical
    interval: 5m
    input_series:
      - {series: 'fermata_decision_seconds_sum{gate="slow", risk="high"}', values: 0 7210}
      - {series: 'fermata_decision_seconds_count{gate="slow", risk="high"}', values: 0 1}
      - {series: 'fermata_decision_seconds_sum{gate="slow", risk="critical"}', values: 0 910}
      - {series: 'fermata_decision_seconds_count{gate="slow", risk="critical"}', values: 0 1}
      - {series: 'fermata_decision_seconds_sum{gate="quick", risk="high"}', values: 0 14380}
      - {series: 'fermata_decision_seconds_count{gate="quick", risk="high"}', values: 0 2}
      - {series: 'fermata_decision_seconds_sum{gate="quick", risk="critical"}', values: 0 1780}
      - {series: 'fermata_decision_seconds_count{gate="quick", risk="critical"}', values: 0 2}
      - {series: 'fermata_decision_seconds_sum{gate="idle", risk="critical"}', values: 5000 5000}
      - {series: 'fermata_decision_seconds_count{gate="idle", risk="critical"}', values: 1 1}
    promql_expr_test:
      - expr: sum by (gate, risk, severity) (ALERTS{alertname="FermataSlowDecisions"})
        eval_time: 5m
        exp_samples:
          - {labels: '{gate="slow", risk="high", severity="warning"}', value: 1}
          - {labels: '{gate="slow", risk="critical", severity="critical"}', value: 1}

  - name: escalations alert past 30%, across a restart too
    interval: 5m
    input_series:
      - {series: 'fermata_held_total{gate="over"}', values: 0 50 0 50}
      - {series: 'fermata_escalated_total{gate="over"}', values: 0 30 0 1}
      - {series: 'fermata_held_total{gate="under"}', values: 0 50 50 100}
      - {series: 'fermata_escalated_total{gate="under"}', values: 0 10 10 29}
    promql_expr_test:
      - expr: sum by (gate) (ALERTS{alertname="FermataEscalationRateHigh"})
        eval_time: 15m
        exp_samples: [{labels: '{gate="over"}', value: 1}]

  - name: server errors and time down both cost availability
    interval: 5m
    input_series:
      - {series: 'up{job="fermata", gate="errors"}', values: 1 1 1}
      - {series: 'fermata_api_answers_total{job="fermata", gate="errors"}', values: 0 0 10000}
      - {series: 'fermata_api_errors_total{job="fermata", gate="errors"}', values: 0 0 11}
      - {series: 'up{job="fermata", gate="fine"}', values: 1 1 1}
      - {series: 'fermata_api_answers_total{job="fermata", gate="fine"}', values: 0 0 10000}
      - {series: 'fermata_api_errors_total{job="fermata", gate="fine"}', values: 0 0 9}
      - {series: 'up{job="fermata", gate="outage"}', values: 1 0 1}
      - {series: 'fermata_api_answers_total{job="fermata", gate="outage"}', values: 0 _ 0}
      - {series: 'fermata_api_errors_total{job="fermata", gate="outage"}', values: 0 _ 0}
    promql_expr_test:
      - expr: sum by (gate) (ALERTS{alertname="FermataAvailabilityLow"})
        eval_time: 10m
        exp_samples: [{labels: '{gate="errors"}', value: 1}, {labels: '{gate="outage"}', value: 1}]

  - name: any dead letter or unknown outcome alerts, until it is reopened or a day old
    interval: 5m
    input_series:
      - {series: 'fermata_dead_letters{gate="left"}', values: 1+0x300}
      - {series: 'fermata_dead_letters{gate="reopened"}', values: 1 0+0x299}
      - {series: 'fermata_dead_letters{gate="another"}', values: 1+0x290 0 1+0x8}
      - {series: 'fermata_unknown_outcomes{gate="left"}', values: 0 1+0x299}
    promql_expr_test:
      - expr: sum by (alertname, gate) (ALERTS{gate!=""})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FermataDeadLetter", gate="left"}', value: 1}
          - {labels: '{alertname="FermataDeadLetter", gate="another"}', value: 1}
          - {labels: '{alertname="FermataUnknownOutcome", gate="left"}', value: 1}
      - expr: sum by (alertname, gate) (ALERTS{gate!=""})
        eval_time: 25h
        exp_samples: [{labels: '{alertname="FermataDeadLetter", gate="another"}', value: 1}]

  - name: failing deliveries, a full disk and lasting failures of look-ups or settings alert
    interval: 5m
    input_series:
      - {series: 'fermata_delivery_failures_total{gate="bad"}', values: 3 4}
      - {series: 'fermata_oncall_failing_schedules{gate="bad"}', values: 1 1}
      - {series: 'fermata_settings_refused{gate="bad"}', values: 1 1}
      - {series: 'fermata_disk_full{gate="bad"}', values: 0 1}
      - {series: 'fermata_settings_refused{gate="fine"}', values: 0 1}
      - {series: 'fermata_disk_full{gate="fine"}', values: 0 0}
      - {series: 'fermata_delivery_failures_total{gate="fine"}', values: 3 3}
      - {series: 'fermata_oncall_failing_schedules{gate="fine"}', values: 0 1}
    promql_expr_test:
      - expr: sum by (alertname, gate) (ALERTS{gate!="", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="FermataDeliveryFailing", gate="bad"}', value: 1}
          - {labels: '{alertname="FermataOnCallLookupFailing", gate="bad"}', value: 1}
          - {labels: '{alertname="FermataSettingsRefused", gate="bad"}', value: 1}
          - {labels: '{alertname="FermataDiskFull", gate="bad"}', value: 1}
