// Package catalog keeps a table of names in a compacted topic, which every
// instance follows. It knows nothing of rules, or of the topics that are named.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
)

// Catalog is one instance's copy of the table. It implements topicmap.Catalog.
type Catalog struct {
	Cluster *backend.Cluster
	Topic   string
	// ReadOnly, if set before Follow, leaves a missing topic missing.
	ReadOnly bool

	log     *zap.Logger
	changes *atomic.Uint64
	wake    chan struct{}
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu       sync.RWMutex
	table    *table
	nextRead *read
	behind   error
	behindAt time.Time // only a read that starts after this clears behind
}

// New does not use the network; Follow does. changes is raised whenever the table changes.
func New(cluster *backend.Cluster, topic string, changes *atomic.Uint64, log *zap.Logger) *Catalog {
	c := &Catalog{
		Cluster:  cluster,
		Topic:    topic,
		log:      log.With(zap.String("cluster", cluster.Name), zap.String("catalog", topic)),
		changes:  changes,
		wake:     make(chan struct{}, 1),
		table:    newTable(),
		nextRead: newRead(),
		behind:   errNotRead,
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Lookup returns the topic to which a name leads.
func (c *Catalog) Lookup(name string) (topicmap.Target, bool) {
	entry, ok := c.Entry(name)
	return entry.Target, ok && entry.Fault == nil
}

// NameOf returns the name that leads to a topic.
func (c *Catalog) NameOf(target topicmap.Target) (string, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.table.nameOf(target)
}

// Entry returns the entry that is in force for a name, readable or not.
func (c *Catalog) Entry(name string) (Entry, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if entry := c.table.inForce(name); entry != nil {
		return *entry, true
	}
	return Entry{}, false
}

// Entries returns those that are in force, in order of name.
func (c *Catalog) Entries() []Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entries := make([]Entry, 0, len(c.table.byName))
	for _, name := range slices.Sorted(maps.Keys(c.table.byName)) {
		entries = append(entries, *c.table.inForce(name))
	}
	return entries
}

// Standing returns every entry for the names, in force or not, for Withdraw.
func (c *Catalog) Standing(names ...string) []Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var entries []Entry
	for _, name := range names {
		for _, entry := range c.table.byName[name] {
			entries = append(entries, *entry)
		}
	}
	return entries
}

// Behind says why the table may lack entries, or is nil if the last read was whole.
func (c *Catalog) Behind() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.behind
}

// Claim adds an entry for each name, and reads the log back, so Lookup then
// tells who won. It withdraws an entry that lost to one with another target, and
// those that it made redundant, so a client that keeps retrying fills nothing.
func (c *Catalog) Claim(ctx context.Context, targets map[string]topicmap.Target) error {
	var records []record
	for name, target := range targets {
		records = append(records, record{key: newKey(name), value: encode(target)})
	}
	if err := c.write(ctx, records); err != nil {
		return err
	}
	var tombstones []record
	for _, r := range records {
		name := nameIn(r.key)
		if inForce, _ := c.Lookup(name); inForce != targets[name] {
			tombstones = append(tombstones, record{key: r.key})
		}
		for _, entry := range redundant(c.Standing(name)) {
			tombstones = append(tombstones, record{key: entry.key})
		}
	}
	return c.write(ctx, tombstones)
}

// redundant returns a name's entries that lie between two with the same target.
// The earlier holds their place, and the later outlasts any delete that they would.
func redundant(standing []Entry) (between []Entry) {
	for i := 1; i < len(standing)-1; i++ {
		if e := standing[i]; e.Fault == nil && e.Target == standing[i-1].Target && e.Target == standing[i+1].Target {
			between = append(between, e)
		}
	}
	return between
}

// Withdraw removes entries. The latest go first, so none comes into force on the way.
func (c *Catalog) Withdraw(ctx context.Context, entries []Entry) error {
	var tombstones []record
	for _, entry := range slices.Backward(entries) {
		tombstones = append(tombstones, record{key: entry.key})
	}
	return c.write(ctx, tombstones)
}

func (c *Catalog) write(ctx context.Context, records []record) error {
	if len(records) == 0 {
		return nil
	}
	end, err := c.produce(ctx, records)
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", c, err)
	}
	// A leader that has just taken over may at first show less than was acknowledged.
	// A topic that has been made anew may never show as much.
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, errSlow)
	defer cancel()
	for {
		reached, err := c.awaitRead(ctx)
		if err != nil || reached >= end {
			return err
		}
		time.Sleep(retryPause)
	}
}

func (c *Catalog) String() string {
	return fmt.Sprintf("the catalogue (topic %s on cluster %s)", c.Topic, c.Cluster.Name)
}
