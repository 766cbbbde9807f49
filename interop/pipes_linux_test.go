//go:build interop

package interop

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestIdlePipesAreClosed(t *testing.T) {
	t.Parallel()
	topic := unique("large")
	createTopic(t, tokyo, topic, 1)
	producer := newClient(t, tokyo, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 8 {
		must(t, producer.ProduceSync(patiently(t), &kgo.Record{Topic: topic, Value: make([]byte, 900<<10)}).FirstErr())
	}
	w := newWeaver(t)
	w.Env = []string{"GOMAXPROCS=24"} // each event loop has spare pipes
	w.WriteConfig("topics: [{name: %s, cluster: tokyo}]", topic)
	w.Start()
	waitForPipeCount := func(isExpected func(count int) bool) {
		t.Helper()
		eventually(t, func() error {
			process, err := procfs.NewProc(w.PID())
			must(t, err)
			targets, err := process.FileDescriptorTargets()
			must(t, err)
			if count := strings.Count(strings.Join(targets, " "), "pipe:") / 2; !isExpected(count) {
				return fmt.Errorf("%d pipes are open", count)
			}
			return nil
		})
	}

	fetch := kmsg.NewPtrFetchRequest()
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 8 << 20
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	var clients []net.Conn
	for range 210 {
		conn, err := net.Dial("tcp", net.JoinHostPort(w.Host, fmt.Sprint(w.Port+200)))
		must(t, err)
		testcluster.NewConn(t, conn).Send(12, fetch) // and never read
		clients = append(clients, conn)
	}
	// A user's default allowance is 64 pipes of this size, which other processes share.
	waitForPipeCount(func(count int) bool { return count >= 24 })
	for _, conn := range clients {
		conn.Close()
	}
	waitForPipeCount(func(count int) bool { return count == 0 })
}
