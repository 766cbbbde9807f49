package router

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// A share group's start offsets live with their topics. A cluster changes them
// only while its own piece is empty, so weaver checks the other pieces.

type (
	shareOffsetsAsked = kmsg.DescribeShareGroupOffsetsRequestGroup
	shareOffsetsFound = kmsg.DescribeShareGroupOffsetsResponseGroup
)

func (s *session) describeShareGroupOffsets(ctx context.Context, req *kmsg.DescribeShareGroupOffsetsRequest) (kmsg.Response, error) {
	return &kmsg.DescribeShareGroupOffsetsResponse{Groups: answerEach(req.Groups, func(asked shareOffsetsAsked) shareOffsetsFound {
		found := shareOffsetsFound{GroupID: asked.GroupID}
		h, ok := s.group(asked.GroupID)
		if !ok {
			found.ErrorCode = kerr.GroupAuthorizationFailed.Code
			return found
		}
		var pieces []shareOffsetsFound
		if asked.Topics == nil {
			pieces = parallel.Map(s.view.clusters, func(c *cluster) shareOffsetsFound {
				piece := s.shareOffsetsOn(ctx, h, c, req.Version, shareOffsetsAsked{})
				if piece.ErrorCode == kerr.GroupIDNotFound.Code || h.isBarredFrom(c, piece.ErrorCode) {
					piece.ErrorCode = 0
				}
				if complete := s.keepShown(ctx, c, translate.TopicsOf(&piece)); !complete {
					piece.ErrorCode = kerr.CoordinatorLoadInProgress.Code
				}
				return piece
			})
		} else {
			how := splitting{need: topicmap.See, within: recent, retry: kerr.CoordinatorLoadInProgress.Code}
			pieces = parallel.Map(s.split(ctx, translate.TopicsOf(&asked), translate.TopicsOf(&found), how), func(p *part) shareOffsetsFound {
				var share shareOffsetsAsked
				p.toBackend(translate.TopicsOf(&share))
				piece := s.shareOffsetsOn(ctx, h, p.cluster, req.Version, share)
				p.toVirtual(translate.TopicsOf(&piece).Take(), translate.TopicsOf(&piece))
				return piece
			})
		}
		for _, piece := range pieces {
			if piece.ErrorCode != 0 {
				return shareOffsetsFound{GroupID: asked.GroupID, ErrorCode: piece.ErrorCode}
			}
			found.Topics = append(found.Topics, piece.Topics...)
		}
		return found
	})}, nil
}

// shareOffsetsOn asks one cluster, in its own terms.
func (s *session) shareOffsetsOn(ctx context.Context, h home, c *cluster, version int16, asked shareOffsetsAsked) (found shareOffsetsFound) {
	asked.GroupID = h.key.ID
	req := &kmsg.DescribeShareGroupOffsetsRequest{Version: version, Groups: []shareOffsetsAsked{asked}}
	resp, err := s.toCoordinator(h)(ctx, c, req)
	if err != nil {
		return shareOffsetsFound{ErrorCode: s.pieceFailure(c, req, err)}
	}
	for _, g := range resp.(*kmsg.DescribeShareGroupOffsetsResponse).Groups {
		found.Topics, found.ErrorCode = g.Topics, asPieceError(g.ErrorCode)
	}
	return found
}

func (s *session) alterShareGroupOffsets(ctx context.Context, req *kmsg.AlterShareGroupOffsetsRequest) (kmsg.Response, error) {
	resp, code := s.writeShareOffsets(ctx, req, &req.GroupID)
	if code != 0 {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: code}, nil
	}
	return resp, nil
}

func (s *session) deleteShareGroupOffsets(ctx context.Context, req *kmsg.DeleteShareGroupOffsetsRequest) (kmsg.Response, error) {
	resp, code := s.writeShareOffsets(ctx, req, &req.GroupID)
	if code != 0 {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: code}, nil
	}
	return resp, nil
}

// writeShareOffsets takes the field of req that names the group. A code fails the whole request.
func (s *session) writeShareOffsets(ctx context.Context, req kmsg.Request, group *string) (_ kmsg.Response, code int16) {
	name := *group
	h, ok := s.group(name)
	if code = kerr.GroupAuthorizationFailed.Code; ok {
		code = s.checkShareGroupEmpty(ctx, h)
	}
	if code != 0 {
		s.audit(req, s.groupSubject(name, nil), code)
		return nil, code
	}
	*group = h.key.ID
	how := splitting{need: topicmap.Read, within: fresh, retry: kerr.CoordinatorLoadInProgress.Code}
	resp := s.byTopic(ctx, req, how, s.toCoordinator(h))
	for topic := range translate.TopicsOf(resp).All() {
		topicName, _ := topic.Name()
		code := topic.FirstError()
		s.auditOffsets(req, name, topicName, []int16{code})
	}
	return resp, 0
}

func (s *session) checkShareGroupEmpty(ctx context.Context, h home) (code int16) {
	for _, piece := range s.describePieces(ctx, h, s.homeFirst(h), describeRequest(kindShare, h, false)) {
		if piece.live {
			return kerr.NonEmptyGroup.Code
		}
		code = cmp.Or(code, piece.failure)
	}
	return code
}
