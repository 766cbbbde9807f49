package router_test

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

// These tests are about a cluster that fails in part, or at a bad moment.

func paymentsCommit(m classicMember) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: "app", MemberID: m.id, Generation: m.generation, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "payments", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, LeaderEpoch: -1}}},
	}}
}

func commitError(resp kmsg.Response) int16 {
	return resp.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

func TestAClassicMemberIsNotExpelledByAnotherClustersLoadingCoordinator(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("payments")
	r.tokyo.ControlKey(int16(kmsg.ConsumerGroupDescribe), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.ConsumerGroupDescribeResponse)
		resp.Groups = []kmsg.ConsumerGroupDescribeResponseGroup{{ErrorCode: kerr.CoordinatorLoadInProgress.Code}}
		return resp, nil, true
	})
	for _, want := range []*kerr.Error{kerr.CoordinatorLoadInProgress, nil} {
		r.expectCode("commit", commitError(r.conn.Receive(r.conn.Send(9, paymentsCommit(m)))), want)
	}
	r.expectStored(map[string]int64{"tokyo/backend-payments": 1})
}

// Were each commit to wait, the heartbeat behind them would miss its session timeout.
func TestQueuedCommitsWaitOnceForAStalledCoordinator(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("payments")
	var stalled atomic.Int32
	r.tokyo.ControlKey(int16(kmsg.OffsetCommit), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.tokyo.KeepControl()
		stalled.Add(1)
		return nil, nil, true
	})
	var queued []wire.Request
	for range 3 {
		queued = append(queued, r.conn.Send(8, paymentsCommit(m)))
	}
	for _, sent := range queued {
		r.expectCode("commit", commitError(r.conn.Receive(sent)), kerr.CoordinatorLoadInProgress)
	}
	r.expectCode("heartbeat", r.heartbeat(m), nil)
	if got := stalled.Load(); got != 1 {
		t.Errorf("%d commits waited for tokyo, want 1", got)
	}
}

func TestAGroupWhoseHomeHasNoCoordinatorGetsAStandIn(t *testing.T) {
	r := newClassicRig(t)
	answering(r.london, kmsg.FindCoordinator, func(*kmsg.FindCoordinatorRequest) kmsg.Response {
		return &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{ErrorCode: kerr.CoordinatorNotAvailable.Code}}}
	})
	found := r.coordinators(0, "app")[0]
	if cluster, _ := translate.NodeID(found.NodeID).Split(); found.ErrorCode != 0 || cluster != 2 {
		t.Fatalf("got %+v, want a broker of tokyo", found)
	}
	r.expectCode("a classic join", r.tryJoin("", "payments").ErrorCode, kerr.CoordinatorNotAvailable)
	(&core{Weaver: r.Weaver}).beater(t, "a", "payments").settle("payments:1")
}

func TestAnAdoptionThatHadToWaitFollowsTheMap(t *testing.T) {
	const payments = "{name: payments, cluster: tokyo, topic: backend-payments"
	for name, test := range map[string]struct {
		rule string
		want int
	}{
		"its cluster was not known": {payments + "}", 1},
		"it may no longer be read":  {payments + ", allow: [write]}", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newClassicRig(t)
			r.store(r.tokyo, "backend-payments", 5)
			commits := watchGroupRequests(r.tokyo, kmsg.OffsetCommit)
			topic := "payments"
			if test.want == 1 {
				topic = "either-way"
				_, err := kadm.NewClient(r.tokyo.Client(t)).CreateTopic(testcluster.Context(t), 1, 1, nil, topic)
				mustSucceed(t, err)
				r.store(r.tokyo, topic, 5)
				commits()
			}
			r.tokyo.Stop()
			m := r.join("plain", topic)
			mustSucceed(t, r.Reweave(strings.Replace(classicMap, payments+"}", test.rule, 1), r.london, r.tokyo))
			r.tokyo.Resume()
			testcluster.Eventually(t, "tokyo is back", func() bool { return r.fetch(7, topic).ErrorCode == 0 })
			// This leader assigned a suspended topic, and the member stays in its generation.
			r.expectCode("the first heartbeat", r.heartbeat(m), kerr.RebalanceInProgress)
			for range 2 {
				r.expectCode("heartbeat", r.heartbeat(m), nil)
			}
			if got := len(commits()); got != test.want {
				t.Errorf("tokyo got %d commits, want %d", got, test.want)
			}
		})
	}
}

