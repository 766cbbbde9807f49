package router_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/federation"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

const txnMap = `
views:
  app:
    users: [anonymous]
    topics:
      - {name: out, cluster: tokyo, topic: backend-out}
      - {name: in, cluster: tokyo, topic: backend-in, allow: [read]}
      - {name: far, cluster: london, topic: backend-far}
    groups:
      - {name: "near-*", cluster: tokyo, group: "backend-near-*"}
      - {name: "far-*", cluster: london, group: "backend-far-*"}
    transactions: [{name: "bill-*", cluster: tokyo, transaction: "backend-bill-*"}]
`

// txnRig runs transactions on tokyo.
type txnRig struct{ core }

func newTxnRig(t *testing.T, londonOpts ...kfake.Opt) txnRig {
	t.Helper()
	t.Parallel()
	c := core{
		london: testcluster.New(t, "london", append(londonOpts, kfake.SeedTopics(1, "backend-far"))...),
		tokyo:  testcluster.New(t, "tokyo", kfake.SeedTopics(1, "backend-out", "backend-in", "hidden-keys")),
	}
	c.Weaver = testcluster.Weave(t, txnMap, c.london, c.tokyo)
	return txnRig{c}
}

// initProducer uses a connection to london, as any connection serves any transaction.
func (r txnRig) initProducer(t *testing.T, id string) (*testcluster.Conn, *kmsg.InitProducerIDResponse) {
	t.Helper()
	conn := r.Dial(t, 1)
	req := &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	return conn, testcluster.Do[*kmsg.InitProducerIDResponse](conn, 4, req)
}

// atHome describes a transaction directly on tokyo.
func (r txnRig) atHome(t *testing.T, id string) kadm.DescribedTransaction {
	t.Helper()
	described, err := kadm.NewClient(r.tokyo.Client(t)).DescribeTransactions(testcluster.Context(t), "backend-"+id)
	if err != nil {
		t.Fatal(err)
	}
	return described["backend-"+id]
}

func txnBegin(t *testing.T, producer *kgo.Client, topics ...string) error {
	t.Helper()
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		if err := producer.ProduceSync(testcluster.Context(t), &kgo.Record{Topic: topic}).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

func TestAProducerGoesOnAfterARefusedWrite(t *testing.T) {
	for name, london := range map[string]*kversion.Versions{"version 2": kversion.Stable(), "version 1, as one cluster is older": kversion.V3_9_0()} {
		t.Run(name, func(t *testing.T) {
			r, ctx := newTxnRig(t, kfake.MaxVersions(london)), testcluster.Context(t)
			producer := r.Client(t, kgo.TransactionalID("bill-1"))
			for _, topics := range [][]string{{"far"}, {"out", "far"}} {
				if err := txnBegin(t, producer, topics...); !errors.Is(err, kerr.PolicyViolation) {
					t.Fatalf("writing to %v gave %v", topics, err)
				}
				if err := errors.Join(producer.EndTransaction(ctx, kgo.TryAbort), txnBegin(t, producer, "out"), producer.EndTransaction(ctx, kgo.TryCommit)); err != nil {
					t.Fatalf("after writing to %v: %v", topics, err)
				}
			}
			if state := r.atHome(t, "bill-1").State; state != "CompleteCommit" && state != "Empty" {
				t.Errorf("the transaction is %s", state)
			}
			if end := r.london.PartitionInfo("backend-far", 0).HighWatermark; end != 0 {
				t.Errorf("%d records reached london", end)
			}
			if len(r.Logged(`add {name: "bill-1", cluster: london, transaction: "backend-bill-1"} first under transactions`)) == 0 {
				t.Error("the log does not name the rule to add")
			}
		})
	}
}

func TestTransactionVersion2NeedsEveryCluster(t *testing.T) {
	level := func(t *testing.T, w *testcluster.Weaver) int16 {
		req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
		for _, feature := range testcluster.Do[*kmsg.ApiVersionsResponse](w.Dial(t, 2), 4, req).FinalizedFeatures {
			if feature.Name == "transaction.version" {
				return feature.MaxVersionLevel
			}
		}
		return 0
	}
	t.Run("one is older", func(t *testing.T) {
		if got := level(t, newTxnRig(t, kfake.MaxVersions(kversion.V3_9_0())).Weaver); got != 0 {
			t.Errorf("the level is %d", got)
		}
	})
	t.Run("one was never reached", func(t *testing.T) {
		r := newTxnRig(t)
		r.london.Stop()
		w := r.Restart(t)
		if got := level(t, w); got != 0 {
			t.Errorf("the level is %d", got)
		}
		r.london.Resume()
		testcluster.Eventually(t, "version 2 is advertised", func() bool { return level(t, w) == 2 })
	})
}

func TestAddPartitionsToTxn(t *testing.T) {
	const denied, skipped = "TOPIC_AUTHORIZATION_FAILED", "OPERATION_NOT_ATTEMPTED"
	sentinel := []string{topicmap.SentinelTopic}
	tests := []struct {
		name  string
		stale bool
		want  map[string]string
		open  bool
		added []string
	}{
		{name: "the home's partitions need no sentinel", want: map[string]string{"out": "none"}, open: true, added: []string{"backend-out"}},
		{name: "the sentinel replaces another cluster's", want: map[string]string{"out": "none", "far": "none"}, open: true, added: append(sentinel, "backend-out")},
		{name: "another cluster's alone still open the transaction", want: map[string]string{"far": "none"}, open: true, added: sentinel},
		{name: "a hidden topic stops all", want: map[string]string{"out": skipped, "far": skipped, "hidden-keys": denied}, open: true, added: sentinel},
		{name: "so does one that is read-only", want: map[string]string{"out": skipped, "in": denied}, open: true, added: sentinel},
		{name: "a zombie adds nothing", stale: true, want: map[string]string{"out": "PRODUCER_FENCED", "far": skipped}},
		{name: "a zombie opens nothing", stale: true, want: map[string]string{"far": "PRODUCER_FENCED"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newTxnRig(t)
			conn, producer := r.initProducer(t, "bill-1")
			if test.stale {
				r.initProducer(t, "bill-1")
			}
			req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: "bill-1", ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch}
			for topic := range test.want {
				req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
			}
			got := map[string]string{}
			for _, topic := range testcluster.Do[*kmsg.AddPartitionsToTxnResponse](conn, 3, req).Topics {
				got[topic.Topic] += coreErrorName(topic.Partitions[0].ErrorCode)
			}
			if !maps.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
			state := r.atHome(t, "bill-1")
			added := slices.Sorted(slices.Values(state.Topics.Topics()))
			if (state.State == "Ongoing") != test.open || !slices.Equal(added, test.added) {
				t.Errorf("the transaction is %s with %v", state.State, added)
			}
		})
	}
}

