package loss

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// maxExamples bounds the faults that a report spells out, for each queue and in all.
const maxExamples = 10

// Counts are the totals of a check.
type Counts struct {
	// Confirmed, Nacked and Unknown divide all that was published. A message
	// is unknown if its connection ended before the answer.
	Confirmed, Nacked, Unknown int
	// Delivered counts deliveries, repeats included.
	Delivered int
	// Lost messages were confirmed and never delivered.
	Lost int
	// Invented deliveries match nothing that was published to their queue.
	Invented int
	// Unflagged deliveries repeat an earlier one without saying so.
	Unflagged int
	// Reordered first deliveries came after a later message of the same channel and priority.
	Reordered int
	// Early deliveries came before their delay or time to live was over.
	Early int
	// Repeated deliveries repeat an earlier one and say so.
	Repeated int
	// RepeatedAcked are those of Repeated whose ack the server is known to have read.
	RepeatedAcked int
	// ForwardedTwice are second copies made by dead-lettering, a delay or a Path.
	ForwardedTwice int
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Confirmed += other.Confirmed
	c.Nacked += other.Nacked
	c.Unknown += other.Unknown
	c.Delivered += other.Delivered
	c.Lost += other.Lost
	c.Invented += other.Invented
	c.Unflagged += other.Unflagged
	c.Reordered += other.Reordered
	c.Early += other.Early
	c.Repeated += other.Repeated
	c.RepeatedAcked += other.RepeatedAcked
	c.ForwardedTwice += other.ForwardedTwice
}

func (c Counts) String() string {
	return fmt.Sprintf("published: %d confirmed, %d nacked, %d unknown\n"+
		"delivered: %d, with %d flagged repeats (%d after an ack) and %d forwarded twice\n"+
		"faults: %d lost, %d invented, %d repeated without redelivered, %d reordered, %d early",
		c.Confirmed, c.Nacked, c.Unknown, c.Delivered, c.Repeated, c.RepeatedAcked, c.ForwardedTwice,
		c.Lost, c.Invented, c.Unflagged, c.Reordered, c.Early)
}

// Connection is what one client went through on one connection.
type Connection struct {
	Client string
	// Server is an index into Config.URLs.
	Server int
	// LongestPause is the longest time without progress while a confirm or a delivery was due.
	LongestPause time.Duration
	// Broken is why the connection ended before the check did, if it did.
	Broken string
	// Code is the reply code with which the server ended it, if it sent one.
	Code int
}

func (c Connection) String() string {
	line := fmt.Sprintf("%s, on server %d, paused for %v", c.Client, c.Server, c.LongestPause.Round(time.Millisecond))
	if c.Broken != "" {
		line += " and broke: " + c.Broken
	}
	return line
}

// Report is the outcome of a check.
type Report struct {
	Counts
	Connections []Connection
	// Stuck names the clients that still waited for a confirm, or had no connection, at the end.
	Stuck []string
	// Examples spell out the first few faults.
	Examples []string
	// RepeatingQueues are those behind RepeatedAcked and ForwardedTwice.
	RepeatingQueues []string
	// OldestRepeatedAck is the time of the earliest ack behind RepeatedAcked.
	OldestRepeatedAck time.Time
}

// Err is nil if the server kept the promises of at-least-once delivery. If
// orderly, nothing crashed, so no acked or forwarded message may repeat either.
func (r *Report) Err(orderly bool) error {
	switch {
	case r.Lost+r.Invented+r.Unflagged+r.Reordered+r.Early > 0:
		return errors.New("messages were lost, invented, reordered, early or repeated without redelivered")
	case orderly && r.RepeatedAcked+r.ForwardedTwice > 0:
		return fmt.Errorf("acknowledged or forwarded messages were repeated in %d queues, such as %s", len(r.RepeatingQueues), r.RepeatingQueues[0])
	case len(r.Stuck) > 0:
		return fmt.Errorf("%d clients were not served at the end, such as %s", len(r.Stuck), r.Stuck[0])
	case r.Confirmed == 0:
		return errors.New("no message was confirmed, so nothing was checked")
	}
	return nil
}

// Slowest returns the connection with the longest pause.
func Slowest(connections []Connection) Connection {
	var slowest Connection
	for _, c := range connections {
		if c.LongestPause >= slowest.LongestPause {
			slowest = c
		}
	}
	return slowest
}

func (r *Report) String() string {
	broken := 0
	for _, c := range r.Connections {
		if c.Broken != "" {
			broken++
		}
	}
	summary := fmt.Sprintf("connections: %d, of which %d broke; slowest: %v", len(r.Connections), broken, Slowest(r.Connections))
	return strings.Join(append([]string{r.Counts.String(), summary}, r.Examples...), "\n")
}
