//go:build interop

package interop

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
)

// librdkafka calls a subscribed topic unknown if Metadata gives it any error, so
// a member needs the partitions. The cluster that is down may as well be kfake.
func TestKcatJoinsAGroupDuringAnOutageWithASnapshot(t *testing.T) {
	paris, topic := testcluster.New(t, "paris", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")), unique("orders")
	must(t, paris.Client(t).ProduceSync(patiently(t), &kgo.Record{Topic: "orders", Value: []byte("before")}).FirstErr())
	w := newWeaver(t)
	w.WriteConfig("%s  paris: {id: 3, bootstrap: %q}\nsnapshot: topology\ntopics: [{name: %s, cluster: paris, topic: orders}]\ngroups: [{name: '*', cluster: london}]",
		kafkarig.ClustersYAML(london), paris.ListenAddrs()[0], topic)
	w.Start()
	eventually(t, func() error {
		if saved, _ := os.ReadFile(filepath.Join(w.Dir, "topology")); !strings.Contains(string(saved), `"name":"orders"`) {
			return errors.New("the snapshot lacks the topic")
		}
		return nil
	})
	paris.Stop()
	w.Restart()

	member := startProgram(t, kcatCommand(t, w, "-u", "-d", "cgrp", "-X", "auto.offset.reset=earliest", "-G", unique("readers"), topic))
	waitForDeferredJoin(member)
	paris.Resume()
	member.AwaitLine("before")
}

// waitForDeferredJoin waits until kcat, run with -d cgrp, has accepted its topic's
// metadata and sent a join, which waits for the topic's cluster. It fails if kcat exits.
func waitForDeferredJoin(member *program) {
	member.t.Helper()
	member.Await(func([]string) error {
		for line := range strings.Lines(member.Stderr()) {
			if strings.Contains(line, "JoinGroup response") && strings.Contains(line, "Coordinator load in progress") {
				return nil
			}
		}
		return errors.New("kcat has not tried to join the group")
	})
}
