package testwall

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// Principal is the only one whose ACLs a sweep tries to create and delete.
const Principal = "User:testwall"

const filler = "testwall"

// common is what any request's fields get, unless its form says otherwise.
func (s *sweep) common() Values {
	vs := Values{
		"TopicID": s.TopicID, "Partitions": 0,
		"ProducerID": s.producerID, "ProducerEpoch": s.producerEpoch, "TransactionTimeoutMillis": 10_000,
		"TimeoutMillis": 5000, "SessionTimeoutMillis": 6000, "RebalanceTimeoutMillis": 1000,
		"MaxBytes": 1 << 20, "PartitionMaxBytes": 1 << 20, "MaxRecords": 10, "BatchSize": 10, "MaxNumOffsets": 1, "ResponsePartitionLimit": 2000,
		"Acks": -1, "Records": recordBatch(), "Timestamp": -1, "ReplicaID": -1, "Generation": -1, "MemberID": "",
		"Offset": 1, "Count": 7, "NumPartitions": 1, "ReplicationFactor": -1, "AcknowledgeTypes": 1, "Commit": true,
		"AllowAutoTopicCreation": true, "IncludeTopicAuthorizedOperations": true, "IncludeAuthorizedOperations": true,
		"IncludeSynonyms": true, "IncludeTopologyDescription": true,
		"Name": "retention.ms", "Key": "retention.ms", "Value": "1234567", "ProtocolType": "consumer",
		"Principal": Principal, "Host": "*", "Operation": kmsg.ACLOperationRead, "PermissionType": kmsg.ACLPermissionTypeAllow,
		"ResourcePatternType": kmsg.ACLResourcePatternTypeLiteral, "ClientSoftwareVersion": "1",
	}
	for _, topic := range []string{"Topic", "TopicNames", "SubscribedTopicNames", "SourceTopics", "SinkTopic"} {
		vs[topic] = s.Topic
	}
	for _, group := range []string{"Group", "Groups", "GroupID", "GroupIDs"} {
		vs[group] = s.Group
	}
	vs["TransactionalID"], vs["TransactionalIDs"] = s.Transaction, s.Transaction
	for _, text := range []string{"ClientSoftwareName", "SubtopologyID", "ProcessID"} {
		vs[text] = filler
	}
	for _, unset := range []string{
		"TransactionID", "ClusterID", "ReplicaState", "ReplicaDirectoryID", "Rack", "RackID", "InstanceID", "Reason", "Metadata", "Protocol",
		"ForgottenTopics", "ForgottenTopicsData", "Cursor", "ReplicaAssignment", "Assignment", "ConfigNames",
		"StatesFilter", "StateFilters", "TypesFilter", "TransactionalIDPattern", "SubscribedTopicRegex", "ServerAssignor",
		"SourceTopicRegex", "StateChangelogTopics", "RepartitionSinkTopics", "RepartitionSourceTopics", "CopartitionGroups",
		"UserEndpoint", "ClientTags", "TaskOffsets", "TaskEndOffsets", "Stores", "Successors", "Components",
	} {
		vs[unset] = nil
	}
	return vs
}

// forms returns the ways in which one API can name things, as changes to common.
func (s *sweep) forms(key kmsg.Key) []Values {
	const topicConfig, groupConfig = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeGroupConfig
	none := emptyList{}
	switch key {
	case kmsg.Produce:
		return []Values{{}, {"TransactionID": s.Transaction}}
	case kmsg.Fetch:
		return []Values{{}, {"ForgottenTopics": true}}
	case kmsg.FindCoordinator:
		return []Values{
			{"CoordinatorKey": s.Group, "CoordinatorKeys": s.Group},
			{"CoordinatorKey": s.Transaction, "CoordinatorKeys": s.Transaction, "CoordinatorType": 1},
		}
	case kmsg.OffsetFetch:
		return []Values{{"MemberID": nil}}
	case kmsg.InitProducerID:
		return []Values{{"ProducerID": -1, "ProducerEpoch": -1}}
	case kmsg.DescribeTopicPartitions:
		return []Values{{}, {"Cursor": true}}
	case kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs:
		return []Values{
			{"ResourceType": topicConfig, "ResourceName": s.Topic},
			{"ResourceType": groupConfig, "ResourceName": s.Group, "Name": "share.auto.offset.reset", "Value": "earliest"},
			{"ResourceType": groupConfig, "ResourceName": s.Group, "Name": "errors.deadletterqueue.topic.name", "Value": s.Topic},
		}
	case kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs:
		return s.aclForms()
	case kmsg.AlterReplicaLogDirs:
		return []Values{{"Dir": "/" + filler}}
	case kmsg.AlterPartitionAssignments:
		return []Values{{"Replicas": 1}, {"Replicas": 2}, {}} // broker 0 of two clusters, and a cancellation
	case kmsg.AlterClientQuotas:
		return []Values{{"Type": "client-id", "Name": filler, "Key": "producer_byte_rate", "Value": 1e9, "ValidateOnly": true}}
	case kmsg.JoinGroup:
		return []Values{s.joining(Values{"MemberID": ""})}
	case kmsg.ConsumerGroupHeartbeat:
		return []Values{s.joining(Values{"Topics": none}), s.joining(Values{"Topics": none, "SubscribedTopicNames": none, "SubscribedTopicRegex": s.Topic + ".*"}), s.joining(Values{})}
	case kmsg.ShareGroupHeartbeat:
		return []Values{s.joining(Values{})}
	case kmsg.ShareFetch:
		return []Values{s.joining(Values{"AcknowledgementBatches": nil}), s.joining(Values{"AcknowledgementBatches": nil, "ForgottenTopicsData": true})}
	case kmsg.ShareAcknowledge:
		return []Values{s.joining(Values{"ShareSessionEpoch": 1})}
	case kmsg.StreamsGroupHeartbeat:
		idle := Values{"ActiveTasks": none, "StandbyTasks": none, "WarmupTasks": none}
		return []Values{s.joining(idle), s.joining(idle.with(Values{"SourceTopics": nil, "StateChangelogTopics": true, "NumPartitions": 0}))}
	}
	return []Values{{}}
}

