package router

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// SyncGroup goes to the home. The leader's assignment has the names that
// clients know, unless the leader bypasses weaver.

func (s *session) syncGroup(ctx context.Context, req *kmsg.SyncGroupRequest) (kmsg.Response, error) {
	h, answer, code := s.atGroupHome(ctx, req, &req.Group)
	if code != 0 {
		return &kmsg.SyncGroupResponse{ErrorCode: code}, nil
	}
	resp := answer.(*kmsg.SyncGroupResponse)
	var assignment kmsg.ConsumerMemberAssignment
	if resp.ErrorCode != 0 || resp.ProtocolType != nil && *resp.ProtocolType != consumerProtocol || assignment.ReadFrom(resp.MemberAssignment) != nil {
		return resp, nil
	}
	if name, ok := s.assignedByBackendName(ctx, h, assignment); ok {
		s.refused("group", h.name, fmt.Sprintf("its leader is connected to %s directly, and assigned topic %q under its name there; stop the members that bypass weaver, or do not rename the topic", h.cluster.Name, name))
		return &kmsg.SyncGroupResponse{ErrorCode: kerr.GroupAuthorizationFailed.Code}, nil
	}
	s.adoptAssigned(ctx, h, req, assignment)
	s.enforceGroupStateLimit()
	return resp, nil
}

// assignedByBackendName finds a renamed topic that the member would not
// recognise. Nobody would read it, and the Java client would rejoin without end.
func (s *session) assignedByBackendName(ctx context.Context, h home, assignment kmsg.ConsumerMemberAssignment) (name string, found bool) {
	for _, assigned := range assignment.Topics {
		if name, ok := s.view.Name(h.cluster.target(assigned.Topic)); ok && name != assigned.Topic {
			// The same name may also be the clients' for another topic.
			if p := s.find(ctx, []string{assigned.Topic}, recent)[assigned.Topic]; p.problem == unmapped || p.problem == missing {
				return name, true
			}
		}
	}
	return "", false
}
