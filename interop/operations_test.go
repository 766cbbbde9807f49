//go:build interop

package interop

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// awaitAnother waits until, after do, the log holds text once more.
func (w *weaver) awaitAnother(text string, do func()) {
	w.t.Helper()
	before := strings.Count(w.Log(), text)
	do()
	eventually(w.t, func() error {
		if strings.Count(w.Log(), text) == before {
			return fmt.Errorf("weaver has not logged %q again", text)
		}
		return nil
	})
}

// reloadWith writes a config, and waits for the outcome that weaver must log.
func (w *weaver) reloadWith(config, outcome string) {
	w.t.Helper()
	w.awaitAnother(outcome, func() {
		w.WriteConfig("%s", config)
		must(w.t, w.Signal(syscall.SIGHUP))
	})
}

// kcat exits if it is told that its topic does not exist.
func TestKcatOutlivesARestartDuringAnOutage(t *testing.T) {
	t.Parallel()
	paris := startCluster(t, kafkarig.Options{Name: "paris", ID: 3})
	createTopic(t, paris, "orders", 1)
	w := startWeaver(t, "%ssnapshot: off", kafkarig.ClustersYAML(london, paris))
	// Without -E, kcat also exits at the restart itself, as all of its brokers are down.
	consumer := startProgram(t, kcatCommand(t, w, "-C", "-t", "orders", "-u", "-E", "-d", "metadata", "-X", "reconnect.backoff.max.ms=200"))
	produceValues(t, paris, "orders", "before")
	consumer.AwaitLine("before")

	must(t, paris.Freeze())
	w.Restart()
	eventually(t, func() error {
		if !strings.Contains(consumer.Stderr(), "Leader not available") {
			return errors.New("kcat has not heard from the new weaver")
		}
		return nil
	})
	must(t, paris.Thaw())
	produceValues(t, paris, "orders", "after")
	consumer.AwaitLine("after")
	if got := consumer.Lines(); len(got) != 2 || strings.Contains(consumer.Stderr(), "Unknown topic") {
		t.Errorf("kcat read %q, or was told that the topic is unknown", got)
	}
}

func TestAHomeMovesOnlyOnceItsApplicationHasStopped(t *testing.T) {
	t.Parallel()
	topic, id := unique("orders"), unique("billing")
	createTopic(t, london, topic, 1)
	produceValues(t, london, topic, "first")
	base := fmt.Sprintf("topics: [{name: %s, cluster: london}]\n", topic)
	w := startWeaver(t, "%s", base)

	member := newClient(t, w, kgo.ConsumerGroup(id), kgo.ConsumeTopics(topic))
	must(t, member.PollFetches(patiently(t)).Err())
	producer := newClient(t, w, kgo.TransactionalID(id), kgo.DefaultProduceTopic(topic))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(patiently(t), kgo.StringRecord("second")).FirstErr())

	moved := base + fmt.Sprintf("groups: [{name: %[1]s, cluster: tokyo}]\ntransactions: [{name: %[1]s, cluster: tokyo}]", id)
	w.reloadWith(moved, "the config was not reloaded")
	mustContain(t, w.Log(), "from london while it has members", "from london while it is open")

	must(t, producer.EndTransaction(patiently(t), kgo.TryCommit))
	member.Close()
	eventually(t, func() error {
		// The commit's markers may still be on their way.
		must(t, w.Signal(syscall.SIGHUP))
		if !strings.Contains(w.Log(), "the config was reloaded") {
			return errors.New("the reload is still refused")
		}
		return nil
	})
}
