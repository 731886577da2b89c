version: "2"

run:
  build-tags: [long]
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - lll
    - misspell
    - nolintlint
    - unconvert
    - unparam
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test helper keeps its parameter although today's callers agree on it.
      - path: _test\.go$
        linters: [unparam]
  settings:
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      rules:
        # The roles of docs/code.md. Go itself keeps cmd, tui and views out of ops/internal.
        vocabulary:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,slice,cluster,config,plan,resource,command}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal, desc: the vocabulary is plain data}
        adapters:
          files:
            - "${base-path}/ops/internal/adapter/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/adapter, desc: an adapter knows only the vocabulary}
            - {pkg: github.com/warren/warren/ops/internal/engine, desc: an adapter knows only the vocabulary}
            - {pkg: github.com/warren/warren/ops/internal/subject, desc: an adapter knows only the vocabulary}
        engines:
          files:
            - "${base-path}/ops/internal/engine/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/subject, desc: an engine serves every subject}
        subjects:
          files:
            - "${base-path}/ops/internal/subject/**"
            - "!${base-path}/ops/internal/subject/inventory/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/subject/dr, desc: no other subject builds on this one}
            - {pkg: github.com/warren/warren/ops/internal/subject/kafka, desc: no other subject builds on this one}
            - {pkg: github.com/warren/warren/ops/internal/subject/migrate, desc: no other subject builds on this one}
            - {pkg: github.com/warren/warren/ops/internal/subject/firstaid, desc: no other subject builds on this one}
            - {pkg: github.com/warren/warren/ops/internal/subject/maintenance, desc: no other subject builds on this one}
        below-the-door:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,slice,cluster,config,plan,resource,command}/**"
            - "${base-path}/ops/internal/{adapter,engine,subject}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/actions, desc: only front ends come through the door}
            - {pkg: github.com/warren/warren/ops/runbook, desc: only front ends come through the door}
        below-the-screen:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/views, desc: ops knows nothing of the screen}
            - {pkg: github.com/warren/warren/tui, desc: ops knows nothing of the screen}
        lab-is-aside:
          files: [$all, "!$test", "!${base-path}/cmd/**", "!${base-path}/ops/lab/**"]
          deny:
            - {pkg: github.com/warren/warren/ops/lab, desc: only cmd and tests use the lab}
        no-terminal-in-ops:
          files: ["${base-path}/ops/**", "!$test"]
          deny:
            - {pkg: github.com/charmbracelet, desc: ops knows nothing of the screen}
            - {pkg: github.com/spf13/cobra, desc: ops knows nothing of the command line}
        no-io-in-views:
          files: ["${base-path}/views/**", "${base-path}/ops/{cluster,plan,resource}/**", "!$test"]
          deny:
            - {pkg: os$, desc: this package does no I/O}
        adapters-own-their-libraries:
          files:
            - $all
            - "!$test"
            - "!${base-path}/ops/lab/**"
            - "!${base-path}/ops/internal/adapter/{broker,amqp,kafkaclient}/**"
          deny:
            - {pkg: github.com/michaelklishin/rabbit-hole, desc: go through ops/internal/adapter/broker}
            - {pkg: github.com/rabbitmq/amqp091-go, desc: go through ops/internal/adapter/amqp}
            - {pkg: github.com/twmb/franz-go, desc: go through ops/internal/adapter/kafkaclient}
