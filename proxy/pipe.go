package proxy

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipeBytes = 1 << 20
	// spliceMin is the least run of unseen bytes for which splicing beats copying.
	spliceMin     = 128 << 10
	maxSparePipes = 8
	// pipeIdleTimeout returns a spare pipe's pages to the user's allowance, fs.pipe-user-pages-soft.
	pipeIdleTimeout = 2 * time.Second
)

// pipe carries bytes from one socket to another inside the kernel.
type pipe struct {
	readEnd, writeEnd int
	held              int
	more              bool // the frame goes on after what is held
	lastUsed          time.Time
}

func (p *pipe) close() {
	_ = unix.Close(p.readEnd)
	_ = unix.Close(p.writeEnd)
}

// getPipe returns nil if there is none to be had; copying works as well.
func (l *loop) getPipe() *pipe {
	var p *pipe
	if n := len(l.pipes); n > 0 {
		p, l.pipes = l.pipes[n-1], l.pipes[:n-1]
	} else if p = openPipe(); p == nil {
		return nil
	}
	l.server.buffered.Add(pipeBytes)
	return p
}

func (l *loop) putPipe(p *pipe) {
	l.server.buffered.Add(-pipeBytes)
	// A pipe with bytes left must never serve another connection.
	if p.held > 0 || len(l.pipes) == maxSparePipes {
		p.close()
		return
	}
	p.lastUsed = l.now
	l.pipes = append(l.pipes, p)
}

// closeIdlePipes relies on the spare pipes being ordered by their last use.
func (l *loop) closeIdlePipes() {
	for len(l.pipes) > 0 && l.now.Sub(l.pipes[0].lastUsed) >= pipeIdleTimeout {
		l.pipes[0].close()
		l.pipes = slices.Delete(l.pipes, 0, 1)
	}
}

// spliceTo moves up to n of a frame's remaining bytes to dst, which must not be
// backed up. It reports false if they have to be copied instead.
func (s *socket) spliceTo(dst *socket, n, remaining int) (moved int, ok bool) {
	if dst.pipe = s.conn.loop.getPipe(); dst.pipe == nil {
		return 0, false
	}
	moved, s.readErr = s.afterRead(sysSplice(s.fd, dst.pipe.writeEnd, min(n, pipeBytes), false))
	dst.pipe.held, dst.pipe.more = moved, moved < remaining
	dst.flush()
	return moved, true
}

func (s *socket) drainPipe() {
	if s.pipe.held > 0 {
		s.pipe.held -= s.afterWrite(sysSplice(s.pipe.readEnd, s.fd, s.pipe.held, s.pipe.more))
	}
}
