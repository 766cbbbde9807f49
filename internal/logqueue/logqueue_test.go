package logqueue

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func mustFlush(t *testing.T, q *Queue) {
	t.Helper()
	if err := q.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestBlockedOutputDropsOrdinaryLinesAndBlocksAuditLinesAtTheirBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lineBytes = 1 << 10
		var output bytes.Buffer
		unblocked := make(chan struct{})
		q := New(writerFunc(func(p []byte) (int, error) {
			<-unblocked
			return output.Write(p)
		}))
		var reportedCount uint64
		q.OnResume = func(count uint64) { reportedCount += count }
		for range MaxLineBytes/lineBytes + 7 {
			_, _ = q.Write(bytes.Repeat([]byte("o"), lineBytes))
		}
		go func() {
			for range 2 * MaxAuditBytes / lineBytes {
				_, _ = q.AuditWriter().Write(bytes.Repeat([]byte("a"), lineBytes))
			}
		}()
		synctest.Wait()
		if q.DroppedCount() != 7 || q.AuditBytes() != MaxAuditBytes || len(q.CopyAuditLines()) != MaxAuditBytes {
			t.Errorf("%d lines dropped and %d audit bytes queued, expected 7 and %d", q.DroppedCount(), q.AuditBytes(), MaxAuditBytes)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := q.WaitWritable(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("WaitWritable returned %v, expected a timeout", err)
		}

		close(unblocked)
		synctest.Wait()
		if output.String() != strings.Repeat("o", MaxLineBytes)+strings.Repeat("a", 2*MaxAuditBytes) || reportedCount != 7 {
			t.Errorf("%d bytes were written, and %d dropped lines reported", output.Len(), reportedCount)
		}
	})
}

func TestFailingOutputLosesNoAuditLineAndSplitsNoLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		var freeBytes atomic.Int64
		q := New(writerFunc(func(p []byte) (int, error) {
			n := min(len(p), int(freeBytes.Load()))
			freeBytes.Add(-int64(n))
			output.Write(p[:n])
			if n < len(p) {
				return n, syscall.ENOSPC
			}
			return n, nil
		}))
		_, _ = q.Write([]byte("dropped\n"))
		_, _ = q.AuditWriter().Write([]byte("audit\n"))
		_, _ = q.Write([]byte("partial\n"))
		for _, added := range []int64{9, 100} {
			time.Sleep(time.Second + retryInterval/2)
			freeBytes.Add(added)
		}
		mustFlush(t, q)
		if output.String() != "audit\npartial\n" || q.DroppedCount() != 1 {
			t.Errorf("the output is %q, with %d lines dropped", output.String(), q.DroppedCount())
		}
	})
}