func TestTxnOffsetCommit(t *testing.T) {
	const refused = "GROUP_AUTHORIZATION_FAILED"
	tests := []struct {
		name, group, member string
		generation          int32
		want                map[string]string
		stored              bool
		logged              string
	}{
		{name: "on the home", group: "near-1", generation: -1, want: map[string]string{"in": "none"}, stored: true},
		{name: "a hidden topic prevents the commit", group: "near-1", generation: -1, want: map[string]string{"in": "none", "hidden-keys": "TOPIC_AUTHORIZATION_FAILED"}},
		{name: "a topic elsewhere stops all", group: "near-1", generation: -1, want: map[string]string{"in": refused, "far": refused}, logged: `topic "far" is on london`},
		{name: "a group elsewhere", group: "far-1", generation: -1, want: map[string]string{"in": refused}, logged: `add {name: "far-1", cluster: tokyo, group: "backend-far-1"} first under groups`},
		{name: "a member on several clusters", group: "near-1", member: "m", generation: federation.Epoch, want: map[string]string{"in": refused}, logged: "reads from several clusters"},
		{name: "a group outside the view", group: "hidden-group", generation: -1, want: map[string]string{"in": refused}, logged: "add one under groups"},
	}
	for _, test := range tests {
		for _, version := range []int16{3, 6} {
			t.Run(fmt.Sprintf("%s v%d", test.name, version), func(t *testing.T) {
				r := newTxnRig(t)
				topics := map[string]named{
					"in": r.named("in", r.tokyo, "backend-in"), "far": r.named("far", r.london, "backend-far"), "hidden-keys": r.named("hidden-keys", r.tokyo, "hidden-keys"),
				}
				conn, producer := r.initProducer(t, "bill-1")
				id, epoch := producer.ProducerID, producer.ProducerEpoch
				testcluster.Do[*kmsg.AddOffsetsToTxnResponse](conn, 3, &kmsg.AddOffsetsToTxnRequest{TransactionalID: "bill-1", ProducerID: id, ProducerEpoch: epoch, Group: test.group})

				req := &kmsg.TxnOffsetCommitRequest{TransactionalID: "bill-1", Group: test.group, ProducerID: id, ProducerEpoch: epoch, MemberID: test.member, Generation: test.generation}
				for name := range test.want {
					partitions := []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 7}}
					req.Topics = append(req.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: name, TopicID: topics[name].id, Partitions: partitions})
				}
				got := map[string]string{}
				for _, answer := range testcluster.Do[*kmsg.TxnOffsetCommitResponse](conn, version, req).Topics {
					for name, topic := range topics {
						if answer.Topic == name || answer.TopicID == topic.id {
							got[name] += coreErrorName(answer.Partitions[0].ErrorCode)
						}
					}
				}
				if !maps.Equal(got, test.want) {
					t.Errorf("got %v, want %v", got, test.want)
				}
				if test.logged != "" && len(r.Logged(test.logged)) == 0 {
					t.Errorf("the log lacks %q", test.logged)
				}

				ended := testcluster.Do[*kmsg.EndTxnResponse](conn, 3, &kmsg.EndTxnRequest{TransactionalID: "bill-1", ProducerID: id, ProducerEpoch: epoch, Commit: true})
				if (ended.ErrorCode == 0) != test.stored {
					t.Errorf("the commit's error is %s", coreErrorName(ended.ErrorCode))
				}
				var stored, want []string
				for _, c := range []*testcluster.Cluster{r.london, r.tokyo} {
					offsets, _ := kadm.NewClient(c.Client(t)).FetchOffsets(testcluster.Context(t), "backend-"+test.group)
					offsets.Each(func(o kadm.OffsetResponse) { stored = append(stored, fmt.Sprint(c.Name, " ", o.Topic, " ", o.At)) })
				}
				if test.stored {
					want = []string{"tokyo backend-in 7"}
				}
				if !slices.Equal(stored, want) {
					t.Errorf("the clusters hold %q, want %q", stored, want)
				}
			})
		}
	}
}

