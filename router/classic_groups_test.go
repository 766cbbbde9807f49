package router_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func (r classicRig) coordinators(kind int8, keys ...string) []kmsg.FindCoordinatorResponseCoordinator {
	return testcluster.Do[*kmsg.FindCoordinatorResponse](r.conn, 6, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: keys}).Coordinators
}

func TestFindCoordinatorNamesEachHome(t *testing.T) {
	r := newClassicRig(t)
	found := r.coordinators(0, "app", "east", "other")
	for i, c := range []*testcluster.Cluster{r.london, r.tokyo} {
		name := []string{"app", "east"}[i]
		node := r.IDs(c).Node(translate.BrokerID(c.CoordinatorFor("backend-" + name)))
		if got := found[i]; got.Key != name || got.NodeID != int32(node) || fmt.Sprintf("%s:%d", got.Host, got.Port) != r.Address(t, node) {
			t.Errorf("got %+v, want %s at broker %d", got, name, node)
		}
		if single := testcluster.Do[*kmsg.FindCoordinatorResponse](r.conn, 0, &kmsg.FindCoordinatorRequest{CoordinatorKey: name}); single.NodeID != int32(node) || single.Port != found[i].Port {
			t.Errorf("v0 got %+v, want broker %d", single, node)
		}
	}
	r.expectCode("a group without a rule", found[2].ErrorCode, kerr.GroupAuthorizationFailed)
	transactions := r.coordinators(1, "east", "other")
	if want := r.IDs(r.tokyo).Node(translate.BrokerID(r.tokyo.CoordinatorFor("east"))); transactions[0].NodeID != int32(want) {
		t.Errorf("got %+v, want broker %d", transactions[0], want)
	}
	r.expectCode("a transaction without a rule", transactions[1].ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	r.expectCode("share state", r.coordinators(2, "app")[0].ErrorCode, kerr.ClusterAuthorizationFailed)
}

func TestFindCoordinatorStandsInForAGroupsHomeOnly(t *testing.T) {
	r := newClassicRig(t)
	r.tokyo.Stop()
	found := r.coordinators(0, "east")[0]
	if cluster, _ := translate.NodeID(found.NodeID).Split(); found.ErrorCode != 0 || cluster != 1 {
		t.Errorf("got %+v, want a broker of london", found)
	}
	r.expectCode("a transaction", r.coordinators(1, "east")[0].ErrorCode, kerr.CoordinatorNotAvailable)
	beat := testcluster.Do[*kmsg.HeartbeatResponse](r.Dial(t, translate.NodeID(found.NodeID)), 4, &kmsg.HeartbeatRequest{Group: "east"})
	r.expectCode("a heartbeat there", beat.ErrorCode, kerr.CoordinatorNotAvailable)
}

func TestClassicGroupFollowsItsCoordinators(t *testing.T) {
	r := newClassicRig(t)
	m := r.join("orders", "payments")
	for offset := range int64(5) {
		r.london.RehashCoordinators()
		r.tokyo.RehashCoordinators()
		r.expectCode("heartbeat", r.heartbeat(m), nil)
		r.commit(m, offset, classicErrors{"orders": nil, "payments": nil})
	}
}

func TestClassicJoinThatWouldSplitAGroupIsRefused(t *testing.T) {
	for _, test := range []struct {
		name           string
		onTokyo        bool
		direct         string
		opts           []kgo.Opt
		refused, taken string
		logged         string
	}{
		{name: "members on another cluster", onTokyo: true, direct: "backend-payments", refused: "payments", taken: "plain", logged: "cluster: tokyo"},
		{name: "members that know a topic by another name", direct: "backend-orders", opts: []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}, refused: "orders", taken: "plain", logged: "do not rename"},
		{name: "members under the consumer protocol", direct: "plain", opts: []kgo.Opt{kgo.ServerSideBalancer()}, refused: "payments", logged: "consumer protocol"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newClassicRig(t)
			c := r.london
			if test.onTokyo {
				c = r.tokyo
			}
			r.joinDirectly(c, []string{test.direct}, test.opts...)
			r.expectCode(test.refused, r.tryJoin("", test.refused).ErrorCode, kerr.GroupAuthorizationFailed)
			if len(r.Logged(test.logged)) == 0 {
				t.Errorf("the log does not say %q", test.logged)
			}
			if test.taken != "" {
				r.expectCode(test.taken, r.tryJoin("", test.taken).ErrorCode, kerr.MemberIDRequired)
			}
		})
	}
}

func (r classicRig) describe() kadm.DescribedGroup {
	r.t.Helper()
	described, err := kadm.NewClient(r.Client(r.t)).DescribeGroups(testcluster.Context(r.t), "app")
	if err != nil {
		r.t.Fatal(err)
	}
	return described["app"]
}

func TestClassicDescriptionsShowOnlyTheViewsTopics(t *testing.T) {
	for name, test := range map[string]struct {
		join func(classicRig)
		want []string
	}{
		"through weaver":    {func(r classicRig) { r.join("orders", "payments", "plain") }, []string{"orders", "payments", "plain"}},
		"directly on home":  {func(r classicRig) { r.joinDirectly(r.london, []string{"backend-orders", "hidden-london", "plain"}) }, []string{"orders", "plain"}},
		"directly on tokyo": {func(r classicRig) { r.joinDirectly(r.tokyo, []string{"backend-payments", "hidden-tokyo"}) }, []string{"payments"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newClassicRig(t)
			test.join(r)
			g := r.describe()
			if g.State != "Stable" || len(g.Members) != 1 {
				t.Fatalf("got %+v, want one stable member", g)
			}
			if subscribed, assigned := g.JoinTopics(), g.AssignedPartitions().Topics(); !slices.Equal(slices.Sorted(slices.Values(subscribed)), test.want) || !slices.Equal(slices.Sorted(slices.Values(assigned)), test.want) {
				t.Errorf("it subscribes to %v and owns %v, want %v", subscribed, assigned, test.want)
			}
		})
	}
}

