package router

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/wire"
)

// api is a row of the table: how one API key is handled, or why it is refused.
type api struct {
	// max is written out, as a new version may add a field that names a broker or a topic.
	max    int16
	capped string // why max is below the newest version
	served servedBy
	handle handler
	route  string // where requests go, for the docs
	refuse string
}

// servedBy says whose versions bound the ones that are advertised.
type servedBy uint8

const (
	byClusters  servedBy = iota // what every cluster supports
	byOwnBroker                 // what this connection's broker supports
	byWeaver                    // no broker is involved
)

// handler answers a decoded request, and may block. With no response, nothing
// is sent. An error closes the connection, after the response if there is one.
type handler func(*session, context.Context, kmsg.Request) (kmsg.Response, error)

// on makes a handler of a method that takes one API's request.
func on[Request kmsg.Request](method func(*session, context.Context, Request) (kmsg.Response, error)) handler {
	return func(s *session, ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
		return s.handleAudited(ctx, req, func() (kmsg.Response, error) { return method(s, ctx, req.(Request)) })
	}
}

func (a api) check(h wire.Header) error {
	switch {
	case a.refuse != "":
		return fmt.Errorf("%s is refused: %s", h, a.refuse)
	case a.handle == nil:
		return fmt.Errorf("%s is unknown", h)
	// A client finds out about ApiVersions by trying it.
	case (h.Version < 0 || h.Version > a.max) && h.Key != kmsg.ApiVersions:
		return fmt.Errorf("%s is not supported: the newest version is %d", h, a.max)
	}
	return nil
}
