package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

const noFetchSession = -1 // as an epoch

// fetch serves the requests that the hot path declined.
func (s *session) fetch(ctx context.Context, req *kmsg.FetchRequest) (kmsg.Response, error) {
	failed := req.ResponseKind().(*kmsg.FetchResponse)
	asked, answered := translate.TopicsOf(req).Take(), translate.TopicsOf(failed)
	if req.ReplicaID != int32(translate.NoNode) || req.ReplicaState.ID != int32(translate.NoNode) {
		s.refused("api", "Fetch", "it came as from a replica; brokers must replicate directly")
		for topic := range asked.All() {
			answered.Fail(topic, kerr.TopicAuthorizationFailed.Code, nil)
		}
		return failed, nil
	}
	// A session that weaver cannot carry on as it is gets lost, as brokers may
	// lose one at any time. The client then names all of its partitions again.
	if req.SessionEpoch > 0 {
		failed.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return failed, nil
	}
	own := s.splitOwn(ctx, asked, answered, topicmap.Read)
	if len(own.topics) == 0 {
		return failed, nil
	}
	// In a session, the client would not name the failed partitions again.
	if len(failed.Topics) > 0 {
		req.SessionEpoch = noFetchSession
	}
	if !s.hotPath().scope.OwnsFetchSession(req.SessionID) {
		req.SessionID = 0
	}
	req.ClusterID, req.ReplicaState, req.ForgottenTopics = nil, kmsg.NewFetchRequestReplicaState(), nil
	resp, err := s.relayDecoded(ctx, req, own)
	if err != nil {
		return nil, err
	}
	return merge(resp, failed), nil
}
