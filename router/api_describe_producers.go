package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

func (s *session) describeProducers(ctx context.Context, req *kmsg.DescribeProducersRequest) (kmsg.Response, error) {
	return s.atLeader(ctx, req, topicmap.Read)
}
