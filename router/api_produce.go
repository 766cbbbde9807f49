package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

var (
	// Nothing else can tell such a client, so brokers do the same.
	errSilentProduce = errors.New("a Produce with acks=0 named a topic that cannot be written here")
	errProduceLookup = proxy.Routine(errors.New("a Produce named a topic that cannot be looked up for now"))
)

// produce serves the requests that the hot path declined.
func (s *session) produce(ctx context.Context, req *kmsg.ProduceRequest) (kmsg.Response, error) {
	failed := req.ResponseKind().(*kmsg.ProduceResponse)
	topics := req.Topics
	asked, answered := translate.TopicsOf(req).Take(), translate.TopicsOf(failed)
	own := s.splitOwn(ctx, asked, answered, topicmap.Write)
	if req.TransactionID != nil {
		s.checkTransactionalProduce(ctx, *req.TransactionID, topics, own, failed)
	}
	var resp kmsg.Response = failed
	if len(own.topics) > 0 {
		relayed, err := s.relayDecoded(ctx, req, own)
		if err != nil {
			return nil, err
		}
		if relayed != nil {
			resp = merge(relayed, failed)
		}
	}
	switch {
	case req.Acks == 0 && len(failed.Topics) > 0:
		return nil, errSilentProduce
	case req.Acks == 0:
		return nil, nil
	case own.undecided:
		// If the next look-up worked, a later batch would overtake this one.
		return resp, errProduceLookup
	}
	return resp, nil
}

// checkTransactionalProduce moves own's topics to failed unless the transaction
// runs on the connection's cluster. If failed then has a rejection, it prevents
// the commit, or else replaces each rejection with a retriable error.
func (s *session) checkTransactionalProduce(ctx context.Context, transactionalID string, requested []kmsg.ProduceRequestTopic, own *part, failed *kmsg.ProduceResponse) {
	h, ok := s.transaction(transactionalID)
	if !ok {
		own.fail(translate.TopicsOf(failed), kerr.TopicAuthorizationFailed.Code, nil)
		own.topics = nil
		return
	}
	if len(own.topics) > 0 && h.cluster != s.own {
		reason := explainForeignTopic(h, own.places[0].name, s.own)
		s.refused("transaction", h.name, reason)
		// librdkafka caches TOPIC_AUTHORIZATION_FAILED, and then fails records of later
		// transactions without sending them. The rule has the backend ID, so only the log has it.
		message := fmt.Sprintf("transaction %.300q runs on %s, but topic %q is on %s; weaver's log names the rule to add under transactions",
			h.name, h.cluster.Name, own.places[0].name, s.own.Name)
		own.fail(translate.TopicsOf(failed), kerr.PolicyViolation.Code, &message)
		own.topics = nil
	}
	if !hasRejection(failed) {
		return
	}
	batch, ok := findFirstBatch(requested)
	if !ok {
		return
	}
	switch s.preventCommit(ctx, transactionProducer{h, batch.ProducerID, batch.ProducerEpoch}) {
	case commitStillPossible:
		// A broker that cannot reach the transaction coordinator uses the same code.
		replaceRejections(failed, kerr.NotEnoughReplicas.Code)
	case epochStale:
		// A deposed coordinator may report this wrongly. On this code no client commits.
		replaceRejections(failed, kerr.InvalidProducerEpoch.Code)
	}
}

// findFirstBatch returns the first record batch with a valid header. Its records stay encoded.
func findFirstBatch(topics []kmsg.ProduceRequestTopic) (batch kmsg.RecordBatch, ok bool) {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			if batch.ReadFrom(partition.Records) == nil {
				return batch, true
			}
		}
	}
	return batch, false
}

func replaceRejections(resp *kmsg.ProduceResponse, code int16) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if partition := &topic.Partitions[i]; isRejection(partition.ErrorCode) {
				partition.ErrorCode = code
				partition.ErrorMessage = nil
			}
		}
	}
}
