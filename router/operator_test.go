package router_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// topicErrors lists each topic of a response with its first error, sorted.
func topicErrors(holder any) (outcomes []string) {
	for topic := range translate.TopicsOf(holder).All() {
		name, _ := topic.Name()
		outcomes = append(outcomes, fmt.Sprint(name, topic.Partitions(), resultName(topic.FirstError())))
	}
	slices.Sort(outcomes)
	return outcomes
}

func reassigning(topic string, replicas ...[]int32) kmsg.AlterPartitionAssignmentsRequestTopic {
	asked := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic}
	for partition, ids := range replicas {
		asked.Partitions = append(asked.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(partition), Replicas: ids})
	}
	return asked
}

func movingToDir(dir string, topics ...string) kmsg.AlterReplicaLogDirsRequestDir {
	asked := kmsg.AlterReplicaLogDirsRequestDir{Dir: dir}
	for _, topic := range topics {
		asked.Topics = append(asked.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: topic, Partitions: []int32{0}})
	}
	return asked
}

func allowing(kind kmsg.ACLResourceType, name string) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:ada", Host: "*", Operation: kmsg.ACLOperationDescribe, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func anyACL() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
}

func aclNames(t *testing.T, client *kgo.Client, req *kmsg.DescribeACLsRequest) (names []string) {
	t.Helper()
	resp, err := req.RequestWith(testcluster.Context(t), client)
	if err != nil || resp.ErrorCode != 0 {
		t.Fatal(resp, err)
	}
	for _, r := range resp.Resources {
		for range r.ACLs {
			names = append(names, fmt.Sprint(r.ResourceType, ":", r.ResourceName))
		}
	}
	slices.Sort(names)
	return names
}

func TestOnlyOperatorsReachPastTheirTopics(t *testing.T) {
	a := newAdmin(t, false)
	conn := a.Dial(t, 1)
	for _, req := range []kmsg.Request{
		&kmsg.ElectLeadersRequest{Version: 2},
		&kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "orders", Partitions: []int32{0}}}},
		&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{reassigning("orders", []int32{1})}},
		&kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{movingToDir("/b", "orders")}},
		&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{allowing(kmsg.ACLResourceTypeTopic, "orders")}},
		&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: new("orders")}}},
		&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{}}},
		&kmsg.DescribeClientQuotasRequest{},
		anyACL(),
	} {
		sent := answering[kmsg.Request](a.london, kmsg.Key(req.Key()), nil)
		if resp := conn.Receive(conn.Send(req.GetVersion(), req)); !translate.HasError(resp, kerr.ClusterAuthorizationFailed.Code) || len(sent()) > 0 {
			t.Errorf("%T: got %+v, and the cluster got %d requests", req, resp, len(sent()))
		}
	}
	wantSame(t, "audit lines", len(a.Logged("outcome:CLUSTER_AUTHORIZATION_FAILED")), 7)
	wantSame(t, "refusals that name the fix", len(a.Logged("set operator: true")), 9)
}

func TestLogDirsShowTheViewsTopicsOnThatBroker(t *testing.T) {
	a := newAdmin(t, true)
	conn := a.Dial(t, 2)
	described := func(topics []kmsg.DescribeLogDirsRequestTopic) (held []string) {
		for _, dir := range testcluster.Do[*kmsg.DescribeLogDirsResponse](conn, 5, &kmsg.DescribeLogDirsRequest{Topics: topics}).Dirs {
			for _, topic := range dir.Topics {
				held = append(held, fmt.Sprint(topic.Topic, " in ", dir.Dir))
			}
		}
		return held
	}
	moved := testcluster.Do[*kmsg.AlterReplicaLogDirsResponse](conn, 2, &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
		movingToDir("/a", "orders", "nowhere"), movingToDir("/b", "payments"),
	}})
	wantSame(t, "moved", topicErrors(moved), "[nowhere[0]TOPIC_AUTHORIZATION_FAILED orders[0]NOT_LEADER_FOR_PARTITION payments[0]ok]")
	wantSame(t, "named", described([]kmsg.DescribeLogDirsRequestTopic{{Topic: "payments", Partitions: []int32{0}}, {Topic: "orders", Partitions: []int32{0}}}), "[payments in /b]")
	wantSame(t, "none that is here", described([]kmsg.DescribeLogDirsRequestTopic{{Topic: "orders", Partitions: []int32{0}}}), "[]")
	wantSame(t, "all: not the copy, nor the twin", slices.Sorted(slices.Values(described(nil))), "[payments in /b payments in /mem/kfake]")
}

