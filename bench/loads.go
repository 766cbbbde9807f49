package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// A load is one row of the benchmark.
type load struct {
	name  string
	table *table

	api         kmsg.Key
	connections int // each has one request in flight

	// The stub's topics. A Produce or Fetch frame holds every partition.
	topics, partitions, partitionBytes int

	renamed   bool // topics travel by name, and weaver renames them; otherwise by ID
	allTopics bool // Metadata asks for every topic, not for the first

	clientTLS, clusterTLS bool

	scale     scale
	listings  bool // another connection lists all topics meanwhile
	sasl      bool // weaver's listener wants a login
	operation operation

	tool   perfTool // set for the loads on real Kafka, which use nothing above
	warmUp func(ctx context.Context, k *kafka, name string) error
}

func (l load) frameBytes() int { return l.topics * l.partitions * l.partitionBytes }

func (l load) usesTLS() bool { return l.clientTLS || l.clusterTLS }

func allLoads() []load {
	var loads []load
	produceAndFetch := func(name string, l load) {
		l.connections = cmp.Or(l.connections, 16)
		l.topics = cmp.Or(l.topics, 1)
		l.partitions = cmp.Or(l.partitions, 1)
		l.api, l.name = kmsg.Produce, "produce-"+name
		loads = append(loads, l)
		l.api, l.name = kmsg.Fetch, "fetch-"+name
		loads = append(loads, l)
	}

	produceAndFetch("1k", load{table: smallFrames, partitionBytes: kib})
	for _, size := range []int{16, 64, 256} {
		produceAndFetch(fmt.Sprintf("%dk", size), load{table: largeFrames, partitionBytes: size * kib})
		produceAndFetch(fmt.Sprintf("%dk-renamed", size), load{table: largeFrames, partitionBytes: size * kib, renamed: true})
	}
	produceAndFetch("1m", load{table: largeFrames, partitionBytes: mib})
	for _, n := range []int{16, 200} {
		produceAndFetch(fmt.Sprintf("1m-%d-partitions", n), load{table: largeFrames, partitions: n, partitionBytes: mib / n})
		produceAndFetch(fmt.Sprintf("1m-%d-topics", n), load{table: largeFrames, topics: n, partitionBytes: mib / n})
	}
	produceAndFetch("50m", load{table: largeFrames, connections: 4, partitions: 50, partitionBytes: mib})

	produceAndFetch("1k-tls-client", load{table: smallFrames, partitionBytes: kib, clientTLS: true})
	produceAndFetch("1k-tls-cluster", load{table: smallFrames, partitionBytes: kib, clusterTLS: true})
	produceAndFetch("1m-tls-client", load{table: largeFrames, partitionBytes: mib, clientTLS: true})
	produceAndFetch("1m-tls-cluster", load{table: largeFrames, partitionBytes: mib, clusterTLS: true})

	produceAndFetch("latency", load{table: latency, connections: 1, partitionBytes: kib})

	beside := scale{clusters: 1, topics: 10_000}
	loads = append(loads,
		load{name: "produce-latency-during-listings", table: latency, api: kmsg.Produce, connections: 1, topics: 1, partitions: 1, partitionBytes: kib, scale: beside, listings: true},
		load{name: "produce-1k-50-clusters", table: smallFrames, api: kmsg.Produce, connections: 16, topics: 1, partitions: 1, partitionBytes: kib, scale: fullScale},
		load{name: "start-5-clusters-100-clients", table: start, api: kmsg.Produce, connections: 100, topics: 1, partitions: 1, partitionBytes: kib, scale: tenthScale},
		load{name: "start-50-clusters-1000-clients", table: start, api: kmsg.Produce, connections: 1000, topics: 1, partitions: 1, partitionBytes: kib, scale: fullScale},
		load{name: "metadata-named", table: metadata, api: kmsg.Metadata, connections: 1, topics: 10_000, partitions: 10},
		load{name: "metadata-all", table: metadata, api: kmsg.Metadata, connections: 1, topics: 10_000, partitions: 10, allTopics: true},
		load{name: "memory-idle", table: memory, api: kmsg.Produce, topics: 1, partitions: 1, partitionBytes: kib},
		load{name: "memory-5000-clients", table: memory, api: kmsg.Produce, connections: 5000, topics: 1, partitions: 1, partitionBytes: kib},
		load{name: "kafka-producer", table: realKafka, tool: producerPerf()},
		load{name: "kafka-producer-tuned", table: realKafka, tool: producerPerf("batch.size=262144", "linger.ms=20")},
		load{name: "kafka-consumer", table: realKafka, tool: consumerPerf},
	)
	return slices.Concat(loads, operations(), kafkaCalls())
}

// selectLoads returns the loads whose whole name matches want and does not match skip.
func selectLoads(want, skip string) ([]load, error) {
	wanted, err := regexp.Compile("^(?:" + want + ")$")
	if err != nil {
		return nil, fmt.Errorf("--loads: %w", err)
	}
	skipped, err := regexp.Compile("^(?:" + skip + ")$")
	if err != nil {
		return nil, fmt.Errorf("--skip: %w", err)
	}
	loads := slices.DeleteFunc(allLoads(), func(l load) bool {
		return !wanted.MatchString(l.name) || skipped.MatchString(l.name)
	})
	if len(loads) == 0 {
		return nil, fmt.Errorf("no load is left by --loads %q and --skip %q; they match whole names, which --list shows", want, skip)
	}
	return loads, nil
}
