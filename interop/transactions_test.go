//go:build interop

package interop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

var readCommitted = kgo.FetchIsolationLevel(kgo.ReadCommitted())

// txnWeave shows the topics in and out from a home cluster, and far from
// another. On the clusters, every topic, group and transactional ID has a prefix.
type txnWeave struct {
	*weaver
	home, far *kafkarig.Cluster
	prefix    string
}

func startTxnWeave(t *testing.T, home *kafkarig.Cluster) txnWeave {
	t.Helper()
	return startTxnWeaveWith(t, home, func(far *kafkarig.Cluster) string { return kafkarig.ClustersYAML(far, home) })
}

// startTxnWeaveWith takes the clusters section of the config from formatClusters.
func startTxnWeaveWith(t *testing.T, home *kafkarig.Cluster, formatClusters func(far *kafkarig.Cluster) string) txnWeave {
	t.Helper()
	prefix, far := unique("txn")+".", london
	if home == london {
		far = tokyo
	}
	createTopic(t, home, prefix+"in", 1)
	createTopic(t, home, prefix+"out", 1)
	createTopic(t, home, prefix+"read-only", 1)
	createTopic(t, far, prefix+"far", 1)
	return txnWeave{startWeaver(t, `
views:
  app:
    users: [anonymous]
    topics:
      - {name: far, cluster: %[4]s, topic: "%[1]sfar"}
      - {name: read-only, cluster: %[2]s, topic: "%[1]sread-only", allow: [read]}
      - {name: "*", cluster: %[2]s, topic: "%[1]s*"}
    groups: [{name: "far-*", cluster: %[4]s, group: "%[1]sfar-*"}, {name: "*", cluster: %[2]s, group: "%[1]s*"}]
    transactions: [{name: "*", cluster: %[2]s, transaction: "%[1]s*"}]
%[3]s`, prefix, home.Name, formatClusters(far), far.Name), home, far, prefix}
}

// checkCommitted checks what a read_committed consumer gets, and that nothing reached the other cluster.
func (w txnWeave) checkCommitted(t *testing.T, want ...string) {
	t.Helper()
	if got := readValues(t, w, "out", readCommitted); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the committed records are %q, want %q", got, want)
	}
	if end := endOffsets(t, w.far, w.prefix+"far")[0]; end != 0 {
		t.Errorf("the other cluster's topic ends at offset %d, want it untouched", end)
	}
}

// checkVersion tells the versions apart by the epoch, which only version 2 bumps at every commit.
func (w txnWeave) checkVersion(t *testing.T, want int) {
	t.Helper()
	epochs := map[string]int16{}
	scanTopic(t, w, "out", func(r *kgo.Record) { epochs[string(r.Value)] = r.ProducerEpoch })
	if got := 1 + int(epochs["second"]-epochs["first"]); got != want {
		t.Errorf("the producer used transaction version %d, want %d", got, want)
	}
}

// checkOffsets waits until a group's committed offsets, read directly on a cluster, are as wanted.
func (w txnWeave) checkOffsets(t *testing.T, c *kafkarig.Cluster, group string, want ...string) {
	t.Helper()
	admin := newAdmin(t, c)
	eventually(t, func() error {
		offsets, err := admin.FetchOffsets(patiently(t), w.prefix+group)
		var got []string
		for _, o := range offsets.Sorted() {
			got = append(got, fmt.Sprintf("%s@%d", strings.TrimPrefix(o.Topic, w.prefix), o.At))
		}
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("group %s has the offsets %q on %s, want %q", group, got, c.Name, want)
		}
		return err
	})
}

// startVersion1Cluster starts a cluster whose transactions are those of Kafka 3.
func startVersion1Cluster(t *testing.T) *kafkarig.Cluster {
	t.Helper()
	c := startCluster(t, kafkarig.Options{Name: "oslo", ID: 3})
	downgradeToVersion1(t, c)
	return c
}

// downgradeToVersion1 sets the cluster's transaction.version feature to 1.
func downgradeToVersion1(t *testing.T, c *kafkarig.Cluster) {
	t.Helper()
	const feature, safeDowngrade = "transaction.version", 2
	client := newClient(t, c)
	update := kmsg.NewPtrUpdateFeaturesRequest()
	update.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: feature, MaxVersionLevel: 1, UpgradeType: safeDowngrade}}
	updated, err := update.RequestWith(patiently(t), client)
	must(t, err)
	must(t, kerr.ErrorForCode(updated.ErrorCode))
	eventually(t, func() error {
		req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1}
		resp, err := req.RequestWith(patiently(t), client)
		if err == nil && !slices.ContainsFunc(resp.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return f.Name == feature && f.MaxVersionLevel == 1
		}) {
			err = fmt.Errorf("the features are still %+v", resp.FinalizedFeatures)
		}
		return err
	})
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	for _, version := range []int{2, 1} {
		t.Run(fmt.Sprint("version ", version), func(t *testing.T) {
			home := london
			if version == 1 {
				home = startVersion1Cluster(t) // london still has version 2
			}
			t.Run("Java", func(t *testing.T) { testJavaTransactions(t, startTxnWeave(t, home), version) })
			t.Run("franz-go", func(t *testing.T) { testFranzTransactions(t, startTxnWeave(t, home), version) })
			t.Run("franz-go with a group", func(t *testing.T) { testFranzExactlyOnce(t, startTxnWeave(t, home)) })
			t.Run("a rejected write", func(t *testing.T) { testRejectedWrite(t, startTxnWeave(t, home), transactionClients) })
			t.Run("rejected output of a group", func(t *testing.T) { testRejectedGroupOutput(t, startTxnWeave(t, home)) })
			t.Run("a restart after a rejection", func(t *testing.T) { testRestartAfterRejection(t, startTxnWeave(t, home)) })
			t.Run("a view with one cluster", func(t *testing.T) { testRejectionWithOneCluster(t, home) })
		})
	}
}

