package config

import (
	"cmp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Flags is a configuration given on the command line. Zero values mean the defaults.
type Flags struct {
	Clusters    []string // name=addresses or name:id=addresses
	Listen      string
	Advertise   string
	BrokerPorts int
	HTTP        string
	Anonymous   bool

	// Topics is a YAML list of topic rules, for a caller with a map of its own.
	// Empty means the union of the clusters.
	Topics string
}

// FromFlags checks flags as Load checks a file, by building the same tree.
func FromFlags(flags Flags) (*Config, error) {
	p := &parser{filename: "flags", flagOf: map[*yaml.Node]string{}}
	mapping := func() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }
	put := func(into *yaml.Node, flag, key string, n *yaml.Node) {
		name := literal("")
		name.Value = key
		p.flagOf[name], p.flagOf[n] = flag, flag
		into.Content = append(into.Content, name, n)
	}

	if len(flags.Clusters) == 0 {
		return nil, Faults{{Source: "--cluster", Message: "give at least one, such as --cluster london=kafka-a:9092"}}
	}
	clusters := mapping()
	for i, flag := range flags.Clusters {
		name, addresses, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			p.faults = append(p.faults, Fault{Source: "--cluster", Message: "each needs a name, as in --cluster london=kafka-a:9092 or --cluster london:1=kafka-a:9092"})
			continue
		}
		name, id, numbered := strings.Cut(name, ":")
		if !numbered {
			id = strconv.Itoa(i + 1)
		}
		cluster, source := mapping(), "--cluster "+name
		put(cluster, source, "id", literal(id))
		put(cluster, source, "bootstrap", literal(addresses))
		put(clusters, "--cluster", name, cluster)
	}
	if len(clusters.Content) == 0 {
		return nil, inOrder(p.faults)
	}

	listener := mapping()
	p.flagOf[listener] = "--listen"
	put(listener, "--listen", "address", literal(cmp.Or(flags.Listen, DefaultAddress)))
	put(listener, "--broker-ports", "broker_ports", literal(strconv.Itoa(cmp.Or(flags.BrokerPorts, DefaultBrokerPorts))))
	put(listener, "--anonymous", "anonymous", literal(strconv.FormatBool(flags.Anonymous)))
	if flags.Advertise != "" {
		put(listener, "--advertise", "advertise", literal(flags.Advertise))
	}

	root := mapping()
	put(root, "--cluster", "clusters", clusters)
	put(root, "--listen", "listeners", &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{listener}})
	put(root, "--http", "http", literal(cmp.Or(flags.HTTP, "off")))
	if flags.Topics != "" {
		p.filename = "topics"
		topics, err := parseYAML(p.filename, []byte(flags.Topics))
		if err != nil {
			return nil, err
		}
		put(root, p.filename, "topics", topics)
	}
	return p.build(root)
}
