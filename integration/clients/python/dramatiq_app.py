"""Dramatiq's messages, delays, retries, priorities and dead letters."""

import os
import queue
import time

import dramatiq
import pika
from dramatiq.brokers.rabbitmq import RabbitmqBroker

NAME = os.environ["NAME"]
DELAY_MS = 1000
sender, receiver = (
    RabbitmqBroker(url=os.environ[variable], confirm_delivery=True, max_priority=10)
    for variable in ("AMQP_URL_A", "AMQP_URL_B")
)
calls = queue.Queue()
failures = {"flaky": 2, "hopeless": float("inf")}


@dramatiq.actor(broker=receiver, queue_name=NAME, max_retries=2, min_backoff=50, max_backoff=100)
def work(task):
    calls.put(task)
    if failures.get(task, 0) > 0:
        failures[task] -= 1
        raise RuntimeError(f"{task} fails on purpose")


def take(count):
    return [calls.get() for _ in range(count)]


def first_dead_letter():
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL_A"])) as connection:
        _, properties, body = next(connection.channel().consume(f"{NAME}.XQ", auto_ack=True))
        return dramatiq.Message.decode(body).args[0], properties.headers["x-first-death-reason"]


for task, priority in (("low", 1), ("high", 9), ("middle", 5)):
    sender.enqueue(work.message_with_options(args=(task,), broker_priority=priority))
# The worker reorders what it has prefetched, so the broker's order shows only with a prefetch of one.
worker = dramatiq.Worker(receiver, worker_threads=1, worker_timeout=100)
worker.queue_prefetch = 1
worker.start()
print("priorities:", *take(3))

sent = time.time()
sender.enqueue(work.message("later"), delay=DELAY_MS)
print("delay:", *take(1), "early" if (time.time() - sent) * 1000 < DELAY_MS - 1 else "not early")

sender.enqueue(work.message("flaky"))
print("retries:", *take(3))

sender.enqueue(work.message("hopeless"))
print("dead letter:", *first_dead_letter(), "after", calls.qsize())

worker.stop()
sender.close()
receiver.close()
