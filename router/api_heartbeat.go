package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A classic member's Heartbeat goes to the home, which alone knows it.

func (s *session) heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) (kmsg.Response, error) {
	h, resp, code := s.atGroupHome(ctx, req, &req.Group)
	if code != 0 {
		return &kmsg.HeartbeatResponse{ErrorCode: code}, nil
	}
	if resp.(*kmsg.HeartbeatResponse).ErrorCode != 0 {
		return resp, nil
	}
	defer s.enforceGroupStateLimit()
	if s.shouldRequestRejoin(ctx, h, req.MemberID, req.Generation) {
		return &kmsg.HeartbeatResponse{ErrorCode: kerr.RebalanceInProgress.Code}, nil
	}
	s.resumeAdoption(ctx, h, req)
	return resp, nil
}
