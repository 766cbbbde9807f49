package router_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

// The test of the same on real Kafka sees the effects; this one sees the requests.
func TestNoRequestOfOneTenantNamesAnothersThings(t *testing.T) {
	t.Parallel()
	c := securedCluster(t, kfake.SeedTopics(1, "acme.orders", "zenith.orders"))
	const view = `
  %[1]s:
    users: %[2]s
    topics: [{name: orders, cluster: london, topic: %[1]s.orders}]
    groups: [{name: readers, cluster: london, group: %[1]s.readers}, {name: "joined-*", cluster: london, group: "%[1]s.joined-*"}]
    transactions: [{name: billing, cluster: london, transaction: %[1]s.billing}]`
	w := securedSetup{listener: "sasl: PLAIN", rest: aliceAndBob + "views:" + fmt.Sprintf(view, "acme", "alice") + fmt.Sprintf(view, "zenith", "bob")}.start(t, c)
	as := func(user, password string, node translate.NodeID) func() *testcluster.Conn {
		return func() *testcluster.Conn {
			conn := w.Dial(t, node)
			saslLogIn(t, conn, byPLAIN(user, password))
			return conn
		}
	}
	backendID := c.TopicInfo("acme.orders").TopicID
	id := w.IDs(c).TopicToVirtual(backendID)
	secrets := append(testwall.Plant(testcluster.Context(t), t, c.Client(t), "acme.orders", "acme.readers"), "acme.orders", "acme.readers", "acme.billing", string(id[:]), string(backendID[:]))
	expectOrdersListed(t, as("alice", "s3cret-a", 1)()) // so that weaver has the topic in its cache

	own := 0
	stop := overhear(c, func(req kmsg.Request, encoded []byte) {
		if bytes.Contains(encoded, []byte("acme.")) || bytes.Contains(encoded, backendID[:]) {
			t.Errorf("%s v%d names the other tenant: %+v", kmsg.NameForKey(req.Key()), req.GetVersion(), req)
		} else if bytes.Contains(encoded, []byte("zenith.")) {
			own++
		}
	})
	for i, aim := range []testwall.Aim{
		{Group: "readers", Transaction: "billing"},
		{TopicID: id, Group: "readers", Transaction: "billing"},
		{TopicID: backendID, Group: "readers", Transaction: "billing"},
		{Topic: "acme.orders", Group: "readers", Transaction: "billing"},
		{Topic: "orders", Group: "acme.readers", Transaction: "acme.billing"},
		{Topic: "orders", Group: "readers", Transaction: "billing"},
	} {
		if aim.Secrets = secrets; aim.Group == "readers" {
			aim.OwnGroups = fmt.Sprint("joined-", i) // each join of a classic group waits out the one before
		}
		testwall.Sweep(t, as("bob", "s3cret-b", 1), aim)
	}
	stop()
	if own == 0 {
		t.Error("no request reached the tenant's own things")
	}
}
