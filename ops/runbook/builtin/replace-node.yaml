version: 1
summary: Put a new node in the place of a dead one
help: |
  Waits until the successor has joined, gives it the dead node's quorum queue members and
  stream replicas, and has the cluster forget the dead node. Classic queues that lived only
  there are lost with it: the run pauses until you accept that, and then declares them anew.
params:
  node:
    kind: node
    required: true
    help: the dead node
  successor:
    required: true
    help: the node that takes its place; it need not have joined yet
steps:
  - check: stopped
    with: {node: "{node}"}
  - manual: Start {successor} and join it to the cluster, if that is not done.
    name: Wait until {successor} has joined
    check: running
    with: {node: "{successor}"}
  - action: shrink
    name: Give {successor} the quorum queue members of {node}
    with: {node: "{node}", to: "{successor}"}
  - action: move-streams
    name: Give {successor} the stream replicas of {node}
    with: {node: "{node}", to: "{successor}"}
  - action: forget-node
    name: Remove {node} from the cluster
    with: {node: "{node}", to: "{successor}"}
    undo: never
  - wait: caught-up
    with: {node: "{successor}"}
    within: 30m
  - action: rebalance
    name: Spread the leaders
    undo: nothing
