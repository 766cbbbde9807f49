package router_test

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestRevokedConnectionThatAlsoWritesLosesItsLongPoll(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	produceOutcome(conn, c.payments())
	arrived := make(chan struct{})
	c.tokyo.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.tokyo.DropControl()
		close(arrived)
		return nil, nil, false
	})
	poll := coreFetch(c.named("audit", c.tokyo, "audit"))
	poll.MinBytes, poll.MaxWaitMillis = 1, 600_000
	sent := conn.Send(16, poll)
	<-arrived

	mustSucceed(t, c.reweave("allow: [read]", "allow: []"))
	if _, err := conn.TryReceive(sent); err == nil || os.IsTimeout(err) {
		t.Errorf("the long poll got %v, expected a closed connection within %v", err, testcluster.Patience)
	}
}
