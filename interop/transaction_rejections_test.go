//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/topicmap"
)

// Partitions in the config of startTxnWeave.
var (
	localPartition    = topicPartition{topic: "out"}
	foreignPartition  = topicPartition{topic: "far"}
	readOnlyPartition = topicPartition{topic: "read-only"}
)

// requireOutcome runs a transaction, and fails the test unless its outcome is one of expected.
func requireOutcome(t *testing.T, run transactionRunner, value string, targets []topicPartition, expected ...transactionOutcome) {
	t.Helper()
	outcome, err := run(value, targets...)
	if !slices.Contains(expected, outcome) {
		t.Fatalf("transaction %q on %v is %s with error %v, expected %v", value, targets, outcome, err, expected)
	}
	t.Logf("transaction %q on %v is %s: %v", value, targets, outcome, err)
}

// A debit is written to the coordinator's cluster, and its credit is rejected.
// The commit must fail, and the same producer must commit its next transaction.
func testRejectedWrite(t *testing.T, w txnWeave, clients map[string]transactionRunnerFactory) {
	var expected []string
	for name, newRunner := range clients {
		t.Run(name, func(t *testing.T) {
			run := newRunner(t, w, name)
			// The second round shows that the client has not cached the rejection.
			for round := range 2 {
				requireOutcome(t, run, "debit", []topicPartition{localPartition, foreignPartition}, outcomeAborted)
				value := fmt.Sprint(name, round)
				requireOutcome(t, run, value, []topicPartition{localPartition}, outcomeCommitted)
				expected = append(expected, value)
			}
			requireOutcome(t, run, "debit", []topicPartition{foreignPartition, localPartition}, outcomeAborted)
			// As under a broker's ACL, TOPIC_AUTHORIZATION_FAILED in AddPartitionsToTxn ends some producers.
			requireOutcome(t, run, "debit", []topicPartition{localPartition, readOnlyPartition}, outcomeAborted, outcomeFatal)
		})
	}
	w.checkCommitted(t, expected...)
}

// GroupTransactSession reads the coordinator's cluster and writes another.
func testRejectedGroupOutput(t *testing.T, w txnWeave) {
	produceValues(t, w, "in", "input")
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(w.Bootstrap()), kgo.TransactionalID("copier"),
		kgo.ConsumerGroup("copiers"), kgo.ConsumeTopics("in"), readCommitted)
	must(t, err)
	defer session.Close()
	copyRecord := func(topic string) (committed bool, err error) {
		ctx := patiently(t)
		fetches := session.PollRecords(ctx, 1)
		must(t, fetches.Err())
		must(t, session.Begin())
		session.Produce(ctx, &kgo.Record{Topic: topic, Value: fetches.Records()[0].Value}, nil)
		return session.End(ctx, kgo.TryCommit)
	}
	committed, err := copyRecord("far")
	if committed {
		t.Fatal("the offset was committed without its output")
	}
	mustFailWith(t, err, kerr.UnknownProducerID)
	w.checkOffsets(t, w.home, "copiers")

	_, err = session.End(patiently(t), kgo.TryAbort)
	must(t, err)
	if committed, err = copyRecord("out"); !committed {
		t.Fatalf("the next transaction was not committed: %v", err)
	}
	w.checkCommitted(t, "input")
	w.checkOffsets(t, w.home, "copiers", "in@1")
}

