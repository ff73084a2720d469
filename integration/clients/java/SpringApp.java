package clients;

import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;

/** Two Spring Boot applications, a worker and its caller. MODE is features or failover. */
public class SpringApp {
  static final String NAME = System.getenv("NAME");
  static final int QUICK_TASKS = 100, HELD_TASKS = 400, ALL_TASKS = 1000;

  static final BlockingQueue<String> observed = new LinkedBlockingQueue<>();
  static final Set<Integer> completed = ConcurrentHashMap.newKeySet();
  static final CountDownLatch gate = new CountDownLatch(1);
  static volatile boolean sawRedelivery;

  @EnableAutoConfiguration
  static class Caller {}

  @EnableAutoConfiguration
  static class Worker {
    @Bean
    Declarables queues() {
      return new Declarables(
          QueueBuilder.durable(NAME + ".flaky").deadLetterExchange("").deadLetterRoutingKey(NAME + ".wait").build(),
          QueueBuilder.durable(NAME + ".wait").ttl(200).deadLetterExchange("").deadLetterRoutingKey(NAME + ".flaky").build(),
          QueueBuilder.durable(NAME + ".full").maxLength(1).overflow(QueueBuilder.Overflow.rejectPublish).build());
    }

    @RabbitListener(queues = "${NAME}.flaky")
    void flaky(Message message) {
      List<Map<String, ?>> deaths = message.getMessageProperties().getXDeathHeader();
      if (deaths == null || (Long) deaths.get(0).get("count") < 3) {
        throw new AmqpRejectAndDontRequeueException("on purpose");
      }
      observed.add(String.join(" ", deaths.stream().map(death -> death.get("reason") + "=" + death.get("count")).toList()));
    }

    @RabbitListener(queuesToDeclare = @Queue("${NAME}.upper"))
    String upper(String text) {
      return text.toUpperCase();
    }

    @RabbitListener(bindings = @QueueBinding(value = @Queue, exchange = @Exchange(name = "${NAME}.events", type = "topic"), key = "order.*"))
    void event(String text) {
      observed.add(text);
    }

    @RabbitListener(queuesToDeclare = @Queue("${NAME}.tasks"))
    void task(String text, @Header(AmqpHeaders.REDELIVERED) boolean redelivered) throws InterruptedException {
      int number = Integer.parseInt(text);
      if (number >= QUICK_TASKS) {
        gate.await();
      }
      if (redelivered) {
        sawRedelivery = true;
      }
      completed.add(number);
    }
  }

  static ConfigurableApplicationContext start(Class<?> application, String addresses) {
    return new SpringApplicationBuilder(application)
        .properties(
            "spring.main.banner-mode=off",
            "spring.rabbitmq.addresses=" + addresses,
            "spring.rabbitmq.address-shuffle-mode=none",
            "spring.rabbitmq.publisher-confirm-type=correlated",
            "spring.rabbitmq.publisher-returns=true",
            "spring.rabbitmq.template.reply-timeout=120s")
        .run();
  }

  /** Publishes, and tells how the broker answered. */
  static String send(RabbitTemplate template, String exchange, String key, String body) throws Exception {
    var correlation = new CorrelationData();
    template.convertAndSend(exchange, key, body, correlation);
    String answer = correlation.getFuture().get().isAck() ? "ack" : "nack";
    return correlation.getReturned() == null ? answer : correlation.getReturned().getReplyText() + " " + answer;
  }

  static List<String> features(ConfigurableApplicationContext caller) throws Exception {
    var template = caller.getBean(RabbitTemplate.class);
    var temporary = new RabbitTemplate(template.getConnectionFactory());
    temporary.setUseTemporaryReplyQueues(true);
    temporary.setReplyTimeout(120_000);
    return List.of(
        "confirms: " + send(template, "", NAME + ".full", "fits") + " " + send(template, "", NAME + ".full", "overflows"),
        "depth: " + caller.getBean(AmqpAdmin.class).getQueueInfo(NAME + ".full").getMessageCount(),
        "return: " + send(template, NAME + ".events", "refund.paid", "lost"),
        "anonymous queue: " + send(template, NAME + ".events", "order.paid", "paid") + " " + observed.take(),
        "retry loop: " + send(template, "", NAME + ".flaky", "again") + " " + observed.take(),
        "direct reply-to: " + template.convertSendAndReceive(NAME + ".upper", "ping"),
        "temporary reply queue: " + temporary.convertSendAndReceive(NAME + ".upper", "pong"));
  }

  /** Sends each task until it is confirmed, as an application must that may lose none. */
  static void submit(RabbitTemplate template, int from, int to) throws Exception {
    for (int number = from; number < to; ) {
      try {
        if (send(template, "", NAME + ".tasks", Integer.toString(number)).equals("ack")) {
          number++;
        }
      } catch (AmqpException lostConnection) {
        lostConnection.printStackTrace();
        Thread.sleep(100);
      }
    }
  }

  static void awaitCompleted(int count) throws InterruptedException {
    while (completed.size() < count) {
      Thread.sleep(20);
    }
  }

  static List<String> failover(ConfigurableApplicationContext caller, Runnable killA) throws Exception {
    var template = caller.getBean(RabbitTemplate.class);
    submit(template, 0, QUICK_TASKS + HELD_TASKS);
    awaitCompleted(QUICK_TASKS);
    killA.run();
    gate.countDown();
    submit(template, QUICK_TASKS + HELD_TASKS, ALL_TASKS);
    awaitCompleted(ALL_TASKS);
    return List.of("completed: " + completed.size() + " of " + ALL_TASKS, "redelivered: " + (sawRedelivery ? "some" : "none"));
  }

  public static void main(String[] args) throws Exception {
    var out = System.out;
    System.setOut(System.err); // where Spring's log then goes
    String a = System.getenv("AMQP_URL_A"), b = System.getenv("AMQP_URL_B");
    boolean failover = System.getenv("MODE").equals("failover");
    Runnable killA = () -> {
      out.println("kill A");
      new Scanner(System.in).nextLine();
    };
    try (var worker = start(Worker.class, failover ? a + "," + b : b);
        var caller = start(Caller.class, failover ? a + "," + b : a)) {
      (failover ? failover(caller, killA) : features(caller)).forEach(out::println);
    }
  }
}
