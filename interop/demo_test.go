//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

func TestKafkaToolsDescribeTheDemo(t *testing.T) {
	t.Parallel()
	binary, err := buildWeaver()
	must(t, err)
	w := newWeaver(t)
	demo := kafkarig.Command(t.Context(), binary, "demo", "--listen", w.Bootstrap(), "--broker-ports", fmt.Sprint(w.Port), "--http", "off")
	w.Process, err = kafkarig.Spawn(demo, w.logFile())
	must(t, err)
	w.AwaitLog("Press Ctrl-C")
	member := newClient(t, w, kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("orders", "payments"))
	for count := 0; count < 12; {
		fetches := member.PollFetches(patiently(t))
		must(t, fetches.Err())
		count += fetches.NumRecords()
	}
	must(t, member.CommitUncommittedOffsets(patiently(t)))

	mustContain(t, runTool(t, w, "kafka-topics", "--describe"), "Topic: orders", "Topic: payments", "Topic: ml.clicks", "PartitionCount: 3")
	mustContain(t, runTool(t, w, "kafka-consumer-groups", "--describe", "--group", "readers"), "CURRENT-OFFSET", "orders", "payments")
}
