package router_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func TestClassicOffsetsLiveWithTheirTopicsInEveryVersion(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("orders", "payments")
	ids := map[string]translate.TopicID{
		"orders":   r.IDs(r.london).TopicToVirtual(r.london.TopicInfo("backend-orders").TopicID),
		"payments": r.IDs(r.tokyo).TopicToVirtual(r.tokyo.TopicInfo("backend-payments").TopicID),
	}
	for version := int16(2); version <= 10; version++ {
		offset := int64(version)
		commit := &kmsg.OffsetCommitRequest{Group: "app", MemberID: m.id, Generation: m.generation, RetentionTimeMillis: -1}
		named := &kmsg.OffsetFetchRequest{Group: "app", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "app", MemberEpoch: -1}}}
		all := &kmsg.OffsetFetchRequest{Group: "app", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "app", MemberEpoch: -1}}}
		want := map[string]int64{}
		for name, id := range ids {
			commit.Topics = append(commit.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}})
			named.Topics = append(named.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: []int32{0}})
			named.Groups[0].Topics = append(named.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, TopicID: id, Partitions: []int32{0}})
			if version == 10 {
				name = fmt.Sprint(id)
			}
			want[name] = offset
		}
		committed := map[string]int64{}
		for _, topic := range testcluster.Do[*kmsg.OffsetCommitResponse](r.conn, version, commit).Topics {
			r.expectCode("commit", topic.Partitions[0].ErrorCode, nil)
			committed[classicLabel(topic.Topic, topic.TopicID)] = offset
		}
		r.expectStored(map[string]int64{"london/backend-orders": offset, "tokyo/backend-payments": offset})
		for what, got := range map[string]map[string]int64{"committed": committed, "named": r.fetched(version, named), "all": r.fetched(version, all)} {
			if !maps.Equal(got, want) {
				t.Errorf("v%d, %s: got %v, want %v", version, what, got, want)
			}
		}
	}
}

func classicLabel(name string, id translate.TopicID) string {
	if name == "" {
		return fmt.Sprint(id)
	}
	return name
}

func (r classicRig) fetched(version int16, req *kmsg.OffsetFetchRequest) map[string]int64 {
	offsets := map[string]int64{}
	resp := testcluster.Do[*kmsg.OffsetFetchResponse](r.conn, version, req)
	for _, topic := range resp.Topics {
		offsets[topic.Topic] = topic.Partitions[0].Offset
	}
	for _, g := range resp.Groups {
		for _, topic := range g.Topics {
			offsets[classicLabel(topic.Topic, topic.TopicID)] = topic.Partitions[0].Offset
		}
	}
	return offsets
}

func (r classicRig) fetch(version int16, topics ...string) *kmsg.OffsetFetchResponse {
	req := &kmsg.OffsetFetchRequest{Group: "app"}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	return testcluster.Do[*kmsg.OffsetFetchResponse](r.conn, version, req)
}

func TestClassicCommitOnTheHomeIsOneRequest(t *testing.T) {
	r := newClassicRig(t)
	keys := []kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.Heartbeat, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.FindCoordinator}
	onLondon, onTokyo := watchGroupRequests(r.london, keys...), watchGroupRequests(r.tokyo, keys...)
	r.commit(noClassicMember, 1, classicErrors{"orders": nil, "payments": nil})
	count := func(m classicMember, topics classicErrors, wantLondon, wantTokyo int) {
		t.Helper()
		_, _ = onLondon(), onTokyo()
		r.commit(m, 2, topics)
		if london, tokyo := len(onLondon()), len(onTokyo()); london != wantLondon || tokyo != wantTokyo {
			t.Errorf("%v took %d requests to london and %d to tokyo, want %d and %d", topics, london, tokyo, wantLondon, wantTokyo)
		}
	}
	count(noClassicMember, classicErrors{"plain": nil, "orders": nil}, 1, 0)
	m := r.join("plain", "orders", "payments")
	count(m, classicErrors{"plain": nil, "orders": nil}, 1, 0)
	count(m, classicErrors{"orders": nil, "payments": nil}, 1, 1)
}

