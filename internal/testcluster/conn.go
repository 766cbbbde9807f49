package testcluster

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

// Conn sends exact requests, at exact versions, to one address.
type Conn struct {
	net.Conn
	t           testing.TB
	correlation int32
}

// Dial connects to a virtual broker, or with NoNode to the bootstrap address.
// The connection fails the test on a leak.
func (w *Weaver) Dial(t testing.TB, node translate.NodeID) *Conn {
	t.Helper()
	conn, err := w.dialChecked(t.Context(), t, w.Address(t, node))
	if err != nil {
		t.Fatal(err)
	}
	return NewConn(t, conn)
}

// NewConn speaks Kafka over conn, and closes it when the test ends.
func NewConn(t testing.TB, conn net.Conn) *Conn {
	t.Cleanup(func() { _ = conn.Close() })
	return &Conn{Conn: conn, t: t}
}

// Do sends a request at the given version and returns its response.
func Do[Response kmsg.Response](c *Conn, version int16, req kmsg.Request) Response {
	c.t.Helper()
	return c.Receive(c.Send(version, req)).(Response)
}

// Send writes a request without waiting for its response.
func (c *Conn) Send(version int16, req kmsg.Request) wire.Request {
	c.t.Helper()
	req = translate.Copy(req)
	req.SetVersion(version)
	c.correlation++
	sent := wire.Request{Correlation: c.correlation, ClientID: new("test"), Body: req}
	_ = c.SetWriteDeadline(time.Now().Add(Patience))
	if _, err := c.Write(sent.Frame()); err != nil {
		c.t.Fatalf("sending %s v%d: %v", kmsg.NameForKey(req.Key()), version, err)
	}
	return sent
}

// Receive reads the next response, which must be the one to sent.
func (c *Conn) Receive(sent wire.Request) kmsg.Response {
	c.t.Helper()
	resp, err := c.TryReceive(sent)
	if err != nil {
		c.t.Fatalf("awaiting %s v%d: %v", kmsg.NameForKey(sent.Body.Key()), sent.Body.GetVersion(), err)
	}
	return resp
}

// TryReceive is Receive for a connection that may close instead.
func (c *Conn) TryReceive(sent wire.Request) (kmsg.Response, error) {
	_ = c.SetReadDeadline(time.Now().Add(Patience))
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	return sent.DecodeResponse(frame)
}

// ExpectClosed waits for the peer to close, having sent nothing more.
func (c *Conn) ExpectClosed() {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(Patience))
	if rest, err := io.ReadAll(c); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("want a closed connection, got %d more bytes and error %v", len(rest), err)
	}
}

// CloseWrite tells weaver that no more requests will come.
func (c *Conn) CloseWrite() error {
	conn := c.Conn
	if checked, ok := conn.(*checkedConn); ok {
		conn = checked.Conn
	}
	return conn.(interface{ CloseWrite() error }).CloseWrite()
}
