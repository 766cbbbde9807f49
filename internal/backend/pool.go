package backend

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	maxIdle = 30 * time.Second
	// maxActiveConnections bounds one view's requests in flight to one broker.
	// Requests for which mayBlock is true do not count: they could wait for each
	// other, and each already occupies a client connection, which limits.connections bounds.
	maxActiveConnections = 256
	// maxIdleConnections bounds a pool's idle connections, muted ones included.
	maxIdleConnections = 256
)

var errDialNotNeeded = errors.New("no request waits for this connection any more")

// pool has the connections of one Access to one address. A connection is lent
// to one request at a time, so one that blocks, as JoinGroup does, delays no
// other. Dials belong to the pool, so they outlive the request that caused them.
type pool struct {
	access  *Access
	address string
	limiter *dialLimiter
	usedAt  time.Time // guarded by Access.mu

	mu           sync.Mutex
	idle         []*conn // the most recently used is last
	waiters      []chan dialResult
	dialerCount  int
	activeByView map[string]slots
	isClosed     bool
}

type dialResult struct {
	conn *conn
	err  error
}

func newPool(a *Access, address string) *pool {
	limiter := newDialLimiter(a.Cluster.log.WithLazy(zap.String("address", address)))
	return &pool{access: a, address: address, limiter: limiter, activeByView: map[string]slots{}}
}

func (p *pool) getActiveSlots(view string) slots {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activeByView[view] == nil {
		p.activeByView[view] = make(slots, maxActiveConnections)
	}
	return p.activeByView[view]
}

// acquire returns a connection that has been idle since idleAfter or later. If
// there is none, it waits for the next one that is dialled or released.
func (p *pool) acquire(ctx context.Context, idleAfter time.Time) (*conn, error) {
	for {
		c, waiter := p.takeOrEnqueue(idleAfter)
		if c == nil {
			return p.awaitConn(ctx, waiter)
		}
		if c.isUsable() {
			return c, nil
		}
		c.close()
	}
}

func (p *pool) takeOrEnqueue(idleAfter time.Time) (*conn, chan dialResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.getMuteDelay() <= 0 && !c.idleSince.Before(idleAfter) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c, nil
		}
	}
	waiter := make(chan dialResult, 1)
	p.waiters = append(p.waiters, waiter)
	if p.dialerCount < min(len(p.waiters), maxDialLimit) {
		p.dialerCount++
		go p.runDialer()
	}
	return nil, waiter
}

func (p *pool) awaitConn(ctx context.Context, waiter chan dialResult) (*conn, error) {
	select {
	case result := <-waiter:
		return result.conn, result.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiters, waiter); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
	} else if result := <-waiter; result.conn != nil {
		p.putLocked(result.conn)
	}
	return nil, context.Cause(ctx)
}

// runDialer dials for as long as there are more waiters than other dialers.
func (p *pool) runDialer() {
	for isNeeded := true; isNeeded; {
		c, err := p.dialWhileListed()
		isNeeded = p.deliver(c, err)
	}
}

func (p *pool) dialWhileListed() (c *conn, err error) {
	cluster := p.access.Cluster
	ctx, done, err := cluster.whileListed(context.Background(), p.address)
	if err != nil {
		return nil, err
	}
	defer done()
	err = p.limiter.run(ctx, func(ctx context.Context) (err error) {
		if !p.hasWaiters() {
			return errDialNotNeeded
		}
		defer cluster.recoverPanic(&err)
		c, err = p.access.dial(ctx, p.address, nil)
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err != nil && !errors.Is(err, errDialNotNeeded) && !p.hasWaiters() {
		// The requests have timed out, so none of them can report the cause.
		p.limiter.log.Warn("cannot connect to a broker", zap.Error(err))
	}
	return c, err
}

func (p *pool) hasWaiters() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiters) > 0
}

// deliver gives a dial's result to the first waiter, and reports whether the dialer is still needed.
func (p *pool) deliver(c *conn, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case errors.Is(err, errDialNotNeeded):
	case len(p.waiters) > 0:
		// Even a muted connection goes to a waiter, as the next one would be muted too.
		p.popWaiter() <- dialResult{c, err}
	case c != nil:
		p.putLocked(c)
	}
	if p.dialerCount <= len(p.waiters) {
		return true
	}
	p.dialerCount--
	return false
}

func (p *pool) popWaiter() chan dialResult {
	waiter := p.waiters[0]
	p.waiters = slices.Delete(p.waiters, 0, 1)
	return waiter
}

// release ends a request. It returns c, which may be nil, to the pool or closes it, and frees a slot of active, which may be nil.
func (p *pool) release(c *conn, isReusable bool, active slots) {
	if isReusable && c.hasUnreadResponse {
		// Closing would turn each timeout into a dial, just when the broker is busy.
		go func() { p.release(c, c.discardResponse() == nil, active) }()
		return
	}
	if isReusable {
		p.put(c)
	} else if c != nil {
		c.close()
	}
	if active != nil {
		active.release()
	}
}

// put takes back a connection that has no request in flight.
func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putLocked(c)
}

func (p *pool) putLocked(c *conn) {
	switch {
	case len(p.waiters) > 0 && c.getMuteDelay() <= 0 && !c.LoginDue():
		p.popWaiter() <- dialResult{conn: c}
	case p.isClosed || len(p.idle) >= maxIdleConnections:
		c.close()
	default:
		c.idleSince = time.Now()
		p.idle = append(p.idle, c)
	}
}

// closeIdle closes the connections that became idle at or before cutoff.
func (p *pool) closeIdle(cutoff time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		isExpired := !c.idleSince.After(cutoff)
		if isExpired {
			c.close()
		}
		return isExpired
	})
}

// close closes the idle connections, and the others as they are returned.
func (p *pool) close() {
	p.mu.Lock()
	p.isClosed = true
	p.mu.Unlock()
	p.closeIdle(time.Now())
}

func (a *Access) getPool(address string) *pool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.pools[address]
	if p == nil {
		p = newPool(a, address)
		p.isClosed = a.isClosed
		a.pools[address] = p
	}
	p.usedAt = time.Now()
	return p
}

// sweep drops the connections and pools that have been unused for maxIdle, and the throttles that have ended.
func (a *Access) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	cutoff := time.Now().Add(-maxIdle)
	for address, p := range a.pools {
		p.closeIdle(cutoff)
		if p.usedAt.Before(cutoff) {
			p.close()
			delete(a.pools, address)
		}
	}
	for _, queue := range a.queues {
		queue.throttled.deleteExpired()
	}
}

// resetPools closes the idle connections and ends every backoff, as an outage makes both obsolete.
func (a *Access) resetPools() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.pools {
		p.closeIdle(time.Now())
		p.limiter.reset()
	}
}
