package config

import "fmt"

// PortsPerCluster is how many broker ports a listener sets aside for a cluster.
const PortsPerCluster = 100

// portClaim is a range of ports that weaver may bind.
type portClaim struct {
	value
	what        string
	host        string
	first, last int
	fix         string
}

func (c portClaim) String() string {
	if c.first == c.last {
		return fmt.Sprintf("%s (port %d)", c.what, c.first)
	}
	return fmt.Sprintf("%s (%d-%d)", c.what, c.first, c.last)
}

func (p *parser) claimPort(a address, what string) {
	if a.port != 0 {
		p.ports = append(p.ports, portClaim{a.value, what, a.host, a.port, a.port, "use another port"})
	}
}

func (p *parser) claimBrokerPorts(v value, l Listener) {
	fix := "change " + p.setting("broker_ports", "--broker-ports")
	for _, c := range p.config.Clusters {
		if c.ID < 0 { // its id is at fault
			continue
		}
		first, last := l.BrokerPortRange(c.ID)
		claim := portClaim{v, fmt.Sprintf("the broker ports of %s for %s", l.Address(), c.Name), l.Host, first, last, fix}
		if last > maxPort {
			v.fault("%v go past %d; %s", claim, maxPort, fix)
			return
		}
		p.ports = append(p.ports, claim)
	}
}

// checkPorts finds ports that are claimed twice, and clusters that are weaver itself.
func (p *parser) checkPorts(bootstraps []address) {
	holders := map[int][]*portClaim{}
	reported := map[value]bool{}
	for i := range p.ports {
		claim := &p.ports[i]
		for port := claim.first; port <= claim.last && !reported[claim.value]; port++ {
			for _, held := range holders[port] {
				if sameHost(held.host, claim.host) || isEveryInterface(held.host) || isEveryInterface(claim.host) {
					claim.fault("%v and %v overlap; %s", claim, held, claim.fix)
					reported[claim.value] = true
					break
				}
			}
			holders[port] = append(holders[port], claim)
		}
	}
	for _, a := range bootstraps {
		for _, held := range holders[a.port] {
			if sameHost(held.host, a.host) || isEveryInterface(held.host) && IsLoopback(a.host) {
				a.fault("%s is weaver itself, as it is taken by %v; move weaver with %s, or correct this address",
					a, held, p.setting("listeners", "--listen or --broker-ports"))
			}
		}
	}
}
