//go:build interop

package interop

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// groupWorkload is one group for each client and protocol. Each reads all of topics.
type groupWorkload struct {
	t      *testing.T
	topics []faultTopic
	admins map[faultTopic]*kadm.Client // connected directly to the topic's cluster
	groups []*groupVerifier

	replaceFunctions []func()
	replacements     sync.WaitGroup
	// checkpoint has the end offsets at the previous checkpoint.
	checkpoint             partitionOffsets
	allowUnknownTopicExits atomic.Bool
}

// partitionOffsets maps TOPIC:PARTITION, with the virtual name, to an offset.
type partitionOffsets map[string]int64

func startGroupWorkload(t *testing.T, at endpoint, topics []faultTopic, seed uint64) *groupWorkload {
	w := &groupWorkload{t: t, topics: topics, admins: map[faultTopic]*kadm.Client{}}
	for _, topic := range topics {
		w.admins[topic] = newAdmin(t, topic.cluster)
	}
	const commitInterval = "auto.commit.interval.ms=1000"
	w.startGroup(at, "java-classic", javaCrew(commitInterval, "group.protocol=classic", "heartbeat.interval.ms=500", "session.timeout.ms=15000"))
	w.startGroup(at, "java-848", javaCrew(commitInterval, "group.protocol=consumer"))
	w.startGroup(at, "franz", franzCrew(kgo.AutoCommitInterval(time.Second), kgo.SessionTimeout(15*time.Second)))
	w.groups = append(w.groups, newGroupVerifier(t, "kcat", startKcatGroup(t, at, "kcat", getTopicNames(topics), seed, &w.allowUnknownTopicExits)))
	t.Cleanup(w.replacements.Wait)
	return w
}

func (w *groupWorkload) startGroup(at endpoint, id string, kind crewKind) {
	members := kind(w.t, at, id, getTopicNames(w.topics))
	members.Start("1")
	members.Start("2")
	w.groups = append(w.groups, newGroupVerifier(w.t, id, followEvents(w.t, members)))

	var mutex sync.Mutex
	lastMember := 2
	w.replaceFunctions = append(w.replaceFunctions, func() {
		mutex.Lock()
		defer mutex.Unlock()
		members.Stop(strconv.Itoa(lastMember - 1))
		lastMember++
		members.Start(strconv.Itoa(lastMember))
	})
}

// followEvents returns a function that returns the events since its last call.
func followEvents(t *testing.T, members crew) func() []string {
	if java, ok := members.(javaMembers); ok {
		follower := followFile(t, java.outFile)
		return func() []string {
			if java.Exited() {
				t.Fatalf("%s ended", java.name)
			}
			return follower.ReadNewLines()
		}
	}
	eventCount := 0
	return func() []string {
		events := members.Events()[eventCount:]
		eventCount += len(events)
		return events
	}
}

// replaceMembers makes each group resume from its commits. It does not wait, as
// a member cannot leave during its coordinator's outage. kcat's members replace themselves.
func (w *groupWorkload) replaceMembers() {
	for _, replace := range w.replaceFunctions {
		w.replacements.Go(replace)
	}
}

func (w *groupWorkload) verifyNewEvents() {
	for _, group := range w.groups {
		group.verifyNewEvents()
	}
}

// waitForCheckpoint waits until every group has committed the records that existed at the previous checkpoint.
func (w *groupWorkload) waitForCheckpoint() {
	endOffsets := partitionOffsets{}
	for _, topic := range w.topics {
		for partition, offset := range listOffsets(w.t, w.admins[topic].ListEndOffsets, topic.backendName) {
			endOffsets[topicPartition{topic.name, partition}.String()] = offset
		}
	}
	for _, group := range w.groups {
		waitForRecovery(w.t, func() error {
			committed := partitionOffsets{}
			for _, topic := range w.topics {
				maps.Copy(committed, fetchCommittedOffsets(w.t, w.admins[topic], group.id, topic))
			}
			group.verifyCommits(committed)
			for partition, expected := range w.checkpoint {
				if committed[partition] < expected {
					return fmt.Errorf("group %s has committed %d on %s, expected %d", group.id, committed[partition], partition, expected)
				}
			}
			return nil
		})
		// A delayed commit may undo a recent one, on Kafka too. The lower bound therefore lags by one checkpoint.
		group.minReadOffsets, group.nextMinReadOffsets = group.nextMinReadOffsets, w.checkpoint
	}
	w.checkpoint = endOffsets
}

