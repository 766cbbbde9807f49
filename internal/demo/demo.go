// Package demo runs two in-memory Kafka clusters with sample records, and has a map that weaves them.
package demo

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Map is the demo's topic rules.
const Map = `
- {name: orders, cluster: london}
- {name: payments, cluster: tokyo, topic: payments-v2}
- {name: "ml.*", cluster: tokyo, topic: "features-*"}
- {name: "*", cluster: [london, tokyo], create: spread}
`

// Topic is one of the demo's topics.
type Topic struct {
	Name    string // as clients see it
	Cluster string
	Backend string // as its cluster knows it
	sample  string // a record, with a place for its number
}

// Topics are the topics that the demo starts with.
var Topics = []Topic{
	{"orders", "london", "orders", `{"order":%d,"item":"teapot"}`},
	{"shipments", "london", "shipments", `{"order":%d,"carrier":"rail"}`},
	{"payments", "tokyo", "payments-v2", `{"order":%d,"yen":4200}`},
	{"ml.clicks", "tokyo", "features-clicks", `{"visitor":%d,"page":"/teapots"}`},
}

const (
	partitions = 3
	samples    = 6
)

// Clusters are the running clusters. Both have the brokers 0, 1 and 2.
type Clusters struct {
	// Flags has each cluster as name=addresses.
	Flags   []string
	running []*kfake.Cluster
}

// Start starts the clusters on free loopback ports, and fills their topics.
func Start(ctx context.Context) (*Clusters, error) {
	clusters := &Clusters{}
	for _, name := range []string{"london", "tokyo"} {
		if err := clusters.add(ctx, name); err != nil {
			clusters.Close()
			return nil, fmt.Errorf("starting the demo cluster %s: %w", name, err)
		}
	}
	return clusters, nil
}

func (c *Clusters) add(ctx context.Context, name string) error {
	opts := []kfake.Opt{kfake.ClusterID(name), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(partitions)}
	var records []*kgo.Record
	for _, topic := range Topics {
		if topic.Cluster != name {
			continue
		}
		opts = append(opts, kfake.SeedTopics(partitions, topic.Backend))
		for i := range samples {
			records = append(records, &kgo.Record{Topic: topic.Backend, Partition: int32(i % partitions), Value: fmt.Appendf(nil, topic.sample, i+1)})
		}
	}
	cluster, err := kfake.NewCluster(opts...)
	if err != nil {
		return err
	}
	c.running = append(c.running, cluster)
	c.Flags = append(c.Flags, name+"="+strings.Join(cluster.ListenAddrs(), ","))

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// Close stops the clusters, and their records are gone.
func (c *Clusters) Close() {
	for _, cluster := range c.running {
		cluster.Close()
	}
}
