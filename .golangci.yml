version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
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
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Closing a reader and printing to a terminal have no error worth handling.
    presets: [std-error-handling]
    rules:
      # The check does not know this option of go-json-experiment.
      - {linters: [staticcheck], text: "SA5008: .* `embed` tag option"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fermata-gate/fermata]
