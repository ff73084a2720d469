package pulsar

import (
	"crypto/rand"
	"fmt"
	"sync"
	"testing"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

// BenchmarkCeiling shows what Pulsar takes and gives with no gateway in front of it.
func BenchmarkCeiling(b *testing.B) {
	for _, load := range []struct{ topics, inFlight, size int }{
		{1, 1, 150}, {100, 1, 150}, {20, 1, 7500}, {1, 4, 256 << 10}, {1, 32, 1 << 20},
	} {
		b.Run(fmt.Sprintf("append/topics=%d/pending=%d/bytes=%d", load.topics, load.inFlight, load.size), func(b *testing.B) {
			logs := openLogs(b, load.topics)
			b.ResetTimer()
			appendRecords(b, logs, load.inFlight, load.size)
		})
	}
	for _, prefetch := range []int{4, 16} {
		const size = 256 << 10
		b.Run(fmt.Sprintf("read/prefetch=%d/bytes=%d", prefetch, size), func(b *testing.B) {
			logs := openLogs(b, 1)
			appendRecords(b, logs, 4, size)
			b.ResetTimer()
			reader, err := logs[0].Read(b.Context(), store.Position{}, prefetch)
			storetest.Must(b, err)
			defer reader.Close()
			for range b.N {
				_, err := reader.Next(b.Context())
				storetest.Must(b, err)
			}
			b.StopTimer()
		})
	}
}

func openLogs(b *testing.B, count int) (opened []store.Log) {
	logs := open(b, freshConfig(b))
	for i := range count {
		opened = append(opened, storetest.Open(b, logs, store.LogName{Label: "ceiling", Queue: uint64(i + 1)}))
	}
	return opened
}

// appendRecords stores b.N records, shared among the logs.
func appendRecords(b *testing.B, logs []store.Log, inFlight, size int) {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	b.SetBytes(int64(size))
	var writers sync.WaitGroup
	for i, log := range logs {
		writers.Go(func() {
			var pending []<-chan storetest.Answer
			for next := i; next < b.N || len(pending) > 0; pending = pending[1:] {
				for ; next < b.N && len(pending) < inFlight; next += len(logs) {
					pending = append(pending, storetest.Start(log, data))
				}
				if err := (<-pending[0]).Err; err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}
