package proxy

import (
	"context"
	"time"
)

// WaitForMemory blocks a job until the buffered frames are within
// Limits.BufferedBytes, or ctx ends. A job calls it before it builds a reply
// that is much larger than its request.
func (c *Conn) WaitForMemory(ctx context.Context) error {
	const pollInterval = 50 * time.Millisecond
	for c.loop.server.overBudget() {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
