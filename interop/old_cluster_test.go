//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

// The old cluster here is kfake with the versions of Kafka 2.7. make compat runs the real one.
func TestJavaProducesBesideAClusterWithoutTopicIDs(t *testing.T) {
	t.Parallel()
	old := testcluster.New(t, "old", kfake.NumBrokers(1), kfake.MaxVersions(kversion.V2_7_0()))
	topic := unique("orders")
	createTopic(t, tokyo, topic, 1)
	w := startWeaverBesideOldCluster(t, address(old.ListenAddrs()[0]), topic)
	checkJavaRoundTrip(t, w, "orders")
}

// startWeaverBesideOldCluster maps orders to a topic of tokyo, and ledger to the old cluster.
func startWeaverBesideOldCluster(t *testing.T, old endpoint, tokyoTopic string) *weaver {
	return startWeaver(t, `
clusters:
  tokyo: {id: 2, bootstrap: %q}
  old: {id: 3, bootstrap: %q}
topics: [{name: orders, cluster: tokyo, topic: %s}, {name: ledger, cluster: old}]`, tokyo.Bootstrap(), old.Bootstrap(), tokyoTopic)
}

// checkJavaRoundTrip writes a record to an empty topic with the current Java producer, and reads it with the Java consumer and franz-go.
func checkJavaRoundTrip(t *testing.T, w *weaver, topic string) {
	t.Helper()
	produce := toolCommand(t, "kafka-console-producer", "--bootstrap-server", w.Bootstrap(), "--topic", topic, "--sync",
		"--command-property", "request.timeout.ms=10000", "--command-property", "delivery.timeout.ms=20000")
	produce.Stdin = strings.NewReader("from Java\n")
	output(t, produce)
	if values := readValues(t, w, topic); !slices.Equal(values, []string{"from Java"}) {
		t.Fatalf("%s holds %q, expected the one record", topic, values)
	}
	mustContain(t, runTool(t, w, "kafka-console-consumer", "--topic", topic, "--group", unique("java"), "--from-beginning", "--max-messages", "1"), "from Java")
}
