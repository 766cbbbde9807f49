package router

// A rejected step is recorded in its transaction as the sentinel: a partition
// that no client can add. The coordinator stores it, fences it by epoch and
// clears it at the abort, so weaver needs no state. endTxn checks for it. Where
// the sentinel is unavailable, the producer is fenced instead.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

const (
	// preventCommitTimeout bounds the retries of one call of preventCommit. The client then retries its step.
	preventCommitTimeout = 5 * time.Second
	preventCommitBackoff = 20 * time.Millisecond

	// sentinelReplicationFactor applies on a cluster with at least that many brokers. An abort
	// completes only when the sentinel has a leader, and Kafka's default factor is 1.
	sentinelReplicationFactor = 3
)

// Transaction states, as DescribeTransactions names them.
const (
	stateOngoing       = "Ongoing"
	statePrepareCommit = "PrepareCommit"
	statePrepareAbort  = "PrepareAbort"
	stateCompleteAbort = "CompleteAbort"
)

// preventionOutcome is the result of preventCommit.
type preventionOutcome uint8

const (
	// commitStillPossible follows a transient failure. The step must get a retriable error.
	commitStillPossible preventionOutcome = iota
	sentinelAdded
	producerFenced
	// epochStale means that the coordinator already had another producer ID or epoch.
	epochStale
)

// usesSentinel is false for a view with one cluster, whose commits are forwarded unchecked.
func (v *view) usesSentinel() bool { return len(v.clusters) > 1 }

func hasSentinel(state transactionState) bool {
	return slices.ContainsFunc(state.Topics, func(topic transactionTopic) bool { return topic.Topic == topicmap.SentinelTopic })
}

// rejectStep returns code if p's transaction can no longer commit, and otherwise a retriable error.
func (s *session) rejectStep(ctx context.Context, p transactionProducer, code int16) int16 {
	if s.preventCommit(ctx, p) == commitStillPossible {
		return kerr.CoordinatorLoadInProgress.Code
	}
	return code
}

// preventCommit makes p's current transaction unable to commit. A handler calls
// it before it sends a rejection, because some clients commit regardless.
func (s *session) preventCommit(ctx context.Context, p transactionProducer) preventionOutcome {
	ctx, cancel := context.WithTimeout(ctx, preventCommitTimeout)
	defer cancel()
	if !s.view.usesSentinel() {
		return s.fenceProducer(ctx, p, "a view with one cluster does not check commits; fix that step, and create a new producer")
	}
	code := s.addSentinel(ctx, p)
	switch {
	case code == 0:
		return sentinelAdded
	case isFencedCode(code):
		return epochStale
	case isTransient(code):
		return commitStillPossible
	}
	return s.fenceProducer(ctx, p, fmt.Sprintf("topic %s is unavailable on %s (%s); to let producers abort and continue, "+
		"create it with one partition and allow weaver's principal WRITE and DESCRIBE on it",
		topicmap.SentinelTopic, p.cluster.Name, outcomeOf(code)))
}

// addSentinel returns 0 once DescribeTransactions lists the sentinel in p's
// transaction, or that transaction has ended. It creates the topic if necessary.
func (s *session) addSentinel(ctx context.Context, p transactionProducer) int16 {
	send := s.toCoordinator(p.home)
	// From v4 the request is for brokers only. A coordinator accepts v3 in transaction version 2 too.
	req := &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.key.ID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topicmap.SentinelTopic, Partitions: []int32{0}}},
	}
	add := func() int16 { return s.sendForCode(ctx, p.home, req, send) }
	code := retryOnCodes(ctx, add, kerr.ConcurrentTransactions)
	if code == kerr.UnknownTopicOrPartition.Code {
		if code = s.createSentinelTopic(ctx, p.home); code != 0 {
			return code
		}
		// The coordinator learns of the topic after the controller.
		code = retryOnCodes(ctx, add, kerr.ConcurrentTransactions, kerr.UnknownTopicOrPartition)
	}
	if code != 0 {
		return code
	}
	// An ACL can allow WRITE and deny DESCRIBE, and endTxn would then miss the sentinel.
	state := s.fetchTransactionState(ctx, p.home, send)
	if state.ErrorCode == 0 && p.isCurrent(state) && state.State == stateOngoing && !hasSentinel(state) {
		return kerr.TopicAuthorizationFailed.Code
	}
	return state.ErrorCode
}

