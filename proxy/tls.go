package proxy

import (
	"crypto/tls"
	"errors"
	"net"
)

const cipherBytes = 256 << 10

// cipherBuffers hold TLS records on their way in and out, so that one system
// call moves many. A loop makes them when it first meets TLS.
type cipherBuffers struct{ in, out []byte }

// tlsLayer runs crypto/tls on the loop. It is the tls.Conn's transport: a plain
// net.Conn during the handshake, and memory once it is attached to a socket.
type tlsLayer struct {
	net.Conn
	conn   *tls.Conn
	socket *socket

	records []byte // what Read serves, during a call of read
	unread  buffer // records left over between calls
}

// noRecordsError is temporary, so that crypto/tls keeps a partial record and
// can be called again.
type noRecordsError struct{}

func (noRecordsError) Error() string   { return "no TLS records for now" }
func (noRecordsError) Timeout() bool   { return true }
func (noRecordsError) Temporary() bool { return true }

func newTLSLayer(raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *tlsLayer {
	t := &tlsLayer{Conn: raw}
	t.conn = side(t, config)
	return t
}

func (t *tlsLayer) attach(s *socket) { t.socket, t.unread.budget = s, s.in.budget }

func (t *tlsLayer) buffers() *cipherBuffers {
	b := &t.socket.conn.loop.cipher
	if b.in == nil {
		b.in, b.out = make([]byte, cipherBytes), make([]byte, 0, cipherBytes)
	}
	return b
}

// Read is called by crypto/tls.
func (t *tlsLayer) Read(p []byte) (int, error) {
	if t.socket == nil {
		return t.Conn.Read(p)
	}
	if len(t.records) == 0 {
		return 0, noRecordsError{}
	}
	n := copy(p, t.records)
	t.records = t.records[n:]
	return n, nil
}

// Write is called by crypto/tls.
func (t *tlsLayer) Write(p []byte) (int, error) {
	if t.socket == nil {
		return t.Conn.Write(p)
	}
	b := t.buffers()
	if len(b.out)+len(p) > cap(b.out) {
		t.sendRecords()
	}
	b.out = append(b.out, p...)
	return len(p), nil
}

func (t *tlsLayer) sendRecords() {
	if b := t.buffers(); len(b.out) > 0 {
		t.socket.writeRaw([][]byte{b.out}, false)
		b.out = b.out[:0]
	}
}

func (t *tlsLayer) write(pieces [][]byte) {
	for _, piece := range pieces {
		if _, err := t.conn.Write(piece); err != nil {
			t.socket.writeErr = err
			break
		}
	}
	t.sendRecords()
}

func (t *tlsLayer) read(p []byte) int {
	s := t.socket
	defer t.sendRecords() // reading may answer a key update
	t.records = t.unread.bytes()
	n := t.decrypt(p)
	t.unread.discard(t.unread.len() - len(t.records))
	for n < len(p) && s.readable && s.readErr == nil {
		in := t.buffers().in
		got, err := s.readRaw(in[:min(len(in), max(len(p)-n, sipBytes))])
		t.records, s.readErr = in[:got], err
		n += t.decrypt(p[n:])
		t.unread.append(t.records)
	}
	t.records = nil
	s.readable = s.readable || n == len(p) // crypto/tls may hold more
	return n
}

func (t *tlsLayer) decrypt(p []byte) int {
	n := 0
	for n < len(p) {
		got, err := t.conn.Read(p[n:])
		n += got
		if err != nil {
			if !errors.Is(err, noRecordsError{}) {
				t.socket.readErr = err
			}
			break
		}
	}
	return n
}
