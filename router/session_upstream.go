package router

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/proxy"
)

// connectTimeout covers the wait for the dial limiter, and the dials.
const connectTimeout = 3 * backend.DialTimeout

// dialLane separates the dials to each broker by view, so that a view whose logins hang delays no other.
func (s *session) dialLane() proxy.Lane {
	// The sign bit keeps the result from being zero, which is the lane of all other jobs.
	return proxy.Lane(crc32.ChecksumIEEE([]byte(s.view.name))^uint32(s.entrance.Node)) | math.MinInt32
}

func (s *session) isConnected() bool { return s.link != nil && !s.link.LoginDue() }

// connect makes the paired connection ready: it dials the connection's own
// broker on first need, and renews a login that is about to end.
func (s *session) connect(ctx context.Context) error {
	if s.isConnected() {
		return nil
	}
	ctx, done, err := s.own.WhileUp(ctx)
	if err != nil {
		return proxy.Routine(fmt.Errorf("cluster %s: %w", s.own.Name, err))
	}
	defer done()
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errNoAnswer)
	defer cancel()

	if s.link == nil {
		s.grant(func(g *grants) { g.upstream = s.own.access })
		// One stuck Fetch would hold up every response behind it, Metadata included.
		s.watches.set(brokerGone, s.own.OnGone(s.ownBroker, func(cause error) { s.conn.Close(proxy.Routine(cause)) }))
	} else if err = s.renewLogin(ctx); err == nil {
		return nil
	} else {
		// Renewed credentials may name another principal, which takes a new connection.
		s.log().Debug("cannot renew a login in place", zap.String("cluster", s.own.Name), zap.Error(err))
	}
	if err := s.dial(ctx); err != nil {
		return fmt.Errorf("cannot reach broker %d of cluster %s: %w", s.ownBroker, s.own.Name, err)
	}
	return nil
}

func (s *session) renewLogin(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, backend.DialTimeout, errNoAnswer)
	defer cancel()
	return s.link.LogIn(ctx)
}

func (s *session) dial(ctx context.Context) error {
	address, err := s.own.Address(s.ownBroker)
	if err != nil {
		return err
	}
	s.link = nil
	return s.own.access.DialRelay(ctx, address, func(ctx context.Context) error {
		if err := s.conn.Connect(ctx, address, s.own.TLSConfig(address)); err != nil {
			return err
		}
		link, err := s.own.access.Greet(ctx, s.conn, address)
		if err == nil {
			s.link = link
		}
		return err
	})
}

// toOwnBroker is a sender over the paired connection, so the request takes
// effect after every Produce before it.
func (s *session) toOwnBroker(ctx context.Context, _ *cluster, req kmsg.Request) (kmsg.Response, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := withPatience(ctx, req)
	defer cancel()
	return s.link.Do(ctx, s.clientID, req)
}
