package router_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

func expectClosedBecause(t *testing.T, w *testcluster.Weaver, conn *testcluster.Conn, frame []byte, cause string) {
	t.Helper()
	_, _ = conn.Write(frame)
	conn.ExpectClosed()
	testcluster.Eventually(t, cause+" is logged", func() bool { return len(w.Logged(cause)) > 0 })
}

// A broker reads a tag that it knows without regard to its stated size, and
// takes the rest for further fields: more topics, or a replica's ID.
func TestNothingHidesInAKnownTagOfAFetch(t *testing.T) {
	c := newCore(t)
	for tag := range uint32(2) {
		req := coreFetch(c.payments())
		conn := c.atTokyo(t)
		testcluster.Do[*kmsg.FetchResponse](conn, 18, req)
		req.Topics[0].Partitions[0].UnknownTags.Set(tag, make([]byte, 80))
		expectClosedBecause(t, c.Weaver, conn, frameAt(18, req), "Fetch v18 request is not relayed")
	}
}

// It measures the whole process, so it does not run in parallel.
func TestOneLargeRequestCostsLittleMoreThanItsSize(t *testing.T) {
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, `topics: [{name: "*", cluster: london}]`, london)
	leader := w.Leader(london, "orders", 0)

	manyNames := coreProduce(nil)
	for i := range 600_000 {
		manyNames.Topics = append(manyNames.Topics, kmsg.ProduceRequestTopic{Topic: fmt.Sprint(i)})
	}
	claim := frameAt(3, coreProduce(make([]byte, 20<<20), named{name: "orders"}))
	binary.BigEndian.PutUint32(claim[22:], 3_400_000)
	manyPartitions := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "orders", Partitions: make([]int32, 1_000_000)}}}
	emptyTopics := coreProduce(nil)
	emptyTopics.Topics = make([]kmsg.ProduceRequestTopic, 2_000_000)

	for _, row := range []struct {
		name  string
		at    translate.NodeID
		frame []byte
		cause string
	}{
		{"a Produce that names 600,000 topics", leader, frameAt(9, manyNames), "more than 100000 topics"},
		{"a Produce that claims millions of topics", translate.NoNode, claim, "cannot be decoded"},
		{"a Produce of 12 MB without records", translate.NoNode, frameAt(3, emptyTopics), "limits.request_bytes"},
		{"a million partitions", translate.NoNode, frameAt(0, manyPartitions), "more than 500000"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			expectClosedBecause(t, w, w.Dial(t, row.at), row.frame, row.cause)
			runtime.ReadMemStats(&after)
			if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 200 {
				t.Errorf("%d MiB were allocated", spent)
			}
		})
	}
}

// Walking it anew as each piece arrives would keep the event loop from everyone else.
func TestAProduceWithAnEndlessHeaderIsWalkedOnce(t *testing.T) {
	c := newCore(t)
	const tags, lastPieces = 4 << 20, 2000
	conn := c.atTokyo(t)
	produce := frameAt(9, coreProduce(nil, c.payments()))
	const tagsAt = 14
	frame := wire.Seal(slices.Concat(produce[:tagsAt], binary.AppendUvarint(nil, tags), bytes.Repeat([]byte{9, 0}, tags), produce[tagsAt+1:]))
	bystander := c.Dial(t, translate.NoNode)
	drip := func(conn *testcluster.Conn, piece func(int) []byte) time.Duration {
		began := time.Now()
		for i := range lastPieces {
			_, _ = conn.Write(piece(i))
			testcluster.Do[*kmsg.ApiVersionsResponse](bystander, 0, kmsg.NewPtrApiVersionsRequest())
		}
		return time.Since(began)
	}
	usual := drip(conn, func(int) []byte { return nil })
	_, _ = conn.Write(frame[:2*tags-lastPieces])
	if took := drip(conn, func(i int) []byte { return frame[2*tags-lastPieces+i:][:1] }); took > 10*usual+3*time.Second {
		t.Errorf("another client's requests took %v, not %v", took, usual)
	}
}

func manyNamesMetadata(n int) *kmsg.MetadataRequest {
	return coreMetadata(slices.Repeat([]string{"orders"}, n)...)
}

func TestRequestsWithLongListsTakeTurns(t *testing.T) {
	c := newCore(t)
	var atOnce, most atomic.Int32
	c.london.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.london.KeepControl()
		if len(req.(*kmsg.MetadataRequest).Topics) > 0 {
			most.Store(max(most.Load(), atOnce.Add(1)))
			c.london.SleepControl(func() { time.Sleep(300 * time.Millisecond) })
			atOnce.Add(-1)
		}
		return nil, nil, false
	})
	long := manyNamesMetadata(260_000)
	conns, sent := make([]*testcluster.Conn, 3), make([]wire.Request, 3)
	for i := range conns {
		conns[i] = c.Dial(t, translate.NoNode)
		sent[i] = conns[i].Send(4, long)
	}
	testcluster.Do[*kmsg.MetadataResponse](c.Dial(t, translate.NoNode), 4, coreMetadata("payments"))
	for i, conn := range conns {
		if topics := conn.Receive(sent[i]).(*kmsg.MetadataResponse).Topics; len(topics) != 1 || len(topics[0].Partitions) != 3 {
			t.Errorf("got %+v", topics)
		}
	}
	if most.Load() != 1 {
		t.Errorf("%d were served at once", most.Load())
	}
}

// Or one client's question would leave all the others without that cluster's leaders.
func TestAClusterMayTakeItsTimeOverThousandsOfNames(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"), kfake.SleepOutOfOrder())
	w := testcluster.Weave(t, "", london)
	var asked atomic.Int32
	london.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		london.KeepControl()
		if len(req.(*kmsg.MetadataRequest).Topics) > 1 {
			asked.Add(1)
			london.SleepControl(func() { time.Sleep(2200 * time.Millisecond) })
		}
		return nil, nil, false
	})
	names := []string{"orders"}
	for i := range 5000 {
		names = append(names, fmt.Sprint("missing-", i))
	}
	resp := testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, coreMetadata(names...))
	if orders := resp.Topics[0]; orders.ErrorCode != 0 || orders.Partitions[0].Leader < 0 {
		t.Errorf("got %+v", orders)
	}
	if asked.Load() > 2 {
		t.Errorf("the cluster was asked %d times", asked.Load())
	}
}

func TestACrowdOfListingsHoldsUpNoLookUp(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"), kfake.SleepOutOfOrder())
	w := testcluster.Weave(t, "", london)
	var listings atomic.Int32
	london.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		london.KeepControl()
		if req.(*kmsg.MetadataRequest).Topics == nil {
			listings.Add(1)
			london.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	for range 40 {
		w.Dial(t, translate.NoNode).Send(12, coreMetadata())
	}
	testcluster.Eventually(t, "the cluster is busy with them", func() bool { return listings.Load() >= 16 })
	resp := testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, coreMetadata("orders"))
	if orders := resp.Topics[0]; orders.ErrorCode != 0 || orders.Partitions[0].Leader < 0 {
		t.Errorf("got %+v", orders)
	}
}
