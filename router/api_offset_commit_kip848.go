package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// A KIP-848 member is known to every cluster that it reads. So its commit goes
// to each under its own ID and the epoch that it has there, and each fences it.

const (
	// federatedEpoch is the member epoch that a client sees while its membership
	// is not exactly one piece, so that no cluster's own epoch describes it.
	federatedEpoch = federation.Epoch
	// firstCommitWithEpoch is the oldest OffsetCommit that a KIP-848 member may send.
	firstCommitWithEpoch = 9
)

// committer is what the clusters said of the member that last committed on a
// connection. Some clients heartbeat on another.
type committer struct {
	key        memberKey
	generation int32
	epochs     map[topicmap.ClusterID]int32 // 0 where it is no KIP-848 member
}

// isKIP848Commit is false for a commit that is all on the home under a real
// epoch, which goes there unchanged whatever the protocol. An error means that
// the cluster did not say; a wrong guess would tell the member that it was expelled.
func (s *session) isKIP848Commit(ctx context.Context, cm commit, parts []*part) (bool, error) {
	switch {
	case cm.req.Generation == federatedEpoch:
		return true, nil
	case cm.req.Version < firstCommitWithEpoch, len(parts) != 1, parts[0].cluster == cm.home.cluster:
		return false, nil
	}
	// A real epoch looks like a classic generation.
	epoch := s.memberEpochs(ctx, cm, parts, false)[0]
	return epoch.value > 0, epoch.err
}

func (s *session) commitAsKIP848Member(ctx context.Context, cm commit, parts []*part) {
	if cm.req.Generation != federatedEpoch {
		s.sendCommits(ctx, cm, parts, func(*part) *kmsg.OffsetCommitRequest { return cm.req })
		return
	}
	// The client's epoch never changes, so it is for weaver to keep up with the clusters'.
	trial := commit{cm.home, cm.req, kmsg.NewPtrOffsetCommitResponse()}
	s.commitAtEpochs(ctx, trial, parts, false)
	if translate.HasError(trial.resp, kerr.StaleMemberEpoch.Code) || translate.HasError(trial.resp, kerr.UnknownMemberID.Code) {
		s.commitAtEpochs(ctx, cm, parts, true)
	} else {
		merge(cm.resp, trial.resp)
	}
}

func (s *session) commitAtEpochs(ctx context.Context, cm commit, parts []*part, askAgain bool) {
	var known []*part
	requests := map[*part]*kmsg.OffsetCommitRequest{}
	for i, epoch := range s.memberEpochs(ctx, cm, parts, askAgain) {
		switch p := parts[i]; {
		case epoch.err != nil:
			failParts(cm.resp, kerr.CoordinatorLoadInProgress.Code, p)
		case epoch.value <= 0:
			failParts(cm.resp, kerr.UnknownMemberID.Code, p)
		default:
			known, requests[p] = append(known, p), translate.Copy(cm.req)
			requests[p].Generation = epoch.value
		}
	}
	// The home is only one more cluster to such a member.
	cm.home.cluster = nil
	s.sendCommits(ctx, cm, known, func(p *part) *kmsg.OffsetCommitRequest { return requests[p] })
}

// memberEpochs returns the member's epoch on each part's cluster.
func (s *session) memberEpochs(ctx context.Context, cm commit, parts []*part, askAgain bool) []outcome[int32] {
	key, last := newMemberKey(kindConsumer, cm.home, cm.req.MemberID), &s.committer
	if askAgain || last.key != key || last.generation != cm.req.Generation {
		*last = committer{key, cm.req.Generation, map[topicmap.ClusterID]int32{}}
	}
	member := s.members[key]
	epochs := inParallel(parts, func(p *part) (int32, error) {
		if member != nil && !askAgain && member.EpochOn(p.cluster.ID) > 0 {
			return member.EpochOn(p.cluster.ID), nil
		}
		if epoch, ok := last.epochs[p.cluster.ID]; ok {
			return epoch, nil
		}
		return federatedGroup{s, cm.home, kindConsumer}.EpochOf(ctx, p.cluster.ID, cm.req.MemberID)
	})
	for i, epoch := range epochs {
		if epoch.err == nil {
			last.epochs[parts[i].cluster.ID] = epoch.value
		}
	}
	return epochs
}
