package router

import (
	"context"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Brokers accept any ID from a producer outside transactions, and count their
// own up from 0. So a random one from far above those is good on every cluster,
// with no record of it kept, and no batch rewritten.
const (
	firstProducerID = 1 << 62
	producerIDs     = 1 << 61
)

func (s *session) initProducerID(ctx context.Context, req *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrInitProducerIDResponse()
	if req.TransactionalID == nil {
		resp.ProducerID, resp.ProducerEpoch = firstProducerID+rand.Int64N(producerIDs), 0
		return resp, nil
	}
	answer, code := s.askTransaction(ctx, req, req.TransactionalID)
	if answer != nil {
		return answer, nil
	}
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = code, -1, -1
	return resp, nil
}
