package router

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// merge adds the topics of other to resp, which keeps its other fields.
func merge(resp, other kmsg.Response) kmsg.Response {
	topics := translate.TopicsOf(resp)
	for topic := range translate.TopicsOf(other).All() {
		topics.Append(topic)
	}
	raiseThrottle(resp, backend.Throttle(other))
	return resp
}

// raiseThrottle sets the throttle time of resp, if it has that field and its own is shorter.
func raiseThrottle(resp kmsg.Response, throttleTime time.Duration) {
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok && throttleTime > backend.Throttle(resp) {
		throttled.SetThrottle(int32(throttleTime.Milliseconds()))
	}
}

// failParts adds to resp the same code for every partition of the parts.
func failParts(resp kmsg.Response, code int16, parts ...*part) kmsg.Response {
	for _, p := range parts {
		p.fail(translate.TopicsOf(resp), code, nil)
	}
	return resp
}

// failAll answers every partition of a request with the same code.
func failAll(req kmsg.Request, code int16) kmsg.Response {
	return failParts(req.ResponseKind(), code, &part{topics: slices.Collect(translate.TopicsOf(req).All())})
}