// The sentinel is stored by the coordinator, and is hidden from clients.
func testRestartAfterRejection(t *testing.T, w txnWeave) {
	p := newFranzProducer(t, w, "billing")
	p.begin("debit")
	err := p.write("far", "credit")
	mustFailWith(t, err, kerr.PolicyViolation)
	w.Restart()

	listTopics := func(at endpoint, transactionalID string) []string {
		described, err := newAdmin(t, at).DescribeTransactions(patiently(t), transactionalID)
		must(t, err)
		return slices.Sorted(slices.Values(described[transactionalID].Topics.Topics()))
	}
	if topics := listTopics(w.home, w.prefix+"billing"); !slices.Equal(topics, []string{topicmap.SentinelTopic, w.prefix + "out"}) {
		t.Errorf("the coordinator lists the topics %q", topics)
	}
	if topics := listTopics(w, "billing"); !slices.Equal(topics, []string{"out"}) {
		t.Errorf("weaver lists the topics %q", topics)
	}
	sentinel, err := newAdmin(t, w.home).ListTopics(patiently(t), topicmap.SentinelTopic)
	must(t, err)
	if partitions := sentinel[topicmap.SentinelTopic].Partitions; len(partitions) != 1 || partitions.NumReplicas() != len(w.home.Brokers) {
		t.Errorf("the sentinel topic has the partitions %+v, expected one with a replica on each broker", partitions)
	}

	// The client's commit is then a retry, as after a lost response.
	id, epoch, err := p.ProducerID(patiently(t))
	must(t, err)
	commit := &kmsg.EndTxnRequest{TransactionalID: "billing", ProducerID: id, ProducerEpoch: epoch, Commit: true}
	resp, err := commit.RequestWith(patiently(t), p)
	must(t, err)
	mustFailWith(t, kerr.ErrorForCode(resp.ErrorCode), kerr.UnknownProducerID)
	mustFailWith(t, p.EndTransaction(patiently(t), kgo.TryCommit), kerr.UnknownProducerID)
	p.abort()
	p.commit("next")
	w.checkCommitted(t, "next")
}

// testFencing checks that no commit follows a write to rejected, and that a replacement producer works.
func testFencing(t *testing.T, w txnWeave, clients map[string]transactionRunnerFactory, rejected topicPartition) {
	var expected []string
	for name, newRunner := range clients {
		t.Run(name, func(t *testing.T) {
			run := newRunner(t, w, name)
			requireOutcome(t, run, name+"-before", []topicPartition{localPartition}, outcomeCommitted)
			requireOutcome(t, run, "debit", []topicPartition{localPartition, rejected}, outcomeAborted, outcomeFatal)
			requireOutcome(t, run, name+"-after", []topicPartition{localPartition}, outcomeCommitted)
			expected = append(expected, name+"-before", name+"-after")
		})
	}
	w.checkCommitted(t, expected...)
	w.AwaitLog("its producer is fenced after a rejected step")
}

func testRejectionWithOneCluster(t *testing.T, home *kafkarig.Cluster) {
	w := startTxnWeave(t, home)
	w.WriteConfig(`
topics:
  - {name: read-only, cluster: %[2]s, topic: "%[1]sread-only", allow: [read]}
  - {name: "*", cluster: %[2]s, topic: "%[1]s*"}
transactions: [{name: "*", cluster: %[2]s, transaction: "%[1]s*"}]
%[3]s`, w.prefix, home.Name, kafkarig.ClustersYAML(home))
	w.Restart()
	testFencing(t, w, transactionClients, readOnlyPartition)
}

// restrictedCluster has a principal for each ACL that makes the sentinel unusable.
type restrictedCluster struct{ *kafkarig.Cluster }

func startRestrictedCluster(t *testing.T) restrictedCluster {
	t.Helper()
	c := startCluster(t, kafkarig.Options{
		Name: "oslo", ID: 3, Listeners: []kafkarig.Listener{{Name: secureListener, SASL: true}},
		Users: map[string]string{"no-create": "password", "no-write": "password", "no-describe": "password", "write-only": "password"},
	})
	admin := newAdmin(t, c)
	sentinelACL := func(operation kadm.ACLOperation) *kadm.ACLBuilder {
		return kadm.NewACLs().Topics(topicmap.SentinelTopic).Operations(operation)
	}
	acls := []*kadm.ACLBuilder{
		kadm.NewACLs().Clusters().Operations(kadm.OpCreate).Allow("User:no-describe"),
		sentinelACL(kadm.OpWrite).Allow("User:no-create", "User:no-describe", "User:write-only"),
		sentinelACL(kadm.OpDescribe).Deny("User:no-describe"),
	}
	for _, acl := range acls {
		results, err := admin.CreateACLs(patiently(t), acl.ResourcePatternType(kadm.ACLPatternLiteral))
		must(t, err)
		for _, result := range results {
			must(t, result.Err)
		}
	}
	eventually(t, func() error {
		described, err := admin.DescribeACLs(patiently(t), acls[len(acls)-1].DenyHosts())
		if err == nil && len(described[0].Described) == 0 {
			err = fmt.Errorf("the last ACL is not applied: %+v", described)
		}
		return err
	})
	return restrictedCluster{c}
}

