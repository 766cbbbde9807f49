package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Only transactions of version 1 send AddPartitionsToTxn, and from v4 only brokers do.
//
// Partitions on other clusters are reported as added, but the sentinel is added
// instead, and the Produce that follows is rejected. An error here would end a
// franz-go producer.

func (s *session) addPartitionsToTxn(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) (kmsg.Response, error) {
	h, ok := s.transaction(req.TransactionalID)
	if !ok {
		return failAll(req, kerr.TransactionalIDAuthorizationFailed.Code), nil
	}
	req.TransactionalID = h.key.ID

	failed := kmsg.NewPtrAddPartitionsToTxnResponse()
	how := splitting{need: topicmap.Write, within: recent, retry: kerr.CoordinatorLoadInProgress.Code}
	atHome, elsewhere := s.splitAtHome(ctx, h, translate.TopicsOf(req), translate.TopicsOf(failed), how)
	for _, p := range elsewhere {
		s.refused("transaction", h.name, explainForeignTopic(h, p.places[0].name, p.cluster))
	}
	isFenced := false
	if len(elsewhere) > 0 || hasRejection(failed) {
		// The sentinel also opens the transaction. Otherwise the client's abort
		// would get INVALID_TXN_STATE, which ends the producer.
		outcome := s.preventCommit(ctx, transactionProducer{h, req.ProducerID, req.ProducerEpoch})
		if outcome == commitStillPossible {
			return failAll(req, kerr.CoordinatorNotAvailable.Code), nil
		}
		isFenced = outcome != sentinelAdded
	}
	switch {
	case len(failed.Topics) > 0:
		// A coordinator adds all of the partitions or none.
		return failParts(failed, kerr.OperationNotAttempted.Code, append(elsewhere, atHome)...), nil
	case len(atHome.topics) == 0 && isFenced:
		return failParts(failed, getFencedCode(req.Version), elsewhere...), nil
	case len(atHome.topics) == 0 && len(elsewhere) > 0:
		return failParts(failed, 0, elsewhere...), nil
	}
	resp := s.sendAtHome(ctx, h, req, atHome).(*kmsg.AddPartitionsToTxnResponse)
	if slices.ContainsFunc(resp.Topics, isNotAdded) {
		return failParts(resp, kerr.OperationNotAttempted.Code, elsewhere...), nil
	}
	return failParts(resp, 0, elsewhere...), nil
}

func isNotAdded(topic kmsg.AddPartitionsToTxnResponseTopic) bool {
	return slices.ContainsFunc(topic.Partitions, func(p kmsg.AddPartitionsToTxnResponseTopicPartition) bool { return p.ErrorCode != 0 })
}

// getFencedCode returns a coordinator's error for a stale epoch. PRODUCER_FENCED is new in v2.
func getFencedCode(version int16) int16 {
	if version < 2 {
		return kerr.InvalidProducerEpoch.Code
	}
	return kerr.ProducerFenced.Code
}
