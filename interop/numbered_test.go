//go:build interop

package interop

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// numberedProducer is a Java producer that writes 0, 1, 2 and so on to every
// partition of its topics, and ends with an error if any send fails.
type numberedProducer struct {
	*program
	reports *fileFollower
}

// startNumbered starts one, with Kafka's default settings but for those given as key=value.
func startNumbered(t testing.TB, at endpoint, topics []string, settings ...string) numberedProducer {
	t.Helper()
	args := append([]string{strings.Join(topics, ","), "bootstrap.servers=" + at.Bootstrap()}, settings...)
	p := startProgram(t, javaCommand(t, "NumberedProducer", args...))
	return numberedProducer{p, followFile(t, p.outFile)}
}

// AwaitProgress waits until every partition has acknowledged new records.
func (p numberedProducer) AwaitProgress() {
	p.t.Helper()
	p.reports.ReadNewLines()
	reportCount := 0
	eventually(p.t, func() error {
		if p.Exited() {
			p.t.Fatalf("%s ended", p.name)
		}
		// The first report may count records that were acknowledged before this call.
		if reportCount += len(p.reports.ReadNewLines()); reportCount < 2 {
			return errors.New("the producer's records are not acknowledged on every partition")
		}
		return nil
	})
}

// Stop waits for what is in flight. It returns how many records went to each
// partition, and how many in all were sent more than once.
func (p numberedProducer) Stop() (sent, retried int) {
	p.t.Helper()
	lines := p.Finish()
	return lastNumber(lines, "sent"), lastNumber(lines, "retried")
}

// lastNumber returns N from the last line of the form "label N", or else 0.
func lastNumber(lines []string, label string) int {
	for _, line := range slices.Backward(lines) {
		var n int
		if _, err := fmt.Sscanf(line, label+" %d", &n); err == nil {
			return n
		}
	}
	return 0
}

// checkNumbered fails the test unless each partition of a topic holds exactly
// 0 to count-1, in order.
func checkNumbered(t testing.TB, at endpoint, topic string, count int) {
	t.Helper()
	next := map[int32]int{}
	scanTopic(t, at, topic, func(r *kgo.Record) {
		if want := strconv.Itoa(next[r.Partition]); string(r.Value) != want {
			t.Fatalf("%s-%d holds %s at offset %d, want %s", topic, r.Partition, r.Value, r.Offset, want)
		}
		next[r.Partition]++
	})
	for partition := range endOffsets(t, at, topic) {
		if next[partition] != count {
			t.Fatalf("%s-%d holds %d records, want %d", topic, partition, next[partition], count)
		}
	}
}
