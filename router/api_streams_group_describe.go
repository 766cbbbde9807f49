package router

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topology, and its description (KIP-1331), are kept on the group's home
// under that cluster's topic names. Descriptions leave out what the view does
// not show there.

type streamsGroup = kmsg.StreamsGroupDescribeResponseGroup

func (s *session) streamsGroupDescribe(ctx context.Context, req *kmsg.StreamsGroupDescribeRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrStreamsGroupDescribeResponse()
	resp.Groups = answerEach(req.Groups, func(name string) streamsGroup {
		group := failedStreamsGroup(kerr.GroupAuthorizationFailed.Code)
		if h, ok := s.group(name); ok {
			group = s.streamsGroupAtHome(ctx, h, *req)
			names, complete := s.namesInTopology(ctx, h, topicsInGroup(&group))
			if !complete {
				group = failedStreamsGroup(kerr.CoordinatorLoadInProgress.Code)
			}
			renameInGroup(&group, names)
			for _, info := range internalTopicsOf(&group) {
				for i, config := range info.Configs {
					info.Configs[i].Value = *cmp.Or(h.cluster.ids.ConfigToVirtual(config.Key, &config.Value), new(""))
				}
			}
		}
		group.Group, group.ErrorMessage = name, nil // the text quotes the backend ID
		return group
	})
	return resp, nil
}

// streamsGroupAtHome describes one group, in its cluster's terms.
func (s *session) streamsGroupAtHome(ctx context.Context, h home, req kmsg.StreamsGroupDescribeRequest) streamsGroup {
	req.Groups = []string{h.key.ID}
	answer, code := s.askAtHome(ctx, h, &req)
	if answer == nil {
		return failedStreamsGroup(code)
	}
	if groups := answer.(*kmsg.StreamsGroupDescribeResponse).Groups; len(groups) == 1 {
		return groups[0]
	}
	return failedStreamsGroup(kerr.UnknownServerError.Code)
}

func failedStreamsGroup(code int16) streamsGroup {
	group := kmsg.NewStreamsGroupDescribeResponseGroup()
	group.ErrorCode = code
	return group
}

func topicsInGroup(group *streamsGroup) []string {
	topics := topicsInNodes(nodesInGroup(group))
	for _, sub := range subtopologiesOf(group) {
		topics = append(append(topics, sub.SourceTopics...), sub.RepartitionSinkTopics...)
	}
	for _, info := range internalTopicsOf(group) {
		topics = append(topics, info.Topic)
	}
	return topics
}

func internalTopicsOf(group *streamsGroup) []kmsg.TopicInfo {
	var topics []kmsg.TopicInfo
	for _, sub := range subtopologiesOf(group) {
		topics = append(append(topics, sub.StateChangelogTopics...), sub.RepartitionSourceTopics...)
	}
	return topics
}

func renameInGroup(group *streamsGroup, names map[string]string) {
	renameInNodes(nodesInGroup(group), names)
	topicOf := func(info *kmsg.TopicInfo) *string { return &info.Topic }
	subtopologies := subtopologiesOf(group)
	for i := range subtopologies {
		sub := &subtopologies[i]
		sub.SourceTopics = renameTopics(sub.SourceTopics, names)
		sub.RepartitionSinkTopics = renameTopics(sub.RepartitionSinkTopics, names)
		sub.StateChangelogTopics = renameItems(sub.StateChangelogTopics, names, topicOf)
		sub.RepartitionSourceTopics = renameItems(sub.RepartitionSourceTopics, names, topicOf)
	}
}

func subtopologiesOf(group *streamsGroup) []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology {
	if group.Topology == nil {
		return nil
	}
	return group.Topology.Subtopologies
}

func nodesInGroup(group *streamsGroup) []*kmsg.TopologyDescriptionNode {
	if group.TopologyDescription == nil {
		return nil
	}
	return nodesOf(group.TopologyDescription.Subtopologies, group.TopologyDescription.GlobalStores)
}

func renameTopics(topics []string, names map[string]string) []string {
	return renameItems(topics, names, func(topic *string) *string { return topic })
}
