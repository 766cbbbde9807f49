package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareAcknowledge serves the requests that the hot path declined, as shareFetch does.
func (s *session) shareAcknowledge(ctx context.Context, req *kmsg.ShareAcknowledgeRequest) (kmsg.Response, error) {
	failed := kmsg.NewPtrShareAcknowledgeResponse()
	own, code := s.splitShare(ctx, req.GroupID, req, failed)
	if code != 0 {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: code}, nil
	}
	return s.relayShare(ctx, req, own, failed)
}
