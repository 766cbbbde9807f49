package proxy

const (
	// sipBytes is a read that should take a frame's head and leave its body in
	// the kernel, to be spliced or read straight to its place.
	sipBytes = 2 << 10
	// rationBytes is the most that a connection reads at once while the budget is spent.
	rationBytes = 16 << 10
	// sipEvery is how often a sip is tried on large frames that had no use for one.
	sipEvery = 32
)

// stream is where a socket stands in its incoming frames.
type stream struct {
	left      int  // bytes still to go on, of a frame whose start has gone
	unseen    int  // those of them that go on before the session looks again
	splicing  bool // the unseen bytes are worth splicing
	need      int  // the length that the held bytes must reach to be looked at
	paused    bool // held bytes wait for the connection, not for the socket
	starved   bool // it waits for memory
	overdraws bool // its frame may grow although the budget is spent
	sip       bool // the next read should be a sip
	bulky     bool // a sip at the start of this frame paid off, or would have
	untried   int  // large frames since the last sip
	lastSize  int  // of the last frame that arrived in full
	size      int  // of the frame that is going on
}

func (s *socket) ended() bool    { return s.readErr != nil && !s.stream.paused }
func (s *socket) midFrame() bool { return s.in.len() > 0 || s.stream.left > 0 }

// mayRead is the whole of back-pressure: nothing is read for a peer that has
// not taken what it was sent, nor past a request that must wait.
func (c *Conn) mayRead(src, dst *socket) bool {
	switch {
	case c.phase >= flushing:
		return false
	case src == c.upstream:
		return !dst.backedUp() || c.exchange != nil
	case dst != nil && dst.backedUp():
		return false
	}
	return src.stream.left > 0 || c.takesRequests()
}

func (c *Conn) takesRequests() bool {
	return c.phase == serving && c.job == nil && c.inFlight < maxInFlight
}

// pump moves one read's worth from src to dst, and reports whether there may be more to do.
func (c *Conn) pump(src, dst *socket) bool {
	st := &src.stream
	if !c.mayRead(src, dst) {
		return false
	}
	if st.paused {
		st.paused = false
		src.in.discard(c.route(src, dst, src.in.bytes()))
		return true
	}
	if !src.readable || src.readErr != nil {
		return false
	}
	short := c.loop.server.overBudget()
	if st.splicing && !short {
		if moved, ok := src.spliceTo(dst, st.unseen, st.left); ok {
			c.passed(src, moved)
			return true
		}
		st.splicing = false
	}
	if src.in.len() >= sipBytes {
		c.readInPlace(src, dst, short)
	} else {
		c.readShared(src, dst, short)
	}
	return src.readable && !st.starved
}

// readShared reads into the loop's buffer, and keeps only what cannot go on yet.
func (c *Conn) readShared(src, dst *socket, short bool) {
	buf, held := c.loop.readBuffer, src.in.len()
	if short {
		buf = buf[:rationBytes]
	} else if src.stream.sip && src.stream.unseen == 0 {
		buf = buf[:held+sipBytes]
	}
	n := src.read(buf[held:])
	if n == 0 {
		return
	}
	copy(buf, src.in.bytes())
	src.in.release()
	data := buf[:held+n]
	data = data[c.route(src, dst, data):]
	if len(data) >= sipBytes && !short {
		src.in.room(len(data) + c.growth(src, len(data)))
	}
	src.in.append(data)
}

// readInPlace reads on into the buffer that holds the start of a frame.
func (c *Conn) readInPlace(src, dst *socket, short bool) {
	want := src.in.spare()
	if missing := src.stream.need - src.in.len(); missing > 0 {
		want = min(want, missing)
	}
	if want == 0 {
		want = max(c.growth(src, src.in.len()), sipBytes)
		if short && !src.stream.overdraws && max(src.stream.need, src.in.len()) > rationBytes {
			c.loop.starve(src)
			return
		}
	}
	src.in.filled(src.read(src.in.room(want)))
	src.in.discard(c.route(src, dst, src.in.bytes()))
}

// growth is how much more of a partly read frame to make room for. A client's
// claim counts only as far as it has really sent that much before.
func (c *Conn) growth(src *socket, held int) int {
	missing := max(src.stream.need-held, 0)
	if src == c.upstream {
		return missing
	}
	return min(missing, max(3*held, src.stream.lastSize+prefixBytes))
}
