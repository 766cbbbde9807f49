package router

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// answerPatience is how long a broker may take, beyond what the request allows it.
const answerPatience = 30 * time.Second

var errNoAnswer = errors.New("the broker did not answer in time")

// sender takes a request, in a cluster's own terms, to some broker of that cluster.
type sender func(context.Context, *cluster, kmsg.Request) (kmsg.Response, error)

// read is a sender for requests that any broker serves and that may be repeated.
func (s *session) read(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
	return s.call(ctx, c, req, c.access.Read)
}

// write is a sender for requests that any broker serves and that must not be repeated.
func (s *session) write(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
	return s.call(ctx, c, req, c.access.Write)
}

// toBroker returns a sender to one broker.
func (s *session) toBroker(id translate.BrokerID) sender {
	return func(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
		address, err := c.Address(id)
		if err != nil {
			return nil, err
		}
		return s.call(ctx, c, req, func(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
			return c.access.At(ctx, address, clientID, req)
		})
	}
}

// call bounds a request's time, and removes from the response a throttle time
// that the client must not receive. The backend obeys it either way.
func (s *session) call(ctx context.Context, c *cluster, req kmsg.Request, send func(context.Context, *string, kmsg.Request) (kmsg.Response, error)) (kmsg.Response, error) {
	ctx, cancel := withPatience(ctx, req)
	defer cancel()
	resp, err := send(ctx, s.clientID, req)
	isOtherCluster := s.own != nil && s.own.Cluster != c.Cluster
	if isOtherCluster && backend.Throttle(resp) > 0 && !translate.HasError(resp, kerr.ThrottlingQuotaExceeded.Code) {
		resp.(kmsg.SetThrottleResponse).SetThrottle(0)
	}
	return resp, err
}

func withPatience(ctx context.Context, req kmsg.Request) (context.Context, context.CancelFunc) {
	var allowed int32
	switch req := req.(type) {
	case kmsg.TimeoutRequest:
		allowed = req.Timeout()
	case *kmsg.FetchRequest:
		allowed = req.MaxWaitMillis
	case *kmsg.ShareFetchRequest:
		allowed = req.MaxWaitMillis
	case *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		// These wait on other members, for as long as the slowest may take.
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, answerPatience+millis(allowed), errNoAnswer)
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

// callFailure logs why a cluster gave no response, and returns the error for
// the client, who must not see the cause: it holds a backend address.
func (s *session) callFailure(c *cluster, req kmsg.Request, err error, retry int16) int16 {
	if !errors.Is(err, backend.ErrDown) && !errors.Is(err, backend.ErrThrottled) && !errors.Is(err, context.Canceled) {
		s.log().Warn("no response from a cluster", zap.String("cluster", c.Name), zap.String("api", kmsg.NameForKey(req.Key())), zap.Error(err))
	}
	if errors.As(err, new(backend.UnsupportedError)) {
		return kerr.UnsupportedVersion.Code
	}
	return retry
}
