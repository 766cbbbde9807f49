package kafkarig

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/topic-weaver/weaver/internal/testport"
)

// Options describe a cluster. Its brokers have the IDs 0, 1, 2 and so on, so
// any two clusters collide, and each broker is also a controller.
type Options struct {
	Name    string
	ID      int // the cluster's id in weaver's config
	Brokers int // default 1
	LogDirs int // per broker; default 1

	// Tiered gives the cluster a tiered store in a local directory. A topic uses
	// it with remote.storage.enable=true.
	Tiered bool
	// ZooKeeper runs the brokers with a ZooKeeper server instead of KRaft, as a JVM.Version before 2.8 needs.
	ZooKeeper bool
	// Listeners are served beside the plaintext one, which the rig itself uses.
	Listeners []Listener
	// Users maps names to passwords, for SASL listeners.
	Users map[string]string
	// Properties are added to each broker's, and override the rig's.
	Properties map[string]string

	JVM JVM
}

// Listener is a secured listener. It speaks TLS if it has a certificate.
type Listener struct {
	Name string // such as SECURE
	SASL bool   // PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512, for the cluster's Users
	// Advertise is the address that the broker gives clients instead of its own. It suits a cluster of one broker.
	Advertise string

	// Paths of PEM files. The key must be in PKCS #8 form ("BEGIN PRIVATE KEY").
	Cert, Key string
	ClientCA  string // set to require client certificates
}

const (
	plaintext  = "PLAINTEXT"
	controller = "CONTROLLER"
)

var scramMechanisms = []string{"SCRAM-SHA-256", "SCRAM-SHA-512"}

// baseProperties make a broker small, and quick to notice things.
var baseProperties = map[string]string{
	"process.roles":              "broker,controller",
	"controller.listener.names":  controller,
	"inter.broker.listener.name": plaintext,

	"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":                    "User:ANONYMOUS",
	"allow.everyone.if.no.acl.found": "true",

	"num.network.threads":            "2",
	"num.io.threads":                 "4",
	"background.threads":             "2",
	"group.coordinator.threads":      "1",
	"log.cleaner.dedupe.buffer.size": "4194304",
	"log.index.size.max.bytes":       "1048576",

	"broker.heartbeat.interval.ms":       "500",
	"broker.session.timeout.ms":          "6000",
	"controller.quorum.fetch.timeout.ms": "4000",
	"replica.fetch.backoff.ms":           "100",
	"auto.leader.rebalance.enable":       "false",

	"offsets.topic.num.partitions":                 "3",
	"transaction.state.log.num.partitions":         "3",
	"share.coordinator.state.topic.num.partitions": "3",
	"transaction.state.log.min.isr":                "1",
	"share.coordinator.state.topic.min.isr":        "1",

	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",

	"group.initial.rebalance.delay.ms":         "0",
	"group.streams.initial.rebalance.delay.ms": "0",
	"group.min.session.timeout.ms":             "1000",
	"group.share.min.record.lock.duration.ms":  "1000",
}

