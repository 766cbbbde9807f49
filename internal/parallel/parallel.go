// Package parallel makes calls at once, for a request that waits on several
// clusters, and lets requests that overlap share a call.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Map calls do for every item at once, and returns the results in the items'
// order. Once all calls have ended, a panic in one is raised again in the
// caller as a *PanicError, where it ends only one connection.
func Map[Item, T any](items []Item, do func(Item) T) []T {
	results := make([]T, len(items))
	var calls sync.WaitGroup
	var firstPanic atomic.Pointer[PanicError]
	run := func(i int) {
		firstPanic.CompareAndSwap(nil, CatchPanic(func() { results[i] = do(items[i]) }))
	}
	for i := range items {
		if i == len(items)-1 {
			run(i)
			break
		}
		calls.Go(func() { run(i) })
	}
	calls.Wait()
	if caught := firstPanic.Load(); caught != nil {
		panic(caught)
	}
	return results
}
