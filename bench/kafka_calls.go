package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/translate"
)

// A caller is one client of real Kafka, with a name that no other sample uses.
type caller struct {
	*client
	ctx             context.Context
	bootstrap, name string
}

// A scenario prepares a caller, and returns the step to time.
type scenario func(caller) (step func() error, err error)

func kafkaCalls() []load {
	var loads []load
	add := func(name string, s scenario) {
		loads = append(loads, load{name: "kafka-call-" + name, table: realKafkaCalls, tool: s.run, warmUp: s.warmUp})
	}
	add("metadata", repeat(metadataVersion, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(filledTopic)}}}))
	add("commit", commits(filledTopic))
	add("commit-across", commits(filledTopic, awayTopic))
	add("heartbeat", heartbeats)
	add("heartbeat-848", kip848Heartbeats)
	add("join", joins)
	add("transaction", transactions)
	add("describe-configs", repeat(4, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: filledTopic}}}))
	add("create", creates)
	add("connect", connects)
	return loads
}

// warmUp has both brokers compile their code for the call. Only weaver uses the
// second, which would otherwise be colder than the first.
func (s scenario) warmUp(ctx context.Context, k *kafka, name string) error {
	for _, cluster := range []*kafkarig.Cluster{k.cluster, k.second} {
		if _, err := s.time(ctx, cluster.Bootstrap(), name, k.jvmWarmup/2); err != nil {
			return err
		}
	}
	return nil
}

func (s scenario) run(ctx context.Context, k *kafka, bootstrap, name string) (sample, error) {
	return s.time(ctx, bootstrap, name, k.duration)
}

// time runs the step for the duration twice, and measures the second.
func (s scenario) time(ctx context.Context, bootstrap, name string, duration time.Duration) (sample, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := dial(ctx, bootstrap, nil, load{})
	if err != nil {
		return sample{}, err
	}
	defer c.close()
	c.finishBy(time.Now().Add(2 * duration))
	step, err := s(caller{c, ctx, bootstrap, name})
	if err != nil {
		return sample{}, err
	}
	if _, err := timeSteps(ctx, duration, step); err != nil {
		return sample{}, err
	}
	return timeSteps(ctx, duration, step)
}

// ask fails if any item of the response has an error other than the one tolerated.
func ask[R kmsg.Response](c *client, version int16, request kmsg.Request, tolerated ...*kerr.Error) (response R, err error) {
	request.SetVersion(version)
	err = c.do(newCall(request, 0, func(got R) error {
		response = got
		for code := range translate.ErrorCodes(got) {
			if len(tolerated) == 0 || code != tolerated[0].Code {
				return kerr.ErrorForCode(code)
			}
		}
		return nil
	}))
	return response, err
}

func tell(c *client, version int16, request kmsg.Request) error {
	_, err := ask[kmsg.Response](c, version, request)
	return err
}

func repeat(version int16, request kmsg.Request) scenario {
	return func(c caller) (func() error, error) {
		return func() error { return tell(c.client, version, request) }, nil
	}
}

// join makes the caller the one member of a classic group.
func (c caller) join(topics ...string) (*kmsg.JoinGroupResponse, error) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: topics}
	request := &kmsg.JoinGroupRequest{
		Group: c.name, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 30_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	joined, err := ask[*kmsg.JoinGroupResponse](c.client, 7, request, kerr.MemberIDRequired)
	if err != nil {
		return nil, err
	}
	request.MemberID = joined.MemberID
	if joined, err = ask[*kmsg.JoinGroupResponse](c.client, 7, request); err != nil {
		return nil, err
	}
	return joined, tell(c.client, 4, &kmsg.SyncGroupRequest{Group: c.name, Generation: joined.Generation, MemberID: joined.MemberID})
}

func commits(topics ...string) scenario {
	return func(c caller) (func() error, error) {
		joined, err := c.join(topics...)
		if err != nil {
			return nil, err
		}
		request := &kmsg.OffsetCommitRequest{Group: c.name, Generation: joined.Generation, MemberID: joined.MemberID}
		for _, topic := range topics {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, LeaderEpoch: -1}}})
		}
		return repeat(8, request)(c)
	}
}

func heartbeats(c caller) (func() error, error) {
	joined, err := c.join(filledTopic, awayTopic)
	if err != nil {
		return nil, err
	}
	return repeat(4, &kmsg.HeartbeatRequest{Group: c.name, Generation: joined.Generation, MemberID: joined.MemberID})(c)
}

func joins(c caller) (func() error, error) {
	return func() error {
		joined, err := c.join(filledTopic, awayTopic)
		if err != nil {
			return err
		}
		return tell(c.client, 4, &kmsg.LeaveGroupRequest{Group: c.name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: joined.MemberID}}})
	}, nil
}

func kip848Heartbeats(c caller) (func() error, error) {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: c.name, MemberID: c.name, RebalanceTimeoutMillis: 30_000,
		SubscribedTopicNames: []string{filledTopic, awayTopic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	return func() error {
		response, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](c.client, 1, request)
		if err == nil {
			request = &kmsg.ConsumerGroupHeartbeatRequest{Group: c.name, MemberID: c.name, MemberEpoch: response.MemberEpoch, RebalanceTimeoutMillis: -1}
		}
		return err
	}, nil
}

func transactions(c caller) (func() error, error) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.bootstrap), kgo.TransactionalID(c.name), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(c.ctx, producer.Close)
	return func() error {
		return errors.Join(producer.BeginTransaction(),
			producer.ProduceSync(c.ctx, &kgo.Record{Topic: scratchTopic}).FirstErr(),
			producer.EndTransaction(c.ctx, kgo.TryCommit))
	}, nil
}

// creates only validates, as the broker's disk would take most of a real one's time.
func creates(c caller) (func() error, error) {
	topics := []kmsg.CreateTopicsRequestTopic{{Topic: c.name, NumPartitions: 1, ReplicationFactor: 1}}
	return repeat(7, &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: 30_000, ValidateOnly: true})(c)
}

func connects(c caller) (func() error, error) {
	return func() error {
		another, err := dial(c.ctx, c.bootstrap, nil, load{})
		if err == nil {
			another.close()
		}
		return err
	}, nil
}
