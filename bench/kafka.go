package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

const (
	// relayedListener advertises the proxy's port, so clients stay on a byte relay.
	relayedListener = "RELAYED"
	filledTopic     = "filled"
	scratchTopic    = "scratch"
	// awayTopic is on both clusters. weaver takes the second's, and the other contenders the first's.
	awayTopic       = "away"
	kafkaPartitions = 6
)

// kafka is a real cluster of one broker, and a second for weaver's calls across clusters.
type kafka struct {
	options
	cluster, second *kafkarig.Cluster
	admin           *kadm.Client
	samples         int // so far, to give each its own topic or group
}

func startKafka(ctx context.Context, dir string, proxyPort int, o options) (*kafka, error) {
	dir, err := os.MkdirTemp(dir, "") // an earlier start may have failed
	if err != nil {
		return nil, err
	}
	cluster, err := kafkarig.StartCluster(ctx, dir, kafkarig.Options{
		Name: "kafka", JVM: fullJIT,
		Listeners: []kafkarig.Listener{{Name: relayedListener}},
		Properties: map[string]string{
			// Kafka replaces port 0 with the one that it listens on.
			"advertised.listeners":        "PLAINTEXT://" + testport.Addr(0) + "," + relayedListener + "://" + testport.Addr(proxyPort),
			"log.segment.delete.delay.ms": "0",
		},
	})
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Seeds()...))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	k := &kafka{cluster: cluster, admin: kadm.NewClient(client), options: o}
	k.second, err = kafkarig.StartCluster(ctx, dir, kafkarig.Options{Name: "second", JVM: fullJIT})
	if err == nil {
		err = errors.Join(prepare(ctx, k.cluster), prepare(ctx, k.second, filledTopic))
	}
	if err != nil {
		k.close()
		return nil, err
	}
	// This also warms the broker up.
	if _, err := k.fill(ctx, cluster.Bootstrap(), filledTopic, nil); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// prepare makes the topics for calls, and has the cluster load its group coordinator.
func prepare(ctx context.Context, cluster *kafkarig.Cluster, more ...string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Seeds()...))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	created, err := admin.CreateTopics(ctx, 1, 1, nil, append(more, awayTopic, scratchTopic)...)
	return errors.Join(err, created.Error(), await(ctx, "groups have a coordinator", func() bool {
		_, err := admin.FetchOffsets(ctx, "any")
		return err == nil
	}))
}

func (k *kafka) close() {
	if k == nil {
		return
	}
	k.admin.Close()
	k.cluster.Close()
	if k.second != nil {
		k.second.Close()
	}
}

func (b *bench) sampleKafka(ctx context.Context, l load, c contender) (sample, error) {
	r := b.route(l, b.kafka.cluster.Bootstrap())
	r.others = []string{b.kafka.second.Bootstrap()}
	proxy, bootstrap, err := b.start(ctx, c, r)
	if err != nil {
		return sample{}, err
	}
	bypassed, err := isBypassed(ctx, bootstrap, r.upstream)
	if err != nil {
		return sample{}, proxy.stop(err)
	}
	if bypassed {
		_ = proxy.stop(nil)
		r.upstream = b.kafka.cluster.SeedsOf(relayedListener)[0]
		if proxy, _, err = b.start(ctx, c, r); err != nil {
			return sample{}, err
		}
	}
	b.kafka.samples++
	name := "sample-" + strconv.Itoa(b.kafka.samples)
	s, err := proxy.during(func() (sample, error) { return l.tool(ctx, b.kafka, bootstrap, name) })
	return s, proxy.stop(err)
}

// isBypassed reports whether a proxy tells clients the broker's own address, as a byte relay does.
func isBypassed(ctx context.Context, bootstrap, upstream string) (bool, error) {
	c, err := dial(ctx, bootstrap, nil, load{})
	if err != nil {
		return false, err
	}
	defer c.close()
	var found layout
	err = c.do(metadataCall(load{partitions: kafkaPartitions}, []string{filledTopic}, &found))
	return bootstrap != upstream && found.leader == upstream, err
}

// fill produces to a new topic, and then asks the broker whether it holds every record.
func (k *kafka) fill(ctx context.Context, bootstrap, topic string, properties []string) (sample, error) {
	if _, err := k.admin.CreateTopic(ctx, kafkaPartitions, 1, nil, topic); err != nil {
		return sample{}, err
	}
	s, err := runProducerPerf(ctx, bootstrap, topic, k.records, properties)
	if err != nil {
		return sample{}, err
	}
	ends, err := k.admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return sample{}, fmt.Errorf("counting the records of %s: %w", topic, err)
	}
	stored := 0
	ends.Each(func(end kadm.ListedOffset) { stored += int(end.Offset) })
	return s, sameCount("records on the broker", stored, k.records)
}
