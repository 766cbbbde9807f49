package router_test

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// joinAsLeader completes a rebalance of a group of one member. It assigns
// partition 0 of each topic that the leader is shown, and returns those topics.
func (r classicRig) joinAsLeader(req *kmsg.JoinGroupRequest) (classicMember, []string) {
	r.t.Helper()
	joined := testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 9, req)
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		req.MemberID = joined.MemberID
		joined = testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 9, req)
	}
	mustSucceed(r.t, kerr.ErrorForCode(joined.ErrorCode))
	var subscription kmsg.ConsumerMemberMetadata
	mustSucceed(r.t, subscription.ReadFrom(joined.Members[0].ProtocolMetadata))
	var assignment kmsg.ConsumerMemberAssignment
	for _, topic := range subscription.Topics {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: []int32{0}})
	}
	synced := testcluster.Do[*kmsg.SyncGroupResponse](r.conn, 3, &kmsg.SyncGroupRequest{
		Group: "app", MemberID: joined.MemberID, InstanceID: req.InstanceID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
	r.expectCode("sync", synced.ErrorCode, nil)
	return classicMember{joined.MemberID, joined.Generation}, subscription.Topics
}

func expectTopics(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(actual)), expected) {
		t.Fatalf("got topics %q, expected %q", actual, expected)
	}
}

func (r classicRig) waitForRejoinRequest(m classicMember) {
	r.t.Helper()
	testcluster.Eventually(r.t, "a heartbeat requests a rejoin", func() bool { return r.heartbeat(m) == kerr.RebalanceInProgress.Code })
}

func (r *classicRig) restartInstance() {
	r.Weaver = r.Restart(r.t)
	r.conn = r.Dial(r.t, translate.NoNode)
}

func TestSuspendedTopicIsResumedByAnotherInstance(t *testing.T) {
	r := newClassicRig(t)
	r.tokyo.Stop()
	m, assigned := r.joinAsLeader(classicJoin("", "orders", "payments", "either-way"))
	expectTopics(t, assigned, "orders")
	expectTopics(t, r.describe().JoinTopics(), "either-way", "orders", "payments")
	r.expectCode("a heartbeat during the outage", r.heartbeat(m), nil)

	r.tokyo.Resume()
	r.restartInstance()
	r.waitForRejoinRequest(m)
	m, assigned = r.joinAsLeader(classicJoin(m.id, "orders", "payments", "either-way"))
	expectTopics(t, assigned, "either-way", "orders", "payments")
	r.conn = r.Dial(t, translate.NoNode)
	r.expectCode("a heartbeat after the rejoin", r.heartbeat(m), nil)
}

func TestRunningClassicMemberSuspendsTopicsOfDownCluster(t *testing.T) {
	r := newClassicRig(t)
	m, _ := r.joinAsLeader(classicJoin("", "orders", "payments"))
	r.tokyo.Stop()
	r.commit(m, 1, classicErrors{"orders": nil, "payments": kerr.CoordinatorLoadInProgress})
	r.waitForRejoinRequest(m)
	r.commit(m, 2, classicErrors{"orders": nil, "payments": kerr.RebalanceInProgress})
	_, assigned := r.joinAsLeader(classicJoin(m.id, "orders", "payments"))
	expectTopics(t, assigned, "orders")
}

func TestCommitToDownClusterDoesNotBlockRebalance(t *testing.T) {
	r := newClassicRig(t)
	m, _ := r.joinAsLeader(classicJoin("", "payments"))
	r.tokyo.Stop()
	r.commit(m, 1, classicErrors{"payments": kerr.CoordinatorLoadInProgress})
	r.Dial(t, translate.NoNode).Send(3, classicJoin("", "orders"))
	r.waitForRejoinRequest(m)
	for _, version := range []int16{8, 9} { // version 9 may also be a KIP-848 member's
		r.expectCode("commit", commitError(r.conn.Receive(r.conn.Send(version, paymentsCommit(m)))), kerr.RebalanceInProgress)
	}
}

func TestStaticMemberThatRestartsAfterOutageResumesItsTopics(t *testing.T) {
	r := newClassicRig(t)
	staticJoin := func(memberID string) *kmsg.JoinGroupRequest {
		req := classicJoin(memberID, "orders", "payments")
		req.InstanceID = new("instance")
		return req
	}
	r.tokyo.Stop()
	r.joinAsLeader(staticJoin(""))
	r.tokyo.Resume()
	r.restartInstance()
	// Kafka returns the old assignment to it, with no rebalance.
	m, assigned := r.joinAsLeader(staticJoin(""))
	expectTopics(t, assigned, "orders")
	r.waitForRejoinRequest(m)
	_, assigned = r.joinAsLeader(staticJoin(m.id))
	expectTopics(t, assigned, "orders", "payments")
}

