//go:build interop

package interop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// resumeTimeout is how long a rebalance during an outage may stop the healthy cluster's partitions.
const resumeTimeout = 15 * time.Second

// outageScenario is a rebalance of several groups while osaka is unreachable. tokyo coordinates them.
type outageScenario struct {
	// spanning groups read a topic on each cluster. osakaOnly groups have no healthy topic.
	spanning, osakaOnly map[string]crewKind
	frozen              bool // osaka stops responding, instead of being killed
}

// newOutageScenario has every client, with its default retry behaviour.
func newOutageScenario() outageScenario {
	// A killed instance can lose the response to a first join, and the group then waits for that member's session.
	const sessionTimeout = 15 * time.Second
	sessionSetting := fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds())
	const commitSetting = "auto.commit.interval.ms=1000"
	commitOption := kgo.AutoCommitInterval(time.Second)
	javaClassic := func(assignor string) crewKind {
		return javaCrew("group.protocol=classic", sessionSetting, commitSetting, "heartbeat.interval.ms=300", "partition.assignment.strategy=org.apache.kafka.clients.consumer."+assignor)
	}
	// The default revoke callback commits, and franzCrew replaces it.
	franzClassic := func(balancer kgo.GroupBalancer) crewKind {
		return withCommitOnRevoke(franzCrew(commitOption, kgo.SessionTimeout(sessionTimeout), kgo.Balancers(balancer)))
	}
	spanning := map[string]crewKind{
		"java-eager":           javaClassic("RangeAssignor"),
		"java-cooperative":     javaClassic("CooperativeStickyAssignor"),
		"java-kip848":          javaKIP848(commitSetting),
		"franz-go-eager":       franzClassic(kgo.RoundRobinBalancer()),
		"franz-go-cooperative": franzClassic(kgo.CooperativeStickyBalancer()),
		"franz-go-kip848":      withCommitOnRevoke(franzKIP848(commitOption)),
		"kcat-eager":           kcatCrew(sessionSetting, commitSetting, "partition.assignment.strategy=range"),
		"kcat-cooperative":     kcatCrew(sessionSetting, commitSetting, "partition.assignment.strategy=cooperative-sticky"),
		"sarama-eager":         saramaCrew(sarama.NewBalanceStrategyRange),
		"sarama-cooperative":   saramaCrew(sarama.NewBalanceStrategyCooperativeSticky),
	}
	osakaOnly := map[string]crewKind{}
	for _, name := range []string{"java-cooperative", "franz-go-cooperative", "franz-go-kip848", "kcat-eager", "kcat-cooperative", "sarama-eager"} {
		osakaOnly["osaka-only-"+name] = spanning[name]
	}
	return outageScenario{spanning: spanning, osakaOnly: osakaOnly}
}

func withCommitOnRevoke(kind crewKind) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		members := kind(t, at, group, topics).(*franzMembers)
		members.commitOnRevoke = true
		return members
	}
}

// It asserts a duration, so it does not run in parallel with other tests.
func TestRebalanceDuringOutageResumesHealthyPartitions(t *testing.T) {
	checkRebalanceDuringOutage(t, newOutageScenario())
}

// checkRebalanceDuringOutage relies on replay to fail if a partition has two readers or a record is skipped.
func checkRebalanceDuringOutage(t *testing.T, scenario outageScenario) {
	osaka := startCluster(t, kafkarig.Options{Name: "osaka", ID: 3})
	orders := unique("orders")
	topics := []busyTopic{newBusyTopic(t, tokyo, orders, orders), newBusyTopic(t, osaka, "payments", "payments-v2")}
	instances := startBalanced(t, `
snapshot: topology
topics:
  - {name: %s, cluster: tokyo}
  - {name: payments, cluster: osaka, topic: payments-v2}
%s`, orders, kafkarig.ClustersYAML(tokyo, osaka))

	startGroups := func(kinds map[string]crewKind, topics []busyTopic) (groups []*watchedGroup) {
		for name, kind := range kinds {
			group := newWatchedGroup(t, instances, name, kind, topics)
			group.Start("a")
			groups = append(groups, group)
		}
		return groups
	}
	spanning := startGroups(scenario.spanning, topics)
	all := slices.Concat(spanning, startGroups(scenario.osakaOnly, topics[1:]))
	awaitCommits(t, topics[:1], spanning)
	awaitCommits(t, topics[1:], all)

	if scenario.frozen {
		must(t, osaka.Freeze())
	} else {
		must(t, osaka.Kill())
	}
	outageStart := time.Now()
	for _, group := range all {
		group.Start("b")
	}
	for id, elapsed := range measureResumption(t, spanning, topics[0], outageStart) {
		t.Logf("%s resumed after %v", id, elapsed.Round(100*time.Millisecond))
		if elapsed > resumeTimeout {
			t.Errorf("%s resumed tokyo's partitions after %v, expected at most %v", id, elapsed, resumeTimeout)
		}
	}
	awaitCommits(t, topics[:1], spanning)

	// The instances that resume osaka's partitions are not those that suspended them.
	for _, instance := range instances.Weavers {
		instance.Restart()
	}
	awaitCommits(t, topics[:1], spanning)
	if scenario.frozen {
		must(t, osaka.Thaw())
	} else {
		must(t, osaka.Start(patiently(t)))
	}
	for _, group := range all {
		group.awaitEvenShares([]string{"a", "b"})
	}
	awaitCommits(t, topics[1:], all)
	for _, group := range all {
		group.checkAllRead()
		group.checkNoPositionReset()
	}
}

// measureResumption returns, by group ID, the time from start until members a
// and b shared topic evenly, and each partition had been read since.
func measureResumption(t *testing.T, groups []*watchedGroup, topic busyTopic, start time.Time) map[string]time.Duration {
	t.Helper()
	elapsed := map[string]time.Duration{}
	readWhenBalanced := map[string]map[string]int64{}
	eventually(t, func() error {
		var pending []string
		for _, group := range groups {
			if _, done := elapsed[group.id]; done {
				continue
			}
			state := group.replay()
			partitionCounts, advancedCount := map[string]int{}, 0
			for index := range busyPartitions {
				partition := fmt.Sprintf("%s:%d", topic.name, index)
				partitionCounts[state.owners[partition]]++
				if baseline := readWhenBalanced[group.id]; baseline != nil && state.read[partition] > baseline[partition] {
					advancedCount++
				}
			}
			isBalanced := maps.Equal(partitionCounts, map[string]int{"a": busyPartitions / 2, "b": busyPartitions / 2})
			if isBalanced && advancedCount == busyPartitions {
				elapsed[group.id] = time.Since(start)
				continue
			}
			if isBalanced && readWhenBalanced[group.id] == nil {
				readWhenBalanced[group.id] = state.read
			}
			pending = append(pending, fmt.Sprint(group.id, " ", state.owners))
		}
		if len(pending) > 0 {
			return fmt.Errorf("these groups have not resumed %s:\n%s", topic.name, strings.Join(pending, "\n"))
		}
		return nil
	})
	return elapsed
}

// checkNoPositionReset fails if offset 0 of a partition was read twice. The
// members reset to the earliest offset, and had committed later ones.
func (g *watchedGroup) checkNoPositionReset() {
	g.t.Helper()
	seen := map[string]bool{}
	for _, event := range g.Events() {
		if words := strings.Fields(event); words[1] == "read" && words[3] == "0" {
			if seen[words[2]] {
				g.t.Errorf("%s: %s, so its committed position was reset", g.id, event)
			}
			seen[words[2]] = true
		}
	}
}
