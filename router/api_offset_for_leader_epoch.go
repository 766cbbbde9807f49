package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) offsetForLeaderEpoch(ctx context.Context, req *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error) {
	req.ReplicaID = int32(translate.NoNode)
	return s.atLeader(ctx, req, topicmap.See)
}
