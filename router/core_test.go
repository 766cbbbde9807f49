package router_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const coreMap = `
topics:
  - {name: orders, cluster: london}
  - {name: payments, cluster: tokyo, topic: backend-payments}
  - {name: audit, cluster: tokyo, allow: [read]}
  - {name: "hidden-*", cluster: [london, tokyo], allow: []}
  - {name: "first-*", cluster: [london, tokyo], collisions: first}
  - {name: "*", cluster: [london, tokyo]}
`

// core is two clusters with the same broker IDs, woven by coreMap.
type core struct {
	*testcluster.Weaver
	london, tokyo *testcluster.Cluster
}

func newCore(t *testing.T, opts ...kfake.Opt) core {
	t.Helper()
	t.Parallel()
	c := core{
		london: testcluster.New(t, "london", append(opts, kfake.SeedTopics(3, "orders", "twin", "first-twin"))...),
		tokyo:  testcluster.New(t, "tokyo", append(opts, kfake.SeedTopics(3, "backend-payments", "audit", "hidden-keys", "twin", "first-twin", "only-tokyo"))...),
	}
	c.Weaver = testcluster.Weave(t, coreMap, c.london, c.tokyo)
	return c
}

// atTokyo connects to the broker that leads partition 0 of each of tokyo's topics.
func (c core) atTokyo(t *testing.T) *testcluster.Conn {
	t.Helper()
	for _, topic := range []string{"backend-payments", "audit", "hidden-keys", "twin", "first-twin", "only-tokyo"} {
		if err := c.tokyo.MoveTopicPartition(topic, 0, 1); err != nil {
			t.Fatal(err)
		}
	}
	return c.Dial(t, 102)
}

// named is a topic by both its name and its ID, for requests of any version.
type named struct {
	name string
	id   translate.TopicID
}

func (c core) named(name string, on *testcluster.Cluster, topic string) named {
	return named{name, c.IDs(on).TopicToVirtual(on.TopicInfo(topic).TopicID)}
}

func (c core) payments() named { return c.named("payments", c.tokyo, "backend-payments") }

func oneRecordBatch(value []byte) []byte {
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func coreProduce(value []byte, topics ...named) *kmsg.ProduceRequest {
	req := kmsg.NewPtrProduceRequest()
	req.Acks = -1
	for _, topic := range topics {
		partitions := []kmsg.ProduceRequestTopicPartition{{Records: oneRecordBatch(value)}}
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: topic.name, TopicID: topic.id, Partitions: partitions})
	}
	return req
}

func coreFetch(topics ...named) *kmsg.FetchRequest {
	req, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: topic.name, TopicID: topic.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}})
	}
	return req
}

func coreMetadata(names ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func coreErrorName(code int16) string {
	if code == 0 {
		return "none"
	}
	return kerr.TypedErrorForCode(code).Message
}
