package testcluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"sync"
	"testing"
)

// Types cannot catch a field that nobody translated. So tests put these marks
// in the names that clients must never see, and every response is searched.
const (
	// BackendMark starts the backend names of renamed topics, groups and transactions.
	BackendMark = "backend-"
	// HiddenMark starts the names of what the map does not show.
	HiddenMark = "hidden-"
)

// checkedConn fails the test if it receives a mark that it has not sent, or a backend address.
type checkedConn struct {
	net.Conn
	t testing.TB

	mu     sync.Mutex
	marks  [][]byte
	recent []byte // the end of the last read, as a mark may span two
}

func (w *Weaver) dialChecked(ctx context.Context, t testing.TB, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	marks := [][]byte{[]byte(BackendMark), []byte(HiddenMark)}
	for _, c := range w.clusters {
		for _, address := range c.addresses {
			parsed := netip.MustParseAddrPort(address)
			marks = append(marks, []byte(address), binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port())))
		}
	}
	return &checkedConn{Conn: conn, t: t, marks: marks}, nil
}

func (c *checkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	for i, mark := range c.marks {
		if bytes.Contains(p, mark) {
			c.marks[i] = nil // it may be echoed
		}
	}
	c.mu.Unlock()
	return c.Conn.Write(p)
}

func (c *checkedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := append(c.recent, p[:n]...)
	for i, mark := range c.marks {
		if at := bytes.Index(seen, mark); mark != nil && at >= 0 {
			c.t.Errorf("a response leaks %q", seen[at:min(len(seen), at+40)])
			c.marks[i] = nil
		}
	}
	c.recent = bytes.Clone(seen[max(0, len(seen)-32):])
	return n, err
}
