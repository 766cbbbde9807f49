//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// These tests use no weaver. When one fails too, the fault is the rig's.

func TestRigKeepsNumberedRecordsAsLeadersMove(t *testing.T) {
	t.Parallel()
	topic := unique("numbered")
	createTopic(t, london, topic, 3)
	producer := startNumbered(t, london, []string{topic})
	producer.AwaitProgress()
	moveLeaders(t, london, topic)
	producer.AwaitProgress()
	sent, _ := producer.Stop()
	checkNumbered(t, london, topic, sent)
}

func TestRigTiersSegments(t *testing.T) {
	t.Parallel()
	topic := unique("tiered")
	createTieredTopic(t, topic)
	if got := len(readValues(t, tokyo, topic)); got != tieredRecords {
		t.Fatalf("read %d records, want %d", got, tieredRecords)
	}
}

func TestRigBrokerSurvivesOutages(t *testing.T) {
	t.Parallel()
	c := startCluster(t, kafkarig.Options{Name: "paris", ID: 3})
	createTopic(t, c, "orders", 1)
	answers := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		return newClient(t, c).Ping(ctx) == nil
	}
	start := func() error { return c.Start(t.Context()) }
	outages := []struct {
		name       string
		begin, end func() error
	}{
		{"freeze", c.Freeze, c.Thaw},
		{"kill", c.Kill, start},
		{"stop", func() error { return c.Stop(patiently(t)) }, start},
	}
	var want []string
	for _, outage := range outages {
		produceValues(t, c, "orders", outage.name)
		want = append(want, outage.name)
		must(t, outage.begin())
		if answers() {
			t.Fatalf("the broker answers after a %s", outage.name)
		}
		must(t, outage.end())
		if got := readValues(t, c, "orders"); !slices.Equal(got, want) {
			t.Fatalf("after a %s the topic holds %q, want %q", outage.name, got, want)
		}
	}
}

const tieredRecords = 4

// createTieredTopic creates a topic of one partition on tokyo, fills it, and
// waits until its first segment exists only in the tiered store.
func createTieredTopic(t testing.TB, topic string) {
	t.Helper()
	createTopic(t, tokyo, topic, 1, "remote.storage.enable=true", "segment.bytes=1048576", "local.retention.ms=1")
	client := newClient(t, tokyo, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range tieredRecords {
		overHalfASegment := kgo.StringRecord(strings.Repeat("x", 600<<10))
		must(t, client.ProduceSync(patiently(t), overHalfASegment).FirstErr())
	}
	admin := newAdmin(t, tokyo)
	eventually(t, func() error {
		if listOffsets(t, admin.ListLocalLogStartOffsets, topic)[0] <= 0 {
			return fmt.Errorf("no segment of %s has left the broker's disk", topic)
		}
		return nil
	})
}
