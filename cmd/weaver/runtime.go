package main

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

// Relaying allocates nothing, so the rate of allocation tells how busy weaver
// is with everything else.
const (
	// gcPercent keeps the heap close to what is live.
	gcPercent = 40

	checkEvery = 250 * time.Millisecond
	quietBytes = 128 << 10 // allocated since the last check
	burstBytes = 16 << 20  // allocated since memory was last given back
)

// setMemoryLimit sets Go's soft limit to 90% of the cgroup's, unless GOMEMLIMIT is set,
// and follows a resize until ctx ends.
func setMemoryLimit(ctx context.Context, log *zap.Logger, getCgroupLimit memlimit.Provider) {
	limit, err := memlimit.Set(memlimit.WithProvider(getCgroupLimit), memlimit.WithRefreshInterval(ctx, time.Minute))
	if err != nil {
		log.Debug("the cgroup's memory limit is unknown", zap.Error(err)) // as always on macOS
	} else if limit < math.MaxInt64 {
		log.Info("the soft memory limit is set", zap.Int64("bytes", limit))
	}
}

// tuneRuntime fits the Go runtime to a process that is mostly event loops, until ctx ends.
func tuneRuntime(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// A loop that waits keeps its processor for a while, so jobs need one more.
	// It also keeps a long job, such as a listing, from holding up a loop.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atCheck, atTrim uint64
	for ticks := time.Tick(checkEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		// Go gives memory back only as it collects, which it has no reason to do at rest.
		if now-atCheck < quietBytes && now-atTrim > burstBytes {
			runtime.GC() // pooled buffers outlive one collection
			debug.FreeOSMemory()
			atTrim = now
		}
		atCheck = now
	}
}
