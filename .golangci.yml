version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The import rules of docs/architecture.md. A test may import any wing,
    # since it runs the agent's side against a real server.
    depguard:
      rules:
        core:
          list-mode: lax
          files: ["**/internal/core/**", "!$test"]
          allow: [github.com/fermata-gate/fermata/approval, github.com/fermata-gate/fermata/internal/core/, net/netip, net/url]
          deny:
            - {pkg: github.com/fermata-gate/fermata, desc: core imports only itself and approval}
            - {pkg: database/sql, desc: core does no I/O}
            - {pkg: io/ioutil, desc: core does no I/O}
            - {pkg: log, desc: core does no I/O}
            - {pkg: net, desc: core does no I/O}
            - {pkg: os, desc: core does no I/O}
            - {pkg: path/filepath, desc: "core does no I/O, and judges paths alike on every system"}
            - {pkg: syscall, desc: core does no I/O}
            - {pkg: golang.org/x/sys, desc: core does no I/O}
        agent:
          files: ["**/internal/agent/**", "!$test"]
          deny:
            - {pkg: github.com/fermata-gate/fermata/internal/server, desc: "the agent's side reaches the gate only over HTTP; put what both need in core"}
            - {pkg: github.com/fermata-gate/fermata/internal/cli, desc: only cmd imports cli}
        server:
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/fermata-gate/fermata/internal/agent, desc: "the server does not import the agent's side; put what both need in core"}
            - {pkg: github.com/fermata-gate/fermata/internal/cli, desc: only cmd imports cli}
        shared:
          list-mode: lax
          files: ["**/internal/home/**", "${config-path}/approval/**", "${config-path}/client/**", "!$test"]
          allow: [github.com/fermata-gate/fermata/internal/core/]
          deny:
            - {pkg: github.com/fermata-gate/fermata/internal, desc: "every wing imports this package, so it may import only core"}
        testing:
          files: ["!**/internal/testing/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: github.com/fermata-gate/fermata/internal/testing, desc: only tests may import internal/testing}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: core has no clock; take the time as an argument}
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Closing a reader and printing to a terminal have no error worth handling.
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^internal/core/}
      - {linters: [forbidigo], path: _test\.go$}
      # The check does not know this option of go-json-experiment.
      - {linters: [staticcheck], text: "SA5008: .* `embed` tag option"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fermata-gate/fermata]