// failGroupRequests makes the cluster's group coordinator unavailable for
// descriptions and KIP-848 heartbeats while the flag is set. The cluster stays up.
func failGroupRequests(c *testcluster.Cluster) *atomic.Bool {
	failing := new(atomic.Bool)
	c.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		code := kerr.CoordinatorLoadInProgress.Code
		resp := req.ResponseKind()
		switch resp := resp.(type) {
		case *kmsg.DescribeGroupsResponse:
			resp.Groups = []kmsg.DescribeGroupsResponseGroup{{ErrorCode: code}}
		case *kmsg.ConsumerGroupDescribeResponse:
			resp.Groups = []kmsg.ConsumerGroupDescribeResponseGroup{{ErrorCode: code}}
		case *kmsg.ConsumerGroupHeartbeatResponse:
			resp.ErrorCode = code
		default:
			return nil, nil, false
		}
		return resp, nil, failing.Load()
	})
	return failing
}

func TestClassicMemberIsNotAssignedTopicsOfUncheckedCluster(t *testing.T) {
	r := newClassicRig(t)
	r.joinDirectly(r.tokyo, []string{"backend-payments"})
	failing := failGroupRequests(r.tokyo)
	failing.Store(true)
	m, assigned := r.joinAsLeader(classicJoin("", "orders", "payments"))
	expectTopics(t, assigned, "orders")

	failing.Store(false)
	r.waitForRejoinRequest(m)
	r.expectCode("the rejoin", r.tryJoin(m.id, "orders", "payments").ErrorCode, kerr.GroupAuthorizationFailed)
}

func TestNewNonConsumerGroupWaitsForEveryCluster(t *testing.T) {
	r := newClassicRig(t)
	join := func(group string) int16 {
		req := classicJoin("")
		req.Group, req.ProtocolType = group, "connect"
		return testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 3, req).ErrorCode
	}
	r.expectCode("a new group", join("app"), nil)
	r.tokyo.Stop()
	r.expectCode("a new group during the outage", join("app-new"), kerr.CoordinatorLoadInProgress)
	req := classicJoin("")
	req.ProtocolType = "connect"
	r.expectCode("a running group during the outage", testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 9, req).ErrorCode, kerr.MemberIDRequired)
}

// Its fetches still succeed, so it would read beside the next owner once tokyo had expelled it.
func TestKIP848MemberRevokesPartitionsOfUnavailableCoordinator(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders", "payments")
	failing := failGroupRequests(c.tokyo)
	start := time.Now()
	a.settle("orders:3 payments:3")
	failing.Store(true)
	testcluster.Eventually(t, "the member is told to revoke payments", func() bool {
		a.expect(a.delta(), nil)
		return len(a.assigned) == 1
	})
	if elapsed := time.Since(start); elapsed < federation.SuspendAfter {
		t.Errorf("payments was revoked after %v, expected at least %v", elapsed, federation.SuspendAfter)
	}
	a.settle("orders:3")
	failing.Store(false)
	a.settle("orders:3 payments:3")
}

func TestProtocolChangeWaitsForCoordinatorCluster(t *testing.T) {
	r := newClassicRig(t)
	r.commit(r.join("payments"), 1, classicErrors{"payments": nil})
	r.london.Stop()
	newcomer := (&core{Weaver: r.Weaver}).beater(t, "a", "payments")
	newcomer.expect(newcomer.full(), kerr.CoordinatorLoadInProgress)
}

func TestProvisionalKIP848MemberIsCheckedWhenCoordinatorClusterReturns(t *testing.T) {
	r := newClassicRig(t)
	r.join("payments") // it has not committed, so tokyo has no record of it
	r.london.Stop()
	newcomer := (&core{Weaver: r.Weaver}).beater(t, "a", "payments")
	newcomer.expect(newcomer.full(), nil)
	r.london.Resume()
	testcluster.Eventually(t, "the KIP-848 member is rejected", func() bool {
		return errors.Is(newcomer.full(), kerr.GroupAuthorizationFailed)
	})
}

func TestCommitByNoMemberFailsOnlyOnDownCluster(t *testing.T) {
	r := newClassicRig(t)
	r.tokyo.Stop()
	r.commit(noClassicMember, 3, classicErrors{"orders": nil, "payments": kerr.CoordinatorLoadInProgress})
	r.tokyo.Resume()
	r.expectStored(map[string]int64{"london/backend-orders": 3})
}

