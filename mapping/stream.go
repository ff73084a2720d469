package mapping

import (
	"math"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// startInStream reads a stream consumer's arguments, whose form has been checked.
func startInStream(spec *queue.ConsumerSpec, q *topology.Queue, arguments codec.Table, now int64) error {
	switch {
	case spec.Prefetch == 0:
		return codec.Errorf(codec.PreconditionFailed, "consumer prefetch count is not set for stream %s", q)
	case spec.NoAck:
		return codec.Errorf(codec.NotImplemented, "automatic acknowledgement not supported by stream %s", q)
	}
	if offset, found := arguments.Get("x-stream-offset"); found {
		setStart(spec, offset, now)
	}
	if filter, found := arguments.Get("x-stream-filter"); found {
		values, isArray := filter.AsArray()
		if !isArray {
			values = []codec.Value{filter}
		}
		for _, value := range values {
			if text, isText := value.AsString(); isText {
				spec.Filter = append(spec.Filter, text)
			}
		}
	}
	if unfiltered, found := arguments.Get("x-stream-match-unfiltered"); found {
		spec.MatchUnfiltered, _ = unfiltered.AsBool()
	}
	return nil
}

func setStart(spec *queue.ConsumerSpec, offset codec.Value, now int64) {
	if seconds, isTime := offset.AsTimestamp(); isTime {
		spec.Start, spec.NotBefore = queue.StartTime, int64(min(seconds, math.MaxInt64/uint64(time.Second)))*int64(time.Second)
		// A time to come means the end, as on RabbitMQ.
		spec.NotBefore = min(spec.NotBefore, now)
		return
	}
	if number, isNumber := offset.AsInt(); isNumber {
		spec.Start, spec.Offset = queue.StartOffset, uint64(max(number, 0))
		return
	}
	switch text, _ := offset.AsString(); text {
	case "first":
		spec.Start = queue.StartOffset
	case "last":
		spec.Start = queue.StartLast
	default:
		if age, isAge := topology.ParseAge(text); isAge {
			spec.Start, spec.NotBefore = queue.StartTime, now-int64(milliseconds(age))
		}
	}
}
