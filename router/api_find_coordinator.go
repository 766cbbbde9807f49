package router

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// FindCoordinator names the coordinator on an ID's home. Any connection can
// serve any ID, so an answer that has gone stale does no harm.

func (s *session) findCoordinator(ctx context.Context, req *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	const firstBatched = 4
	keys := req.CoordinatorKeys
	if req.Version < firstBatched {
		keys = []string{req.CoordinatorKey}
	}
	resp := kmsg.NewPtrFindCoordinatorResponse()
	resp.Coordinators = answerEach(keys, func(key string) kmsg.FindCoordinatorResponseCoordinator {
		node, code := s.coordinatorOf(ctx, req, key)
		if code == 0 {
			if host, port, ok := s.entrance.Endpoints.Endpoint(node); ok {
				return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(node), Host: host, Port: port}
			}
			code = kerr.CoordinatorNotAvailable.Code
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(translate.NoNode), Port: -1, ErrorCode: code}
	})
	if req.Version < firstBatched {
		only := resp.Coordinators[0]
		resp.ErrorCode, resp.NodeID, resp.Host, resp.Port = only.ErrorCode, only.NodeID, only.Host, only.Port
	}
	return resp, nil
}

func (s *session) coordinatorOf(ctx context.Context, req *kmsg.FindCoordinatorRequest, key string) (translate.NodeID, int16) {
	var h home
	var ok bool
	switch backend.CoordinatorKind(req.CoordinatorType) {
	case backend.GroupCoordinator:
		if h, ok = s.group(key); !ok {
			return translate.NoNode, kerr.GroupAuthorizationFailed.Code
		}
	case backend.TransactionCoordinator:
		if h, ok = s.transaction(key); !ok {
			return translate.NoNode, kerr.TransactionalIDAuthorizationFailed.Code
		}
	default: // share state, which only brokers ask about
		return translate.NoNode, kerr.ClusterAuthorizationFailed.Code
	}

	coordinator, err := h.cluster.access.Coordinator(ctx, s.clientID, h.key)
	if _, gone := h.cluster.Address(coordinator.Broker); err == nil && gone != nil {
		h.cluster.access.ForgetCoordinator(h.key)
		coordinator, err = h.cluster.access.Coordinator(ctx, s.clientID, h.key)
	}
	if err == nil {
		return h.cluster.ids.Node(coordinator.Broker), 0
	}
	code := s.homeFailure(h.cluster, req, err)
	if code == kerr.CoordinatorNotAvailable.Code && h.key.Kind == backend.GroupCoordinator {
		if node, ok := s.standIn(h); ok {
			return node, 0
		}
	}
	return translate.NoNode, code
}

// standIn picks a broker of another cluster for a group whose home has no
// coordinator for it, as a group that the brokers assign may not need its home at all.
func (s *session) standIn(h home) (translate.NodeID, bool) {
	others := slices.DeleteFunc(s.liveBrokers(survey{}), func(b kmsg.MetadataResponseBroker) bool {
		c, _ := s.view.broker(translate.NodeID(b.NodeID))
		return c == h.cluster
	})
	if len(others) == 0 {
		return translate.NoNode, false
	}
	return translate.NodeID(others[crc32.ChecksumIEEE([]byte(h.name))%uint32(len(others))].NodeID), true
}
