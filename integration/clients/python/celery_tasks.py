"""The Celery application that celery_app.py and its worker share."""

import os
import time
from pathlib import Path

from celery import Celery
from kombu import Exchange, Queue

NAME, MODE = os.environ["NAME"], os.environ["MODE"]
SCRATCH = Path(os.environ["TMPDIR"])
GATE = SCRATCH / "gate"

app = Celery(NAME, backend="rpc://")
app.conf.update(
    broker_connection_timeout=60,
    broker_transport_options={"confirm_publish": True},
    control_exchange=NAME,
    event_exchange=f"{NAME}.events",
    task_default_queue=NAME,
    worker_prefetch_multiplier=1,
)
if MODE == "quorum":
    # Celery uses its delay ladder only with an exchange that is not direct.
    exchange = Exchange(NAME, type="topic")
    app.conf.task_queues = [Queue(NAME, exchange, routing_key=NAME, queue_arguments={"x-queue-type": "quorum"})]
    app.conf.task_default_exchange_type = "topic"
if MODE == "failover":
    app.conf.update(
        # rpc:// results live in an auto-delete queue, which goes with the caller's connection.
        result_backend=f"file://{SCRATCH}",
        task_acks_late=True,
        task_publish_retry_policy={"max_retries": 100},
    )


@app.task
def add(x, y):
    return x + y


@app.task
def fail():
    raise ValueError("on purpose")


@app.task(bind=True)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=1)
    return self.request.retries


@app.task(bind=True)
def arrival(self):
    """Returns the time, and the queues that the task has expired from on its way."""
    return time.time(), [death["queue"] for death in self.request.get("x-death") or []]


@app.task(bind=True)
def gated(self, number, wait):
    while wait and not GATE.exists():
        time.sleep(0.05)
    if self.request.delivery_info["redelivered"]:
        (SCRATCH / "redelivered").touch()
    return number
