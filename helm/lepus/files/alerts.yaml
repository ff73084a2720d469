# The chart replaces the job selector with its own. docs/kubernetes.md says what to do about each alert.
groups:
  - name: lepus
    rules:
      - alert: LepusDown
        expr: absent(lepus_serving{job="lepus"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No Lepus replica is serving.}
      - alert: LepusStoreAway
        expr: max by (namespace, job) (lepus_store_away{job="lepus"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Pulsar does not answer, so publishers are held."}
      - alert: LepusMessagesLost
        expr: increase(lepus_lost_messages_total{job="lepus"}[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: Pulsar no longer holds messages that it had stored.}
      - alert: LepusStoreSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(lepus_store_append_seconds_bucket{job="lepus"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Writes to Pulsar take over half a second.}
      - alert: LepusReplicaEvicted
        expr: increase(lepus_evictions_total{job="lepus"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} was taken for dead, and closed its clients."}
      - alert: LepusMemoryNearLimit
        expr: rabbitmq_process_resident_memory_bytes{job="lepus"} / rabbitmq_resident_memory_limit_bytes{job="lepus"} > 0.95
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is close to its memory limit."}
      - alert: LepusTopologyNotApplied
        expr: max by (namespace, job) (lepus_managed_definitions_failing{job="lepus"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The topology in the values cannot be applied.}
      - alert: LepusCertificateExpiring
        expr: min by (namespace, job) (lepus_tls_certificate_expiry_timestamp_seconds{job="lepus"}) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The TLS certificate runs out within a week.}
      - alert: LepusQueueWithoutConsumers
        expr: |
          max by (namespace, job, vhost, queue) (rabbitmq_detailed_queue_messages_ready{job="lepus"}) > 0
          and max by (namespace, job, vhost, queue) (rabbitmq_detailed_queue_consumers{job="lepus"}) == 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} has messages and no consumer."}
      - alert: LepusQueueGrowing
        expr: |
          max by (namespace, job, vhost, queue) (rabbitmq_detailed_queue_messages_ready{job="lepus"})
          > 1000 + max by (namespace, job, vhost, queue) (rabbitmq_detailed_queue_messages_ready{job="lepus"} offset 10m)
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} keeps growing."}
      - alert: LepusUnroutableMessages
        expr: sum by (namespace, job) (rate(rabbitmq_global_messages_unroutable_dropped_total{job="lepus"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Published messages match no queue and are dropped.}
      - alert: LepusConnectionChurn
        expr: sum by (namespace, job) (rate(rabbitmq_connections_opened_total{job="lepus"}[5m])) > 50
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Clients open over 50 connections a second.}
