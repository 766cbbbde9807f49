//go:build interop && slow

package interop

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// It compares timings, so it needs a machine with nothing else to do.
func TestAFrozenClusterDoesNotSlowTheOther(t *testing.T) {
	const rounds, perPhase = 5, 1000
	clusters := startClusters(t, kafkarig.Options{Name: "paris", ID: 1}, kafkarig.Options{Name: "oslo", ID: 2})
	paris, oslo := clusters[0], clusters[1]
	createTopic(t, paris, "frozen", 1)
	createTopic(t, oslo, "healthy", 1)
	w := startWeaver(t, "%s", kafkarig.ClustersYAML(clusters...))

	// One client writes to both, so its refreshes for the frozen topic go on beside what is measured.
	client := newClient(t, w, kgo.ProducerLinger(0), kgo.MetadataMinAge(100*time.Millisecond), kgo.MaxBufferedRecords(1_000_000))
	measure := func(n int) (took []time.Duration) {
		for i := range n {
			if i%20 == 0 {
				client.Produce(context.Background(), &kgo.Record{Topic: "frozen"}, nil)
			}
			time.Sleep(2 * time.Millisecond)
			began := time.Now()
			must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "healthy", Value: make([]byte, 1000)}).FirstErr())
			took = append(took, time.Since(began))
		}
		return took
	}
	measure(5 * perPhase) // until the brokers' JVMs have warmed up

	// The phases alternate, so that drift counts for neither.
	var usual, frozen, noticed []time.Duration
	for range rounds {
		usual = append(usual, measure(perPhase)...)
		began := time.Now()
		w.awaitAnother("cluster is down", func() { must(t, paris.Freeze()) })
		noticed = append(noticed, time.Since(began).Round(10*time.Millisecond))
		frozen = append(frozen, measure(perPhase)...)
		produceValues(t, w, "healthy", "from a producer that starts during the outage")
		w.awaitAnother("cluster is up", func() { must(t, paris.Thaw()) })
		must(t, client.Flush(patiently(t)))
	}

	percentile := func(took []time.Duration, p int) time.Duration {
		return slices.Sorted(slices.Values(took))[len(took)*p/100]
	}
	ratio := float64(percentile(frozen, 99)) / float64(percentile(usual, 99))
	t.Logf("usual: p50 %v, p99 %v; with the other cluster frozen: p50 %v, p99 %v (%.2f times); noticed after %v",
		percentile(usual, 50), percentile(usual, 99), percentile(frozen, 50), percentile(frozen, 99), ratio, noticed)
	if ratio > 1.5 || slices.Max(noticed) >= 5*time.Second {
		t.Error("want a p99 within 1.5 times the usual, and each outage noticed in under 5s")
	}
}