func TestClassicCommitsAreFencedOnEveryCluster(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("orders", "payments")
	r.commit(m, 1, classicErrors{"orders": nil, "payments": nil})
	for zombie, want := range map[classicMember]*kerr.Error{
		{"stranger", m.generation}: kerr.UnknownMemberID,
		{m.id, m.generation + 1}:   kerr.IllegalGeneration,
		noClassicMember:            kerr.UnknownMemberID,
	} {
		r.commit(zombie, 9, classicErrors{"orders": want, "payments": want})
		r.commit(zombie, 9, classicErrors{"payments": want})
	}
	r.expectStored(map[string]int64{"london/backend-orders": 1, "tokyo/backend-payments": 1})
}

func TestClassicMemberIsNotProvedByALoadingCoordinator(t *testing.T) {
	r := newClassicRig(t)
	heartbeats := watchGroupRequests(r.london, kmsg.Heartbeat)
	r.london.ControlKey(int16(kmsg.OffsetFetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
		resp.Groups = []kmsg.OffsetFetchResponseGroup{{ErrorCode: kerr.CoordinatorLoadInProgress.Code}}
		return resp, nil, true
	})
	r.commit(classicMember{"stranger", 1}, 9, classicErrors{"payments": kerr.CoordinatorLoadInProgress})
	r.expectStored(nil)
	if len(heartbeats()) > 0 {
		t.Error("a heartbeat was sent before the coordinator had loaded, when Kafka accepts any")
	}
}

func TestClassicMemberCommitsWhileItsGroupRebalances(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("payments")
	r.london.ControlKey(int16(kmsg.Heartbeat), func(req kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.HeartbeatResponse{Version: req.GetVersion(), ErrorCode: kerr.RebalanceInProgress.Code}, nil, true
	})
	r.commit(m, 3, classicErrors{"payments": nil})
	r.expectStored(map[string]int64{"tokyo/backend-payments": 3})
}

func TestClassicOffsetsAwayFromHomeGetALongRetention(t *testing.T) {
	r := newClassicRig(t)
	r.store(r.tokyo, "backend-payments", 5)
	commits := watchGroupRequests(r.tokyo, kmsg.OffsetCommit)
	expectLasting := func(offset int64) {
		t.Helper()
		seen := commits()
		if len(seen) != 1 {
			t.Fatalf("tokyo got %d commits, want 1", len(seen))
		}
		req := seen[0].(*kmsg.OffsetCommitRequest)
		if p := req.Topics[0].Partitions[0]; p.Offset != offset || req.RetentionTimeMillis != (365*24*time.Hour).Milliseconds() || offset == 5 && *p.Metadata != "note" {
			t.Errorf("tokyo got %+v, want offset %d for a year", req, offset)
		}
	}

	r.tokyo.Stop()
	m := r.join("orders", "payments")
	r.tokyo.Resume()
	testcluster.Eventually(t, "tokyo is back", func() bool { return r.fetch(7, "payments").ErrorCode == 0 })
	// This leader assigned a suspended topic, and the member stays in its generation.
	r.expectCode("the first heartbeat", r.heartbeat(m), kerr.RebalanceInProgress)
	for range 2 {
		r.expectCode("heartbeat", r.heartbeat(m), nil)
	}
	expectLasting(5)

	r.commit(m, 6, classicErrors{"payments": nil})
	expectLasting(6)

	testcluster.Do[*kmsg.LeaveGroupResponse](r.conn, 2, &kmsg.LeaveGroupRequest{Group: "app", MemberID: m.id})
	r.join("payments")
	expectLasting(6)
}

