//go:build interop

package interop

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// crew is the members of one group, which all use one client and one protocol.
type crew interface {
	Start(member string)
	// Stop has a member leave in order.
	Stop(member string)
	// Events returns what the members have done, in order, each as "MEMBER gained TOPIC:PARTITION...",
	// "MEMBER released TOPIC:PARTITION..." or "MEMBER read TOPIC:PARTITION OFFSET".
	Events() []string
}

// crewKind makes a crew with no members yet. They start at the earliest offset, and commit as they go.
type crewKind func(t *testing.T, at endpoint, group string, topics []string) crew

// checkMembersComeAndGo runs a group of each kind on a topic of each cluster,
// one of them renamed, while records arrive, members change and weaver is killed.
func checkMembersComeAndGo(t *testing.T, kinds map[string]crewKind) {
	t.Run("one weaver", func(t *testing.T) {
		topics := newBusyTopics(t)
		w := startWeaver(t, twoTopicsConfig, topics[0].backend, topics[1].backend)
		comeAndGo(t, w, topics, kinds, w.Restart)
	})
	t.Run("two weavers behind a balancer", func(t *testing.T) {
		topics := newBusyTopics(t)
		b := startBalanced(t, twoTopicsConfig, topics[0].backend, topics[1].backend)
		comeAndGo(t, b, topics, kinds, func() {
			for _, w := range b.Weavers {
				w.Restart()
			}
		})
	})
}

func comeAndGo(t *testing.T, at endpoint, topics []busyTopic, kinds map[string]crewKind, crash func()) {
	var groups []*watchedGroup
	for name, kind := range kinds {
		groups = append(groups, newWatchedGroup(t, at, name, kind, topics))
	}
	each := func(do func(*watchedGroup)) {
		for _, g := range groups {
			do(g)
		}
	}
	settle := func(members ...string) {
		each(func(g *watchedGroup) { g.awaitEvenShares(members) })
	}

	each(func(g *watchedGroup) { g.Start("a"); g.Start("b"); g.Start("c") })
	settle("a", "b", "c")
	awaitCommits(t, topics, groups)

	before := map[*watchedGroup]int{}
	each(func(g *watchedGroup) { before[g] = g.replay().rebalances })
	crash()
	awaitCommits(t, topics, groups)
	each(func(g *watchedGroup) {
		if n := g.replay().rebalances - before[g]; n > 0 {
			t.Errorf("%s: a restart of weaver caused %d rebalance callbacks", g.id, n)
		}
	})

	// kcat commits, but does not print, a record that arrives as it stops.
	withoutTraffic(t, topics, func() { each(func(g *watchedGroup) { g.checkAllRead(); g.Stop("a") }) })
	settle("b", "c")

	each(func(g *watchedGroup) { g.Start("d") })
	crash() // while they rebalance
	settle("b", "c", "d")
	each((*watchedGroup).checkAllRead)
}

const busyPartitions = 6 // two or three members share them evenly

// busyTopic gets records on every partition until the test ends.
type busyTopic struct {
	name, backend string
	direct        *kadm.Client
	producer      *kgo.Client
	paused        *sync.Mutex
}

// newBusyTopics returns the two topics of twoTopicsConfig.
func newBusyTopics(t *testing.T) []busyTopic {
	orders := unique("orders")
	return []busyTopic{newBusyTopic(t, london, orders, orders), newBusyTopic(t, tokyo, "payments", unique("payments-v2"))}
}

func newBusyTopic(t *testing.T, c *kafkarig.Cluster, name, backend string) busyTopic {
	createTopic(t, c, backend, busyPartitions)
	client := newClient(t, c, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	topic := busyTopic{name, backend, kadm.NewClient(client), client, new(sync.Mutex)}
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			topic.paused.Lock()
			for partition := range int32(busyPartitions) {
				client.Produce(t.Context(), &kgo.Record{Topic: backend, Partition: partition, Value: []byte("x")}, nil)
			}
			topic.paused.Unlock()
		}
	})
	return topic
}

func withoutTraffic(t *testing.T, topics []busyTopic, do func()) {
	for _, topic := range topics {
		topic.paused.Lock()
		defer topic.paused.Unlock()
		must(t, topic.producer.Flush(patiently(t)))
	}
	do()
}

