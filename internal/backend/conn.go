package backend

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/topic-weaver/weaver/internal/certs"
	"github.com/topic-weaver/weaver/internal/wire"
)

const (
	// discardTimeout is how long a connection waits for the response to a cancelled request.
	discardTimeout = 3 * time.Second
	// maxResponseBytes is far above the Metadata of the largest clusters, and
	// below what the first bytes of a TLS record or an HTTP response spell.
	maxResponseBytes = 256 << 20
)

// errHungUp is a broker's way to refuse a request on a connection that it has greeted.
var errHungUp = errors.New("the broker hung up on a request")

// conn is a blocking connection that carries one request at a time.
type conn struct {
	*Link
	stream    net.Conn
	socket    syscall.RawConn
	idleSince time.Time

	onResponse        func() // may be nil
	minRoundTripTime  time.Duration
	interrupting      sync.WaitGroup
	hasUnreadResponse bool // the last request was sent in full, and cancelled before any of its response arrived
}

// dial connects and logs in. It calls onResponse, if that is not nil, after each step of the handshake.
func (a *Access) dial(ctx context.Context, address string, onResponse func()) (*conn, error) {
	stream, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	c := &conn{stream: stream, onResponse: onResponse, minRoundTripTime: DialTimeout}
	c.socket, err = stream.(syscall.Conn).SyscallConn()
	if config := a.Cluster.TLSConfig(address); config != nil && err == nil {
		secure := tls.Client(stream, config)
		err = secure.HandshakeContext(ctx)
		if err != nil && errors.Is(context.Cause(ctx), errSilent) {
			err = context.DeadlineExceeded
		}
		c.stream, err = secure, certs.ExplainClient(err)
	}
	if err == nil {
		c.Link, err = a.Greet(ctx, c, address)
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	c.onResponse = nil
	return c, nil
}

// Exchange implements Transport. After an error the connection is of no more use, unless hasUnreadResponse is set.
func (c *conn) Exchange(ctx context.Context, frame []byte) ([]byte, error) {
	c.interrupting.Add(1)
	stop := context.AfterFunc(ctx, func() {
		defer c.interrupting.Done()
		_ = c.stream.SetDeadline(time.Unix(1, 0))
	})
	sentAt := time.Now()
	response, err := c.roundTrip(frame)
	if stop() {
		c.interrupting.Done()
	} else {
		c.interrupting.Wait()
		_ = c.stream.SetDeadline(time.Time{})
		if err != nil {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	c.minRoundTripTime = min(c.minRoundTripTime, time.Since(sentAt))
	if c.onResponse != nil {
		c.onResponse()
	}
	return response, nil
}

func (c *conn) roundTrip(frame []byte) ([]byte, error) {
	if _, err := c.stream.Write(frame); err != nil {
		return nil, err
	}
	size, err := c.readResponseSize()
	if err != nil {
		return nil, err
	}
	response := make([]byte, size)
	_, err = io.ReadFull(c.stream, response)
	return response, err
}

func (c *conn) readResponseSize() (uint32, error) {
	var prefix [wire.PrefixBytes]byte
	byteCount, err := io.ReadFull(c.stream, prefix[:])
	c.hasUnreadResponse = byteCount == 0 && errors.Is(err, os.ErrDeadlineExceeded)
	if c.Link != nil && errors.Is(err, io.EOF) {
		return 0, errHungUp
	} else if err != nil {
		return 0, fmt.Errorf("the broker closed the connection: %w", err)
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxResponseBytes {
		return 0, errors.New("the answer is not a Kafka frame")
	}
	return size, nil
}

// discardResponse makes the connection reusable after a cancelled request.
func (c *conn) discardResponse() error {
	_ = c.stream.SetDeadline(time.Now().Add(discardTimeout))
	size, err := c.readResponseSize()
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, c.stream, int64(size)); err != nil {
		return err
	}
	return c.stream.SetDeadline(time.Time{})
}

func (c *conn) isUsable() bool { return !c.LoginDue() && c.isQuiet() }

// isQuiet reports whether an idle connection is still open, so that a request
// that must not be repeated is not lost on one that the broker has closed.
func (c *conn) isQuiet() bool {
	var peekErr error
	err := c.socket.Control(func(fd uintptr) {
		_, _, peekErr = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	})
	return err == nil && errors.Is(peekErr, unix.EAGAIN)
}

func (c *conn) close() { _ = c.stream.Close() }
