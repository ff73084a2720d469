package workload

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// flow times publishing and consuming together, up to the last confirm and delivery.
func flow(r *run) error {
	publishers, err := r.openClients()
	if err != nil {
		return err
	}
	if err := r.startConsumers(); err != nil {
		return err
	}
	return r.measure(func() (int64, error) {
		due, err := r.publish(publishers)
		if err != nil {
			return 0, err
		}
		return r.awaitDeliveries(due, never)
	})
}

// fill times publishing alone, then drains the queue to verify it.
func fill(r *run) error {
	publishers, err := r.openClients()
	if err != nil {
		return err
	}
	if err := r.measure(func() (int64, error) { return r.publish(publishers) }); err != nil {
		return err
	}
	_, err = r.drain(r.sample.Messages, never)
	return err
}

// backlog fills a queue and times draining all of it.
func backlog(r *run) error { return r.timeDrain(never) }

// sip fills a queue and times draining it for no longer than the run's duration.
func sip(r *run) error { return r.timeDrain(r.timeUp.Load) }

func (r *run) timeDrain(enough func() bool) error {
	publishers, err := r.openClients()
	if err != nil {
		return err
	}
	due, err := r.publish(publishers)
	if err != nil {
		return err
	}
	defer r.startClock()()
	return r.measure(func() (int64, error) { return r.drain(due, enough) })
}

func (r *run) openClients() ([]*publisher, error) {
	if err := r.openConsumers(); err != nil {
		return nil, err
	}
	return r.openPublishers()
}

func (r *run) drain(due int64, enough func() bool) (int64, error) {
	if err := r.startConsumers(); err != nil {
		return 0, err
	}
	return r.awaitDeliveries(due, enough)
}

// repeat times step, done up to limit times in the run's duration.
func (r *run) repeat(limit uint64, step func(n uint32) error) error {
	defer r.startClock()()
	return r.measure(func() (n int64, err error) {
		for ; err == nil && uint64(n) < limit && !r.timeUp.Load(); n++ {
			if err = r.ctx.Err(); err == nil {
				err = step(uint32(n))
			}
		}
		return n, err
	})
}

// maxRepeats bounds the workloads that move no bytes.
const maxRepeats = 1 << 20

func declare(r *run) error {
	// In the plan, the queue is deleted even if the run stops halfway.
	queue := r.plan.queues[r.plan.addQueue()]
	return withChannel(r.ctx, r.server.Publish, func(channel *amqp.Channel) error {
		return r.repeat(maxRepeats, func(n uint32) error {
			queue.name = fmt.Sprintf("%s.%d", r.plan.name, n)
			r.plan.queues[0] = queue
			if err := queue.declare(channel); err != nil {
				return err
			}
			if err := channel.QueueBind(queue.name, queue.name, r.plan.name, false, nil); err != nil {
				return err
			}
			return queue.remove(channel)
		})
	})
}

func connect(r *run) error {
	return r.repeat(maxRepeats, func(uint32) error {
		c, err := r.dial(r.server.Publish)
		if err != nil {
			return err
		}
		return c.Close()
	})
}
