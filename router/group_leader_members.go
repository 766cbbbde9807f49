package router

// A classic group's leader receives every member's subscription. Members that
// bypass weaver, or use another view, may name topics that the leader's view hides.

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// translateMembersForLeader removes annotations, suspended topics and hidden
// topics from the members' metadata. It returns 0 or a retriable error code.
func (s *session) translateMembersForLeader(ctx context.Context, h home, leader memberReach, members []kmsg.JoinGroupResponseMember) int16 {
	decoded := make([]memberTopics, len(members))
	otherNames := map[string]bool{}
	for i := range members {
		members[i].ProtocolMetadata = translate.SubscriptionForLeader(members[i].ProtocolMetadata)
		decoded[i] = readMemberTopics(kmsg.DescribeGroupsResponseGroupMember{ProtocolMetadata: members[i].ProtocolMetadata})
		for _, name := range decoded[i].names() {
			if _, knownToLeader := leader.topics[name]; !knownToLeader {
				otherNames[name] = true
			}
		}
	}
	if len(otherNames) == 0 {
		return 0
	}
	hidden, complete := s.findHiddenNames(ctx, h, slices.Collect(maps.Keys(otherNames)))
	if !complete {
		return kerr.CoordinatorLoadInProgress.Code
	}
	if len(hidden) == 0 {
		return 0
	}
	s.refused("group", h.name, "some members subscribe to topics that the leader's view hides, so those topics are not assigned; give those members another group ID, or add rules for their topics")
	for i, member := range decoded {
		members[i].ProtocolMetadata, _ = member.renamed(func(name string) string {
			if hidden[name] {
				return ""
			}
			return name
		})
	}
	return 0
}

// findHiddenNames returns the subscribed names that the view must not reveal.
// A name of no existing topic is kept if a rule maps it, because the leader
// watches it for creation. complete is false if a name's visibility is unknown.
func (s *session) findHiddenNames(ctx context.Context, h home, names []string) (hidden map[string]bool, complete bool) {
	hidden = map[string]bool{}
	_, places := s.surveyNames(ctx, names)
	var undecided []string
	requests := questions{}
	for _, name := range names {
		switch p := places.of(name); p.problem {
		case noProblem:
		case unmapped:
			hidden[name] = true
		default: // the name may fit a rule and also be a hidden topic's backend name
			undecided = append(undecided, name)
			requests.add(h.cluster, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	sv := s.survey(ctx, requests)
	for _, name := range undecided {
		topic := sv.topic(h.cluster.target(name))
		if topic != nil && !backend.Exists(topic) {
			continue
		}
		if topic == nil || places.of(name).problem == unreachable {
			return nil, false
		}
		hidden[name] = true
	}
	return hidden, true
}