func TestClassicGroupIsMissingOnlyIfEveryClusterSaysSo(t *testing.T) {
	r := newClassicRig(t)
	describe := func(version int16) kmsg.DescribeGroupsResponseGroup {
		return testcluster.Do[*kmsg.DescribeGroupsResponse](r.conn, version, &kmsg.DescribeGroupsRequest{Groups: []string{"app"}}).Groups[0]
	}
	if g := describe(5); g.State != "Dead" || g.ErrorCode != 0 {
		t.Errorf("v5 got %+v, want a dead group", g)
	}
	r.expectCode("v6", describe(6).ErrorCode, kerr.GroupIDNotFound)
	r.tokyo.Stop()
	r.expectCode("with tokyo down", describe(6).ErrorCode, kerr.CoordinatorLoadInProgress)
}

func TestGroupIsListedOnceInTheStateOfItsLiveliestPiece(t *testing.T) {
	r := newClassicRig(t)
	listed := func(states ...string) (groups []string) {
		for _, c := range []*testcluster.Cluster{r.london, r.tokyo} {
			for broker := range translate.BrokerID(3) {
				for _, g := range testcluster.Do[*kmsg.ListGroupsResponse](r.Dial(t, r.IDs(c).Node(broker)), 5, &kmsg.ListGroupsRequest{StatesFilter: states}).Groups {
					groups = append(groups, g.Group+" "+g.GroupState)
				}
			}
		}
		return groups
	}
	expect := func(got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("listed %q, want %q", got, want)
		}
	}
	var offsets kadm.Offsets
	offsets.AddOffset("plain", 0, 1, -1)
	if err := kadm.NewClient(r.london.Client(t)).CommitAllOffsets(testcluster.Context(t), "hidden-group", offsets); err != nil {
		t.Fatal(err)
	}
	r.store(r.tokyo, "backend-payments", 1)
	expect(listed(), "app Empty")
	r.store(r.london, "plain", 1)
	r.joinDirectly(r.tokyo, []string{"backend-payments"})
	expect(listed(), "app Stable")
	expect(listed("stable"), "app Stable")
	expect(listed("Empty"))
	if all := testcluster.Do[*kmsg.ListGroupsResponse](r.conn, 5, new(kmsg.ListGroupsRequest)).Groups; len(all) != 1 || all[0].GroupState != "Stable" {
		t.Errorf("the bootstrap address lists %+v", all)
	}
}

func TestGroupIsDeletedWholeOrNotAtAll(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(classicRig)
		want  *kerr.Error
		extra map[string]int64
	}{
		"it is idle":                 {spoil: func(classicRig) {}},
		"it has members on its home": {spoil: func(r classicRig) { r.join("plain") }, want: kerr.NonEmptyGroup},
		"it has members elsewhere":   {spoil: func(r classicRig) { r.joinDirectly(r.tokyo, []string{"backend-payments"}, kgo.ServerSideBalancer()) }, want: kerr.NonEmptyGroup},
		"a cluster is down":          {spoil: func(r classicRig) { r.tokyo.Stop() }, want: kerr.CoordinatorLoadInProgress},
		"it has hidden offsets": {
			spoil: func(r classicRig) { r.store(r.london, "hidden-london", 1) },
			want:  kerr.GroupAuthorizationFailed, extra: map[string]int64{"london/hidden-london": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newClassicRig(t)
			remove := func() int16 {
				return testcluster.Do[*kmsg.DeleteGroupsResponse](r.conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{"app"}}).Groups[0].ErrorCode
			}
			r.commit(noClassicMember, 1, classicErrors{"orders": nil, "payments": nil})
			test.spoil(r)
			r.expectCode("delete", remove(), test.want)
			r.tokyo.Resume()
			if test.want == nil {
				r.expectStored(nil)
				r.expectCode("a second delete", remove(), kerr.GroupIDNotFound)
				return
			}
			want := map[string]int64{"london/backend-orders": 1, "tokyo/backend-payments": 1}
			maps.Copy(want, test.extra)
			r.expectStored(want)
		})
	}
}

// Such a leader sees the names that weaver adds for the coordinator, and takes them for the member's own.
func TestClassicMemberIsRefusedWhatALeaderThatBypassesWeaverAssignsByBackendName(t *testing.T) {
	r := newClassicRig(t)
	r.joinDirectly(r.london, []string{"plain"}, kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(50*time.Millisecond))
	joined := r.tryJoin(r.tryJoin("", "orders").MemberID, "orders")
	r.expectCode("join", joined.ErrorCode, nil)
	synced := testcluster.Do[*kmsg.SyncGroupResponse](r.conn, 3, &kmsg.SyncGroupRequest{Group: "app", MemberID: joined.MemberID, Generation: joined.Generation})
	r.expectCode("sync", synced.ErrorCode, kerr.GroupAuthorizationFailed)
	if len(r.Logged("its leader is connected to london directly")) == 0 {
		t.Error("the log does not give the reason")
	}
}
