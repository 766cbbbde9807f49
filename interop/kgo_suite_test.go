//go:build interop && slow

package interop

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

var kgoOnly = flag.String("kgo", "", "run only those of franz-go's tests that match this regular expression")

// The suite logs in as this user, both to Kafka and to weaver.
const kgoUser, kgoPassword = "suite", "suite-password"

// kgoWeaves are the configs that the suite runs through. Three of its tests read
// __consumer_offsets, which only an exact rule shows.
var kgoWeaves = []struct {
	name, config string
	// refused lists the tests that must fail, each with the error that shows why.
	// docs/compatibility.md has the same list.
	refused map[string]*regexp.Regexp
}{
	{
		name: "spread",
		config: `
topics:
  - {name: __consumer_offsets, cluster: first, allow: [read]}
  - {name: "*", cluster: [first, second], create: spread}`,
		refused: map[string]*regexp.Regexp{
			// Its transactions read one topic and write another, wherever those fell.
			"TestTxnEtl": regexp.MustCompile(`(unexpected (transactional )?produce|flush unexpected) err: .*(POLICY_VIOLATION|GROUP_AUTHORIZATION_FAILED)`),
		},
	},
	{
		name: "renamed",
		config: `
topics:
  - {name: __consumer_offsets, cluster: second, allow: [read]}
  - {name: "*", cluster: second, topic: "renamed.*"}
groups: [{name: "*", cluster: second}]
transactions: [{name: "*", cluster: second}]`,
	},
}

// TestKgoSuite runs franz-go's own integration tests directly against Kafka and
// then through weaver, and wants each to end the same way every time.
func TestKgoSuite(t *testing.T) {
	suite := buildKgoSuite(t, regexp.MustCompile(*kgoOnly))
	first := startCluster(t, kafkarig.Options{Name: "first", ID: 1})
	second := startCluster(t, kafkarig.Options{
		Name: "second", ID: 2, Brokers: 2,
		Listeners: []kafkarig.Listener{{Name: "LOGIN", SASL: true}},
		Users:     map[string]string{kgoUser: kgoPassword},
	})
	logs := t.ArtifactDir()

	direct := suite.run(t, filepath.Join(logs, "direct"), second.Bootstrap(), second.SeedsOf("LOGIN")[0], nil)
	for name, got := range direct {
		if got.verdict == kgoFailed {
			t.Errorf("%s fails without weaver, so it proves nothing:\n%s", name, kafkarig.Tail(got.log))
		}
	}
	header, runs := "test\tdirect", []kgoResults{direct}

	for _, weave := range kgoWeaves {
		t.Run(weave.name, func(t *testing.T) {
			w := newWeaver(t)
			login := testport.Addr(w.Port + 1)
			w.WriteConfig(`
listeners:
  - {address: %q, advertise: 127.0.0.1, broker_ports: %d}
  - {address: %q, advertise: 127.0.0.1, broker_ports: %d, sasl: [SCRAM-SHA-256]}
users: {%s: {password: %s}}
%s%s`, w.Bootstrap(), w.Port, login, testport.Block(t), kgoUser, kgoPassword, kafkarig.ClustersYAML(first, second), weave.config)
			w.Start()

			dir := filepath.Join(logs, weave.name)
			woven := suite.run(t, dir, w.Bootstrap(), login, weave.refused)
			must(t, os.WriteFile(filepath.Join(dir, "weaver.log"), []byte(w.Log()), 0o600))
			header, runs = header+"\t"+weave.name, append(runs, woven)

			for name, want := range direct {
				got := woven[name]
				test, _, isSubtest := strings.Cut(name, "/")
				if weave.refused[test] != nil {
					if isSubtest {
						continue
					}
					want.verdict = kgoRefused
				}
				if got.verdict != want.verdict && want.verdict != kgoFailed {
					t.Errorf("%s: got %q, want %q:\n%s", name, got.verdict, want.verdict, kafkarig.Tail(woven[test].log))
				}
			}
		})
	}

	table := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, name := range slices.Sorted(maps.Keys(direct)) {
		row := []string{name}
		for _, run := range runs {
			row = append(row, run[name].verdict)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	must(t, table.Flush())
}
