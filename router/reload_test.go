package router_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

// reweave reloads coreMap with each old text replaced by the new one after it.
func (c core) reweave(oldNew ...string) error {
	return c.Reweave(strings.NewReplacer(oldNew...).Replace(coreMap), c.london, c.tokyo)
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustRefuse(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want a refusal that says %q", err, why)
	}
}

func produceOutcome(conn *testcluster.Conn, topic named) string {
	resp := testcluster.Do[*kmsg.ProduceResponse](conn, 13, coreProduce([]byte("x"), topic))
	return coreErrorName(resp.Topics[0].Partitions[0].ErrorCode)
}

func listedOn(conn *testcluster.Conn) (names []string) {
	for _, topic := range testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata()).Topics {
		names = append(names, *topic.Topic)
	}
	return names
}

// rawConfig is a whole config for a running weaver's listener.
type rawConfig struct {
	base     int
	listener string // more keys for it
}

func (r rawConfig) with(format string, args ...any) func() (*config.Config, error) {
	return func() (*config.Config, error) {
		head := fmt.Sprintf("listeners: [{address: %q, broker_ports: %d, %s}]\n", testport.Addr(r.base), r.base, r.listener)
		return config.Parse("weaver.yaml", []byte(head+fmt.Sprintf(format, args...)))
	}
}

func (r rawConfig) start(t *testing.T, format string, args ...any) *testcluster.Weaver {
	t.Helper()
	cfg, err := r.with(format, args...)()
	mustSucceed(t, err)
	return testcluster.Start(t, cfg)
}

func TestAReloadClosesOnlyTheConnectionsThatLoseSomething(t *testing.T) {
	c := newCore(t)
	audit, other := c.named("audit", c.tokyo, "audit"), c.named("only-tokyo", c.tokyo, "only-tokyo")
	writer, reader, polling, bystander, bootstrap := c.atTokyo(t), c.atTokyo(t), c.atTokyo(t), c.atTokyo(t), c.Dial(t, translate.NoNode)
	produceOutcome(writer, c.payments())
	testcluster.Do[*kmsg.FetchResponse](reader, 16, coreFetch(c.payments()))
	produceOutcome(bystander, other)
	listedOn(bootstrap)

	arrived := make(chan struct{})
	c.tokyo.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.tokyo.DropControl()
		close(arrived)
		return nil, nil, false
	})
	poll := coreFetch(audit)
	poll.MinBytes, poll.MaxWaitMillis = 1, 600_000
	polling.Send(16, poll)
	<-arrived

	mustSucceed(t, c.reweave("allow: [read]", "allow: []", "topic: backend-payments", "topic: backend-payments, allow: [read]"))
	writer.ExpectClosed()
	polling.ExpectClosed()
	if p := testcluster.Do[*kmsg.FetchResponse](reader, 16, coreFetch(c.payments())).Topics[0].Partitions[0]; len(p.RecordBatches) == 0 {
		t.Errorf("the reader got no records, and error %d", p.ErrorCode)
	}
	got := []string{produceOutcome(bystander, other), produceOutcome(reader, c.payments())}
	if want := []string{"none", "TOPIC_AUTHORIZATION_FAILED"}; !slices.Equal(got, want) {
		t.Errorf("the connections that stay got %v, want %v", got, want)
	}
	if slices.Contains(listedOn(bootstrap), "audit") {
		t.Error("audit is still listed")
	}
}

func TestAReloadEndsAJoinOfAGroupThatIsNoLongerAdmitted(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london")
	const view = "views: {all: {users: [anonymous], topics: [{name: a, cluster: london}], groups: [{name: %s, cluster: london}]}}"
	w := testcluster.Weave(t, fmt.Sprintf(view, "billing"), london)
	conn := w.Dial(t, translate.NoNode)
	held := holdJoin(london)
	conn.Send(5, &kmsg.JoinGroupRequest{Group: "billing"})
	defer close(<-held)
	mustSucceed(t, w.Reweave(fmt.Sprintf(view, "other"), london))
	conn.ExpectClosed()
}

