//go:build interop

package interop

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

func TestJavaClientsInFederatedGroups(t *testing.T) {
	t.Parallel()
	w, orders, payments := weaveTenRecordsEach(t)
	checks := startProgram(t, javaCommand(t, "FederatedGroupChecks", w.Bootstrap(), london.Bootstrap(), tokyo.Bootstrap(), orders, payments, unique("checks")))
	for _, check := range []string{"carry over", "admin", "subscriptions", "static", "mixing", "share"} {
		checks.AwaitLine("ok " + check)
	}
	mustContain(t, w.Log(), "stop them before you set group.protocol=consumer")
}

func TestKIP848ZombieChangesNoOffset(t *testing.T) {
	t.Parallel()
	w, orders, payments := weaveTenRecordsEach(t)
	for _, topics := range [][]string{{"orders", "payments"}, {"payments"}} {
		client, group := newClient(t, w), unique("zombie")
		beat := &kmsg.ConsumerGroupHeartbeatRequest{
			Group: group, MemberID: unique("member"), RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
		var assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
		eventually(t, func() error {
			resp, err := beat.RequestWith(t.Context(), client)
			if err != nil || resp.ErrorCode != 0 {
				return fmt.Errorf("the heartbeat got %+v, %w", resp, err)
			}
			if beat.MemberEpoch, assigned = resp.MemberEpoch, resp.Assignment.Topics; len(assigned) < len(topics) {
				return fmt.Errorf("only %v is assigned", assigned)
			}
			return nil
		})
		commit := func(offset int64, want error) {
			t.Helper()
			req := &kmsg.OffsetCommitRequest{Group: group, MemberID: beat.MemberID, Generation: beat.MemberEpoch}
			for _, topic := range assigned {
				req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{
					TopicID: topic.TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
				})
			}
			resp, err := req.RequestWith(patiently(t), client)
			must(t, err)
			for _, topic := range resp.Topics {
				if got := kerr.ErrorForCode(topic.Partitions[0].ErrorCode); got != want { //nolint:errorlint // nil is a wanted value
					t.Errorf("the commit of %d to %v got %v, want %v", offset, topics, got, want)
				}
			}
		}
		commit(3, nil)

		// The clusters drop the member behind weaver's back, as they do when its session ends.
		for _, c := range []*kafkarig.Cluster{london, tokyo} {
			leave := &kmsg.ConsumerGroupHeartbeatRequest{Group: group, MemberID: beat.MemberID, MemberEpoch: -1, RebalanceTimeoutMillis: -1}
			_, err := leave.RequestWith(patiently(t), newClient(t, c))
			must(t, err)
		}
		commit(8, kerr.UnknownMemberID)
		w.Restart()
		client = newClient(t, w)
		commit(8, kerr.UnknownMemberID)

		for _, topic := range assigned {
			beat.Topics = append(beat.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
		}
		if resp, err := beat.RequestWith(patiently(t), client); err != nil || resp.ErrorCode != kerr.FencedMemberEpoch.Code {
			t.Errorf("the zombie's heartbeat got %+v, %v; want it fenced", resp, err)
		}
		want := map[bool]int64{true: 3, false: -1}[len(topics) == 2]
		if a, b := committedOffset(t, newAdmin(t, london), group, orders), committedOffset(t, newAdmin(t, tokyo), group, payments); a != want || b != 3 {
			t.Errorf("london holds %d and tokyo %d, want %d and 3", a, b, want)
		}
	}
}

// One group has a Java member and another a franz-go member, and weaver is killed under both.
func TestShareGroupsGetEveryRecord(t *testing.T) {
	t.Parallel()
	w, orders, payments := weaveTenRecordsEach(t)
	javaGroup, franzGroup := unique("java"), unique("franz-go")
	fromStart := []kmsg.IncrementalAlterConfigsRequestResourceConfig{
		{Name: "share.auto.offset.reset", Value: new("earliest")},
		// A fetch that weaver's death cuts off may still acquire records, for this long.
		{Name: "share.record.lock.duration.ms", Value: new("2000")},
	}
	configure := &kmsg.IncrementalAlterConfigsRequest{}
	for _, group := range []string{javaGroup, franzGroup} {
		configure.Resources = append(configure.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, Configs: fromStart,
		})
	}
	configured, err := configure.RequestWith(patiently(t), newClient(t, w))
	must(t, err)
	for _, resource := range configured.Resources {
		must(t, kerr.ErrorForCode(resource.ErrorCode))
	}

	java := startProgram(t, javaCommand(t, "ShareMember", "orders,payments", "bootstrap.servers="+w.Bootstrap(), "group.id="+javaGroup))
	franz := newClient(t, w, kgo.ShareGroup(franzGroup), kgo.ConsumeTopics("orders", "payments"))
	var read sync.Map
	ctx, stop := context.WithCancel(t.Context())
	var polling sync.WaitGroup
	defer func() { stop(); polling.Wait() }()
	polling.Go(func() {
		for ctx.Err() == nil {
			franz.PollFetches(ctx).EachRecord(func(r *kgo.Record) { read.Store(string(r.Value), r.Topic) })
		}
	})
	await := func(from, to int) {
		for _, topic := range []string{"orders", "payments"} {
			for i := from; i < to; i++ {
				value := fmt.Sprint(topic, i)
				java.AwaitLine(topic + " " + value + ";")
				eventually(t, func() error {
					if got, _ := read.Load(value); got != topic {
						return fmt.Errorf("franz-go has not read %s from %s", value, topic)
					}
					return nil
				})
			}
		}
	}
	await(0, 10)
	w.Restart()
	produceValues(t, london, orders, "orders10")
	produceValues(t, tokyo, payments, "payments10")
	await(10, 11)

	// A member that the clusters could not hear since the restart would not be told of this.
	_, err = newAdmin(t, tokyo).CreatePartitions(patiently(t), 1, payments)
	must(t, err)
	eventually(t, func() error {
		// A client that asked before the broker knew of the partition would keep that answer for minutes.
		writer := newClient(t, tokyo, kgo.RecordPartitioner(kgo.ManualPartitioner()))
		return writer.ProduceSync(t.Context(), &kgo.Record{Topic: payments, Partition: 1, Value: []byte("payments11")}).FirstErr()
	})
	produceValues(t, london, orders, "orders11")
	await(11, 12)

	described := runTool(t, w, "kafka-share-groups", "--describe", "--group", javaGroup)
	for _, row := range []string{"orders +0", "payments +0", "payments +1"} {
		if !regexp.MustCompile(javaGroup + " +" + row + " ").MatchString(described) {
			t.Errorf("want a row for %q:\n%s", row, described)
		}
	}
}

