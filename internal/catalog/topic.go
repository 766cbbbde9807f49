package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

const (
	clientID     = "weaver-catalog"
	callPatience = 10 * time.Second
	maxReplicas  = 3

	cleanupPolicy = "cleanup.policy"
	compact       = "compact"
)

var (
	errNoTopic   = fmt.Errorf("the topic does not exist: %w", kerr.UnknownTopicOrPartition)
	errMalformed = errors.New("the broker's answer is not about the topic")
)

// open finds the topic's leader. Only a follower that has never read the topic
// creates it: for one that has, an empty catalogue would erase every name.
func (c *Catalog) open(at *position) error {
	ctx, cancel := context.WithTimeout(c.life, callPatience)
	defer cancel()
	leader, id, err := c.locate(ctx)
	if errors.Is(err, errNoTopic) && c.ReadOnly {
		return errors.New("the topic does not exist yet; weaver serve creates it, and so does weaver catalog put")
	}
	if errors.Is(err, errNoTopic) && at.endAt.IsZero() {
		if err := c.create(ctx); err != nil {
			return fmt.Errorf("cannot create the topic: %w", err)
		}
		leader, id, err = c.locate(ctx)
	}
	if err != nil {
		return err
	}
	if id != at.topicID || at.endAt.IsZero() && at.partial == nil {
		if err := c.checkCompaction(ctx); err != nil {
			return err
		}
		at.rewind()
	}
	at.leader, at.topicID = leader, id
	return nil
}

func (c *Catalog) locate(ctx context.Context) (leader string, id translate.TopicID, err error) {
	req := backend.NewMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.Topic}}
	resp, err := c.Cluster.Default.Metadata(ctx, new(clientID), req)
	if err != nil {
		return "", id, err
	}
	for _, topic := range resp.Topics {
		switch {
		case topic.Topic == nil || *topic.Topic != c.Topic:
			continue
		case topic.ErrorCode == kerr.UnknownTopicOrPartition.Code:
			return "", id, errNoTopic
		case topic.ErrorCode != 0:
			return "", id, kerr.ErrorForCode(topic.ErrorCode)
		case topic.Partitions.Len() != 1:
			return "", id, fmt.Errorf("the topic has %d partitions, and must have one; name another under catalog", topic.Partitions.Len())
		}
		broker := translate.BrokerID(topic.Partitions.Decode()[0].Leader)
		if broker < 0 {
			return "", id, kerr.LeaderNotAvailable
		}
		leader, err = c.Cluster.Address(broker)
		return leader, topic.TopicID, err
	}
	return "", id, errNoTopic
}

func (c *Catalog) create(ctx context.Context) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version, req.TimeoutMillis = req.MaxVersion(), int32(callPatience.Milliseconds())
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic:             c.Topic,
		NumPartitions:     1,
		ReplicationFactor: int16(min(maxReplicas, len(c.Cluster.State().Brokers))),
		Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: cleanupPolicy, Value: new(compact)}},
	}}
	resp, err := c.Cluster.Default.Write(ctx, new(clientID), req)
	if err != nil {
		return err
	}
	for _, topic := range resp.(*kmsg.CreateTopicsResponse).Topics {
		if topic.ErrorCode == 0 {
			c.log.Info("created the catalogue")
		} else if topic.ErrorCode != kerr.TopicAlreadyExists.Code {
			return fmt.Errorf("%w %s", kerr.ErrorForCode(topic.ErrorCode), *cmp.Or(topic.ErrorMessage, new("")))
		}
	}
	return nil
}

// checkCompaction refuses a topic whose entries would expire. A login that may
// not read configs is given the benefit of the doubt.
func (c *Catalog) checkCompaction(ctx context.Context) error {
	policy, err := c.Cluster.Default.TopicConfig(ctx, new(clientID), c.Topic, cleanupPolicy)
	if policy != "" && policy != compact {
		return fmt.Errorf("the topic's %s is %q, so its entries would expire; set it to %s", cleanupPolicy, policy, compact)
	}
	return err
}
