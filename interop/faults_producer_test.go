//go:build interop

package interop

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// retryAfterCleanClose is what a franz-go producer needs behind any balancer that closes with FIN.
// faults_control_test.go shows that without weaver.
var retryAfterCleanClose = kgo.AlwaysRetryEOF()

// startNumberedFranzProducer writes 0, 1, 2 and so on to every partition of
// topics. A failed record fails the test. stop returns the count per partition.
func startNumberedFranzProducer(t *testing.T, at endpoint, topics []faultTopic) (stop func() int) {
	const interval = 50 * time.Millisecond
	client := newClient(t, at, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(1_000_000), retryAfterCleanClose)
	reportFailure := func(r *kgo.Record, err error) {
		if err != nil && t.Context().Err() == nil {
			t.Errorf("record %s for %s-%d failed: %v", r.Value, r.Topic, r.Partition, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	recordCount := 0
	writer.Go(func() {
		for ; ctx.Err() == nil; recordCount++ {
			for _, topic := range topics {
				for partition := range topic.partitionCount {
					client.Produce(t.Context(), &kgo.Record{Topic: topic.name, Partition: partition, Value: []byte(strconv.Itoa(recordCount))}, reportFailure)
				}
			}
			time.Sleep(interval)
		}
	})
	return func() int {
		cancel()
		writer.Wait()
		must(t, client.Flush(patiently(t)))
		return recordCount
	}
}
