package proxy

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
)

func (ch *channel) selectConfirms() error {
	if ch.tx != nil {
		return codec.Errorf(codec.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	if !ch.settings.Confirm {
		ch.conn.locked(func() { ch.settings.Confirm = true })
		ch.core.Confirm(ch)
	}
	return nil
}

// Confirmed takes the broker's answer to publishes, in confirm or tx mode.
func (ch *channel) Confirmed(numbers []message.Range, ok bool) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if ch.muted {
		return
	}
	for _, r := range numbers {
		switch {
		case ch.settings.Transactional:
			ch.storedLocked(r.Len(), ok)
		case ok:
			if !ch.confirms.hasAcks() {
				c.out.confirming = append(c.out.confirming, ch)
			}
			ch.confirms.answer(r, true)
			ch.counters.Confirmed += r.Len()
		default:
			for tag := r.First; tag < r.End; tag++ {
				c.out.method(ch.number, &codec.BasicNack{DeliveryTag: tag})
			}
			ch.confirms.answer(r, false)
		}
	}
	c.kickLocked()
}
