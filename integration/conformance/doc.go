// Package conformance checks, through an ordinary AMQP client, that Lepus behaves
// as RabbitMQ does. The same tests run on RabbitMQ, which keeps them honest.
//
// Within a test each new connection goes to the next replica, so on the cluster
// target a queue's owner, its publisher and its consumers are different processes.
package conformance
