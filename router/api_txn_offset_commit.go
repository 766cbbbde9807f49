package router

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Offsets are stored with their topics, members are fenced where their group
// is, and only the transaction's home can make the offsets count. So all three
// must be one cluster, and the member goes there as the client named it.
//
// The refusal is GROUP_AUTHORIZATION_FAILED, as TOPIC_AUTHORIZATION_FAILED
// here ends a Java producer.

func (s *session) txnOffsetCommit(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) (kmsg.Response, error) {
	transaction, ok := s.transaction(req.TransactionalID)
	if !ok {
		return failAll(req, kerr.TransactionalIDAuthorizationFailed.Code), nil
	}
	producer := transactionProducer{transaction, req.ProducerID, req.ProducerEpoch}
	group, ok := s.group(req.Group)
	if !ok {
		return failAll(req, s.rejectStep(ctx, producer, kerr.GroupAuthorizationFailed.Code)), nil
	}
	failed := req.ResponseKind()
	how := splitting{need: topicmap.Read, within: recent, retry: kerr.CoordinatorLoadInProgress.Code}
	atHome, elsewhere := s.splitAtHome(ctx, transaction, translate.TopicsOf(req), translate.TopicsOf(failed), how)

	var reason string
	switch {
	case len(elsewhere) > 0:
		reason = explainForeignTopic(transaction, elsewhere[0].places[0].name, elsewhere[0].cluster)
	case len(atHome.topics) == 0:
	case group.cluster != transaction.cluster:
		reason = fmt.Sprintf("it runs on %s, but group %q is coordinated by %s; %s",
			transaction.cluster.Name, group.name, group.cluster.Name, group.ruleToMove(transaction.cluster))
	case req.Generation == federatedEpoch:
		reason = fmt.Sprintf("its member of group %q reads from several clusters; subscribe it only to topics on %s",
			group.name, transaction.cluster.Name)
	}
	if reason != "" {
		s.refused("transaction", transaction.name, reason)
	}
	if reason != "" || hasRejection(failed) {
		if s.preventCommit(ctx, producer) == commitStillPossible {
			return failAll(req, how.retry), nil
		}
	}
	switch {
	case reason != "":
		return failParts(failed, kerr.GroupAuthorizationFailed.Code, append(elsewhere, atHome)...), nil
	case len(atHome.topics) == 0:
		return failed, nil
	}
	req.TransactionalID, req.Group = transaction.key.ID, group.key.ID
	return merge(s.sendAtHome(ctx, group, req, atHome), failed), nil
}
