//go:build interop

package interop

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestClassicMembersComeAndGo(t *testing.T) {
	t.Parallel()
	// A kill can lose the answer to a first join, and the group then waits this long for that member.
	const session = 15 * time.Second
	sessionMs := fmt.Sprint("session.timeout.ms=", session.Milliseconds())
	java := func(assignor string) crewKind {
		return javaCrew("group.protocol=classic", sessionMs, "heartbeat.interval.ms=300", "partition.assignment.strategy=org.apache.kafka.clients.consumer."+assignor)
	}
	checkMembersComeAndGo(t, map[string]crewKind{
		"java-eager":           java("RangeAssignor"),
		"java-cooperative":     java("CooperativeStickyAssignor"),
		"franz-go-eager":       franzCrew(kgo.SessionTimeout(session), kgo.Balancers(kgo.RoundRobinBalancer())),
		"franz-go-cooperative": franzCrew(kgo.SessionTimeout(session), kgo.Balancers(kgo.CooperativeStickyBalancer())),
		"kcat-eager":           kcatCrew(sessionMs, "partition.assignment.strategy=range"),
		"kcat-cooperative":     kcatCrew(sessionMs, "partition.assignment.strategy=cooperative-sticky"),
	})
}

func TestRunningGroupMovesBehindWeaverAndBack(t *testing.T) {
	t.Parallel()
	name := unique("orders")
	topics := []busyTopic{newBusyTopic(t, tokyo, name, name)}
	w := startWeaver(t, `
topics: [{name: %s, cluster: tokyo}]
groups: [{name: "moving-*", cluster: tokyo}]`, name)

	g := newWatchedGroup(t, tokyo, "moving", franzCrew(), topics)
	g.Start("0")
	// Each member overlaps with the one that it replaces.
	for i, at := range []endpoint{w, w, tokyo} {
		old, next := strconv.Itoa(i), strconv.Itoa(i+1)
		g.crew.(*franzMembers).at = at
		g.Start(next)
		g.awaitEvenShares([]string{old, next})
		awaitCommits(t, topics, []*watchedGroup{g})
		g.Stop(old)
	}
	g.checkAllRead()
}