// holdJoin keeps the next JoinGroup waiting. It then sends a channel, whose closing lets it go on.
func holdJoin(c *testcluster.Cluster) chan chan struct{} {
	held := make(chan chan struct{}, 1)
	c.ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
		release := make(chan struct{})
		held <- release
		c.DropControl()
		c.SleepControl(func() { <-release })
		return nil, nil, false
	})
	return held
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	produceOutcome(conn, c.payments())
	before := listedOn(conn)
	for _, test := range []struct{ old, new, why string }{
		{"topic: backend-payments", "topic: only-tokyo", `"payments" from tokyo/backend-payments to tokyo/only-tokyo`},
		{"orders, cluster: london", "orders, cluster: tokyo", `"orders" from london/orders to tokyo/orders`},
		{"[london, tokyo], collisions", "[tokyo, london], collisions", `"first-twin" from london/first-twin to tokyo/first-twin`},
		{coreMap, "", "as if half written"},
		{coreMap, "topics:", "topics is empty"},
		{"allow: [read]}", "allow: [re", "weaver.yaml:"},
		{"topics:", "cluster_id: other\ntopics:", "cluster_id has changed, which takes a restart"},
		{"topics:", "snapshot: topology\ntopics:", "snapshot has changed, which takes a restart"},
	} {
		// Each would also hide a topic, which alone is allowed.
		mustRefuse(t, c.reweave(test.old, test.new, "allow: [read]", "allow: []"), test.why)
		if after := listedOn(conn); !slices.Equal(after, before) {
			t.Fatalf("after %q weaver lists %v, want %v", test.why, after, before)
		}
	}
	mustRefuse(t, c.Reweave(coreMap, c.tokyo, c.london), "keep its id")
	if n := len(c.Logged("the config was not reloaded")); n != 9 {
		t.Errorf("%d refusals were logged, want 9", n)
	}
}

func TestAHiddenNameMayBeRepointed(t *testing.T) {
	c := newCore(t)
	mustSucceed(t, c.reweave("topic: backend-payments", "topic: backend-payments, allow: []"))
	mustSucceed(t, c.reweave("topic: backend-payments", "topic: only-tokyo"))
	if got := produceOutcome(c.atTokyo(t), c.named("payments", c.tokyo, "only-tokyo")); got != "none" {
		t.Error(got)
	}
}

func TestATopicIDOutlivesAReloadButNotItsTopic(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	current := func() named {
		return named{"payments", testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("payments")).Topics[0].TopicID}
	}
	old := current()
	mustSucceed(t, c.reweave("topics:", "topics:\n  - {name: more, cluster: london}"))
	if current() != old || produceOutcome(conn, old) != "none" {
		t.Fatal("a reload changed the topic's ID")
	}

	admin, ctx := kadm.NewClient(c.tokyo.Client(t)), testcluster.Context(t)
	_, err := admin.DeleteTopic(ctx, "backend-payments")
	mustSucceed(t, err)
	_, err = admin.CreateTopic(ctx, 1, 1, nil, "backend-payments")
	mustSucceed(t, cmp.Or(err, c.tokyo.MoveTopicPartition("backend-payments", 0, 1)))
	got := []string{produceOutcome(conn, old), produceOutcome(conn, current()), produceOutcome(conn, old)}
	if want := []string{"UNKNOWN_TOPIC_ID", "none", "UNKNOWN_TOPIC_ID"}; !slices.Equal(got, want) {
		t.Errorf("the old, the new and the old ID got %v, want %v", got, want)
	}
}

func TestClustersComeAndGoByReload(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments"))
	w := testcluster.Weave(t, "", london)
	kept, conn := w.Router.Clusters()[0], w.Dial(t, w.Leader(london, "orders", 0))
	orders := named{"orders", w.IDs(london).TopicToVirtual(london.TopicInfo("orders").TopicID)}
	produceOutcome(conn, orders)

	// The new cluster's port is taken at first.
	taken := mustListen(t, testport.Addr(w.Listeners[0].Port+201))
	mustRefuse(t, w.Reweave("", london, tokyo), "free that port")
	if ports := w.Listeners[0].Ports(); len(ports) != 3 || len(listedOn(conn)) != 1 {
		t.Fatalf("a refused reload left the ports %v, or its topics", ports)
	}
	mustSucceed(t, cmp.Or(taken.Close(), w.Reweave("", london, tokyo)))
	mustSucceed(t, w.Client(t).ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "payments"}).FirstErr())

	atTokyo := w.Dial(t, 2)
	listedOn(atTokyo)
	mustSucceed(t, w.Reweave("", london))
	atTokyo.ExpectClosed()
	if ports, names := w.Listeners[0].Ports(), listedOn(conn); len(ports) != 3 || !slices.Equal(names, []string{"orders"}) {
		t.Errorf("without tokyo there are the ports %v and the topics %v", ports, names)
	}
	if w.Router.Clusters()[0] != kept || produceOutcome(conn, orders) != "none" {
		t.Error("london was not kept")
	}
}

