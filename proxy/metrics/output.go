package metrics

import (
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// output takes the series of one scrape. Labels are given as names and values in turn.
type output chan<- prometheus.Metric

func (o output) gauge(name, help string, value float64, labels ...string) {
	o <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (o output) counter(name, help string, value uint64, labels ...string) {
	o <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, float64(value))
}

// histogram takes cumulative counts by upper bound.
func (o output) histogram(name, help string, count uint64, sum float64, within map[float64]uint64, labels ...string) {
	o <- prometheus.MustNewConstHistogram(describe(name, help, labels), count, sum, within)
}

func describe(name, help string, labels []string) *prometheus.Desc {
	values := prometheus.Labels{}
	for pair := range slices.Chunk(labels, 2) {
		value := pair[1]
		if !utf8.ValidString(value) { // AMQP names are bytes, but labels are text.
			value = strconv.Quote(value)
		}
		values[pair[0]] = value
	}
	return prometheus.NewDesc(name, help, nil, values)
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
