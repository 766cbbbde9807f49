package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// listTransactions answers for the connection's own broker, as clients ask every one.
func (s *session) listTransactions(ctx context.Context, req *kmsg.ListTransactionsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrListTransactionsResponse()
	// The pattern is about the clients' IDs, which the broker does not know.
	matches, err := wholeMatcher(req.TransactionalIDPattern)
	if err != nil {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp, nil
	}
	req.TransactionalIDPattern = nil
	if s.own == nil {
		return resp, nil
	}
	answer, err := s.toOwnBroker(ctx, s.own, req)
	if err != nil {
		return nil, err
	}
	resp = answer.(*kmsg.ListTransactionsResponse)
	listed := resp.TransactionStates
	resp.TransactionStates = nil
	for _, state := range listed {
		name, shown := s.view.TransactionName(state.TransactionalID)
		// The same ID on a cluster that is not its home is someone else's.
		if h, _ := s.view.Transaction(name); shown && h.Cluster == s.own.ID && matches(name) {
			state.TransactionalID = name
			resp.TransactionStates = append(resp.TransactionStates, state)
		}
	}
	return resp, nil
}
