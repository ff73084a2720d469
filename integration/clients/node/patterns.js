// The common messaging patterns, with amqplib.
const amqp = require('amqplib');
const { EventEmitter, on } = require('node:events');
const routes = require('../routes.json');

const { NAME, AMQP_URL_A, AMQP_URL_B } = process.env;
let near, far, sender;

// Starts a consumer, and returns a function that waits for its next delivery.
async function subscribe(channel, queue, noAck) {
  const events = new EventEmitter();
  const inbox = on(events, 'delivery');
  await channel.consume(queue, (delivery) => events.emit('delivery', delivery), { noAck });
  return async () => (await inbox.next()).value[0];
}

async function send(exchange, key, body, options) {
  sender.publish(exchange, key, Buffer.from(body), options);
  await sender.waitForConfirms();
}

async function workQueue() {
  const { queue } = await sender.assertQueue(`${NAME}.tasks`, { durable: true });
  for (const task of '1234') await send('', queue, task, { persistent: true });
  const quitter = await near.createChannel();
  const worker = await far.createChannel();
  await quitter.prefetch(1);
  await worker.prefetch(1);
  await (await subscribe(quitter, queue, false))();
  const receive = await subscribe(worker, queue, false);
  const done = [];
  while (done.length < 4) {
    const task = await receive();
    worker.ack(task);
    done.push(task.content + (task.fields.redelivered ? '(redelivered)' : ''));
    if (done.length === 3) await quitter.close();
  }
  console.log('work queue:', ...done);
}

async function route({ name, type, bindings, messages }) {
  const { exchange } = await sender.assertExchange(`${NAME}.${type}`, type, { durable: false });
  const channel = await far.createChannel();
  const queues = [];
  for (const binding of bindings) {
    const { queue } = await channel.assertQueue('', { exclusive: true });
    await channel.bindQueue(queue, exchange, binding.key, binding.arguments);
    queues.push(queue);
  }
  for (const { key, body, headers } of messages) await send(exchange, key, body, { headers });
  for (const queue of queues) {
    await send('', queue, 'end');
    const receive = await subscribe(channel, queue, true);
    const bodies = [];
    for (let body; (body = `${(await receive()).content}`) !== 'end'; ) bodies.push(body);
    console.log(`${name}:`, ...bodies);
  }
}

async function rpc(label, replyTo) {
  const server = await far.createChannel();
  const { queue } = await server.assertQueue(`${NAME}.${label}`, { exclusive: true });
  const nextRequest = await subscribe(server, queue, true);
  const nextReply = await subscribe(sender, replyTo, true);
  await send('', queue, 'ping', { replyTo, correlationId: 'call-1' });
  const { content, properties } = await nextRequest();
  server.sendToQueue(properties.replyTo, Buffer.from(`${content}`.toUpperCase()), { correlationId: properties.correlationId });
  const reply = await nextReply();
  console.log(`${label}:`, reply.properties.correlationId, `${reply.content}`);
}

async function main() {
  near = await amqp.connect(AMQP_URL_A);
  far = await amqp.connect(AMQP_URL_B);
  sender = await near.createConfirmChannel();
  await workQueue();
  for (const each of routes) await route(each);
  await rpc('rpc', (await sender.assertQueue('', { exclusive: true })).queue);
  await rpc('direct reply-to', 'amq.rabbitmq.reply-to');
  await near.close();
  await far.close();
}

main();
