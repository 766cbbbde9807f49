//go:build interop

package interop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// endpoint is where a client can connect: a cluster, a weaver or a balancer.
type endpoint interface{ Bootstrap() string }

// newClient returns a franz-go client that is closed when the test ends.
func newClient(t testing.TB, at endpoint, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	defaults := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(at.Bootstrap(), ",")...),
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.FetchMaxWait(250 * time.Millisecond),
	}
	client, err := kgo.NewClient(append(defaults, opts...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func newAdmin(t testing.TB, at endpoint, opts ...kgo.Opt) *kadm.Client {
	t.Helper()
	return kadm.NewClient(newClient(t, at, opts...))
}

// createTopic creates a topic directly on a cluster, with a replica on every
// broker, waits until it is served, and deletes it when the test ends. Each
// config is key=value.
func createTopic(t testing.TB, c *kafkarig.Cluster, topic string, partitions int32, configs ...string) {
	t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = &value
	}
	admin := newAdmin(t, c)
	_, err := admin.CreateTopic(patiently(t), partitions, int16(len(c.Brokers)), settings, topic)
	must(t, err)
	t.Cleanup(func() {
		// Only tidiness, and the test may have left its own cluster down.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = admin.DeleteTopic(ctx, topic)
	})
	awaitTopic(t, c, topic)
}

// awaitTopic waits until each of a cluster's brokers knows a topic, and its leaders answer.
func awaitTopic(t testing.TB, c *kafkarig.Cluster, topic string) {
	t.Helper()
	client := newClient(t, c)
	for _, b := range c.Brokers {
		eventually(t, func() error { return brokerKnows(t.Context(), client.Broker(int(b.ID)), topic) })
	}
	endOffsets(t, c, topic)
}

func brokerKnows(ctx context.Context, broker *kgo.Broker, topic string) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

// endOffsets returns the high watermark of each of a topic's partitions.
func endOffsets(t testing.TB, at endpoint, topic string, opts ...kgo.Opt) map[int32]int64 {
	t.Helper()
	return listOffsets(t, newAdmin(t, at, opts...).ListEndOffsets, topic)
}

func listOffsets(t testing.TB, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) map[int32]int64 {
	t.Helper()
	offsets := map[int32]int64{}
	eventually(t, func() error {
		listed, err := list(patiently(t), topic)
		if err == nil {
			err = listed.Error()
		}
		if err != nil {
			return fmt.Errorf("listing the offsets of %s: %w", topic, err)
		}
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return nil
	})
	return offsets
}

// produceValues writes values to a topic, spread over its partitions in turn.
func produceValues(t testing.TB, at endpoint, topic string, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	client := newClient(t, at, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	must(t, client.ProduceSync(patiently(t), records...).FirstErr())
}

// scanTopic calls visit for every record that a topic holds now, in order
// within each partition. It uses no group. With kgo.ReadCommitted it also
// waits for open transactions to end.
func scanTopic(t testing.TB, at endpoint, topic string, visit func(*kgo.Record), opts ...kgo.Opt) {
	t.Helper()
	admin := newAdmin(t, at, opts...)
	starts, ends := listOffsets(t, admin.ListStartOffsets, topic), listOffsets(t, admin.ListEndOffsets, topic)
	maps.DeleteFunc(ends, func(partition int32, end int64) bool { return starts[partition] == end })

	// A partition's last offset may be that of a transaction's marker.
	client := newClient(t, at, append([]kgo.Opt{kgo.ConsumeTopics(topic), kgo.KeepControlRecords()}, opts...)...)
	defer client.Close()
	for ctx := patiently(t); len(ends) > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("reading %s up to the offsets %v: %v", topic, ends, err)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			end := ends[r.Partition]
			if r.Offset < end && !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset >= end-1 {
				delete(ends, r.Partition)
			}
		})
	}
}

// readValues returns the values that a topic holds now, sorted.
func readValues(t testing.TB, at endpoint, topic string, opts ...kgo.Opt) []string {
	t.Helper()
	var values []string
	scanTopic(t, at, topic, func(r *kgo.Record) { values = append(values, string(r.Value)) }, opts...)
	slices.Sort(values)
	return values
}

// moveLeaders hands each partition of a topic to its next replica, and waits
// until that has happened. No broker stops, so it suits the shared clusters.
func moveLeaders(t testing.TB, c *kafkarig.Cluster, topic string) {
	t.Helper()
	admin, ctx := newAdmin(t, c), patiently(t)
	topics, err := admin.ListTopics(ctx, topic)
	must(t, err)
	must(t, topics.Error())

	var reassign kadm.AlterPartitionAssignmentsReq
	wanted := map[int32]int32{}
	for id, p := range topics[topic].Partitions {
		next := (slices.Index(p.Replicas, p.Leader) + 1) % len(p.Replicas)
		reassign.Assign(topic, id, slices.Concat(p.Replicas[next:], p.Replicas[:next]))
		wanted[id] = p.Replicas[next]
	}
	reassigned, err := admin.AlterPartitionAssignments(ctx, reassign)
	must(t, err)
	must(t, reassigned.Error())

	eventually(t, func() error {
		if _, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet()); err != nil {
			return err
		}
		now, err := admin.ListTopics(ctx, topic)
		if err != nil {
			return err
		}
		for id, want := range wanted {
			if got := now[topic].Partitions[id].Leader; got != want {
				return fmt.Errorf("%s-%d is led by broker %d, want %d", topic, id, got, want)
			}
		}
		return nil
	})
}
