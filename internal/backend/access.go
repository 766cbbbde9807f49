package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/translate"
)

// Access is a cluster as one login sees it. A cluster's ACLs may show each
// login other topics, so what is known of topics is kept here.
type Access struct {
	Cluster *Cluster
	Topics  *Topics

	login sasl.Mechanism

	mu       sync.Mutex
	pools    map[string]*pool      // by address
	queues   map[string]*viewQueue // by view
	isClosed bool

	coordinators coordinators
	groupReads   parallel.Shared[groupQuestion, kmsg.Response]
}

func (c *Cluster) newAccess(login sasl.Mechanism) *Access {
	a := &Access{Cluster: c, Topics: newTopics(c.hooks.Changes), login: login, pools: map[string]*pool{}, queues: map[string]*viewQueue{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accesses[a] = struct{}{}
	return a
}

// Close closes the idle connections, and the others as they are returned.
func (a *Access) Close() {
	a.Cluster.mu.Lock()
	delete(a.Cluster.accesses, a)
	a.Cluster.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	a.isClosed = true
	for _, p := range a.pools {
		p.close()
	}
}

// At sends a request to the broker at address, once. It gives up if the cluster goes down or drops that broker.
func (a *Access) At(ctx context.Context, address string, clientID *string, req kmsg.Request) (kmsg.Response, error) {
	ctx, done, err := a.Cluster.whileListed(ctx, address)
	if err != nil {
		return nil, err
	}
	defer done()
	return a.obeyThrottle(ctx, clientID, req, func() (kmsg.Response, error) {
		resp, _, err := a.send(ctx, address, time.Time{}, clientID, req)
		return resp, err
	})
}

// Write sends a request that any broker can serve, and that must not be repeated.
func (a *Access) Write(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
	ctx, done, err := a.Cluster.WhileUp(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	resp, err := a.obeyThrottle(ctx, clientID, req, func() (resp kmsg.Response, err error) {
		for _, address := range a.Cluster.addresses() {
			var isSent bool
			resp, isSent, err = a.send(ctx, address, time.Time{}, clientID, req)
			if isSent || ctx.Err() != nil {
				break
			}
		}
		return resp, err
	})
	if err == nil && translate.HasError(resp, kerr.NotController.Code) {
		return a.atController(ctx, clientID, req)
	}
	return resp, err
}

// atController repeats a write that was turned away. Under ZooKeeper, brokers do not forward them.
func (a *Access) atController(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
	brokers, err := a.Metadata(ctx, clientID, NewMetadataRequest())
	if err != nil {
		return nil, err
	}
	address, err := a.Cluster.Address(translate.BrokerID(brokers.ControllerID))
	if err != nil {
		return nil, fmt.Errorf("no controller: %w", err)
	}
	return a.At(ctx, address, clientID, req)
}

// Read sends a request that any broker can serve, and that may be repeated.
func (a *Access) Read(ctx context.Context, clientID *string, req kmsg.Request) (kmsg.Response, error) {
	ctx, done, err := a.Cluster.WhileUp(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return a.obeyThrottle(ctx, clientID, req, func() (kmsg.Response, error) {
		resp, _, err := a.readInQueue(ctx, a.getQueue(ctx), clientID, req)
		return resp, err
	})
}

// lookUp is Read for a request that other requests wait on. The timeout starts
// after any throttle, and is extended by the round trips of a dial. A view that
// has waited in vain does not wait again until a health check has been fast.
func (a *Access) lookUp(ctx context.Context, clientID *string, req kmsg.Request, timeout time.Duration) (kmsg.Response, error) {
	ctx, done, err := a.Cluster.WhileUp(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	queue := a.getQueue(ctx)
	if a.Cluster.fastCheckCount.Load() < queue.resumeAtCheck.Load() {
		return nil, errSlow
	}
	return a.obeyThrottle(ctx, clientID, req, func() (kmsg.Response, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout+a.Cluster.estimateDialTime(), errSlow)
		defer cancel()
		resp, elapsed, err := a.readInQueue(ctx, queue, clientID, req)
		// Time in the view's own queue says nothing of the cluster.
		if err != nil && errors.Is(context.Cause(ctx), errSlow) && elapsed > timeout/2 {
			queue.resumeAtCheck.Store(a.Cluster.fastCheckCount.Load() + 1)
		}
		return resp, err
	})
}

// readInQueue also returns the time that req took after it had left the queue.
func (a *Access) readInQueue(ctx context.Context, queue *viewQueue, clientID *string, req kmsg.Request) (kmsg.Response, time.Duration, error) {
	reads, hedgeDelay := queue.reads, hedgeAfter
	if isLong(req) {
		reads, hedgeDelay = queue.longReads, lookupPatience // or every broker would be put to the same long work
	}
	if err := reads.acquire(ctx); err != nil {
		return nil, 0, err
	}
	defer reads.release()
	startedAt := time.Now()
	resp, err := a.Cluster.readHedged(ctx, a.Cluster.addresses(), hedgeDelay, func(ctx context.Context, address string, isRetry bool) (kmsg.Response, error) {
		var idleAfter time.Time
		if isRetry {
			idleAfter = startedAt
		}
		resp, _, err := a.send(ctx, address, idleAfter, clientID, req)
		if err != nil {
			return nil, err
		}
		if isRetry {
			a.getPool(address).closeIdle(startedAt) // they may be half open too
		}
		return resp, a.Cluster.validateResponse(address, resp)
	})
	return resp, time.Since(startedAt), err
}

// send sends req on a pooled connection; see pool.acquire for idleAfter. If isSent is false, no broker has seen req.
func (a *Access) send(ctx context.Context, address string, idleAfter time.Time, clientID *string, req kmsg.Request) (resp kmsg.Response, isSent bool, err error) {
	p := a.getPool(address)
	var active slots // nil if req does not count
	if !mayBlock(req) {
		active = p.getActiveSlots(getCaller(ctx).getView())
		if err := active.acquire(ctx); err != nil {
			return nil, false, err
		}
	}
	var c *conn
	var isReusable bool
	defer func() { p.release(c, isReusable, active) }()

	if c, err = p.acquire(ctx, idleAfter); err != nil {
		return nil, false, addAddress(err, address)
	}
	resp, err = c.Do(ctx, clientID, req)
	isReusable = err == nil || errors.As(err, new(UnsupportedError)) || c.hasUnreadResponse && active != nil
	return resp, true, addAddress(err, address)
}

// DialRelay calls dial, which connects to address and calls Greet, under the
// limits and the backoff that apply to pooled connections.
func (a *Access) DialRelay(ctx context.Context, address string, dial func(context.Context) error) error {
	return a.getPool(address).limiter.run(ctx, dial)
}

func addAddress(err error, address string) error {
	if err == nil || strings.Contains(err.Error(), address) {
		return err
	}
	return fmt.Errorf("%s: %w", address, err)
}
