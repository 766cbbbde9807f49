package router_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

// holdToRanges makes a cluster advertise these oldest versions, and fails the test
// on a request outside its ranges. It returns how many requests it has checked.
func holdToRanges(t *testing.T, c *testcluster.Cluster, oldest map[kmsg.Key]int16) *atomic.Int64 {
	own, err := kmsg.NewPtrApiVersionsRequest().RequestWith(testcluster.Context(t), c.Client(t))
	mustSucceed(t, err)
	ranges := map[int16]kmsg.ApiVersionsResponseApiKey{}
	for i := range own.ApiKeys {
		api := &own.ApiKeys[i]
		api.MinVersion = max(api.MinVersion, oldest[kmsg.Key(api.ApiKey)])
		if api.ApiKey == kmsg.Produce.Int16() {
			api.MinVersion = 0 // as every real broker advertises, unlike kfake
		}
		ranges[api.ApiKey] = *api
	}
	checked := new(atomic.Int64)
	c.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		api, known := ranges[req.Key()]
		inRange := known && api.MinVersion <= req.GetVersion() && req.GetVersion() <= api.MaxVersion
		switch {
		case req.Key() == kmsg.ApiVersions.Int16() && inRange:
			resp := *own
			resp.Version = req.GetVersion()
			return &resp, nil, true
		case req.Key() == kmsg.ApiVersions.Int16(): // trying it is how its range is learnt
		case !inRange:
			t.Errorf("%s got %s v%d, and has %+v", c.Name, kmsg.NameForKey(req.Key()), req.GetVersion(), api)
		default:
			checked.Add(1)
		}
		return nil, nil, false
	})
	return checked
}

func TestNoClusterGetsAVersionOutsideItsRange(t *testing.T) {
	t.Parallel()
	old := testcluster.New(t, "old", kfake.NumBrokers(1), kfake.MaxVersions(kversion.V2_8_0()), kfake.SeedTopics(1, "ledger"))
	current := testcluster.New(t, "current", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	atOld := holdToRanges(t, old, nil)
	// Kafka 4 raised the oldest versions of these. Metadata's may follow.
	atCurrent := holdToRanges(t, current, map[kmsg.Key]int16{
		kmsg.Fetch: 4, kmsg.ListOffsets: 1, kmsg.Metadata: 4, kmsg.OffsetCommit: 2, kmsg.OffsetFetch: 1, kmsg.CreateTopics: 2, kmsg.DeleteTopics: 1,
		kmsg.OffsetForLeaderEpoch: 2, kmsg.DescribeConfigs: 1, kmsg.DescribeLogDirs: 1, kmsg.DescribeACLs: 1, kmsg.CreateACLs: 1, kmsg.DeleteACLs: 1,
	})
	w := testcluster.Weave(t, "", old, current)
	for node, topic := range map[translate.NodeID]string{1: "ledger", 2: "orders"} {
		testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, node) }, testwall.Aim{Topic: topic, Group: "app", Transaction: "app", OwnGroups: "own-" + topic})
	}
	if atOld.Load() < 100 || atCurrent.Load() < 100 {
		t.Errorf("only %d and %d requests reached the clusters", atOld.Load(), atCurrent.Load())
	}
}
