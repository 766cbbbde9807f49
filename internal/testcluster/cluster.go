// Package testcluster runs weaver in front of kfake clusters, on real sockets,
// for tests. Its clients check everything they receive for leaks.
package testcluster

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Patience bounds every wait. It is long because machines are slow, not because tests should be.
const Patience = 30 * time.Second

// Cluster is a kfake cluster whose network can fail. Its brokers are 0, 1 and 2.
type Cluster struct {
	*kfake.Cluster
	Name string

	addresses []string // of the brokers that it started with

	mu      sync.Mutex
	thawed  chan struct{} // closed unless frozen
	stopped bool
	conns   map[net.Conn]*atomic.Bool // true once it is half open
}

// New starts a cluster that lasts until the test ends.
func New(t testing.TB, name string, opts ...kfake.Opt) *Cluster {
	t.Helper()
	c := &Cluster{Name: name, thawed: make(chan struct{}), conns: map[net.Conn]*atomic.Bool{}}
	close(c.thawed)
	listen := kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return gatedListener{listener, c}, err
	})
	var err error
	c.Cluster, err = kfake.NewCluster(append([]kfake.Opt{kfake.ClusterID(BackendMark + name), listen}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	c.addresses = c.ListenAddrs()
	t.Cleanup(func() {
		c.Thaw()
		c.Close()
		c.Stop()
	})
	return c
}

// Client talks to the cluster directly.
func (c *Cluster) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	return newClient(t, append([]kgo.Opt{kgo.SeedBrokers(c.ListenAddrs()...)}, opts...))
}

// Freeze makes the brokers stop reading and writing, with their connections open.
func (c *Cluster) Freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.thawed = make(chan struct{})
}

// Thaw undoes Freeze.
func (c *Cluster) Thaw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.thawed:
	default:
		close(c.thawed)
	}
}

// Stop closes every connection to the brokers, and each new one, until Resume. They keep their data.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for conn := range c.conns {
		_ = conn.Close()
	}
	clear(c.conns)
}

// Resume undoes Stop.
func (c *Cluster) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = false
}

// HalfOpen drops all that is sent on the connections that are open now, as a
// firewall does once it has forgotten them. New ones work.
func (c *Cluster) HalfOpen() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lost := range c.conns {
		lost.Store(true)
	}
}

func (c *Cluster) waitThawed() {
	c.mu.Lock()
	thawed := c.thawed
	c.mu.Unlock()
	<-thawed
}

type gatedListener struct {
	net.Listener
	cluster *Cluster
}

func (l gatedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := l.cluster
		c.mu.Lock()
		stopped := c.stopped
		lost := new(atomic.Bool)
		if !stopped {
			c.conns[conn] = lost
		}
		c.mu.Unlock()
		if !stopped {
			return gatedConn{conn, c, lost}, nil
		}
		_ = conn.Close()
	}
}

type gatedConn struct {
	net.Conn
	cluster *Cluster
	lost    *atomic.Bool
}

func (c gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for err == nil && c.lost.Load() {
		n, err = c.Conn.Read(p)
	}
	c.cluster.waitThawed()
	return n, err
}

func (c gatedConn) Write(p []byte) (int, error) {
	c.cluster.waitThawed()
	return c.Conn.Write(p)
}

// Eventually waits until done returns true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
