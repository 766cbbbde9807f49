package router

import "sync"

// watches are the timers and subscriptions that may close a connection, and
// must end with it. A context for each would take more memory than the session.
type watches struct {
	mu    sync.Mutex
	over  bool
	stops [watchKinds]func() bool
}

type watchKind uint8

const (
	brokerGone watchKind = iota
	loginDeadline
	tokenExpiry
	bindingRelease
	watchKinds
)

// set stops the watch of this kind, if any, and keeps the next one's stop, which may be nil.
func (w *watches) set(kind watchKind, stop func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier := w.stops[kind]; earlier != nil {
		earlier()
	}
	if w.stops[kind] = stop; w.over && stop != nil {
		stop()
	}
}

func (w *watches) end() {
	w.mu.Lock()
	w.over = true
	w.mu.Unlock()
	for kind := range watchKinds {
		w.set(kind, nil)
	}
}
