package router

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// federatedGroup is a consumer or share group as package federation reaches it.
// The clusters hear only of topics that the view lets the client read, by name,
// so they can assign no others.
type federatedGroup struct {
	s    *session
	home home
	kind groupKind
}

func (g federatedGroup) All() []topicmap.ClusterID { return g.s.view.listClusterIDs() }

func (v *view) listClusterIDs() []topicmap.ClusterID {
	return convertAll(v.clusters, func(c *cluster) topicmap.ClusterID { return c.ID })
}

func (g federatedGroup) Place(ctx context.Context, sub federation.Subscription, isNew bool) (federation.Placement, error) {
	placement := federation.Placement{Topics: map[topicmap.ClusterID][]string{}, Silent: map[topicmap.ClusterID]bool{}}
	within := freshness(federation.PlaceEvery)
	if isNew {
		within = fresh
	}
	places, err := g.matching(ctx, sub.Regex, within, placement.Silent)
	if err != nil {
		return placement, err
	}
	for _, p := range g.s.find(ctx, sub.Names, within) {
		switch p = p.needing(topicmap.Read); p.problem {
		case noProblem:
			places = append(places, p)
		case unmapped, forbidden:
			code, _ := g.s.failure(p, 0)
			return placement, kerr.ErrorForCode(code)
		case unreachable: // suspended until it resolves: this instance cannot serve a Fetch for it either
			for _, target := range p.route.Targets {
				if presence, _ := g.s.view.byID[target.Cluster].access.Topics.Presence(target.Topic); presence == topicmap.Unknown {
					placement.Silent[target.Cluster] = true
				}
			}
		default: // Metadata tells the client of a collision or a missing topic, and either may pass
		}
	}
	for _, p := range places {
		placement.Topics[p.cluster.ID] = append(placement.Topics[p.cluster.ID], p.topic)
	}
	for id, topics := range placement.Topics {
		slices.Sort(topics)
		placement.Topics[id] = slices.Compact(topics)
	}
	return placement, nil
}

// matching places the readable topics whose names fit a regex. All members
// share each cluster's last listing, so their number adds no load.
func (g federatedGroup) matching(ctx context.Context, regex string, within freshness, silent map[topicmap.ClusterID]bool) (places []place, _ error) {
	if regex == "" {
		return nil, nil
	}
	matches, err := wholeMatcher(&regex)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	v := g.s.view
	stale := v.aboutAll()
	for c := range stale {
		if time.Since(c.access.Topics.ListedAt()) < time.Duration(within) {
			delete(stale, c)
		}
	}
	sv := g.s.survey(ctx, stale)
	for _, c := range v.clusters {
		if c.access.Topics.ListedAt().IsZero() {
			silent[c.ID] = true
		}
		for _, topic := range c.access.Topics.All() {
			if p, ok := sv.shown(c, topic.Name); ok && matches(p.name) && p.route.Rule.Allow.Has(topicmap.Read) {
				places = append(places, p)
			}
		}
	}
	return places, nil
}

// Admit guards a change of protocol. A home that gets a KIP-848 member assigns
// for its classic members too, and takes their topics for its own. If it gets
// none, both kinds would read the same partitions elsewhere.
func (g federatedGroup) Admit(ctx context.Context, placement federation.Placement) error {
	if g.kind != kindConsumer {
		return nil
	}
	s, h := g.s, g.home
	piece := s.inspectPiece(ctx, h, h.cluster, kindClassic)
	if piece.isUnavailable() {
		return g.admitWithoutCoordinator(ctx, placement)
	}
	if !piece.live || piece.classic.ProtocolType != consumerProtocol {
		return nil
	}
	var subscriptions []kmsg.JoinGroupRequestProtocol
	for _, member := range piece.classic.Members {
		if len(member.ProtocolMetadata) == 0 { // shown only once the group has rebalanced
			return kerr.CoordinatorLoadInProgress
		}
		subscriptions = append(subscriptions, kmsg.JoinGroupRequestProtocol{Metadata: member.ProtocolMetadata})
	}
	reach := s.resolveReach(ctx, h, listSubscribedTopics(subscriptions))
	if reach.hasTranslatedTopic {
		// franz-go falls back to classic on this error, as the members may have.
		for id := range placement.Topics {
			if c := s.view.byID[id]; g.lacksProtocol(ctx, c) {
				return g.unsupportedOn(c)
			}
		}
		s.refused("group", h.name, fmt.Sprintf("it has classic members with topics that are renamed or not on %s; stop them before you set group.protocol=consumer", h.cluster.Name))
		return kerr.GroupAuthorizationFailed
	}
	// A topic is unresolved, or a classic member has yet to resume one. The
	// conversion to a KIP-848 group would hide that member's subscription.
	hasSuspendedTopic := slices.ContainsFunc(subscriptions, func(protocol kmsg.JoinGroupRequestProtocol) bool {
		sub, _ := translate.ReadSubscription(protocol.Metadata)
		return len(sub.Suspended) > 0
	})
	if len(reach.clusters) > 0 || hasSuspendedTopic {
		return kerr.CoordinatorLoadInProgress
	}
	return nil
}

