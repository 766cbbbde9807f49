package parallel

import (
	"context"
	"sync"
	"time"
)

// gathering is the longest that callers wait for an earlier call to end, so
// that a slow one does not use up their patience.
const gathering = 100 * time.Millisecond

// Shared lets reads that overlap share one call. Unlike with singleflight, a
// caller gets only the result of a call that began after it asked, so it sees
// its own earlier writes.
type Shared[Key comparable, Value any] struct {
	mu     sync.Mutex
	latest map[Key]*flight[Value]
}

type flight[Value any] struct {
	began bool // guarded by Shared.mu
	done  chan struct{}
	value Value
	err   error
	fault *PanicError // reaches the callers as with Map
}

// Do returns a value that others may hold too, so it must not be changed. The
// call may outlast ctx and serve others, so it needs a context of its own.
func (s *Shared[Key, Value]) Do(ctx context.Context, key Key, call func() (Value, error)) (value Value, err error) {
	s.mu.Lock()
	f := s.latest[key]
	if earlier := f; earlier == nil || earlier.began {
		if s.latest == nil {
			s.latest = map[Key]*flight[Value]{}
		}
		f = &flight[Value]{done: make(chan struct{})}
		s.latest[key] = f
		go s.fly(key, f, earlier, call)
	}
	s.mu.Unlock()
	select {
	case <-f.done:
		if f.fault != nil {
			panic(f.fault)
		}
		return f.value, f.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

func (s *Shared[Key, Value]) fly(key Key, f, earlier *flight[Value], call func() (Value, error)) {
	defer close(f.done)
	if earlier != nil {
		select {
		case <-earlier.done:
		case <-time.After(gathering):
		}
	}
	s.mu.Lock()
	f.began = true
	s.mu.Unlock()

	f.fault = CatchPanic(func() { f.value, f.err = call() })

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[key] == f {
		delete(s.latest, key)
	}
}
