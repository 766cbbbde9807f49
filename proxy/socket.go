package proxy

import (
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket is one end of a Conn: a non-blocking descriptor and what waits on it.
type socket struct {
	conn *Conn
	fd   int
	tls  *tlsLayer

	// What the poller last said, until a system call says otherwise.
	readable, writable, hungUp bool

	readErr  error // io.EOF after a clean end
	writeErr error

	endsCleanly bool // closing it sends no reset

	in     buffer // read, and not yet dealt with
	stream stream
	pipe   *pipe  // spliced, and not yet sent
	out    buffer // not yet sent; it follows pipe
}

// takeSocket moves a connection's descriptor out of the Go runtime's poller.
func takeSocket(c *Conn, from net.Conn, secure *tlsLayer) (*socket, error) {
	defer func() { _ = from.Close() }()
	raw, err := from.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{conn: c, tls: secure, readable: true, writable: true}
	s.in.budget, s.out.budget = &c.loop.server.buffered, &c.loop.server.buffered
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	if secure != nil {
		secure.attach(s)
	}
	return s, nil
}

func (s *socket) close() {
	_ = unix.Close(s.fd)
	s.fd = -1 // so that nothing can reach the descriptor's next owner
	s.readable, s.writable = false, false
	s.in.release()
	s.dropUnsent()
	if s.tls != nil {
		s.tls.unread.release()
	}
}

// read returns the count of bytes read, which is 0 if there are none for now or for good.
func (s *socket) read(p []byte) int {
	if s.tls != nil {
		return s.tls.read(p)
	}
	n, err := s.readRaw(p)
	s.readErr = err
	return n
}

func (s *socket) readRaw(p []byte) (int, error) {
	n, err := sysRead(s.fd, p)
	if n > 0 && n < len(p) && !s.hungUp {
		s.readable = false // drained: new bytes will make a new event
	}
	return s.afterRead(n, err)
}

func (s *socket) afterRead(n int, err error) (int, error) {
	switch {
	case errors.Is(err, unix.EAGAIN):
		s.readable = false
		return 0, nil
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	s.conn.noteMoved(n)
	return n, nil
}

// write sends what the socket takes now and keeps the rest.
func (s *socket) write(pieces [][]byte, more bool) {
	if s.tls != nil {
		s.tls.write(pieces)
		return
	}
	s.writeRaw(pieces, more)
}

func (s *socket) writeRaw(pieces [][]byte, more bool) {
	sent := 0
	if !s.backedUp() && s.writeErr == nil {
		sent = s.afterWrite(s.conn.loop.vectors.write(s.fd, pieces, more))
	}
	unsent := -sent
	for _, piece := range pieces {
		unsent += len(piece)
	}
	if unsent == 0 || s.writeErr != nil {
		return
	}
	s.out.room(unsent)
	for _, piece := range pieces {
		skip := min(sent, len(piece))
		s.out.append(piece[skip:])
		sent -= skip
	}
}

func (s *socket) afterWrite(n int, err error) int {
	switch {
	case errors.Is(err, unix.EAGAIN):
		s.writable = false
	case err != nil:
		s.writeErr = err
	default:
		s.conn.noteMoved(n)
		return n
	}
	return 0
}

func (s *socket) backedUp() bool { return s.pipe != nil || s.out.len() > 0 }

// flush sends what was kept, as far as the socket takes it.
func (s *socket) flush() {
	for s.backedUp() && s.writable && s.writeErr == nil {
		if s.pipe == nil {
			s.out.discard(s.afterWrite(s.conn.loop.vectors.write(s.fd, [][]byte{s.out.bytes()}, false)))
		} else if s.drainPipe(); s.pipe.held == 0 {
			s.conn.loop.putPipe(s.pipe)
			s.pipe = nil
		}
	}
	if s.writeErr != nil {
		s.dropUnsent()
	}
}

func (s *socket) dropUnsent() {
	s.out.release()
	if s.pipe != nil {
		s.conn.loop.putPipe(s.pipe)
		s.pipe = nil
	}
}
