version: 1
summary: Patch the Kubernetes hosts under the brokers in turn
help: |
  For each host: check that all its brokers can stop together, cordon it, evict its pods
  within their disruption budgets, patch, uncordon, and wait until the brokers are back and
  have caught up. A pod's own stop hook drains its broker. At the end the leaders are spread again.
params:
  hosts:
    kind: host
    required: true
    repeated: true
    help: the hosts in order, separated by commas; with --kube, by default all under the brokers. HOST=BROKER+BROKER also names a host's brokers
  pods:
    kind: command
    help: without --kube, lists the broker pods on {host}, such as 'kubectl get pods -n prod -l app.kubernetes.io/name=rabbitmq --field-selector spec.nodeName={host} -o name'
  cordon:
    kind: command
    default: "{kubectl} cordon {host}"
    help: keeps new pods off {host}
  evict:
    kind: command
    default: "{kubectl} drain {host} --ignore-daemonsets --delete-emptydir-data"
    help: evicts its pods, and waits until they are gone
  patch:
    kind: command
    help: patches {host}; without it you do that by hand
  uncordon:
    kind: command
    default: "{kubectl} uncordon {host}"
    help: lets pods back
steps:
  - check: healthy
  - check: pods-can-restart
    when: kube
  - each: host
    in: "{hosts}"
    nodes-from: "{pods}"
    name: Host {host}
    steps:
      - wait: safe-to-stop
        name: Wait until the brokers on {host} can stop together
        with: {node: "{nodes}"}
        within: 1m
      - check: within-budget
        name: Check that the disruption budget lets the brokers on {host} go
        when: kube
        with: {node: "{nodes}"}
      - run: "{cordon}"
        name: Cordon {host}
        undo:
          - run: "{uncordon}"
            name: Uncordon {host}
          - wait: caught-up
            name: Wait until the brokers from {host} are back and have caught up
            with: {node: "{nodes}"}
            within: 30m
      - wait: safe-to-stop
        name: Check again that the brokers on {host} can stop
        unless: kube
        with: {node: "{nodes}"}
        within: 1m
      - action: restart-pod
        name: Evict the brokers on {host}
        when: kube
        with: {node: "{nodes}", no-wait: true}
      - run: "{evict}"
        name: Evict the pods of {host}
        within: 30m
        undo: nothing
      - run: "{patch}"
        name: Patch {host}
        manual: Patch {host} now.
        within: 1h
      - run: "{uncordon}"
        name: Uncordon {host}
        undo: nothing
      - wait: caught-up
        name: Wait until the brokers from {host} are back and have caught up
        with: {node: "{nodes}"}
        within: 30m
  - action: rebalance
    name: Spread the leaders
    undo: nothing
