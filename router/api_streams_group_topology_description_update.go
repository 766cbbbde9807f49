package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) streamsGroupTopologyDescriptionUpdate(ctx context.Context, req *kmsg.StreamsGroupTopologyDescriptionUpdateRequest) (kmsg.Response, error) {
	h, ok := s.group(req.Group)
	if !ok {
		return &kmsg.StreamsGroupTopologyDescriptionUpdateResponse{ErrorCode: kerr.GroupAuthorizationFailed.Code}, nil
	}
	req.Group = h.key.ID

	// A sink or a global table on another cluster has no name on the home.
	nodes := nodesOf(req.TopologyDescription.Subtopologies, req.TopologyDescription.GlobalStores)
	topics := map[string]string{}
	for name, p := range s.find(ctx, topicsInNodes(nodes), recent) {
		for _, target := range p.route.Targets {
			if target.Cluster == h.cluster.ID && (p.cluster == h.cluster || p.problem == missing) {
				topics[name] = target.Topic
			}
		}
	}
	renameInNodes(nodes, topics)

	answer, code := s.askAtHome(ctx, h, req)
	if answer == nil {
		return &kmsg.StreamsGroupTopologyDescriptionUpdateResponse{ErrorCode: code}, nil
	}
	resp := answer.(*kmsg.StreamsGroupTopologyDescriptionUpdateResponse)
	resp.ErrorMessage = s.withhold(h, resp.ErrorMessage)
	return resp, nil
}

func nodesOf(subtopologies []kmsg.TopologyDescriptionSubtopology, stores []kmsg.TopologyDescriptionGlobalStore) []*kmsg.TopologyDescriptionNode {
	var nodes []*kmsg.TopologyDescriptionNode
	for _, sub := range subtopologies {
		for i := range sub.Nodes {
			nodes = append(nodes, &sub.Nodes[i])
		}
	}
	for i := range stores {
		nodes = append(nodes, &stores[i].Source, &stores[i].Processor)
	}
	return nodes
}

func topicsInNodes(nodes []*kmsg.TopologyDescriptionNode) []string {
	var topics []string
	for _, node := range nodes {
		topics = append(topics, node.SourceTopics...)
		if node.SinkTopic != nil {
			topics = append(topics, *node.SinkTopic)
		}
	}
	return topics
}

func renameInNodes(nodes []*kmsg.TopologyDescriptionNode, names map[string]string) {
	for _, node := range nodes {
		node.SourceTopics = renameTopics(node.SourceTopics, names)
		if node.SinkTopic == nil {
			continue
		}
		if name, ok := names[*node.SinkTopic]; ok {
			node.SinkTopic = &name
		} else {
			node.SinkTopic = nil
		}
	}
}
