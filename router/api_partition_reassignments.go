package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// AlterPartitionAssignments and ListPartitionReassignments. Replicas move
// within a cluster, never between two. Null replicas cancel a move, and null
// topics list them all.

func (s *session) alterPartitionAssignments(ctx context.Context, req *kmsg.AlterPartitionAssignmentsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	asked, answered := translate.TopicsOf(req), translate.TopicsOf(resp)
	places, allowed := s.findAsOperator(ctx, asked, answered)
	if allowed {
		places = s.confirm(ctx, places, operating.need)
		for i, p := range places {
			if p.problem != noProblem {
				continue
			}
			if refused := replicasToBackend(p.cluster, &req.Topics[i]); len(refused) > 0 {
				resp.Topics = append(resp.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: p.name, Partitions: refused})
			}
		}
		parts := s.splitPlaced(asked, places, answered, operating)
		resp = s.sendParts(ctx, req, resp, parts, operating.retry, s.write).(*kmsg.AlterPartitionAssignmentsResponse)
	}
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	s.auditPartitions(req, resp, places)
	return resp, nil
}

// replicasToBackend takes out, and answers, the partitions that name another cluster's broker.
func replicasToBackend(c *cluster, topic *kmsg.AlterPartitionAssignmentsRequestTopic) (refused []kmsg.AlterPartitionAssignmentsResponseTopicPartition) {
	partitions := topic.Partitions
	topic.Partitions = nil
	for _, partition := range partitions {
		var err error
		if partition.Replicas, err = c.ids.ReplicasToBackend(partition.Replicas); err == nil {
			topic.Partitions = append(topic.Partitions, partition)
			continue
		}
		refused = append(refused, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
			Partition: partition.Partition, ErrorCode: kerr.InvalidReplicaAssignment.Code, ErrorMessage: new(err.Error()),
		})
	}
	return refused
}

// listPartitionReassignments fails as a whole if a cluster does: its topics
// have no errors, and one that is left out reads as having finished its move.
func (s *session) listPartitionReassignments(ctx context.Context, req *kmsg.ListPartitionReassignmentsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	clusters, shares := s.view.clusters, map[*cluster]*part{}
	if req.Topics != nil {
		var leftOut []kmsg.ListPartitionReassignmentsResponseTopic
		asked := translate.TopicsOf(req)
		places := s.findTopics(ctx, asked, fresh)
		for _, p := range places {
			if p.problem == unreachable {
				resp.ErrorCode = operating.retry
				return resp, nil
			}
		}
		clusters = nil
		for _, p := range s.splitPlaced(asked, places, translate.TopicsOf(&leftOut), operating) {
			clusters, shares[p.cluster] = append(clusters, p.cluster), p
		}
	}
	answers := inParallel(clusters, func(c *cluster) (kmsg.Response, error) {
		share := *req
		if p := shares[c]; p != nil {
			p.toBackend(translate.TopicsOf(&share))
		}
		return s.read(ctx, c, &share)
	})
	for i, c := range clusters {
		if err := answers[i].err; err != nil {
			failure := s.silence(c, req, err)
			return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: failure.code, ErrorMessage: failure.message}, nil
		}
		answer := answers[i].value.(*kmsg.ListPartitionReassignmentsResponse)
		if answer.ErrorCode != 0 {
			return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: answer.ErrorCode}, nil
		}
		if !s.keepShown(ctx, c, translate.TopicsOf(answer)) {
			return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: operating.retry}, nil
		}
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				c.ids.NodesToVirtual(p.Replicas, p.AddingReplicas, p.RemovingReplicas)
			}
		}
		merge(resp, answer)
	}
	return resp, nil
}
