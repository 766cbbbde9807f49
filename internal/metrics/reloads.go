package metrics

import "sync/atomic"

// Reloads counts the attempts to reload the config. Its zero value is ready.
type Reloads struct {
	applied, refused atomic.Uint64
	stale            atomic.Bool
}

// Count notes an attempt: err is why it was refused, or nil.
func (r *Reloads) Count(err error) {
	r.stale.Store(err != nil)
	if err != nil {
		r.refused.Add(1)
	} else {
		r.applied.Add(1)
	}
}

// Stale reports whether the last attempt was refused, so that an older config is in use.
func (r *Reloads) Stale() bool { return r.stale.Load() }

// Applied is how often the config has changed.
func (r *Reloads) Applied() uint64 { return r.applied.Load() }