// admitWithoutCoordinator is Admit while the coordinator cluster is unavailable.
// Classic members keep fetching then. Their commits make the group a classic
// one on the other clusters, and a KIP-848 join converts it, so a classic group
// on a cluster of the placement means that the new member has to wait.
func (g federatedGroup) admitWithoutCoordinator(ctx context.Context, placement federation.Placement) error {
	s, h := g.s, g.home
	clusters := slices.DeleteFunc(s.homeFirst(h)[1:], func(c *cluster) bool { return len(placement.Topics[c.ID]) == 0 })
	for _, piece := range parallel.Map(clusters, func(c *cluster) groupPiece { return s.inspectPiece(ctx, h, c, kindClassic) }) {
		if piece.kind == kindClassic && piece.classic.State == "Empty" {
			s.refused("group", h.name, fmt.Sprintf("its offsets on %s were not committed under group.protocol=consumer, and %s, which knows its classic members, is unreachable; it can start when that cluster responds",
				piece.cluster.Name, h.cluster.Name))
			return kerr.CoordinatorLoadInProgress
		}
	}
	return federation.ErrSilent
}

// lacksProtocol asks the cluster, as Kafka 3.9 lists KIP-848's APIs and then refuses them.
func (g federatedGroup) lacksProtocol(ctx context.Context, c *cluster) bool {
	resp, _ := g.s.toPiece(g.home)(ctx, c, describeRequest(kindConsumer, g.home, false))
	described, ok := resp.(*kmsg.ConsumerGroupDescribeResponse)
	return ok && len(described.Groups) > 0 && described.Groups[0].ErrorCode == kerr.UnsupportedVersion.Code
}

// unsupportedOn logs which cluster refuses the protocol, as the client's error names none.
func (g federatedGroup) unsupportedOn(c *cluster) error {
	g.s.refused("group", g.home.name, fmt.Sprintf("it reads a topic on %s, which has this kind of group turned off or is too old for it; enable it there, or use group.protocol=classic", c.Name))
	return kerr.UnsupportedVersion
}

func (g federatedGroup) Locate(ctx context.Context, ids []translate.TopicID, likely []topicmap.ClusterID) map[translate.TopicID][]topicmap.ClusterID {
	targets, _ := g.s.identifyTopics(ctx, slices.DeleteFunc(slices.Clone(ids), func(id translate.TopicID) bool { return id == translate.TopicID{} }))
	down := slices.DeleteFunc(slices.Clone(likely), func(id topicmap.ClusterID) bool { return g.s.view.byID[id].Up() })
	located := make(map[translate.TopicID][]topicmap.ClusterID, len(ids))
	places := g.s.findIDs(ctx, slices.Collect(maps.Keys(targets)), recent)
	for _, id := range ids {
		switch target, known := targets[id]; {
		case places[id].problem == unmapped:
			located[id] = nil
		case known:
			located[id] = []topicmap.ClusterID{target.Cluster}
		case len(down) > 0:
			located[id] = down
		}
	}
	return located
}

func (g federatedGroup) Heartbeat(ctx context.Context, id topicmap.ClusterID, beat *federation.Request) (*federation.Response, error) {
	c := g.s.view.byID[id]
	beat.Version, beat.Group = 1, g.home.key.ID
	for i := range beat.Topics {
		beat.Topics[i].TopicID = c.ids.TopicToBackend(beat.Topics[i].TopicID)
	}
	req := kmsg.Request(beat)
	if g.kind == kindShare {
		req = shareHeartbeatOf(beat)
	}
	answer, err := g.s.toPiece(g.home)(ctx, c, req)
	var code int16
	if err != nil {
		code = g.s.pieceFailure(c, req, err)
	} else {
		code = translate.ErrorCode(answer)
	}
	if code == kerr.UnsupportedVersion.Code {
		return nil, g.unsupportedOn(c)
	}
	if code == kerr.GroupIDNotFound.Code && beat.MemberEpoch == 0 {
		g.s.refused("group", g.home.name, fmt.Sprintf("%s has another kind of group under this ID, if only its offsets; delete that group, or use another ID", c.Name))
	}
	if code != 0 {
		return nil, federationError(code)
	}
	resp, ok := answer.(*federation.Response)
	if !ok {
		resp = fromShareResponse(answer.(*kmsg.ShareGroupHeartbeatResponse))
	}
	if resp.Assignment != nil {
		for topic := range translate.TopicsOf(resp.Assignment).All() {
			topic.SetID(c.ids.TopicToVirtual(topic.ID()))
		}
	}
	return resp, nil
}

func (g federatedGroup) EpochOf(ctx context.Context, id topicmap.ClusterID, memberID string) (int32, error) {
	piece := g.s.inspectPiece(ctx, g.home, g.s.view.byID[id], g.kind)
	// A cluster that will not describe the group may still take a join.
	if err := federationError(piece.failure); errors.Is(err, federation.ErrSilent) {
		return 0, err
	}
	if described := piece.assigned(); described != nil {
		for _, member := range described.Members {
			if member.MemberID == memberID && member.MemberType != classicMember {
				return member.MemberEpoch, nil
			}
		}
	}
	return 0, nil
}

func federationError(code int16) error {
	if asPieceError(code) == kerr.CoordinatorLoadInProgress.Code {
		return federation.ErrSilent
	}
	return kerr.ErrorForCode(code)
}
