# Alerts for a gate that is scraped as the job "fermata".
#
# Every replica reports the whole gate, so replicas are combined with max, never
# with sum. Only the API's answers are each replica's own. Any other label that
# you give the targets, such as one for each of several gates, is kept.
groups:
  - name: fermata
    rules:
      - record: gate:fermata_up:max
        expr: max without (instance) (up{job="fermata"})
      - record: gate:fermata_pending:max
        expr: max without (instance) (sum without (risk) (fermata_pending))
      - record: gate:fermata_dead_letters:max
        expr: max without (instance) (fermata_dead_letters)
      - record: gate:fermata_unknown_outcomes:max
        expr: max without (instance) (fermata_unknown_outcomes)
      # The window is longer than the 4 h that a high request waits at each step.
      - record: gate:fermata_decision_seconds:mean6h
        expr: |
          max without (instance) (increase(fermata_decision_seconds_sum[6h]))
          / max without (instance) (increase(fermata_decision_seconds_count[6h]))
      - record: gate:fermata_escalated:ratio1d
        expr: |
          max without (instance) (increase(fermata_escalated_total[1d]))
          / max without (instance) (increase(fermata_held_total[1d]))
      # The share of the time that a replica was up, times the share of answers without a server error.
      - record: gate:fermata_availability:ratio1d
        expr: |
          avg_over_time(gate:fermata_up:max[1d]) * (
            1 - sum without (instance) (increase(fermata_api_errors_total[1d]))
              / (sum without (instance) (increase(fermata_api_answers_total[1d])) > 0)
          )
          or avg_over_time(gate:fermata_up:max[1d])

      - alert: FermataDown
        expr: gate:fermata_up:max == 0 or absent(up{job="fermata"})
        labels: {severity: critical}
        annotations:
          summary: No replica of the gate can answer, so agents are refused whatever needs a person.

      - alert: FermataAvailabilityLow
        expr: gate:fermata_availability:ratio1d < 0.999
        labels: {severity: warning}
        annotations:
          summary: The gate's availability over a day is under 99.9%.

      - alert: FermataBacklog
        expr: gate:fermata_pending:max > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} requests wait for a decision. See `fermata list`."

      - alert: FermataBacklog
        expr: gate:fermata_pending:max > 50
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} requests wait for a decision. See `fermata list`."

      - alert: FermataSlowDecisions
        expr: gate:fermata_decision_seconds:mean6h{risk="high"} > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: High-risk requests take over 2 hours to decide, on average.

      - alert: FermataSlowDecisions
        expr: gate:fermata_decision_seconds:mean6h{risk="critical"} > 15 * 60
        labels: {severity: critical}
        annotations:
          summary: Critical requests take over 15 minutes to decide, on average.

      - alert: FermataEscalationRateHigh
        expr: gate:fermata_escalated:ratio1d > 0.3
        labels: {severity: warning}
        annotations:
          summary: Over 30% of held requests escalate, so their first approvers are not answering.

      # This and the next last until the request is reopened, or has been left alone for a day.
      - alert: FermataDeadLetter
        expr: |
          gate:fermata_dead_letters:max > 0 unless (
            gate:fermata_dead_letters:max == min_over_time(gate:fermata_dead_letters:max[1d])
            and gate:fermata_dead_letters:max offset 1d
          )
        labels: {severity: warning}
        annotations:
          summary: A request timed out. See `fermata dead-letters`.

      - alert: FermataUnknownOutcome
        expr: |
          gate:fermata_unknown_outcomes:max > 0 unless (
            gate:fermata_unknown_outcomes:max == min_over_time(gate:fermata_unknown_outcomes:max[1d])
            and gate:fermata_unknown_outcomes:max offset 1d
          )
        labels: {severity: warning}
        annotations:
          summary: An approved call may or may not have run. See `fermata list --state unknown`.

      - alert: FermataDeliveryFailing
        expr: max without (instance) (increase(fermata_delivery_failures_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A notification could not be delivered, so an approver may not know of a request.

      - alert: FermataOnCallLookupFailing
        expr: max without (instance) (fermata_oncall_failing_schedules) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests go to the fallback approvers instead of who is on call. See `fermata oncall`.

      - alert: FermataSettingsRefused
        expr: max without (instance) (fermata_settings_refused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The settings file is not in force, so an earlier policy applies. See `fermata doctor`.

      - alert: FermataDiskFull
        expr: max without (instance) (fermata_disk_full) > 0
        labels: {severity: critical}
        annotations:
          summary: The gate's disk is full, so it cannot record calls or decisions.
