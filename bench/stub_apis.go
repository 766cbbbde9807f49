package main

import (
	"bytes"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func stubVersions() kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata, kmsg.ApiVersions} {
		response.ApiKeys = append(response.ApiKeys,
			kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: key.Request().MaxVersion()})
	}
	return response
}

// find looks a topic up by its ID or, without one, by its name, and returns an error code.
func (s *stub) find(name string, id [16]byte) (*stubTopic, int16) {
	topic, missing := s.byID[id], kerr.UnknownTopicID
	if id == [16]byte{} {
		topic, missing = s.byName[name], kerr.UnknownTopicOrPartition
	}
	if topic == nil {
		return nil, missing.Code
	}
	return topic, 0
}

func (s *stub) partitionError(name string, id [16]byte, partition int32) int16 {
	if partition < 0 || int(partition) >= s.load.partitions {
		return kerr.UnknownTopicOrPartition.Code
	}
	_, code := s.find(name, id)
	return code
}

func (s *stub) metadata(request *kmsg.MetadataRequest) kmsg.Response {
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID = kmsg.StringPtr("stub")
	response.ControllerID = stubBrokerID
	port := s.listener.Addr().(*net.TCPAddr).Port
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: stubBrokerID, Host: loopback, Port: int32(port)}}

	replicas := []int32{stubBrokerID}
	partitions := make([]kmsg.MetadataResponseTopicPartition, s.load.partitions)
	for i := range partitions {
		partitions[i] = kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: stubBrokerID, Replicas: replicas, ISR: replicas}
	}
	describe := func(topic *stubTopic) {
		t := kmsg.NewMetadataResponseTopic()
		t.Topic, t.TopicID, t.Partitions = &topic.name, topic.id, partitions
		response.Topics = append(response.Topics, t)
	}

	if request.Topics == nil {
		for _, topic := range s.topics {
			describe(topic)
		}
	}
	for _, asked := range request.Topics {
		topic, code := s.find(orEmpty(asked.Topic), asked.TopicID)
		if topic != nil {
			describe(topic)
			continue
		}
		t := kmsg.NewMetadataResponseTopic()
		t.Topic, t.TopicID, t.ErrorCode = asked.Topic, asked.TopicID, code
		response.Topics = append(response.Topics, t)
	}
	return response
}

func (s *stub) produce(request *kmsg.ProduceRequest) kmsg.Response {
	response := kmsg.NewPtrProduceResponse()
	for _, topic := range request.Topics {
		t := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			p := kmsg.NewProduceResponseTopicPartition()
			p.Partition = partition.Partition
			p.ErrorCode = s.partitionError(topic.Topic, topic.TopicID, p.Partition)
			if p.ErrorCode == 0 && !bytes.Equal(partition.Records, s.batch) {
				p.ErrorCode = kerr.CorruptMessage.Code
			}
			t.Partitions = append(t.Partitions, p)
		}
		response.Topics = append(response.Topics, t)
	}
	return response
}

func (s *stub) fetch(request *kmsg.FetchRequest) kmsg.Response {
	response := kmsg.NewPtrFetchResponse()
	for _, topic := range request.Topics {
		t := kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			p := kmsg.NewFetchResponseTopicPartition()
			p.Partition = partition.Partition
			p.ErrorCode = s.partitionError(topic.Topic, topic.TopicID, p.Partition)
			if p.ErrorCode == 0 {
				p.HighWatermark, p.LastStableOffset, p.LogStartOffset = 1, 1, 0
				p.RecordBatches = s.batch
			}
			t.Partitions = append(t.Partitions, p)
		}
		response.Topics = append(response.Topics, t)
	}
	return response
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
