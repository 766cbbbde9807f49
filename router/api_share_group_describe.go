package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A share group's description has a consumer group's form until it is sent.

type (
	shareMember = kmsg.ShareGroupDescribeResponseGroupMember
	shareTopic  = kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition
)

func (s *session) shareGroupDescribe(ctx context.Context, req *kmsg.ShareGroupDescribeRequest) (kmsg.Response, error) {
	return &kmsg.ShareGroupDescribeResponse{Groups: answerEach(req.GroupIDs, func(name string) kmsg.ShareGroupDescribeResponseGroup {
		return asShareGroup(s.describeAssigned(ctx, kindShare, name, req.IncludeAuthorizedOperations))
	})}, nil
}

// assigned is nil unless the piece is of a consumer or a share group.
func (p groupPiece) assigned() *assignedGroup {
	if p.share == nil {
		return p.consumer
	}
	g := p.share
	return &assignedGroup{
		State: g.GroupState, Epoch: g.GroupEpoch, AssignmentEpoch: g.AssignmentEpoch, AssignorName: g.Assignor, AuthorizedOperations: g.AuthorizedOperations,
		Members: convertAll(g.Members, func(m shareMember) assignedMember {
			topics := convertAll(m.Assignment.TopicPartitions, func(t shareTopic) kmsg.AssignmentTopicPartition { return kmsg.AssignmentTopicPartition(t) })
			return assignedMember{
				MemberID: m.MemberID, RackID: m.RackID, MemberEpoch: m.MemberEpoch, ClientID: m.ClientID, ClientHost: m.ClientHost,
				SubscribedTopics: m.SubscribedTopicNames, Assignment: kmsg.Assignment{TopicPartitions: topics}, MemberType: consumerMember,
			}
		}),
	}
}

func asShareGroup(g assignedGroup) kmsg.ShareGroupDescribeResponseGroup {
	return kmsg.ShareGroupDescribeResponseGroup{
		ErrorCode: g.ErrorCode, ErrorMessage: g.ErrorMessage, GroupID: g.Group,
		GroupState: g.State, GroupEpoch: g.Epoch, AssignmentEpoch: g.AssignmentEpoch, Assignor: g.AssignorName, AuthorizedOperations: g.AuthorizedOperations,
		Members: convertAll(g.Members, func(m assignedMember) shareMember {
			topics := convertAll(m.Assignment.TopicPartitions, func(t kmsg.AssignmentTopicPartition) shareTopic { return shareTopic(t) })
			return shareMember{
				MemberID: m.MemberID, RackID: m.RackID, MemberEpoch: m.MemberEpoch, ClientID: m.ClientID, ClientHost: m.ClientHost,
				SubscribedTopicNames: m.SubscribedTopics, Assignment: kmsg.ShareGroupDescribeResponseGroupMemberAssignment{TopicPartitions: topics},
			}
		}),
	}
}
