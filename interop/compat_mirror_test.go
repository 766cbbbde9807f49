//go:build interop && compat

package interop

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// checkMirrorMaker copies the stage's topics, their configs and a group's
// offsets to tokyo, which MirrorMaker reaches directly.
func checkMirrorMaker(t *testing.T, l layout) string {
	const retention = "86400123"
	source, target := unique("source"), unique("target")
	// MirrorMaker keeps some topics of its own on the source.
	s := newStage(t, l, unique("mirror"), fmt.Sprintf(`{name: "*", cluster: %s, topic: "%s-own-*"}`, l.home.Name, source))
	group := s.prefix + "-group"
	write := func() {
		for _, topic := range s.names() {
			var values []string
			for range 90 {
				values = append(values, unique("value"))
			}
			produceValues(t, s.at, topic, values...)
		}
	}
	for _, topic := range s.topics {
		createTopic(t, topic.cluster, topic.backendName, 3, "retention.ms="+retention)
	}
	write()

	settings := map[string]string{
		"clusters":                           source + "," + target,
		source + ".bootstrap.servers":        s.at.Bootstrap(),
		target + ".bootstrap.servers":        tokyo.Bootstrap(),
		"replication.factor":                 "1",
		target + ".offset.flush.interval.ms": "1000", // the last offset syncs wait for a flush
		"offset.storage.partitions":          "1",
		"status.storage.partitions":          "1",
	}
	for _, topic := range []string{"checkpoints.topic", "heartbeats.topic", "offset-syncs.topic", "offset.storage", "status.storage", "config.storage"} {
		settings[topic+".replication.factor"] = "1"
	}
	for key, value := range map[string]string{
		"enabled": "true", "topics": s.prefix + ".*", "groups": group,
		"sync.topic.acls.enabled": strconv.FormatBool(l.direct()), // weaver shows ACLs only to operators
		"offset.lag.max":          "0", "sync.group.offsets.enabled": "true",
		"sync.group.offsets.interval.seconds": "1", "emit.checkpoints.interval.seconds": "1",
	} {
		settings[source+"->"+target+"."+key] = value
	}
	// MirrorMaker looks for groups as it starts, and then only every ten minutes.
	commitEnds := func() {
		admin := newAdmin(t, s.at)
		var offsets kadm.Offsets
		for _, topic := range s.names() {
			for partition, end := range endOffsets(t, s.at, topic) {
				offsets.AddOffset(topic, partition, end, -1)
			}
		}
		must(t, admin.CommitAllOffsets(patiently(t), group, offsets))
	}
	commitEnds()
	mirror := startProgram(t, kafkarig.JVM{Version: kafkaConnect}.Class(t.Context(), "org.apache.kafka.connect.mirror.MirrorMaker", propertiesFile(t, settings)))

	checkCopies := func() {
		for _, topic := range s.topics {
			replica, ends := source+"."+topic.name, endOffsets(t, topic.cluster, topic.backendName)
			awaitTopic(t, tokyo, replica)
			awaitGroupOffsets(t, tokyo, group, replica, ends)
			if got := endOffsets(t, tokyo, replica); !maps.Equal(got, ends) {
				t.Fatalf("%s ends at %v, want %v", replica, got, ends)
			}
			var got, want []string
			scanTopic(t, topic.cluster, topic.backendName, func(r *kgo.Record) { want = append(want, recordLine(replica, r)) })
			scanTopic(t, tokyo, replica, func(r *kgo.Record) { got = append(got, recordLine(replica, r)) })
			mustHoldRecords(t, "the copies", got, want)
			mustContain(t, topicConfig(t, tokyo, replica), "retention.ms="+retention)
		}
	}
	checkCopies()
	write()
	commitEnds()
	checkCopies()
	for line := range strings.Lines(mirror.Stderr()) {
		if strings.Contains(line, " ERROR ") {
			t.Errorf("MirrorMaker logged: %s", line)
		}
	}
	return "yes"
}

func topicConfig(t *testing.T, at endpoint, topic string) (text string) {
	described, err := newAdmin(t, at).DescribeTopicConfigs(patiently(t), topic)
	must(t, err)
	for _, config := range described[0].Configs {
		text += config.Key + "=" + config.MaybeValue() + "\n"
	}
	return text
}
