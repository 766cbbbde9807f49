package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Listener is a bootstrap address and the ports of its brokers.
type Listener struct {
	*config.Listener
	// Bound is the bootstrap address that was opened, which tells the port if it was 0.
	Bound *net.TCPAddr

	server *Server
	tls    *tls.Config

	mu      sync.RWMutex
	ports   map[translate.NodeID]int
	sockets map[translate.NodeID]net.Listener
}

func (l *Listener) openBootstrap() error {
	socket, err := l.listen(l.Port, l.nodeNamedBy)
	if err != nil {
		return fmt.Errorf("cannot open the bootstrap address: %w; free that port, or change the listener's address (--listen)", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Bound = socket.Addr().(*net.TCPAddr)
	return nil
}

func (l *Listener) listen(port int, node func(*proxy.Conn) translate.NodeID) (net.Listener, error) {
	return l.server.Proxy.Listen(net.JoinHostPort(l.Host, strconv.Itoa(port)), l.tls, func(conn *proxy.Conn) (proxy.Session, error) {
		if l.server.Router == nil {
			return nil, errOnlyChecking
		}
		return l.server.Router.Open(conn, router.Entrance{Listener: l.Listener, Endpoints: l, Node: node(conn)})
	})
}

// nodeNamedBy is the broker in a connection's TLS server name, if there is one.
func (l *Listener) nodeNamedBy(conn *proxy.Conn) translate.NodeID {
	if !l.BySNI() {
		return translate.NoNode
	}
	pattern := topicmap.Pattern(strings.ToLower(strings.Replace(l.AdvertiseHost, config.NodePlaceholder, "*", 1)))
	digits, ok := pattern.Match(strings.ToLower(conn.TLS().ServerName))
	node, err := strconv.ParseUint(digits, 10, 31)
	if !ok || err != nil {
		return translate.NoNode
	}
	return translate.NodeID(node)
}

// openBroker does nothing if the broker has its port already.
func (l *Listener) openBroker(node translate.NodeID, offset int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	port := l.BrokerPorts + offset
	if l.BySNI() || l.ports[node] == port {
		return nil
	}
	for other, taken := range l.ports {
		if taken == port || other == node {
			l.closeBroker(other)
		}
	}
	socket, err := l.listen(port, func(*proxy.Conn) translate.NodeID { return node })
	if err != nil {
		return fmt.Errorf("%w; free that port, or change broker_ports (--broker-ports)", err)
	}
	if l.ports == nil {
		l.ports, l.sockets = map[translate.NodeID]int{}, map[translate.NodeID]net.Listener{}
	}
	l.ports[node], l.sockets[node] = port, socket
	return nil
}

// closeBroker leaves open connections alone. The caller holds mu.
func (l *Listener) closeBroker(node translate.NodeID) {
	_ = l.sockets[node].Close()
	delete(l.ports, node)
	delete(l.sockets, node)
}

func (l *Listener) closeBrokers(of topicmap.ClusterID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for node := range l.ports {
		if cluster, _ := node.Split(); cluster == of {
			l.closeBroker(node)
		}
	}
}

// Endpoint implements router.Endpoints.
func (l *Listener) Endpoint(node translate.NodeID) (host string, port int32, ok bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.BySNI() {
		host = strings.Replace(l.AdvertiseHost, config.NodePlaceholder, strconv.Itoa(int(node)), 1)
		if port = int32(l.AdvertisePort); l.Bound != nil {
			port = cmp.Or(port, int32(l.Bound.Port))
		}
		return host, port, node >= 0
	}
	open, ok := l.ports[node]
	return l.AdvertiseHost, int32(open), ok
}

// Ports returns the open broker ports, in order.
func (l *Listener) Ports() []int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Sorted(maps.Values(l.ports))
}
