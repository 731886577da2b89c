version: 1
summary: Move a Celery application to quorum queues, delayed tasks included
help: |
  It needs Celery 5.5 or later. Old and new pods run side by side, so one rolling update is enough.
  The run pauses for the retention period; `warren resume` then retires the old side.
params:
  old: {kind: vhost, required: true, help: the vhost to leave}
  new: {required: true, help: the vhost to create}
  celery-prefix: {help: "the prefix of Celery's delay levels, if they have one"}
  retention: {kind: duration, default: 24h, help: how long the old side must be empty and unused before it is deleted}
steps:
  - action: migrate vhost
    name: Audit {old} and create {new}
    with: {old: "{old}", new: "{new}", celery: true, celery-prefix: "{celery-prefix}", retention: "{retention}"}
    waiting: ok
    undo: {action: migrate rollback, with: {source: [vhost, "{old}"], vhost: "{old}"}}
  - manual: Deploy the settings that `warren migrate vhost {old} {new} --celery --dry-run` prints, and start one worker with CELERY_QUORUM=1.
    check: connections
    with: {vhost: "{new}"}
    within: 4h
  - manual: Roll the other workers over with CELERY_QUORUM=1. An old worker gives back its ETA tasks when it stops.
    check: consumers-moved
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    within: 4h
  - action: migrate vhost
    name: Follow the backlog until vhost {old} is empty and unused
    with: {old: "{old}", new: "{new}", celery: true, celery-prefix: "{celery-prefix}", wait: 10m}
    manual: Roll the producers over, the scheduler (beat) too.
    within: 12h
    undo: nothing
  - wait: retention-over
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    within: 1m
  - action: migrate vhost
    name: Move what came late
    with: {old: "{old}", new: "{new}", celery: true, celery-prefix: "{celery-prefix}"}
    undo: nothing
  - action: migrate retire
    name: Delete vhost {old}
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    undo: never
