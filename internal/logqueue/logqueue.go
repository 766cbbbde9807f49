// Package logqueue puts a queue, bounded in bytes, in front of an output that
// may block or fail, such as a pipe. It knows nothing of log formats.
package logqueue

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// MaxLineBytes bounds the queued lines that may be dropped.
	MaxLineBytes = 1 << 20
	// MaxAuditBytes bounds the queued audit lines.
	MaxAuditBytes = 8 << 20

	retryInterval = 100 * time.Millisecond
)

// Queue writes lines to its output in order, from one goroutine that runs only while lines are queued.
type Queue struct {
	// OnResume, if set before the first write, is called with the number of
	// lines dropped since its last call, once the output accepts a line again.
	OnResume func(droppedCount uint64)

	output        io.Writer
	droppedCount  atomic.Uint64
	reportedCount uint64 // belongs to the writing goroutine

	mu            sync.Mutex
	dequeued      sync.Cond
	lines         []line // the first is being written
	lineBytes     int
	auditBytes    int
	dequeuedCount uint64
}

type line struct {
	text    []byte
	isAudit bool
}

// New returns an empty queue.
func New(output io.Writer) *Queue {
	q := &Queue{output: output}
	q.dequeued.L = &q.mu
	return q
}

// FromLogger returns the queue of a logger whose core has a Queue method. For
// any other logger it returns a queue that stays empty and is always writable.
func FromLogger(log *zap.Logger) *Queue {
	if core, ok := log.Core().(interface{ Queue() *Queue }); ok {
		return core.Queue()
	}
	return New(io.Discard)
}

// Write queues one line, or drops it if it would exceed MaxLineBytes. It never blocks or fails.
func (q *Queue) Write(text []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lineBytes+len(text) > MaxLineBytes {
		q.droppedCount.Add(1)
		return len(text), nil
	}
	q.lineBytes += len(text)
	q.enqueue(line{text: bytes.Clone(text)})
	return len(text), nil
}

// AuditWriter returns a writer whose lines are never dropped. It blocks while a
// line would exceed MaxAuditBytes, so an event loop must not use it.
func (q *Queue) AuditWriter() io.Writer { return auditWriter{q} }

type auditWriter struct{ queue *Queue }

func (w auditWriter) Write(text []byte) (int, error) {
	q := w.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.auditBytes > 0 && q.auditBytes+len(text) > MaxAuditBytes {
		q.dequeued.Wait()
	}
	q.auditBytes += len(text)
	q.enqueue(line{text: bytes.Clone(text), isAudit: true})
	return len(text), nil
}

// enqueue requires mu.
func (q *Queue) enqueue(next line) {
	q.lines = append(q.lines, next)
	if len(q.lines) == 1 {
		go q.writeLines(next)
	}
}

func (q *Queue) writeLines(current line) {
	for hasNext := true; hasNext; current, hasNext = q.dequeue() {
		if !q.writeLine(current) {
			q.droppedCount.Add(1)
			continue
		}
		if total := q.droppedCount.Load(); total > q.reportedCount && q.OnResume != nil && q.isHalfEmpty() {
			q.OnResume(total - q.reportedCount)
			q.reportedCount = total
		}
	}
}

// isHalfEmpty reports whether the line that OnResume logs has room in the queue.
func (q *Queue) isHalfEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lineBytes <= MaxLineBytes/2
}

// writeLine retries an audit line, and a partly written line, until it is complete.
func (q *Queue) writeLine(current line) (isWritten bool) {
	for remaining := current.text; ; time.Sleep(retryInterval) {
		n, err := q.output.Write(remaining)
		if err == nil {
			return true
		}
		remaining = remaining[n:]
		if !current.isAudit && len(remaining) == len(current.text) {
			return false
		}
	}
}

// dequeue removes the first line, and returns the next.
func (q *Queue) dequeue() (next line, hasNext bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if first := q.lines[0]; first.isAudit {
		q.auditBytes -= len(first.text)
	} else {
		q.lineBytes -= len(first.text)
	}
	q.lines[0] = line{}
	q.lines = q.lines[1:]
	q.dequeuedCount++
	q.dequeued.Broadcast()
	if len(q.lines) == 0 {
		return line{}, false
	}
	return q.lines[0], true
}

// Flush waits until the lines that are queued now have left the queue, or ctx ends.
func (q *Queue) Flush(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.dequeued.Broadcast()
	})()
	q.mu.Lock()
	defer q.mu.Unlock()
	for target := q.dequeuedCount + uint64(len(q.lines)); q.dequeuedCount < target; q.dequeued.Wait() {
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// WaitWritable is Flush, and then waits until the output would accept another line.
func (q *Queue) WaitWritable(ctx context.Context) error {
	if err := q.Flush(ctx); err != nil {
		return err
	}
	for !isWritable(q.output) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryInterval):
		}
	}
	return nil
}

// DroppedCount is the number of lines that were dropped.
func (q *Queue) DroppedCount() uint64 { return q.droppedCount.Load() }

// AuditBytes is the size of the queued audit lines.
func (q *Queue) AuditBytes() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.auditBytes
}

// CopyAuditLines returns the queued audit lines, concatenated.
func (q *Queue) CopyAuditLines() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	text := slices.Grow([]byte(nil), q.auditBytes)
	for _, queued := range q.lines {
		if queued.isAudit {
			text = append(text, queued.text...)
		}
	}
	return text
}
