package router_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// beater is a KIP-848 member of the group "app" whose every heartbeat a test chooses.
type beater struct {
	t    *testing.T
	c    *core
	conn *testcluster.Conn

	id       string
	epoch    int32
	names    []string
	regex    *string
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (c *core) beater(t *testing.T, id string, names ...string) *beater {
	return &beater{t: t, c: c, conn: c.Dial(t, translate.NoNode), id: id, names: names}
}

func (b *beater) reconnect() { b.conn = b.c.Dial(b.t, translate.NoNode) }

// full sends everything, and says that the member owns what it was last assigned.
func (b *beater) full() error {
	b.t.Helper()
	return b.send(&kmsg.ConsumerGroupHeartbeatRequest{
		RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: b.names, SubscribedTopicRegex: b.regex,
		Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, b.assigned...),
	})
}

// delta says only that the member is alive.
func (b *beater) delta() error {
	b.t.Helper()
	return b.send(&kmsg.ConsumerGroupHeartbeatRequest{RebalanceTimeoutMillis: -1})
}

func (b *beater) send(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	b.t.Helper()
	req.Group, req.MemberID, req.MemberEpoch = "app", b.id, b.epoch
	resp := testcluster.Do[*kmsg.ConsumerGroupHeartbeatResponse](b.conn, 1, req)
	if resp.ErrorCode != 0 {
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	if b.epoch = resp.MemberEpoch; resp.Assignment != nil {
		b.assigned = nil
		for _, topic := range resp.Assignment.Topics {
			b.assigned = append(b.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
		}
	}
	return nil
}

func (b *beater) expect(got, want error) {
	b.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.t.Fatalf("%s got %v, want %v", b.id, got, want)
	}
}

// holds describes the assignment, as in "orders:3 payments:1".
func (b *beater) holds() string {
	names := map[translate.TopicID]string{}
	for _, topic := range testcluster.Do[*kmsg.MetadataResponse](b.c.Dial(b.t, translate.NoNode), 12, &kmsg.MetadataRequest{}).Topics {
		names[topic.TopicID] = *topic.Topic
	}
	var held []string
	for _, topic := range b.assigned {
		held = append(held, fmt.Sprint(names[topic.TopicID], ":", len(topic.Partitions)))
	}
	slices.Sort(held)
	return strings.Join(held, " ")
}

func (b *beater) settle(want string) {
	b.t.Helper()
	testcluster.Eventually(b.t, b.id+" holds "+want, func() bool {
		b.expect(b.full(), nil)
		return b.holds() == want
	})
	b.expect(b.full(), nil)
}

// commit returns the error of each topic.
func (b *beater) commit(conn *testcluster.Conn, offset int64, topics ...string) map[string]string {
	req := &kmsg.OffsetCommitRequest{Group: "app", MemberID: b.id, Generation: b.epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}})
	}
	outcomes := map[string]string{}
	for _, topic := range testcluster.Do[*kmsg.OffsetCommitResponse](conn, 9, req).Topics {
		outcomes[topic.Topic] = coreErrorName(topic.Partitions[0].ErrorCode)
	}
	return outcomes
}

func (b *beater) expectCommit(conn *testcluster.Conn, want map[string]string) {
	b.t.Helper()
	if got := b.commit(conn, 1, slices.Collect(maps.Keys(want))...); !maps.Equal(got, want) {
		b.t.Fatalf("the commit got %v, want %v", got, want)
	}
}

func describedDirectly(t *testing.T, c *testcluster.Cluster) kmsg.ConsumerGroupDescribeResponseGroup {
	t.Helper()
	resp, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"app"}}).RequestWith(testcluster.Context(t), c.Client(t))
	if err != nil {
		t.Fatal(err)
	}
	return resp.Groups[0]
}

