package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// endTxn serves EndTxn v0 to v5. In a view that uses the sentinel, a commit
// costs one DescribeTransactions. All else is forwarded.
func (s *session) endTxn(ctx context.Context, req *kmsg.EndTxnRequest) (kmsg.Response, error) {
	h, ok := s.transaction(req.TransactionalID)
	if !ok {
		return newEndTxnError(kerr.TransactionalIDAuthorizationFailed.Code), nil
	}
	req.TransactionalID = h.key.ID
	if !req.Commit || !s.view.usesSentinel() {
		return s.forwardEndTxn(ctx, h, req, s.toCoordinator(h)), nil
	}
	resp := s.commitUnlessRejected(ctx, h, req)
	if translate.ErrorCode(resp) == kerr.NotCoordinator.Code {
		resp = s.commitUnlessRejected(ctx, h, req)
	}
	return resp, nil
}

// commitUnlessRejected sends DescribeTransactions and EndTxn to one broker: a
// deposed coordinator can describe a stale state, but cannot commit.
func (s *session) commitUnlessRejected(ctx context.Context, h home, req *kmsg.EndTxnRequest) kmsg.Response {
	coordinator, err := h.cluster.access.Coordinator(ctx, s.clientID, h.key)
	if err != nil {
		return newEndTxnError(s.homeFailure(h.cluster, req, err))
	}
	resp := s.commitAtBroker(ctx, h, req, s.toBroker(coordinator.Broker))
	if code := translate.ErrorCode(resp); code == kerr.NotCoordinator.Code || code == kerr.CoordinatorNotAvailable.Code {
		h.cluster.access.ForgetCoordinator(h.key)
	}
	return resp
}

// commitAtBroker forwards a commit, or aborts the transaction if it has the
// sentinel. The error is then UNKNOWN_PRODUCER_ID, from which all clients recover
// with InitProducerId. TRANSACTION_ABORTABLE is fatal to franz-go in version 1.
func (s *session) commitAtBroker(ctx context.Context, h home, req *kmsg.EndTxnRequest, send sender) kmsg.Response {
	producer := transactionProducer{h, req.ProducerID, req.ProducerEpoch}
	state := s.fetchTransactionState(ctx, h, send)
	switch {
	case state.ErrorCode == kerr.UnsupportedVersion.Code, state.ErrorCode == kerr.TransactionalIDNotFound.Code:
		// Without DescribeTransactions, preventCommit has fenced the producer.
	case state.ErrorCode != 0:
		return newEndTxnError(state.ErrorCode)
	case !producer.isCurrent(state):
	case state.State == statePrepareAbort, state.State == stateCompleteAbort:
		// The client is retrying a commit that was aborted below.
		return newEndTxnError(kerr.UnknownProducerID.Code)
	case state.State == stateOngoing && hasSentinel(state):
		// franz-go recovers without EndTxn, and Kafka 3 fences its InitProducerId while the
		// transaction is open. Up to v4 an abort keeps the epoch, so that request succeeds.
		abort := &kmsg.EndTxnRequest{Version: min(req.Version, 3), TransactionalID: h.key.ID, ProducerID: producer.id, ProducerEpoch: producer.epoch}
		if code := s.sendForCode(ctx, h, abort, send); code != 0 {
			return newEndTxnError(code)
		}
		s.refused("transaction", h.name, "its commit was converted to an abort, because an earlier step was rejected; see the reason logged for that step")
		return newEndTxnError(kerr.UnknownProducerID.Code)
	}
	return s.forwardEndTxn(ctx, h, req, send)
}

func (s *session) forwardEndTxn(ctx context.Context, h home, req *kmsg.EndTxnRequest, send sender) kmsg.Response {
	resp, err := send(ctx, h.cluster, req)
	if err != nil {
		return newEndTxnError(s.homeFailure(h.cluster, req, err))
	}
	return resp
}

func newEndTxnError(code int16) *kmsg.EndTxnResponse {
	return &kmsg.EndTxnResponse{ErrorCode: code, ProducerID: -1, ProducerEpoch: -1}
}
