package router_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func metadataOutcomes(resp *kmsg.MetadataResponse) map[string]string {
	outcomes := map[string]string{}
	for _, topic := range resp.Topics {
		outcomes[*topic.Topic] += coreErrorName(topic.ErrorCode)
	}
	return outcomes
}

func metadataNodes(resp *kmsg.MetadataResponse) (nodes []int32) {
	for _, b := range resp.Brokers {
		nodes = append(nodes, b.NodeID)
	}
	return nodes
}

func TestMetadataListsWhatTheMapShowsInEveryVersion(t *testing.T) {
	c := newCore(t)
	conn := c.Dial(t, translate.NoNode)
	want := map[string]string{"orders": "none", "payments": "none", "audit": "none", "first-twin": "none", "only-tokyo": "none"}
	for version := range int16(14) {
		resp := testcluster.Do[*kmsg.MetadataResponse](conn, version, coreMetadata())
		if diff := cmp.Diff(want, metadataOutcomes(resp)); diff != "" {
			t.Fatalf("v%d: %s", version, diff)
		}
		if nodes := metadataNodes(resp); !slices.Equal(nodes, []int32{1, 101, 201, 2, 102, 202}) {
			t.Fatalf("v%d lists the brokers %v", version, nodes)
		}
		for _, topic := range resp.Topics {
			on, backend := c.tokyo, *topic.Topic
			switch backend {
			case "payments":
				backend = "backend-payments"
			case "orders", "first-twin":
				on = c.london
			}
			if id := c.named("", on, backend).id; version >= 10 && topic.TopicID != id {
				t.Errorf("v%d: %s has the ID %x, want %x", version, *topic.Topic, topic.TopicID, id)
			}
			for _, p := range topic.Partitions {
				if want := int32(c.Leader(on, backend, p.Partition)); p.Leader != want || !slices.Contains(p.Replicas, want) || !slices.Contains(p.ISR, want) {
					t.Errorf("v%d: %s has %+v, want the leader %d", version, *topic.Topic, p, want)
				}
			}
		}
	}
	brokersOnly := coreMetadata()
	brokersOnly.Topics = []kmsg.MetadataRequestTopic{}
	if resp := testcluster.Do[*kmsg.MetadataResponse](conn, 12, brokersOnly); len(resp.Topics) != 0 || len(resp.Brokers) != 6 || *resp.ClusterID != "weaver" {
		t.Errorf("an empty list means brokers only, got %+v", resp)
	}
}

func TestMetadataAnswersEachNameOnce(t *testing.T) {
	c := newCore(t)
	want := map[string]string{
		"payments":         "none",
		"nowhere":          "UNKNOWN_TOPIC_OR_PARTITION",
		"twin":             "INVALID_TOPIC_EXCEPTION",
		"hidden-keys":      "TOPIC_AUTHORIZATION_FAILED",
		"hidden-nothing":   "TOPIC_AUTHORIZATION_FAILED",
		"__consumer_state": "TOPIC_AUTHORIZATION_FAILED",
		"backend-payments": "UNKNOWN_TOPIC_OR_PARTITION", // tokyo's has another name, and london has none
	}
	req := coreMetadata("payments")
	for name := range want {
		req.Topics = append(req.Topics, coreMetadata(name).Topics...)
	}
	resp := testcluster.Do[*kmsg.MetadataResponse](c.Dial(t, 1), 12, req)
	if diff := cmp.Diff(want, metadataOutcomes(resp)); diff != "" {
		t.Error(diff)
	}
	if len(c.Logged(`add a rule that picks one, {name: "twin", cluster: ...}`)) != 1 {
		t.Error("the log does not say how to settle the collision")
	}
}

func TestMetadataByIDOnAnInstanceThatHasSeenNothing(t *testing.T) {
	c := newCore(t)
	want := map[translate.TopicID]string{
		c.payments().id:                        "none payments",
		c.named("", c.tokyo, "hidden-keys").id: "TOPIC_AUTHORIZATION_FAILED",
		c.named("", c.tokyo, "first-twin").id:  "TOPIC_AUTHORIZATION_FAILED",
		{9, 9, 9}:                              "UNKNOWN_TOPIC_ID",
	}
	req := coreMetadata()
	for id := range want {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: id})
	}
	got := map[translate.TopicID]string{}
	for _, topic := range testcluster.Do[*kmsg.MetadataResponse](c.Dial(t, 1), 12, req).Topics {
		if got[topic.TopicID] = coreErrorName(topic.ErrorCode); topic.Topic != nil {
			got[topic.TopicID] += " " + *topic.Topic
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMetadataDoesNotTakeSilenceForAbsence(t *testing.T) {
	c := newCore(t)
	conn := c.Dial(t, 2) // a broker of the cluster that goes down
	testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("payments", "twin", "nowhere"))
	c.tokyo.Stop()
	testcluster.Eventually(t, "tokyo is down", func() bool { return !c.Router.Clusters()[1].Up() })

	resp := testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("payments", "twin", "nowhere", "audit", "orders"))
	want := map[string]string{
		"payments": "none", "orders": "none", "twin": "INVALID_TOPIC_EXCEPTION",
		"audit":   "none", // listed at the start, although no client has requested it
		"nowhere": "LEADER_NOT_AVAILABLE",
	}
	if diff := cmp.Diff(want, metadataOutcomes(resp)); diff != "" {
		t.Error(diff)
	}
	partitions := resp.Topics[0].Partitions
	if len(partitions) != 3 || partitions[2].Leader != -1 || partitions[2].ErrorCode != kerr.ReplicaNotAvailable.Code {
		t.Errorf("payments should keep its partitions and lose its leaders, got %+v", partitions)
	}
	if nodes := metadataNodes(resp); !slices.Equal(nodes, []int32{1, 101, 201}) || !slices.Contains(nodes, resp.ControllerID) {
		t.Errorf("got the brokers %v and the controller %d", nodes, resp.ControllerID)
	}
}

func TestMetadataCreatesOnlyWhenAskedTo(t *testing.T) {
	c := newCore(t, kfake.AllowAutoTopicCreation())
	conn := c.Dial(t, translate.NoNode)
	testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("unasked"))
	testcluster.Do[*kmsg.MetadataResponse](conn, 3, coreMetadata("old-client", "only-tokyo", "hidden-new"))
	for topic, want := range map[string]bool{"unasked": false, "old-client": true, "only-tokyo": false, "hidden-new": false} {
		if got := c.london.TopicInfo(topic) != nil; got != want {
			t.Errorf("london has %s: %v", topic, got)
		}
	}
	if c.tokyo.TopicInfo("old-client") != nil {
		t.Error("the topic was created on both clusters")
	}
}

func TestDescribeClusterShowsOnlyVirtualBrokers(t *testing.T) {
	c := newCore(t)
	conn, req := c.Dial(t, translate.NoNode), kmsg.NewPtrDescribeClusterRequest()
	for version := range int16(3) {
		if resp := testcluster.Do[*kmsg.DescribeClusterResponse](conn, version, req); resp.ErrorCode != 0 || resp.ClusterID != "weaver" || len(resp.Brokers) != 6 || resp.ControllerID != 1 {
			t.Errorf("v%d: %+v", version, resp)
		}
	}
	req.EndpointType = 2
	if resp := testcluster.Do[*kmsg.DescribeClusterResponse](conn, 2, req); resp.ErrorCode == 0 || len(resp.Brokers) != 0 {
		t.Errorf("controllers: %+v", resp)
	}
}

func getMetadataOutcomes(conn *testcluster.Conn, names ...string) map[string]string {
	return metadataOutcomes(testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata(names...)))
}
