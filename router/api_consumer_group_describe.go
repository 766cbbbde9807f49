package router

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// ConsumerGroupDescribe shows a group's pieces as one group.

type (
	assignedGroup  = kmsg.ConsumerGroupDescribeResponseGroup
	assignedMember = kmsg.ConsumerGroupDescribeResponseGroupMember
)

// The values of a described member's MemberType.
const (
	classicMember  = 0
	consumerMember = 1
)

// unrest lists the states of a group with members. The whole is in the last that any piece is in.
var unrest = []string{"Stable", "Reconciling", "Assigning"}

func (s *session) consumerGroupDescribe(ctx context.Context, req *kmsg.ConsumerGroupDescribeRequest) (kmsg.Response, error) {
	return &kmsg.ConsumerGroupDescribeResponse{Groups: answerEach(req.Groups, func(name string) assignedGroup {
		return s.describeAssigned(ctx, kindConsumer, name, req.IncludeAuthorizedOperations)
	})}, nil
}

func (s *session) describeAssigned(ctx context.Context, kind groupKind, name string, operations bool) assignedGroup {
	failed := assignedGroup{Group: name, ErrorCode: kerr.GroupAuthorizationFailed.Code, AuthorizedOperations: operationsNotAsked}
	h, ok := s.group(name)
	if !ok {
		return failed
	}
	var live, empty []*assignedGroup
	var failure int16
	for _, piece := range s.describePieces(ctx, h, s.homeFirst(h), describeRequest(kind, h, operations)) {
		failure = cmp.Or(failure, piece.failure)
		if g := piece.assigned(); piece.live {
			if complete := s.showAssigned(ctx, piece.cluster, g); !complete {
				failed.ErrorCode = kerr.CoordinatorLoadInProgress.Code
				return failed
			}
			live = append(live, g)
		} else if g != nil {
			empty = append(empty, g)
		}
	}
	if len(live) > 0 {
		return joinPieces(name, live)
	}
	// A group that went back to the classic protocol leaves empty pieces behind.
	isClassic := kind == kindConsumer && (failure != 0 || len(empty) > 0) &&
		s.inspectPiece(ctx, h, h.cluster, kindClassic).live
	switch {
	case isClassic, failure == 0 && len(empty) == 0:
		failed.ErrorCode, failed.ErrorMessage = kerr.GroupIDNotFound.Code, new(fmt.Sprintf("Group %s is not a %s group.", clipped(name), kind))
	case failure != 0: // its members may be on the silent cluster
		failed.ErrorCode = failure
	default:
		return joinPieces(name, empty)
	}
	return failed
}

// showAssigned gives a piece's topics the clients' names and IDs, and leaves out hidden ones.
// complete is false if it omitted a topic whose visibility is unknown.
func (s *session) showAssigned(ctx context.Context, c *cluster, g *assignedGroup) (complete bool) {
	var subscribed []string
	var assignments []*kmsg.Assignment
	for i := range g.Members {
		subscribed = append(subscribed, g.Members[i].SubscribedTopics...)
		assignments = append(assignments, &g.Members[i].Assignment, &g.Members[i].TargetAssignment)
	}
	names, complete := s.resolveVirtualNames(ctx, c, slices.Compact(slices.Sorted(slices.Values(subscribed))))
	for i := range g.Members {
		m := &g.Members[i]
		m.SubscribedTopicRegex = nil // only a member that bypasses weaver has one, over the cluster's own names
		m.SubscribedTopics = slices.DeleteFunc(convertAll(m.SubscribedTopics, func(topic string) string { return names[topic] }),
			func(name string) bool { return name == "" })
	}
	// Not every broker names an assignment's topics, so they go by ID.
	ids := map[translate.TopicID]bool{}
	for _, a := range assignments {
		for _, topic := range a.TopicPartitions {
			ids[c.ids.TopicToVirtual(topic.TopicID)] = true
		}
	}
	places := s.findIDs(ctx, slices.Collect(maps.Keys(ids)), recent)
	for _, a := range assignments {
		var shown []kmsg.AssignmentTopicPartition
		for _, topic := range a.TopicPartitions {
			p := places[c.ids.TopicToVirtual(topic.TopicID)]
			complete = complete && !p.mayBeOn(c)
			if p.cluster == c {
				shown = append(shown, kmsg.AssignmentTopicPartition{TopicID: p.id, Topic: p.name, Partitions: topic.Partitions})
			}
		}
		a.TopicPartitions = shown
	}
	return complete
}

// joinPieces sums the pieces' epochs. A member's epoch is the one that its client sees.
func joinPieces(name string, pieces []*assignedGroup) assignedGroup {
	whole := *pieces[0]
	whole.Group, whole.ErrorMessage = name, nil
	at := map[string]int{}
	for i, m := range whole.Members {
		at[m.MemberID] = i
	}
	for _, piece := range pieces[1:] {
		whole.Epoch += piece.Epoch
		whole.AssignmentEpoch += piece.AssignmentEpoch
		whole.AuthorizedOperations &= piece.AuthorizedOperations
		if slices.Index(unrest, piece.State) > slices.Index(unrest, whole.State) {
			whole.State = piece.State
		}
		for _, m := range piece.Members {
			i, ok := at[m.MemberID]
			if !ok {
				at[m.MemberID], whole.Members = len(whole.Members), append(whole.Members, m)
				continue
			}
			first := &whole.Members[i]
			if first.MemberEpoch >= 0 { // a static member that has left keeps its -2
				first.MemberEpoch = federatedEpoch
			}
			first.SubscribedTopics = append(first.SubscribedTopics, m.SubscribedTopics...)
			first.Assignment.TopicPartitions = append(first.Assignment.TopicPartitions, m.Assignment.TopicPartitions...)
			first.TargetAssignment.TopicPartitions = append(first.TargetAssignment.TopicPartitions, m.TargetAssignment.TopicPartitions...)
		}
	}
	return whole
}
