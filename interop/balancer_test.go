//go:build interop

package interop

import (
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/internal/testport"
)

// balancer is a round-robin TCP balancer in front of two weavers. It listens
// on 127.0.0.1, which they advertise, and they listen on the same ports of
// 127.0.0.2 and 127.0.0.3.
type balancer struct {
	Weavers []*weaver
	// ClosesCleanly makes it end every client connection with FIN, as HAProxy
	// does. Otherwise it forwards resets, as a packet-level balancer does.
	ClosesCleanly atomic.Bool

	port  int
	conns sync.Map // the net.Conn of every client
}

// startBalanced runs two weavers with one config behind a balancer. It
// forwards the bootstrap port, and those of brokers 0 to 2 of clusters 1 to 4.
func startBalanced(t testing.TB, config string, args ...any) *balancer {
	t.Helper()
	b := startBalancer(t)
	for _, w := range b.Weavers {
		w.WriteConfig(config, args...)
		w.Start()
	}
	return b
}

// startBalancer leaves its weavers unconfigured and stopped.
func startBalancer(t testing.TB) *balancer {
	t.Helper()
	b := &balancer{port: testport.Block(t)}
	for _, host := range []string{"127.0.0.2", "127.0.0.3"} {
		b.Weavers = append(b.Weavers, newWeaverAt(t, host, b.port))
	}
	b.forward(t, b.port)
	for cluster := 1; cluster <= 4; cluster++ {
		for slot := range 3 {
			b.forward(t, b.port+100*cluster+slot)
		}
	}
	t.Cleanup(b.Cut)
	return b
}

// Bootstrap returns the address for bootstrap.servers.
func (b *balancer) Bootstrap() string { return testport.Addr(b.port) }

// Cut ends every connection, with FIN or a reset as ClosesCleanly says. New ones are still accepted.
func (b *balancer) Cut() {
	for conn := range b.conns.Range {
		if b.ClosesCleanly.Load() {
			_ = conn.(net.Conn).SetReadDeadline(time.Now()) // relay then closes both sides
		} else {
			reset(conn.(net.Conn))
		}
	}
}

// closeCleanly sends FIN, and discards input until the client closes: unread input would cause a reset.
func closeCleanly(conn net.Conn) {
	_ = conn.(*net.TCPConn).CloseWrite()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	_, _ = io.Copy(io.Discard, conn)
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

func (b *balancer) forward(t testing.TB, port int) {
	t.Helper()
	listener, err := net.Listen("tcp", testport.Addr(port))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		// Each port has its own turn, so a client that reconnects changes weaver.
		for turn := port; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.serve(client, port, turn)
		}
	}()
}

// serve relays a client's connection, and then ends it.
func (b *balancer) serve(client net.Conn, port, turn int) {
	defer client.Close()
	b.conns.Store(client, nil)
	wasReset := b.relay(client, port, turn)
	b.conns.Delete(client)
	if b.ClosesCleanly.Load() {
		closeCleanly(client)
	} else if wasReset {
		reset(client)
	}
}

// relay joins a client to the weaver whose turn it is, or to the next that is up.
// It returns false if that weaver closed the connection cleanly.
func (b *balancer) relay(client net.Conn, port, turn int) (wasReset bool) {
	for i := range b.Weavers {
		host := b.Weavers[(turn+i)%len(b.Weavers)].Host
		server, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			continue
		}
		sent := make(chan error)
		go func() {
			_, err := io.Copy(server, client)
			server.Close()
			sent <- err
		}()
		_, err = io.Copy(client, server)
		// The kernel reports a reset to only one of the two copies.
		_ = client.SetReadDeadline(time.Now())
		sendErr := <-sent
		return err != nil || !errors.Is(sendErr, os.ErrDeadlineExceeded)
	}
	return true
}
