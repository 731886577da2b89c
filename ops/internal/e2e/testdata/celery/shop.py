"""A Celery application with one task, which logs when and where it ran.

As a script it sends the tasks on its standard input, one JSON object a line,
and prints the time at which each is due.
"""

import json
import os
import sys
import time
from datetime import datetime, timedelta, timezone

from celery import Celery

app = Celery("shop")
app.config_from_object("settings")
app.conf.accept_content = ["json", "pickle"]
app.conf.broker_connection_retry_on_startup = True


@app.task(name="note", bind=True)
def note(self, name):
    run = {"name": name, "at": time.time(), "new": os.environ["CELERY_QUORUM"] == "1"}
    with open(os.environ["RUN_LOG"], "a") as log:
        log.write(json.dumps(run) + "\n")


ETA_FORMS = {
    "seconds": lambda eta: eta.replace(microsecond=0),
    "tokyo": lambda eta: eta.astimezone(timezone(timedelta(hours=9))),
    "naive": lambda eta: eta.replace(tzinfo=None),
    "z": lambda eta: eta.isoformat().replace("+00:00", "Z"),
}


def send(task):
    options = {key: task[key] for key in ("queue", "expires", "compression", "serializer") if key in task}
    due = 0
    if "countdown" in task:
        eta = datetime.now(timezone.utc) + timedelta(seconds=task["countdown"])
        due = eta.replace(microsecond=0).timestamp() if task.get("form") == "seconds" else eta.timestamp()
        options["eta"] = ETA_FORMS.get(task.get("form"), lambda eta: eta)(eta)
    app.amqp.create_task_message = app.amqp.task_protocols[task.get("protocol", 2)]
    note.apply_async([task["name"]], **options)
    print(due, flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        send(json.loads(line))