func TestAMemberGainsAndDropsClusters(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "payments")
	a.settle("payments:3")
	if native := describedDirectly(t, c.tokyo).Members[0].MemberEpoch; a.epoch != native {
		t.Errorf("with one piece the epoch is %d, want the cluster's %d", a.epoch, native)
	}
	a.expectCommit(c.Dial(t, translate.NoNode), map[string]string{"payments": "none"})

	a.names = []string{"orders", "payments"}
	if a.settle("orders:3 payments:3"); a.epoch != federation.Epoch {
		t.Errorf("with two pieces the epoch is %d", a.epoch)
	}

	a.names = []string{"orders"}
	a.expect(a.full(), nil)
	a.expect(a.delta(), nil)
	if len(describedDirectly(t, c.tokyo).Members) != 1 {
		t.Fatal("the member left tokyo while it still owned partitions there")
	}
	a.settle("orders:3")
	if members := describedDirectly(t, c.tokyo).Members; len(members) != 0 {
		t.Errorf("tokyo still has %+v", members)
	}
}

func TestAClusterHearsWhatIsOwnedOnlyWhenTheClientSaysIt(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders", "payments")
	a.settle("orders:3 payments:3")
	var mu sync.Mutex
	var heard []string
	overhear(c.tokyo, func(req kmsg.Request, _ []byte) {
		if beat, ok := req.(*kmsg.ConsumerGroupHeartbeatRequest); ok {
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, fmt.Sprint(beat.Topics == nil, len(beat.Topics)))
		}
	})
	a.expect(a.full(), nil)
	a.expect(a.delta(), nil)
	a.assigned = slices.DeleteFunc(a.assigned, func(topic kmsg.ConsumerGroupHeartbeatRequestTopic) bool { return topic.TopicID == c.payments().id })
	a.expect(a.full(), nil)
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"false 1", "true 0", "false 0"}; !slices.Equal(heard, want) {
		t.Errorf("tokyo heard (null, topics) %q, want %q", heard, want)
	}
}

func TestAMemberOutlivesWeaverAndItsConnections(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders", "payments")
	a.settle("orders:3 payments:3")
	before := describedDirectly(t, c.tokyo).Epoch

	c.Weaver = c.Restart(t)
	a.reconnect()
	commits := c.Dial(t, translate.NoNode)
	a.expectCommit(commits, map[string]string{"orders": "none", "payments": "none"})
	a.expect(a.delta(), kerr.NotCoordinator)
	a.expect(a.full(), nil)
	a.expect(a.delta(), nil)
	if after := describedDirectly(t, c.tokyo).Epoch; after != before || a.holds() != "orders:3 payments:3" {
		t.Fatalf("the group went from epoch %d to %d, and the member holds %s", before, after, a.holds())
	}

	// Its epochs move on while it uses another connection.
	first := a.conn
	a.reconnect()
	a.names = append(a.names, "audit")
	a.settle("audit:3 orders:3 payments:3")
	a.names = append(a.names, "only-tokyo")
	a.settle("audit:3 only-tokyo:3 orders:3 payments:3")
	a.expectCommit(commits, map[string]string{"orders": "none", "audit": "none"})
	a.conn = first
	a.expect(a.full(), kerr.NotCoordinator)
	a.settle("audit:3 only-tokyo:3 orders:3 payments:3")
}

func TestAMemberThatOneClusterForgotIsFenced(t *testing.T) {
	for name, restart := range map[string]bool{"same connection": false, "new connection": true} {
		t.Run(name, func(t *testing.T) {
			c := newCore(t)
			a := c.beater(t, "a", "orders", "payments")
			a.settle("orders:3 payments:3")
			leave := &kmsg.ConsumerGroupHeartbeatRequest{Group: "app", MemberID: "a", MemberEpoch: -1, RebalanceTimeoutMillis: -1}
			if _, err := leave.RequestWith(testcluster.Context(t), c.tokyo.Client(t)); err != nil {
				t.Fatal(err)
			}
			if restart {
				a.reconnect()
			}
			a.expectCommit(a.conn, map[string]string{"orders": "none", "payments": "UNKNOWN_MEMBER_ID"})
			a.expect(a.full(), kerr.FencedMemberEpoch)
			if len(describedDirectly(t, c.london).Members) != 1 {
				t.Error("london's partitions were given up while the client may be reading them")
			}
			a.epoch, a.assigned = 0, nil
			a.settle("orders:3 payments:3")
		})
	}
}

