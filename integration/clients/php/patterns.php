<?php
// The common messaging patterns, with php-amqplib.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Channel\AMQPChannel;
use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

const PATIENCE_SECONDS = 120;

function connect(string $variable): AMQPStreamConnection
{
    $url = parse_url(getenv($variable));
    $vhost = substr($url['path'] ?? '', 1) ?: '/';
    return new AMQPStreamConnection(
        $url['host'], $url['port'], $url['user'], $url['pass'], $vhost,
        connection_timeout: PATIENCE_SECONDS, read_write_timeout: PATIENCE_SECONDS,
    );
}

// Starts a consumer, and returns a function that waits for its next delivery.
function subscribe(AMQPChannel $channel, string $queue, bool $noAck): Closure
{
    $inbox = new SplQueue();
    $channel->basic_consume($queue, no_ack: $noAck, callback: $inbox->enqueue(...));
    return function () use ($channel, $inbox) {
        while ($inbox->isEmpty()) {
            $channel->wait();
        }
        return $inbox->dequeue();
    };
}

function send(string $exchange, string $key, string $body, array $properties = []): void
{
    global $sender;
    $sender->basic_publish(new AMQPMessage($body, $properties), $exchange, $key);
    $sender->wait_for_pending_acks();
}

function workQueue(): void
{
    global $near, $far, $sender;
    [$queue] = $sender->queue_declare(getenv('NAME') . '.tasks', durable: true, auto_delete: false);
    foreach (['1', '2', '3', '4'] as $task) {
        send('', $queue, $task, ['delivery_mode' => AMQPMessage::DELIVERY_MODE_PERSISTENT]);
    }
    [$quitter, $worker] = [$near->channel(), $far->channel()];
    $quitter->basic_qos(0, 1, false);
    $worker->basic_qos(0, 1, false);
    subscribe($quitter, $queue, false)();
    $receive = subscribe($worker, $queue, false);
    $done = [];
    while (count($done) < 4) {
        $task = $receive();
        $task->ack();
        $done[] = $task->body . ($task->isRedelivered() ? '(redelivered)' : '');
        if (count($done) == 3) {
            $quitter->close();
        }
    }
    echo 'work queue: ', implode(' ', $done), "\n";
}

function route(array $case): void
{
    global $far, $sender;
    $exchange = getenv('NAME') . ".$case[type]";
    $sender->exchange_declare($exchange, $case['type']);
    $channel = $far->channel();
    $queues = [];
    foreach ($case['bindings'] as $binding) {
        [$queue] = $channel->queue_declare('', exclusive: true);
        $channel->queue_bind($queue, $exchange, $binding['key'], arguments: new AMQPTable($binding['arguments']));
        $queues[] = $queue;
    }
    foreach ($case['messages'] as $message) {
        send($exchange, $message['key'], $message['body'], ['application_headers' => new AMQPTable($message['headers'])]);
    }
    foreach ($queues as $queue) {
        send('', $queue, 'end');
        $receive = subscribe($channel, $queue, true);
        echo "$case[name]:";
        while (($body = $receive()->body) != 'end') {
            echo " $body";
        }
        echo "\n";
    }
}

function rpc(string $label, string $replyTo): void
{
    global $far, $sender;
    $server = $far->channel();
    [$queue] = $server->queue_declare(getenv('NAME') . ".$label", exclusive: true);
    [$nextRequest, $nextReply] = [subscribe($server, $queue, true), subscribe($sender, $replyTo, true)];
    send('', $queue, 'ping', ['reply_to' => $replyTo, 'correlation_id' => 'call-1']);
    $request = $nextRequest();
    $answer = new AMQPMessage(strtoupper($request->body), ['correlation_id' => $request->get('correlation_id')]);
    $server->basic_publish($answer, '', $request->get('reply_to'));
    $reply = $nextReply();
    echo "$label: {$reply->get('correlation_id')} $reply->body\n";
}

[$near, $far] = [connect('AMQP_URL_A'), connect('AMQP_URL_B')];
$sender = $near->channel();
$sender->confirm_select();
workQueue();
foreach (json_decode(file_get_contents('routes.json'), true) as $case) {
    route($case);
}
rpc('rpc', $sender->queue_declare('', exclusive: true)[0]);
rpc('direct reply-to', 'amq.rabbitmq.reply-to');
$near->close();
$far->close();
