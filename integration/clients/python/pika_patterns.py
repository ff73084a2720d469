"""The common messaging patterns, with pika."""

import json
import os

import pika

NAME = os.environ["NAME"]
near = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL_A"]))
far = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL_B"]))
sender = near.channel()
sender.confirm_delivery()


def subscribe(channel, queue, auto_ack):
    """Starts a consumer, and returns a function that waits for its next delivery."""
    inbox = []
    channel.basic_consume(queue, lambda _, *delivery: inbox.append(delivery), auto_ack=auto_ack)

    def receive():
        while not inbox:
            channel.connection.process_data_events(time_limit=1)
        return inbox.pop(0)

    return receive


def work_queue():
    queue = f"{NAME}.tasks"
    sender.queue_declare(queue, durable=True)
    for task in "1234":
        sender.basic_publish("", queue, task, pika.BasicProperties(delivery_mode=2))
    quitter, worker = near.channel(), far.channel()
    quitter.basic_qos(prefetch_count=1)
    worker.basic_qos(prefetch_count=1)
    subscribe(quitter, queue, False)()
    receive, done = subscribe(worker, queue, False), []
    while len(done) < 4:
        method, _, body = receive()
        worker.basic_ack(method.delivery_tag)
        done.append(body.decode() + ("(redelivered)" if method.redelivered else ""))
        if len(done) == 3:
            quitter.close()
    print("work queue:", *done)


def route(case):
    exchange, channel = f"{NAME}.{case['type']}", far.channel()
    sender.exchange_declare(exchange, case["type"])
    queues = []
    for binding in case["bindings"]:
        queues.append(channel.queue_declare("", exclusive=True).method.queue)
        channel.queue_bind(queues[-1], exchange, binding["key"], binding["arguments"])
    for message in case["messages"]:
        sender.basic_publish(exchange, message["key"], message["body"], pika.BasicProperties(headers=message["headers"]))
    for queue in queues:
        sender.basic_publish("", queue, "end")
        receive = subscribe(channel, queue, True)
        print(f"{case['name']}:", *iter(lambda: receive()[2].decode(), "end"))


def rpc(label, reply_to):
    queue, server = f"{NAME}.{label}", far.channel()
    server.queue_declare(queue, exclusive=True)
    next_request, next_reply = subscribe(server, queue, True), subscribe(sender, reply_to, True)
    sender.basic_publish("", queue, "ping", pika.BasicProperties(reply_to=reply_to, correlation_id="call-1"))
    _, request, body = next_request()
    server.basic_publish("", request.reply_to, body.upper(), pika.BasicProperties(correlation_id=request.correlation_id))
    _, reply, body = next_reply()
    print(f"{label}:", reply.correlation_id, body.decode())


work_queue()
with open("routes.json") as routes:
    for case in json.load(routes):
        route(case)
rpc("rpc", sender.queue_declare("", exclusive=True).method.queue)
rpc("direct reply-to", "amq.rabbitmq.reply-to")
near.close()
far.close()