func TestAMemberKeepsThePartitionsOfAClusterThatIsDown(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a")
	a.regex = new("orders|payments")
	a.settle("orders:3 payments:3")

	c.london.Stop() // the home
	c.Weaver = c.Restart(t)
	a.reconnect()
	if a.expect(a.full(), nil); len(a.assigned) != 2 {
		t.Fatalf("the member holds %s", a.holds())
	}
	// franz-go reports them under no ID, as Metadata has none to give.
	owned := slices.Clone(a.assigned)
	a.assigned[slices.IndexFunc(owned, func(topic kmsg.ConsumerGroupHeartbeatRequestTopic) bool { return topic.TopicID != c.payments().id })].TopicID = translate.TopicID{}
	a.reconnect()
	if a.expect(a.full(), nil); len(a.assigned) != 2 {
		t.Fatalf("the member holds %s", a.holds())
	}
	a.assigned = owned
	a.expectCommit(a.conn, map[string]string{"orders": "UNKNOWN_TOPIC_OR_PARTITION", "payments": "none"})
	b := c.beater(t, "b", "orders", "audit")
	b.settle("audit:3")

	c.london.Resume()
	for _, member := range []*beater{a, b} {
		testcluster.Eventually(t, member.id+" is asked for a full heartbeat", func() bool { return member.delta() != nil })
	}
	if a.expect(a.full(), nil); a.holds() != "orders:3 payments:3" {
		t.Fatalf("the member holds %s", a.holds())
	}
	testcluster.Eventually(t, "both members share orders", func() bool {
		a.expect(a.full(), nil)
		b.expect(b.full(), nil)
		return strings.Contains(a.holds(), "orders") && strings.Contains(b.holds(), "orders")
	})
}

func TestARegexMatchesWholeNamesThatMayBeRead(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a")
	a.regex = new(".*")
	a.settle("audit:3 first-twin:3 only-tokyo:3 orders:3 payments:3")
	want := []string{"audit", "backend-payments", "only-tokyo"}
	if got := slices.Sorted(slices.Values(describedDirectly(t, c.tokyo).Members[0].SubscribedTopics)); !slices.Equal(got, want) {
		t.Errorf("tokyo was asked for %v, want %v", got, want)
	}
	a.regex = new("pay|backend-.*|hidden-.*|ord.*|late")
	a.settle("orders:3")

	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "late", NumPartitions: 1, ReplicationFactor: 1}}
	if _, err := create.RequestWith(testcluster.Context(t), c.tokyo.Client(t)); err != nil {
		t.Fatal(err)
	}
	a.settle("late:1 orders:3")
}

func TestHeartbeatsThatAreRefused(t *testing.T) {
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders", "inbox", "hidden-keys"))
	c := &core{london: london, Weaver: testcluster.Weave(t, `topics: [{name: orders, cluster: london}, {name: inbox, cluster: london, allow: [write]}]`, london)}
	t.Parallel()
	for _, tt := range []struct {
		member *beater
		regex  *string
		want   error
	}{
		{member: c.beater(t, "hidden", "orders", "hidden-keys"), want: kerr.TopicAuthorizationFailed},
		{member: c.beater(t, "write-only", "inbox"), want: kerr.TopicAuthorizationFailed},
		{member: c.beater(t, "bad regex"), regex: new("a)|(b"), want: kerr.InvalidRegularExpression},
		{member: c.beater(t, "no subscription"), want: kerr.InvalidRequest},
		{member: c.beater(t, "", "orders"), want: kerr.InvalidRequest},
	} {
		tt.member.regex = tt.regex
		tt.member.expect(tt.member.full(), tt.want)
	}
	all := c.beater(t, "all")
	all.regex = new(".*")
	all.settle("orders:1")
	if members := describedDirectly(t, london).Members; len(members) != 1 {
		t.Errorf("london has %+v", members)
	}
}

