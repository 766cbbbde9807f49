package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// ElectLeaders with null topics means all of a cluster's, hidden ones
// included. So the view's topics are spelt out first.

func (s *session) electLeaders(ctx context.Context, req *kmsg.ElectLeadersRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrElectLeadersResponse()
	all, complete := req.Topics == nil, true
	if all && req.Version > 0 { // v0 has errors only for partitions
		if resp.ErrorCode = s.operatorOnly("topic", "*").code; resp.ErrorCode != 0 {
			s.audit(req, subject{kind: "topic", name: "*", rule: "operator"}, resp.ErrorCode)
			return resp, nil
		}
	}
	if all {
		req.Topics, complete = s.allPartitions(ctx)
	}
	asked, answered := translate.TopicsOf(req), translate.TopicsOf(resp)
	places, allowed := s.findAsOperator(ctx, asked, answered)
	if allowed {
		resp = s.sendParts(ctx, req, resp, s.splitPlaced(asked, places, answered, operating), operating.retry, s.write).(*kmsg.ElectLeadersResponse)
	}
	s.auditPartitions(req, resp, places)
	if !complete {
		resp.ErrorCode = operating.retry
	}
	if all {
		// A broker that is asked for all says nothing of those that need no election.
		for i := range resp.Topics {
			resp.Topics[i].Partitions = slices.DeleteFunc(resp.Topics[i].Partitions, func(p kmsg.ElectLeadersResponseTopicPartition) bool {
				return p.ErrorCode == kerr.ElectionNotNeeded.Code
			})
		}
	}
	return resp, nil
}

// allPartitions lists the view's partitions. It is not complete if a cluster
// is silent and none of its topics is remembered, to carry the error.
func (s *session) allPartitions(ctx context.Context) (topics []kmsg.ElectLeadersRequestTopic, complete bool) {
	sv := s.survey(ctx, s.view.aboutAll())
	listed := map[*cluster]bool{}
	for _, p := range sv.listing() {
		if p.problem != noProblem {
			continue // its cluster is unreachable, so the result is incomplete
		}
		known, _ := p.cluster.access.Topics.ByName(p.topic)
		topic := kmsg.ElectLeadersRequestTopic{Topic: p.name}
		for partition := range known.Epochs {
			topic.Partitions = append(topic.Partitions, int32(partition))
		}
		topics, listed[p.cluster] = append(topics, topic), true
	}
	return topics, !slices.ContainsFunc(s.view.clusters, func(c *cluster) bool { return sv.isSilent(c.ID) && !listed[c] })
}