// startWeaverAs starts a weaver that authenticates to the cluster as user.
func (c restrictedCluster) startWeaverAs(t *testing.T, user string) txnWeave {
	t.Helper()
	return startTxnWeaveWith(t, c.Cluster, func(far *kafkarig.Cluster) string {
		return kafkarig.ClustersYAML(far) + fmt.Sprintf("  %s: {id: %d, bootstrap: %q, sasl: {mechanism: PLAIN, username: %s, password: password}}\n",
			c.Name, c.ID, strings.Join(c.SeedsOf(secureListener), ","), user)
	})
}

func TestRejectedTransactionsUnderACLs(t *testing.T) {
	t.Parallel()
	c := startRestrictedCluster(t)
	franzOnly := map[string]transactionRunnerFactory{"franz-go": newFranzRunner}
	t.Run("CREATE is denied", func(t *testing.T) { testFencing(t, c.startWeaverAs(t, "no-create"), franzOnly, foreignPartition) })
	// This case creates the sentinel topic for the later ones.
	t.Run("DESCRIBE is denied", func(t *testing.T) { testFencing(t, c.startWeaverAs(t, "no-describe"), franzOnly, foreignPartition) })
	t.Run("WRITE alone is enough", func(t *testing.T) { testRejectedWrite(t, c.startWeaverAs(t, "write-only"), franzOnly) })
	for _, version := range []int{2, 1} {
		if version == 1 {
			downgradeToVersion1(t, c.Cluster)
		}
		t.Run(fmt.Sprint("WRITE is denied in version ", version), func(t *testing.T) {
			w := c.startWeaverAs(t, "no-write")
			testFencing(t, w, transactionClients, foreignPartition)
			testStaleProducerDoesNotFenceItsSuccessor(t, c.startWeaverAs(t, "no-write"))
		})
	}
}

func testStaleProducerDoesNotFenceItsSuccessor(t *testing.T, w txnWeave) {
	stale := newFranzProducer(t, w, "billing")
	stale.begin("stale")
	successor := newFranzProducer(t, w, "billing")
	successor.begin("successor")
	mustFailWith(t, stale.write("far", "stale"), kerr.ProducerFenced, kerr.InvalidProducerEpoch)
	must(t, successor.EndTransaction(patiently(t), kgo.TryCommit))
	w.checkCommitted(t, "successor")
}

// A client that ignores the errors of its offset requests cannot commit its output.
func TestRejectedOffsetsPreventTheCommit(t *testing.T) {
	t.Parallel()
	w := startTxnWeave(t, tokyo)
	w.WriteConfig("%s", strings.Replace(readText(t, w.ConfigFile()), `{name: "*", cluster: tokyo, group: "`, `{name: "near-*", cluster: tokyo, group: "`, 1))
	w.Restart()
	for _, test := range []struct{ name, group, topic string }{
		{name: "topic on another cluster", group: "near-readers", topic: "far"},
		{name: "hidden topic", group: "near-readers", topic: "__consumer_offsets"},
		{name: "group on another cluster", group: "far-readers", topic: "in"},
		{name: "unmapped group", group: "readers", topic: "in"},
		{name: "unmapped group in AddOffsetsToTxn", group: "readers"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newFranzProducer(t, w, "billing")
			p.begin("output")
			id, epoch, err := p.ProducerID(patiently(t))
			must(t, err)
			var req kmsg.Request = &kmsg.AddOffsetsToTxnRequest{TransactionalID: "billing", Group: test.group, ProducerID: id, ProducerEpoch: epoch}
			if test.topic != "" {
				req = &kmsg.TxnOffsetCommitRequest{
					TransactionalID: "billing", Group: test.group, ProducerID: id, ProducerEpoch: epoch, Generation: -1,
					Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: test.topic, Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}},
				}
			}
			// Up to v5, TxnOffsetCommit identifies topics by name.
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 5)
			_, err = newClient(t, w, kgo.MaxVersions(versions)).SeedBrokers()[0].Request(patiently(t), req)
			must(t, err)
			mustFailWith(t, p.EndTransaction(patiently(t), kgo.TryCommit), kerr.UnknownProducerID)
		})
	}
	w.checkCommitted(t)
}
