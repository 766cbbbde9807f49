package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AddOffsetsToTxn goes to the transaction's home, wherever the group's is: a
// refusal here would end a franz-go producer, so TxnOffsetCommit makes it.

func (s *session) addOffsetsToTxn(ctx context.Context, req *kmsg.AddOffsetsToTxnRequest) (kmsg.Response, error) {
	transaction, ok := s.transaction(req.TransactionalID)
	if !ok {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: kerr.TransactionalIDAuthorizationFailed.Code}, nil
	}
	group, ok := s.group(req.Group)
	if !ok {
		producer := transactionProducer{transaction, req.ProducerID, req.ProducerEpoch}
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: s.rejectStep(ctx, producer, kerr.GroupAuthorizationFailed.Code)}, nil
	}
	req.TransactionalID, req.Group = transaction.key.ID, group.key.ID
	resp, code := s.askAtHome(ctx, transaction, req)
	if resp != nil {
		return resp, nil
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: code}, nil
}
