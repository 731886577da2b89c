version: 1
summary: Replace a classic queue with a quorum queue while clients keep running
help: |
  The new queue gets a new name. To keep the name, stop the consumers and use `warren migrate queue --in-place`.
  The run pauses for the retention period; `warren resume` then retires the old side.
params:
  queue: {kind: queue, required: true, help: the classic queue}
  vhost: {kind: vhost, default: /, help: its vhost}
  to-queue: {required: true, help: the name of the new quorum queue}
  retention: {kind: duration, default: 24h, help: how long the old side must be empty and unused before it is deleted}
steps:
  - action: migrate queue
    name: Audit {queue} and declare {to-queue}
    with: {queue: "{queue}", vhost: "{vhost}", to-queue: "{to-queue}", retention: "{retention}"}
    waiting: ok
    undo: {action: migrate rollback, with: {source: [queue, "{queue}"], vhost: "{vhost}"}}
  - manual: Start consumers on {to-queue}, and leave those on {queue} running.
    check: consumers-started
    with: {source: [queue, "{queue}"], vhost: "{vhost}"}
    within: 4h
  - action: migrate queue
    name: Switch the bindings to {to-queue}
    with: {queue: "{queue}", vhost: "{vhost}", to-queue: "{to-queue}"}
    waiting: ok
    undo: nothing
  - manual: Stop the consumers of {queue}.
    check: consumers-moved
    with: {source: [queue, "{queue}"], vhost: "{vhost}"}
    within: 4h
  - action: migrate queue
    name: Follow the backlog until {queue} is empty and unused
    with: {queue: "{queue}", vhost: "{vhost}", to-queue: "{to-queue}", wait: 10m}
    manual: Have whoever publishes to {queue} by name publish to {to-queue}.
    within: 12h
    undo: nothing
  - wait: retention-over
    with: {source: [queue, "{queue}"], vhost: "{vhost}"}
    within: 1m
  - action: migrate queue
    name: Move what came late
    with: {queue: "{queue}", vhost: "{vhost}", to-queue: "{to-queue}"}
    undo: nothing
  - action: migrate retire
    name: Delete {queue}
    with: {source: [queue, "{queue}"], vhost: "{vhost}"}
    undo: never