// properties returns the settings of one of the cluster's brokers.
func (c *Cluster) properties(o Options, b *Broker) (map[string]string, error) {
	p := maps.Clone(baseProperties)
	p["node.id"] = strconv.Itoa(int(b.ID))
	p["log.dirs"] = strings.Join(b.LogDirs, ",")

	replicas := strconv.Itoa(min(3, len(c.Brokers)))
	for _, topic := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		p[topic+".replication.factor"] = replicas
	}
	for _, group := range []string{"group.consumer.", "group.share.", "group.streams."} {
		p[group+"heartbeat.interval.ms"] = "500"
		p[group+"min.heartbeat.interval.ms"] = "100"
		p[group+"session.timeout.ms"] = "15000"
		p[group+"min.session.timeout.ms"] = "1000"
		p[group+"assignment.interval.ms"] = "0"
	}

	var voters []string
	for _, voter := range c.Brokers {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.Listeners[controller]))
	}
	p["controller.quorum.voters"] = strings.Join(voters, ",")

	listeners := []string{plaintext + "://" + b.Addr()}
	advertised := slices.Clone(listeners)
	protocols := []string{plaintext + ":PLAINTEXT", controller + ":PLAINTEXT"}
	for _, l := range o.Listeners {
		listeners = append(listeners, l.Name+"://"+b.Listeners[l.Name])
		advertised = append(advertised, l.Name+"://"+cmp.Or(l.Advertise, b.Listeners[l.Name]))
		protocols = append(protocols, l.Name+":"+l.protocol())
		if err := l.addProperties(p, o.Users); err != nil {
			return nil, err
		}
	}
	p["advertised.listeners"] = strings.Join(advertised, ",")
	p["listeners"] = strings.Join(listeners, ",")
	p["listener.security.protocol.map"] = strings.Join(protocols, ",")
	if o.ZooKeeper {
		c.replaceKRaftProperties(p)
	} else {
		p["listeners"] += "," + controller + "://" + b.Listeners[controller]
	}

	if o.Tiered {
		maps.Copy(p, map[string]string{
			"remote.log.storage.system.enable":                         "true",
			"remote.log.storage.manager.class.name":                    "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
			"remote.log.metadata.manager.listener.name":                plaintext,
			"rsm.config.dir":                                           filepath.Join(c.Dir, "tiered"),
			"rlmm.config.remote.log.metadata.topic.num.partitions":     "1",
			"rlmm.config.remote.log.metadata.topic.replication.factor": replicas,
			"rlmm.config.remote.log.metadata.topic.min.isr":            "1",
			"remote.log.manager.task.interval.ms":                      "500",
			"log.retention.check.interval.ms":                          "1000",
			"log.initial.task.delay.ms":                                "1000",
		})
	}
	maps.Copy(p, o.Properties)
	return p, nil
}

// listenerAddrs gives each of a broker's listeners a port, counting from first.
func listenerAddrs(o Options, first int) map[string]string {
	addrs := map[string]string{plaintext: testport.Addr(first), controller: testport.Addr(first + 1)}
	for i, l := range o.Listeners {
		addrs[l.Name] = testport.Addr(first + 2 + i)
	}
	return addrs
}

func (l Listener) protocol() string {
	protocol := "PLAINTEXT"
	if l.Cert != "" {
		protocol = "SSL"
	}
	if l.SASL {
		return "SASL_" + protocol
	}
	return protocol
}

func (l Listener) addProperties(p, users map[string]string) error {
	prefix := "listener.name." + strings.ToLower(l.Name) + "."
	if l.SASL {
		p[prefix+"sasl.enabled.mechanisms"] = "PLAIN," + strings.Join(scramMechanisms, ",")
		login := "org.apache.kafka.common.security.plain.PlainLoginModule required"
		for name, password := range users {
			login += fmt.Sprintf(" user_%s=%q", name, password)
		}
		p[prefix+"plain.sasl.jaas.config"] = login + ";"
		for _, mechanism := range scramMechanisms {
			p[prefix+strings.ToLower(mechanism)+".sasl.jaas.config"] = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
		}
	}
	if l.Cert == "" {
		return nil
	}
	p[prefix+"ssl.keystore.type"] = "PEM"
	files := map[string]string{"ssl.keystore.certificate.chain": l.Cert, "ssl.keystore.key": l.Key}
	if l.ClientCA != "" {
		p[prefix+"ssl.truststore.type"] = "PEM"
		p[prefix+"ssl.client.auth"] = "required"
		files["ssl.truststore.certificates"] = l.ClientCA
	}
	for key, file := range files {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("listener %s: %w", l.Name, err)
		}
		p[prefix+key] = string(pem)
	}
	return nil
}

// WriteProperties writes a Java properties file.
func WriteProperties(file string, properties map[string]string) error {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", key, escape.Replace(properties[key]))
	}
	return os.WriteFile(file, []byte(text.String()), 0o600)
}
