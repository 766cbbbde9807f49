package config

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxPort = 65535

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// address is a host and port, and where the config gave them.
type address struct {
	value
	scheme string // in upper case, if there was one
	host   string
	port   int
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

// address reads [SCHEME://]host:port. A missing host means every interface.
func (v value) address(example string) (a address, ok bool) {
	text := v.text()
	if text == "" {
		return a, false
	}
	a.value = v
	a.scheme, text = cutScheme(text)
	host, portText, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil && strings.Count(text, ":") > 1 && !strings.ContainsAny(text, "[ "):
		v.fault(`%s %s is not host:port; an IPv6 address needs brackets, as in "[::1]:9092"`, v.key, v.written())
	case err != nil, host != "" && !isHost(host):
		v.fault("%s %s is not host:port, such as %s", v.key, v.written(), example)
	case portErr != nil:
		v.fault("%s %s needs a port up to %d, such as %s", v.key, v.written(), maxPort, example)
	default:
		a.host, a.port, ok = cmp.Or(host, "0.0.0.0"), int(port), true
	}
	return a, ok
}

func cutScheme(text string) (scheme, rest string) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		return strings.ToUpper(scheme), strings.TrimSuffix(rest, "/")
	}
	return "", text
}

// checkScheme refuses a scheme that promises security which the settings lack.
// Kafka's own clients ignore the scheme, so it never turns anything on.
func (a address) checkScheme(hasTLS, hasSASL bool) {
	if (strings.HasSuffix(a.scheme, "SSL") || a.scheme == "TLS" || a.scheme == "HTTPS") && !hasTLS {
		a.fault("%s:// does not turn TLS on; add tls to this entry%s", a.scheme, a.p.setting("", " in a config file"))
	}
	if strings.HasPrefix(a.scheme, "SASL") && !hasSASL {
		a.fault("%s:// does not turn SASL on; add sasl to this entry%s", a.scheme, a.p.setting("", " in a config file"))
	}
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host)
}

// IsLoopback takes a host without brackets or a port, and looks nothing up.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().IsLoopback() || strings.EqualFold(host, "localhost")
}

func isEveryInterface(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().IsUnspecified()
}

func sameHost(a, b string) bool {
	canonical := func(host string) string {
		if host = strings.ToLower(host); host == "localhost" {
			return "127.0.0.1"
		}
		return host
	}
	return canonical(a) == canonical(b)
}
