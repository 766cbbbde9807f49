package router_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
)

// secretInLog finds the tests' passwords, any JWT and any PEM key.
var secretInLog = regexp.MustCompile(`s3cret|eyJ[\w-]{10}|PRIVATE KEY`)

// securedSetup is the config of a weaver with one listener and one cluster.
type securedSetup struct {
	listener, cluster string // more keys for each
	rest              string
}

// start fails the test if a secret reaches the log.
func (s securedSetup) start(t *testing.T, c *testcluster.Cluster) *testcluster.Weaver {
	t.Helper()
	base := testport.Block(t)
	if !strings.Contains(s.listener, config.NodePlaceholder) {
		s.listener = fmt.Sprintf("broker_ports: %d, %s", base, s.listener)
	}
	cfg, err := config.Parse("weaver.yaml", fmt.Appendf(nil, "listeners: [{address: %q, %s}]\nclusters:\n  %s: {id: 1, bootstrap: %q, %s}\n%s",
		testport.Addr(base), s.listener, c.Name, strings.Join(c.ListenAddrs(), ","), s.cluster, s.rest))
	if err != nil {
		t.Fatal(err)
	}
	w := testcluster.Start(t, cfg, c)
	t.Cleanup(func() {
		for _, line := range w.Logged("") {
			if secretInLog.MatchString(line) {
				t.Errorf("the log holds a secret: %s", line)
			}
		}
	})
	return w
}

func securedCluster(t *testing.T, opts ...kfake.Opt) *testcluster.Cluster {
	return testcluster.New(t, "london", append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")}, opts...)...)
}

func awaitWarning(t *testing.T, w *testcluster.Weaver, text string) {
	t.Helper()
	testcluster.Eventually(t, "a warning says "+strconv.Quote(text), func() bool {
		return strings.Contains("\n"+strings.Join(w.Logged(text), "\n"), "\nwarn ")
	})
}

// overTLS dials weaver's port on loopback, whatever the host's name.
func overTLS(trust *tls.Config) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		dialer := tls.Dialer{Config: trust.Clone()}
		dialer.Config.ServerName = host
		return dialer.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
	})
}

// ordersClient writes and reads the topic orders, and counts its broken connections.
type ordersClient struct {
	*kgo.Client
	t      *testing.T
	sent   int
	faults atomic.Int64
}

func newOrdersClient(t *testing.T, w *testcluster.Weaver, opts ...kgo.Opt) *ordersClient {
	c := &ordersClient{t: t}
	c.Client = w.Client(t, append([]kgo.Opt{kgo.DefaultProduceTopic("orders"), kgo.ConsumeTopics("orders"), kgo.WithHooks(c)}, opts...)...)
	return c
}

func (c *ordersClient) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { c.faults.Add(1) }

// echo writes a record and reads it back.
func (c *ordersClient) echo() {
	c.t.Helper()
	c.sent++
	ctx, value := testcluster.Context(c.t), fmt.Sprintf("%p-%d", c, c.sent)
	if err := c.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
	for found := false; !found; {
		fetches := c.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			c.t.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) { found = found || string(r.Value) == value })
	}
}

func (c *ordersClient) echoFor(d time.Duration) {
	c.t.Helper()
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	for start := time.Now(); time.Since(start) < d; <-pace.C {
		c.echo()
	}
}

func (c *ordersClient) expectNoDisconnect() {
	c.t.Helper()
	if n := c.faults.Load(); n > 0 {
		c.t.Errorf("the client lost %d connections", n)
	}
}

// secretFile writes a file in one step, as a secret store does.
func secretFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path+".next", []byte(content+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".next", path); err != nil {
		t.Fatal(err)
	}
	return path
}
