package router

// A partition whose cluster is unavailable fails its commit with
// COORDINATOR_LOAD_IN_PROGRESS. But clients commit before they revoke, and
// retry that error: Java until its rebalance timeout, and franz-go for 30s per
// queued commit, with KIP-848 heartbeats stopped while it keeps fetching. So a
// member that has to revoke partitions gets an error that ends those retries.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

const (
	// commitRetryTimeout is how long a connection's commits may fail before franz-go is made to stop retrying them.
	commitRetryTimeout = 3 * time.Second
	// commitFailureExpiry is the interval after which a failed commit starts a new series.
	commitFailureExpiry = 30 * time.Second
)

// commitFailures is a series of commits that failed on an unavailable cluster.
type commitFailures struct{ first, last time.Time }

// recordFailure returns the duration of the series so far.
func (failures *commitFailures) recordFailure() time.Duration {
	now := time.Now()
	if now.Sub(failures.last) > commitFailureExpiry {
		failures.first = now
	}
	failures.last = now
	return now.Sub(failures.first)
}

// replaceBlockingErrors replaces COORDINATOR_LOAD_IN_PROGRESS in the response
// to a member's commit, if retries would stall the member's other partitions.
func (s *session) replaceBlockingErrors(ctx context.Context, cm commit) {
	blocking := kerr.CoordinatorLoadInProgress.Code
	if !translate.HasError(cm.resp, blocking) {
		return
	}
	replacement := s.selectCommitError(ctx, cm)
	for _, topic := range cm.resp.Topics {
		for i := range topic.Partitions {
			if topic.Partitions[i].ErrorCode == blocking {
				topic.Partitions[i].ErrorCode = replacement.Code
			}
		}
	}
}

func (s *session) selectCommitError(ctx context.Context, cm commit) *kerr.Error {
	h, req := cm.home, cm.req
	// This error is retriable, but franz-go returns it to the caller, and it is
	// the only retriable one that ends the commit before Java's KIP-848 revocation.
	if req.Generation == federatedEpoch {
		return kerr.UnknownTopicOrPartition
	}
	failingFor := s.commitFailures.recordFailure()
	// Java's classic consumer repeats every retriable commit before it rejoins.
	// A KIP-848 member with a real epoch fails this heartbeat; it reads one cluster only.
	heartbeat := &kmsg.HeartbeatRequest{Version: 4, Group: h.key.ID, Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID}
	resp, err := s.toPiece(h)(ctx, h.cluster, heartbeat)
	if err != nil {
		return kerr.CoordinatorLoadInProgress
	}
	code := translate.ErrorCode(resp)
	if code == kerr.RebalanceInProgress.Code {
		return kerr.RebalanceInProgress
	}
	if code == 0 && s.needsSuspension(ctx, h, s.loadSubscription(ctx, h, req.MemberID, req.Generation).active) {
		return kerr.RebalanceInProgress
	}
	// Before a rejoin of its own, franz-go waits for its queued commits without
	// heartbeats. The coordinator would expel it while it still owns partitions.
	if failingFor >= commitRetryTimeout {
		return kerr.UnknownTopicOrPartition
	}
	return kerr.CoordinatorLoadInProgress
}
