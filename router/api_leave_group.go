package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// LeaveGroup goes to the home. It is also how an admin removes the members of a
// KIP-848 group, who may have a piece on every cluster.

func (s *session) leaveGroup(ctx context.Context, req *kmsg.LeaveGroupRequest) (kmsg.Response, error) {
	h, resp, code := s.atGroupHome(ctx, req, &req.Group)
	if code != 0 {
		resp = &kmsg.LeaveGroupResponse{ErrorCode: code}
	}
	if code == kerr.GroupAuthorizationFailed.Code {
		return resp, nil
	}
	return s.removeElsewhere(ctx, h, req, resp.(*kmsg.LeaveGroupResponse)), nil
}

// removeElsewhere adds to the home's response what the other clusters did. A
// member counts as removed if any had it; a silent one drops it when its session ends.
func (s *session) removeElsewhere(ctx context.Context, h home, req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) *kmsg.LeaveGroupResponse {
	describe := func(c *cluster) groupPiece {
		return s.inspectPiece(ctx, h, c, kindConsumer)
	}
	others := s.homeFirst(h)[1:]
	allLeft := resp.ErrorCode == 0 && !slices.ContainsFunc(resp.Members, func(m kmsg.LeaveGroupResponseMember) bool { return m.ErrorCode != 0 })
	if len(req.Members) == 0 || len(others) == 0 || allLeft && describe(h.cluster).kind != kindConsumer {
		return resp
	}
	answers := inParallel(others, func(c *cluster) (kmsg.Response, error) {
		if !describe(c).live {
			return nil, nil
		}
		return s.toPiece(h)(ctx, c, req)
	})
	for _, answer := range answers {
		other, ok := answer.value.(*kmsg.LeaveGroupResponse)
		if !ok || other.ErrorCode != 0 {
			continue
		}
		if resp.ErrorCode != 0 || len(resp.Members) != len(other.Members) {
			resp = other
		}
		for i, member := range other.Members {
			if member.ErrorCode == 0 {
				resp.Members[i] = member
			}
		}
	}
	return resp
}
