package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// This serves the ShareFetch requests that the hot path declined. Each one
// counts in the share session, so it goes to the broker even if none of its
// topics may.

func (s *session) shareFetch(ctx context.Context, req *kmsg.ShareFetchRequest) (kmsg.Response, error) {
	failed := kmsg.NewPtrShareFetchResponse()
	acknowledged := map[translate.TopicID][]int32{}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			if len(p.AcknowledgementBatches) > 0 {
				acknowledged[topic.TopicID] = append(acknowledged[topic.TopicID], p.Partition)
			}
		}
	}
	own, code := s.splitShare(ctx, req.GroupID, req, failed)
	if code != 0 {
		return &kmsg.ShareFetchResponse{ErrorCode: code}, nil
	}
	for _, topic := range failed.Topics {
		acknowledged := slices.Sorted(slices.Values(acknowledged[topic.TopicID]))
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			if _, ok := slices.BinarySearch(acknowledged, p.Partition); ok {
				p.AcknowledgeErrorCode = p.ErrorCode
			}
		}
	}
	req.ForgottenTopicsData = slices.DeleteFunc(req.ForgottenTopicsData, func(topic kmsg.ShareFetchRequestForgottenTopicsData) bool {
		return s.own == nil || s.hotPath().scope.ByID(topic.TopicID, topicmap.See) == nil
	})
	return s.relayShare(ctx, req, own, failed)
}

// splitShare takes the topics out of req. A code fails the whole request.
func (s *session) splitShare(ctx context.Context, group *string, req kmsg.Request, failed kmsg.Response) (own *part, code int16) {
	if group == nil {
		return nil, kerr.InvalidRequest.Code
	}
	if _, ok := s.group(*group); !ok {
		return nil, kerr.GroupAuthorizationFailed.Code
	}
	own = s.splitOwn(ctx, translate.TopicsOf(req).Take(), translate.TopicsOf(failed), topicmap.Read)
	// A client names a partition once in a session. If weaver cannot add it now, it takes a new session.
	if own.undecided {
		return nil, kerr.ShareSessionNotFound.Code
	}
	return own, 0
}

func (s *session) relayShare(ctx context.Context, req kmsg.Request, own *part, failed kmsg.Response) (kmsg.Response, error) {
	if s.own == nil {
		return failed, nil
	}
	resp, err := s.relayDecoded(ctx, req, own)
	if err != nil {
		return nil, err
	}
	return merge(resp, failed), nil
}
