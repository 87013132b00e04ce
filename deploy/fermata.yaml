# Settings for a gate that a team shares. Every key is optional, and the server
# reloads this file when it changes. See docs/policy.md.

# public_url: https://fermata.example.com
# environment: prod
# levels:
#   high: {approvers: [group:ops], escalation: [group:leads]}
# retention: {parameters: 90d}
