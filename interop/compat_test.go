//go:build interop && compat

package interop

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// layout is the clusters that a client works with.
type layout struct {
	home, far *kafkarig.Cluster // the same cluster for the control, which has no weaver
	mixed     bool              // one of them runs Kafka 3
}

func (l layout) direct() bool { return l.home == l.far }

// column is a layout in the table. Its clusters start when a check needs them.
type column struct {
	title  string
	layout func(*testing.T) layout
}

// start runs a check beside those of the other columns, which mostly wait for heartbeats.
func (c column) start(t *testing.T, check func(*testing.T)) {
	t.Run(strings.ReplaceAll(c.title, " + ", "_"), func(t *testing.T) {
		t.Parallel()
		check(t)
	})
}

// TestCompatibility prints the table of docs/compatibility.md.
func TestCompatibility(t *testing.T) {
	startOlder := sync.OnceValues(func() (*kafkarig.Cluster, error) {
		c, err := kafkarig.StartCluster(t.Context(), t.TempDir(), kafkarig.Options{Name: "kyoto", ID: 3, JVM: kafkarig.JVM{Version: kafka3}})
		if err == nil {
			t.Cleanup(c.Close)
		}
		return c, err
	})
	older := func(t *testing.T) *kafkarig.Cluster {
		c, err := startOlder()
		must(t, err)
		return c
	}
	mixed := []column{
		{"4.4 + 3.9", func(t *testing.T) layout { return layout{home: london, far: older(t), mixed: true} }},
		{"3.9 + 4.4", func(t *testing.T) layout { return layout{home: older(t), far: tokyo, mixed: true} }},
	}
	columns := append([]column{
		{"direct", func(*testing.T) layout { return layout{home: tokyo, far: tokyo} }},
		{"4.4 + 4.4", func(*testing.T) layout { return layout{home: london, far: tokyo} }},
	}, mixed...)

	table := "| client | version |"
	for _, c := range columns {
		table += " " + c.title + " |"
	}
	table += "\n|" + strings.Repeat(" --- |", 2+len(columns)) + "\n"
	addRow := func(t *testing.T, name, version string, check func(*testing.T, layout) string) {
		cells := slices.Repeat([]string{"not run"}, len(columns))
		t.Cleanup(func() { table += fmt.Sprintf("| %s | %s | %s |\n", name, version, strings.Join(cells, " | ")) })
		for i, c := range columns {
			c.start(t, func(t *testing.T) {
				t.Cleanup(func() { // after the check's own, which may find that weaver crashed
					if t.Failed() {
						cells[i] = "FAILED"
					}
				})
				cells[i] = check(t, c.layout(t))
			})
		}
	}

	for _, d := range drivers {
		t.Run(d.name, func(t *testing.T) { addRow(t, d.name, strings.Join(d.run(t, "", "version"), " "), d.check) })
	}
	t.Run("Connect", func(t *testing.T) { addRow(t, "Kafka Connect", kafkaConnect, oneAtATime(checkConnect)) })
	t.Run("MirrorMaker", func(t *testing.T) { addRow(t, "MirrorMaker 2", kafkaConnect, oneAtATime(checkMirrorMaker)) })
	t.Run("versions", func(t *testing.T) {
		for _, c := range mixed {
			c.start(t, func(t *testing.T) { checkMixedVersions(t, c.layout(t)) })
		}
	})
	t.Run("Kafka2", checkKafka2BesideKafka4)
	fmt.Print(table)
}

// oneAtATime is for checks whose JVMs would starve each other on a small machine.
func oneAtATime(check func(*testing.T, layout) string) func(*testing.T, layout) string {
	var turn sync.Mutex
	return func(t *testing.T, l layout) string {
		turn.Lock()
		t.Cleanup(turn.Unlock)
		return check(t, l)
	}
}

// stage is where one check runs: two topics that do not exist yet, one on the
// layout's home and one on its far cluster under another name.
type stage struct {
	layout
	at     endpoint
	prefix string // of every name that the check uses
	topics []stagedTopic
}

type stagedTopic struct {
	name, backendName string
	cluster           *kafkarig.Cluster
}

// newStage starts weaver, unless the layout is direct. The rules go after those of the two topics.
func newStage(t *testing.T, l layout, prefix string, rules ...string) stage {
	orders, payments := prefix+"-orders", prefix+"-payments"
	s := stage{l, l.home, prefix, []stagedTopic{{orders, orders, l.home}, {payments, payments, l.far}}}
	if l.direct() {
		return s
	}
	s.topics[1].backendName = prefix + "-ledger"
	var topics []string
	for _, topic := range s.topics {
		topics = append(topics, fmt.Sprintf("{name: %s, cluster: %s, topic: %s}", topic.name, topic.cluster.Name, topic.backendName))
	}
	s.at = startWeaver(t, `
topics: [%s]
groups: [{name: "*", cluster: %s}]
transactions: [{name: "*", cluster: %[2]s}]
%s`, strings.Join(append(topics, rules...), ", "), l.home.Name, kafkarig.ClustersYAML(l.home, l.far))
	return s
}

func (s stage) names() []string { return []string{s.topics[0].name, s.topics[1].name} }
