package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataVersion   = 12
	lastVersionByName = 12 // of both Produce and Fetch
	produceByID       = 13
	fetchByID         = 17
)

// A topicRef is a topic as a frame shows it: by name or by ID, never both.
type topicRef struct {
	name string
	id   [16]byte
}

// A layout is what Metadata said.
type layout struct {
	leader string              // host:port
	ids    map[string][16]byte // by topic name
}

// metadataCall asks for the named topics, or for all, and expects exactly the named ones.
func metadataCall(l load, names []string, found *layout) *call {
	request := kmsg.NewPtrMetadataRequest()
	request.Version = metadataVersion
	if !l.allTopics {
		for i := range names {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &names[i]})
		}
	}
	return newCall(request, 0, func(response *kmsg.MetadataResponse) error {
		if len(response.Brokers) == 0 {
			return errors.New("got no brokers")
		}
		broker := response.Brokers[0] // the load's cluster has the lowest ID
		found.leader = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		found.ids = make(map[string][16]byte, len(names))
		for _, t := range response.Topics {
			name := orEmpty(t.Topic)
			if err := cmp.Or(kerr.ErrorForCode(t.ErrorCode), sameCount("partitions", len(t.Partitions), l.partitions)); err != nil {
				return fmt.Errorf("topic %q: %w", name, err)
			}
			for i := range t.Partitions {
				if p := &t.Partitions[i]; p.ErrorCode != 0 || p.Leader != broker.NodeID {
					return fmt.Errorf("topic %q has a partition with error code %d and leader %d", name, p.ErrorCode, p.Leader)
				}
			}
			found.ids[name] = t.TopicID
		}
		for _, name := range names {
			if found.ids[name] == [16]byte{} {
				return fmt.Errorf("topic %q or its ID is missing", name)
			}
		}
		return sameCount("topics", len(response.Topics), len(names))
	})
}

func produceCall(l load, topics []topicRef, batch []byte) *call {
	request := &kmsg.ProduceRequest{Version: produceByID, Acks: -1, TimeoutMillis: 30_000}
	if l.renamed {
		request.Version = lastVersionByName
	}
	for _, topic := range topics {
		t := kmsg.ProduceRequestTopic{Topic: topic.name, TopicID: topic.id}
		for i := range int32(l.partitions) {
			t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batch})
		}
		request.Topics = append(request.Topics, t)
	}
	return newCall(request, l.frameBytes()+64*kib, func(response *kmsg.ProduceResponse) error {
		var got []outcome
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				got = append(got, outcome{topicRef{t.Topic, t.TopicID}, p.Partition, p.ErrorCode, nil})
			}
		}
		return checkOutcomes(got, topics, l.partitions, nil)
	})
}

func fetchCall(l load, topics []topicRef, batch []byte) *call {
	request := kmsg.NewPtrFetchRequest()
	request.Version = fetchByID
	if l.renamed {
		request.Version = lastVersionByName
	}
	request.ReplicaID, request.SessionEpoch = -1, -1
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = 500, 1, maxFrameBytes
	for _, topic := range topics {
		t := kmsg.FetchRequestTopic{Topic: topic.name, TopicID: topic.id}
		for i := range int32(l.partitions) {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.PartitionMaxBytes = i, int32(len(batch))
			t.Partitions = append(t.Partitions, p)
		}
		request.Topics = append(request.Topics, t)
	}
	return newCall(request, 0, func(response *kmsg.FetchResponse) error {
		var got []outcome
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				got = append(got, outcome{topicRef{t.Topic, t.TopicID}, p.Partition, p.ErrorCode, p.RecordBatches})
			}
		}
		return cmp.Or(kerr.ErrorForCode(response.ErrorCode), checkOutcomes(got, topics, l.partitions, batch))
	})
}

// An outcome is one partition of a Produce or Fetch response.
type outcome struct {
	topic     topicRef
	partition int32
	errorCode int16
	records   []byte
}

// checkOutcomes wants every partition that was asked for, in order, with no error and these records.
func checkOutcomes(got []outcome, topics []topicRef, partitions int, records []byte) error {
	if err := sameCount("partitions", len(got), len(topics)*partitions); err != nil {
		return err
	}
	for i, o := range got {
		topic, partition := topics[i/partitions], int32(i%partitions)
		switch {
		case o.errorCode != 0:
			return fmt.Errorf("partition %d: %w", o.partition, kerr.ErrorForCode(o.errorCode))
		case o.topic != topic || o.partition != partition:
			return fmt.Errorf("got topic %v partition %d, want topic %v partition %d", o.topic, o.partition, topic, partition)
		case !bytes.Equal(o.records, records):
			return fmt.Errorf("partition %d: got %d record bytes that are not the %d stored", o.partition, len(o.records), len(records))
		}
	}
	return nil
}

func sameCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("got %d %s, want %d", got, what, want)
	}
	return nil
}
