public_url: https://fermata.example.com
environment: dev
ask_at: {dev: medium, staging: low, prod: low}
claim_ttl: 2h
levels:
  medium: {ttl: 10m}
  high: {approvers: [group:ops], escalation: ["oncall:sre"], keep_earlier: true, exclude_owner: true}
  critical: {seats: [group:ops, group:security], ttl: 3h}
rules:
  - name: no-mass-mail
    when: tool == "send_email" && parameters.to contains "all@"
    then: deny
    reason: Mail to everyone goes through the communications team.
trust: {after: 5}
raise_after_failure: 15m
limits: {pending_per_agent: 50}
retention: {parameters: 90d}
metrics: {token: a-token-for-scraping-the-metrics}
oncall:
  sre:
    rota: {people: [ops-2], start: "2026-01-05T09:00:00Z", shift: 7d}
    fallback: [group:ops]
reviews: {ttl: 12h, approvers: [group:ops]}
auto_review: {keep: 7d}
channels:
  - {type: webhook, url: "${FORMATS_WEBHOOK}", secret: a-secret, min_risk: critical}
