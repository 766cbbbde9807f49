package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	transactionState = kmsg.DescribeTransactionsResponseTransactionState
	transactionTopic = kmsg.DescribeTransactionsResponseTransactionStateTopic
)

func (s *session) describeTransactions(ctx context.Context, req *kmsg.DescribeTransactionsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	resp.TransactionStates = answerEach(req.TransactionalIDs, func(name string) transactionState {
		state := s.describeTransaction(ctx, name)
		state.TransactionalID = name
		return state
	})
	return resp, nil
}

func (s *session) describeTransaction(ctx context.Context, name string) transactionState {
	h, ok := s.transaction(name)
	if !ok {
		return transactionState{ErrorCode: kerr.TransactionalIDAuthorizationFailed.Code}
	}
	state := s.fetchTransactionState(ctx, h, s.toCoordinator(h))
	backendNames := convertAll(state.Topics, func(topic transactionTopic) string { return topic.Topic })
	names, complete := s.resolveVirtualNames(ctx, h.cluster, backendNames)
	if !complete {
		return transactionState{ErrorCode: kerr.CoordinatorLoadInProgress.Code}
	}
	backendTopics := state.Topics
	state.Topics = nil
	for _, topic := range backendTopics {
		if virtualName, visible := names[topic.Topic]; visible {
			topic.Topic = virtualName
			state.Topics = append(state.Topics, topic)
		}
	}
	return state
}
