//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func javaKIP848(settings ...string) crewKind {
	return javaCrew(append(settings, "group.protocol=consumer")...)
}

func franzKIP848(opts ...kgo.Opt) crewKind {
	return franzCrew(append(opts, kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer()))...)
}

func TestKIP848MembersComeAndGo(t *testing.T) {
	t.Parallel()
	checkMembersComeAndGo(t, map[string]crewKind{"java": javaKIP848(), "franz-go": franzKIP848()})
}

// The members would jump to the end if they were ever told that there is no
// offset, and the harness fails on a skipped record.
func TestKIP848GroupsRunWithoutTheirHome(t *testing.T) {
	t.Parallel()
	checkRunningWithoutHome(t, map[string]crewKind{
		"java": javaKIP848("auto.offset.reset=latest"),
		// It retries a commit that partly failed, and holds newer ones back meanwhile.
		"franz-go": franzKIP848(kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.RetryTimeout(2*time.Second)),
	})
}

func checkRunningWithoutHome(t *testing.T, kinds map[string]crewKind) {
	w, osaka, topics := weaveWithOsaka(t, `groups: [{name: "*", cluster: osaka}]`)

	start := func(prefix string, read []busyTopic) (groups []*watchedGroup) {
		for name, kind := range kinds {
			g := newWatchedGroup(t, w, prefix+name, kind, read)
			for _, topic := range read {
				createEmptyKIP848Group(t, topic, g.id)
				var zero kadm.Offsets
				for partition := range int32(busyPartitions) {
					zero.AddOffset(topic.backend, partition, 0, -1)
				}
				eventually(t, func() error { return topic.direct.CommitAllOffsets(t.Context(), g.id, zero) })
			}
			g.Start("a")
			groups = append(groups, g)
		}
		return groups
	}
	old := start("old-", topics)
	awaitCommits(t, topics, old)

	must(t, osaka.Kill())
	awaitCommits(t, topics[:1], old)
	w.Restart() // and so forgets all that it knew of osaka
	awaitCommits(t, topics[:1], old)
	young := start("young-", topics[:1])
	for _, g := range young {
		g.Start("b")
		g.awaitEvenShares([]string{"a", "b"})
	}
	awaitCommits(t, topics[:1], young)

	must(t, osaka.Start(patiently(t)))
	awaitCommits(t, topics, old)
	for _, g := range old {
		g.checkAllRead()
		for _, event := range g.Events() {
			if strings.Contains(event, " released ") && strings.Contains(event, topics[0].name) {
				t.Errorf("%s: the outage revoked partitions of the healthy cluster: %s", g.id, event)
			}
		}
	}
}

// createEmptyKIP848Group joins and leaves on the topic's cluster. Offsets alone
// would make a classic group, which cannot change protocol without its coordinator cluster.
func createEmptyKIP848Group(t *testing.T, topic busyTopic, group string) {
	t.Helper()
	for _, epoch := range []int32{0, -1} {
		heartbeat := &kmsg.ConsumerGroupHeartbeatRequest{
			Group: group, MemberID: "setup", MemberEpoch: epoch, RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{topic.backend}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
		eventually(t, func() error {
			resp, err := heartbeat.RequestWith(t.Context(), topic.producer)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
	}
}
