version: 1
summary: Move one exchange and its queues to Kafka
help: |
  Creates the topics, taps the exchange, cuts its queues over to consumer groups, and retires the RabbitMQ side.
  The bridge must outlast the runbook's pauses, so you start it as a process of its own when asked.
  TLS and SASL settings come from the context's kafka table.
params:
  exchange: {required: true, help: the exchange to move}
  vhost: {kind: vhost, default: /, help: its vhost}
  brokers: {help: "Kafka's brokers, as HOST:PORT, unless the context has them"}
  map: {help: the map file}
  verify: {kind: switch, help: "send a marked message, which real consumers will see"}
  move-backlog: {kind: switch, help: move what the queues hold to Kafka instead of waiting for their consumers}
  retention: {kind: duration, default: 24h, help: how long the RabbitMQ side must be idle before it is deleted}
steps:
  - action: kafka apply
    name: Create the topics of {exchange}
    with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}", map: "{map}"}
    undo: nothing
  - action: kafka bridge
    name: Tap {exchange}
    with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}", map: "{map}", once: true}
    # One rollback undoes this step and all later ones.
    undo: {action: kafka rollback, with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}"}}
  - manual: Start `warren kafka bridge` for {exchange} under a supervisor or in another terminal, and keep it running.
    name: Start the bridge
    check: kafka-bridge-running
    with: {exchange: "{exchange}", vhost: "{vhost}"}
  - action: kafka verify
    name: Send a marked message
    offer: verify
    with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}", map: "{map}"}
    undo: nothing
  - action: kafka cut
    name: Cut its queues over to consumer groups
    with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}", map: "{map}", move-backlog: "{move-backlog}"}
    manual: Keep the old consumers running until their queues are empty.
    undo: nothing
  - manual: Start the consumers on Kafka and stop the old ones. Then switch the publishers of {exchange} to its topics.
    name: Switch the clients
    check: kafka-clients-gone
    with: {exchange: "{exchange}", vhost: "{vhost}"}
  - action: kafka retire
    name: Retire {exchange} after {retention} of idleness
    with: {exchange: "{exchange}", vhost: "{vhost}", brokers: "{brokers}", map: "{map}", retention: "{retention}"}
    within: 1m
    undo: nothing
