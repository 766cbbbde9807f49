//go:build compat

package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

type ibmSarama struct{}

func (ibmSarama) module() string { return "github.com/IBM/sarama" }

func (ibmSarama) create(seeds, topics []string) {
	admin := must(sarama.NewClusterAdmin(seeds, sarama.NewConfig()))
	for _, topic := range topics {
		check(admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
	}
}

func (ibmSarama) list(seeds []string) []string {
	return slices.Collect(maps.Keys(must(must(sarama.NewClusterAdmin(seeds, sarama.NewConfig())).ListTopics())))
}

func (ibmSarama) produce(seeds []string, records []record) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Compression = sarama.CompressionGZIP
	config.Producer.Partitioner = sarama.NewManualPartitioner
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		batch = append(batch, &sarama.ProducerMessage{Topic: r.topic, Partition: r.partition, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value)})
	}
	check(must(sarama.NewSyncProducer(seeds, config)).SendMessages(batch))
}

func (s ibmSarama) consume(ctx context.Context, seeds []string, group string, topics []string) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 200 * time.Millisecond
	member := must(sarama.NewConsumerGroup(seeds, group, config))
	for ctx.Err() == nil {
		check(member.Consume(ctx, topics, s))
	}
	check(member.Close())
}

func (ibmSarama) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (ibmSarama) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (ibmSarama) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		record{m.Topic, m.Partition, m.Key, m.Value}.show(m.Offset)
		session.MarkMessage(m, "")
	}
	return nil
}