// awaitCommits waits until each topic's own cluster holds, for every group, a commit past its present end.
func awaitCommits(t *testing.T, topics []busyTopic, groups []*watchedGroup) {
	t.Helper()
	var ends []map[int32]int64
	for _, topic := range topics {
		ends = append(ends, listOffsets(t, topic.direct.ListEndOffsets, topic.backend))
	}
	for i, topic := range topics {
		for _, g := range groups {
			eventually(t, func() error {
				g.replay()
				committed, err := topic.direct.FetchOffsets(t.Context(), g.id)
				for partition, end := range ends[i] {
					if at := committed[topic.backend][partition].At; err == nil && at <= end {
						err = fmt.Errorf("%s has committed %d on %s-%d, want more than %d", g.id, at, topic.backend, partition, end)
					}
				}
				return err
			})
		}
	}
}

type watchedGroup struct {
	crew
	t      *testing.T
	id     string
	topics []busyTopic
}

func newWatchedGroup(t *testing.T, at endpoint, name string, kind crewKind, topics []busyTopic) *watchedGroup {
	id := unique(name)
	var names []string
	for _, topic := range topics {
		names = append(names, topic.name)
	}
	return &watchedGroup{crew: kind(t, at, id, names), t: t, id: id, topics: topics}
}

// history is where a group's events lead.
type history struct {
	owners     map[string]string // by TOPIC:PARTITION
	read       map[string]int64  // all records before this offset were read
	rebalances int
}

// replay fails the test if a partition ever had two owners, or a record was skipped.
func (g *watchedGroup) replay() history {
	g.t.Helper()
	h := history{owners: map[string]string{}, read: map[string]int64{}}
	for _, event := range g.Events() {
		words := strings.Fields(event)
		member, verb, partitions := words[0], words[1], words[2:]
		if verb == "read" {
			partition := partitions[0]
			offset, err := strconv.ParseInt(partitions[1], 10, 64)
			if err != nil || h.owners[partition] != member || offset > h.read[partition] {
				g.t.Fatalf("%s: %s, but the owner is %q and the next unread offset is %d", g.id, event, h.owners[partition], h.read[partition])
			}
			h.read[partition] = max(h.read[partition], offset+1)
			continue
		}
		h.rebalances++
		for _, partition := range partitions {
			if owner, owned := h.owners[partition]; owned && owner != member {
				g.t.Fatalf("%s: %s, while %s owns %s", g.id, event, owner, partition)
			}
			if h.owners[partition] = member; verb == "released" {
				delete(h.owners, partition)
			}
		}
	}
	return h
}

func (g *watchedGroup) awaitEvenShares(members []string) {
	g.t.Helper()
	want := slices.Sorted(slices.Values(slices.Repeat(members, len(g.topics)*busyPartitions/len(members))))
	eventually(g.t, func() error {
		if owners := g.replay().owners; !slices.Equal(slices.Sorted(maps.Values(owners)), want) {
			return fmt.Errorf("%s: the owners are %v, want even shares for %v", g.id, owners, members)
		}
		return nil
	})
}

func (g *watchedGroup) checkAllRead() {
	g.t.Helper()
	for _, topic := range g.topics {
		for partition, end := range listOffsets(g.t, topic.direct.ListEndOffsets, topic.backend) {
			eventually(g.t, func() error {
				if read := g.replay().read[fmt.Sprintf("%s:%d", topic.name, partition)]; read < end {
					return fmt.Errorf("%s has read %d of the %d records of %s-%d", g.id, read, end, topic.name, partition)
				}
				return nil
			})
		}
	}
}

// weaveWithOsaka gives a test a cluster that it may stop, and a busy topic there and on london.
func weaveWithOsaka(t *testing.T, moreConfig string) (w *weaver, osaka *kafkarig.Cluster, topics []busyTopic) {
	osaka = startCluster(t, kafkarig.Options{Name: "osaka", ID: 2})
	orders := unique("orders")
	topics = []busyTopic{newBusyTopic(t, london, orders, orders), newBusyTopic(t, osaka, "payments", "payments-v2")}
	return startWeaver(t, `
topics:
  - {name: %s, cluster: london}
  - {name: payments, cluster: osaka, topic: payments-v2}
%s
%s`, orders, moreConfig, kafkarig.ClustersYAML(london, osaka)), osaka, topics
}
