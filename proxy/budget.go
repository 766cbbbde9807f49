package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Once the memory budget is spent, small frames still move, large ones wait
// for room, and connections that only sit on memory are closed.

const (
	// starvedRetry is how soon a socket that waits for memory tries again.
	starvedRetry = 5 * time.Millisecond
	// A connection sits on memory if it takes sheddableAfter to move a paceShare of it.
	sheddableAfter = 2 * time.Second
	paceShare      = 16
	// starvedSheddableAfter is longer, so that those who keep it waiting go first.
	starvedSheddableAfter = 5 * time.Second
)

func (s *Server) overBudget() bool {
	return s.buffered.Load() > int64(s.limits.Load().BufferedBytes)
}

// isDeadlocked reports whether the budget is spent mostly on frames that wait for more of it.
func (s *Server) isDeadlocked() bool {
	return s.overBudget() && s.buffered.Load()-s.starvedBytes.Load() <= int64(s.limits.Load().BufferedBytes/2)
}

func (s *socket) held() int {
	if s == nil {
		return 0
	}
	held := cap(s.in.data) + cap(s.out.data)
	if s.pipe != nil {
		held += pipeBytes
	}
	return held
}

func (c *Conn) held() int { return c.client.held() + c.upstream.held() + c.jobBytes }

func (c *Conn) notePace() {
	if c.carried >= c.held()/paceShare {
		c.carried, c.paced = 0, c.loop.now
	}
}

func (c *Conn) sitsOnMemory() bool {
	starved := c.client.stream.starved || c.upstream != nil && c.upstream.stream.starved
	switch lag := c.loop.now.Sub(c.paced); {
	case (starved || c.job != nil) && c.held() <= 2*rationBytes:
		return false // the wait is not its doing, and closing it would free little
	case starved:
		return lag >= starvedSheddableAfter
	default:
		return lag >= sheddableAfter
	}
}

// shed closes the connections that sit on the most memory, so that stalled
// peers cannot starve the others.
func (l *loop) shed(limits *Limits) {
	var stalled []*Conn
	for c := range l.conns {
		if c.sitsOnMemory() {
			stalled = append(stalled, c)
		}
	}
	slices.SortFunc(stalled, func(a, b *Conn) int { return cmp.Compare(b.held(), a.held()) })
	for _, c := range stalled {
		if !l.server.overBudget() {
			return
		}
		c.release(fmt.Errorf("it sat on buffered data while all %d bytes of limits.buffered_bytes were in use", limits.BufferedBytes))
	}
}

type starvedSocket struct {
	*socket
	bytes int64 // its part of the server's starvedBytes
}

// starve makes s wait for memory.
func (l *loop) starve(s *socket) {
	if s.stream.starved {
		return
	}
	s.stream.starved = true
	waiter := starvedSocket{s, int64(cap(s.in.data))}
	l.server.starvedBytes.Add(waiter.bytes)
	if l.starved = append(l.starved, waiter); len(l.starved) == 1 {
		time.AfterFunc(starvedRetry, func() { l.post(l.feed) })
	}
}

// feed has the starved try again, longest waiting first. In a deadlock, one
// frame at a time may overdraw the budget, which frees its memory for the rest.
func (l *loop) feed() {
	waiting := l.starved
	l.starved = nil
	for _, s := range waiting {
		if last := l.overdrawer; (last == nil || last.fd < 0 || !last.stream.overdraws) && s.midFrame() && l.server.isDeadlocked() {
			l.overdrawer, s.stream.overdraws = s.socket, true
		}
		l.server.starvedBytes.Add(-s.bytes)
		s.stream.starved = false
		if s.conn.run(nil); !s.stream.starved {
			s.conn.paced = l.now
		}
	}
}
