package backend

import (
	"context"
	"sync/atomic"
)

// maxReads keeps a view's starting clients from opening a connection each.
const maxReads = 16

// viewQueue is where one view's requests wait. Views that share an Access have
// one each, so that a view's load or timeouts delay no other.
type viewQueue struct {
	// Long reads queue apart, or many listings would make every lookup time out.
	reads, longReads slots
	throttled        throttledClients
	// resumeAtCheck is the value of Cluster.fastCheckCount at which lookups resume after a timeout.
	resumeAtCheck atomic.Uint64
}

// getQueue returns the queue of the view of ctx's Caller.
func (a *Access) getQueue(ctx context.Context) *viewQueue {
	view := getCaller(ctx).getView()
	a.mu.Lock()
	defer a.mu.Unlock()
	queue := a.queues[view]
	if queue == nil {
		queue = &viewQueue{reads: make(slots, maxReads), longReads: make(slots, maxReads)}
		queue.throttled.byHash = map[uint64]*throttledClient{}
		a.queues[view] = queue
	}
	return queue
}

// sharingKey is equal for callers that may share a request, because they would wait alike.
type sharingKey struct {
	view         string
	clientIDHash uint64 // zero unless the client is throttled
}

func (a *Access) sharingKey(ctx context.Context, clientID *string) sharingKey {
	caller := getCaller(ctx)
	key := sharingKey{view: caller.getView()}
	if caller.getThrottleDelay(throttleScope{cluster: a.Cluster}) > 0 || a.getQueue(ctx).throttled.get(clientID) != nil {
		key.clientIDHash = hashClientID(clientID)
	}
	return key
}

// slots is a counting semaphore that serves its waiters in order.
type slots chan struct{}

func (s slots) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s slots) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) release() { <-s }
