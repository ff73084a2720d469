package pulsar

import "testing"

func TestCheckTopic(t *testing.T) {
	s := &Store{access: &access{Config: Config{Namespace: "lepus/default"}}}
	for name, want := range map[string]string{
		"shop/live/orders":                         "persistent://shop/live/orders",
		"persistent://shop/live/a.b-partition-2":   "persistent://shop/live/a.b-partition-2",
		"lepus/default2/orders":                    "persistent://lepus/default2/orders",
		"lepus/default/orders":                     "",
		"lepus/other/lepus.topology":               "",
		"lepus/other/queue.7.0.orders":             "",
		"lepus/other/queue.7.0.orders-partition-0": "",
		"lepus/cluster/default/orders":             "",
		"lepus/%64efault/orders":                   "",
		"lepus/../orders":                          "",
		"shop/live/orders\n":                       "",
		"shop/live/__change_events":                "",
		"pulsar/system/transaction_coordinator":    "",
		"non-persistent://shop/live/orders":        "",
		"orders":                                   "",
	} {
		if got, err := s.CheckTopic(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", name, got, err)
		}
	}
}
