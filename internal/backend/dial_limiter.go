package backend

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// DialTimeout covers one attempt to connect to a broker and log in.
	DialTimeout = 10 * time.Second

	// The limit on concurrent dials grows by one with each success, and is one after a failure.
	initialDialLimit = 4
	maxDialLimit     = 64
	// rateLimitRetention is how long the limit stays at one after a broker has rejected a login because of its rate.
	rateLimitRetention = 2 * time.Second

	// The backoff doubles with each failure in a row. The maximum is that of Kafka's Java client.
	minDialBackoff      = 50 * time.Millisecond
	minRateLimitBackoff = 500 * time.Millisecond
	maxDialBackoff      = time.Second
)

var errDialTimeout = fmt.Errorf("connecting and logging in took longer than %s: %w", DialTimeout, context.DeadlineExceeded)

// dialLimiter bounds and delays the dials of one Access to one address, for
// pooled and relay connections alike.
type dialLimiter struct {
	log *zap.Logger
	// head admits one waiter at a time to tryAcquire, so that changed need wake only one.
	head    slots
	changed chan struct{}

	mu          sync.Mutex
	activeCount int
	limit       int
	backoff     time.Duration
	lastErr     error
	failedAt    time.Time
	retryAt     time.Time
}

func newDialLimiter(log *zap.Logger) *dialLimiter {
	return &dialLimiter{log: log, head: make(slots, 1), changed: make(chan struct{}, 1), limit: initialDialLimit}
}

// run calls dial when the limit allows, and again for as long as the broker
// rejects it because of its login rate. During the backoff after any other
// failure, run returns that failure without dialling.
func (l *dialLimiter) run(ctx context.Context, dial func(context.Context) error) error {
	var rejection error
	for {
		if err := l.acquire(ctx); err != nil {
			return errors.Join(err, rejection)
		}
		err := l.attempt(ctx, dial)
		if !errors.Is(err, errLoginRateLimited) {
			return err
		}
		rejection = err
	}
}

func (l *dialLimiter) attempt(ctx context.Context, dial func(context.Context) error) (err error) {
	startedAt := time.Now()
	defer func() { l.release(startedAt, err, ctx.Err() != nil) }()
	dialCtx, cancel := context.WithTimeoutCause(ctx, DialTimeout, errDialTimeout)
	defer cancel()
	return dial(dialCtx)
}

func (l *dialLimiter) acquire(ctx context.Context) error {
	if err := l.head.acquire(ctx); err != nil {
		return err
	}
	defer l.head.release()
	for {
		isAcquired, delay, err := l.tryAcquire()
		if isAcquired || err != nil {
			return err
		}
		var backoffEnded <-chan time.Time
		if delay > 0 {
			backoffEnded = time.After(delay)
		}
		select {
		case <-l.changed:
		case <-backoffEnded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *dialLimiter) tryAcquire() (isAcquired bool, delay time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delay = time.Until(l.retryAt)
	if delay > 0 && !errors.Is(l.lastErr, errLoginRateLimited) {
		return false, 0, l.lastErr
	}
	if delay > 0 || l.activeCount >= l.limit {
		return false, delay, nil
	}
	l.activeCount++
	return true, 0, nil
}

// release records the result of a dial. One that was cancelled says nothing of the broker.
func (l *dialLimiter) release(startedAt time.Time, err error, isCancelled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.notify()
	l.activeCount--
	switch {
	case isCancelled || errors.Is(err, errDialNotNeeded):
	case startedAt.Before(l.failedAt): // concurrent dials count as one attempt
	case err == nil:
		l.recordSuccess()
	default:
		l.recordFailure(err)
	}
}

func (l *dialLimiter) recordSuccess() {
	l.backoff = 0
	if !errors.Is(l.lastErr, errLoginRateLimited) || time.Since(l.failedAt) > rateLimitRetention {
		l.limit = min(l.limit+1, maxDialLimit)
	}
}

func (l *dialLimiter) recordFailure(err error) {
	l.backoff = min(max(2*l.backoff, minDialBackoff), maxDialBackoff)
	if errors.Is(err, errLoginRateLimited) {
		l.backoff = max(l.backoff, minRateLimitBackoff)
		if !errors.Is(l.lastErr, errLoginRateLimited) || time.Since(l.failedAt) > maxIdle {
			l.log.Warn("a broker limits the rate of logins; new connections to it will wait", zap.Error(err))
		}
	}
	l.limit, l.lastErr, l.failedAt = 1, err, time.Now()
	l.retryAt = l.failedAt.Add(l.backoff - rand.N(l.backoff/5)) // the jitter separates instances
}

// reset ends the backoff.
func (l *dialLimiter) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, l.backoff, l.retryAt = initialDialLimit, 0, time.Time{}
	l.notify()
}

func (l *dialLimiter) notify() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