// waitForAllRecords is called after the producer has stopped.
func (w *groupWorkload) waitForAllRecords() {
	w.waitForCheckpoint()
	w.waitForCheckpoint()
	for _, group := range w.groups {
		w.t.Logf("group %s read every record, and %d of them again after a reassignment", group.id, group.rereadCount)
	}
}

func fetchCommittedOffsets(t *testing.T, admin *kadm.Client, group string, topic faultTopic) partitionOffsets {
	t.Helper()
	committed := partitionOffsets{}
	eventually(t, func() error {
		offsets, err := admin.FetchOffsets(patiently(t), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, offset := range offsets[topic.backendName] {
			committed[topicPartition{topic.name, partition}.String()] = offset.At
		}
		return cmp.Or(err, offsets.Error())
	})
	return committed
}

// groupVerifier checks each event of one group once, in the order in which they happened.
type groupVerifier struct {
	t             *testing.T
	id            string
	readNewEvents func() []string // in the format of crew.Events

	assignments   map[string]*partitionAssignment
	unreadOffsets partitionOffsets // every record before this offset was read
	rereadCount   int
	// minReadOffsets were committed long ago. A read below them is of a reset position, or of a stray copy.
	minReadOffsets, nextMinReadOffsets partitionOffsets
}

// partitionAssignment is the latest assignment of a partition.
type partitionAssignment struct {
	member     string
	nextOffset int64 // -1 until the member has read a record
}

func newGroupVerifier(t *testing.T, id string, readNewEvents func() []string) *groupVerifier {
	return &groupVerifier{t: t, id: id, readNewEvents: readNewEvents, assignments: map[string]*partitionAssignment{}, unreadOffsets: partitionOffsets{}}
}

func (g *groupVerifier) verifyNewEvents() {
	for _, event := range g.readNewEvents() {
		words := strings.Fields(event)
		switch member, verb := words[0], words[1]; verb {
		case "gained":
			for _, partition := range words[2:] {
				g.assignments[partition] = &partitionAssignment{member: member, nextOffset: -1}
			}
		case "read":
			offset, err := strconv.ParseInt(words[3], 10, 64)
			must(g.t, err)
			if err := g.recordRead(member, words[2], offset); err != nil {
				g.t.Fatalf("group %s: member %s: %v", g.id, event, err)
			}
		}
	}
}

func (g *groupVerifier) recordRead(member, partition string, offset int64) error {
	assignment, unreadOffset := g.assignments[partition], g.unreadOffsets[partition]
	switch {
	case assignment == nil || assignment.member != member:
		return fmt.Errorf("two readers: the partition's latest assignment is %+v", assignment)
	case offset > unreadOffset:
		return fmt.Errorf("skipped records: the first unread offset is %d", unreadOffset)
	case assignment.nextOffset >= 0 && offset != assignment.nextOffset:
		return fmt.Errorf("duplicated or reordered records: the member's position was %d", assignment.nextOffset)
	case offset < g.minReadOffsets[partition]:
		return fmt.Errorf("a reset position or another log: offset %d was committed two checkpoints ago", g.minReadOffsets[partition])
	case offset < unreadOffset:
		g.rereadCount++
	default:
		g.unreadOffsets[partition]++
	}
	assignment.nextOffset = offset + 1
	return nil
}

// verifyCommits fails the test if committed, which the caller has just fetched, skips an unread record.
func (g *groupVerifier) verifyCommits(committed partitionOffsets) {
	g.verifyNewEvents()
	for partition, offset := range committed {
		if offset > g.unreadOffsets[partition] {
			g.t.Fatalf("group %s has committed %d on %s, but its first unread offset is %d", g.id, offset, partition, g.unreadOffsets[partition])
		}
	}
}