// createSentinelTopic returns 0 if the topic now exists on h's cluster.
func (s *session) createSentinelTopic(ctx context.Context, h home) int16 {
	topic := kmsg.CreateTopicsRequestTopic{Topic: topicmap.SentinelTopic, NumPartitions: 1, ReplicationFactor: -1}
	if len(h.cluster.State().Brokers) >= sentinelReplicationFactor {
		topic.ReplicationFactor = sentinelReplicationFactor
	}
	req := &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: int32(preventCommitTimeout.Milliseconds())}
	code := s.sendForCode(ctx, h, req, s.write)
	if code == kerr.TopicAlreadyExists.Code {
		return 0
	}
	s.audit(req, subject{kind: "topic", name: topic.Topic, cluster: h.cluster, backend: topic.Topic}, code)
	return code
}

// fenceProducer bumps p's epoch with InitProducerId, which aborts its open
// transaction. reason says why the sentinel is not used, and is logged.
func (s *session) fenceProducer(ctx context.Context, p transactionProducer, reason string) preventionOutcome {
	const defaultTimeoutMillis = 10_000
	send := s.toCoordinator(p.home)
	outcome := epochStale
	code := retryOnCodes(ctx, func() int16 {
		// InitProducerId with a stale epoch would abort the successor's open transaction.
		// Before Kafka 3.0 the epoch cannot be checked, and atomicity takes priority.
		state := s.fetchTransactionState(ctx, p.home, send)
		switch {
		case state.ErrorCode == kerr.UnsupportedVersion.Code:
		case state.ErrorCode != 0:
			return state.ErrorCode
		case state.State == statePrepareCommit, state.State == statePrepareAbort:
			// After an epoch overflow, the new producer ID is described only once this completes.
			return kerr.ConcurrentTransactions.Code
		case !p.isCurrent(state):
			return kerr.ProducerFenced.Code
		}
		outcome = producerFenced
		return s.sendForCode(ctx, p.home, &kmsg.InitProducerIDRequest{
			Version: 4, TransactionalID: &p.key.ID, ProducerID: p.id, ProducerEpoch: p.epoch,
			TransactionTimeoutMillis: cmp.Or(state.TimeoutMillis, defaultTimeoutMillis),
		}, send)
	}, kerr.ConcurrentTransactions)
	if outcome == producerFenced {
		s.refused("transaction", p.name, "its producer is fenced after a rejected step, because "+reason)
	}
	if code != 0 && !isFencedCode(code) {
		return commitStillPossible
	}
	return outcome
}

// isFencedCode reports whether code means that the coordinator would also reject this producer's commit.
func isFencedCode(code int16) bool {
	return isOneOf(code, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping,
		kerr.TransactionalIDNotFound, kerr.TransactionalIDAuthorizationFailed)
}

// isTransient reports whether the request that failed with code may succeed if it is repeated.
func isTransient(code int16) bool {
	return code == kerr.ConcurrentTransactions.Code || kerr.IsRetriable(kerr.ErrorForCode(code))
}

func isOneOf(code int16, errs ...*kerr.Error) bool {
	return slices.ContainsFunc(errs, func(err *kerr.Error) bool { return err.Code == code })
}

// retryOnCodes repeats attempt while it returns the code of one of retriable and ctx is not done.
func retryOnCodes(ctx context.Context, attempt func() int16, retriable ...*kerr.Error) int16 {
	for backoff := preventCommitBackoff; ; backoff = min(2*backoff, preventCommitTimeout/10) {
		code := attempt()
		if !isOneOf(code, retriable...) {
			return code
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return code
		}
	}
}
