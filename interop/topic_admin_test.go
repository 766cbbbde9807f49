//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// policyConfig has a rule for each policy. On the clusters, every topic starts with its one argument.
const policyConfig = `
catalog: {cluster: london, topic: %[1]s-catalog}
topics:
  - {name: "%[1]s-hidden*", allow: []}
  - {name: "tokyo.*", cluster: tokyo, topic: "%[1]s-named-*"}
  - {name: "fixed.*", cluster: london, topic: "%[1]s-fixed-*", allow: [read, write]}
  - {name: "spread.*", cluster: [london, tokyo], topic: "%[1]s-spread-*", create: spread}
  - {name: "every.*", cluster: [london, tokyo], topic: "%[1]s-every-*", create: every}
  - name: "%[1]s-listed-*"
    cluster: [london, tokyo]
    catalog: true
    create_by_config: [{when: {remote.storage.enable: "true"}, cluster: tokyo}]
  - name: "*"
    cluster: [london, tokyo]
    topic: "%[1]s-default-*"
    create_by_config: [{when: {remote.storage.enable: "true"}, cluster: tokyo}]`

// topicFamily is the topics on the shared clusters that start with one prefix.
type topicFamily struct {
	t      *testing.T
	prefix string
	direct map[*kafkarig.Cluster]*kgo.Client
}

func newTopicFamily(t *testing.T) topicFamily {
	f := topicFamily{t, unique("backend"), map[*kafkarig.Cluster]*kgo.Client{london: newClient(t, london), tokyo: newClient(t, tokyo)}}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		for _, client := range f.direct { // only tidiness
			admin := kadm.NewClient(client)
			all, _ := admin.ListTopics(ctx)
			_, _ = admin.DeleteTopics(ctx, slices.DeleteFunc(all.Names(), func(topic string) bool { return !strings.HasPrefix(topic, f.prefix) })...)
		}
	})
	return f
}

// holders gives each cluster that has a topic, and its partitions there, as in "london:2 tokyo:2".
func (f topicFamily) holders(suffix string) string {
	f.t.Helper()
	var found []string
	for _, c := range []*kafkarig.Cluster{london, tokyo} {
		req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(f.prefix + "-" + suffix)}}}
		resp, err := req.RequestWith(patiently(f.t), f.direct[c])
		must(f.t, err)
		if partitions := len(resp.Topics[0].Partitions); partitions > 0 {
			found = append(found, fmt.Sprintf("%s:%d", c.Name, partitions))
		}
	}
	return strings.Join(found, " ")
}

func (f topicFamily) awaitOn(suffix, want string) {
	f.t.Helper()
	eventually(f.t, func() error {
		if got := f.holders(suffix); got != want {
			return fmt.Errorf("%s is on %q, want %q", suffix, got, want)
		}
		return nil
	})
}

