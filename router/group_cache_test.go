package router_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestReloadKeepsMemberState(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a")
	a.regex = new("orders|payments|only-tokyo")
	a.settle("only-tokyo:3 orders:3 payments:3")
	descriptions := watchGroupRequests(c.tokyo, kmsg.ConsumerGroupDescribe)

	mustSucceed(t, c.Reweave(strings.Replace(coreMap, "allow: [read]", "allow: [read, write]", 1), c.london, c.tokyo))
	a.expect(a.delta(), nil)
	if count := len(descriptions()); count > 0 {
		t.Errorf("the member's state was rebuilt with %d descriptions", count)
	}

	// A reload that does change its topics applies at the next heartbeat.
	mustSucceed(t, c.Reweave(strings.Replace(coreMap, "topics:\n", "topics:\n  - {name: only-tokyo, allow: []}\n", 1), c.london, c.tokyo))
	heartbeats := watchGroupRequests(c.tokyo, kmsg.ConsumerGroupHeartbeat)
	a.expect(a.delta(), nil)
	expectTopics(t, heartbeats()[0].(*kmsg.ConsumerGroupHeartbeatRequest).SubscribedTopicNames, "backend-payments")
}

func TestOversizedMemberStateIsNotCached(t *testing.T) {
	c := newCore(t)
	a := c.beater(t, "a", "orders")
	a.settle("orders:3")
	a.expect(a.delta(), nil)

	// Each duplicate costs 22 bytes in the cache, which exceeds 4 MiB.
	for range 200_000 {
		a.names = append(a.names, "orders")
	}
	a.expect(a.full(), nil)
	a.expect(a.delta(), kerr.NotCoordinator)
	a.settle("orders:3")
}

func TestOversizedRegexIsRejected(t *testing.T) {
	c := newCore(t)
	for _, regex := range []string{strings.Repeat("a", 64<<10+1), strings.Repeat("[ab]{1000}", 200)} {
		a := c.beater(t, "a")
		a.regex = &regex
		a.expect(a.full(), kerr.InvalidRegularExpression)
	}
}
