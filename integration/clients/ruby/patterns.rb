# The common messaging patterns, with Bunny.
require "bunny"
require "json"

NAME = ENV.fetch("NAME")
NEAR, FAR = %w[AMQP_URL_A AMQP_URL_B].map do |variable|
  Bunny.new(ENV.fetch(variable), continuation_timeout: 120_000, log_file: $stderr).start
end
SENDER = NEAR.create_channel
SENDER.confirm_select

# Starts a consumer, and returns the queue that its deliveries appear in.
def subscribe(channel, queue, no_ack)
  inbox = Thread::Queue.new
  channel.basic_consume(queue, channel.generate_consumer_tag, no_ack) { |*delivery| inbox << delivery }
  inbox
end

def publish(exchange, key, body, **properties)
  SENDER.basic_publish(body, exchange, key, properties)
  raise "#{body} was nacked" unless SENDER.wait_for_confirms
end

def work_queue
  queue = SENDER.queue("#{NAME}.tasks", durable: true).name
  %w[1 2 3 4].each { |task| publish("", queue, task, persistent: true) }
  quitter, worker = [NEAR, FAR].map { |connection| connection.create_channel.tap { |channel| channel.prefetch(1) } }
  subscribe(quitter, queue, false).pop
  inbox = subscribe(worker, queue, false)
  done = (1..4).map do |count|
    info, _, body = inbox.pop
    worker.ack(info.delivery_tag)
    quitter.close if count == 3
    info.redelivered? ? "#{body}(redelivered)" : body
  end
  puts "work queue: #{done.join(" ")}"
end

def route(name:, type:, bindings:, messages:)
  exchange = SENDER.exchange("#{NAME}.#{type}", type: type).name
  channel = FAR.create_channel
  queues = bindings.map do |binding|
    channel.queue("", exclusive: true).bind(exchange, routing_key: binding[:key], arguments: binding[:arguments]).name
  end
  messages.each { |message| publish(exchange, message[:key], message[:body], headers: message[:headers]) }
  queues.each do |queue|
    publish("", queue, "end")
    inbox = subscribe(channel, queue, true)
    bodies = Enumerator.produce { inbox.pop.last }.take_while { |body| body != "end" }
    puts "#{name}: #{bodies.join(" ")}"
  end
end

def rpc(label, reply_to)
  server = FAR.create_channel
  queue = server.queue("#{NAME}.#{label}", exclusive: true).name
  requests = subscribe(server, queue, true)
  replies = subscribe(SENDER, reply_to, true)
  publish("", queue, "ping", reply_to: reply_to, correlation_id: "call-1")
  _, request, body = requests.pop
  server.basic_publish(body.upcase, "", request.reply_to, correlation_id: request.correlation_id)
  _, reply, body = replies.pop
  puts "#{label}: #{reply.correlation_id} #{body}"
end

work_queue
JSON.load_file("routes.json", symbolize_names: true).each { |each| route(**each) }
rpc("rpc", SENDER.queue("", exclusive: true).name)
rpc("direct reply-to", "amq.rabbitmq.reply-to")
[NEAR, FAR].each(&:close)
