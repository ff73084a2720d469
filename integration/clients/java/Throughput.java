package clients;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConfirmCallback;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;

/**
 * Measures persistent, confirmed and acked messages a second with RabbitMQ's Java client. Each queue has one publisher
 * and one consumer, on their own connections. It fails unless every message is confirmed and arrives once, in order.
 *
 * <pre>java -cp 'JARS/*' [-Dsetting=value ...] Throughput.java PUBLISH_URL [CONSUME_URL]</pre>
 */
public class Throughput {
  static final int QUEUES = Integer.getInteger("queues", 1);
  static final String TYPE = System.getProperty("type", "classic");
  static final int BODY_BYTES = Math.max(Long.BYTES, Integer.getInteger("size", 100));
  static final int UNCONFIRMED = Integer.getInteger("unconfirmed", 1000);
  static final int PREFETCH = Integer.getInteger("prefetch", 1000);
  static final int ACK_EVERY = Integer.getInteger("ackEvery", 100);
  static final int WARMUP_SECONDS = Integer.getInteger("warmup", 10);
  static final int SECONDS = Integer.getInteger("seconds", 20);
  static final int PATIENCE_SECONDS = 120;

  static volatile boolean stopping;

  /** One queue with its publisher and consumer. */
  static class Flow {
    final String queue = "throughput-" + UUID.randomUUID();
    final AtomicLong confirmed = new AtomicLong(), received = new AtomicLong();
    final TreeSet<Long> unconfirmed = new TreeSet<>();
    final Semaphore window = new Semaphore(UNCONFIRMED);
    volatile String fault;

    long run(String publishUrl, String consumeUrl) throws Exception {
      try (Connection publishing = connect(publishUrl); Connection consuming = connect(consumeUrl)) {
        Channel channel = publishing.createChannel();
        channel.queueDeclare(queue, true, false, false, Map.of("x-queue-type", TYPE));
        try {
          consume(consuming.createChannel());
          long sent = publish(channel);
          drain(sent);
          return sent;
        } finally {
          channel.queueDelete(queue);
        }
      }
    }

    void consume(Channel channel) throws Exception {
      channel.basicQos(PREFETCH);
      channel.basicConsume(queue, false, (tag, delivery) -> {
        long number = ByteBuffer.wrap(delivery.getBody()).getLong(), expected = received.incrementAndGet();
        if (number != expected && fault == null) {
          fault = "received message " + number + " in place of " + expected;
        }
        if (expected % ACK_EVERY == 0) {
          channel.basicAck(delivery.getEnvelope().getDeliveryTag(), ACK_EVERY > 1);
        }
      }, tag -> {});
    }

    long publish(Channel channel) throws Exception {
      channel.confirmSelect();
      ConfirmCallback nacked = (number, multiple) -> fault = "message " + number + " was nacked";
      channel.addConfirmListener(this::confirm, nacked);
      var body = ByteBuffer.allocate(BODY_BYTES);
      long sent = 0;
      while (!stopping && fault == null) {
        if (window.tryAcquire(1, TimeUnit.SECONDS)) {
          synchronized (unconfirmed) {
            unconfirmed.add(++sent);
          }
          channel.basicPublish("", queue, MessageProperties.MINIMAL_PERSISTENT_BASIC, body.putLong(0, sent).array());
        }
      }
      return sent;
    }

    void confirm(long number, boolean multiple) {
      synchronized (unconfirmed) {
        var covered = unconfirmed.subSet(multiple ? 0 : number, true, number, true);
        int count = covered.size();
        covered.clear();
        confirmed.addAndGet(count);
        window.release(count);
      }
    }

    void drain(long sent) throws InterruptedException {
      long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
      while (fault == null && (confirmed.get() < sent || received.get() < sent)) {
        if (System.nanoTime() > deadline) {
          fault = "sent " + sent + ", but " + confirmed + " were confirmed and " + received + " received";
        }
        Thread.sleep(10);
      }
      if (fault != null) {
        throw new IllegalStateException(fault);
      }
    }
  }

  static Connection connect(String url) throws Exception {
    var factory = new ConnectionFactory();
    // This client reads a bare "/" as the vhost with an empty name.
    factory.setUri(url.replaceFirst("/$", ""));
    factory.setAutomaticRecoveryEnabled(false);
    return factory.newConnection();
  }

  static long sum(List<Flow> flows, ToLongFunction<Flow> count) {
    return flows.stream().mapToLong(count).sum();
  }

  public static void main(String[] args) throws Exception {
    if (args.length < 1 || args.length > 2 || ACK_EVERY < 1 || (PREFETCH > 0 && ACK_EVERY > PREFETCH)) {
      System.err.println("usage: Throughput PUBLISH_URL [CONSUME_URL], with ackEvery from 1 to prefetch");
      System.exit(2);
    }
    var threads = Executors.newCachedThreadPool();
    var flows = new ArrayList<Flow>();
    var runs = new ArrayList<Future<Long>>();
    for (int i = 0; i < QUEUES; i++) {
      var flow = new Flow();
      flows.add(flow);
      runs.add(threads.submit(() -> flow.run(args[0], args[args.length - 1])));
    }
    threads.shutdown();

    threads.awaitTermination(WARMUP_SECONDS, TimeUnit.SECONDS);
    long began = System.nanoTime(), confirmed = sum(flows, f -> f.confirmed.get()), received = sum(flows, f -> f.received.get());
    threads.awaitTermination(SECONDS, TimeUnit.SECONDS);
    double seconds = (System.nanoTime() - began) / 1e9;
    confirmed = sum(flows, f -> f.confirmed.get()) - confirmed;
    received = sum(flows, f -> f.received.get()) - received;
    stopping = true;

    long sent = 0;
    for (var run : runs) {
      sent += run.get();
    }
    System.out.printf(Locale.ROOT, "{\"confirmed_per_second\": %.0f, \"received_per_second\": %.0f, \"messages\": %d}%n",
        confirmed / seconds, received / seconds, sent);
  }
}
