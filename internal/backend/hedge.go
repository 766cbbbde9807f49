package backend

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// hedgeAfter is how long a read waits for one broker, beyond two round trips, before it also asks another.
const hedgeAfter = 500 * time.Millisecond

// readAttempt sends a read to one address. If isRetry is set, the address has
// been tried already, and a connection that has been idle since then must not be used.
type readAttempt func(ctx context.Context, address string, isRetry bool) (kmsg.Response, error)

// hedgedRead is one request, put to one broker after another until any answers.
type hedgedRead struct {
	cluster *Cluster
	attempt readAttempt
	delay   time.Duration
	cancel  context.CancelFunc

	mu   sync.Mutex
	resp kmsg.Response
}

// readHedged returns the first response from addresses, and starts the next attempt after a failure or after delay.
func (c *Cluster) readHedged(ctx context.Context, addresses []string, delay time.Duration, attempt readAttempt) (kmsg.Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	read := &hedgedRead{cluster: c, attempt: attempt, delay: delay + 2*c.getRoundTripTime(), cancel: cancel}
	// The silence of a pooled connection may be its own, as after a firewall has
	// forgotten it. So the first broker is tried again, on another.
	err := read.ask(ctx, append(addresses, addresses[0]))
	if read.resp != nil {
		return read.resp, nil
	}
	return nil, err
}

// ask tries the first address, and the rest too if that one is slow or fails.
// It returns the first error, once every attempt has ended. The usual read
// takes no goroutine but the caller's.
func (r *hedgedRead) ask(ctx context.Context, addresses []string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(addresses) == 1 {
		return r.try(ctx, addresses[0], true)
	}
	others := make(chan error, 1)
	hedge := time.AfterFunc(r.delay, func() { others <- r.ask(ctx, addresses[1:]) })
	err := r.try(ctx, addresses[0], false)
	if !hedge.Stop() {
		return cmp.Or(err, <-others)
	} else if err != nil {
		return cmp.Or(err, r.ask(ctx, addresses[1:]))
	}
	return nil
}

// runAttempt recovers a panic, which in a timer's goroutine would end the process.
func (r *hedgedRead) runAttempt(ctx context.Context, address string, isRetry bool) (resp kmsg.Response, err error) {
	defer r.cluster.recoverPanic(&err)
	return r.attempt(ctx, address, isRetry)
}

func (r *hedgedRead) try(ctx context.Context, address string, isRetry bool) error {
	resp, err := r.runAttempt(ctx, address, isRetry)
	if errors.Is(err, errInternal) {
		r.cancel() // an attempt on another broker would meet the same bug
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && r.resp == nil {
		r.resp = resp
		r.cluster.prefer(address)
		r.cancel()
	}
	return err
}