func TestTopicToolsWorkUnderRenames(t *testing.T) {
	t.Parallel()
	f := newTopicFamily(t)
	createTopic(t, london, f.prefix+"-hidden", 1)
	createTopic(t, london, f.prefix+"-default-orders", 3)
	w := startWeaver(t, policyConfig, f.prefix)
	checked := func(text string) string {
		t.Helper()
		for _, secret := range slices.Concat([]string{f.prefix}, london.Seeds(), tokyo.Seeds()) {
			if strings.Contains(text, secret) {
				t.Fatalf("%q leaks in:\n%s", secret, text)
			}
		}
		return text
	}
	tool := func(name string, args ...string) string { t.Helper(); return checked(runTool(t, w, name, args...)) }

	tool("kafka-topics", "--create", "--topic", "every.ledger", "--replica-assignment", "201,101", "--config", "leader.replication.throttled.replicas=0:201")
	f.awaitOn("every-ledger", "london:2 tokyo:2")
	tool("kafka-topics", "--alter", "--topic", "every.ledger", "--partitions", "3", "--replica-assignment", "201,101,1")
	f.awaitOn("every-ledger", "london:3 tokyo:3")
	awaitTopic(t, london, f.prefix+"-every-ledger")
	_, err := newAdmin(t, w).CreateTopic(patiently(t), 1, 1, nil, "tokyo.payments")
	must(t, err)

	// Pages of two partitions end inside topics, and span clusters.
	described := tool("kafka-topics", "--describe", "--partition-size-limit-per-response", "2")
	var got []string
	for _, line := range regexp.MustCompile(`Topic: (\S+)\s+Partition: (\d+)\s+Leader: (\d+)\s+Replicas: (\S+)`).FindAllStringSubmatch(described, -1) {
		if line[1] == "orders" {
			line[3], line[4] = "any", strings.Join(slices.Sorted(strings.SplitSeq(line[4], ",")), ",")
		}
		got = append(got, strings.Join(line[1:], " "))
	}
	want := []string{
		"every.ledger 0 201 201", "every.ledger 1 101 101", "every.ledger 2 1 1",
		"orders 0 any 1,101,201", "orders 1 any 1,101,201", "orders 2 any 1,101,201", "tokyo.payments 0 2 2",
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("described %q, want %q, in:\n%s", got, want, described)
	}
	mustContain(t, described, "leader.replication.throttled.replicas=0:201")

	produceValues(t, w, "tokyo.payments", "a", "b", "c")
	produceValues(t, w, "orders", "a", "b", "c", "d", "e", "f")
	offsets := filepath.Join(t.TempDir(), "offsets.json")
	must(t, os.WriteFile(offsets, []byte(`{"version": 1, "partitions": [
		{"topic": "tokyo.payments", "partition": 0, "offset": 2}, {"topic": "orders", "partition": 1, "offset": 1}]}`), 0o600))
	mustContain(t, tool("kafka-delete-records", "--offset-json-file", offsets), "tokyo.payments-0\tlow_watermark: 2", "orders-1\tlow_watermark: 1")
	earliest := strings.Fields(tool("kafka-get-offsets", "--time", "earliest"))
	if want := strings.Fields("every.ledger:0:0 every.ledger:1:0 every.ledger:2:0 orders:0:0 orders:1:1 orders:2:0 tokyo.payments:0:2"); !slices.Equal(earliest, want) {
		t.Fatalf("the earliest offsets are %q, want %q", earliest, want)
	}

	refusal, err := toolCommand(t, "kafka-topics", "--create", "--topic", "fixed.new", "--bootstrap-server", w.Bootstrap()).CombinedOutput()
	if mustContain(t, checked(string(refusal)), `rule "fixed.*"`, "does not allow create"); err == nil {
		t.Fatal("a refused create exited with 0")
	}
	tool("kafka-topics", "--delete", "--topic", "(every|tokyo).*")
	f.awaitOn("every-ledger", "")
	f.awaitOn("named-payments", "")
	if listed := tool("kafka-topics", "--list"); listed != "orders\n" {
		t.Fatalf("listed %q", listed)
	}
	mustContain(t, w.Log(), `"api":"DeleteTopics","kind":"topic","name":"tokyo.payments","cluster":"tokyo"`, `"outcome":"POLICY_VIOLATION"`)
}

var tieredTopic = map[string]*string{"remote.storage.enable": new("true")}

