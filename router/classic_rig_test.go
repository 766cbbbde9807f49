package router_test

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const classicMap = `
views:
  only:
    users: [anonymous]
    topics:
      - {name: plain, cluster: london}
      - {name: orders, cluster: london, topic: backend-orders}
      - {name: payments, cluster: tokyo, topic: backend-payments}
      - {name: inbox, cluster: tokyo, topic: backend-inbox, allow: [write]}
      - {name: "either-*", cluster: [london, tokyo]}
    groups:
      - {name: "app*", cluster: london, group: "backend-app*"}
      - {name: "east*", cluster: tokyo, group: "backend-east*"}
    transactions:
      - {name: "east*", cluster: tokyo}
`

// classicRig is about one group, which clients know as app. Its home is london.
type classicRig struct {
	*testcluster.Weaver
	t             *testing.T
	london, tokyo *testcluster.Cluster
	conn          *testcluster.Conn
}

const classicBackendID = "backend-app"

func newClassicRig(t *testing.T) classicRig {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "plain", "backend-orders", "hidden-london"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "backend-payments", "backend-inbox", "hidden-tokyo"))
	w := testcluster.Weave(t, classicMap, london, tokyo)
	return classicRig{w, t, london, tokyo, w.Dial(t, translate.NoNode)}
}

func (r classicRig) expectCode(what string, got int16, want *kerr.Error) {
	r.t.Helper()
	if got := kerr.TypedErrorForCode(got); got != want {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// classicMember is a member's ID and generation.
type classicMember struct {
	id         string
	generation int32
}

var noClassicMember = classicMember{generation: -1}

func (r classicRig) tryJoin(id string, topics ...string) *kmsg.JoinGroupResponse {
	return testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 9, classicJoin(id, topics...))
}

func classicJoin(id string, topics ...string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: topics}
	return &kmsg.JoinGroupRequest{
		Group: "app", MemberID: id, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// join makes the group's only member, which owns partition 0 of each topic.
func (r classicRig) join(topics ...string) classicMember {
	r.t.Helper()
	joined := r.tryJoin(r.tryJoin("", topics...).MemberID, topics...)
	r.expectCode("join", joined.ErrorCode, nil)
	var assignment kmsg.ConsumerMemberAssignment
	for _, topic := range topics {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: []int32{0}})
	}
	synced := testcluster.Do[*kmsg.SyncGroupResponse](r.conn, 3, &kmsg.SyncGroupRequest{
		Group: "app", MemberID: joined.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
	r.expectCode("sync", synced.ErrorCode, nil)
	return classicMember{joined.MemberID, joined.Generation}
}

func (r classicRig) heartbeat(m classicMember) int16 {
	return testcluster.Do[*kmsg.HeartbeatResponse](r.conn, 4, &kmsg.HeartbeatRequest{Group: "app", MemberID: m.id, Generation: m.generation}).ErrorCode
}

// joinDirectly makes a member that bypasses weaver, and waits for its assignment.
func (r classicRig) joinDirectly(c *testcluster.Cluster, topics []string, opts ...kgo.Opt) *kgo.Client {
	client := c.Client(r.t, append(opts, kgo.ConsumerGroup(classicBackendID), kgo.ConsumeTopics(topics...), kgo.DisableAutoCommit())...)
	testcluster.Eventually(r.t, "the direct member has joined", func() bool {
		listed, _ := kadm.NewClient(client).ListGroups(r.t.Context(), "Stable")
		return len(listed) > 0
	})
	return client
}

// classicErrors is the error that each topic of a request should get.
type classicErrors map[string]*kerr.Error

func (r classicRig) expectErrors(got, want classicErrors) {
	r.t.Helper()
	if !maps.Equal(got, want) {
		r.t.Errorf("got %v, want %v", got, want)
	}
}

// commit commits an offset for partition 0 of each topic in want.
func (r classicRig) commit(m classicMember, offset int64, want classicErrors) {
	r.t.Helper()
	req := &kmsg.OffsetCommitRequest{Group: "app", MemberID: m.id, Generation: m.generation}
	for topic := range want {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}})
	}
	got := classicErrors{}
	for _, topic := range testcluster.Do[*kmsg.OffsetCommitResponse](r.conn, 8, req).Topics {
		got[topic.Topic] = kerr.TypedErrorForCode(topic.Partitions[0].ErrorCode)
	}
	r.expectErrors(got, want)
}

func (r classicRig) store(c *testcluster.Cluster, topic string, offset int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: -1, Metadata: "note"})
	if err := kadm.NewClient(c.Client(r.t)).CommitAllOffsets(testcluster.Context(r.t), classicBackendID, offsets); err != nil {
		r.t.Fatal(err)
	}
}

// expectStored checks all of the group's offsets on both clusters, by cluster/topic.
func (r classicRig) expectStored(want map[string]int64) {
	r.t.Helper()
	got := map[string]int64{}
	for _, c := range []*testcluster.Cluster{r.london, r.tokyo} {
		offsets, err := kadm.NewClient(c.Client(r.t)).FetchOffsets(testcluster.Context(r.t), classicBackendID)
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			r.t.Fatal(err)
		}
		offsets.Each(func(o kadm.OffsetResponse) { got[c.Name+"/"+o.Topic] = o.At })
	}
	if !maps.Equal(got, want) {
		r.t.Errorf("the clusters hold %v, want %v", got, want)
	}
}

// watchGroupRequests returns a function that takes the requests with these keys that a cluster has had since its last call.
func watchGroupRequests(c *testcluster.Cluster, keys ...kmsg.Key) func() []kmsg.Request {
	var mu sync.Mutex
	var seen []kmsg.Request
	c.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		if slices.Contains(keys, kmsg.Key(req.Key())) {
			seen = append(seen, req)
		}
		return nil, nil, false
	})
	return func() (taken []kmsg.Request) {
		mu.Lock()
		defer mu.Unlock()
		taken, seen = seen, nil
		return taken
	}
}
