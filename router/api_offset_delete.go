package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// OffsetDelete goes to each topic's cluster. Only the home knows what a classic
// group subscribes to, so weaver refuses those topics on the others' behalf.

func (s *session) offsetDelete(ctx context.Context, req *kmsg.OffsetDeleteRequest) (kmsg.Response, error) {
	name := req.Group
	resp := s.deleteOffsets(ctx, req)
	if resp.ErrorCode != 0 {
		s.audit(req, s.groupSubject(name, nil), resp.ErrorCode)
	}
	for _, topic := range resp.Topics {
		s.auditOffsets(req, name, topic.Topic, convertAll(topic.Partitions, func(p kmsg.OffsetDeleteResponseTopicPartition) int16 { return p.ErrorCode }))
	}
	return resp, nil
}

func (s *session) deleteOffsets(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	fail := func(code int16) *kmsg.OffsetDeleteResponse { return &kmsg.OffsetDeleteResponse{ErrorCode: code} }
	h, ok := s.group(req.Group)
	if !ok {
		return fail(kerr.GroupAuthorizationFailed.Code)
	}
	req.Group = h.key.ID
	resp := kmsg.NewPtrOffsetDeleteResponse()
	asked, answered := translate.TopicsOf(req), translate.TopicsOf(resp)
	places := s.findTopics(ctx, asked, fresh)
	pieces := s.groupPieces(ctx, h, s.homeFirst(h))
	if code := offsetsUndeletable(pieces, places); code != 0 {
		return fail(code)
	}

	var free []place
	subscribed := pieces[0].classicSubscriptions()
	for topic := range asked.Take().All() {
		p := places[0].needing(topicmap.Read)
		if places = places[1:]; p.problem == noProblem && p.cluster != h.cluster && subscribed(p.name) {
			answered.Fail(topic, kerr.GroupSubscribedToTopic.Code, nil)
		} else {
			asked.Append(topic)
			free = append(free, p)
		}
	}
	parts := s.splitPlaced(asked, free, answered, splitting{need: topicmap.Read})
	for i, sent := range inParallel(parts, func(p *part) (kmsg.Response, error) { return p.send(ctx, req, s.toCoordinator(h)) }) {
		var code int16
		if sent.err != nil {
			code = s.pieceFailure(parts[i].cluster, req, sent.err)
		} else {
			code = asPieceError(translate.ErrorCode(sent.value))
		}
		switch {
		case code == 0:
			merge(resp, sent.value)
		case code == kerr.GroupIDNotFound.Code: // it has no offsets there
			failParts(resp, 0, parts[i])
		case len(parts) == 1:
			return fail(code)
		default: // a group-level error would hide what another cluster has deleted
			failParts(resp, code, parts[i])
		}
	}
	return resp
}

// offsetsUndeletable returns the error that stops the whole request. The first piece is the home's.
func offsetsUndeletable(pieces []groupPiece, places []place) int16 {
	if slices.ContainsFunc(places, func(p place) bool { return p.problem == unreachable }) {
		return kerr.CoordinatorLoadInProgress.Code
	}
	code := kerr.GroupIDNotFound.Code
	for i, piece := range pieces {
		needed := i == 0 || slices.ContainsFunc(places, func(p place) bool { return p.cluster == piece.cluster })
		switch {
		case piece.failure != 0 && needed:
			return piece.failure
		case piece.live && piece.kind == kindClassic && piece.classic.ProtocolType != consumerProtocol:
			return kerr.NonEmptyGroup.Code
		case piece.kind != kindNone && piece.kind != kindShare:
			code = 0
		case piece.failure != 0 && code != 0:
			code = piece.failure
		}
	}
	return code
}

// classicSubscriptions tells whether a member of a classic piece may be reading a topic.
func (piece groupPiece) classicSubscriptions() func(name string) bool {
	names := map[string]bool{}
	if piece.classic != nil {
		for _, member := range piece.classic.Members {
			sub, ok := translate.ReadSubscription(member.ProtocolMetadata)
			if !ok { // a rebalancing group shows none
				return func(string) bool { return true }
			}
			for _, name := range sub.AllTopics() {
				names[name] = true
			}
		}
	}
	return func(name string) bool { return names[name] }
}
