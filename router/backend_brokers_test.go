package router_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

// getBrokerList returns a cluster's own Metadata for no topics.
func getBrokerList(t *testing.T, c *testcluster.Cluster) kmsg.MetadataResponse {
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(testcluster.Context(t), c.Client(t))
	mustSucceed(t, err)
	return *resp
}

// overrideMetadata makes the matching brokers send resp, and counts how often they have.
func overrideMetadata(c *testcluster.Cluster, resp kmsg.MetadataResponse, matches func(broker int32) bool) *atomic.Int64 {
	responseCount := new(atomic.Int64)
	c.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		if !matches(c.CurrentNode()) {
			return nil, nil, false
		}
		responseCount.Add(1)
		versioned := resp
		versioned.Version = req.GetVersion()
		return &versioned, nil, true
	})
	return responseCount
}

// startAtBrokerZero starts weaver with broker 0 as its only bootstrap address, so that reads go there first.
func startAtBrokerZero(t *testing.T, c *testcluster.Cluster) *testcluster.Weaver {
	return rawConfig{base: testport.Block(t)}.start(t, "clusters: {london: {id: 1, bootstrap: %q}}", c.ListenAddrs()[0])
}

func getListedNodes(t *testing.T, w *testcluster.Weaver) []int32 {
	conn := w.Dial(t, translate.NoNode)
	defer func() { _ = conn.Close() }()
	return metadataNodes(testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("orders")))
}

func TestALaggingBrokerDoesNotRemoveAPeer(t *testing.T) {
	t.Parallel()
	for name, makeStale := range map[string]func(*kmsg.MetadataResponse){
		"it omits the peer": func(resp *kmsg.MetadataResponse) {
			resp.Brokers = slices.DeleteFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == 1 })
		},
		"it has the peer's old address": func(resp *kmsg.MetadataResponse) {
			resp.Brokers[slices.IndexFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == 1 })].Port = int32(testport.Block(t))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
			mustSucceed(t, london.MoveTopicPartition("orders", 0, 1))
			w := startAtBrokerZero(t, london)
			toPeer := w.Dial(t, 101)
			produce := func() {
				resp := testcluster.Do[*kmsg.ProduceResponse](toPeer, 9, coreProduce(nil, named{name: "orders"}))
				mustSucceed(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
			}
			produce()

			stale := getBrokerList(t, london)
			makeStale(&stale)
			staleCount := overrideMetadata(london, stale, func(broker int32) bool { return broker != 1 })
			testcluster.Eventually(t, "three health checks have had the stale list", func() bool { return staleCount.Load() >= 3 })
			if nodes := getListedNodes(t, w); !slices.Equal(nodes, []int32{1, 101, 201}) {
				t.Errorf("clients get the brokers %v, expected all three", nodes)
			}
			produce() // on the same connection
		})
	}
}

func TestALaggingBrokerDoesNotRestoreARemovedPeer(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := startAtBrokerZero(t, london)
	stale := getBrokerList(t, london)
	mustSucceed(t, london.RemoveNode(2))
	testcluster.Eventually(t, "broker 2 has left", func() bool { return len(getListedNodes(t, w)) == 2 })

	overrideMetadata(london, stale, func(int32) bool { return true })
	if nodes := getListedNodes(t, w); !slices.Equal(nodes, []int32{1, 101}) {
		t.Errorf("clients get the brokers %v, expected 1 and 101", nodes)
	}
}

func TestAFrozenBrokerLeavesTheListWhenItsPeersOmitIt(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := startAtBrokerZero(t, london)
	fenced := getBrokerList(t, london)
	fenced.Brokers = slices.DeleteFunc(fenced.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == 1 })
	holdRequests(t, london, kmsg.ApiVersions, func(kmsg.Request) bool { return london.CurrentNode() == 1 })
	overrideMetadata(london, fenced, func(broker int32) bool { return broker != 1 })
	testcluster.Eventually(t, "health checks alone have removed broker 1", func() bool { return len(w.Router.Clusters()[0].State().Brokers) == 2 })
}

func TestTheNextAddressIsTriedAfterAnUnusableMetadataResponse(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*kmsg.MetadataResponse){
		"REBOOTSTRAP_REQUIRED": func(resp *kmsg.MetadataResponse) { resp.ErrorCode, resp.Brokers = kerr.RebootstrapRequired.Code, nil },
		"no brokers":           func(resp *kmsg.MetadataResponse) { resp.Brokers = nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
			w := startAtBrokerZero(t, london)
			unusable := getBrokerList(t, london)
			spoil(&unusable)
			unusableCount := overrideMetadata(london, unusable, func(broker int32) bool { return broker != 2 })

			expectServedFor(t, w.Dial(t, translate.NoNode), 2500*time.Millisecond) // two health checks
			if lines := w.Logged("cluster is down"); lines != nil || unusableCount.Load() == 0 {
				t.Errorf("after %d unusable responses, weaver logged %v", unusableCount.Load(), lines)
			}
			if !testcluster.Weave(t, "", london).Router.Clusters()[0].Up() {
				t.Error("the cluster is down for a new instance")
			}
		})
	}
}
