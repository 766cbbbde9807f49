//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	transactionInterval = 250 * time.Millisecond
	// rejectionPeriod is how often a transaction also writes to another cluster.
	rejectionPeriod = 4
)

// transactionWorkload runs producers whose transaction N writes "ID/N" to every partition of one topic.
type transactionWorkload struct {
	t         *testing.T
	topics    []faultTopic
	producers []*ledgerProducer
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

type ledgerProducer struct {
	transactionalID     string
	topic, foreignTopic faultTopic

	outcomes            []transactionOutcome // by transaction number; read only after the producer has stopped
	commitCount         atomic.Int64
	commitsAtCheckpoint int64
}

func hasRejectedStep(number int) bool { return number%rejectionPeriod == rejectionPeriod-1 }

// startTransactionWorkload takes a topic on paris and one on oslo.
func startTransactionWorkload(t *testing.T, at endpoint, topics []faultTopic) *transactionWorkload {
	ctx, cancel := context.WithCancel(t.Context())
	w := &transactionWorkload{t: t, topics: topics, cancel: cancel}
	start := func(transactionalID string, newRunner transactionRunnerFactory, topic, foreignTopic faultTopic) {
		p := &ledgerProducer{transactionalID: transactionalID, topic: topic, foreignTopic: foreignTopic}
		w.producers = append(w.producers, p)
		run := newRunner(t, at, transactionalID)
		w.running.Go(func() { p.runTransactions(ctx, t, run) })
	}
	newRetryingRunner := func(t *testing.T, at endpoint, transactionalID string) transactionRunner {
		return newFranzRunnerWith(t, at, kgo.TransactionalID(transactionalID), retryAfterCleanClose)
	}
	start("java-paris", newJavaRunner, topics[0], topics[1])
	start("franz-paris", newRetryingRunner, topics[0], topics[1])
	start("franz-oslo", newRetryingRunner, topics[1], topics[0])
	t.Cleanup(w.running.Wait)
	return w
}

func (p *ledgerProducer) runTransactions(ctx context.Context, t *testing.T, run transactionRunner) {
	for number := 0; ctx.Err() == nil; number++ {
		var targets []topicPartition
		for partition := range p.topic.partitionCount {
			targets = append(targets, topicPartition{p.topic.name, partition})
		}
		if hasRejectedStep(number) {
			index := number / rejectionPeriod % (len(targets) + 1)
			targets = slices.Insert(targets, index, topicPartition{topic: p.foreignTopic.name})
		}
		outcome, err := run(fmt.Sprintf("%s/%d", p.transactionalID, number), targets...)
		if t.Context().Err() != nil {
			return
		}
		p.outcomes = append(p.outcomes, outcome)
		switch {
		case outcome == outcomeExited:
			t.Errorf("the process of %s ended in transaction %d: %v", p.transactionalID, number, err)
			return
		case outcome == outcomeCommitted && hasRejectedStep(number):
			t.Errorf("transaction %s/%d was acknowledged although it wrote to another cluster", p.transactionalID, number)
		case outcome == outcomeCommitted:
			p.commitCount.Add(1)
		case outcome == outcomeFatal || !hasRejectedStep(number):
			t.Logf("%s transaction %s/%d is %s: %.200v", time.Now().Format("15:04:05.000"), p.transactionalID, number, outcome, err)
		}
		time.Sleep(transactionInterval)
	}
}

// waitForCheckpoint waits until every producer has committed since the previous checkpoint.
func (w *transactionWorkload) waitForCheckpoint() {
	for _, p := range w.producers {
		waitForRecovery(w.t, func() error {
			if p.commitCount.Load() == p.commitsAtCheckpoint {
				return fmt.Errorf("%s has committed no transaction since the previous checkpoint", p.transactionalID)
			}
			return nil
		})
		p.commitsAtCheckpoint = p.commitCount.Load()
	}
}

// stopAndVerify reads each topic directly on its cluster.
func (w *transactionWorkload) stopAndVerify() {
	w.cancel()
	w.running.Wait()
	for _, topic := range w.topics {
		committed := w.readTransactionNumbers(topic, readCommitted)
		written := w.readTransactionNumbers(topic)
		for _, p := range w.producers {
			if p.topic == topic {
				p.verifyCommitted(w.t, committed[p.transactionalID])
			} else if numbers := written[p.transactionalID]; numbers != nil {
				w.t.Errorf("rejected writes of %s reached %s: %v", p.transactionalID, topic.name, numbers)
			}
		}
	}
}

// readTransactionNumbers returns the numbers in log order, by transactional ID and partition.
func (w *transactionWorkload) readTransactionNumbers(topic faultTopic, opts ...kgo.Opt) map[string]map[int32][]int {
	numbers := map[string]map[int32][]int{}
	scanTopic(w.t, topic.cluster, topic.backendName, func(r *kgo.Record) {
		transactionalID, text, _ := strings.Cut(string(r.Value), "/")
		number, err := strconv.Atoi(text)
		must(w.t, err)
		if numbers[transactionalID] == nil {
			numbers[transactionalID] = map[int32][]int{}
		}
		numbers[transactionalID][r.Partition] = append(numbers[transactionalID][r.Partition], number)
	}, opts...)
	return numbers
}

// verifyCommitted compares what a read_committed consumer got with the outcomes.
// A commit that returned an error may have taken effect, but only as a whole.
func (p *ledgerProducer) verifyCommitted(t *testing.T, numbersByPartition map[int32][]int) {
	recordCounts := make([]int32, len(p.outcomes))
	for partition, numbers := range numbersByPartition {
		for i, number := range numbers {
			if i > 0 && number <= numbers[i-1] {
				t.Errorf("%s-%d has transaction %s/%d after %d", p.topic.name, partition, p.transactionalID, number, numbers[i-1])
			}
			recordCounts[number]++
		}
	}
	var rejectedCount, failedCount, unacknowledgedCount int
	for number, recordCount := range recordCounts {
		outcome, expectedCount := p.outcomes[number], p.topic.partitionCount
		switch {
		case hasRejectedStep(number):
			rejectedCount++
			expectedCount = 0
		case outcome != outcomeCommitted && recordCount == 0:
			failedCount++
			expectedCount = 0
		case outcome != outcomeCommitted:
			unacknowledgedCount++
		}
		if recordCount != expectedCount {
			t.Errorf("transaction %s/%d is %s and has %d committed records, expected %d", p.transactionalID, number, outcome, recordCount, expectedCount)
		}
	}
	if rejectedCount == 0 {
		t.Errorf("%s ran no transaction with a rejected step", p.transactionalID)
	}
	t.Logf("%s: %d transactions committed, %d aborted after a rejected step, %d aborted otherwise, %d committed without an acknowledgement",
		p.transactionalID, p.commitCount.Load(), rejectedCount, failedCount, unacknowledgedCount)
}
