//go:build interop

package interop

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/internal/testwall"
)

// tenant has the topic orders, the group readers and the transactional ID
// billing, all on tokyo under its own prefix.
type tenant struct {
	t      *testing.T
	w      *weaver
	prefix string // also its user's name

	producer, consumer *kgo.Client
}

func (n *tenant) view() string {
	return fmt.Sprintf(`
  %[1]s:
    users: %[1]s
    topics: [{name: "*", cluster: [tokyo, london], topic: "%[1]s.*"}]
    groups: [{name: "*", cluster: tokyo, group: "%[1]s.*"}]
    transactions: [{name: "*", cluster: tokyo, transaction: "%[1]s.*"}]`, n.prefix)
}

func (n *tenant) login() kgo.Opt {
	return kgo.SASL(plain.Auth{User: n.prefix, Pass: "s3cret"}.AsMechanism())
}

// dial logs in to tokyo's broker.
func (n *tenant) dial() *testcluster.Conn {
	socket, err := net.Dial("tcp", testport.Addr(n.w.Port+100*tokyo.ID))
	must(n.t, err)
	conn := testcluster.NewConn(n.t, socket)
	testcluster.Do[*kmsg.SASLHandshakeResponse](conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	login := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + n.prefix + "\x00s3cret")}
	must(n.t, kerr.ErrorForCode(testcluster.Do[*kmsg.SASLAuthenticateResponse](conn, 2, login).ErrorCode))
	return conn
}

func (n *tenant) start() {
	createTopic(n.t, tokyo, n.prefix+".orders", 1)
	n.producer = newClient(n.t, n.w, n.login(), kgo.DefaultProduceTopic("orders"), kgo.TransactionalID("billing"), kgo.TransactionTimeout(5*time.Minute))
	n.consumer = newClient(n.t, n.w, n.login(), kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("readers"), kgo.ClientID(n.prefix+"-reader"),
		kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func (n *tenant) beginTransaction() {
	must(n.t, n.producer.BeginTransaction())
	must(n.t, n.producer.ProduceSync(patiently(n.t), kgo.StringRecord("written by "+n.prefix)).FirstErr())
}

// commitAndRead ends the transaction, and expects its record alone in the group.
func (n *tenant) commitAndRead() {
	must(n.t, n.producer.EndTransaction(patiently(n.t), kgo.TryCommit))
	fetches := n.consumer.PollFetches(patiently(n.t))
	must(n.t, fetches.Err())
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "written by "+n.prefix {
		n.t.Fatalf("%s read %d records, the first being %q", n.prefix, len(records), records[0].Value)
	}
	must(n.t, n.consumer.CommitUncommittedOffsets(patiently(n.t)))
}

// state describes the tenant's topic, group and transaction, from the cluster itself.
func (n *tenant) state() string {
	ctx, direct, group, transaction := patiently(n.t), newClient(n.t, tokyo), n.prefix+".readers", n.prefix+".billing"
	groups, err := kadm.NewClient(direct).DescribeGroups(ctx, group)
	must(n.t, err)
	transactions, err := kadm.NewClient(direct).DescribeTransactions(ctx, transaction)
	must(n.t, err)
	members, open := groups[group].Members, transactions[transaction]
	if len(members) != 1 || open.State != "Ongoing" {
		n.t.Fatalf("want one member and an open transaction, got %+v and %+v", members, open)
	}
	return fmt.Sprint(testwall.State(ctx, n.t, direct, n.prefix+".orders", group), groups[group].State, members[0].MemberID, open)
}

func sessionFetch(session, epoch int32, topics ...string) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.SessionID, req.SessionEpoch = session, epoch
	for _, topic := range topics {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.PartitionMaxBytes = 1 << 20
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}})
	}
	return req
}

func TestTenantsWithTheSameNamesNeverTouch(t *testing.T) {
	w := newWeaver(t)
	acme, zenith := &tenant{t: t, w: w, prefix: unique("acme")}, &tenant{t: t, w: w, prefix: unique("zenith")}
	w.WriteConfig("listeners: [{address: %q, broker_ports: %d, sasl: PLAIN}]\nusers: {%s: {password: s3cret}, %s: {password: s3cret}}\nviews:%s%s",
		w.Bootstrap(), w.Port, acme.prefix, zenith.prefix, acme.view(), zenith.view())
	w.Start()
	t.Cleanup(func() { // the sweep creates a topic
		_, _ = newAdmin(t, tokyo).DeleteTopic(context.Background(), zenith.prefix+"."+acme.prefix+".orders")
	})

	// On one cluster with no weaver, each step would fence the other tenant, or take its partition.
	for _, step := range []func(*tenant){(*tenant).start, (*tenant).beginTransaction, (*tenant).commitAndRead} {
		step(acme)
		step(zenith)
	}
	zenith.consumer.Close()

	acme.beginTransaction()
	before := acme.state()
	const fetchVersion = 12
	reader := acme.dial()
	session := testcluster.Do[*kmsg.FetchResponse](reader, fetchVersion, sessionFetch(0, 0, "orders")).SessionID
	if session == 0 {
		t.Fatal("the broker opened no fetch session")
	}

	for _, epoch := range []int32{1, 0, -1} { // use it, replace it, close it
		for _, topics := range [][]string{nil, {"orders"}} {
			resp := testcluster.Do[*kmsg.FetchResponse](zenith.dial(), fetchVersion, sessionFetch(session, epoch, topics...))
			if resp.SessionID == session || strings.Contains(string(resp.AppendTo(nil)), acme.prefix) {
				t.Errorf("another tenant's fetch session, at epoch %d, gave %+v", epoch, resp)
			}
		}
	}

	idAt := func(at endpoint, topic string, opts ...kgo.Opt) [16]byte {
		topics, err := newAdmin(t, at, opts...).ListTopics(patiently(t), topic)
		must(t, err)
		must(t, topics.Error())
		return topics[topic].ID
	}
	id, backendID := idAt(w, "orders", acme.login()), idAt(tokyo, acme.prefix+".orders")
	contents := []string{"written by " + acme.prefix, acme.prefix + "-reader", string(id[:]), string(backendID[:]), tokyo.Bootstrap()}
	for i, aim := range []testwall.Aim{{}, {TopicID: id}, {TopicID: backendID}, {Topic: "orders"}} {
		aim.OwnGroups = fmt.Sprint("joined-", i) // each join of a classic group waits out the one before
		aim.Group, aim.Transaction, aim.Secrets = "readers", "billing", slices.Concat(contents, []string{acme.prefix})
		testwall.Sweep(t, zenith.dial, aim)
	}
	// These names are zenith's to use too, under its own prefix.
	testwall.Sweep(t, zenith.dial, testwall.Aim{Topic: acme.prefix + ".orders", Group: acme.prefix + ".readers", Transaction: acme.prefix + ".billing", Secrets: contents})

	if after := acme.state(); after != before {
		t.Errorf("acme had\n%s\nand now has\n%s", before, after)
	}
	if resp := testcluster.Do[*kmsg.FetchResponse](reader, fetchVersion, sessionFetch(session, 1)); resp.ErrorCode != 0 || resp.SessionID != session {
		t.Errorf("acme's fetch session is gone: %+v", resp)
	}
	acme.commitAndRead()
}
