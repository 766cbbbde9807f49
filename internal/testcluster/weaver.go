package testcluster

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/server"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

// Weaver is an instance in the test's own process.
type Weaver struct {
	*server.Server
	Bootstrap string
	Logs      *observer.ObservedLogs
	// Stop closes it at once, as a crash would.
	Stop func()

	clusters []*Cluster
}

// Weave starts weaver in front of up to four clusters, which get the IDs 1, 2
// and so on. The yaml is the config without its listeners and clusters.
func Weave(t testing.TB, yaml string, clusters ...*Cluster) *Weaver {
	t.Helper()
	cfg, err := configAt(testport.Block(t), yaml, clusters)
	if err != nil {
		t.Fatal(err)
	}
	return Start(t, cfg, clusters...)
}

// Reweave reloads an instance that Weave started, with the same kind of arguments.
func (w *Weaver) Reweave(yaml string, clusters ...*Cluster) error {
	return w.Reload(func() (*config.Config, error) { return configAt(w.Listeners[0].Port, yaml, clusters) })
}

// Reload is Server.Reload, with the default snapshot off as in Start.
func (w *Weaver) Reload(load func() (*config.Config, error)) error {
	return w.Server.Reload(func() (*config.Config, error) {
		cfg, err := load()
		if err == nil {
			disableDefaultSnapshot(cfg)
		}
		return cfg, err
	})
}

// disableDefaultSnapshot keeps tests out of the user's state directory. A test
// that needs a snapshot sets its path.
func disableDefaultSnapshot(cfg *config.Config) {
	if cfg.Snapshot == config.DefaultSnapshot {
		cfg.Snapshot = ""
	}
}

func configAt(base int, yaml string, clusters []*Cluster) (*config.Config, error) {
	var head strings.Builder
	fmt.Fprintf(&head, "listeners: [{address: %q, broker_ports: %d}]\nclusters:\n", testport.Addr(base), base)
	for i, c := range clusters {
		fmt.Fprintf(&head, "  %s: {id: %d, bootstrap: %q}\n", c.Name, i+1, strings.Join(c.ListenAddrs(), ","))
	}
	return config.Parse("weaver.yaml", []byte(head.String()+yaml))
}

// Start starts weaver with a whole config. The clusters are named for the leak check.
func Start(t testing.TB, cfg *config.Config, clusters ...*Cluster) *Weaver {
	t.Helper()
	disableDefaultSnapshot(cfg)
	core, logs := observer.New(zap.DebugLevel)
	running, err := server.Start(cfg, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	w := &Weaver{Server: running, Bootstrap: running.Listeners[0].Bound.String(), Logs: logs, clusters: clusters}
	w.Stop = sync.OnceFunc(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		running.Shutdown(now)
	})
	t.Cleanup(func() {
		w.Stop()
		for _, line := range w.Logged("internal error") {
			t.Error(line)
		}
		if held := running.Proxy.BufferedBytes(); held != 0 {
			t.Errorf("%d bytes are still counted as buffered", held)
		}
		if t.Failed() {
			lines := w.Logged("")
			t.Log("weaver's log ends:\n" + strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return w
}

// Restart stops the instance and starts one that remembers nothing, on the same ports.
func (w *Weaver) Restart(t testing.TB) *Weaver {
	t.Helper()
	w.Stop()
	return Start(t, w.Router.Config(), w.clusters...)
}

// Logged returns the log lines that hold text.
func (w *Weaver) Logged(text string) []string {
	var lines []string
	for _, entry := range w.Logs.All() {
		if line := fmt.Sprint(entry.Level, " ", entry.Message, " ", entry.ContextMap()); strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Address is where a virtual broker listens; NoNode gives the bootstrap address.
func (w *Weaver) Address(t testing.TB, node translate.NodeID) string {
	t.Helper()
	if node == translate.NoNode {
		return w.Bootstrap
	}
	host, port, ok := w.Listeners[0].Endpoint(node)
	if !ok {
		t.Fatalf("node %d has no port", node)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Leader is the virtual broker that leads a partition of a cluster's topic.
func (w *Weaver) Leader(c *Cluster, topic string, partition int32) translate.NodeID {
	return w.IDs(c).Node(translate.BrokerID(c.LeaderFor(topic, partition)))
}

// IDs is the translation of a cluster's IDs.
func (w *Weaver) IDs(c *Cluster) translate.Cluster {
	for _, spec := range w.Router.Config().Clusters {
		if spec.Name == c.Name {
			return translate.For(spec.ID)
		}
	}
	panic("weaver has no cluster " + c.Name)
}

// Client talks to weaver, and fails the test on a leak.
func (w *Weaver) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	dial := kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return w.dialChecked(ctx, t, address) })
	return newClient(t, append([]kgo.Opt{kgo.SeedBrokers(w.Bootstrap), dial}, opts...))
}

func newClient(t testing.TB, opts []kgo.Opt) *kgo.Client {
	t.Helper()
	quick := []kgo.Opt{kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond)}
	client, err := kgo.NewClient(append(quick, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}
