package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DeleteGroups deletes every piece of a group, of any kind, once every cluster
// has said that its piece may go. After a failure midway, a retry deletes the rest.

func (s *session) deleteGroups(ctx context.Context, req *kmsg.DeleteGroupsRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	resp.Groups = answerEach(req.Groups, func(name string) kmsg.DeleteGroupsResponseGroup {
		pieces, v := s.deletablePieces(ctx, name)
		if v.failed() {
			s.audit(req, s.groupSubject(name, nil), v.code)
		}
		// The home goes last, so that a group that is half deleted is still found there.
		for _, piece := range slices.Backward(pieces) {
			v.code = s.deletePiece(ctx, req, name, piece.cluster)
			if s.audit(req, s.groupSubject(name, piece.cluster), v.code); v.failed() {
				break
			}
		}
		return kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: v.code, ErrorMessage: v.message}
	})
	return resp, nil
}

// deletablePieces returns all of a group's pieces, home first, or why none may be deleted.
func (s *session) deletablePieces(ctx context.Context, name string) ([]groupPiece, verdict) {
	h, ok := s.group(name)
	if !ok {
		return nil, verdict{code: kerr.GroupAuthorizationFailed.Code}
	}
	pieces := s.groupPieces(ctx, h, s.homeFirst(h))
	if slices.ContainsFunc(pieces, func(p groupPiece) bool { return p.live }) {
		return nil, verdict{code: kerr.NonEmptyGroup.Code}
	}
	pieces = slices.DeleteFunc(pieces, func(p groupPiece) bool { return p.kind == kindNone && p.failure == 0 })
	if len(pieces) == 0 {
		return nil, verdict{code: kerr.GroupIDNotFound.Code}
	}
	for _, piece := range pieces {
		topics, code := s.topicsWithOffsets(ctx, h, piece)
		if code != 0 {
			return nil, verdict{code: code}
		}
		names, complete := s.resolveVirtualNames(ctx, piece.cluster, topics)
		if !complete {
			return nil, verdict{code: kerr.CoordinatorLoadInProgress.Code}
		}
		if len(names) < len(topics) {
			return nil, s.refusal(kerr.GroupAuthorizationFailed, "group", name,
				"it has offsets of topics that the map does not show; delete only the offsets that you see, or add rules for those topics")
		}
	}
	return pieces, verdict{}
}

// topicsWithOffsets returns backend names.
func (s *session) topicsWithOffsets(ctx context.Context, h home, piece groupPiece) (topics []string, code int16) {
	if piece.failure != 0 {
		return nil, piece.failure
	}
	if piece.kind != kindShare {
		found, code := s.fetchPiece(ctx, h, piece.cluster, offsetQuery{})
		return convertAll(found, func(t offsetsFound) string { return t.Topic }), code
	}
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: h.key.ID}}}
	resp, err := s.toCoordinator(h)(ctx, piece.cluster, req)
	if err != nil {
		return nil, s.pieceFailure(piece.cluster, req, err)
	}
	for _, g := range resp.(*kmsg.DescribeShareGroupOffsetsResponse).Groups {
		topics, code = convertAll(g.Topics, func(t kmsg.DescribeShareGroupOffsetsResponseGroupTopic) string { return t.Topic }), g.ErrorCode
	}
	return topics, asPieceError(code)
}

func (s *session) deletePiece(ctx context.Context, asked *kmsg.DeleteGroupsRequest, name string, c *cluster) int16 {
	h, _ := s.group(name)
	req := &kmsg.DeleteGroupsRequest{Version: asked.Version, Groups: []string{h.key.ID}}
	resp, err := s.toCoordinator(h)(ctx, c, req)
	if err != nil {
		return s.pieceFailure(c, req, err)
	}
	for _, g := range resp.(*kmsg.DeleteGroupsResponse).Groups {
		if g.ErrorCode != kerr.GroupIDNotFound.Code {
			return asPieceError(g.ErrorCode)
		}
	}
	return 0
}
