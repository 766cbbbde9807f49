package router

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Calls to a group's other coordinators, which must not cost a member its own.

// piecePatience bounds the wait for a piece. A member's heartbeats queue
// behind its other requests, and must not miss its session timeout.
const piecePatience = 3 * time.Second

// stall is a group's coordinator that has just kept a connection waiting in vain.
type stall struct {
	group memberKey // with an empty member ID
	at    time.Time
}

// toPiece is toCoordinator for a call that must not hold up a member's
// heartbeats. The requests that queued behind a call that timed out fail at
// once, or a client that commits often would build a queue that never drains.
func (s *session) toPiece(h home) sender { return s.briefly(h, s.toCoordinator(h)) }

// toSharedPiece is toPiece for a plain describeRequest, whose response others may hold too.
func (s *session) toSharedPiece(h home) sender {
	return s.briefly(h, func(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
		return c.access.Describe(ctx, s.clientID, h.key, req, piecePatience)
	})
}

func (s *session) briefly(h home, send sender) sender {
	return func(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
		if last, ok := s.stalls.Load(c.ID); ok && time.Since(last.(stall).at) < piecePatience && last.(stall).group == newMemberKey(kindNone, h, "") {
			return nil, errNoAnswer
		}
		ctx, cancel := context.WithTimeoutCause(ctx, piecePatience, errNoAnswer)
		defer cancel()
		resp, err := send(ctx, c, req)
		if err != nil && ctx.Err() != nil {
			s.stalls.Store(c.ID, stall{newMemberKey(kindNone, h, ""), time.Now()})
		}
		return resp, err
	}
}

// pieceFailure is homeFailure for a coordinator that need not be the client's.
func (s *session) pieceFailure(c *cluster, req kmsg.Request, err error) int16 {
	return asPieceError(s.homeFailure(c, req, err))
}

// asPieceError turns the errors on which a client would drop its own, healthy
// coordinator into one on which it only tries again.
func asPieceError(code int16) int16 {
	switch code {
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.RequestTimedOut.Code:
		return kerr.CoordinatorLoadInProgress.Code
	}
	return code
}

// toOffsets returns the sender for a group's offsets on a cluster. Only the
// home may take its time, as the member's heartbeats go there too.
func (s *session) toOffsets(h home, c *cluster) sender {
	if c == h.cluster {
		return s.toCoordinator(h)
	}
	return s.toPiece(h)
}