func TestClassicOffsetsRespectTheMap(t *testing.T) {
	r := newClassicRig(t)
	denied := kerr.TopicAuthorizationFailed
	r.store(r.tokyo, "hidden-tokyo", 4)
	r.store(r.tokyo, "backend-inbox", 3)
	if got, want := r.fetched(7, &kmsg.OffsetFetchRequest{Group: "app"}), map[string]int64{"inbox": 3}; !maps.Equal(got, want) {
		t.Errorf("all offsets are %v, want %v", got, want)
	}
	r.commit(noClassicMember, 1, classicErrors{"payments": nil, "inbox": denied, "hidden-tokyo": denied, "either-way": kerr.UnknownTopicOrPartition})
	r.expectStored(map[string]int64{"tokyo/backend-payments": 1, "tokyo/backend-inbox": 3, "tokyo/hidden-tokyo": 4})

	got := classicErrors{}
	for _, topic := range r.fetch(7, "orders", "hidden-tokyo", "either-way").Topics {
		if got[topic.Topic] = kerr.TypedErrorForCode(topic.Partitions[0].ErrorCode); topic.Partitions[0].Offset != -1 {
			t.Errorf("%s has offset %d, want none", topic.Topic, topic.Partitions[0].Offset)
		}
	}
	r.expectErrors(got, classicErrors{"orders": nil, "hidden-tokyo": denied, "either-way": nil})
}

func TestClassicSilenceIsNeverAMissingOffset(t *testing.T) {
	for name, fail := range map[string]func(*testcluster.Cluster){"stopped": (*testcluster.Cluster).Stop, "frozen": (*testcluster.Cluster).Freeze} {
		t.Run(name, func(t *testing.T) {
			r := newClassicRig(t)
			m := r.join("orders", "payments")
			fail(r.tokyo)
			retry := kerr.CoordinatorLoadInProgress
			r.commit(m, 2, classicErrors{"orders": nil, "payments": retry})
			if resp := r.fetch(7, "orders"); resp.ErrorCode != 0 || resp.Topics[0].Partitions[0].Offset != 2 {
				t.Errorf("london's offset: %+v", resp)
			}
			if name == "frozen" {
				return // each of the rest would wait as long
			}
			for _, topics := range [][]string{{"orders", "payments"}, {"either-way"}, nil} {
				resp := r.fetch(7, topics...)
				if r.expectCode(fmt.Sprint(topics), resp.ErrorCode, retry); len(resp.Topics) > 0 {
					t.Errorf("%v: got the offsets %+v", topics, resp.Topics)
				}
			}
			r.expectCode("v1, which has no error for the group", r.fetch(1, "payments").Topics[0].Partitions[0].ErrorCode, retry)
		})
	}
}

func TestClassicOffsetsOfSubscribedTopicsAreNotDeleted(t *testing.T) {
	r := newClassicRig(t)
	remove := func(wantOverall *kerr.Error, want classicErrors, topics ...string) {
		t.Helper()
		req := &kmsg.OffsetDeleteRequest{Group: "app"}
		for _, topic := range topics {
			req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}})
		}
		resp, got := testcluster.Do[*kmsg.OffsetDeleteResponse](r.conn, 0, req), classicErrors{}
		for _, topic := range resp.Topics {
			got[topic.Topic] = kerr.TypedErrorForCode(topic.Partitions[0].ErrorCode)
		}
		r.expectCode("the request", resp.ErrorCode, wantOverall)
		r.expectErrors(got, want)
	}
	remove(kerr.GroupIDNotFound, nil, "payments")
	r.store(r.london, "plain", 1)
	remove(nil, classicErrors{"payments": nil}, "payments")

	m := r.join("orders", "payments")
	r.commit(m, 2, classicErrors{"orders": nil, "payments": nil})
	subscribed := kerr.GroupSubscribedToTopic
	remove(nil, classicErrors{"plain": nil, "orders": subscribed, "payments": subscribed, "inbox": kerr.TopicAuthorizationFailed}, "plain", "orders", "payments", "inbox")
	r.expectStored(map[string]int64{"london/backend-orders": 2, "tokyo/backend-payments": 2})

	testcluster.Do[*kmsg.LeaveGroupResponse](r.conn, 2, &kmsg.LeaveGroupRequest{Group: "app", MemberID: m.id})
	remove(nil, classicErrors{"orders": nil, "payments": nil}, "orders", "payments")
	r.expectStored(nil)
}
