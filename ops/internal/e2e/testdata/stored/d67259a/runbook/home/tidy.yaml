version: 1
summary: Put a queue's messages aside, and delete it
params:
  vhost: {required: true}
steps:
  - action: purge
    with: {queue: orders, vhost: "{vhost}", aside: kept}
  - action: delete-queue
    with: {queue: orders, vhost: "{vhost}", aside: kept}
