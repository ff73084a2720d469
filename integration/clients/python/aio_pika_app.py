"""Confirms, returns, transactions and the RPC and Master helpers of aio-pika."""

import asyncio
import os

from aio_pika import Message, connect_robust
from aio_pika.exceptions import DeliveryError, MessageProcessError, PublishError
from aio_pika.patterns import RPC, Master, NackMessage

NAME = os.environ["NAME"]


async def confirms(near):
    channel = await near.channel(on_return_raises=True)
    queue = await channel.declare_queue(exclusive=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    outcomes = []
    for key in (queue.name, f"{NAME}.nowhere", queue.name):
        try:
            outcomes.append((await channel.default_exchange.publish(Message(b"x"), key)).name)
        except PublishError as error:
            outcomes.append(error.frame.reply_text)
        except DeliveryError as error:
            outcomes.append(error.frame.name)
    print("confirms:", *outcomes)


async def transactions(near, far):
    queue = await (await far.channel()).declare_queue(exclusive=True)
    channel = await near.channel(publisher_confirms=False)
    transaction = channel.transaction()
    await transaction.select()
    await channel.default_exchange.publish(Message(b"rolled back"), queue.name)
    await transaction.rollback()
    await channel.default_exchange.publish(Message(b"committed"), queue.name)
    await transaction.commit()
    async with queue.iterator() as messages:
        async with (await anext(messages)).process() as message:
            print("transaction:", message.body.decode())


async def rpc(near, far):
    async def divide(*, x, y):
        return x // y

    server, client = await RPC.create(await far.channel()), await RPC.create(await near.channel())
    await server.register(f"{NAME}.divide", divide, auto_delete=True)
    print("rpc:", *await asyncio.gather(*(client.call(f"{NAME}.divide", {"x": 12, "y": y}) for y in (1, 2, 3))))
    try:
        await client.call(f"{NAME}.divide", {"x": 1, "y": 0})
    except ZeroDivisionError:
        print("rpc error: ZeroDivisionError")
    try:
        await client.call(f"{NAME}.unknown")
    except MessageProcessError:
        print("rpc without a method: returned")

    # The helper hears of an expired call through a dead-letter exchange that matches headers.
    unserved = await server.channel.declare_queue(exclusive=True, arguments={"x-dead-letter-exchange": RPC.DLX_NAME})
    try:
        await client.call(unserved.name, expiration=1)
    except asyncio.TimeoutError:
        print("rpc without a server: expired")


async def master(near, far):
    attempts = asyncio.Queue()

    async def work(*, task):
        attempts.put_nowait(task)
        if not refused:
            refused.append(task)
            raise NackMessage(requeue=True)

    refused = []
    await Master(await far.channel()).create_worker(f"{NAME}.work", work, durable=True)
    await Master(await near.channel()).create_task(f"{NAME}.work", {"task": "resize"})
    print("master:", await attempts.get(), await attempts.get())


async def main():
    near, far = await connect_robust(os.environ["AMQP_URL_A"]), await connect_robust(os.environ["AMQP_URL_B"])
    async with near, far:
        await confirms(near)
        await transactions(near, far)
        await rpc(near, far)
        await master(near, far)


asyncio.run(main())