func TestConsumerGroupsToolDescribesAKIP848Group(t *testing.T) {
	t.Parallel()
	w, _, _ := weaveTenRecordsEach(t)
	group := unique("tools")
	franzKIP848(kgo.ClientID("reader"))(t, w, group, []string{"orders", "payments"}).Start("a")
	admin := newAdmin(t, w)
	eventually(t, func() error {
		if a, b := committedOffset(t, admin, group, "orders"), committedOffset(t, admin, group, "payments"); a != 10 || b != 10 {
			return fmt.Errorf("the offsets are %d and %d", a, b)
		}
		return nil
	})
	described := runTool(t, w, "kafka-consumer-groups", "--describe", "--group", group)
	for _, topic := range []string{"orders", "payments"} {
		if !regexp.MustCompile(group + ` +` + topic + ` +0 +10 +10 +0 +\S+ +\S+ +reader`).MatchString(described) {
			t.Errorf("want %s read to its end by reader:\n%s", topic, described)
		}
	}
}

// The home assigns for both kinds of member, which is right while the classic ones read only its own topics.
func TestAGroupOnItsHomeChangesProtocolWhileItRuns(t *testing.T) {
	t.Parallel()
	topics := newBusyTopics(t)
	w := startWeaver(t, twoTopicsConfig, topics[0].backend, topics[1].backend)
	classic := newWatchedGroup(t, w, "upgrading", franzCrew(), topics[:1])
	classic.Start("old")
	awaitCommits(t, topics[:1], []*watchedGroup{classic})

	upgraded := &watchedGroup{crew: franzKIP848()(t, w, classic.id, []string{topics[0].name, topics[1].name}), t: t, id: classic.id}
	upgraded.Start("new")
	eventually(t, func() error {
		owned := map[string]int{}
		for _, event := range append(classic.Events(), upgraded.Events()...) {
			if words := strings.Fields(event); words[1] != "read" {
				for _, partition := range words[2:] {
					owned[partition] += map[string]int{"gained": 1, "released": -1}[words[1]]
				}
			}
		}
		if len(upgraded.Events()) == 0 || !slices.Equal(slices.Collect(maps.Values(owned)), slices.Repeat([]int{1}, 2*busyPartitions)) {
			return fmt.Errorf("the partitions' numbers of owners are %v", owned)
		}
		return nil
	})
	awaitCommits(t, topics, []*watchedGroup{classic})
	described, err := newAdmin(t, w).DescribeConsumerGroups(patiently(t), classic.id)
	must(t, err)
	if members := described[classic.id].Members; len(members) != 2 {
		t.Errorf("the members are %+v, want one of each protocol", members)
	}
}
