package federation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// PlaceEvery is how often a subscription is resolved again, to notice new topics.
	PlaceEvery = 5 * time.Second
	// SuspendAfter is how long a client keeps its partitions on a cluster that accepts
	// no heartbeat. It is well below Kafka's default session timeout of 45s.
	SuspendAfter = 10 * time.Second
	// idleIntervalMillis paces a member that no cluster has given an interval. It
	// is Kafka's default, as librdkafka waits only one interval for a response.
	idleIntervalMillis = 5000
	unchangedTimeout   = -1
)

// errNeedFull makes a client repeat everything in its next heartbeat. Every
// client keeps its partitions on this error, and tries again at once.
var errNeedFull = kerr.NotCoordinator

var noTopicID translate.TopicID

// Member is what is remembered of one client between heartbeats. The zero
// value knows nothing.
type Member struct {
	// Shared is set in a share group, where nobody owns a partition.
	Shared bool
	// ConnectedAt is when the client's connection sent its first heartbeat. It
	// stands in for the last accepted heartbeat on a cluster whose state is rebuilt.
	ConnectedAt time.Time

	pieces map[topicmap.ClusterID]*piece // nil until a full heartbeat has come
	// profile has the fields that clients send only when they change.
	profile      Request
	subscription Subscription
	placement    Placement
	placed       time.Time
	told         partitions // the assignment that the client has
	provisional  bool       // Admit could not complete its check
}

// partitions holds sorted partition numbers, and no topic that has none.
type partitions map[translate.TopicID][]int32

type ownedTopic = kmsg.ConsumerGroupHeartbeatRequestTopic

// Heartbeat serves a client's heartbeat, which must have a member ID. An error is a *kerr.Error.
func (m *Member) Heartbeat(ctx context.Context, clusters Clusters, req *Request) (*Response, error) {
	resp, err := m.heartbeat(ctx, clusters, req)
	if err != nil && !errors.Is(err, errNeedFull) {
		m.forget()
	}
	return resp, err
}

// EpochOn is the member's last known epoch on a cluster, or 0.
func (m *Member) EpochOn(cluster topicmap.ClusterID) int32 {
	if p := m.pieces[cluster]; p != nil {
		return p.epoch
	}
	return 0
}

// Known reports whether a heartbeat has made this a member.
func (m *Member) Known() bool { return m.pieces != nil }

// Reconfigure applies a config reload, after which the view has these clusters.
// The next heartbeat resolves the subscription again.
func (m *Member) Reconfigure(clusters []topicmap.ClusterID) {
	m.placed = time.Time{}
	for cluster := range m.pieces {
		if !slices.Contains(clusters, cluster) {
			m.forget()
			return
		}
	}
}

func (m *Member) forget() { *m = Member{Shared: m.Shared, ConnectedAt: m.ConnectedAt} }

func (m *Member) heartbeat(ctx context.Context, clusters Clusters, req *Request) (*Response, error) {
	r := &round{Member: m, clusters: clusters, req: req, joining: req.MemberEpoch == joinEpoch}
	r.full = req.RebalanceTimeoutMillis != unchangedTimeout && req.Topics != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	switch {
	case req.MemberEpoch < staticLeaveEpoch, r.joining && (!r.full || len(req.Topics) > 0):
		return nil, kerr.InvalidRequest
	case req.MemberEpoch < joinEpoch:
		return r.leaveAll(ctx), nil
	case r.joining:
		m.forget()
	case !m.Known() && !r.full:
		return nil, errNeedFull
	}
	r.recovering = !m.Known() && !r.joining
	if err := r.place(ctx, m.note(req)); err != nil {
		return nil, err
	}
	r.cutOwned(ctx)
	r.addPieces()
	if err := r.stepAll(ctx); err != nil {
		return nil, err
	}
	return r.answer(), nil
}

