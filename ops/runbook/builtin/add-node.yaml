version: 1
summary: Give a new node its share of members and leaders
help: |
  Waits until the node has joined the cluster. Then it takes over its share of quorum queue
  members from the fullest nodes, and queues with fewer than three members grow onto it.
  With grow, every quorum queue gets one more member instead. Streams stay where they are.
params:
  node:
    required: true
    help: the new node, such as rabbit@mq4; it need not have joined yet
  grow:
    kind: switch
    help: add a member to every quorum queue, rather than keep their sizes
steps:
  - manual: Start {node} and join it to the cluster, if that is not done.
    name: Wait until {node} has joined
    check: running
    with: {node: "{node}"}
  - action: share
    name: Move members onto {node}
    unless: grow
    with: {node: "{node}"}
  - action: grow
    name: Grow every quorum queue onto {node}
    when: grow
    with: {node: "{node}"}
  - wait: caught-up
    with: {node: "{node}"}
    within: 30m
  - action: rebalance
    name: Spread the leaders
    undo: nothing
