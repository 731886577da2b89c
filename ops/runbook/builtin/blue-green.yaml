version: 1
summary: Move to a new cluster, with mirrored queues as quorum queues
help: |
  Run it on the old cluster. Clients change their host: consumers first, then publishers.
  The run pauses for the retention period; `warren resume` then retires the old side.
params:
  to: {kind: target, required: true, help: the new cluster}
  vhost: {kind: vhost, help: move only this vhost}
  all: {kind: switch, help: "convert every eligible classic queue, not only the mirrored ones"}
  retention: {kind: duration, default: 24h, help: how long the old side must be empty and unused before it is deleted}
steps:
  - action: migrate cluster
    name: Audit, copy the definitions to {to} and verify them
    with: {to: "{to}", vhost: "{vhost}", all: "{all}", retention: "{retention}"}
    waiting: ok
    undo: {action: migrate rollback, with: {source: cluster, vhost: "{vhost}"}}
  - manual: Start consumers on {to}, then stop those on the old cluster.
    check: consumers-moved
    with: {source: cluster, vhost: "{vhost}"}
    within: 4h
  - action: migrate cluster
    name: Follow the backlog until the old side is empty and unused
    with: {to: "{to}", vhost: "{vhost}", all: "{all}", wait: 10m}
    manual: Point the publishers at {to}.
    within: 12h
    undo: nothing
  - wait: retention-over
    with: {source: cluster, vhost: "{vhost}"}
    within: 1m
  - action: migrate cluster
    name: Move what came late
    with: {to: "{to}", vhost: "{vhost}", all: "{all}"}
    undo: nothing
  - action: migrate retire
    name: Delete the old side
    with: {source: cluster, vhost: "{vhost}"}
    undo: never
