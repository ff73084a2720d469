rule_files: [../../../helm/lepus/files/alerts.yaml]
tests:
  - name: a healthy cluster raises nothing, even when a queue changes owner
    interval: 1m
    input_series:
      - {series: 'lepus_serving{job="lepus", instance="a"}', values: 1x60}
      - {series: 'lepus_serving{job="lepus", instance="b"}', values: 0x60}
      - {series: 'lepus_store_away{job="lepus", instance="a"}', values: 0x30 1 0x30}
      - {series: 'lepus_store_append_seconds_bucket{job="lepus", le="0.01"}', values: 0+100x60}
      - {series: 'lepus_store_append_seconds_bucket{job="lepus", le="+Inf"}', values: 0+100x60}
      - {series: 'lepus_evictions_total{job="lepus"}', values: 2x60}
      - {series: 'lepus_lost_messages_total{job="lepus"}', values: 0x60}
      - {series: 'rabbitmq_process_resident_memory_bytes{job="lepus"}', values: 90x60}
      - {series: 'rabbitmq_resident_memory_limit_bytes{job="lepus"}', values: 100x60}
      - {series: 'lepus_managed_definitions_failing{job="lepus"}', values: 1 1 0x60}
      - {series: 'lepus_tls_certificate_expiry_timestamp_seconds{job="lepus"}', values: 2592000x60}
      - {series: 'rabbitmq_detailed_queue_messages_ready{job="lepus", instance="a", vhost="/", queue="q"}', values: 5000x20 stale}
      - {series: 'rabbitmq_detailed_queue_messages_ready{job="lepus", instance="b", vhost="/", queue="q"}', values: _x20 5000x40}
      - {series: 'rabbitmq_detailed_queue_consumers{job="lepus", vhost="/", queue="q"}', values: 1x60}
      - {series: 'rabbitmq_global_messages_unroutable_dropped_total{job="lepus"}', values: 0x30 5x30}
      - {series: 'rabbitmq_connections_opened_total{job="lepus"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'lepus_serving{job="lepus"}', values: 0x60}
      - {series: 'lepus_store_away{job="lepus"}', values: 1x60}
      - {series: 'lepus_store_append_seconds_bucket{job="lepus", le="0.5"}', values: 0+10x60}
      - {series: 'lepus_store_append_seconds_bucket{job="lepus", le="2.5"}', values: 0+100x60}
      - {series: 'lepus_store_append_seconds_bucket{job="lepus", le="+Inf"}', values: 0+100x60}
      - {series: 'lepus_evictions_total{job="lepus"}', values: 0x50 1x10}
      - {series: 'lepus_lost_messages_total{job="lepus"}', values: 0x50 1x10}
      - {series: 'rabbitmq_process_resident_memory_bytes{job="lepus"}', values: 98x60}
      - {series: 'rabbitmq_resident_memory_limit_bytes{job="lepus"}', values: 100x60}
      - {series: 'lepus_managed_definitions_failing{job="lepus"}', values: 1x60}
      - {series: 'lepus_tls_certificate_expiry_timestamp_seconds{job="lepus"}', values: 86400x60}
      - {series: 'rabbitmq_detailed_queue_messages_ready{job="lepus", vhost="/", queue="q"}', values: 1+500x60}
      - {series: 'rabbitmq_detailed_queue_consumers{job="lepus", vhost="/", queue="q"}', values: 0x60}
      - {series: 'rabbitmq_global_messages_unroutable_dropped_total{job="lepus"}', values: 0+1x60}
      - {series: 'rabbitmq_connections_opened_total{job="lepus"}', values: 0+6000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="LepusDown"}', value: 1}
          - {labels: '{alertname="LepusStoreAway"}', value: 1}
          - {labels: '{alertname="LepusStoreSlow"}', value: 1}
          - {labels: '{alertname="LepusReplicaEvicted"}', value: 1}
          - {labels: '{alertname="LepusMemoryNearLimit"}', value: 1}
          - {labels: '{alertname="LepusTopologyNotApplied"}', value: 1}
          - {labels: '{alertname="LepusCertificateExpiring"}', value: 1}
          - {labels: '{alertname="LepusQueueWithoutConsumers"}', value: 1}
          - {labels: '{alertname="LepusQueueGrowing"}', value: 1}
          - {labels: '{alertname="LepusUnroutableMessages"}', value: 1}
          - {labels: '{alertname="LepusConnectionChurn"}', value: 1}
          - {labels: '{alertname="LepusMessagesLost"}', value: 1}
