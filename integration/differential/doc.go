// Package differential plays random programs on RabbitMQ and on Lepus, and
// compares all that their clients see: replies, errors, deliveries, returns,
// confirms, cancellations and queue counts.
//
// A program is made up while it runs on RabbitMQ, so that each step suits what
// has happened so far, and is then repeated on each target. The broker comes to
// rest after every step, and steps whose outcome is a race are never made.
//
//	go test ./integration/differential -seeds 100   # more programs
//	go test ./integration/differential -seed 42 -seeds 1   # one again
package differential