// note remembers the fields that a heartbeat has, and reports whether the subscription is new.
func (m *Member) note(req *Request) bool {
	p, was := &m.profile, m.subscription
	p.InstanceID = cmp.Or(req.InstanceID, p.InstanceID)
	p.RackID = cmp.Or(req.RackID, p.RackID)
	p.ServerAssignor = cmp.Or(req.ServerAssignor, p.ServerAssignor)
	if req.RebalanceTimeoutMillis != unchangedTimeout {
		p.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	if req.SubscribedTopicNames != nil {
		m.subscription.Names = slices.Sorted(slices.Values(req.SubscribedTopicNames))
	}
	if req.SubscribedTopicRegex != nil {
		m.subscription.Regex = *req.SubscribedTopicRegex
	}
	return m.subscription.Regex != was.Regex || !slices.Equal(m.subscription.Names, was.Names)
}

// round is the serving of one heartbeat.
type round struct {
	*Member
	clusters Clusters
	req      *Request

	full       bool // the client left nothing out
	joining    bool // it owns nothing, and starts over
	recovering bool // it is a member already, but new to this connection

	owned     map[topicmap.ClusterID][]ownedTopic
	unlocated []ownedTopic // goes to every piece: leaving a topic out would give it up
}

func (r *round) place(ctx context.Context, isNew bool) error {
	if !isNew && len(r.placement.Silent) == 0 && time.Since(r.placed) < PlaceEvery {
		return nil
	}
	placement, err := r.clusters.Place(ctx, r.subscription, isNew)
	if err != nil {
		return err
	}
	isChanged := !maps.EqualFunc(placement.Topics, r.placement.Topics, slices.Equal)
	switch {
	case r.recovering:
		// Another connection may have admitted the member provisionally, so the next placement checks it.
		r.provisional = true
	case isChanged || r.provisional:
		err := r.clusters.Admit(ctx, placement)
		// A member that already reads these topics gains nothing from a retriable error.
		r.provisional = errors.Is(err, ErrSilent) || !isChanged && kerr.IsRetriable(err)
		if err != nil && !r.provisional {
			return err
		}
	}
	r.placement, r.placed = placement, time.Now()
	return nil
}

// cutOwned sorts the client's partitions by cluster.
func (r *round) cutOwned(ctx context.Context) {
	var ids []translate.TopicID
	for _, topic := range r.req.Topics {
		ids = append(ids, topic.TopicID)
	}
	likely := slices.DeleteFunc(r.clusters.All(), func(cluster topicmap.ClusterID) bool {
		return r.pieces[cluster] == nil && len(r.placement.Topics[cluster]) == 0 && !r.placement.Silent[cluster]
	})
	located := r.clusters.Locate(ctx, ids, likely)
	r.owned = map[topicmap.ClusterID][]ownedTopic{}
	for _, topic := range r.req.Topics {
		if len(topic.Partitions) == 0 {
			continue
		}
		on, ok := located[topic.TopicID]
		if !ok {
			r.unlocated = append(r.unlocated, topic)
		}
		for _, cluster := range on {
			r.owned[cluster] = append(r.owned[cluster], topic)
		}
	}
}

// addPieces makes a piece for each cluster that has something of the member's.
func (r *round) addPieces() {
	if r.pieces == nil {
		r.pieces = map[topicmap.ClusterID]*piece{}
	}
	for _, cluster := range r.clusters.All() {
		owns := len(r.owned[cluster]) > 0
		if r.pieces[cluster] != nil || !owns && len(r.placement.Topics[cluster]) == 0 {
			continue
		}
		// What the client owns stands until the cluster says otherwise.
		r.pieces[cluster] = &piece{cluster: cluster, unsure: r.recovering || owns, assigned: partitionsOf(r.owned[cluster]), acceptedAt: r.ConnectedAt}
	}
}

func (r *round) stepAll(ctx context.Context) error {
	clusters := slices.Sorted(maps.Keys(r.pieces))
	var failure error
	for _, err := range parallel.Map(clusters, func(cluster topicmap.ClusterID) error { return r.step(ctx, r.pieces[cluster]) }) {
		if err != nil && (failure == nil || errors.Is(failure, errNeedFull)) {
			failure = err
		}
	}
	maps.DeleteFunc(r.pieces, func(_ topicmap.ClusterID, p *piece) bool { return p.gone })
	// A member that is fenced keeps its other pieces, as the client may still be reading.
	if failure != nil && r.joining {
		r.leaveEach(ctx, clusters, r.restartEpoch())
	}
	return failure
}

func (r *round) answer() *Response {
	resp := &Response{MemberID: &r.req.MemberID, MemberEpoch: Epoch}
	assigned := partitions{}
	var intervals []int32
	suspended := false
	for _, p := range r.pieces {
		if !r.Shared && p.suspendIfExpired() {
			suspended = true
		}
		maps.Copy(assigned, p.assigned)
		if p.intervalMillis > 0 {
			intervals = append(intervals, p.intervalMillis)
		}
		// Transactional commits carry the epoch, and only a real one can fence them.
		if len(r.pieces) == 1 {
			resp.MemberEpoch = cmp.Or(p.epoch, r.req.MemberEpoch, Epoch)
		}
	}
	resp.HeartbeatIntervalMillis = idleIntervalMillis
	if len(intervals) > 0 {
		resp.HeartbeatIntervalMillis = slices.Min(intervals)
	}
	// franz-go forgets a topic's ID when Metadata cannot give it, and owns its
	// partitions under none. Any assignment takes them away, so it waits for a change.
	_, unnamed := assigned[noTopicID]
	delete(assigned, noTopicID)
	if unnamed && r.recovering {
		r.told = partitionsOf(r.req.Topics)
		delete(r.told, noTopicID)
	}
	if suspended || r.full && !unnamed || !maps.EqualFunc(assigned, r.told, slices.Equal) {
		resp.Assignment, r.told = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}, assigned
		for id, numbers := range assigned {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: id, Partitions: numbers})
		}
	}
	return resp
}

func (r *round) leaveAll(ctx context.Context) *Response {
	clusters := r.clusters.All()
	if r.Known() {
		clusters = slices.Collect(maps.Keys(r.pieces))
	}
	r.note(r.req)
	r.leaveEach(ctx, clusters, r.req.MemberEpoch)
	r.forget()
	return &Response{MemberID: &r.req.MemberID, MemberEpoch: r.req.MemberEpoch}
}

func (r *round) leaveEach(ctx context.Context, clusters []topicmap.ClusterID, epoch int32) {
	parallel.Map(clusters, func(cluster topicmap.ClusterID) error {
		r.leave(ctx, cluster, epoch)
		return nil
	})
}

func partitionsOf(owned []ownedTopic) partitions {
	ps := partitions{}
	for _, topic := range owned {
		ps.add(topic.TopicID, topic.Partitions)
	}
	return ps
}

func (ps partitions) add(id translate.TopicID, numbers []int32) {
	if len(numbers) > 0 {
		ps[id] = slices.Sorted(slices.Values(numbers))
	}
}
