//go:build interop && compat

package interop

import (
	"strings"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// kafka2 is the last release without topic IDs.
const kafka2 = "2.7.2"

// checkKafka2BesideKafka4 creates a topic on Kafka 2 through weaver, and uses it and one on Kafka 4.
func checkKafka2BesideKafka4(t *testing.T) {
	old := startCluster(t, kafkarig.Options{Name: "nara", ID: 3, ZooKeeper: true, JVM: kafkarig.JVM{Version: kafka2}})
	topic := unique("orders")
	createTopic(t, tokyo, topic, 1)
	w := startWeaverBesideOldCluster(t, old, topic)
	runTool(t, w, "kafka-topics", "--create", "--topic", "ledger", "--partitions", "1", "--replication-factor", "1")
	for _, name := range []string{"orders", "ledger"} {
		checkJavaRoundTrip(t, w, name)
		produce := kcatCommand(t, w, "-P", "-t", name)
		produce.Stdin = strings.NewReader("from kcat\n")
		output(t, produce)
		produceValues(t, w, name, "from franz-go")
		mustContain(t, output(t, kcatCommand(t, w, "-C", "-e", "-t", name)), "from Java\nfrom kcat\nfrom franz-go\n")
	}
}
