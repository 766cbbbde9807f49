package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/patch"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/translate"
)

// streamMin is the least size of a frame that goes on before all of it has
// arrived. Sending a smaller one in parts costs more than holding it.
const streamMin = 64 << 10

// longestHead is how much of a request is walked anew as each piece of it arrives.
const longestHead = 4 << 10

// hotPath relays a session's Produce and Fetch frames on the event loop. A
// request that it declines goes to its API's handler, which may look topics up
// and refuse some, and sends the rest through the same translation.
type hotPath struct {
	session  *session
	scope    scope
	relay    translate.Relay
	inFlight []relayedRequest
	answered int // how many at the front of inFlight are done with
	arriving int // the size of the response that is going on
	// polling is how long the broker may sit on the fetches in flight. It reads
	// the next request only then, and hangs up if the login has lapsed.
	polling time.Duration
}

type relayedRequest struct {
	header wire.Header
	sent   metrics.Instant
}

func (s *session) hotPath() *hotPath {
	if s.hot == nil {
		s.hot = &hotPath{session: s, scope: scope{session: s}}
		if s.own != nil {
			s.hot.relay = translate.Relay{Cluster: s.own.ids, Scope: &s.hot.scope}
		}
	}
	return s.hot
}

// request returns false to decline.
func (h *hotPath) request(header wire.Header, frame proxy.Frame) (proxy.Verdict, bool) {
	if !frame.Whole() && frame.Size < streamMin {
		return proxy.Verdict{Action: proxy.NeedWhole}, true
	}
	relayed, err := h.relay.Request(header, frame.Data, frame.Size, frame.Edits)
	switch {
	case h.scope.isOverfull():
		return closeBecause(errTooManyTopics), true
	case errors.Is(err, translate.ErrDeclined):
		return proxy.Verdict{}, false
	case errors.Is(err, translate.ErrShort) && len(frame.Data) > longestHead:
		return proxy.Verdict{Action: proxy.NeedWhole}, true
	case err != nil:
		return notRelayed(err, header, "request"), true
	case h.session.link == nil || h.session.link.LoginDueIn(h.polling):
		return proxy.Verdict{Action: proxy.Hold, Job: h.connect, Lane: h.session.dialLane()}, true
	}
	h.traffic(header).Request(frame.Size)
	if header.Key != kmsg.Produce {
		h.polling += millis(relayed.WaitMillis)
	}
	if !relayed.Silent {
		h.inFlight = append(h.inFlight, relayedRequest{header, metrics.Now()})
	}
	return proxy.Verdict{Action: proxy.Forward, Pass: frame.Size, Silent: relayed.Silent, Wait: millis(relayed.WaitMillis)}, true
}

func (h *hotPath) connect(ctx context.Context) ([]byte, error) { return nil, h.session.connect(ctx) }

func (h *hotPath) response(frame proxy.Frame) proxy.Verdict {
	if !frame.Resumed && !frame.Whole() && frame.Size < streamMin {
		return proxy.Verdict{Action: proxy.NeedWhole}
	}
	if !frame.Resumed {
		h.arriving = frame.Size
	}
	header := h.inFlight[h.answered].header
	pass, err := h.relay.Response(header, frame.Data, frame.Size, frame.Resumed, frame.Edits)
	if err != nil {
		return notRelayed(err, header, "response from cluster "+h.session.own.Name)
	}
	if pass == frame.Size {
		h.countResponse(h.inFlight[h.answered], h.arriving)
		if h.answered++; 2*h.answered >= len(h.inFlight) {
			h.inFlight, h.answered = slices.Delete(h.inFlight, 0, h.answered), 0
		}
		if len(h.inFlight) == 0 {
			h.polling = 0
		}
	}
	return proxy.Verdict{Action: proxy.Forward, Pass: pass}
}

func (h *hotPath) traffic(header wire.Header) *metrics.API {
	return h.session.own.Traffic.Of(header.Key)
}

func (h *hotPath) countResponse(to relayedRequest, size int) {
	h.traffic(to.header).Response(to.sent, size, h.scope.failures)
	h.scope.failures = metrics.Codes{}
}

func notRelayed(err error, header wire.Header, what string) proxy.Verdict {
	switch {
	case errors.Is(err, translate.ErrShort):
		return proxy.Verdict{Action: proxy.NeedMore}
	case errors.Is(err, translate.ErrNeedWhole):
		return proxy.Verdict{Action: proxy.NeedWhole}
	}
	return closeBecause(fmt.Errorf("a %s %s is not relayed: %w", header, what, err))
}

// relayDecoded sends a declined request on, in the client's terms, with the
// topics of the connection's own cluster that may be used. The response is nil
// if the request has none.
func (s *session) relayDecoded(ctx context.Context, req kmsg.Request, own *part) (kmsg.Response, error) {
	h, topics := s.hotPath(), translate.TopicsOf(req)
	for i, topic := range own.topics {
		if h.scope.bind(own.places[i]); h.scope.isOverfull() {
			return nil, errTooManyTopics
		}
		topics.Append(topic)
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	request := wire.Request{ClientID: s.clientID, Body: req}
	frame := request.Frame()[wire.PrefixBytes:]
	header := wire.ReadHeader(frame)

	var edits patch.List
	relayed, err := h.relay.Request(header, frame, len(frame), &edits)
	if err != nil {
		return nil, notRelayed(err, header, "request").Err
	}
	frame = wire.Seal(edits.AppendTo(make([]byte, wire.PrefixBytes, wire.PrefixBytes+len(frame)+edits.Growth()), frame))
	h.traffic(header).Request(len(frame) - wire.PrefixBytes)
	sent := relayedRequest{header, metrics.Now()}
	if relayed.Silent {
		s.conn.Send(frame)
		return nil, nil
	}
	ctx, cancel := withPatience(ctx, req)
	defer cancel()
	if frame, err = s.conn.Exchange(ctx, frame); err != nil {
		return nil, err
	}
	edits.Reset()
	if _, err := h.relay.Response(header, frame, len(frame), false, &edits); err != nil {
		return nil, notRelayed(err, header, "response from cluster "+s.own.Name).Err
	}
	h.countResponse(sent, len(frame))
	return request.DecodeResponse(edits.AppendTo(nil, frame))
}
