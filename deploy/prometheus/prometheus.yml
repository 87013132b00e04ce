# An example. Scrape each replica by its own address, not through a load balancer.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["localhost:9093"]}]
scrape_configs:
  - job_name: fermata
    authorization:
      credentials_file: /etc/prometheus/fermata-token # the setting metrics.token
    static_configs: [{targets: ["localhost:7420"]}]
