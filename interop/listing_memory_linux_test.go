//go:build interop

package interop

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
)

const (
	listedTopicCount = 5000
	listingBoundMiB  = 300
)

// getPeakMiB returns the most memory that the process has ever had resident.
func (w *weaver) getPeakMiB() (peak int) {
	_, line, _ := strings.Cut(readText(w.t, fmt.Sprintf("/proc/%d/status", w.PID())), "VmHWM:")
	_, err := fmt.Sscan(line, &peak)
	must(w.t, err)
	return peak >> 10
}

func getListedTopicNames() []string {
	return numberValues("listed-topic-with-a-usual-name-", 0, listedTopicCount)
}

// Real Kafka takes minutes to create this many topics, so that run has the tag slow.
func TestListingLoopsStayWithinTheMemoryBound(t *testing.T) {
	paris := testcluster.New(t, "paris", kfake.NumBrokers(1), kfake.SeedTopics(1, getListedTopicNames()...))
	clusters := fmt.Sprintf("%s  paris: {id: 3, bootstrap: %q}\n", kafkarig.ClustersYAML(tokyo), paris.ListenAddrs()[0])
	runListingLoops(t, clusters, 2, func(client int) string { return fmt.Sprint("lister-", client) })
}

// runListingLoops has 1,500 clients list all topics roundCount times, while another client produces.
func runListingLoops(t *testing.T, clusters string, roundCount int, getClientID func(client int) string) {
	const clientCount = 1500
	topic := unique("orders")
	createTopic(t, tokyo, topic, 1)
	w := startWeaver(t, "%s", clusters)
	producer := newClient(t, w)
	produce := func() time.Duration {
		start := time.Now()
		must(t, producer.ProduceSync(patiently(t), &kgo.Record{Topic: topic}).FirstErr())
		return time.Since(start)
	}
	produce()

	var listers errgroup.Group
	var finishedCount atomic.Int32
	start := time.Now()
	for client := range clientCount {
		listers.Go(func() error {
			defer finishedCount.Add(1)
			return listRepeatedly(w.Bootstrap(), getClientID(client), roundCount)
		})
	}
	var slowestProduce time.Duration
	recordCount := 0
	for ticks := time.Tick(10 * time.Millisecond); finishedCount.Load() < clientCount; <-ticks {
		slowestProduce = max(slowestProduce, produce())
		recordCount++
	}
	must(t, listers.Wait())
	peak := w.getPeakMiB()
	t.Logf("%d listings in %s; peak RSS %d MiB; %d records produced meanwhile, the slowest in %s",
		clientCount*roundCount, time.Since(start).Round(time.Millisecond), peak, recordCount, slowestProduce.Round(time.Millisecond))
	if peak >= listingBoundMiB {
		t.Errorf("weaver took %d MiB, expected under %d", peak, listingBoundMiB)
	}
	if strings.Contains(w.Log(), "cluster is down") {
		t.Error("the load counted as an outage")
	}
}

// listRepeatedly checks each response by its size, as 1,500 decoders would take the machine's memory and CPU.
func listRepeatedly(address, clientID string, roundCount int) error {
	const minTopicBytes = 70
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := wire.Request{ClientID: &clientID, Body: &kmsg.MetadataRequest{Version: 12}}.Frame()
	for range roundCount {
		var size uint32
		_ = conn.SetDeadline(time.Now().Add(patience))
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
			return err
		}
		if size < listedTopicCount*minTopicBytes {
			return fmt.Errorf("a listing of %d bytes cannot have %d topics with their partitions", size, listedTopicCount)
		}
		if _, err := io.CopyN(io.Discard, conn, int64(size)); err != nil {
			return err
		}
	}
	return nil
}
