//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// weaveTenRecordsEach shows a topic of london as orders and one of tokyo as
// payments. Each has one partition, which holds its name and 0 to 9.
func weaveTenRecordsEach(t *testing.T) (w *weaver, orders, payments string) {
	create := func(c *kafkarig.Cluster, name string) string {
		topic := unique(name + "-v2")
		createTopic(t, c, topic, 1)
		var values []string
		for i := range 10 {
			values = append(values, fmt.Sprint(name, i))
		}
		produceValues(t, c, topic, values...)
		return topic
	}
	orders, payments = create(london, "orders"), create(tokyo, "payments")
	return startWeaver(t, `
topics:
  - {name: orders, cluster: london, topic: %s}
  - {name: payments, cluster: tokyo, topic: %s}`, orders, payments), orders, payments
}

func TestClassicOffsetsCarryOverAndAreFenced(t *testing.T) {
	t.Parallel()
	w, orders, payments := weaveTenRecordsEach(t)
	prefix := unique("checks")
	checks := startProgram(t, javaCommand(t, "ClassicGroupChecks", w.Bootstrap(), london.Bootstrap(), tokyo.Bootstrap(), orders, payments, prefix))
	for _, check := range []string{"carry over", "zombies", "admin", "splits"} {
		checks.AwaitLine("ok " + check)
	}
	mustContain(t, strings.ReplaceAll(w.Log(), `\"`, `"`), fmt.Sprintf(`add {name: "%s-split", cluster: tokyo}`, prefix))
}

func TestConsumerToolsWorkOnAClassicGroup(t *testing.T) {
	t.Parallel()
	w, _, payments := weaveTenRecordsEach(t)
	group := unique("tools")
	groups := func(args ...string) string { return runTool(t, w, "kafka-consumer-groups", args...) }

	read := runTool(t, w, "kafka-console-consumer", "--include", "orders|payments", "--group", group, "--from-beginning", "--max-messages", "20")
	mustContain(t, read, "orders0", "orders9", "payments0", "payments9")
	if listed := strings.Fields(groups("--list")); len(slices.DeleteFunc(listed, func(id string) bool { return id != group })) != 1 {
		t.Errorf("%s is not listed exactly once", group)
	}

	groups("--reset-offsets", "--group", group, "--all-topics", "--shift-by", "-4", "--execute")
	described := groups("--describe", "--group", group)
	for _, topic := range []string{"orders", "payments"} {
		if !regexp.MustCompile(group + ` +` + topic + ` +0 +6 +10 +4 `).MatchString(described) {
			t.Errorf("want %s at offset 6 of 10, with a lag of 4:\n%s", topic, described)
		}
	}

	report := runTool(t, w, "kafka-consumer-perf-test", "--include", "orders|payments", "--group", group, "--num-records", "8", "--timeout", "60000")
	if !regexp.MustCompile(`(?m)^([^,]+, ){4}8, `).MatchString(report) {
		t.Errorf("want the 8 records that the reset left unread:\n%s", report)
	}

	direct := newAdmin(t, tokyo)
	if got := committedOffset(t, direct, group, payments); got < 6 {
		t.Errorf("tokyo holds offset %d, want 6 or more", got)
	}
	mustContain(t, groups("--delete", "--group", group), "was successful")
	if got := committedOffset(t, direct, group, payments); got != -1 {
		t.Errorf("tokyo still holds offset %d", got)
	}
}

// committedOffset returns a group's offset for partition 0 of a topic, or -1.
func committedOffset(t *testing.T, admin *kadm.Client, group, topic string) int64 {
	t.Helper()
	offsets, err := admin.FetchOffsets(patiently(t), group)
	must(t, err)
	if offset, ok := offsets.Lookup(topic, 0); ok {
		return offset.At
	}
	return -1
}

// The members would jump to the end if they were ever told that there is no
// offset, and the harness fails on a skipped record.
func TestClassicGroupsKeepTheirPlaceThroughAnOutage(t *testing.T) {
	t.Parallel()
	w, osaka, topics := weaveWithOsaka(t, "snapshot: topology\n"+`groups: [{name: "osaka-*", cluster: osaka}]`)
	orders := topics[0].name

	var start kadm.Offsets
	for partition := range int32(busyPartitions) {
		start.AddOffset(orders, partition, 0, -1)
		start.AddOffset("payments", partition, 0, -1)
	}
	watch := func(name string, kind crewKind) *watchedGroup {
		g := newWatchedGroup(t, w, name, kind, topics)
		eventually(t, func() error { return newAdmin(t, w).CommitAllOffsets(t.Context(), g.id, start) })
		return g
	}
	java := javaCrew("auto.offset.reset=latest", "heartbeat.interval.ms=300")
	homedOnLondon := func() []*watchedGroup {
		return []*watchedGroup{
			watch("java", java),
			watch("franz-go", franzCrew(kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))),
			watch("kcat", kcatCrew("auto.offset.reset=latest")),
		}
	}
	running, late := homedOnLondon(), homedOnLondon()
	groups := append(slices.Clip(running), watch("osaka-java", java))
	for _, g := range groups {
		g.Start("a")
	}
	awaitCommits(t, topics, groups)

	must(t, osaka.Kill())
	w.Restart()
	awaitCommits(t, topics[:1], running)

	// Running members rebalance, and new groups start on london's topic, while osaka is down.
	for _, g := range groups {
		g.Start("b")
	}
	for _, g := range late {
		g.Start("a")
	}
	admin := newAdmin(t, london)
	for _, g := range late {
		eventually(t, func() error {
			described, err := admin.DescribeGroups(t.Context(), g.id)
			d := described[g.id]
			if assigned := d.AssignedPartitions().Topics(); err == nil && !slices.Equal(assigned, []string{orders}) {
				err = fmt.Errorf("%s is %s and has assigned %v, expected only %s", g.id, d.State, assigned, orders)
			}
			return err
		})
	}

	awaitCommits(t, topics[:1], late)

	groups = append(groups, late...)
	must(t, osaka.Start(patiently(t)))
	for _, g := range groups {
		g.checkAllRead()
	}
	awaitCommits(t, topics, groups)
}