func testJavaTransactions(t *testing.T, w txnWeave, version int) {
	startProgram(t, javaCommand(t, "Transactions", "bootstrap.servers="+w.Bootstrap(), "transactional.id=billing")).Finish()

	w.checkCommitted(t, "first", "second", "after a refused first write", "after a refused later write", "after refused offsets", "successor")
	w.checkVersion(t, version)
	w.checkOffsets(t, w.home, "readers", "in@1")
	w.checkOffsets(t, w.home, "classic", "in@5")
	w.checkOffsets(t, w.home, "consumer", "in@5")
	w.checkOffsets(t, w.home, "far-readers")
	w.checkOffsets(t, w.far, "readers")
	w.checkOffsets(t, w.far, "far-readers")
	mustContain(t, strings.ReplaceAll(w.Log(), `\"`, `"`),
		fmt.Sprintf(`add {name: "billing", cluster: %s, transaction: "%sbilling"} first under transactions`, w.far.Name, w.prefix),
		fmt.Sprintf(`add {name: "far-readers", cluster: %s, group: "%sfar-readers"} first under groups`, w.home.Name, w.prefix))
}

// franzProducer is a transactional franz-go client.
type franzProducer struct {
	*kgo.Client
	t *testing.T
}

func newFranzProducer(t *testing.T, at endpoint, id string) franzProducer {
	return franzProducer{newClient(t, at, kgo.TransactionalID(id), kgo.TransactionTimeout(patience)), t}
}

func (p franzProducer) write(topic, value string) error {
	return p.ProduceSync(patiently(p.t), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr()
}

func (p franzProducer) begin(value string) {
	p.t.Helper()
	must(p.t, p.BeginTransaction())
	must(p.t, p.write("out", value))
}

func (p franzProducer) commit(value string) {
	p.t.Helper()
	p.begin(value)
	must(p.t, p.EndTransaction(patiently(p.t), kgo.TryCommit))
}

func (p franzProducer) abort() {
	p.t.Helper()
	must(p.t, p.EndTransaction(patiently(p.t), kgo.TryAbort))
}

func mustFailWith(t *testing.T, err error, causes ...error) {
	t.Helper()
	if !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		t.Fatalf("got error %v, want %v", err, causes)
	}
}

func testFranzTransactions(t *testing.T, w txnWeave, version int) {
	p := newFranzProducer(t, w, "billing")
	p.commit("first")
	p.commit("second")
	p.begin("aborted")
	p.abort()

	must(t, p.BeginTransaction())
	mustFailWith(t, p.write("far", "alone"), kerr.PolicyViolation)
	p.abort()
	p.commit("after a refused first write")

	p.begin("beside a refused write")
	mustFailWith(t, p.write("far", "later"), kerr.PolicyViolation)
	p.abort()
	p.commit("after a refused later write")

	p.begin("across a restart")
	w.Restart()
	must(t, p.EndTransaction(patiently(t), kgo.TryCommit))

	p.begin("zombie")
	successor := newFranzProducer(t, w, "billing")
	successor.commit("successor")
	mustFailWith(t, p.EndTransaction(patiently(t), kgo.TryCommit), kerr.ProducerFenced, kerr.InvalidProducerEpoch)

	successor.begin("fenced by a direct producer")
	_, _, err := newFranzProducer(t, w.home, w.prefix+"billing").ProducerID(patiently(t))
	must(t, err)
	mustFailWith(t, successor.EndTransaction(patiently(t), kgo.TryCommit), kerr.ProducerFenced, kerr.InvalidProducerEpoch)

	w.checkCommitted(t, "first", "second", "after a refused first write", "after a refused later write", "across a restart", "successor")
	w.checkVersion(t, version)
}

