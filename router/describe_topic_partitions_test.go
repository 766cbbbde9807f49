package router_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func descriptionOf(limit int32, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return req
}

// readPages returns each partition as name/number@leader, or a topic's name and error.
func (p policies) readPages(req *kmsg.DescribeTopicPartitionsRequest) (items []string) {
	p.t.Helper()
	for {
		resp, partitions := testcluster.Do[*kmsg.DescribeTopicPartitionsResponse](p.conn, 0, req), 0
		for _, topic := range resp.Topics {
			if topic.ErrorCode != 0 {
				items = append(items, *topic.Topic+" "+coreErrorName(topic.ErrorCode))
			}
			for _, partition := range topic.Partitions {
				items, partitions = append(items, fmt.Sprintf("%s/%d@%d", *topic.Topic, partition.Partition, partition.LeaderID)), partitions+1
			}
		}
		if limit := int(max(1, min(req.ResponsePartitionLimit, 2000))); partitions > limit || partitions < limit && resp.NextCursor != nil {
			p.t.Fatalf("a page of limit %d has %d partitions", limit, partitions)
		}
		if resp.NextCursor == nil {
			return items
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
	}
}

func (p policies) partitionsOf(name string, c *testcluster.Cluster, topic string) (items []string) {
	for _, partition := range c.PartitionInfos(topic) {
		items = append(items, fmt.Sprintf("%s/%d@%d", name, partition.Partition, p.Leader(c, topic, partition.Partition)))
	}
	return items
}

func TestPagesFollowTheClientsNames(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 3, "c", "z", "twin")
	p.seed(p.tokyo, 2, "backend-a", "d", "hidden-one", "twin") // backend-a is first there, and late as tokyo.a
	c, d := p.partitionsOf("c", p.london, "c"), p.partitionsOf("d", p.tokyo, "d")
	a, z := p.partitionsOf("tokyo.a", p.tokyo, "backend-a"), p.partitionsOf("z", p.london, "z")
	for limit := range int32(12) {
		if got, want := p.readPages(descriptionOf(limit)), slices.Concat(c, d, a, z); !slices.Equal(got, want) {
			t.Errorf("limit %d: all topics are %v, want %v", limit, got, want)
		}
	}
	want := slices.Concat(c, []string{"hidden-one TOPIC_AUTHORIZATION_FAILED", "none UNKNOWN_TOPIC_OR_PARTITION"}, a, []string{"twin INVALID_TOPIC_EXCEPTION"})
	for limit := range int32(7) {
		if got := p.readPages(descriptionOf(limit, "twin", "tokyo.a", "none", "hidden-one", "c", "c")); !slices.Equal(got, want) {
			t.Errorf("limit %d: named topics are %v, want %v", limit, got, want)
		}
	}
	stray := descriptionOf(5, "c")
	stray.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "d"}
	p.expect(0, stray, "INVALID_REQUEST")

	p.tokyo.Stop()
	if got, want := p.readPages(descriptionOf(4)), slices.Concat(c, []string{"d/0@-1", "d/1@-1", "tokyo.a/0@-1", "tokyo.a/1@-1"}, z); !slices.Equal(got, want) {
		t.Errorf("without tokyo the topics are %v, want %v", got, want)
	}
}

func TestATopicLargerThanAClustersPageIsWhole(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.tokyo, 2500, "backend-big")
	p.seed(p.tokyo, 1, "small")
	want := slices.Concat(p.partitionsOf("small", p.tokyo, "small"), p.partitionsOf("tokyo.big", p.tokyo, "backend-big"))
	if got := p.readPages(descriptionOf(100_000)); !slices.Equal(got, want) {
		t.Errorf("got %d partitions, want %d", len(got), len(want))
	}
}

// Forks of Kafka put fields of their own into responses.
func TestPrivateTaggedFieldsSurviveAMerge(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 1, "plain")
	own, err := coreMetadata().RequestWith(testcluster.Context(t), p.tokyo.Client(t))
	if err != nil {
		t.Fatal(err)
	}
	var private kmsg.Tags
	private.Set(9000, []byte("diskless"))
	id, topicName := [16]byte{7}, new("backend-one")
	p.tokyo.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		p.tokyo.KeepControl()
		switch resp := req.ResponseKind().(type) {
		case *kmsg.MetadataResponse:
			if topics := req.(*kmsg.MetadataRequest).Topics; topics != nil && len(topics) == 0 {
				return nil, nil, false
			}
			resp.ClusterID, resp.Brokers = own.ClusterID, own.Brokers
			partitions := []kmsg.MetadataResponseTopicPartition{{Leader: 1, Replicas: []int32{1}, UnknownTags: private}}
			resp.Topics, resp.UnknownTags = []kmsg.MetadataResponseTopic{{Topic: topicName, TopicID: id, Partitions: partitions, UnknownTags: private}}, private
			return resp, nil, true
		case *kmsg.DescribeTopicPartitionsResponse:
			partitions := []kmsg.DescribeTopicPartitionsResponseTopicPartition{{
				LeaderID: 1, Replicas: []int32{1, 2}, ISR: []int32{1}, EligibleLeaderReplicas: []int32{2}, LastKnownELR: []int32{0}, OfflineReplicas: []int32{2}, UnknownTags: private,
			}}
			resp.Topics, resp.UnknownTags = []kmsg.DescribeTopicPartitionsResponseTopic{{Topic: topicName, TopicID: id, Partitions: partitions, UnknownTags: private}}, private
			return resp, nil, true
		}
		return nil, nil, false
	})

	metadata := p.expect(12, coreMetadata(), "none none").(*kmsg.MetadataResponse)
	described := p.expect(0, descriptionOf(10), "none none").(*kmsg.DescribeTopicPartitionsResponse)
	for where, tags := range map[string]kmsg.Tags{
		"Metadata": metadata.UnknownTags, "its topic": metadata.Topics[1].UnknownTags, "its partition": metadata.Topics[1].Partitions[0].UnknownTags,
		"DescribeTopicPartitions": described.UnknownTags,
	} {
		if !reflect.DeepEqual(tags, private) {
			t.Errorf("%s has the tags %v", where, tags)
		}
	}
	want := kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: new("tokyo.one"), TopicID: p.IDs(p.tokyo).TopicToVirtual(id), UnknownTags: private,
		Partitions: []kmsg.DescribeTopicPartitionsResponseTopicPartition{{
			LeaderID: 102, Replicas: []int32{102, 202}, ISR: []int32{102}, EligibleLeaderReplicas: []int32{202}, LastKnownELR: []int32{2}, OfflineReplicas: []int32{202}, UnknownTags: private,
		}},
	}
	if got := described.Topics[1]; !reflect.DeepEqual(got, want) {
		t.Errorf("described as %+v, want %+v", got, want)
	}
}

func TestAPageCostsNoMoreForTheTopicsThatFollowIt(t *testing.T) {
	p := newPolicies(t)
	var names []string
	for i := range 2500 {
		p.seed(p.tokyo, 1, fmt.Sprint("backend-", i))
		names = append(names, fmt.Sprint("tokyo.", i))
	}
	heard := answering[*kmsg.MetadataRequest](p.tokyo, kmsg.Metadata, nil)
	if got := len(p.readPages(descriptionOf(2000, names...))); got != len(names) {
		t.Errorf("%d partitions were described, want %d", got, len(names))
	}
	for _, req := range heard() {
		if len(req.Topics) > 2001 {
			t.Errorf("a page of 2000 asked about %d topics", len(req.Topics))
		}
	}
}
