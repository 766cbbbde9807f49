package testwall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

// Plant gives a topic that exists something of everything that a sweep could
// read or change: records, a config, an ACL and a group's offset. The client
// talks to the cluster directly. Plant returns the secrets that it left there.
func Plant(ctx context.Context, t testing.TB, direct *kgo.Client, topic, group string) []string {
	t.Helper()
	const content, retention = "planted by testwall", "987654321"
	admin := kadm.NewClient(direct)
	check(t, direct.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte(content)}, &kgo.Record{Topic: topic, Value: []byte(content)}).FirstErr())

	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new(retention)}}, topic)
	check(t, err)
	check(t, altered[0].Err)

	acls, err := admin.CreateACLs(ctx, kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Allow(Principal).AllowHosts("*").Operations(kadm.OpRead))
	check(t, err)
	check(t, acls[0].Err)

	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: 2, LeaderEpoch: -1, Metadata: content})
	check(t, admin.CommitAllOffsets(ctx, group, offsets))
	testcluster.Eventually(t, "the broker shows what was planted", func() bool {
		state := State(ctx, t, direct, topic, group)
		return strings.Contains(state, retention) && strings.Contains(state, Principal) && strings.Contains(state, content)
	})
	return []string{content, retention}
}

// State describes, from the cluster itself, all that a sweep could change of a topic.
func State(ctx context.Context, t testing.TB, direct *kgo.Client, topic, group string) string {
	t.Helper()
	admin := kadm.NewClient(direct)
	var facts []string
	note := func(fact ...any) { facts = append(facts, fmt.Sprintln(fact...)) }

	details, err := admin.ListTopics(ctx, topic)
	check(t, err)
	check(t, details.Error())
	for _, p := range details[topic].Partitions {
		note("partition", details[topic].ID, p.Partition, "leader", p.Leader, "replicas", p.Replicas)
	}
	for end, list := range map[string]func(context.Context, ...string) (kadm.ListedOffsets, error){"start": admin.ListStartOffsets, "end": admin.ListEndOffsets} {
		listed, err := list(ctx, topic)
		check(t, err)
		listed.Each(func(o kadm.ListedOffset) { note(end, o.Partition, o.Offset, o.Err) })
	}
	configs, err := admin.DescribeTopicConfigs(ctx, topic)
	check(t, err)
	for _, c := range configs[0].Configs {
		note("config", c.Key, c.MaybeValue())
	}
	acls, err := admin.DescribeACLs(ctx, kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternMatch).Allow(Principal).AllowHosts().Operations(kadm.OpAny))
	check(t, err)
	for _, acl := range acls[0].Described {
		note("acl", acl)
	}
	committed, err := admin.FetchOffsets(ctx, group)
	check(t, err)
	note("committed", committed[topic])

	slices.Sort(facts)
	return strings.Join(facts, "")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