func TestAGroupsPiecesAreDescribedAsOne(t *testing.T) {
	c := newCore(t)
	c.beater(t, "a", "orders", "payments").settle("orders:3 payments:3")
	direct := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "app", MemberID: "direct", RebalanceTimeoutMillis: 60_000, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		SubscribedTopicNames: []string{"hidden-keys", "audit"}, SubscribedTopicRegex: new("hidden-.*"),
	}
	if _, err := direct.RequestWith(testcluster.Context(t), c.tokyo.Client(t)); err != nil {
		t.Fatal(err)
	}
	groups := testcluster.Do[*kmsg.ConsumerGroupDescribeResponse](c.Dial(t, translate.NoNode), 1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"app", "absent"}}).Groups
	var got []string
	for _, m := range groups[0].Members {
		line := fmt.Sprint(m.MemberID, " ", m.SubscribedTopics)
		for _, topic := range m.TargetAssignment.TopicPartitions {
			line += fmt.Sprint(" ", topic.Topic, ":", len(topic.Partitions))
		}
		got = append(got, line)
	}
	if want := []string{"a [orders payments] orders:3 payments:3", "direct [audit] audit:3"}; !slices.Equal(got, want) {
		t.Errorf("the members are %q, want %q", got, want)
	}
	if groups[1].ErrorCode != kerr.GroupIDNotFound.Code {
		t.Errorf("a group that no cluster has got %s", coreErrorName(groups[1].ErrorCode))
	}
}

func TestADeclinedShareFetchKeepsItsSession(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	join := &kmsg.ShareGroupHeartbeatRequest{GroupID: "app", MemberID: "a", SubscribedTopicNames: []string{"orders", "payments"}}
	if resp := testcluster.Do[*kmsg.ShareGroupHeartbeatResponse](conn, 1, join); resp.ErrorCode != 0 {
		t.Fatal(coreErrorName(resp.ErrorCode))
	}
	orders, hidden := c.named("orders", c.london, "orders"), c.named("hidden", c.tokyo, "hidden-keys")
	ack := []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{1}}}
	for epoch, step := range []struct {
		topic named
		acks  []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch
		want  string
	}{
		{topic: c.payments(), want: "none none"},
		{topic: orders, want: "NOT_LEADER_FOR_PARTITION none"},
		{topic: hidden, acks: ack, want: "TOPIC_AUTHORIZATION_FAILED TOPIC_AUTHORIZATION_FAILED"},
		{topic: c.payments(), want: "none none"},
	} {
		resp := testcluster.Do[*kmsg.ShareFetchResponse](conn, 1, &kmsg.ShareFetchRequest{
			GroupID: new("app"), MemberID: new("a"), ShareSessionEpoch: int32(epoch), MaxBytes: 1 << 20, MaxRecords: 10,
			Topics: []kmsg.ShareFetchRequestTopic{{TopicID: step.topic.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{AcknowledgementBatches: step.acks}}}},
		})
		got := "none none" // a partition with nothing to report may be left out
		for _, topic := range resp.Topics {
			if p := topic.Partitions[0]; topic.TopicID == step.topic.id {
				got = coreErrorName(p.ErrorCode) + " " + coreErrorName(p.AcknowledgeErrorCode)
			}
		}
		if resp.ErrorCode != 0 || got != step.want {
			t.Fatalf("%s at epoch %d got %s and %s, want none and %s", step.topic.name, epoch, coreErrorName(resp.ErrorCode), got, step.want)
		}
	}
}

func TestAnotherConnectionsShareSessionYieldsNoUnreadableRecords(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "inbox"))
	w := testcluster.Weave(t, `topics: [{name: inbox, cluster: london, allow: [write]}]`, london)
	id := london.TopicInfo("inbox").TopicID
	answering(london, kmsg.ShareFetch, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.ShareFetchResponse)
		resp.Topics = []kmsg.ShareFetchResponseTopic{{TopicID: id, Partitions: []kmsg.ShareFetchResponseTopicPartition{{Records: []byte("private")}}}}
		return resp
	})
	conn := w.Dial(t, 1)
	testcluster.Do[*kmsg.MetadataResponse](conn, 12, &kmsg.MetadataRequest{})
	conn.Send(1, &kmsg.ShareFetchRequest{GroupID: new("app"), MemberID: new("a"), ShareSessionEpoch: 7})
	conn.ExpectClosed()
}

func TestAMemberLosesAClusterThatAReloadTakesFromItsView(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a")
	a.regex = new("orders|payments")
	a.settle("orders:3 payments:3")
	mustSucceed(t, c.Reweave(`topics: [{name: orders, cluster: london}]`, c.london, c.tokyo))
	a.expect(a.delta(), kerr.NotCoordinator)
	a.settle("orders:3")
}
