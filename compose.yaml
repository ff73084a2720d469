# A trial: "docker compose up", then amqp://guest:guest@localhost:5672/ and http://localhost:15672.
name: lepus

services:
  pulsar:
    image: apachepulsar/pulsar:4.2.4
    # The standalone's own settings do not sync the journal, which a confirm must mean.
    command: sh -c "bin/apply-config-from-env.py conf/standalone.conf && exec bin/pulsar standalone --no-functions-worker --no-stream-storage --advertised-address pulsar"
    environment:
      PULSAR_MEM: -Xms512m -Xmx1g -XX:MaxDirectMemorySize=1g
      PULSAR_PREFIX_journalSyncData: "true"
      PULSAR_PREFIX_journalFlushWhenQueueEmpty: "true"
    volumes: [pulsar:/pulsar/data]
    healthcheck:
      test: [CMD, bin/pulsar-admin, brokers, healthcheck]
      interval: 10s
      timeout: 30s
      start_period: 2m

  lepus:
    build: .
    depends_on:
      pulsar: {condition: service_healthy}
    restart: unless-stopped
    environment:
      LEPUS_PULSAR_URL: pulsar://pulsar:6650
      LEPUS_PULSAR_ADMIN_URL: http://pulsar:8080
      # The host's loopback is not the container's. The ports below are open to this host only.
      LEPUS_ALLOW_REMOTE_GUEST: "true"
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672", "127.0.0.1:15692:15692"]
    mem_limit: 1g
    read_only: true
    stop_grace_period: 35s

volumes:
  pulsar:
