package router_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// countRequests counts the requests with key that the cluster receives from now on.
func countRequests(c *testcluster.Cluster, key kmsg.Key) *atomic.Int32 {
	count := new(atomic.Int32)
	c.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		count.Add(1)
		return nil, nil, false
	})
	return count
}

// failTopicRequests makes the cluster answer each request with key with failure, on every partition.
func failTopicRequests(c *testcluster.Cluster, key kmsg.Key, failure *kerr.Error) {
	c.ControlKey(int16(key), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		resp := req.ResponseKind()
		for topic := range translate.TopicsOf(req).All() {
			translate.TopicsOf(resp).Fail(topic, failure.Code, nil)
		}
		return resp, nil, true
	})
}

// produceToForeignTopic sends one transactional batch to the topic far, and returns its error name.
func (r txnRig) produceToForeignTopic(t *testing.T, producer *kmsg.InitProducerIDResponse) string {
	t.Helper()
	const headerLength, transactionalFlag = 49, 0x10
	batch := kmsg.RecordBatch{
		Length: headerLength, Magic: 2, Attributes: transactionalFlag, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
	}
	req := &kmsg.ProduceRequest{TransactionID: new("bill-1"), Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "far", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}},
	}}
	resp := testcluster.Do[*kmsg.ProduceResponse](r.Dial(t, r.Leader(r.london, "backend-far", 0)), 11, req)
	return coreErrorName(resp.Topics[0].Partitions[0].ErrorCode)
}

func sendCommit(conn *testcluster.Conn, producer *kmsg.InitProducerIDResponse) string {
	req := &kmsg.EndTxnRequest{TransactionalID: "bill-1", ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Commit: true}
	return coreErrorName(testcluster.Do[*kmsg.EndTxnResponse](conn, 3, req).ErrorCode)
}

func TestOnlyAViewWithSeveralClustersChecksCommits(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, extraRule       string
		expectedDescribeCount int32
	}{
		{name: "one cluster"},
		{name: "two clusters", extraRule: ", {name: far, cluster: london}", expectedDescribeCount: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "out"))
			w := testcluster.Weave(t, `
views:
  app:
    users: [anonymous]
    topics: [{name: out, cluster: tokyo}`+test.extraRule+`]
    transactions: [{name: "*", cluster: tokyo}]
`, london, tokyo)
			describeCount := countRequests(tokyo, kmsg.DescribeTransactions)
			producer, ctx := w.Client(t, kgo.TransactionalID("bill-1")), testcluster.Context(t)
			for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
				if err := errors.Join(txnBegin(t, producer, "out"), producer.EndTransaction(ctx, end)); err != nil {
					t.Fatal(err)
				}
			}
			if count := describeCount.Load(); count != test.expectedDescribeCount {
				t.Errorf("a commit and an abort sent %d DescribeTransactions, expected %d", count, test.expectedDescribeCount)
			}
		})
	}
}

func TestARejectionIsRetriableUntilItIsRecorded(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.CreateTopics} {
		t.Run(key.Name(), func(t *testing.T) {
			r := newTxnRig(t)
			conn, producer := r.initProducer(t, "bill-1")
			failTopicRequests(r.tokyo, key, kerr.RequestTimedOut)
			if actual := r.produceToForeignTopic(t, producer); actual != kerr.NotEnoughReplicas.Message {
				t.Errorf("Produce returned %s", actual)
			}
			id, epoch := producer.ProducerID, producer.ProducerEpoch
			for _, req := range []kmsg.Request{
				&kmsg.AddPartitionsToTxnRequest{TransactionalID: "bill-1", ProducerID: id, ProducerEpoch: epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{
					{Topic: "hidden-keys", Partitions: []int32{0}},
				}},
				&kmsg.AddOffsetsToTxnRequest{TransactionalID: "bill-1", ProducerID: id, ProducerEpoch: epoch, Group: "unmapped"},
				&kmsg.TxnOffsetCommitRequest{TransactionalID: "bill-1", ProducerID: id, ProducerEpoch: epoch, Group: "far-1", Topics: []kmsg.TxnOffsetCommitRequestTopic{
					{Topic: "in", Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)},
				}},
			} {
				codes := slices.Collect(translate.ErrorCodes(testcluster.Do[kmsg.Response](conn, 3, req)))
				if len(codes) != 1 || !kerr.IsRetriable(kerr.ErrorForCode(codes[0])) {
					t.Errorf("%s returned the codes %v, expected a retriable one", kmsg.NameForKey(req.Key()), codes)
				}
			}
		})
	}
}

