package kafkarig

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/topic-weaver/weaver/internal/testport"
)

const portsPerBroker = 10

// Cluster is a running cluster.
type Cluster struct {
	Name    string
	ID      int    // its id in weaver's config
	KafkaID string // what its brokers report as their cluster ID, unless they use ZooKeeper
	Dir     string
	Brokers []*Broker // by ID

	zooKeeper    *Process // nil for KRaft
	releasePorts func()   // nil in a rig that another process runs
}

// StartCluster formats and starts a cluster in a new directory under dir, and
// waits until every broker knows all the others.
func StartCluster(ctx context.Context, dir string, o Options) (*Cluster, error) {
	dir, err := filepath.Abs(filepath.Join(dir, o.Name))
	if err != nil {
		return nil, err
	}
	base, release, err := testport.Reserve()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: o.Name, ID: o.ID, KafkaID: newClusterID(), Dir: dir, releasePorts: release}
	for id := range max(1, o.Brokers) {
		b := &Broker{
			ID:        int32(id),
			Dir:       filepath.Join(dir, fmt.Sprint("broker-", id)),
			Listeners: listenerAddrs(o, base+id*portsPerBroker),
			jvm:       o.JVM,
		}
		b.jvm.LogLevel = cmp.Or(b.jvm.LogLevel, "info")
		for n := range max(1, o.LogDirs) {
			b.LogDirs = append(b.LogDirs, filepath.Join(b.Dir, fmt.Sprint("data-", n)))
		}
		c.Brokers = append(c.Brokers, b)
	}
	if err := c.create(ctx, o); err != nil {
		c.Close()
		return nil, fmt.Errorf("cluster %s: %w", o.Name, err)
	}
	return c, nil
}

func (c *Cluster) create(ctx context.Context, o Options) error {
	if err := os.MkdirAll(filepath.Join(c.Dir, "tiered"), 0o755); err != nil {
		return err
	}
	if o.ZooKeeper {
		if err := c.startZooKeeper(ctx, o.JVM); err != nil {
			return err
		}
	}
	return c.startEach(ctx, func(ctx context.Context, b *Broker) error {
		properties, err := c.properties(o, b)
		if err != nil {
			return err
		}
		if err := os.Mkdir(b.Dir, 0o755); err != nil {
			return err
		}
		if err := WriteProperties(b.propertiesFile(), properties); err != nil {
			return err
		}
		if !o.ZooKeeper {
			if err := b.format(ctx, c.KafkaID, o.Users); err != nil {
				return err
			}
		}
		return b.launch(ctx)
	})
}

// Seeds returns the brokers' plaintext addresses.
func (c *Cluster) Seeds() []string { return c.SeedsOf(plaintext) }

// SeedsOf returns the brokers' addresses on one of Options.Listeners.
func (c *Cluster) SeedsOf(listener string) []string {
	var seeds []string
	for _, b := range c.Brokers {
		seeds = append(seeds, b.Listeners[listener])
	}
	return seeds
}

// Bootstrap returns Seeds as a value for bootstrap.servers.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Seeds(), ",") }

// Start starts the brokers that are down, and waits until each knows all the others.
func (c *Cluster) Start(ctx context.Context) error {
	return c.startEach(ctx, func(ctx context.Context, b *Broker) error { return b.Start(ctx) })
}

// Stop shuts the brokers down in order. With several, the last may wait for a
// quorum that has gone, so Kill is the quick way to an outage.
func (c *Cluster) Stop(ctx context.Context) error {
	return c.each(func(b *Broker) error { return b.Stop(ctx) })
}

// Kill ends every broker with SIGKILL.
func (c *Cluster) Kill() error { return c.each((*Broker).Kill) }

// Freeze suspends every broker.
func (c *Cluster) Freeze() error { return c.each((*Broker).Freeze) }

// Thaw lets every broker carry on.
func (c *Cluster) Thaw() error { return c.each((*Broker).Thaw) }

// Close kills the cluster for good, and leaves its files. It does nothing to a
// cluster that another process runs.
func (c *Cluster) Close() {
	if c.releasePorts != nil {
		_ = c.Kill() // fails only for a broker that never started
		if c.zooKeeper != nil {
			c.zooKeeper.Kill()
		}
		c.releasePorts()
	}
}

// startEach starts the brokers together, as none serves without a quorum.
func (c *Cluster) startEach(ctx context.Context, start func(context.Context, *Broker) error) error {
	var ids []int32
	for _, b := range c.Brokers {
		ids = append(ids, b.ID)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, b := range c.Brokers {
		group.Go(func() error {
			if err := start(ctx, b); err != nil {
				return err
			}
			return b.awaitBrokers(ctx, ids...)
		})
	}
	return group.Wait()
}

func (c *Cluster) each(do func(*Broker) error) error {
	var group errgroup.Group
	for _, b := range c.Brokers {
		group.Go(func() error { return do(b) })
	}
	return group.Wait()
}

func newClusterID() string {
	id := make([]byte, 16)
	rand.Read(id)
	id[0] = 0x10 // keeps the text from starting with a dash, like an option
	return base64.RawURLEncoding.EncodeToString(id)
}
