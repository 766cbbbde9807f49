//go:build compat

package main

import (
	"context"
	"log"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

func (kafkaGo) module() string { return "github.com/segmentio/kafka-go" }

func (kafkaGo) create(seeds, topics []string) {
	req := new(kafka.CreateTopicsRequest)
	for _, topic := range topics {
		req.Topics = append(req.Topics, kafka.TopicConfig{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1})
	}
	client := kafka.Client{Addr: kafka.TCP(seeds...)}
	for _, err := range must(client.CreateTopics(context.Background(), req)).Errors {
		check(err)
	}
}

func (kafkaGo) list(seeds []string) (names []string) {
	client := kafka.Client{Addr: kafka.TCP(seeds...)}
	for _, topic := range must(client.Metadata(context.Background(), new(kafka.MetadataRequest))).Topics {
		names = append(names, topic.Name)
	}
	return names
}

func (kafkaGo) produce(seeds []string, records []record) {
	var batch []kafka.Message
	for _, r := range records {
		batch = append(batch, kafka.Message{Topic: r.topic, Partition: int(r.partition), Key: r.key, Value: r.value})
	}
	writer := kafka.Writer{
		Addr:         kafka.TCP(seeds...),
		RequiredAcks: kafka.RequireAll,
		Compression:  kafka.Gzip,
		BatchTimeout: 10 * time.Millisecond,
		Balancer:     kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.Partition }),
	}
	check(writer.WriteMessages(context.Background(), batch...))
}

func (kafkaGo) consume(ctx context.Context, seeds []string, group string, topics []string) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:        seeds,
		GroupID:        group,
		GroupTopics:    topics,
		MaxWait:        2 * time.Second,
		CommitInterval: 200 * time.Millisecond,
		ErrorLogger:    log.Default(),
	})
	for m, err := reader.ReadMessage(ctx); ctx.Err() == nil; m, err = reader.ReadMessage(ctx) {
		check(err)
		record{m.Topic, int32(m.Partition), m.Key, m.Value}.show(m.Offset)
	}
	check(reader.Close())
}
