//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// startStreamsWeave shows the topic left from london. Every other topic, group
// and transactional ID is on tokyo, with a prefix.
func startStreamsWeave(t *testing.T) (w *weaver, prefix string) {
	t.Helper()
	prefix = unique("streams") + "."
	admin := newAdmin(t, tokyo)
	t.Cleanup(func() { // only tidiness
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		topics, _ := admin.ListTopics(ctx)
		_, _ = admin.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), func(topic string) bool { return !strings.HasPrefix(topic, prefix) })...)
	})
	return startWeaver(t, `
topics:
  - {name: left, cluster: london, topic: "%[1]sleft"}
  - {name: "*", cluster: tokyo, topic: "%[1]s*"}
groups: [{name: "*", cluster: tokyo, group: "%[1]s*"}]
transactions: [{name: "*", cluster: tokyo, transaction: "%[1]s*"}]
`, prefix), prefix
}

func startStreamsApp(t *testing.T, at endpoint, topology string, settings ...string) *program {
	t.Helper()
	args := []string{topology, "bootstrap.servers=" + at.Bootstrap(), "application.id=app", "state.dir=" + t.TempDir(), "commit.interval.ms=100"}
	return startProgram(t, javaCommand(t, "StreamsApp", append(args, settings...)...))
}

// internalTopics counts the changelog and repartition topics that an application has on a cluster.
func internalTopics(t *testing.T, c *kafkarig.Cluster, prefix string) int {
	t.Helper()
	topics, err := newAdmin(t, c).ListTopics(patiently(t))
	must(t, err)
	return len(slices.DeleteFunc(topics.Names(), func(topic string) bool { return !strings.HasPrefix(topic, prefix+"app-") }))
}

func TestStreamsJoinsTopicsOfTwoClusters(t *testing.T) {
	t.Parallel()
	const keys = 20
	w, prefix := startStreamsWeave(t)
	createTopic(t, london, prefix+"left", 2)
	createTopic(t, tokyo, prefix+"right", 2)
	createTopic(t, tokyo, prefix+"out", 1)
	app := startStreamsApp(t, w, "join")

	var records []*kgo.Record
	var want []string
	for key := range keys {
		left, right := fmt.Sprint("l", key), fmt.Sprint("r", key)
		id := []byte(strconv.Itoa(key))
		records = append(records, &kgo.Record{Topic: "left", Key: id, Value: []byte(left)}, &kgo.Record{Topic: "right", Key: id, Value: []byte(right)})
		want = append(want, left+"+"+right)
	}
	slices.Sort(want)
	must(t, newClient(t, w).ProduceSync(patiently(t), records...).FirstErr())

	admin := newAdmin(t, tokyo)
	app.Await(func([]string) error {
		ends, err := admin.ListEndOffsets(patiently(t), prefix+"out")
		if end, _ := ends.Lookup(prefix+"out", 0); err != nil || end.Offset < keys {
			return fmt.Errorf("%d of %d keys are joined: %w", end.Offset, keys, err)
		}
		return nil
	})
	mustContain(t, strings.Join(app.Finish(), "\n"), "serves [left, right]")
	if got := slices.Compact(readValues(t, w, "out")); !slices.Equal(got, want) {
		t.Errorf("the join gave %q, want %q", got, want)
	}
	if got := internalTopics(t, tokyo, prefix); got != 2 {
		t.Errorf("the application made %d topics on tokyo, want a changelog for each table", got)
	}
	for topic, c := range map[string]*kafkarig.Cluster{"left": london, "right": tokyo} {
		offsets, err := newAdmin(t, c).FetchOffsets(patiently(t), prefix+"app")
		must(t, err)
		if got := offsets[prefix+topic][0].At + offsets[prefix+topic][1].At; got != keys {
			t.Errorf("%s holds offsets for %d records of %s, want %d", c.Name, got, topic, keys)
		}
	}
}