func TestElectingAllLeadersStaysInTheView(t *testing.T) {
	a := newAdmin(t, true)
	tokyo := answering[*kmsg.ElectLeadersRequest](a.tokyo, kmsg.ElectLeaders, nil)
	answering(a.london, kmsg.ElectLeaders, func(*kmsg.ElectLeadersRequest) kmsg.Response {
		return &kmsg.ElectLeadersResponse{Topics: []kmsg.ElectLeadersResponseTopic{{Topic: "backend-orders", Partitions: []kmsg.ElectLeadersResponseTopicPartition{
			{Partition: 0, ErrorCode: kerr.ElectionNotNeeded.Code}, {Partition: 1},
		}}}}
	})
	elect := func(topics []kmsg.ElectLeadersRequestTopic) []string {
		return topicErrors(testcluster.Do[*kmsg.ElectLeadersResponse](a.conn, 2, &kmsg.ElectLeadersRequest{Topics: topics}))
	}
	wantSame(t, "no topics", elect([]kmsg.ElectLeadersRequestTopic{}), "[]")
	wantSame(t, "all topics", elect(nil), "[orders[1]ok payments[0 1]ok]")
	wantSame(t, "requests to tokyo", len(tokyo()), 1)
	wantSame(t, "asked of tokyo", topicErrors(tokyo()[0]), "[backend-payments[0 1]ok]")

	a.tokyo.Stop()
	wantSame(t, "in an outage", elect(nil), "[orders[1]ok payments[0 1]REQUEST_TIMED_OUT]")
}

func TestReassignmentsStayOnTheTopicsCluster(t *testing.T) {
	a := newAdmin(t, true)
	sent := answering[*kmsg.AlterPartitionAssignmentsRequest](a.tokyo, kmsg.AlterPartitionAssignments, nil)
	resp := testcluster.Do[*kmsg.AlterPartitionAssignmentsResponse](a.conn, 1, &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		reassigning("payments", []int32{202, 2}, nil, []int32{}), reassigning("orders", []int32{1, 2}, []int32{101}),
	}})
	wantSame(t, "results", topicErrors(resp), "[orders[0]INVALID_REPLICA_ASSIGNMENT orders[1]ok payments[0 1 2]NO_REASSIGNMENT_IN_PROGRESS]")
	got := sent()[0].Topics[0].Partitions
	wantSame(t, "a move, a cancellation and an empty list", fmt.Sprintf("%v %v %v", got[0].Replicas, got[1].Replicas == nil, got[2].Replicas == nil), "[2 0] true false")

	answering(a.tokyo, kmsg.ListPartitionReassignments, func(*kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
		moving := []kmsg.ListPartitionReassignmentsResponseTopicPartition{{Replicas: []int32{0, 1}, AddingReplicas: []int32{1}, RemovingReplicas: []int32{0}}}
		return &kmsg.ListPartitionReassignmentsResponse{Topics: []kmsg.ListPartitionReassignmentsResponseTopic{
			{Topic: "hidden-ledger", Partitions: moving}, {Topic: "free-twin", Partitions: moving}, {Topic: "backend-payments", Partitions: moving},
		}}
	})
	list := func(topics ...kmsg.ListPartitionReassignmentsRequestTopic) *kmsg.ListPartitionReassignmentsResponse {
		return testcluster.Do[*kmsg.ListPartitionReassignmentsResponse](a.conn, 0, &kmsg.ListPartitionReassignmentsRequest{Topics: topics})
	}
	listed := list()
	wantSame(t, "listed", topicErrors(listed), "[payments[0]ok]")
	moving := listed.Topics[0].Partitions[0]
	wantSame(t, "replicas", []any{moving.Replicas, moving.AddingReplicas, moving.RemovingReplicas}, "[[2 102] [102] [2]]")

	a.tokyo.Stop()
	wantSame(t, "silence is not the end of a move", resultName(list().ErrorCode), "REQUEST_TIMED_OUT")
	wantSame(t, "another cluster's topic", resultName(list(kmsg.ListPartitionReassignmentsRequestTopic{Topic: "orders"}).ErrorCode), "ok")
}

