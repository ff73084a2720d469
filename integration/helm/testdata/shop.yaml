topology:
  vhosts:
    - {name: shop, default_queue_type: quorum, limits: {max-queues: 1000}}
  users:
    - {name: orders, passwordKey: orders}
    - {name: intern, passwordKey: intern, tags: [management]}
  permissions:
    - {user: orders, vhost: shop, configure: ".*", write: ".*", read: ".*"}
    - {user: intern, vhost: shop, configure: "", write: "", read: ".*"}
  topicPermissions:
    - {user: orders, vhost: shop, exchange: events, write: '^order\.', read: ".*"}
  policies:
    - {name: capped, vhost: shop, pattern: ^audit$, apply-to: queues, definition: {max-length: 10000000}}
  exchanges:
    - {name: events, vhost: shop, type: topic}
  queues:
    - {name: orders, vhost: shop}
    - {name: audit, vhost: shop, arguments: {x-message-ttl: 86400000}}
    - {name: old, vhost: shop}
  bindings:
    - {source: events, vhost: shop, destination: orders, routing_key: order.#}
    - {source: events, vhost: shop, destination: audit, routing_key: order.audit}
