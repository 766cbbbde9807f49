package router

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/parallel"
)

// A group has the same ID on every cluster, and what one cluster holds of it
// is a piece: members, offsets, or both.

// groupKind is the protocol that a cluster runs a group under.
type groupKind string

const (
	kindNone     groupKind = ""
	kindClassic  groupKind = "classic" // also one that only ever had offsets
	kindConsumer groupKind = "consumer"
	kindShare    groupKind = "share"
	kindStreams  groupKind = "streams"
)

// groupPiece is what a cluster said of a group, in its own terms.
type groupPiece struct {
	cluster *cluster
	failure int16 // the error for the client if the cluster did not say
	kind    groupKind
	live    bool // it has members

	classic  *kmsg.DescribeGroupsResponseGroup        // set for a kindClassic
	consumer *kmsg.ConsumerGroupDescribeResponseGroup // set for a kindConsumer
	share    *kmsg.ShareGroupDescribeResponseGroup    // set for a kindShare
}

// isUnavailable reports whether the group's coordinator on the cluster is unreachable or loading.
func (piece groupPiece) isUnavailable() bool {
	return piece.failure == kerr.CoordinatorLoadInProgress.Code
}

// groupPieces asks each cluster whether it has the group, under which
// protocol, and with members or not. It answers in the clusters' order.
func (s *session) groupPieces(ctx context.Context, h home, clusters []*cluster) []groupPiece {
	return parallel.Map(clusters, func(c *cluster) groupPiece {
		// Each protocol's describe knows only its own groups.
		ask := func(kind groupKind) groupPiece { return s.inspectPiece(ctx, h, c, kind) }
		found := ask(kindClassic)
		// Some brokers call any group classic, but show only classic members.
		if found.failure != 0 || found.live || found.kind == kindClassic && found.classic.State == "Empty" {
			return found
		}
		for _, other := range parallel.Map([]groupKind{kindConsumer, kindShare, kindStreams}, ask) {
			if other.kind != kindNone {
				return other
			}
			found.failure = cmp.Or(found.failure, other.failure)
		}
		return found
	})
}

func describeRequest(kind groupKind, h home, operations bool) kmsg.Request {
	ids := []string{h.key.ID}
	switch kind {
	case kindConsumer:
		return &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: ids, IncludeAuthorizedOperations: operations}
	case kindShare:
		return &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: ids, IncludeAuthorizedOperations: operations}
	case kindStreams:
		return &kmsg.StreamsGroupDescribeRequest{Groups: ids, IncludeAuthorizedOperations: operations}
	default:
		return &kmsg.DescribeGroupsRequest{Version: 5, Groups: ids, IncludeAuthorizedOperations: operations}
	}
}

// describePieces sends each cluster the same describeRequest, and answers in their order.
func (s *session) describePieces(ctx context.Context, h home, clusters []*cluster, req kmsg.Request) []groupPiece {
	return parallel.Map(clusters, func(c *cluster) groupPiece { return s.describePiece(ctx, h, c, req) })
}

// describePiece sends one cluster a describeRequest.
func (s *session) describePiece(ctx context.Context, h home, c *cluster, req kmsg.Request) groupPiece {
	return s.askPiece(ctx, h, c, req, s.toPiece(h))
}

// inspectPiece is describePiece for weaver's own checks, which must not change the description.
func (s *session) inspectPiece(ctx context.Context, h home, c *cluster, kind groupKind) groupPiece {
	return s.askPiece(ctx, h, c, describeRequest(kind, h, false), s.toSharedPiece(h))
}

func (s *session) askPiece(ctx context.Context, h home, c *cluster, req kmsg.Request, send sender) groupPiece {
	resp, err := send(ctx, c, req)
	piece, code := groupPiece{cluster: c}, int16(0)
	switch resp := resp.(type) {
	case nil:
		if !errors.As(err, new(backend.UnsupportedError)) {
			code = s.pieceFailure(c, req, err)
		}
	case *kmsg.DescribeGroupsResponse:
		for _, g := range resp.Groups {
			if code = g.ErrorCode; g.State != "Dead" {
				piece.kind, piece.live, piece.classic = kindClassic, len(g.Members) > 0, &g
			}
		}
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, g := range resp.Groups {
			code, piece.kind, piece.live, piece.consumer = g.ErrorCode, kindConsumer, len(g.Members) > 0, &g
		}
	case *kmsg.ShareGroupDescribeResponse:
		for _, g := range resp.Groups {
			code, piece.kind, piece.live, piece.share = g.ErrorCode, kindShare, len(g.Members) > 0, &g
		}
	case *kmsg.StreamsGroupDescribeResponse:
		for _, g := range resp.Groups {
			code, piece.kind, piece.live = g.ErrorCode, kindStreams, len(g.Members) > 0
		}
	}
	switch {
	case code == 0:
		return piece
	case code == kerr.GroupIDNotFound.Code, code == kerr.UnsupportedVersion.Code, h.isBarredFrom(c, code):
		return groupPiece{cluster: c}
	}
	return groupPiece{cluster: c, failure: asPieceError(code)}
}

// isBarredFrom reports whether code says that another cluster's ACLs keep
// weaver's login from the group. The group then has no piece there.
func (h home) isBarredFrom(c *cluster, code int16) bool {
	return c != h.cluster && code == kerr.GroupAuthorizationFailed.Code
}

// homeFirst lists the view's clusters, with the group's home in front.
func (s *session) homeFirst(h home) []*cluster {
	others := slices.DeleteFunc(slices.Clone(s.view.clusters), func(c *cluster) bool { return c == h.cluster })
	return append([]*cluster{h.cluster}, others...)
}
