package proxy

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (c *Conn) dropUpstream() {
	if c.upstream != nil {
		c.drop(c.upstream)
		c.upstream = nil
	}
}

func (c *Conn) drop(s *socket) {
	delete(c.loop.sockets, s.fd)
	s.close()
}

func (c *Conn) finish(cause error) { c.enter(finishing, cause) }

func (c *Conn) abort(cause error) {
	c.cancelJob()
	c.enter(flushing, cause)
}

// enter moves on to a later phase. The first cause is the one that counts.
func (c *Conn) enter(next phase, cause error) {
	if c.cause == nil {
		c.cause = cause
	}
	if c.phase != starting && c.phase < next {
		c.phase, c.moved = next, c.loop.now
	}
}

// windDown closes each socket once it has sent all that it holds.
func (c *Conn) windDown() bool {
	client := c.client
	client.in.release()
	if c.upstream != nil && !c.upstream.backedUp() {
		c.dropUpstream()
	}
	if !client.endsCleanly && !errors.Is(c.cause, errClientLeft) {
		if c.upstream == nil {
			c.release(nil)
		}
		return false
	}
	if c.phase == flushing && !client.backedUp() {
		client.endCleanly()
		// Closing with unread input would reset the connection, and the client
		// could lose its last responses. So send the end, and read to the client's.
		_ = unix.Shutdown(client.fd, unix.SHUT_WR)
		c.phase, c.moved = lingering, c.loop.now
		c.closed()
	}
	if c.phase != lingering {
		return false
	}
	if client.readable && client.readErr == nil {
		since := c.moved
		_, client.readErr = client.readRaw(c.loop.readBuffer)
		c.moved = since
		return true
	}
	if client.readErr != nil && c.upstream == nil {
		c.release(nil)
	}
	return false
}

// closed tells the session and the log, once.
func (c *Conn) closed() {
	if session := c.session; session != nil {
		c.session = nil
		c.cancelJob()
		c.loop.server.logClose(c.remote, c.cause)
		session.Closed(c.cause)
	}
}

// release closes at once, whatever is unsent.
func (c *Conn) release(cause error) {
	if c.phase == released {
		return
	}
	c.enter(released, cause)
	c.dropUpstream()
	c.drop(c.client)
	c.forgetJob()
	delete(c.loop.conns, c)
	c.closed()
	c.gone(nil)
}

// gone ends the connection's accounting. A cause is given if it never reached the loop.
func (c *Conn) gone(cause error) {
	s := c.loop.server
	if cause != nil {
		s.logClose(c.remote, cause)
	}
	s.connections.Add(-1)
	s.open.Done()
}
