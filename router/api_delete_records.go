package router

// DeleteRecords v0-2. Offsets mean nothing to a topic's copies on other
// clusters, so it reaches only the one that clients see.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) deleteRecords(ctx context.Context, req *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
	resp, err := s.atLeader(ctx, req, topicmap.Delete)

	type partitionKey struct {
		topic  string
		number int32
	}
	codes := map[partitionKey]int16{}
	if err == nil {
		for _, topic := range resp.(*kmsg.DeleteRecordsResponse).Topics {
			for _, partition := range topic.Partitions {
				codes[partitionKey{topic.Topic, partition.Partition}] = partition.ErrorCode
			}
		}
	}
	for i, p := range s.findTopics(ctx, translate.TopicsOf(req), recent) {
		for _, partition := range req.Topics[i].Partitions {
			code, answered := codes[partitionKey{p.name, partition.Partition}]
			if !answered {
				code = kerr.RequestTimedOut.Code
			}
			s.audit(req, p.subject(), code, zap.Int32("partition", partition.Partition), zap.Int64("before_offset", partition.Offset))
		}
	}
	return resp, err
}