func TestAStaleProducersRejectedWriteGetsAnEpochError(t *testing.T) {
	r := newTxnRig(t)
	_, stale := r.initProducer(t, "bill-1")
	r.initProducer(t, "bill-1")
	if actual := r.produceToForeignTopic(t, stale); actual != kerr.InvalidProducerEpoch.Message {
		t.Errorf("Produce returned %s", actual)
	}
}

// A deposed coordinator describes the transaction without the sentinel, and rejects EndTxn.
func TestACommitIsCheckedAgainAfterNotCoordinator(t *testing.T) {
	r := newTxnRig(t)
	conn, producer := r.initProducer(t, "bill-1")
	r.produceToForeignTopic(t, producer)
	r.tokyo.ControlKey(int16(kmsg.DescribeTransactions), func(kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.DescribeTransactionsResponse{TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{
			{State: "Ongoing", ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch},
		}}, nil, true
	})
	r.tokyo.ControlKey(int16(kmsg.EndTxn), func(req kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.EndTxnResponse{Version: req.GetVersion(), ErrorCode: kerr.NotCoordinator.Code}, nil, true
	})
	if actual := sendCommit(conn, producer); actual != kerr.UnknownProducerID.Message {
		t.Errorf("the commit returned %s", actual)
	}
}

func TestACommitIsNotForwardedIfItsCheckFails(t *testing.T) {
	r := newTxnRig(t)
	conn, producer := r.initProducer(t, "bill-1")
	endCount := countRequests(r.tokyo, kmsg.EndTxn)
	r.tokyo.ControlKey(int16(kmsg.DescribeTransactions), func(kmsg.Request) (kmsg.Response, error, bool) {
		states := []kmsg.DescribeTransactionsResponseTransactionState{{ErrorCode: kerr.CoordinatorLoadInProgress.Code}}
		return &kmsg.DescribeTransactionsResponse{TransactionStates: states}, nil, true
	})
	if actual := sendCommit(conn, producer); actual != kerr.CoordinatorLoadInProgress.Message || endCount.Load() != 0 {
		t.Errorf("the commit returned %s after %d EndTxn requests", actual, endCount.Load())
	}
}

// DescribeTransactions is new in Kafka 3.0.
func TestAClusterWithoutDescribeTransactionsFences(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "backend-far"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "backend-out"), kfake.MaxVersions(kversion.V2_8_0()))
	w := testcluster.Weave(t, txnMap, london, tokyo)
	producer, ctx := w.Client(t, kgo.TransactionalID("bill-1")), testcluster.Context(t)
	if err := errors.Join(txnBegin(t, producer, "out"), producer.EndTransaction(ctx, kgo.TryCommit)); err != nil {
		t.Fatal(err)
	}
	if err := txnBegin(t, producer, "out", "far"); err == nil {
		t.Error("the write to another cluster succeeded")
	}
	if err := producer.EndTransaction(ctx, kgo.TryCommit); err == nil {
		t.Error("the commit succeeded")
	}
	if len(w.Logged("its producer is fenced")) == 0 {
		t.Error("the log does not report the fencing")
	}
}

func TestDescribeTransactionsIsRetriableWhileATopicsVisibilityIsUnknown(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "out"))
	if err := txnBegin(t, tokyo.Client(t, kgo.TransactionalID("bill-1")), "out"); err != nil {
		t.Fatal(err)
	}
	london.Stop()
	w := testcluster.Weave(t, `
topics: [{name: "*", cluster: [london, tokyo], collisions: first}]
transactions: [{name: "*", cluster: tokyo}]
`, london, tokyo)
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"bill-1"}}
	state := testcluster.Do[*kmsg.DescribeTransactionsResponse](w.Dial(t, translate.NoNode), 0, req).TransactionStates[0]
	if state.ErrorCode != kerr.CoordinatorLoadInProgress.Code {
		t.Errorf("the state is %+v, expected COORDINATOR_LOAD_IN_PROGRESS", state)
	}
	london.Resume()
	admin := kadm.NewClient(w.Client(t))
	testcluster.Eventually(t, "the topic is described", func() bool {
		described, _ := admin.DescribeTransactions(testcluster.Context(t), "bill-1")
		return slices.Equal(described["bill-1"].Topics.Topics(), []string{"out"})
	})
}