func TestACLsFollowTheirResource(t *testing.T) {
	a := newAdmin(t, true)
	const topic = kmsg.ACLResourceTypeTopic
	prefixed := allowing(topic, "free-")
	prefixed.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	creations := []kmsg.CreateACLsRequestCreation{
		allowing(topic, "payments"), allowing(topic, "both.logs"), allowing(topic, "free-twin"), allowing(topic, "free-later"),
		allowing(kmsg.ACLResourceTypeGroup, "app-1"), allowing(kmsg.ACLResourceTypeTransactionalId, "app-1"), allowing(kmsg.ACLResourceTypeCluster, "kafka-cluster"),
		allowing(topic, "nowhere"), prefixed, allowing(topic, "*"), allowing(kmsg.ACLResourceTypeGroup, "*"), allowing(kmsg.ACLResourceTypeUser, "ada"),
	}
	var outcomes []string
	for _, r := range testcluster.Do[*kmsg.CreateACLsResponse](a.conn, 3, &kmsg.CreateACLsRequest{Creations: creations}).Results {
		outcomes = append(outcomes, resultName(r.ErrorCode))
	}
	wantSame(t, "results", outcomes, "[ok ok ok ok ok ok ok TOPIC_AUTHORIZATION_FAILED POLICY_VIOLATION POLICY_VIOLATION POLICY_VIOLATION POLICY_VIOLATION]")
	london, tokyo, client := a.london.Client(t), a.tokyo.Client(t), a.Client(t)
	wantSame(t, "on london", aclNames(t, london, anyACL()), "[CLUSTER:kafka-cluster GROUP:backend-app-1 TOPIC:backend-both-logs TOPIC:free-later TOPIC:free-twin]")
	wantSame(t, "on tokyo", aclNames(t, tokyo, anyACL()), "[CLUSTER:kafka-cluster GROUP:backend-app-1 TOPIC:backend-both-logs TOPIC:backend-payments TOPIC:free-later TRANSACTIONAL_ID:backend-app-1]")

	unseen := []kmsg.CreateACLsRequestCreation{allowing(topic, "hidden-ledger"), allowing(topic, "free-twin"), allowing(topic, "*"), prefixed}
	unseen[1].Principal = "User:hidden-owner"
	if _, err := (&kmsg.CreateACLsRequest{Creations: unseen}).RequestWith(testcluster.Context(t), tokyo); err != nil {
		t.Fatal(err)
	}
	wantSame(t, "listed", aclNames(t, client, anyACL()), "[CLUSTER:kafka-cluster GROUP:app-1 TOPIC:both.logs TOPIC:free-later TOPIC:free-twin TOPIC:payments TRANSACTIONAL_ID:app-1]")
	filter := anyACL()
	filter.ResourceName = new("app-1")
	wantSame(t, "by name", aclNames(t, client, filter), "[GROUP:app-1 TRANSACTIONAL_ID:app-1]")
	filter.ResourceType = kmsg.ACLResourceTypeGroup
	wantSame(t, "by name and type", aclNames(t, client, filter), "[GROUP:app-1]")

	deletion := &kmsg.DeleteACLsRequest{}
	for _, c := range creations[:7] {
		deletion.Filters = append(deletion.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: c.ResourceType, ResourceName: &c.ResourceName, ResourcePatternType: c.ResourcePatternType, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		})
	}
	for i, r := range testcluster.Do[*kmsg.DeleteACLsResponse](a.conn, 3, deletion).Results {
		if r.ErrorCode != 0 || len(r.MatchingACLs) != 1 || r.MatchingACLs[0].ResourceName != creations[i].ResourceName {
			t.Errorf("deleting %s: %+v", creations[i].ResourceName, r)
		}
	}
	onTheCopyAlone := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{allowing(topic, "backend-both-old")}}
	if _, err := onTheCopyAlone.RequestWith(testcluster.Context(t), tokyo); err != nil {
		t.Fatal(err)
	}
	wantSame(t, "what half a write leaves", aclNames(t, client, anyACL()), "[TOPIC:both.old]")
	wantSame(t, "left on london", aclNames(t, london, anyACL()), "[]")
	wantSame(t, "left on tokyo", aclNames(t, tokyo, anyACL()), "[TOPIC:* TOPIC:backend-both-old TOPIC:free- TOPIC:free-twin TOPIC:hidden-ledger]")
}

