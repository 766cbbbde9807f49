package backend

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Caller is the client request on whose behalf a context's calls are made. It
// selects the view's queue, and collects the throttle times of those calls. A
// context without one is for weaver's own requests.
type Caller struct {
	View string
	// Cluster has the broker that the client's connection stands for. It is nil on a bootstrap address.
	Cluster *Cluster
	// Throttles is from Finish of the connection's previous request.
	Throttles Throttles

	mu           sync.Mutex
	received     Throttles
	throttleTime time.Duration
}

// Throttles holds the end of each throttle that a client connection must obey.
type Throttles map[throttleScope]time.Time

// throttleScope separates admin writes, because a controller mutation quota
// can throttle for minutes, and applies to nothing else.
type throttleScope struct {
	cluster      *Cluster
	isAdminWrite bool
}

type callerKey struct{}

// WithCaller returns a context whose calls are made on behalf of caller.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// getCaller returns nil for weaver's own requests.
func getCaller(ctx context.Context) *Caller {
	caller, _ := ctx.Value(callerKey{}).(*Caller)
	return caller
}

func (c *Caller) getView() string {
	if c == nil {
		return ""
	}
	return c.View
}

// receivesThrottle reports whether the client is told of a cluster's throttle. A client
// that is told pauses its whole connection, so a connection that relays to one
// cluster is not told of another's.
func (c *Caller) receivesThrottle(cluster *Cluster) bool {
	return c.Cluster == nil || c.Cluster == cluster
}

// getThrottleDelay returns the remaining time of a throttle from an earlier request.
func (c *Caller) getThrottleDelay(scope throttleScope) time.Duration {
	if c == nil || len(c.Throttles) == 0 {
		return 0
	}
	return time.Until(c.Throttles[scope])
}

func (c *Caller) recordThrottle(scope throttleScope, throttleTime time.Duration) {
	if c == nil || !scope.isAdminWrite && !c.receivesThrottle(scope.cluster) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.received == nil {
		c.received = Throttles{}
	}
	if end := time.Now().Add(throttleTime); end.After(c.received[scope]) {
		c.received[scope] = end
	}
	if !scope.isAdminWrite {
		c.throttleTime = max(c.throttleTime, throttleTime)
	}
}

// Finish returns the throttle time for the client's response, and the Throttles
// for the connection's next request. As on a broker, a throttle delays only
// later requests.
func (c *Caller) Finish() (throttleTime time.Duration, next Throttles) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next = maps.Clone(c.received) // a shared call may outlive the request, and still record
	for scope, end := range c.Throttles {
		if end.After(time.Now()) && end.After(next[scope]) {
			if next == nil {
				next = Throttles{}
			}
			next[scope] = end
		}
	}
	return c.throttleTime, next
}
