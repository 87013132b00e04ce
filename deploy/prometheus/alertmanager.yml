# An example that sends Fermata's alerts to PagerDuty, each with its severity.
route:
  receiver: default
  routes:
    - matchers: ['alertname =~ "Fermata.*"']
      receiver: fermata-pagerduty
      group_by: [alertname, severity]
      routes:
        - matchers: ['alertname = "FermataDown"']
          group_wait: 0s
inhibit_rules:
  - source_matchers: ['alertname = "FermataBacklog"', 'severity = "critical"']
    target_matchers: ['alertname = "FermataBacklog"', 'severity = "warning"']
receivers:
  - name: default
  - name: fermata-pagerduty
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-key # of an Events API v2 integration
        severity: "{{ .CommonLabels.severity }}"
        description: "{{ .CommonAnnotations.summary }}"
