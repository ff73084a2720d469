# Against shop.yaml: billing comes; intern, the policy, the audit queue and its binding leave; old is deleted.
topology:
  vhosts:
    - {name: shop, default_queue_type: quorum, limits: {max-queues: 1000}}
  users:
    - {name: orders, passwordKey: orders}
    - {name: billing, passwordKey: billing}
  permissions:
    - {user: orders, vhost: shop, configure: ".*", write: ".*", read: ".*"}
    - {user: billing, vhost: shop, configure: "", write: "", read: ".*"}
  exchanges:
    - {name: events, vhost: shop, type: topic}
  queues:
    - {name: orders, vhost: shop}
  bindings:
    - {source: events, vhost: shop, destination: orders, routing_key: order.#}
  delete:
    queues: [{name: old, vhost: shop}]
