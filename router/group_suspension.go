package router

// A classic member reads none of its partitions until one OffsetFetch has
// succeeded for all of them. So the topics of an unreachable cluster are
// suspended: JoinGroup marks them in the subscription that the coordinator
// stores, and the leader does not see or assign them. Any instance can read
// that subscription, and requests a rejoin when it no longer fits the clusters.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// classicSuspendAfter is how long a cluster is down before running members suspend its topics.
	classicSuspendAfter = 5 * time.Second
	// describeRetryTimeout is how long a join waits for the group's coordinator on a cluster that is up.
	describeRetryTimeout  = 2 * time.Second
	describeRetryInterval = 200 * time.Millisecond
	// A member's heartbeats and joins may use instances that disagree about a
	// cluster. The backoff between rejoin requests limits the resulting rebalances.
	minRejoinBackoff = 5 * time.Second
	maxRejoinBackoff = time.Minute
)

// errDeferredJoinReady closes the connection of a new member whose cluster has
// returned. sarama repeats a join without refreshing its Metadata, and would
// then take its partitions for leaderless for 10 minutes. A close makes it refresh.
var errDeferredJoinReady = proxy.Routine(errors.New("the cluster that a JoinGroup waited for has returned, and the client must refresh its metadata"))

// memberSubscription is a classic member's topics, by virtual name.
type memberSubscription struct {
	active    []string
	suspended []string
}

// cachedSubscription is the stored subscription of the connection's member in one generation.
type cachedSubscription struct {
	memberSubscription
	member     memberKey
	generation int32
}

// rejoinTimer limits how often a connection's heartbeats request a rejoin.
type rejoinTimer struct {
	notBefore time.Time
	backoff   time.Duration
}

// describeWithRetries is groupPieces, but waits briefly for a coordinator that
// is loading or moving, because a suspension costs a second rebalance.
func (s *session) describeWithRetries(ctx context.Context, h home, clusters []*cluster) []groupPiece {
	deadline := time.Now().Add(describeRetryTimeout)
	isTransient := func(piece groupPiece) bool { return piece.isUnavailable() && piece.cluster.Up() }
	for {
		pieces := s.groupPieces(ctx, h, clusters)
		if !slices.ContainsFunc(pieces, isTransient) || time.Now().After(deadline) {
			return pieces
		}
		select {
		case <-time.After(describeRetryInterval):
		case <-ctx.Done():
			return pieces
		}
	}
}

// selectSuspendedTopics returns the topics that a joining member must not be
// assigned, or an error code. pieces describes the group on reach.clusters.
func (s *session) selectSuspendedTopics(ctx context.Context, h home, req *kmsg.JoinGroupRequest, reach memberReach, pieces []groupPiece) (suspended map[string]bool, code int16) {
	suspended = map[string]bool{}
	// A static member that restarts gets its old assignment with no rebalance, so
	// its subscription must still say which topics that assignment lacks.
	if req.MemberID == "" && req.InstanceID != nil {
		piece := s.inspectPiece(ctx, h, h.cluster, kindClassic)
		if piece.isUnavailable() {
			return nil, kerr.CoordinatorNotAvailable.Code
		}
		stored, found := piece.findSubscription(func(member kmsg.DescribeGroupsResponseGroupMember) bool {
			return member.InstanceID != nil && *member.InstanceID == *req.InstanceID
		})
		for _, name := range stored.suspended {
			suspended[name] = true
		}
		if found {
			return suspended, 0
		}
	}
	var hasUnavailable, hasAvailable bool
	for name, p := range reach.topics {
		suspended[name] = isTopicUnavailable(p, pieces)
		hasUnavailable = hasUnavailable || suspended[name]
		hasAvailable = hasAvailable || !suspended[name] && p.problem == noProblem
	}
	if hasAvailable || !hasUnavailable {
		return suspended, 0
	}
	// The leader must be left a topic: librdkafka 2.0's cooperative assignor crashes
	// without one. So a new member waits for its cluster, as it would without weaver.
	// An existing member must not delay the others, unless it adds a topic for which checkJoin has not run.
	if req.MemberID == "" || s.addsTopic(h, req.MemberID, reach) {
		s.joinWasDeferred = true
		return nil, kerr.CoordinatorLoadInProgress.Code
	}
	return nil, 0
}

// addsTopic reports whether reach has a topic that was not active in the member's cached subscription.
func (s *session) addsTopic(h home, memberID string, reach memberReach) bool {
	cached := s.subscription
	if cached.member != newMemberKey(kindClassic, h, memberID) || len(cached.active) == 0 {
		return false
	}
	active := slices.Sorted(slices.Values(cached.active))
	for name := range reach.topics {
		if _, isActive := slices.BinarySearch(active, name); !isActive {
			return true
		}
	}
	return false
}

