package backend

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// controllerTimeout bounds QueryController.
const controllerTimeout = 3 * time.Second

// QueryController reports whether the named topics exist according to the
// controller, which the brokers' Metadata may lag. Kafka has no read request
// that brokers forward, so it sends writes with validate_only set: first
// CreatePartitions, and then CreateTopics where the ACLs deny that. The result
// has Denied for a name if they deny both, and omits it after any other failure.
func (a *Access) QueryController(ctx context.Context, clientID *string, names []string) map[string]topicmap.Presence {
	ctx, cancel := context.WithTimeout(ctx, controllerTimeout)
	defer cancel()
	names = slices.Compact(slices.Sorted(slices.Values(names))) // the controller rejects duplicates
	cachedIDs := make(map[string]translate.TopicID, len(names))
	for _, name := range names {
		cached, _ := a.Topics.ByName(name)
		cachedIDs[name] = cached.ID
	}
	results := make(map[string]topicmap.Presence, len(names))
	if denied := a.validateCreatePartitions(ctx, clientID, names, results); len(denied) > 0 {
		a.validateCreateTopics(ctx, clientID, denied, results)
	}
	for name, presence := range results {
		if presence == topicmap.Absent {
			a.Topics.MarkDeleted(name, cachedIDs[name])
		}
	}
	return results
}

// validateCreatePartitions requests a partition count of 0, which no topic can grow to.
func (a *Access) validateCreatePartitions(ctx context.Context, clientID *string, names []string, results map[string]topicmap.Presence) (denied []string) {
	req := &kmsg.CreatePartitionsRequest{Version: 3, ValidateOnly: true, TimeoutMillis: int32(controllerTimeout.Milliseconds())}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreatePartitionsRequestTopic{Topic: name})
	}
	resp, err := a.Write(ctx, clientID, req)
	if err != nil {
		return nil
	}
	for _, topic := range resp.(*kmsg.CreatePartitionsResponse).Topics {
		switch topic.ErrorCode {
		case kerr.InvalidPartitions.Code:
			results[topic.Topic] = topicmap.Present
		case kerr.UnknownTopicOrPartition.Code:
			results[topic.Topic] = topicmap.Absent
		case kerr.TopicAuthorizationFailed.Code:
			denied = append(denied, topic.Topic)
		}
	}
	return denied
}

func (a *Access) validateCreateTopics(ctx context.Context, clientID *string, names []string, results map[string]topicmap.Presence) {
	req := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true, TimeoutMillis: int32(controllerTimeout.Milliseconds())}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	resp, err := a.Write(ctx, clientID, req)
	if err != nil {
		return
	}
	for _, topic := range resp.(*kmsg.CreateTopicsResponse).Topics {
		switch topic.ErrorCode {
		case kerr.TopicAlreadyExists.Code:
			results[topic.Topic] = topicmap.Present
		case 0:
			results[topic.Topic] = topicmap.Absent
		case kerr.TopicAuthorizationFailed.Code, kerr.PolicyViolation.Code:
			results[topic.Topic] = topicmap.Denied
		}
	}
}
