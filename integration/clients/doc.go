// Package clients runs real client libraries and frameworks against two replicas
// on Pulsar and against RabbitMQ. docs/clients.md says how to run it.
//
// Each program in the subfolders reads AMQP_URL_A and AMQP_URL_B, which lead to
// different replicas, starts its names with NAME, and prints what it observes.
// The tests hold what it must print, which is the same on both brokers.
package clients