func TestQuotasNeedAViewOfOneCluster(t *testing.T) {
	a := newAdmin(t, true)
	ctx := testcluster.Context(t)
	quota := []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("etl")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1000}},
	}}
	if altered, err := kadm.NewClient(a.Client(t)).AlterClientQuotas(ctx, quota); err != nil || fmt.Sprint(altered[0].Err) != kerr.PolicyViolation.Error() {
		t.Errorf("with two clusters: %v, %v", altered, err)
	}

	one := kadm.NewClient(testcluster.Weave(t, "operator: true", a.tokyo).Client(t))
	if altered, err := one.AlterClientQuotas(ctx, quota); err != nil || altered[0].Err != nil {
		t.Fatalf("with one cluster: %v, %v", altered, err)
	}
	for _, at := range []*kadm.Client{one, kadm.NewClient(a.tokyo.Client(t))} {
		described, err := at.DescribeClientQuotas(ctx, false, nil)
		if err != nil || len(described) != 1 || described[0].Values[0].Value != 1000 {
			t.Errorf("described: %v, %v", described, err)
		}
	}
}

func TestAViewHasOnlyTheClustersThatItCanUse(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo")
	const all, homes = `{name: "*", cluster: tokyo}`, `groups: [{name: "*", cluster: tokyo}], transactions: [{name: "*", cluster: tokyo, transaction: "t.*"}]`
	for _, row := range []struct {
		name, yaml string
		brokers    int
	}{
		{"the default home is never reached", "topics: [" + all + "]\n" + strings.ReplaceAll(homes, "], ", "]\n"), 3},
		{"transactions still use the default home", "topics: [" + all + "]\ngroups: [" + all + "]", 6},
		{"a rule that hides uses no cluster", `views: {a: {users: anonymous, topics: [{name: "hr-*", allow: []}, ` + all + "], " + homes + "}}", 3},
	} {
		conn := testcluster.Weave(t, row.yaml, london, tokyo).Dial(t, translate.NoNode)
		if got := len(testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata()).Brokers); got != row.brokers {
			t.Errorf("%s: %d brokers are shown, want %d", row.name, got, row.brokers)
		}
	}
}

func TestElectLeadersV0RefusesEachPartition(t *testing.T) {
	a := newAdmin(t, false)
	resp := testcluster.Do[*kmsg.ElectLeadersResponse](a.conn, 0, &kmsg.ElectLeadersRequest{}) // it has no error of its own
	if len(resp.Topics) == 0 {
		t.Error("the refusal reads as a success")
	}
	for topic := range translate.TopicsOf(resp).All() {
		if got := resultName(topic.FirstError()); got != "CLUSTER_AUTHORIZATION_FAILED" {
			t.Errorf("got %s", got)
		}
	}
}