func TestStreamsCountsExactlyAcrossKills(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "streams"} {
		t.Run(protocol, func(t *testing.T) {
			w, prefix := startStreamsWeave(t)
			createTopic(t, tokyo, prefix+"in", 2)
			createTopic(t, tokyo, prefix+"out", 2)
			app := startStreamsApp(t, w, "count", "processing.guarantee=exactly_once_v2", "group.protocol="+protocol)

			// Both talk to tokyo directly, so input keeps coming while weaver is down.
			producer := newClient(t, tokyo, kgo.DefaultProduceTopic(prefix+"in"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
			consumer := newClient(t, tokyo, kgo.ConsumeTopics(prefix+"out"), readCommitted)
			sent, counted, total := map[string]int{}, map[string]int{}, 0
			feed := func() {
				for _, word := range []string{"ant", "bee", "cat", "dog", "eel"} {
					producer.Produce(t.Context(), kgo.StringRecord(word), nil)
					sent[word]++
				}
			}
			tally := func(r *kgo.Record) {
				total++
				if counted[string(r.Key)]++; string(r.Value) != strconv.Itoa(counted[string(r.Key)]) {
					t.Fatalf("count number %d of %s is %s", counted[string(r.Key)], r.Key, r.Value)
				}
			}
			poll := func() { consumer.PollFetches(nil).EachRecord(tally) } //nolint:staticcheck // a nil context takes what is buffered
			awaitNewCounts := func() {
				t.Helper()
				poll()
				// These can only have been processed after this call.
				want := 5*sent["ant"] + 1
				app.Await(func([]string) error {
					feed()
					if poll(); total < want {
						return fmt.Errorf("%d records are counted, want %d", total, want)
					}
					return nil
				})
			}
			for range 3 {
				awaitNewCounts()
				feed()
				w.Restart()
			}
			awaitNewCounts()
			must(t, producer.Flush(patiently(t)))
			app.Await(func([]string) error {
				if poll(); !maps.Equal(counted, sent) {
					return fmt.Errorf("the counts are %v, want %v", counted, sent)
				}
				return nil
			})

			if protocol == "streams" {
				described := runTool(t, w, "kafka-streams-groups", "--describe", "--group", "app")
				if mustContain(t, strings.Join(strings.Fields(described), " "), " app in 0 0", " app in 1 0"); strings.Contains(described, prefix) {
					t.Errorf("the description shows backend names:\n%s", described)
				}
			}
			mustContain(t, strings.Join(app.Finish(), "\n"), "serves [app-", "-repartition, in]")
			if got := len(readValues(t, w, "out", readCommitted)); got != total {
				t.Errorf("%d counts are committed in the end, want %d", got, total)
			}
			if got := internalTopics(t, tokyo, prefix); got != 2 {
				t.Errorf("the application made %d topics on tokyo, want a repartition topic and a changelog", got)
			}
		})
	}
}

func TestStreamsGroupCannotReadAnotherCluster(t *testing.T) {
	t.Parallel()
	w, prefix := startStreamsWeave(t)
	createTopic(t, london, prefix+"left", 1)
	createTopic(t, tokyo, prefix+"right", 1)
	app := startStreamsApp(t, w, "join", "group.protocol=streams")
	if err := app.Wait(patiently(t)); err == nil || !app.Exited() {
		t.Fatalf("the application should give up, but its end is: %v", err)
	}
	mustContain(t, app.Stderr(), `coordinated by tokyo, but topic "left" is on london`)
	if got := internalTopics(t, tokyo, prefix); got != 0 {
		t.Errorf("a refused topology made %d topics", got)
	}
}

func TestStreamsStatusUsesTheClientsNames(t *testing.T) {
	t.Parallel()
	w, prefix := startStreamsWeave(t)
	createTopic(t, tokyo, prefix+"present", 1)
	join := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	join.Group, join.MemberID, join.ProcessID, join.RebalanceTimeoutMillis = "app", unique("member"), new("process"), 60_000
	join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	join.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
		{SubtopologyID: "0", SourceTopics: []string{"present", "absent"}},
	}}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(join.Key(), join.MaxVersion()) // franz-go has no streams groups of its own
	client := newClient(t, w, kgo.MaxVersions(versions))
	var resp *kmsg.StreamsGroupHeartbeatResponse
	eventually(t, func() (err error) {
		if resp, err = join.RequestWith(patiently(t), client.SeedBrokers()[0]); err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if want := "Source topics are missing: absent"; len(resp.Status) != 1 || resp.Status[0].StatusDetail != want {
		t.Errorf("the status is %+v, want %q", resp.Status, want)
	}
}

// Only a cluster with a plugin keeps descriptions of topologies.
func TestStreamsGroupTools(t *testing.T) {
	t.Parallel()
	oslo := startCluster(t, kafkarig.Options{Name: "oslo", ID: 1, Properties: map[string]string{
		"group.streams.topology.description.plugin.class": "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin",
	}})
	createTopic(t, oslo, "backend-in", 1)
	out := unique("backend-out")
	createTopic(t, tokyo, out, 1)
	w := startWeaver(t, `
topics:
  - {name: in, cluster: oslo, topic: backend-in}
  - {name: out, cluster: tokyo, topic: %s}
  - {name: "app-*", cluster: [oslo, tokyo]}
%s`, out, kafkarig.ClustersYAML(oslo, tokyo))
	produceValues(t, w, "in", "ant")
	app := startStreamsApp(t, w, "count", "group.protocol=streams")

	// Without a transaction, a sink may be on another cluster.
	admin := newAdmin(t, tokyo)
	app.Await(func([]string) error {
		if listOffsets(t, admin.ListEndOffsets, out)[0] == 0 {
			return errors.New("nothing is counted")
		}
		return nil
	})
	described := runTool(t, w, "kafka-streams-groups", "--describe", "--group", "app", "--topology")
	if mustContain(t, described, "(topics: [in])", "-repartition"); strings.Contains(described, "backend-") {
		t.Errorf("the description shows backend names:\n%s", described)
	}

	app.Finish()
	direct := newAdmin(t, oslo)
	offsets, err := direct.FetchOffsets(patiently(t), "app")
	if got := offsets["backend-in"][0].At; err != nil || got != 1 {
		t.Errorf("the committed offset is %d, with error %v, want 1", got, err)
	}
	listed := runTool(t, w, "kafka-streams-groups", "--list", "--state")
	mustContain(t, strings.Join(strings.Fields(listed), " "), " app Empty")
	mustContain(t, runTool(t, w, "kafka-streams-groups", "--delete", "--group", "app", "--delete-all-internal-topics"), "successful")
	eventually(t, func() error {
		groups, err := direct.ListGroups(patiently(t))
		if left := internalTopics(t, oslo, ""); err == nil && len(groups)+left > 0 {
			err = fmt.Errorf("the groups %v and %d internal topics are left", groups.Groups(), left)
		}
		return err
	})
}
