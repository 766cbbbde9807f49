package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
)

// ShareGroupHeartbeat is served in the form of a ConsumerGroupHeartbeat, which has all of its fields.

func (s *session) shareGroupHeartbeat(ctx context.Context, req *kmsg.ShareGroupHeartbeatRequest) (kmsg.Response, error) {
	// A share member has no rebalance timeout and owns nothing, so its topics make a heartbeat full.
	resp := s.federate(ctx, kindShare, &federation.Request{
		Group: req.GroupID, MemberID: req.MemberID, MemberEpoch: req.MemberEpoch, RackID: req.RackID,
		SubscribedTopicNames: req.SubscribedTopicNames, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	return shareResponseOf(resp), nil
}

func shareHeartbeatOf(req *federation.Request) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{
		Version: 1, GroupID: req.Group, MemberID: req.MemberID, MemberEpoch: req.MemberEpoch,
		RackID: req.RackID, SubscribedTopicNames: req.SubscribedTopicNames,
	}
}

type (
	assignedTopic      = kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
	assignedShareTopic = kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition
)

func fromShareResponse(share *kmsg.ShareGroupHeartbeatResponse) *federation.Response {
	resp := &federation.Response{MemberEpoch: share.MemberEpoch, HeartbeatIntervalMillis: share.HeartbeatIntervalMillis}
	if share.Assignment != nil {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{
			Topics: convertAll(share.Assignment.TopicPartitions, func(t assignedShareTopic) assignedTopic { return assignedTopic(t) }),
		}
	}
	return resp
}

func shareResponseOf(resp *federation.Response) *kmsg.ShareGroupHeartbeatResponse {
	share := &kmsg.ShareGroupHeartbeatResponse{
		ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage,
		MemberID: resp.MemberID, MemberEpoch: resp.MemberEpoch, HeartbeatIntervalMillis: resp.HeartbeatIntervalMillis,
	}
	if resp.Assignment != nil {
		share.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{
			TopicPartitions: convertAll(resp.Assignment.Topics, func(t assignedTopic) assignedShareTopic { return assignedShareTopic(t) }),
		}
	}
	return share
}