func TestAClusterEntryChangesOnlyToTheSameCluster(t *testing.T) {
	t.Parallel()
	seed := kfake.SeedTopics(1, "orders")
	london, stopped := testcluster.New(t, "london", seed), testcluster.New(t, "stopped")
	other, clone := testcluster.New(t, "other", seed), testcluster.New(t, "london", seed)
	stopped.Stop()
	raw := rawConfig{base: testport.Block(t)}
	const entry = "clusters: {london: {id: 1, bootstrap: %q, %s}}"
	w := raw.start(t, entry, london.ListenAddrs()[0], "")
	conn := w.Dial(t, w.Leader(london, "orders", 0))
	orders := named{"orders", w.IDs(london).TopicToVirtual(london.TopicInfo("orders").TopicID)}
	produceOutcome(conn, orders)

	mustRefuse(t, w.Reload(raw.with(entry, other.ListenAddrs()[0], "")), "on another Kafka cluster")
	mustRefuse(t, w.Reload(raw.with(entry, clone.ListenAddrs()[0], "")), "on another Kafka cluster")
	mustRefuse(t, w.Reload(raw.with(entry, stopped.ListenAddrs()[0], "")), "does not answer with its new settings")
	mustRefuse(t, w.Reload(raw.with(entry, london.ListenAddrs()[0], "sasl: {mechanism: PLAIN, username: a, password: b}")), "does not answer with its new settings")
	mustRefuse(t, w.Reload(raw.with("clusters: {london: {id: 1, bootstrap: %q}, again: {id: 2, bootstrap: %q}}", london.ListenAddrs()[0], london.ListenAddrs()[1])),
		"the same Kafka cluster as london")

	mustSucceed(t, w.Reload(raw.with(entry, london.ListenAddrs()[1], "cordoned: true, broker_ids: [2, 1, 0]")))
	if got := produceOutcome(conn, orders); got != "none" {
		t.Error(got)
	}
	if got, want := w.Address(t, 201), testport.Addr(raw.base+100); got != want {
		t.Errorf("broker 2 is at %s, want %s", got, want)
	}
}

func TestUsersAndLimitsAreReloaded(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "red", "blue"))
	raw := rawConfig{base: testport.Block(t), listener: "sasl: [PLAIN]"}
	file := fmt.Sprintf("clusters: {london: {id: 1, bootstrap: %q}}", london.ListenAddrs()[0]) + `
users: {ann: {password: secret}, %s: {password: secret}}
views:
  red: {users: [%s], topics: [{name: paint, cluster: london, topic: red}]}
  blue: {users: [%s], topics: [{name: paint, cluster: london, topic: blue}]}
limits: {request_bytes: %s}`
	w := raw.start(t, file, "bob", "ann", `"b*"`, "1MiB")
	logIn := func(user string) *testcluster.Conn {
		conn := w.Dial(t, translate.NoNode)
		testcluster.Do[*kmsg.SASLHandshakeResponse](conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
		testcluster.Do[*kmsg.SASLAuthenticateResponse](conn, 2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00secret")})
		listedOn(conn)
		return conn
	}
	ann, bob := logIn("ann"), logIn("bob")

	mustRefuse(t, w.Reload(raw.with(file, "bob", `"b*"`, "ann", "1MiB")), `view red to blue would point "paint" from london/red to london/blue`)
	mustSucceed(t, w.Reload(raw.with(file, "bea", "ann", `"b*"`, "1KiB")))
	bob.ExpectClosed()
	listedOn(ann)
	bea := w.Client(t, kgo.SASL(plain.Auth{User: "bea", Pass: "secret"}.AsMechanism()))
	mustSucceed(t, bea.ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "paint"}).FirstErr())
	ann.Send(12, coreMetadata(strings.Repeat("x", 2000)))
	ann.ExpectClosed()
}

