package catalog

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// These versions are the first that take a topic's ID, so a topic that was made anew is noticed.
	fetchVersion   = 13
	produceVersion = 13

	listOffsetsVersion = 7
	// logStart is ListOffsets' word for the earliest offset.
	logStart = -2

	fetchBytes = 4 << 20
	// batchRecords of the longest names stay below a broker's default limit of 1 MiB.
	batchRecords = 1000
)

// record is an entry in the log. A nil value withdraws the entry with that key.
type record struct {
	key   string
	value []byte
}

func (c *Catalog) askLeader(at *position, req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeoutCause(c.life, callPatience, errSlow)
	defer cancel()
	return c.Cluster.Default.At(ctx, at.leader, new(clientID), req)
}

// firstOffset returns logStart with an error.
func (c *Catalog) firstOffset(at *position) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = logStart
	answer, err := c.askLeader(at, &kmsg.ListOffsetsRequest{
		Version: listOffsetsVersion, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: c.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}},
	})
	if err != nil {
		return logStart, err
	}
	topics := answer.(*kmsg.ListOffsetsResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return logStart, errMalformed
	}
	if err := kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode); err != nil {
		return logStart, err
	}
	return topics[0].Partitions[0].Offset, nil
}

// fetch returns the records from at's offset up to next, and the log's end.
func (c *Catalog) fetch(at *position) (records []record, next, end int64, err error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = at.offset, fetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.MaxBytes = fetchVersion, -1, fetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: c.Topic, TopicID: at.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	answer, err := c.askLeader(at, req)
	if err != nil {
		return nil, 0, 0, err
	}
	resp := answer.(*kmsg.FetchResponse)
	if resp.ErrorCode != 0 {
		return nil, 0, 0, kerr.ErrorForCode(resp.ErrorCode)
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, 0, 0, errMalformed
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: at.offset}, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	for _, r := range fetched.Records {
		records = append(records, record{string(r.Key), r.Value})
	}
	return records, next, fetched.HighWatermark, fetched.Err
}

// produce appends the records in order, and returns the offset after the last.
// It never repeats a request, which could move an entry to a later place.
func (c *Catalog) produce(ctx context.Context, records []record) (end int64, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, errSlow)
	defer cancel()
	leader, id, err := c.locate(ctx)
	if err != nil {
		return 0, err
	}
	for batch := range slices.Chunk(records, batchRecords) {
		req := kmsg.NewPtrProduceRequest()
		req.Version, req.Acks, req.TimeoutMillis = produceVersion, -1, int32(callPatience.Milliseconds())
		req.Topics = []kmsg.ProduceRequestTopic{{Topic: c.Topic, TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: encodeBatch(batch)}}}}
		answer, err := c.Cluster.Default.At(ctx, leader, new(clientID), req)
		if err != nil {
			return 0, err
		}
		topics := answer.(*kmsg.ProduceResponse).Topics
		if len(topics) != 1 || len(topics[0].Partitions) != 1 {
			return 0, errMalformed
		}
		if err := kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode); err != nil {
			return 0, err
		}
		end = topics[0].Partitions[0].BaseOffset + int64(len(batch))
	}
	return end, nil
}

func encodeBatch(records []record) []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		encoded := kmsg.Record{OffsetDelta: int32(i), Key: []byte(r.key), Value: r.value}
		encoded.Length = int32(len(encoded.AppendTo(nil)) - 1) // a length of zero took one byte
		batch.Records = encoded.AppendTo(batch.Records)
	}
	// The length and the checksum each cover what follows them.
	const lengthAt, checksumAt, fieldBytes = 8, 17, 4
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthAt-fieldBytes))
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[checksumAt+fieldBytes:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}
