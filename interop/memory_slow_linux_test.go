//go:build interop && slow

package interop

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
)

// memoryBoundMiB is what docs/operations.md promises.
const memoryBoundMiB = 768

func TestMemoryStaysBoundedUnderCrowdsStallsAndFloods(t *testing.T) {
	const idle, deaf, flooders = 8000, 400, 400
	mustContain(t, readText(t, "../docs/operations.md"), fmt.Sprintf("under %d MiB", memoryBoundMiB))
	s := startStrained(t)
	small, gathered := rawProduce(10, "healthy"), rawProduce(50<<10, "healthy", "healthy")
	bystander := s.dialBroker(2)
	carryOn := func(phase string, span time.Duration) {
		var slowest time.Duration
		for began := time.Now(); time.Since(began) < span; time.Sleep(50 * time.Millisecond) {
			sent := time.Now()
			mustProduce(t, bystander, small)
			mustProduce(t, bystander, gathered)
			slowest = max(slowest, time.Since(sent))
		}
		t.Logf("%s: at most %d MiB so far; another client waited up to %v", phase, s.getPeakMiB(), slowest)
	}

	var crowd []*testcluster.Conn
	for range idle {
		crowd = append(crowd, s.dialBroker(2))
		mustProduce(t, crowd[len(crowd)-1], small)
	}
	carryOn("connections that have produced", time.Second)

	for range 6 {
		mustProduce(t, bystander, rawProduce(900<<10, "large"))
	}
	fetch, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 6 << 20
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: "large", Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	for range deaf {
		conn := s.dialBroker(2)
		conn.Send(12, fetch)
		// Awaiting each response's first byte leaves kfake the time for health checks.
		_, err := conn.Read(make([]byte, 1))
		must(t, err)
	}
	s.AwaitLog("it sat on buffered data")
	carryOn("and clients that never read", 2*time.Second)

	// Half of the floods are streamed, and half are gathered as they name two topics.
	floods := [][]byte{wire.Request{Body: rawProduce(900<<10, "frozen")}.Frame(), wire.Request{Body: rawProduce(900<<10, "frozen", "frozen")}.Frame()}
	var conns []*testcluster.Conn
	for range flooders {
		conns = append(conns, s.dialBroker(1))
		mustProduce(t, conns[len(conns)-1], rawProduce(10, "frozen"))
	}
	s.paris.Freeze()
	var flooding sync.WaitGroup
	for i, conn := range conns {
		flooding.Go(func() {
			for err := error(nil); err == nil; {
				_, err = conn.Write(floods[i%2])
			}
		})
	}
	carryOn("and floods at a frozen broker", 5*time.Second)
	flooding.Wait()
	s.paris.Stop()

	for _, conn := range crowd {
		mustProduce(t, conn, small)
	}
	if peak := s.getPeakMiB(); peak >= memoryBoundMiB {
		t.Errorf("weaver took %d MiB", peak)
	}
}