func (c *core) awaitDown(t *testing.T, cluster *testcluster.Cluster) {
	t.Helper()
	cluster.Stop()
	conn, id := c.Dial(t, translate.NoNode), c.IDs(cluster).Node(0)
	testcluster.Eventually(t, cluster.Name+" is down", func() bool {
		return !slices.ContainsFunc(testcluster.Do[*kmsg.MetadataResponse](conn, 12, &kmsg.MetadataRequest{}).Brokers,
			func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == int32(id) })
	})
}

func TestADeletedTopicIsNotTakenForOneOfAClusterThatIsDown(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders")
	a.settle("orders:3")
	native := a.epoch
	c.awaitDown(t, c.tokyo)
	a.assigned = append(a.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: translate.TopicID{7}, Partitions: []int32{0}})
	if a.expect(a.full(), nil); a.epoch != native || len(a.assigned) != 1 {
		t.Errorf("the member has epoch %d and holds %s, want epoch %d and only orders", a.epoch, a.holds(), native)
	}
}

func TestAMemberIsNotFencedByTheFirstOfTwoClustersToReturn(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments"))
	osaka := testcluster.New(t, "osaka")
	const config = `topics: [{name: orders, cluster: london}, {name: payments, cluster: [tokyo, osaka]}]`
	c := &core{Weaver: testcluster.Weave(t, config, london, tokyo, osaka)}
	a := c.beater(t, "a", "orders", "payments")
	a.settle("orders:1 payments:1")

	tokyo.Stop()
	osaka.Stop()
	c.Weaver = c.Restart(t)
	a.reconnect()
	a.expect(a.full(), nil)
	osaka.Resume()
	testcluster.Eventually(t, "osaka has been asked about the member", func() bool { return a.delta() != nil })
	if a.expect(a.full(), nil); len(a.assigned) != 2 {
		t.Errorf("the member holds %s", a.holds())
	}
}

func TestTheLogNamesTheClusterThatRefusesAJoin(t *testing.T) {
	c := newCore(t)
	answering(c.tokyo, kmsg.ShareGroupHeartbeat, func(*kmsg.ShareGroupHeartbeatRequest) kmsg.Response {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: kerr.GroupIDNotFound.Code}
	})
	join := &kmsg.ShareGroupHeartbeatRequest{GroupID: "app", MemberID: "a", SubscribedTopicNames: []string{"orders", "payments"}}
	if resp := testcluster.Do[*kmsg.ShareGroupHeartbeatResponse](c.Dial(t, translate.NoNode), 1, join); resp.ErrorCode != kerr.GroupIDNotFound.Code {
		t.Errorf("the join got %s", coreErrorName(resp.ErrorCode))
	}
	if len(c.Logged("tokyo has another kind of group")) != 1 {
		t.Error("the log does not say which cluster refused, and why")
	}
}

// franz-go forgets a topic's ID some time into an outage.
func TestAMemberKeepsASilentClustersPartitionsOnceItCannotNameThem(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders", "payments")
	a.settle("orders:3 payments:3")
	payments := c.payments().id
	c.tokyo.Stop()
	c.Weaver = c.Restart(t)
	a.reconnect()
	a.expect(a.full(), nil)
	a.assigned[slices.IndexFunc(a.assigned, func(topic kmsg.ConsumerGroupHeartbeatRequestTopic) bool { return topic.TopicID == payments })].TopicID = translate.TopicID{}
	if a.expect(a.full(), nil); len(a.assigned) != 2 {
		t.Errorf("the member holds %s", a.holds())
	}
}

