package router

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
)

// verdict is one item's error, as the client gets it. The zero value is success.
type verdict struct {
	code    int16
	message *string
}

func (v verdict) failed() bool { return v.code != 0 }

// noResult is for an item that its cluster left out of a response.
var noResult = verdict{code: kerr.UnknownServerError.Code, message: new("the cluster gave no result for it")}

// silence is the verdict on the items of an admin request that a cluster did not answer.
func (s *session) silence(c *cluster, req kmsg.Request, err error) verdict {
	return verdict{s.callFailure(c, req, err, kerr.RequestTimedOut.Code), new("cluster " + c.Name + " did not serve the request")}
}

// refusal logs why weaver turns an item down, and tells the client the same.
func (s *session) refusal(code *kerr.Error, kind, name, why string) verdict {
	s.refused(kind, name, why)
	return verdict{code.Code, &why}
}

// inBatches calls send once for each key, in parallel, with the items that
// have that key. send returns the cluster's response, or nil, and resp gets
// the longest throttle among them.
func inBatches[Item any, Key comparable](resp kmsg.SetThrottleResponse, items []Item, key func(Item) Key, send func(Key, []Item) kmsg.Response) {
	var keys []Key
	batches := map[Key][]Item{}
	for _, item := range items {
		k := key(item)
		if batches[k] == nil {
			keys = append(keys, k)
		}
		batches[k] = append(batches[k], item)
	}
	for _, sent := range inParallel(keys, func(k Key) (kmsg.Response, error) { return send(k, batches[k]), nil }) {
		raiseThrottle(resp.(kmsg.Response), backend.Throttle(sent.value))
	}
}
