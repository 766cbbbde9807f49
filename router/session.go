package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/translate"
)

// session is one client connection. The proxy runs one job at a time, and none
// while frames are relayed, so its fields need no lock; only Closed may
// overlap a job, and only grants is read by a reload.
type session struct {
	router   *Router
	conn     *proxy.Conn
	entrance Entrance
	watches  watches

	changes  uint64 // the router's count when the current request arrived
	weave    *weave
	grants   grants
	identity string
	view     *view // nil until the client has logged in
	login    login

	// The broker that this connection stands for; nil on a bootstrap address.
	own       *cluster
	ownBroker translate.BrokerID
	link      *backend.Link // nil until it is first needed
	hot       *hotPath      // likewise

	clientID       *string // of the request that is being served
	throttles      backend.Throttles
	topicIDSupport topicIDSupport // as advertised on this connection

	groupState
}

// Request implements proxy.Session.
func (s *session) Request(frame proxy.Frame) proxy.Verdict {
	if changes := s.router.changes.Load(); changes != s.changes {
		if err := s.catchUp(changes); err != nil {
			return closeBecause(err)
		}
		if err := s.checkTopicIDSupport(); err != nil {
			return closeBecause(err)
		}
	}
	if s.login.pending {
		if verdict, ok := s.beforeLogin(frame); ok {
			return verdict
		}
	}
	limits := &s.weave.config.Limits
	if len(frame.Data) < wire.HeaderBytes {
		if frame.Size < wire.HeaderBytes {
			return closeBecause(fmt.Errorf("a frame of %d bytes is too short for a request", frame.Size))
		}
		if limit := max(limits.ProduceBytes, limits.RequestBytes); frame.Size > limit {
			return closeBecause(tooLarge("a", frame.Size, "produce_bytes", limit))
		}
		return proxy.Verdict{Action: proxy.NeedMore}
	}
	header := wire.ReadHeader(frame.Data)
	if header.Key == kmsg.Produce && frame.Size > limits.ProduceBytes {
		return closeBecause(tooLarge("a Produce", frame.Size, "produce_bytes", limits.ProduceBytes))
	}
	if header.Key != kmsg.Produce && frame.Size > limits.RequestBytes {
		return closeBecause(tooLarge("a "+header.String(), frame.Size, "request_bytes", limits.RequestBytes))
	}
	api := s.router.apis[header.Key]
	if err := api.check(header); err != nil {
		return closeBecause(err)
	}
	if s.own != nil && translate.Relays(header.Key) {
		if verdict, ok := s.hotPath().request(header, frame); ok {
			return verdict
		}
	}
	if !frame.Whole() {
		return proxy.Verdict{Action: proxy.NeedWhole}
	}
	return proxy.Verdict{Action: proxy.Answer, Job: s.job(api, header, bytes.Clone(frame.Data)), Greeting: header.Key == kmsg.ApiVersions}
}

// Response implements proxy.Session.
func (s *session) Response(frame proxy.Frame) proxy.Verdict { return s.hot.response(frame) }

// Closed implements proxy.Session.
func (s *session) Closed(error) {
	s.watches.end()
	s.router.sessions.Delete(s)
}

// job decodes a request and has its handler answer it, off the loop.
func (s *session) job(api api, header wire.Header, frame []byte) proxy.Job {
	traffic, asked := s.router.Handled.Of(header.Key), metrics.Now()
	traffic.Request(len(frame))
	return func(ctx context.Context) ([]byte, error) {
		if header.Version > api.max || header.Version < 0 {
			return wire.ResponseFrame(header.Correlation, unsupportedAPIVersions(api)), nil
		}
		req, done, err := s.decode(ctx, frame)
		if err != nil {
			return nil, err
		}
		defer done()
		s.clientID = req.ClientID
		resp, err := s.handleAsCaller(ctx, api, req.Body)
		if errors.Is(err, backend.ErrDown) {
			err = proxy.Routine(err) // the watcher has said so, once for all connections
		}
		if resp == nil {
			return nil, err
		}
		resp.SetVersion(header.Version)
		reply := wire.ResponseFrame(header.Correlation, resp)
		traffic.Response(asked, len(reply)-wire.PrefixBytes, metrics.CodesOf(resp))
		return reply, err
	}
}

// handleAsCaller runs a request's handler as a backend.Caller, and gives its
// response the throttle time of all the calls that it made, lookups included.
func (s *session) handleAsCaller(ctx context.Context, api api, req kmsg.Request) (kmsg.Response, error) {
	caller := &backend.Caller{Throttles: s.throttles}
	if s.view != nil {
		caller.View = s.view.name
	}
	if s.own != nil {
		caller.Cluster = s.own.Cluster
	}
	resp, err := api.handle(s, backend.WithCaller(ctx, caller), req)
	throttleTime, throttles := caller.Finish()
	s.throttles = throttles
	raiseThrottle(resp, throttleTime)
	return resp, err
}

// log returns a logger that says who the client is.
func (s *session) log() *zap.Logger {
	return s.router.log.WithLazy(zap.String("client", s.conn.Remote()), zap.String("user", s.identity))
}

func closeBecause(cause error) proxy.Verdict { return proxy.Verdict{Action: proxy.Close, Err: cause} }

func tooLarge(what string, size int, key string, limit int) error {
	return fmt.Errorf("%s request of %d bytes is too large: limits.%s is %d", what, size, key, limit)
}