func TestABrokerThatLagsCostsAGroupNoPosition(t *testing.T) {
	r := newClassicRig(t)
	_, err := kadm.NewClient(r.tokyo.Client(t)).CreateTopic(testcluster.Context(t), 1, 1, nil, "either-way")
	mustSucceed(t, err)
	r.store(r.tokyo, "either-way", 5)
	known := r.Router.Clusters()[1].State()
	answering(r.tokyo, kmsg.Metadata, func(req *kmsg.MetadataRequest) kmsg.Response {
		resp := &kmsg.MetadataResponse{Brokers: known.Brokers, ClusterID: &known.ClusterID}
		for _, topic := range req.Topics {
			resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code})
		}
		return resp
	})
	resp := r.fetch(7, "either-way", "either-never")
	got := map[string]int64{}
	for _, topic := range resp.Topics {
		r.expectCode(topic.Topic, topic.Partitions[0].ErrorCode, nil)
		got[topic.Topic] = topic.Partitions[0].Offset
	}
	if want := (map[string]int64{"either-way": 5, "either-never": -1}); !maps.Equal(got, want) {
		t.Errorf("got %v with error %d, want %v", got, resp.ErrorCode, want)
	}
}

// Each broker's answer takes every other cluster's lists, which would make the work grow with the square of the brokers.
func TestListingsThatOverlapShareTheirRequests(t *testing.T) {
	r := newClassicRig(t)
	r.join("plain")
	const listings = 40
	conns := make([]*testcluster.Conn, listings)
	for i := range conns {
		conns[i] = r.Dial(t, translate.NoNode)
	}
	heard := watchGroupRequests(r.tokyo, kmsg.ListGroups)
	r.tokyo.Freeze()
	var sent []wire.Request
	for _, conn := range conns {
		sent = append(sent, conn.Send(5, kmsg.NewPtrListGroupsRequest()))
	}
	testcluster.Eventually(t, "weaver has all of the listings", func() bool { return r.Router.Handled.Of(kmsg.ListGroups).Requests() == listings })
	r.tokyo.Thaw()
	for i, conn := range conns {
		if resp := conn.Receive(sent[i]).(*kmsg.ListGroupsResponse); resp.ErrorCode != 0 || len(resp.Groups) != 1 || resp.Groups[0].Group != "app" {
			t.Fatalf("got %+v, want the one group", resp)
		}
	}
	if got, unshared := len(heard()), 3*listings; got > unshared/2 {
		t.Errorf("tokyo's brokers had %d requests, want far fewer than %d", got, unshared)
	}
}

// A description grows with the group, so one for each member would make a rebalance grow with its square.
func TestJoinsThatOverlapShareTheirDescriptions(t *testing.T) {
	r := newClassicRig(t)
	r.tryJoin("", "payments") // so that weaver knows the topic and the coordinators
	const members = 40
	heard := watchGroupRequests(r.tokyo, kmsg.DescribeGroups)
	conns, sent := make([]*testcluster.Conn, members), make([]wire.Request, members)
	for i := range conns {
		conns[i] = r.Dial(t, translate.NoNode)
	}
	r.tokyo.Freeze()
	for i, conn := range conns {
		sent[i] = conn.Send(9, classicJoin("", "payments"))
	}
	testcluster.Eventually(t, "weaver has all of the joins", func() bool { return r.Router.Handled.Of(kmsg.JoinGroup).Requests() == members+1 })
	r.tokyo.Thaw()
	for i, conn := range conns {
		r.expectCode("join", conn.Receive(sent[i]).(*kmsg.JoinGroupResponse).ErrorCode, kerr.MemberIDRequired)
	}
	if got := len(heard()); got == 0 || got > members/2 {
		t.Errorf("tokyo described the group %d times, want a few", got)
	}
}
