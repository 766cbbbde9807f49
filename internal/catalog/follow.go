package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/translate"
)

const (
	pollEvery  = 500 * time.Millisecond
	retryPause = 50 * time.Millisecond
	// startPatience is how long a start waits for the first read, which then goes on unawaited.
	startPatience = 5 * time.Second
	// Compaction drops tombstones, by default after a day. A follower that has
	// been away for long may have missed some, and reads the whole log again.
	maxAbsence = time.Hour
)

var (
	errNotRead = errors.New("it has not been read yet")
	errSlow    = errors.New("its cluster is slow to answer")
)

// read is one pass to the log's end, shared by all who asked before it began.
type read struct {
	done    chan struct{}
	reached int64
	err     error
}

func newRead() *read { return &read{done: make(chan struct{})} }

// position is how far the follower has got. Only its goroutine uses it.
type position struct {
	leader  string // empty if it must be looked up
	topicID translate.TopicID
	offset  int64
	// partial collects a read from the start, as half of one could show a name that is long gone.
	partial *table
	endAt   time.Time // when the end was last reached; zero if never
}

// Follow reads the topic, after creating it if need be, and goes on reading
// until Close. The cluster must be watched already.
func (c *Catalog) Follow() {
	c.running.Go(c.follow)
	ctx, cancel := context.WithTimeout(c.life, startPatience)
	defer cancel()
	_ = c.Await(ctx) // follow logs it
}

// Close stops following. What is known can still be looked up.
func (c *Catalog) Close() {
	c.end()
	c.running.Wait()
	c.fallBehind(context.Canceled)
}

// CatchUp returns when the table has all that was written before the call. It
// fails at once if the last read did, so an outage delays nobody twice.
func (c *Catalog) CatchUp(ctx context.Context, patience time.Duration) error {
	if err := c.Behind(); err != nil {
		return c.unreadable(err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSlow)
	defer cancel()
	_, err := c.awaitRead(ctx)
	if errors.Is(err, errSlow) {
		c.fallBehind(errSlow)
	}
	return err
}

// Refresh is CatchUp for a caller that can do without, and whose haste says nothing of the cluster.
func (c *Catalog) Refresh(ctx context.Context, patience time.Duration) {
	if c.Behind() == nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, _ = c.awaitRead(ctx)
	}
}

// Await is CatchUp that tries until ctx ends, unless the cluster is down or the fault will last.
func (c *Catalog) Await(ctx context.Context) error {
	for {
		_, err := c.awaitRead(ctx)
		if !kerr.IsRetriable(err) {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *Catalog) awaitRead(ctx context.Context) (reached int64, err error) {
	c.mu.RLock()
	next := c.nextRead
	c.mu.RUnlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
	select {
	case <-next.done:
		return next.reached, c.unreadable(next.err)
	case <-ctx.Done():
		return 0, c.unreadable(context.Cause(ctx))
	case <-c.life.Done():
		return 0, c.unreadable(c.life.Err())
	}
}

func (c *Catalog) unreadable(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", c, cause)
}

func (c *Catalog) fallBehind(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.behind, c.behindAt = cause, time.Now()
}

func (c *Catalog) follow() {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var at position
	var logged string
	for {
		select {
		case <-c.life.Done():
			return
		case <-c.wake:
		case <-ticker.C:
		}
		c.mu.Lock()
		this, began := c.nextRead, time.Now()
		c.nextRead = newRead()
		c.mu.Unlock()

		if this.err = c.readToEnd(&at); this.err != nil && !errors.Is(this.err, errSlow) {
			this.err = c.readToEnd(&at) // the leader may have moved, or the log's start
		}
		this.reached = at.offset

		c.mu.Lock()
		if this.err != nil || began.After(c.behindAt) {
			c.behind = this.err
		}
		c.mu.Unlock()
		close(this.done)

		switch {
		case this.err == nil && logged != "":
			c.log.Info("the catalogue can be read")
			logged = ""
		case this.err != nil && this.err.Error() != logged && c.life.Err() == nil && !errors.Is(this.err, backend.ErrDown):
			c.log.Warn("cannot read the catalogue", zap.Error(this.err))
			logged = this.err.Error()
		}
	}
}

// readToEnd returns a panic as an error, because requests wait for this goroutine's reads.
func (c *Catalog) readToEnd(at *position) (err error) {
	if caught := parallel.CatchPanic(func() { err = c.readRecords(at) }); caught != nil {
		err = caught
	}
	if err != nil {
		at.leader = ""
	}
	return err
}

func (c *Catalog) readRecords(at *position) (err error) {
	if at.leader == "" {
		if err := c.open(at); err != nil {
			return err
		}
	}
	if at.partial == nil && time.Since(at.endAt) > maxAbsence {
		at.rewind()
	}
	for {
		if at.offset == logStart {
			if at.offset, err = c.firstOffset(at); err != nil {
				return err
			}
		}
		records, next, end, err := c.fetch(at)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			at.rewind()
		}
		if err != nil {
			return err
		}
		if next == at.offset && next < end {
			return kerr.OffsetNotAvailable
		}
		c.apply(at, records)
		if at.offset = next; next >= end {
			break
		}
	}
	if at.partial != nil {
		c.mu.Lock()
		c.table, at.partial = at.partial, nil
		c.mu.Unlock()
		c.changes.Add(1)
	}
	at.endAt = time.Now().Round(0) // by the wall clock, which runs on while a machine sleeps
	return nil
}

func (at *position) rewind() { at.offset, at.partial = logStart, newTable() }

func (c *Catalog) apply(at *position, records []record) {
	into := at.partial
	if into == nil && len(records) > 0 {
		defer c.changes.Add(1)
		c.mu.Lock()
		defer c.mu.Unlock()
		into = c.table
	}
	for _, r := range records {
		if entry := into.apply(r.key, r.value); entry != nil && entry.Fault != nil {
			c.log.Warn("cannot read a catalogue entry", zap.String("key", r.key), zap.Error(entry.Fault))
		}
	}
}
