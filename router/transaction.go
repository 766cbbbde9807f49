package router

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// A transaction runs on its ID's home, under that cluster's own producer ID.
// A step onto another cluster is refused in Produce and in TxnOffsetCommit,
// and nowhere else: only there can every client abort and go on. Every rejected
// step first calls preventCommit, in transaction_sentinel.go.

// transactionProducer identifies one incarnation of a transactional producer.
type transactionProducer struct {
	home
	id    int64
	epoch int16
}

// isCurrent reports whether the coordinator's state has p's producer ID and epoch.
func (p transactionProducer) isCurrent(state transactionState) bool {
	return state.ProducerID == p.id && state.ProducerEpoch == p.epoch
}

// isRejection reports whether code is an error that clients do not retry.
func isRejection(code int16) bool { return code != 0 && !kerr.IsRetriable(kerr.ErrorForCode(code)) }

// hasRejection reports whether any item of resp has an error that clients do not retry.
func hasRejection(resp kmsg.Response) bool {
	return slices.ContainsFunc(slices.Collect(translate.ErrorCodes(resp)), isRejection)
}

// sendForCode sends req to the cluster of h, and returns the first error code
// in the response, or the code for a failure to get a response.
func (s *session) sendForCode(ctx context.Context, h home, req kmsg.Request, send sender) int16 {
	resp, err := send(ctx, h.cluster, req)
	if err != nil {
		return s.homeFailure(h.cluster, req, err)
	}
	for code := range translate.ErrorCodes(resp) {
		return code
	}
	return 0
}

// fetchTransactionState sends DescribeTransactions for h. The result has backend
// names, and its ErrorCode also reports a failure to get a response.
func (s *session) fetchTransactionState(ctx context.Context, h home, send sender) transactionState {
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{h.key.ID}}
	resp, err := send(ctx, h.cluster, req)
	if errors.As(err, new(backend.UnsupportedError)) {
		// Expected before Kafka 3.0, so it is not logged at every commit.
		return transactionState{ErrorCode: kerr.UnsupportedVersion.Code}
	}
	if err != nil {
		return transactionState{ErrorCode: s.homeFailure(h.cluster, req, err)}
	}
	states := resp.(*kmsg.DescribeTransactionsResponse).TransactionStates
	if len(states) != 1 {
		return transactionState{ErrorCode: kerr.UnknownServerError.Code}
	}
	return states[0]
}

// sendAtHome sends a part's share of req to an ID's coordinator. The response
// has an answer for each of the part's topics.
func (s *session) sendAtHome(ctx context.Context, h home, req kmsg.Request, p *part) kmsg.Response {
	resp, err := p.send(ctx, req, s.toCoordinator(h))
	if err != nil {
		return failParts(req.ResponseKind(), s.homeFailure(h.cluster, req, err), p)
	}
	return resp
}

// splitAtHome is split for a step of a transaction. It returns the topics on
// the home, maybe none, apart from the others.
func (s *session) splitAtHome(ctx context.Context, h home, asked, answered translate.Topics, how splitting) (atHome *part, elsewhere []*part) {
	places := s.findTopics(ctx, asked, how.within)
	// A transaction must not fail over a topic that has moved since it was last seen.
	if slices.ContainsFunc(places, func(p place) bool { return p.cluster != h.cluster }) {
		places = s.findTopics(ctx, asked, fresh)
	}
	atHome = &part{cluster: h.cluster}
	for _, p := range s.splitPlaced(asked, places, answered, how) {
		if p.cluster == h.cluster {
			atHome = p
		} else {
			elsewhere = append(elsewhere, p)
		}
	}
	return atHome, elsewhere
}

// explainForeignTopic returns why a transaction cannot use a topic on topicCluster, with the fix.
func explainForeignTopic(transaction home, topic string, topicCluster *cluster) string {
	return fmt.Sprintf("it runs on %s, but topic %q is on %s; if all of its topics are there, %s",
		transaction.cluster.Name, topic, topicCluster.Name, transaction.ruleToMove(topicCluster))
}
