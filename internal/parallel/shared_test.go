package parallel

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Time is simulated here, so the sleeps are exact and take none.
func TestCallersShareAFreshCallAndWaitLittleForIt(t *testing.T) {
	const callers, apart = 1000, 7 * time.Millisecond
	for name, takes := range map[string]func(call int64) time.Duration{
		"quick": func(int64) time.Duration { return 50 * time.Millisecond },
		"slow":  func(int64) time.Duration { return 2 * time.Second },
		"the first stalls": func(call int64) time.Duration {
			if call == 1 {
				return time.Minute
			}
			return 50 * time.Millisecond
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var shared Shared[string, time.Time]
				var asking sync.WaitGroup
				var calls atomic.Int64
				for i := range callers {
					asking.Go(func() {
						asked := time.Now()
						ctx, cancel := context.WithTimeout(t.Context(), takes(2)+gathering+time.Millisecond)
						defer cancel()
						began, err := shared.Do(ctx, "key", func() (time.Time, error) {
							defer time.Sleep(takes(calls.Add(1)))
							return time.Now(), nil
						})
						if stalled := i == 0 && takes(1) > takes(2); (err != nil) != stalled || err == nil && began.Before(asked) {
							t.Errorf("caller %d got a call that began %v after it asked, and %v", i, began.Sub(asked), err)
						}
					})
					time.Sleep(apart)
				}
				asking.Wait()
				time.Sleep(takes(1))
				shared.mu.Lock()
				defer shared.mu.Unlock()
				if calls.Load() > callers/5 || len(shared.latest) != 0 {
					t.Errorf("%d calls were made, and %d keys are kept", calls.Load(), len(shared.latest))
				}
			})
		})
	}
}
