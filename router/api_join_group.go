package router

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/translate"
)

// A classic group's members meet on its home, and one of them assigns the
// partitions. JoinGroup goes there, unless the member would then share
// partitions with others that it never meets.

// consumerProtocol is the protocol type whose members subscribe to topics.
const consumerProtocol = "consumer"

func (s *session) joinGroup(ctx context.Context, req *kmsg.JoinGroupRequest) (kmsg.Response, error) {
	fail := func(code int16) (kmsg.Response, error) {
		return &kmsg.JoinGroupResponse{ErrorCode: code, Generation: -1, Protocol: new(""), MemberID: req.MemberID}, nil
	}
	defer s.enforceGroupStateLimit()
	h, ok := s.group(req.Group)
	if !ok {
		return fail(kerr.GroupAuthorizationFailed.Code)
	}
	// What other kinds of member share is unknown, so they may clash on any cluster.
	reach := memberReach{clusters: s.homeFirst(h)}
	if req.ProtocolType == consumerProtocol {
		reach = s.resolveReach(ctx, h, listSubscribedTopics(req.Protocols))
	}
	pieces := s.describeWithRetries(ctx, h, reach.clusters)
	if code := s.checkJoin(h, req.ProtocolType, reach, pieces); code != 0 {
		return fail(code)
	}
	var subscription memberSubscription
	if req.ProtocolType == consumerProtocol {
		suspended, code := s.selectSuspendedTopics(ctx, h, req, reach, pieces)
		if code != 0 {
			return fail(code)
		}
		if s.joinWasDeferred && req.MemberID == "" {
			return nil, errDeferredJoinReady
		}
		subscription = annotateSubscriptions(h, req.Protocols, reach, suspended)
	}

	req.Group = h.key.ID
	answer, code := s.askAtHome(ctx, h, req)
	if code != 0 {
		return fail(code)
	}
	resp := answer.(*kmsg.JoinGroupResponse)
	if resp.ErrorCode != 0 {
		return resp, nil
	}
	s.cacheSubscription(h, resp.MemberID, resp.Generation, subscription)
	if len(subscription.suspended) > 0 {
		s.log().Warn("a group member's topics are suspended until their cluster responds", zap.String("group", clipped(h.name)),
			zap.Int("topic_count", len(subscription.suspended)), zap.String("first_topic", clipped(subscription.suspended[0])))
	}
	if req.ProtocolType == consumerProtocol {
		resp.ErrorCode = s.translateMembersForLeader(ctx, h, reach, resp.Members)
	}
	if resp.ErrorCode != 0 {
		resp.Members = nil
	}
	return resp, nil
}

// checkJoin returns the error code for a member that must not join now, or 0.
// pieces describes the group on reach.clusters.
func (s *session) checkJoin(h home, protocolType string, reach memberReach, pieces []groupPiece) int16 {
	if len(pieces) == 0 {
		return 0
	}
	atCoordinator := pieces[0]
	if atCoordinator.isUnavailable() {
		return kerr.CoordinatorNotAvailable.Code
	}
	if protocolType != consumerProtocol {
		return s.checkNonConsumerJoin(h, atCoordinator, pieces[1:])
	}
	// The unresolved topics may all be on the coordinator cluster, where the protocols can mix.
	if atCoordinator.live && atCoordinator.kind != kindClassic && !reach.hasTranslatedTopic {
		return kerr.CoordinatorLoadInProgress.Code
	}
	return s.rejectClash(h, reach, pieces)
}

// checkNonConsumerJoin is checkJoin for a group such as Kafka Connect's, which
// has no topics to suspend. One that has never run on its coordinator cluster
// may be running on an unreachable cluster, so it waits for that cluster.
func (s *session) checkNonConsumerJoin(h home, atCoordinator groupPiece, others []groupPiece) int16 {
	if code := s.rejectClash(h, memberReach{}, others); code != 0 {
		return code
	}
	index := slices.IndexFunc(others, groupPiece.isUnavailable)
	if index < 0 || atCoordinator.kind != kindNone {
		return 0
	}
	s.refused("group", h.name, fmt.Sprintf("it is new on %s, and may have members on %s, which is unreachable; it can start when that cluster responds or is removed from the view",
		h.cluster.Name, others[index].cluster.Name))
	return kerr.CoordinatorLoadInProgress.Code
}

func (s *session) rejectClash(h home, reach memberReach, pieces []groupPiece) int16 {
	for _, piece := range pieces {
		if reason := reach.clash(h, piece); reason != "" {
			s.refused("group", h.name, reason)
			return kerr.GroupAuthorizationFailed.Code
		}
	}
	return 0
}

