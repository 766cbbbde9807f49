//go:build interop

package interop

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// weaveTwoTopics creates a topic on each cluster and starts a weaver that
// shows london's under its own name, and tokyo's as payments.
func weaveTwoTopics(t testing.TB, partitions int32) (w *weaver, orders, paymentsOnTokyo string) {
	t.Helper()
	orders, paymentsOnTokyo = unique("orders"), unique("payments-v2")
	createTopic(t, london, orders, partitions)
	createTopic(t, tokyo, paymentsOnTokyo, partitions)
	return startWeaver(t, twoTopicsConfig, orders, paymentsOnTokyo), orders, paymentsOnTokyo
}

const twoTopicsConfig = `
topics:
  - {name: %s, cluster: london}
  - {name: payments, cluster: tokyo, topic: %s}`

func TestPerfTestWritesAMillionRecordsToEachCluster(t *testing.T) {
	t.Parallel()
	const records = 1_000_000
	w, orders, paymentsOnTokyo := weaveTwoTopics(t, 3)
	for _, topic := range []string{orders, "payments"} {
		runTool(t, w, "kafka-producer-perf-test", "--topic", topic,
			"--num-records", strconv.Itoa(records), "--payload-monotonic", "--throughput", "-1")
	}
	checkMonotonic(t, london, orders, records)
	checkMonotonic(t, tokyo, paymentsOnTokyo, records)
	checkMonotonic(t, w, orders, records)
	checkMonotonic(t, w, "payments", records)
}

// checkMonotonic fails the test unless a topic holds each of 0 to count-1 once,
// rising within each partition, under a producer ID that weaver gave out.
func checkMonotonic(t testing.TB, at endpoint, topic string, count int) {
	t.Helper()
	seen, total, floor := make([]bool, count), 0, map[int32]int{}
	scanTopic(t, at, topic, func(r *kgo.Record) {
		n, err := strconv.Atoi(string(r.Value))
		if err != nil || n < floor[r.Partition] || n >= count || seen[n] {
			t.Fatalf("%s-%d at offset %d: %q is foreign, doubled or out of order", topic, r.Partition, r.Offset, r.Value)
		}
		if r.ProducerID < 1<<62 {
			t.Fatalf("%s-%d at offset %d: producer ID %d is not one of weaver's", topic, r.Partition, r.Offset, r.ProducerID)
		}
		seen[n], floor[r.Partition] = true, n
		total++
	})
	if total != count {
		t.Fatalf("%s holds %d records at %s, want %d", topic, total, at.Bootstrap(), count)
	}
}

// A kill loses the answers to batches that a broker has already written. The
// producer sends them again, and only its producer ID, which weaver made up and
// no cluster issued, lets the broker (or the next leader) see the repeat.
func TestProducerIsExactAcrossKillsAndLeaderMoves(t *testing.T) {
	t.Parallel()
	w, orders, paymentsOnTokyo := weaveTwoTopics(t, 6)
	producer := startNumbered(t, w, []string{orders, "payments"})
	for round := range 9 {
		producer.AwaitProgress()
		switch round % 3 {
		case 0:
			w.Restart()
		case 1:
			moveLeaders(t, london, orders)
		case 2: // the repeats reach a new leader
			w.Kill()
			moveLeaders(t, london, orders)
			w.Start()
		}
	}
	producer.AwaitProgress()
	sent, retried := producer.Stop()
	t.Logf("%d records to each of 12 partitions; %d were sent again", sent, retried)
	if retried == 0 {
		t.Error("no record was sent again, so the faults proved nothing")
	}
	checkNumbered(t, london, orders, sent)
	checkNumbered(t, tokyo, paymentsOnTokyo, sent)
}

func TestProducerIsExactBehindABalancer(t *testing.T) {
	t.Parallel()
	orders, paymentsOnTokyo := unique("orders"), unique("payments-v2")
	createTopic(t, london, orders, 3)
	createTopic(t, tokyo, paymentsOnTokyo, 3)
	b := startBalanced(t, twoTopicsConfig, orders, paymentsOnTokyo)

	producer := startNumbered(t, b, []string{orders, "payments"})
	for _, w := range b.Weavers {
		producer.AwaitProgress()
		w.Kill()
		producer.AwaitProgress()
		w.Start()
		b.Cut()
	}
	producer.AwaitProgress()
	sent, _ := producer.Stop()
	checkNumbered(t, london, orders, sent)
	checkNumbered(t, tokyo, paymentsOnTokyo, sent)
}
