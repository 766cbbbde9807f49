package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) listOffsets(ctx context.Context, req *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	req.ReplicaID = int32(translate.NoNode) // any other lifts the isolation level
	return s.atLeader(ctx, req, topicmap.See)
}
