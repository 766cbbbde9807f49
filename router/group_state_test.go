package router

import (
	"runtime"
	"testing"
	"time"
)

// It fills a process-wide budget, so it does not run in parallel.
func TestSharedGroupBytesAreLimitedAndReleased(t *testing.T) {
	var sessions []*session
	for s := new(session); s.reserveSharedBytes(1 << 20); s = new(session) {
		sessions = append(sessions, s)
		if len(sessions) > maxSharedGroupBytes>>20 {
			t.Fatalf("%d sessions reserved 1 MiB each, beyond the limit of %d bytes", len(sessions), maxSharedGroupBytes)
		}
	}
	if !new(session).reserveSharedBytes(0) {
		t.Error("a session within its guaranteed size was denied")
	}
	runtime.KeepAlive(sessions)

	for deadline := time.Now().Add(time.Minute); sharedGroupBytes.Load() >= 1<<20; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes are still reserved after the sessions ended", sharedGroupBytes.Load())
		}
	}
}
