package federation

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/topic-weaver/weaver/topicmap"
)

// piece is a member's native membership on one cluster.
type piece struct {
	cluster        topicmap.ClusterID
	epoch          int32 // 0 until it has joined
	assigned       partitions
	intervalMillis int32
	acceptedAt     time.Time // when the cluster last accepted a heartbeat

	// unsure is set when the cluster and the client may have missed each other's
	// words. It takes the cluster's epoch and a full heartbeat to clear it.
	unsure bool
	// held is set from the assigning of a partition until the client says that it has none.
	held bool
	gone bool
}

// step takes a piece through one heartbeat. A silent cluster holds up nobody:
// its piece keeps what it had, until suspendIfExpired.
func (r *round) step(ctx context.Context, p *piece) error {
	err := r.advance(ctx, p)
	if errors.Is(err, ErrSilent) {
		p.unsure = true
		return nil
	}
	return err
}

// suspendIfExpired clears the assignment once the cluster has accepted no
// heartbeat for SuspendAfter, and reports whether that removed any partition.
// The cluster sends the assignment again in its response to a full heartbeat.
func (p *piece) suspendIfExpired() bool {
	if !p.unsure || len(p.assigned) == 0 || time.Since(p.acceptedAt) < SuspendAfter {
		return false
	}
	p.assigned = partitions{}
	return true
}

func (r *round) advance(ctx context.Context, p *piece) error {
	wasUnsure := p.unsure
	if r.req.Topics != nil {
		p.held = len(r.owned[p.cluster]) > 0 || len(p.assigned) > 0
	}
	if p.unsure {
		if err := r.catchUp(ctx, p); err != nil {
			return err
		}
	}
	if len(r.placement.Topics[p.cluster]) == 0 && (r.Shared || !p.held || p.epoch == joinEpoch) {
		r.leave(ctx, p.cluster, leaveEpoch)
		p.gone = true
		return nil
	}
	if p.epoch == joinEpoch {
		return r.join(ctx, p)
	}
	switch err := r.send(ctx, p); {
	case errors.Is(err, kerr.FencedMemberEpoch) && !wasUnsure:
		p.unsure = true // the client may have been heartbeating on another connection
		return errNeedFull
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.GroupIDNotFound):
		// These would make a client take a new member ID, or give up.
		return kerr.FencedMemberEpoch
	default:
		return err
	}
}

// catchUp learns the piece's epoch from its cluster.
func (r *round) catchUp(ctx context.Context, p *piece) error {
	if r.placement.Silent[p.cluster] {
		return ErrSilent // a subscription that lacks topics would revoke them
	}
	epoch, err := r.clusters.EpochOf(ctx, p.cluster, r.req.MemberID)
	// While several clusters were down, each was taken to have the topics of all.
	wasMistaken := p.epoch == joinEpoch && len(r.owned[p.cluster]) == 0 && len(r.unlocated) == 0
	switch {
	case err != nil:
		return err
	case !r.full:
		return errNeedFull
	case epoch <= joinEpoch && p.held && !r.Shared && !wasMistaken:
		return kerr.FencedMemberEpoch
	}
	p.epoch, p.unsure = max(epoch, joinEpoch), false
	return nil
}

func (r *round) join(ctx context.Context, p *piece) error {
	err := r.send(ctx, p)
	// The cluster may still have this very member. Another's instance ID is
	// safe from the leave, which the cluster refuses.
	if errors.Is(err, kerr.FencedMemberEpoch) || errors.Is(err, kerr.UnreleasedInstanceID) {
		r.leave(ctx, p.cluster, r.restartEpoch())
		err = r.send(ctx, p)
	}
	// The instance's last run could not leave a cluster that was down, and will time out there.
	if errors.Is(err, kerr.UnreleasedInstanceID) && !r.joining {
		return ErrSilent
	}
	return err
}

// send gives the cluster a heartbeat at the piece's epoch.
func (r *round) send(ctx context.Context, p *piece) error {
	req := r.profile
	req.MemberID, req.MemberEpoch = r.req.MemberID, p.epoch
	req.SubscribedTopicNames = append([]string{}, r.placement.Topics[p.cluster]...)
	req.SubscribedTopicRegex = new("") // a static member would inherit one from a run without weaver
	if p.epoch == joinEpoch {
		req.Topics = []ownedTopic{}
	} else if r.req.Topics != nil { // null says nothing, while empty gives up everything
		req.Topics = append(append([]ownedTopic{}, r.owned[p.cluster]...), r.unlocated...)
	}
	resp, err := r.clusters.Heartbeat(ctx, p.cluster, &req)
	if err != nil {
		return err
	}
	p.epoch, p.intervalMillis = resp.MemberEpoch, resp.HeartbeatIntervalMillis
	p.acceptedAt = time.Now()
	if resp.Assignment != nil {
		p.assigned = partitions{}
		for _, topic := range resp.Assignment.Topics {
			p.assigned.add(topic.TopicID, topic.Partitions)
		}
		p.held = p.held || len(p.assigned) > 0
	}
	return nil
}

// leave needs no answer: a cluster that misses it drops the member when its session ends.
func (r *round) leave(ctx context.Context, cluster topicmap.ClusterID, epoch int32) {
	_, _ = r.clusters.Heartbeat(ctx, cluster, &Request{
		MemberID: r.req.MemberID, MemberEpoch: epoch, InstanceID: r.profile.InstanceID, RebalanceTimeoutMillis: unchangedTimeout,
	})
}

// restartEpoch leaves in the way that keeps a static member's partitions for its return.
func (r *round) restartEpoch() int32 {
	if r.profile.InstanceID != nil {
		return staticLeaveEpoch
	}
	return leaveEpoch
}