func TestEachPolicyMakesATopicThatASecondWeaverServesAtOnce(t *testing.T) {
	t.Parallel()
	f := newTopicFamily(t)
	first, second := startWeaver(t, policyConfig, f.prefix), startWeaver(t, policyConfig, f.prefix)
	admin, other := newAdmin(t, first), newClient(t, second)
	look := func(topic kmsg.MetadataRequestTopic) kmsg.MetadataResponseTopic {
		t.Helper()
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{topic}}).RequestWith(patiently(t), other)
		must(t, err)
		return resp.Topics[0]
	}
	spread := map[string]bool{}
	for i, c := range []struct {
		name, backend, on string
		configs           map[string]*string
	}{
		{"plain", "default-plain", "london:2", nil},
		{"tiered", "default-tiered", "tokyo:2", tieredTopic},
		{"tokyo.a", "named-a", "tokyo:2", nil},
		{"every.a", "every-a", "london:2 tokyo:2", nil},
		{f.prefix + "-listed-a", "listed-a", "london:2", nil},
		{f.prefix + "-listed-b", "listed-b", "tokyo:2", tieredTopic},
		{"spread.a", "spread-a", "", nil},
	} {
		if code := look(kmsg.MetadataRequestTopic{Topic: &c.name}).ErrorCode; code != kerr.UnknownTopicOrPartition.Code {
			t.Fatalf("before it is made, %s has error %d", c.name, code)
		}
		made, err := admin.CreateTopic(patiently(t), 2, 1, c.configs, c.name)
		must(t, err)
		asked := []kmsg.MetadataRequestTopic{{Topic: &c.name}, {TopicID: made.ID}}[i%2]
		if got := look(asked); got.ErrorCode != 0 || got.TopicID != made.ID || *got.Topic != c.name {
			t.Fatalf("the second weaver describes %s as %+v", c.name, got)
		}
		produceValues(t, second, c.name, "hello")
		if got := readValues(t, first, c.name); !slices.Equal(got, []string{"hello"}) {
			t.Fatalf("%s holds %q", c.name, got)
		}
		if c.on != "" {
			f.awaitOn(c.backend, c.on)
		}
		deleted := &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: made.ID}}}
		resp, err := deleted.RequestWith(patiently(t), other)
		must(t, err)
		must(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))
		f.awaitOn(c.backend, "")
	}
	for i := 0; len(spread) < 2 && i < 40; i++ {
		_, err := admin.CreateTopic(patiently(t), 1, 1, nil, fmt.Sprint("spread.", i))
		must(t, err)
		spread[f.holders(fmt.Sprint("spread-", i))] = true
	}
	if got := slices.Sorted(maps.Keys(spread)); !slices.Equal(got, []string{"london:1", "tokyo:1"}) {
		t.Fatalf("spread put topics on %q", got)
	}
	if _, err := admin.CreateTopic(patiently(t), 1, 1, nil, "fixed.a"); !errors.Is(err, kerr.PolicyViolation) {
		t.Fatalf("a create that allow forbids gave %v", err)
	}
	if listed := output(t, first.Command("catalog", "list")); strings.Contains(listed, "listed") {
		t.Fatalf("deleted topics keep their entries:\n%s", listed)
	}
}

func TestRacingWeaversCreateOneTopic(t *testing.T) {
	t.Parallel()
	f := newTopicFamily(t)
	admins := []*kadm.Client{newAdmin(t, startWeaver(t, policyConfig, f.prefix)), newAdmin(t, startWeaver(t, policyConfig, f.prefix))}
	for round := range 2 {
		for _, c := range []struct {
			name, backend string
			rival         map[string]*string
		}{
			{"plain", "default-plain", nil},
			{"spread.", "spread-", nil},
			{"every.", "every-", nil},
			{f.prefix + "-listed-same", "listed-same", nil},
			{f.prefix + "-listed-apart", "listed-apart", tieredTopic}, // the two choose different clusters
		} {
			name, errs := fmt.Sprint(c.name, round), make([]error, 2)
			var racing sync.WaitGroup
			for i, configs := range []map[string]*string{nil, c.rival} {
				racing.Go(func() { _, errs[i] = admins[i].CreateTopic(patiently(t), 1, 1, configs, name) })
			}
			racing.Wait()
			if !slices.Contains(errs, nil) || !errors.Is(errors.Join(errs...), kerr.TopicAlreadyExists) {
				t.Fatalf("the creates of %s gave %v", name, errs)
			}
			if on := strings.Fields(f.holders(fmt.Sprint(c.backend, round))); len(on) != 1 && c.name != "every." || len(on) == 0 {
				t.Fatalf("%s is on %q", name, on)
			}
		}
	}
}

func TestFirstUseCreatesTopicsByPolicy(t *testing.T) {
	t.Parallel()
	f := newTopicFamily(t)
	w := startWeaver(t, policyConfig, f.prefix)
	producer := newClient(t, w, kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))
	for name, want := range map[string][2]string{
		"tokyo.a":              {"named-a", "tokyo:1"},
		"every.a":              {"every-a", "london:1 tokyo:1"},
		f.prefix + "-listed-a": {"listed-a", "london:1"},
	} {
		must(t, producer.ProduceSync(patiently(t), &kgo.Record{Topic: name, Value: []byte("hello")}).FirstErr())
		f.awaitOn(want[0], want[1])
	}

	// An operator's entry gives an old topic a name, which a new instance reads from the log.
	createTopic(t, tokyo, f.prefix+"-old", 1)
	produceValues(t, tokyo, f.prefix+"-old", "kept")
	output(t, w.Command("catalog", "put", f.prefix+"-listed-old", "tokyo", f.prefix+"-old"))
	w.Restart()
	for name, value := range map[string]string{"-listed-a": "hello", "-listed-old": "kept"} {
		if got := readValues(t, w, f.prefix+name); !slices.Equal(got, []string{value}) {
			t.Fatalf("%s holds %q", name, got)
		}
	}
}
