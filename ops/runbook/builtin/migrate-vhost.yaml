version: 1
summary: Move a vhost to a new one that has quorum queues
help: |
  Clients change only their vhost: consumers first, then publishers.
  The run pauses for the retention period; `warren resume` then retires the old side.
params:
  old: {kind: vhost, required: true, help: the vhost to leave}
  new: {required: true, help: the vhost to create}
  retention: {kind: duration, default: 24h, help: how long the old side must be empty and unused before it is deleted}
steps:
  - action: migrate vhost
    name: Audit {old}, build {new} and verify it
    with: {old: "{old}", new: "{new}", retention: "{retention}"}
    waiting: ok
    undo: {action: migrate rollback, with: {source: [vhost, "{old}"], vhost: "{old}"}}
  - manual: Start consumers in vhost {new}, then stop those in {old}.
    check: consumers-moved
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    within: 4h
  - action: migrate vhost
    name: Follow the backlog until vhost {old} is empty and unused
    with: {old: "{old}", new: "{new}", wait: 10m}
    manual: Point the publishers at vhost {new}.
    within: 12h
    undo: nothing
  - wait: retention-over
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    within: 1m
  - action: migrate vhost
    name: Move what came late
    with: {old: "{old}", new: "{new}"}
    undo: nothing
  - action: migrate retire
    name: Delete vhost {old}
    with: {source: [vhost, "{old}"], vhost: "{old}"}
    undo: never