// isTopicUnavailable reports whether the group's offsets for p cannot be read now.
func isTopicUnavailable(p place, pieces []groupPiece) bool {
	return p.problem == unreachable ||
		slices.ContainsFunc(pieces, func(piece groupPiece) bool { return piece.cluster == p.cluster && piece.isUnavailable() })
}

// findSubscription returns the stored subscription of the first matching member.
// A coordinator describes subscriptions only while the group is stable.
func (piece groupPiece) findSubscription(matches func(kmsg.DescribeGroupsResponseGroupMember) bool) (_ memberSubscription, found bool) {
	if piece.classic == nil || piece.classic.ProtocolType != consumerProtocol {
		return memberSubscription{}, false
	}
	index := slices.IndexFunc(piece.classic.Members, matches)
	if index < 0 {
		return memberSubscription{}, false
	}
	sub, ok := translate.ReadSubscription(piece.classic.Members[index].ProtocolMetadata)
	if !ok {
		return memberSubscription{}, false
	}
	// The clones do not retain the backend names between the two lists.
	return memberSubscription{active: slices.Clone(sub.Topics), suspended: slices.Clone(sub.Suspended)}, true
}

func (s *session) cacheSubscription(h home, memberID string, generation int32, subscription memberSubscription) {
	s.subscription = cachedSubscription{subscription, newMemberKey(kindClassic, h, memberID), generation}
}

// loadSubscription returns a member's stored subscription, which is empty if
// the coordinator does not describe it. It reads each generation once.
func (s *session) loadSubscription(ctx context.Context, h home, memberID string, generation int32) memberSubscription {
	if cached := s.subscription; cached.generation == generation && cached.member == newMemberKey(kindClassic, h, memberID) {
		return cached.memberSubscription
	}
	piece := s.inspectPiece(ctx, h, h.cluster, kindClassic)
	subscription, _ := piece.findSubscription(func(member kmsg.DescribeGroupsResponseGroupMember) bool { return member.MemberID == memberID })
	if piece.failure == 0 && (piece.classic == nil || piece.classic.State == "Stable") {
		s.cacheSubscription(h, memberID, generation, subscription)
	}
	return subscription
}

// shouldRequestRejoin reports whether the response to a member's successful
// heartbeat should be REBALANCE_IN_PROGRESS, so that it suspends or resumes topics.
func (s *session) shouldRequestRejoin(ctx context.Context, h home, memberID string, generation int32) bool {
	timer := &s.rejoinTimer
	if time.Now().Before(timer.notBefore) {
		return false
	}
	subscription := s.loadSubscription(ctx, h, memberID, generation)
	if !s.needsSuspension(ctx, h, subscription.active) && !s.canResume(ctx, h, subscription.suspended) {
		timer.backoff = 0
		return false
	}
	timer.backoff = min(max(2*timer.backoff, minRejoinBackoff), maxRejoinBackoff)
	timer.notBefore = time.Now().Add(timer.backoff)
	return true
}

// needsSuspension reports whether some of topics are on a cluster that has been
// down for classicSuspendAfter, and others are available. A member with no
// available topic gains nothing from a rebalance.
func (s *session) needsSuspension(ctx context.Context, h home, topics []string) bool {
	isDown := func(c *cluster) bool {
		state := c.State()
		return c != h.cluster && state.Err != nil && time.Since(state.Since) >= classicSuspendAfter
	}
	if !slices.ContainsFunc(s.view.clusters, isDown) {
		return false
	}
	var hasUnavailable, hasAvailable bool
	for _, p := range s.find(ctx, topics, recent) {
		hasUnavailable = hasUnavailable || p.problem == unreachable || p.problem == noProblem && isDown(p.cluster)
		hasAvailable = hasAvailable || p.problem == noProblem && p.cluster.Up()
	}
	return hasUnavailable && hasAvailable
}

// canResume reports whether a join would no longer suspend one of the suspended topics.
func (s *session) canResume(ctx context.Context, h home, suspended []string) bool {
	if len(suspended) == 0 {
		return false
	}
	reach := s.resolveReach(ctx, h, suspended)
	pieces := s.groupPieces(ctx, h, slices.DeleteFunc(reach.clusters, func(c *cluster) bool { return c == h.cluster }))
	return slices.ContainsFunc(suspended, func(name string) bool { return !isTopicUnavailable(reach.topics[name], pieces) })
}
