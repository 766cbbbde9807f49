package config

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/topic-weaver/weaver/topicmap"
)

// The listener of a config that names none.
const (
	DefaultAddress     = "127.0.0.1:9092"
	DefaultBrokerPorts = 19000
)

// Address is the host and port to bind.
func (l Listener) Address() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// IsLoopback reports whether only this machine can connect.
func (l Listener) IsLoopback() bool { return IsLoopback(l.Host) }

// BySNI reports whether every broker shares the listener's port.
func (l Listener) BySNI() bool { return strings.Contains(l.AdvertiseHost, NodePlaceholder) }

// IsAnonymous reports whether clients get in without proving who they are.
func (l Listener) IsAnonymous() bool {
	return len(l.SASL) == 0 && (l.TLS == nil || l.TLS.ClientCA == "")
}

// BrokerPortRange returns the ports of a cluster's first and last slot.
func (l Listener) BrokerPortRange(id topicmap.ClusterID) (first, last int) {
	first = l.BrokerPorts + PortsPerCluster*int(id)
	return first, first + PortsPerCluster - 1
}

func (p *parser) readListeners(top fields) {
	listeners := top.get("listeners")
	if listeners.isEmpty() {
		listeners.fault("listeners is empty; add one, or remove the key to listen on %s", DefaultAddress)
		return
	}
	items := listeners.items()
	if !listeners.given() {
		key := literal("address")
		key.Line = listeners.at.Line
		implied := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, literal(DefaultAddress)}}
		items = []value{listeners.child("", implied, listeners.at)}
	}
	for _, item := range items {
		p.readListener(item.named("a listener").fields("address", "advertise", "broker_ports", "tls", "sasl", "anonymous"), top)
	}
	hasSASL := slices.ContainsFunc(p.config.Listeners, func(l Listener) bool { return len(l.SASL) > 0 })
	for _, key := range []string{"users", "oauth"} {
		if v := top.get(key); v.given() && !hasSASL {
			v.warn("%s has no effect, as no listener has sasl", key)
		}
	}
}

func (p *parser) readListener(f, top fields) {
	l := Listener{TLS: readServerTLS(f.get("tls")), SASL: readMechanisms(f.get("sasl"), top)}
	anonymous := f.get("anonymous").boolean(false)
	bind, ok := f.need("address", DefaultAddress).address(DefaultAddress)
	if !ok {
		return
	}
	bind.checkScheme(l.TLS != nil, f.get("sasl").given())
	l.Host, l.Port = bind.host, bind.port
	p.claimPort(bind, "the listener on "+l.Address())

	readAdvertise(f, bind, &l)
	if l.BySNI() {
		f.forbid("has no effect when advertise has {node}, as all brokers share one port; remove it", "broker_ports")
	} else {
		l.BrokerPorts = f.get("broker_ports").integer(DefaultBrokerPorts, 1, maxPort)
		p.claimBrokerPorts(f.get("broker_ports"), l)
	}

	switch {
	case anonymous && !l.IsAnonymous():
		f.get("anonymous").fault("anonymous: true contradicts sasl or client_ca; give anonymous clients a listener of their own")
	case !anonymous && l.IsAnonymous() && !l.IsLoopback() && f.lacks("sasl"):
		bind.fault("anyone who reaches %s could use weaver's access to the clusters; %s", l.Address(),
			p.setting("add sasl or tls.client_ca, or accept that with anonymous: true", "accept that with --anonymous, or set up logins in a config file"))
	case l.TLS == nil && !l.IsLoopback() && (slices.Contains(l.SASL, Plain) || slices.Contains(l.SASL, OAuthBearer)):
		f.get("sasl").warn("passwords and tokens reach %s unencrypted; add tls", l.Address())
	}
	p.config.Listeners = append(p.config.Listeners, l)
}

func readAdvertise(f fields, bind address, l *Listener) {
	v := f.get("advertise")
	l.AdvertiseHost = l.Host
	if isEveryInterface(l.Host) && f.lacks("advertise") {
		bind.fault("clients cannot connect to %s; add %s with the host name by which they reach weaver",
			l.Host, f.p.setting("advertise", "--advertise"))
	}
	text := v.text()
	if text == "" {
		return
	}
	_, text = cutScheme(text)
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = strings.Trim(text, "[]"), strconv.Itoa(l.Port)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	l.AdvertiseHost = host
	switch {
	case err != nil || !isHost(strings.Replace(host, NodePlaceholder, "n", 1)):
		v.fault(`advertise %s is not a host, such as kafka.example.com or "b{node}.kafka.example.com:443"`, v.written())
	case isEveryInterface(host):
		v.fault("clients cannot connect to %s; advertise the host name by which they reach weaver", host)
	case l.BySNI() && l.TLS == nil && f.lacks("tls"):
		v.fault("{node} tells brokers apart by the TLS server name, so this listener needs tls")
	case l.BySNI():
		l.AdvertisePort = int(port)
	case int(port) != l.Port:
		v.fault("advertise takes a host without a port, as each broker has its own port; write %s", host)
	}
}

func readMechanisms(v value, top fields) []string {
	var mechanisms []string
	for _, word := range v.words() {
		i := word.choice("mechanism", listenerMechanisms)
		if i < 0 || slices.Contains(mechanisms, listenerMechanisms[i]) {
			continue
		}
		mechanisms = append(mechanisms, listenerMechanisms[i])
		section := "users"
		if listenerMechanisms[i] == OAuthBearer {
			section = "oauth"
		}
		if top.lacks(section) {
			word.fault("nobody can log in with %s; add %s at the top level", listenerMechanisms[i], section)
		}
	}
	return mechanisms
}

func (p *parser) readHTTP(top fields) {
	v, page := top.get("http"), top.get("status_page")
	if v.isOff() {
		if page.boolean(false) {
			page.fault("the status page needs an address; add http: 127.0.0.1:9644")
		}
		return
	}
	a, ok := v.address("127.0.0.1:9644")
	p.config.HTTP = HTTP{Address: a.String(), StatusPage: page.boolean(IsLoopback(a.host))}
	if ok && a.scheme != "" && a.scheme != "HTTP" {
		v.fault("http serves plain HTTP only; write %s", a)
	}
	p.claimPort(a, "http")
}