func TestTransactionsOutsideTheViewOrWithoutTheirHome(t *testing.T) {
	r := newTxnRig(t)
	conn := r.Dial(t, translate.NoNode)
	check := func(id string, want *kerr.Error) {
		t.Helper()
		for _, req := range []kmsg.Request{
			&kmsg.InitProducerIDRequest{TransactionalID: &id},
			&kmsg.AddPartitionsToTxnRequest{TransactionalID: id, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "out", Partitions: []int32{0}}}},
			&kmsg.AddPartitionsToTxnRequest{TransactionalID: id, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "far", Partitions: []int32{0}}}},
			&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, Group: "near-1"},
			&kmsg.TxnOffsetCommitRequest{TransactionalID: id, Group: "near-1", Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "in", Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}}},
			&kmsg.EndTxnRequest{TransactionalID: id},
			&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}},
		} {
			if resp := testcluster.Do[kmsg.Response](conn, min(3, req.MaxVersion()), req); !translate.HasError(resp, want.Code) {
				t.Errorf("%s for %s gave %+v, want %s", kmsg.NameForKey(req.Key()), id, resp, want.Message)
			}
		}
	}
	check("other", kerr.TransactionalIDAuthorizationFailed)
	check("backend-bill-1", kerr.TransactionalIDAuthorizationFailed)
	r.tokyo.Stop()
	check("bill-1", kerr.CoordinatorNotAvailable)
}

func TestTransactionsAreDescribedWithinTheView(t *testing.T) {
	r, ctx := newTxnRig(t), testcluster.Context(t)
	err := errors.Join(
		txnBegin(t, r.tokyo.Client(t, kgo.TransactionalID("backend-bill-1")), "backend-out", "hidden-keys"),
		txnBegin(t, r.tokyo.Client(t, kgo.TransactionalID("backend-bill-12")), "hidden-keys"),
		txnBegin(t, r.tokyo.Client(t, kgo.TransactionalID("hidden-job")), "hidden-keys"),
		txnBegin(t, r.london.Client(t, kgo.TransactionalID("backend-bill-3")), "backend-far"), // not its home
	)
	if err != nil {
		t.Fatal(err)
	}
	client := r.Client(t)
	described, err := kadm.NewClient(client).DescribeTransactions(ctx, "bill-1", "bill-3")
	if got := described["bill-1"]; err != nil || got.State != "Ongoing" || !slices.Equal(got.Topics.Topics(), []string{"out"}) {
		t.Errorf("bill-1 is %+v, with error %v", got, err)
	}
	if err := described["bill-3"].Err; !errors.Is(err, kerr.TransactionalIDNotFound) {
		t.Errorf("bill-3 has error %v", err)
	}

	for pattern, want := range map[string][]string{"": {"bill-1", "bill-12"}, "bill-1": {"bill-1"}, "bill-1|bill-12": {"bill-1", "bill-12"}, "back.*": nil, "(": {"INVALID_REGULAR_EXPRESSION"}} {
		req := kmsg.NewPtrListTransactionsRequest()
		req.TransactionalIDPattern = &pattern
		resp, err := req.RequestWith(ctx, client)
		var got []string
		for _, state := range resp.TransactionStates {
			got = append(got, state.TransactionalID)
		}
		if resp.ErrorCode != 0 {
			got, err = append(got, coreErrorName(resp.ErrorCode)), nil
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("the pattern %q lists %q with error %v, want %q", pattern, got, err, want)
		}
	}

	producers := testcluster.Do[*kmsg.DescribeProducersResponse](r.Dial(t, r.Leader(r.tokyo, "backend-out", 0)), 0, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "out", Partitions: []int32{0}}, {Topic: "far", Partitions: []int32{0}}, {Topic: "hidden-keys", Partitions: []int32{0}}},
	})
	got := map[string]string{}
	for _, topic := range producers.Topics {
		got[topic.Topic] = fmt.Sprint(coreErrorName(topic.Partitions[0].ErrorCode), " ", len(topic.Partitions[0].ActiveProducers))
	}
	if want := map[string]string{"out": "none 1", "far": kerr.NotLeaderForPartition.Message + " 0", "hidden-keys": "TOPIC_AUTHORIZATION_FAILED 0"}; !maps.Equal(got, want) {
		t.Errorf("the producers are %v, want %v", got, want)
	}
}
