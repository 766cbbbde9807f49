//go:build compat

package main

import (
	"context"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

func (franzGo) module() string { return "github.com/twmb/franz-go" }

func (franzGo) client(seeds []string, opts ...kgo.Opt) *kgo.Client {
	logger := kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)
	return must(kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...), kgo.WithLogger(logger))...))
}

func (f franzGo) create(seeds, topics []string) {
	check(must(kadm.NewClient(f.client(seeds)).CreateTopics(context.Background(), partitions, 1, nil, topics...)).Error())
}

func (f franzGo) list(seeds []string) []string {
	return must(kadm.NewClient(f.client(seeds)).ListTopics(context.Background())).Names()
}

func (f franzGo) produce(seeds []string, records []record) {
	var batch []*kgo.Record
	for _, r := range records {
		batch = append(batch, &kgo.Record{Topic: r.topic, Partition: r.partition, Key: r.key, Value: r.value})
	}
	client := f.client(seeds, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.GzipCompression()))
	check(client.ProduceSync(context.Background(), batch...).FirstErr())
}

func (f franzGo) consume(ctx context.Context, seeds []string, group string, topics []string) {
	opts := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(500 * time.Millisecond)}
	if os.Getenv("GROUP_PROTOCOL") == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client := f.client(seeds, opts...)
	defer client.Close()
	for fetches := client.PollFetches(ctx); ctx.Err() == nil; fetches = client.PollFetches(ctx) {
		check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { record{r.Topic, r.Partition, r.Key, r.Value}.show(r.Offset) })
		check(client.CommitUncommittedOffsets(context.Background()))
	}
}
