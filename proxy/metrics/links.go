package metrics

import (
	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mover"
)

// AttachLinks exports the shovels and bridges that run on this replica until detach is called.
func (m *Metrics) AttachLinks(runner *links.Runner) (detach func()) {
	m.links.Store(runner)
	return func() { m.links.Store(nil) }
}

func collectLinks(out output, runner *links.Runner) {
	if runner == nil {
		return
	}
	for _, link := range runner.Statuses() {
		prefix, labels := "lepus_shovel_", []string{"vhost", link.Vhost, "name", link.Name}
		if link.Component == links.BridgeComponent {
			prefix = "lepus_bridge_"
			out.counter(prefix+"looped_messages_total", "Messages dropped because they would have gone round.", link.Dropped, labels...)
			out.counter(prefix+"unrouted_messages_total", "Messages from Pulsar that no queue wanted.", link.Unroutable, labels...)
		}
		out.gauge(prefix+"running", "1 unless it is starting, blocked or failing.", truth(link.State == mover.Running), labels...)
		out.gauge(prefix+"pending_messages", "Messages taken from the source that await a confirm.", float64(link.Pending), labels...)
		out.counter(prefix+"forwarded_messages_total", "Messages confirmed by the destination.", link.Moved, labels...)
	}
}
