apiVersion: v2
name: lepus
description: An AMQP 0-9-1 gateway that serves RabbitMQ clients and stores everything in Apache Pulsar
type: application
# A release sets both versions from its tag.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
home: https://github.com/lepusmq/lepus
keywords: [amqp, rabbitmq, pulsar, messaging]
annotations:
  artifacthub.io/license: Apache-2.0
