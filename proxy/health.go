package proxy

import (
	"fmt"
	"time"
)

// loopStallTimeout is how long an event loop may leave its tick unprocessed and still count as healthy.
const loopStallTimeout = 5 * time.Second

// CheckLoops returns an error if an event loop is stuck. It does not block.
func (s *Server) CheckLoops() error {
	for index, l := range s.loops {
		postedAt := l.tickPostedAt.Load()
		if postedAt == nil {
			continue
		}
		if delay := time.Since(*postedAt); delay > loopStallTimeout {
			return fmt.Errorf("event loop %d has been stuck for %s", index, delay.Round(time.Second))
		}
	}
	return nil
}

func (l *loop) postTick() {
	l.tickPostedAt.Store(new(time.Now()))
	l.post(l.tick)
}
