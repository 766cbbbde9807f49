package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// DescribeLogDirs and AlterReplicaLogDirs concern the connection's own broker.
// A directory's path, space and cordon pass unchanged.

func (s *session) describeLogDirs(ctx context.Context, req *kmsg.DescribeLogDirsRequest) (kmsg.Response, error) {
	if s.own == nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: kerr.BrokerNotAvailable.Code}, nil
	}
	if req.Topics != nil {
		// A topic has no error here: one that the broker lacks is left out.
		var leftOut []kmsg.DescribeLogDirsResponseDirTopic
		asked := translate.TopicsOf(req)
		own := s.splitOwn(ctx, asked, translate.TopicsOf(&leftOut), topicmap.See)
		if own.undecided {
			return &kmsg.DescribeLogDirsResponse{ErrorCode: kerr.RequestTimedOut.Code}, nil
		}
		own.toBackend(asked)
	}
	answer, err := s.toOwnBroker(ctx, s.own, req)
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.DescribeLogDirsResponse)
	for i := range resp.Dirs {
		if !s.keepShown(ctx, s.own, translate.TopicsOf(&resp.Dirs[i])) {
			return &kmsg.DescribeLogDirsResponse{ErrorCode: kerr.RequestTimedOut.Code}, nil
		}
	}
	return resp, nil
}

func (s *session) alterReplicaLogDirs(ctx context.Context, req *kmsg.AlterReplicaLogDirsRequest) (kmsg.Response, error) {
	var resp kmsg.Response = kmsg.NewPtrAlterReplicaLogDirsResponse()
	all := &part{cluster: s.own}
	var places []place
	for i := range req.Dirs {
		asked := translate.TopicsOf(&req.Dirs[i])
		placed, allowed := s.findAsOperator(ctx, asked, translate.TopicsOf(resp))
		if places = append(places, placed...); !allowed {
			continue
		}
		own := s.splitOwn(ctx, asked, translate.TopicsOf(resp), topicmap.See)
		own.toBackend(asked)
		all.places = append(all.places, own.places...)
	}
	if len(all.places) > 0 {
		answer, err := s.toOwnBroker(ctx, s.own, req)
		if err != nil {
			for _, p := range places {
				s.audit(req, p.subject(), kerr.RequestTimedOut.Code)
			}
			return nil, err
		}
		topics := translate.TopicsOf(answer)
		all.toVirtual(topics.Take(), topics)
		resp = merge(answer, resp)
	}
	s.auditPartitions(req, resp, places)
	return resp, nil
}
