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
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      rules:
        # The layers of docs/code.md, lowest first. A package imports only from
        # lower layers: each rule closes a layer to itself and to those below it.
        layer-01-text:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/text/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/text$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/keymap$, desc: import only from lower layers}
        layer-02-model:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/cluster$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/config$, desc: import only from lower layers}
        layer-03-plans:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/plan$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/definitions$, desc: import only from lower layers}
        layer-04-adapters:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/broker$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/amqp$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/kafkaclient$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/nodecmd$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/journal$, desc: import only from lower layers}
        layer-05-engines:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/watch$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/audit$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/run$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/mover$, desc: import only from lower layers}
        layer-06-steps:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/steps$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/celery$, desc: import only from lower layers}
        layer-07-shared-planners:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/membership$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/transfer$, desc: import only from lower layers}
        layer-08-subjects:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit,dr,firstaid,migrate,kafka}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer,maintenance,fix}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/internal/maintenance$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/internal/fix$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/dr$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/firstaid$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/migrate$, desc: import only from lower layers}
            - {pkg: github.com/warren/warren/ops/kafka$, desc: import only from lower layers}
        layer-09-actions:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit,dr,firstaid,migrate,kafka,actions}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer,maintenance,fix}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/actions$, desc: import only from lower layers}
        layer-10-runbook:
          files:
            - "${base-path}/keymap/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit,dr,firstaid,migrate,kafka,actions,runbook}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer,maintenance,fix}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/ops/runbook$, desc: import only from lower layers}
        layer-11-views:
          files:
            - "${base-path}/{keymap,views}/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit,dr,firstaid,migrate,kafka,actions,runbook}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer,maintenance,fix}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/views$, desc: import only from lower layers}
        layer-12-tui:
          files:
            - "${base-path}/{keymap,views,tui}/**"
            - "${base-path}/ops/{text,cluster,config,plan,definitions,journal,watch,audit,dr,firstaid,migrate,kafka,actions,runbook}/**"
            - "${base-path}/ops/internal/{broker,amqp,kafkaclient,nodecmd,run,mover,steps,celery,membership,transfer,maintenance,fix}/**"
            - "!$test"
          deny:
            - {pkg: github.com/warren/warren/tui$, desc: import only from lower layers}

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
          files: ["${base-path}/views/**", "${base-path}/ops/{cluster,plan}/**", "!$test"]
          deny:
            - {pkg: os$, desc: this package does no I/O}
        adapters-own-their-libraries:
          files:
            - $all
            - "!$test"
            - "!${base-path}/ops/lab/**"
            - "!${base-path}/ops/internal/{broker,amqp,kafkaclient}/**"
          deny:
            - {pkg: github.com/michaelklishin/rabbit-hole, desc: go through ops/internal/broker}
            - {pkg: github.com/rabbitmq/amqp091-go, desc: go through ops/internal/amqp}
            - {pkg: github.com/twmb/franz-go, desc: go through ops/internal/kafkaclient}
