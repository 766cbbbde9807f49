package router

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/federation"
)

// The brokers assign a KIP-848 or share group's partitions, so its members join
// on every cluster that they read: see package federation.

func (s *session) consumerGroupHeartbeat(ctx context.Context, req *kmsg.ConsumerGroupHeartbeatRequest) (kmsg.Response, error) {
	// Version 0 leaves the ID to the coordinator, but all pieces need the same.
	if req.Version == 0 && req.MemberEpoch == 0 && req.MemberID == "" {
		req.MemberID = rand.Text()
	}
	return s.federate(ctx, kindConsumer, req), nil
}

func (s *session) federate(ctx context.Context, kind groupKind, req *federation.Request) *federation.Response {
	h, ok := s.group(req.Group)
	if !ok {
		return &federation.Response{ErrorCode: kerr.GroupAuthorizationFailed.Code}
	}
	if req.MemberID == "" {
		return &federation.Response{ErrorCode: kerr.InvalidRequest.Code, ErrorMessage: new("the member ID is empty")}
	}
	defer s.enforceGroupStateLimit()
	member := s.getOrCreateMember(kind, h, req.MemberID)
	resp, err := member.Heartbeat(ctx, federatedGroup{s, h, kind}, req)
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return &federation.Response{ErrorCode: refusal.Code}
	}
	return resp
}
