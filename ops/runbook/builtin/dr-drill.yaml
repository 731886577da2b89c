version: 1
summary: Switch over to the standby, prove it with a test message, and come back
help: |
  Applications are cut off twice, for as long as each switchover takes, and must be able to
  find the other cluster. Nothing is lost or replayed. The result gives the time of each step.
  The pair ends as it began: protected, with the same primary.
params:
  pair: {help: "a pair from the config, in place of primary and standby"}
  primary: {kind: target, help: the primary}
  standby: {kind: target, help: the standby}
  vhost: {kind: vhost, help: "the vhost, unless the pair has only one"}
steps:
  - action: dr protect
    name: Bring the protection up to date
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: nothing
  - action: dr switchover
    name: Switch over to the standby
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
  - action: dr probe
    name: Prove the standby with a test message
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: nothing
  - action: dr failback
    name: Make the old primary its standby
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: never
  - action: dr switchover
    name: Switch back
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: never
  - action: dr probe
    name: Prove the primary with a test message
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: nothing
  - action: dr failback
    name: Protect it again
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: never
  - action: dr clean
    name: Delete the copies that the switchovers set aside
    with: {pair: "{pair}", primary: "{primary}", standby: "{standby}", vhost: "{vhost}"}
    undo: never