// A member's offsets count with its output, until it also reads from another cluster.
func testFranzExactlyOnce(t *testing.T, w txnWeave) {
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(w.Bootstrap()), kgo.TransactionalID("copier"),
		kgo.ConsumerGroup("copiers"), kgo.ConsumeTopics("in"), readCommitted)
	must(t, err)
	defer session.Close()
	// A rebalance aborts the transaction, and the record is then read again.
	copyOne := func() error {
		for ctx := patiently(t); ; {
			fetches := session.PollRecords(ctx, 1)
			must(t, fetches.Err())
			must(t, session.Begin())
			must(t, session.ProduceSync(ctx, &kgo.Record{Topic: "out", Value: fetches.Records()[0].Value}).FirstErr())
			if committed, err := session.End(ctx, kgo.TryCommit); committed || err != nil {
				return err
			}
		}
	}
	produceValues(t, w, "in", "near")
	must(t, copyOne())

	produceValues(t, w, "far", "far")
	session.Client().AddConsumeTopics("far")
	if err := copyOne(); err == nil || !strings.Contains(err.Error(), kerr.GroupAuthorizationFailed.Message) {
		t.Fatalf("committing an offset of another cluster gave %v", err)
	}
	if got := readValues(t, w, "out", readCommitted); !slices.Equal(got, []string{"near"}) {
		t.Errorf("the committed records are %q, want only the home's", got)
	}
	w.checkOffsets(t, w.home, "copiers", "in@1")
	w.checkOffsets(t, w.far, "copiers")
}

// librdkafka has only version 1, which it uses here on a cluster that has version 2.
func TestKcatTransactions(t *testing.T) {
	t.Parallel()
	w := startTxnWeave(t, tokyo)
	// kcat reads its input in blocks, and skips empty lines.
	start := func(topic, value string) *program {
		p := startProgram(t, kcatCommand(t, w, "-P", "-t", topic, "-X", "transactional.id=billing", "-m", "60", "-v", "-v"))
		_, err := fmt.Fprint(p.Stdin, value, strings.Repeat("\n", 1<<14))
		must(t, err)
		return p
	}
	awaitEnd := func(p *program, report string) {
		t.Helper()
		_ = p.Wait(patiently(t)) // its status says only that something was not delivered
		mustContain(t, p.Stderr(), report)
	}
	written := func(p *program, value string) *program {
		t.Helper()
		eventually(t, func() error {
			if !slices.Contains(readValues(t, w, "out"), value) {
				return fmt.Errorf("%q is not written", value)
			}
			return nil
		})
		return p
	}
	abort := func(p *program) {
		t.Helper()
		must(t, p.Signal(syscall.SIGTERM))
		_ = p.Stdin.Close() // a read of it may block; it is already closed if kcat has ended
		awaitEnd(p, "Aborting transaction")
		if strings.Contains(p.Stderr(), "abort_transaction") {
			t.Fatal("the abort failed")
		}
		eventually(t, func() error {
			described, err := newAdmin(t, tokyo).DescribeTransactions(patiently(t), w.prefix+"billing")
			if state := described[w.prefix+"billing"].State; err == nil && state != "CompleteAbort" {
				err = fmt.Errorf("the transaction is %s", state)
			}
			return err
		})
	}

	start("out", "first").Finish()

	// The last transaction is complete, so this abort works only if weaver opened a new one.
	refused := start("far", "alone")
	w.AwaitLog("first under transactions")
	abort(refused)

	rejected := start("far", "committed alone")
	must(t, rejected.Stdin.Close())
	awaitEnd(rejected, "commit_transaction")

	abort(written(start("out", "aborted"), "aborted"))

	zombie := written(start("out", "zombie"), "zombie")
	start("out", "successor").Finish()
	must(t, zombie.Stdin.Close())
	awaitEnd(zombie, "fenced")

	w.checkCommitted(t, "first", "successor")
}

func TestTransactionTools(t *testing.T) {
	t.Parallel()
	w := startTxnWeave(t, tokyo)
	newFranzProducer(t, w, "billing").begin("open")
	outsider := unique("outsider")
	_, _, err := newFranzProducer(t, tokyo, outsider).ProducerID(patiently(t))
	must(t, err)

	run := func(args ...string) string {
		text := output(t, toolCommand(t, "kafka-transactions", append([]string{"--bootstrap-server", w.Bootstrap()}, args...)...))
		if strings.Contains(text, w.prefix) || strings.Contains(text, outsider) {
			t.Errorf("%s shows a backend ID:\n%s", args[0], text)
		}
		return strings.Join(strings.Fields(text), " ")
	}
	const coordinator = "2" // broker 0 of cluster 2
	mustContain(t, run("list", "--transactional-id-pattern", "bill.*"), " billing "+coordinator+" ", " Ongoing")
	mustContain(t, run("describe", "--transactional-id", "billing"), " "+coordinator+" billing ", " Ongoing ", " out-0")

	producers, err := newAdmin(t, w).DescribeProducers(patiently(t), map[string]map[int32]struct{}{"out": {0: {}}})
	must(t, err)
	if active := producers.SortedProducers(); len(active) != 1 || active[0].Topic != "out" || active[0].CurrentTxnStartOffset != 0 {
		t.Errorf("the producers are %+v, want one with an open transaction", active)
	}
}
