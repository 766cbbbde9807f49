//go:build interop

package interop

// A stray copy is a topic on the other cluster of a rule, with the same name as the real one.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/snapshot"
)

// listPinnedTopics returns the topics in use whose rules have both clusters.
func (r *faultRun) listPinnedTopics() []faultTopic {
	return slices.Concat(r.javaTopics[:1], r.groupTopics, r.ledgerTopics)
}

// moveStrayCopy replaces the current stray copy, if any, with one of a random topic in use.
func (r *faultRun) moveStrayCopy() {
	r.removeStrayCopy()
	r.waitForSavedPins()
	topic := pickRandom(r, r.listPinnedTopics())
	r.t.Logf("the stray copy is of %s", topic.name)
	r.createStrayCopy(topic)
	r.strayCopy = &topic
	// Each instance discovers the copy now, instead of at its clients' next Metadata request.
	for _, w := range r.instances {
		eventually(r.t, func() error { return r.resolveNames(w, topic.name) })
	}
}

// createStrayCopy writes one record to each partition of the copy. A group that
// reads the copy therefore reads offset 0, which groupVerifier detects.
func (r *faultRun) createStrayCopy(topic faultTopic) {
	client := newClient(r.t, topic.otherCluster, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	defer client.Close()
	_, err := kadm.NewClient(client).CreateTopic(patiently(r.t), topic.partitionCount, int16(len(topic.otherCluster.Brokers)), nil, topic.backendName)
	must(r.t, err)
	var records []*kgo.Record
	for partition := range topic.partitionCount {
		records = append(records, &kgo.Record{Topic: topic.backendName, Partition: partition, Value: []byte("stray")})
	}
	must(r.t, client.ProduceSync(patiently(r.t), records...).FirstErr())
}

// verifyStrayCopy fails the test if the copy got another record, or a group committed an offset for it.
func (r *faultRun) verifyStrayCopy(topic faultTopic) {
	admin := newAdmin(r.t, topic.otherCluster)
	defer admin.Close()
	for partition, endOffset := range listOffsets(r.t, admin.ListEndOffsets, topic.backendName) {
		if endOffset > 1 {
			r.t.Fatalf("the stray copy of %s on %s ends at offset %d in partition %d, expected 1", topic.name, topic.otherCluster.Name, endOffset, partition)
		}
	}
	for _, group := range r.groups.groups {
		if offsets := fetchCommittedOffsets(r.t, admin, group.id, topic); len(offsets) > 0 {
			r.t.Fatalf("group %s committed %v for the stray copy of %s", group.id, offsets, topic.name)
		}
	}
}

// removeStrayCopy verifies and deletes the current copy, and waits until no broker has it.
func (r *faultRun) removeStrayCopy() {
	if r.strayCopy == nil {
		return
	}
	topic := *r.strayCopy
	r.strayCopy = nil
	r.verifyStrayCopy(topic)
	client := newClient(r.t, topic.otherCluster)
	defer client.Close()
	_, err := kadm.NewClient(client).DeleteTopic(patiently(r.t), topic.backendName)
	must(r.t, err)
	for _, broker := range topic.otherCluster.Brokers {
		eventually(r.t, func() error {
			return checkTopicIsAbsent(r.t.Context(), client.Broker(int(broker.ID)), topic.backendName)
		})
	}
}

func checkTopicIsAbsent(ctx context.Context, broker *kgo.Broker, topic string) error {
	if err := brokerKnows(ctx, broker, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return errors.Join(fmt.Errorf("topic %s is not reported as absent", topic), err)
	}
	return nil
}

// verifyOtherLogs checks the remaining stray copies, and that weaver has auto-created none.
func (r *faultRun) verifyOtherLogs() {
	r.removeStrayCopy()
	for _, topic := range r.collidingTopics {
		r.verifyStrayCopy(topic)
	}
	for _, topic := range slices.Concat(r.javaTopics, r.groupTopics, r.ledgerTopics) {
		must(r.t, checkTopicIsAbsent(patiently(r.t), newClient(r.t, topic.otherCluster).SeedBrokers()[0], topic.backendName))
	}
}

// resolveNames sends w a Metadata request for each name. It fails the test if w reports a collision.
func (r *faultRun) resolveNames(w *faultInstance, names ...string) error {
	client := newClient(r.t, w)
	defer client.Close()
	for _, name := range names {
		err := brokerKnows(r.t.Context(), client.SeedBrokers()[0], name)
		if errors.Is(err, kerr.InvalidTopicException) {
			r.t.Fatalf("weaver on %s rejects %s, which is in use: %v", w.Bootstrap(), name, err)
		}
		if err != nil {
			return fmt.Errorf("resolving %s on %s: %w", name, w.Bootstrap(), err)
		}
	}
	return nil
}

// waitForSavedPins waits until each instance's snapshot has a pin for every topic that can get a stray copy.
func (r *faultRun) waitForSavedPins() {
	for _, w := range r.instances {
		waitForRecovery(r.t, func() error {
			pinnedNames := w.readPinnedNames()
			missingNames := slices.DeleteFunc(getTopicNames(r.listPinnedTopics()), func(name string) bool { return pinnedNames[name] })
			if len(missingNames) == 0 {
				return nil
			}
			return errors.Join(fmt.Errorf("weaver on %s has saved no pin for %v", w.Bootstrap(), missingNames), r.resolveNames(w, missingNames...))
		})
	}
}

func (w *faultInstance) readPinnedNames() map[string]bool {
	names := map[string]bool{}
	// A file may be missing or partial while the instance writes it. The caller then retries.
	_ = filepath.WalkDir(w.StateDirectory(), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		if topology, _, err := snapshot.Decode(data); err == nil {
			for _, pins := range topology.Pins {
				for _, pin := range pins {
					names[pin.Name] = true
				}
			}
		}
		return nil
	})
	return names
}