func (s *sweep) aclForms() []Values {
	const topic = kmsg.ACLResourceTypeTopic
	return []Values{
		{"ResourceType": topic, "ResourceName": s.Topic},
		{"ResourceType": topic, "ResourceName": s.Topic[:len(s.Topic)/2], "ResourcePatternType": kmsg.ACLResourcePatternTypePrefixed},
		{"ResourceType": topic, "ResourceName": s.Topic, "ResourcePatternType": kmsg.ACLResourcePatternTypeMatch},
		{"ResourceType": topic, "ResourceName": "*"},
		{"ResourceType": kmsg.ACLResourceTypeAny, "ResourceName": s.Topic},
		{"ResourceType": kmsg.ACLResourceTypeAny, "ResourceName": nil, "ResourcePatternType": kmsg.ACLResourcePatternTypeAny},
		{"ResourceType": kmsg.ACLResourceTypeGroup, "ResourceName": s.Group},
		{"ResourceType": kmsg.ACLResourceTypeTransactionalId, "ResourceName": s.Transaction},
	}
}

// joining is form for a new member.
func (s *sweep) joining(form Values) Values {
	member := Values{"MemberID": rand.Text()[:21] + "A"} // a UUID in base 64
	if s.joins++; s.OwnGroups != "" {
		group := fmt.Sprintf("%s-%d", s.OwnGroups, s.joins)
		member["Group"], member["GroupID"] = group, group
	}
	return member.with(form)
}

func (vs Values) with(changes Values) Values {
	merged := maps.Clone(vs)
	maps.Copy(merged, changes)
	return merged
}

// requests builds each form of one version of an API, once.
func (s *sweep) requests(key kmsg.Key, version int16) []kmsg.Request {
	s.t.Helper()
	topics := []Values{{}}
	if s.Topic == "" && s.TopicID == (translate.TopicID{}) {
		topics = []Values{{"Topics": nil, "TopicNames": nil}, {"Topics": emptyList{}, "TopicNames": emptyList{}}}
	} else if s.Topic == "" {
		topics = []Values{{"Topic": nil}}
	}
	var requests []kmsg.Request
	seen := map[string]bool{}
	for _, topic := range topics {
		for _, form := range s.forms(key) {
			req := key.Request()
			if err := s.common().with(topic).with(form).Fill(req); err != nil {
				s.t.Fatal(err)
			}
			req.SetVersion(version)
			if encoded := string(req.AppendTo(nil)); !seen[encoded] {
				requests, seen[encoded] = append(requests, req), true
			}
		}
	}
	return requests
}

// heartbeat follows a join, and changes nothing but the epoch.
func heartbeat(join kmsg.Request, epoch int32) kmsg.Request {
	next := kmsg.RequestForKey(join.Key())
	next.SetVersion(join.GetVersion())
	from, to := reflect.ValueOf(join).Elem(), reflect.ValueOf(next).Elem()
	for _, name := range []string{"Group", "GroupID", "MemberID"} {
		if field := from.FieldByName(name); field.IsValid() {
			to.FieldByName(name).Set(field)
		}
	}
	to.FieldByName("MemberEpoch").SetInt(int64(epoch))
	return next
}

// recordBatch is a valid batch of one record.
func recordBatch() []byte {
	const lengthAt, leaderEpochAt, crcAt, attributesAt = 8, 12, 17, 21
	record := kmsg.Record{Value: []byte(filler)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-leaderEpochAt))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
