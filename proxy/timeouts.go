package proxy

import (
	"errors"
	"fmt"
	"time"
)

const (
	// linger is how long a closing connection waits for the client's own close.
	linger = time.Second
	// hangUpGrace is how long a job goes on for a client that has stopped
	// sending, as it may still be reading, or have sent requests with no response.
	hangUpGrace = 15 * time.Second
)

var errIdle = Routine(errors.New("idle for longer than limits.idle"))

func (c *Conn) noteMoved(n int) { c.moved, c.carried = c.loop.now, c.carried+n }

// overdue returns why the connection has waited too long, or nil.
func (c *Conn) overdue(limits *Limits) error {
	quiet := c.loop.now.Sub(c.moved)
	if quiet <= linger {
		return nil
	}
	stalled := func(who string, grace time.Duration) error {
		if quiet <= limits.Stall+grace {
			return nil
		}
		return fmt.Errorf("%s for longer than limits.stall (%s)", who, limits.Stall)
	}
	switch {
	case c.client.backedUp():
		return stalled("the client did not read its responses", 0)
	case c.upstream != nil && c.upstream.backedUp():
		return stalled("the broker did not read", c.patience)
	case c.phase == lingering, c.working && c.client.hungUp && quiet > hangUpGrace:
		return errClientLeft
	case c.working:
		return nil // a job keeps its own deadlines
	case c.inFlight > 0 && c.client.stream.left == 0:
		return stalled("the broker did not answer", c.patience)
	case c.client.midFrame():
		return stalled("the client left a frame unfinished", c.patience)
	case quiet > limits.Idle:
		return errIdle
	}
	return nil
}