func TestNewCredentialsCloseOnlyTheConnectionsThatRelayWithTheOld(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "weaver", "secret"), kfake.Superuser("PLAIN", "old", "secret"), kfake.Superuser("PLAIN", "new", "secret"))
	raw := rawConfig{base: testport.Block(t)}
	const file = `clusters: {london: {id: 1, bootstrap: %q, sasl: {mechanism: PLAIN, username: weaver, password: secret}}}
views:
  all:
    users: [anonymous]
    topics: [{name: orders, cluster: london}]
    credentials: {london: {mechanism: PLAIN, username: %s, password: secret}}`
	w := raw.start(t, file, london.ListenAddrs()[0], "old")
	orders := named{"orders", w.IDs(london).TopicToVirtual(london.TopicInfo("orders").TopicID)}
	relaying, asking := w.Dial(t, 1), w.Dial(t, 1)
	listedOn(asking)
	for range 2 {
		if got := produceOutcome(relaying, orders); got != "none" {
			t.Fatal(got)
		}
		mustSucceed(t, w.Reload(raw.with(file, london.ListenAddrs()[0], "old")))
	}
	mustRefuse(t, w.Reload(raw.with(file, london.ListenAddrs()[0], "mistyped")), "view all cannot reach cluster london with its new credentials")
	mustSucceed(t, w.Reload(raw.with(file, london.ListenAddrs()[0], "new")))
	relaying.ExpectClosed()
	if got := produceOutcome(asking, orders); got != "none" {
		t.Error(got)
	}
}

func TestTheCatalogueIsKeptThroughAReload(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.NumBrokers(1)), testcluster.New(t, "tokyo", kfake.NumBrokers(1), kfake.SeedTopics(1, "archive"))
	const file = "catalog: {cluster: london}\ntopics: [%s{name: '*', catalog: true, cluster: [london, tokyo]}]"
	w := testcluster.Weave(t, fmt.Sprintf(file, ""), london, tokyo)
	client := w.Client(t)
	_, err := kadm.NewClient(client).CreateTopic(testcluster.Context(t), 1, 1, nil, "orders")
	mustSucceed(t, err)

	mustRefuse(t, w.Reweave(fmt.Sprintf(file, "{name: orders, cluster: tokyo, topic: archive}, "), london, tokyo), `"orders" from london/orders to tokyo/archive`)
	mustSucceed(t, w.Reweave(fmt.Sprintf(file, "{name: more, cluster: tokyo}, "), london, tokyo))
	_, err = kadm.NewClient(client).CreateTopic(testcluster.Context(t), 1, 1, nil, "later")
	mustSucceed(t, err)
	mustProduce(t, client, "orders")
	mustProduce(t, client, "later")
}

func TestAHomeInUseDoesNotMove(t *testing.T) {
	c := newCore(t)
	ctx := testcluster.Context(t)
	member := c.Client(t, kgo.ConsumerGroup("billing-1"), kgo.ConsumeTopics("orders"))
	mustSucceed(t, member.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr())
	mustSucceed(t, member.PollFetches(ctx).Err())
	producer := c.Client(t, kgo.TransactionalID("billing-1"))
	mustSucceed(t, producer.BeginTransaction())
	mustSucceed(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr())

	homes := func(rules string) error { return c.reweave("topics:", rules+"\ntopics:") }
	const groups, transactions = `groups: [{name: "billing-*", cluster: tokyo}]`, `transactions: [{name: "*-1", cluster: tokyo}]`
	mustRefuse(t, homes(groups), `group "billing-1" from london while it has members`)
	mustRefuse(t, homes(`groups: [{name: "billing-*", cluster: london, group: "new-*"}]`), "while it has members")
	mustRefuse(t, homes(transactions), `transaction "billing-1" from london while it is open`)
	mustSucceed(t, homes(`groups: [{name: idle, cluster: tokyo}]`))

	member.Close()
	mustSucceed(t, producer.EndTransaction(ctx, kgo.TryCommit))
	mustSucceed(t, homes(groups+"\n"+transactions))

	c.tokyo.Stop()
	mustRefuse(t, homes(groups), "transactions would leave cluster tokyo, which cannot say whether they are in use")
}