// memberReach is where a member could clash with others. It has no clusters if
// every topic is on the home under its own name, as without weaver.
type memberReach struct {
	topics   placesByName
	clusters []*cluster      // the coordinator cluster is first
	renamed  map[string]bool // the backend names of its renamed topics on the home
	// hasTranslatedTopic is set if a topic is known not to be on the coordinator cluster under its own name.
	hasTranslatedTopic bool
}

// listSubscribedTopics returns the sorted union of the protocols' topics.
func listSubscribedTopics(protocols []kmsg.JoinGroupRequestProtocol) []string {
	var topics []string
	for _, protocol := range protocols {
		if sub, ok := translate.ReadSubscription(protocol.Metadata); ok {
			topics = append(topics, sub.AllTopics()...)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (s *session) resolveReach(ctx context.Context, h home, topics []string) memberReach {
	reach := memberReach{topics: s.find(ctx, topics, recent), renamed: map[string]bool{}}
	include := func(c *cluster) {
		if c != nil && !slices.Contains(reach.clusters, c) {
			reach.clusters = append(reach.clusters, c)
		}
	}
	for _, name := range topics {
		p := reach.topics[name]
		if h.isNativeTopic(p) {
			continue
		}
		include(h.cluster)
		include(p.cluster)
		reach.hasTranslatedTopic = reach.hasTranslatedTopic || p.problem != unreachable
		if p.cluster == h.cluster {
			reach.renamed[p.topic] = true
		}
	}
	return reach
}

// isNativeTopic reports whether p is, or would be created, on the coordinator cluster under its own name.
func (h home) isNativeTopic(p place) bool {
	return p.cluster == h.cluster && p.topic == p.name ||
		p.problem == missing && slices.Contains(p.route.Targets, h.cluster.target(p.name))
}

// annotateSubscriptions rewrites each protocol's metadata for the coordinator:
// it adds the backend names of renamed topics, and marks the suspended topics.
func annotateSubscriptions(h home, protocols []kmsg.JoinGroupRequestProtocol, reach memberReach, suspended map[string]bool) memberSubscription {
	for i := range protocols {
		sub, ok := translate.ReadSubscription(protocols[i].Metadata)
		if !ok {
			continue
		}
		topics := sub.Topics
		sub.Topics, sub.Backend, sub.Suspended = nil, nil, nil
		for _, name := range topics {
			sub.Backend = append(sub.Backend, h.listBackendNames(reach.topics[name])...)
			if suspended[name] {
				sub.Suspended = append(sub.Suspended, name)
			} else {
				sub.Topics = append(sub.Topics, name)
			}
		}
		protocols[i].Metadata = sub.Bytes()
	}
	var subscription memberSubscription
	for _, name := range slices.Sorted(maps.Keys(reach.topics)) {
		if suspended[name] {
			subscription.suspended = append(subscription.suspended, name)
		} else {
			subscription.active = append(subscription.active, name)
		}
	}
	return subscription
}

// listBackendNames returns the other names that p has, or may have, on the coordinator cluster.
func (h home) listBackendNames(p place) (names []string) {
	if p.cluster == h.cluster && p.topic != p.name {
		return []string{p.topic}
	}
	for _, target := range p.route.Targets {
		if p.problem == unreachable && target.Cluster == h.cluster.ID && target.Topic != p.name {
			names = append(names, target.Topic)
		}
	}
	return names
}

// clash says why the member cannot be in one group with a piece's members, if so.
func (reach memberReach) clash(h home, piece groupPiece) (why string) {
	switch {
	case !piece.live:
		return ""
	case piece.kind != kindClassic:
		return fmt.Sprintf("it has members under the %s protocol on %s, which a classic member can join only if all its topics are on %s under their own names; stop them first",
			piece.kind, piece.cluster.Name, h.cluster.Name)
	case piece.cluster != h.cluster:
		return h.liveElsewhere(piece.cluster)
	case len(reach.renamed) == 0:
		return ""
	}
	for _, member := range piece.classic.Members {
		sub, _ := translate.ReadSubscription(member.ProtocolMetadata)
		if len(sub.Backend) == 0 && slices.ContainsFunc(sub.Topics, func(topic string) bool { return reach.renamed[topic] }) {
			return fmt.Sprintf("it has members on %s that read the same topic under its name there; stop them first, or do not rename the topic", h.cluster.Name)
		}
	}
	return ""
}

func (h home) liveElsewhere(c *cluster) string {
	return fmt.Sprintf("its home is %s, but it has members on %s; stop them, or %s", h.cluster.Name, c.Name, h.ruleToMove(c))
}