func TestClassicLeaderIsNotShownHiddenTopics(t *testing.T) {
	r := newClassicRig(t)
	m, _ := r.joinAsLeader(classicJoin("", "plain"))
	// The coordinator stores these names unchanged, as for a member that bypasses weaver.
	r.Dial(t, translate.NoNode).Send(3, classicJoin("", "plain", "hidden-london", "either-future"))
	r.waitForRejoinRequest(m)
	joined := r.tryJoin(m.id, "plain")
	if joined.ErrorCode != 0 || len(joined.Members) != 2 {
		t.Fatalf("got %+v, expected a leader's response with two members", joined)
	}
	for _, member := range joined.Members {
		if bytes.Contains(member.ProtocolMetadata, []byte("hidden-london")) {
			t.Errorf("the leader received %q", member.ProtocolMetadata)
		}
		var subscription kmsg.ConsumerMemberMetadata
		mustSucceed(t, subscription.ReadFrom(member.ProtocolMetadata))
		if member.MemberID != m.id {
			expectTopics(t, subscription.Topics, "either-future", "plain")
		}
	}
}

// An instance with no pin cannot serve a Fetch for the topic, so a member of another instance should read it.
func TestKIP848MemberSuspendsUnresolvedTopic(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "only-tokyo", "payments")
	a.settle("only-tokyo:3 payments:3")
	c.london.Stop()
	c.Weaver = c.Restart(t)
	a.reconnect()
	a.settle("payments:3")
	c.london.Resume()
	testcluster.Eventually(t, "the member has both topics again", func() bool {
		return a.full() == nil && a.holds() == "only-tokyo:3 payments:3"
	})
}

func TestClassicMemberNeverHasAllTopicsSuspended(t *testing.T) {
	r := newClassicRig(t)
	m, _ := r.joinAsLeader(classicJoin("", "payments"))
	r.tokyo.Stop()
	r.expectCode("a new member", r.tryJoin("", "payments").ErrorCode, kerr.CoordinatorLoadInProgress)
	_, assigned := r.joinAsLeader(classicJoin(m.id, "payments"))
	expectTopics(t, assigned, "payments")
}

func TestRepeatedCommitFailureEndsClientRetries(t *testing.T) {
	r := newClassicRig(t)
	m, _ := r.joinAsLeader(classicJoin("", "payments"))
	r.tokyo.Stop()
	r.commit(m, 1, classicErrors{"payments": kerr.CoordinatorLoadInProgress})
	testcluster.Eventually(t, "the commit returns UNKNOWN_TOPIC_OR_PARTITION", func() bool {
		return commitError(r.conn.Receive(r.conn.Send(8, paymentsCommit(m)))) == kerr.UnknownTopicOrPartition.Code
	})
	r.expectCode("a heartbeat of a member with no healthy topic", r.heartbeat(m), nil)
}

func TestDeferredJoinClosesConnectionWhenClusterReturns(t *testing.T) {
	r := newClassicRig(t)
	r.tokyo.Stop()
	r.expectCode("a join during the outage", r.tryJoin("", "payments").ErrorCode, kerr.CoordinatorLoadInProgress)
	r.tokyo.Resume()
	testcluster.Eventually(t, "tokyo is back", func() bool { return r.fetch(7, "payments").ErrorCode == 0 })
	r.conn.Send(9, classicJoin("", "payments"))
	r.conn.ExpectClosed()
	r.conn = r.Dial(t, translate.NoNode)
	_, assigned := r.joinAsLeader(classicJoin("", "payments"))
	expectTopics(t, assigned, "payments")
}

func TestAProvisionalMemberIsCheckedAfterAReconnection(t *testing.T) {
	r := newClassicRig(t)
	r.join("payments")
	r.london.Stop()
	newcomer := (&core{Weaver: r.Weaver}).beater(t, "a", "payments")
	newcomer.expect(newcomer.full(), nil)
	newcomer.reconnect()
	newcomer.expect(newcomer.full(), nil)
	r.london.Resume()
	testcluster.Eventually(t, "the KIP-848 member is rejected", func() bool { return errors.Is(newcomer.full(), kerr.GroupAuthorizationFailed) })
}

func TestAMemberWaitsForATopicThatItAddsOnAnUncheckedCluster(t *testing.T) {
	r := newClassicRig(t)
	r.joinDirectly(r.tokyo, []string{"backend-payments"})
	member, _ := r.joinAsLeader(classicJoin("", "orders"))
	r.heartbeat(member)
	isFailing := failGroupRequests(r.tokyo)
	for _, expected := range []*kerr.Error{kerr.CoordinatorLoadInProgress, kerr.GroupAuthorizationFailed} {
		isFailing.Store(expected.Retriable)
		resp := testcluster.Do[*kmsg.JoinGroupResponse](r.conn, 5, classicJoin(member.id, "payments"))
		if resp.ErrorCode != expected.Code {
			t.Fatalf("the join got %s, expected %s", coreErrorName(resp.ErrorCode), expected.Message)
		}
	}
}
