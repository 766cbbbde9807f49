package router

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// DescribeGroups shows the piece that says most about a classic group. A member
// may bypass weaver, so the names in its subscription and assignment are checked.

const firstDescribeWithNotFound = 6

func (s *session) describeGroups(ctx context.Context, req *kmsg.DescribeGroupsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	resp.Groups = answerEach(req.Groups, func(name string) kmsg.DescribeGroupsResponseGroup {
		g := kmsg.NewDescribeGroupsResponseGroup()
		if h, ok := s.group(name); !ok {
			g.ErrorCode = kerr.GroupAuthorizationFailed.Code
		} else if piece := s.leadingPiece(ctx, h, req.IncludeAuthorizedOperations); piece.classic != nil {
			g = *piece.classic
			if complete := s.showMembers(ctx, h, piece.cluster, &g); !complete {
				g = kmsg.NewDescribeGroupsResponseGroup()
				g.ErrorCode = kerr.CoordinatorLoadInProgress.Code
			}
		} else if g.ErrorCode = piece.failure; g.ErrorCode == 0 {
			g.State = "Dead"
			if req.Version >= firstDescribeWithNotFound {
				g.ErrorCode, g.ErrorMessage = kerr.GroupIDNotFound.Code, new(fmt.Sprintf("Group %s not found.", clipped(name)))
			}
		}
		g.Group = name
		return g
	})
	return resp, nil
}

// leadingPiece describes a classic group where it is most alive. The group is
// missing only if every cluster says so.
func (s *session) leadingPiece(ctx context.Context, h home, operations bool) groupPiece {
	req := describeRequest(kindClassic, h, operations)
	best := s.describePiece(ctx, h, h.cluster, req)
	if best.failure != 0 || best.live {
		return best
	}
	rank := func(p groupPiece) int {
		switch {
		case p.classic != nil:
			return 2 + liveliness(p.classic.State, p.classic.ProtocolType)
		case p.failure != 0:
			return 1
		}
		return 0
	}
	for _, piece := range s.describePieces(ctx, h, s.homeFirst(h)[1:], req) {
		if rank(piece) > rank(best) {
			best = piece
		}
	}
	return best
}

// showMembers gives the topics of a piece's members the names that the view
// has for them, and leaves out the rest. complete is false if it omitted a
// topic whose visibility is unknown.
func (s *session) showMembers(ctx context.Context, h home, c *cluster, g *kmsg.DescribeGroupsResponseGroup) (complete bool) {
	if g.ProtocolType != consumerProtocol {
		return true
	}
	members := convertAll(g.Members, readMemberTopics)
	var all []string
	for _, m := range members {
		all = append(all, m.names()...)
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	fromBackend, allResolved := s.resolveVirtualNames(ctx, c, all)

	// Only the home has members that came through weaver, and use clients' names.
	// A hidden topic's name may fit a rule too, so the topic must also exist.
	var existing placesByName
	if c == h.cluster {
		_, existing = s.surveyNames(ctx, slices.DeleteFunc(all, func(name string) bool { return fromBackend[name] == name }))
	}
	complete = true
	for i, m := range members {
		g.Members[i].ProtocolMetadata, g.Members[i].MemberAssignment = m.renamed(func(name string) string {
			p := existing[name]
			if p.cluster != nil && (m.woven || p.cluster != c) || m.woven && p.problem == unreachable {
				return name
			}
			if fromBackend[name] == "" && (!allResolved || p.problem == unreachable) {
				complete = false
			}
			return fromBackend[name]
		})
	}
	return complete
}

// memberTopics is the two messages in which a classic consumer names topics.
type memberTopics struct {
	metadata, assigned []byte
	woven              bool // it is known to have joined through weaver

	// Each is nil if its bytes cannot be read, as during a rebalance.
	subscription *kmsg.ConsumerMemberMetadata
	assignment   *kmsg.ConsumerMemberAssignment
}

func readMemberTopics(member kmsg.DescribeGroupsResponseGroupMember) memberTopics {
	m := memberTopics{assigned: member.MemberAssignment}
	m.metadata, m.woven = translate.SubscriptionToVirtual(member.ProtocolMetadata)
	if subscription := new(kmsg.ConsumerMemberMetadata); subscription.ReadFrom(m.metadata) == nil {
		m.subscription = subscription
	}
	if assignment := new(kmsg.ConsumerMemberAssignment); assignment.ReadFrom(m.assigned) == nil {
		m.assignment = assignment
	}
	return m
}

// fields returns every field that holds a topic's name.
func (m memberTopics) fields() (fields []*string) {
	if m.subscription != nil {
		for i := range m.subscription.Topics {
			fields = append(fields, &m.subscription.Topics[i])
		}
		for i := range m.subscription.OwnedPartitions {
			fields = append(fields, &m.subscription.OwnedPartitions[i].Topic)
		}
	}
	if m.assignment != nil {
		for i := range m.assignment.Topics {
			fields = append(fields, &m.assignment.Topics[i].Topic)
		}
	}
	return fields
}

func (m memberTopics) names() []string {
	return convertAll(m.fields(), func(field *string) string { return *field })
}

// renamed encodes both messages, without the topics for which name gives "".
func (m memberTopics) renamed(name func(string) string) (metadata, assigned []byte) {
	changed := false
	for _, field := range m.fields() {
		shown := name(*field)
		*field, changed = shown, changed || shown != *field
	}
	// An assignor's own data may name the same topics, in a form that only it knows.
	if sub := m.subscription; sub != nil {
		if metadata = m.metadata; changed {
			sub.Topics = slices.DeleteFunc(sub.Topics, func(topic string) bool { return topic == "" })
			sub.OwnedPartitions = slices.DeleteFunc(sub.OwnedPartitions, func(t kmsg.ConsumerMemberMetadataOwnedPartition) bool { return t.Topic == "" })
			sub.UserData = nil
			metadata = sub.AppendTo(nil)
		}
	}
	if assignment := m.assignment; assignment != nil {
		if assigned = m.assigned; changed {
			assignment.Topics = slices.DeleteFunc(assignment.Topics, func(t kmsg.ConsumerMemberAssignmentTopic) bool { return t.Topic == "" })
			assignment.UserData = nil
			assigned = assignment.AppendTo(nil)
		}
	}
	return metadata, assigned
}
