package router_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestKIP848IsOfferedAsTheNewestClusterHasIt(t *testing.T) {
	t.Parallel()
	cluster := func(name string, versions *kversion.Versions) *testcluster.Cluster {
		return testcluster.New(t, name, kfake.MaxVersions(versions))
	}
	v34, v39, v40 := cluster("v34", kversion.V3_4_0()), cluster("v39", kversion.V3_9_0()), cluster("v40", kversion.V4_0_0())
	for _, row := range []struct {
		name     string
		clusters []*testcluster.Cluster
		offered  bool
		top      int16
	}{
		{"3.9 alone is shown as it is", []*testcluster.Cluster{v39}, true, 0},
		{"3.9 does not hold back 4.0", []*testcluster.Cluster{v39, v40}, true, 1},
		{"3.4 would leave members no version to commit with", []*testcluster.Cluster{v34, v40}, false, 0},
	} {
		got, offered := rangesAt(t, testcluster.Weave(t, "", row.clusters...), 1)[kmsg.ConsumerGroupHeartbeat]
		if offered != row.offered || got[1] != row.top {
			t.Errorf("%s: got %v, offered %v", row.name, got, offered)
		}
	}
}

// turnOffKIP848 makes a cluster answer as Kafka 3.9 does, which still lists the APIs.
func turnOffKIP848(c *testcluster.Cluster) {
	code := kerr.UnsupportedVersion.Code
	c.ControlKey(int16(kmsg.ConsumerGroupHeartbeat), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return &kmsg.ConsumerGroupHeartbeatResponse{Version: req.GetVersion(), ErrorCode: code}, nil, true
	})
	c.ControlKey(int16(kmsg.ConsumerGroupDescribe), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		groups := []kmsg.ConsumerGroupDescribeResponseGroup{{Group: "app", ErrorCode: code}}
		return &kmsg.ConsumerGroupDescribeResponse{Version: req.GetVersion(), Groups: groups}, nil, true
	})
}

func TestLaterMembersFallBackToClassicLikeTheFirst(t *testing.T) {
	c := newCore(t)
	turnOffKIP848(c.tokyo)
	c.Client(t, kgo.ConsumerGroup("app"), kgo.ConsumeTopics("orders", "payments"), kgo.ServerSideBalancer())
	testcluster.Eventually(t, "the first member has fallen back", func() bool {
		resp, err := (&kmsg.DescribeGroupsRequest{Groups: []string{"app"}}).RequestWith(testcluster.Context(t), c.london.Client(t))
		return err == nil && resp.Groups[0].State == "Stable" && resp.Groups[0].ProtocolType == "consumer" && len(resp.Groups[0].Members) == 1
	})

	second := c.beater(t, "second", "orders", "payments")
	second.expect(second.full(), kerr.UnsupportedVersion)
	// One that could use KIP-848 would split the group.
	near := c.beater(t, "near", "orders")
	near.expect(near.full(), kerr.GroupAuthorizationFailed)
}

func TestAMemberIsToldToGiveUpOnAClusterWithoutKIP848(t *testing.T) {
	c := newCore(t)
	turnOffKIP848(c.tokyo)
	both := c.beater(t, "both", "orders", "payments")
	both.expect(both.full(), kerr.UnsupportedVersion)
	if len(c.Logged("it reads a topic on tokyo")) == 0 {
		t.Error("the log does not name the cluster that refused")
	}
	// The refused member must have left london, or it would keep a share.
	c.beater(t, "near", "orders").settle("orders:3")
}
