package router_test

import (
	"bytes"
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

func TestRecordsSurviveRestartsAndLeaderMoves(t *testing.T) {
	c := newCore(t)
	const each = 2000
	ctx := testcluster.Context(t)
	producer := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(100))
	for i := range each {
		for _, topic := range []string{"orders", "payments"} {
			producer.Produce(ctx, &kgo.Record{Topic: topic, Value: []byte(strconv.Itoa(i))}, func(_ *kgo.Record, err error) {
				if err != nil {
					t.Error(err)
				}
			})
		}
		if i%500 == 250 {
			c.Weaver = c.Restart(t)
			c.tokyo.ShufflePartitionLeaders()
		}
	}
	if err := producer.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	consumer, next := c.Client(t, kgo.ConsumeTopics("orders", "payments")), map[string]int{}
	for next["orders"] < each || next["payments"] < each {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for record := range fetches.RecordsAll() {
			if string(record.Value) != strconv.Itoa(next[record.Topic]) || record.ProducerID < 1<<62 {
				t.Fatalf("%s: got %s from producer %d, want %d", record.Topic, record.Value, record.ProducerID, next[record.Topic])
			}
			next[record.Topic]++
		}
	}
	if end := c.tokyo.PartitionInfo("backend-payments", 0).HighWatermark; end != each {
		t.Errorf("tokyo holds %d records", end)
	}
}

func TestEachTopicOfAProduceOrFetchGetsItsOwnResult(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	type result struct{ produce, fetch string }
	const refused, elsewhere = "TOPIC_AUTHORIZATION_FAILED", "NOT_LEADER_FOR_PARTITION"
	want := map[named]result{
		c.payments(): {"none", "none"},
		c.named("only-tokyo", c.tokyo, "only-tokyo"):   {"none", "none"},
		c.named("audit", c.tokyo, "audit"):             {refused, "none"},
		c.named("hidden-keys", c.tokyo, "hidden-keys"): {refused, refused},
		c.named("orders", c.london, "orders"):          {elsewhere, elsewhere},
		c.named("first-twin", c.london, "first-twin"):  {elsewhere, elsewhere},
		c.named("twin", c.tokyo, "twin"):               {"INVALID_TOPIC_EXCEPTION", "INVALID_TOPIC_EXCEPTION"},
	}
	var topics []named
	for topic := range want {
		topics = append(topics, topic)
	}
	for _, version := range []int16{7, 12, 13} {
		produced := testcluster.Do[*kmsg.ProduceResponse](conn, version, coreProduce([]byte("x"), topics...))
		fetched := testcluster.Do[*kmsg.FetchResponse](conn, version, coreFetch(topics...))
		for topic, want := range want {
			var got result
			for _, answer := range produced.Topics {
				if answer.Topic == topic.name || answer.TopicID == topic.id {
					got.produce += coreErrorName(answer.Partitions[0].ErrorCode)
				}
			}
			for _, answer := range fetched.Topics {
				if p := answer.Partitions[0]; answer.Topic == topic.name || answer.TopicID == topic.id {
					if got.fetch += coreErrorName(p.ErrorCode); p.ErrorCode != 0 && (p.RecordBatches == nil || p.CurrentLeader.LeaderID != -1) {
						t.Errorf("v%d: %s has null records or a made-up leader: %+v", version, topic.name, p)
					}
				}
			}
			if got != want {
				t.Errorf("v%d: %s got %v, want %v", version, topic.name, got, want)
			}
		}
	}
	ends := map[string]int64{}
	for _, topic := range []string{"backend-payments", "audit", "hidden-keys", "twin", "first-twin"} {
		ends[topic] = c.tokyo.PartitionInfo(topic, 0).HighWatermark
	}
	if diff := cmp.Diff(map[string]int64{"backend-payments": 3, "audit": 0, "hidden-keys": 0, "twin": 0, "first-twin": 0}, ends); diff != "" {
		t.Error(diff)
	}
}

func TestTheBootstrapAddressLeadsNoPartition(t *testing.T) {
	c := newCore(t)
	resp := testcluster.Do[*kmsg.ProduceResponse](c.Dial(t, translate.NoNode), 12, coreProduce(nil, c.payments()))
	if got := coreErrorName(resp.Topics[0].Partitions[0].ErrorCode); got != "NOT_LEADER_FOR_PARTITION" {
		t.Error(got)
	}
}

func TestALeaderHintNamesWeaver(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	if err := c.tokyo.MoveTopicPartition("backend-payments", 0, 2); err != nil {
		t.Fatal(err)
	}
	produced := testcluster.Do[*kmsg.ProduceResponse](conn, 13, coreProduce(nil, c.payments()))
	fetched := testcluster.Do[*kmsg.FetchResponse](conn, 16, coreFetch(c.payments()))
	got := map[string]string{}
	for _, b := range produced.Brokers {
		if b.NodeID == produced.Topics[0].Partitions[0].CurrentLeader.LeaderID {
			got["Produce"] = net.JoinHostPort(b.Host, fmt.Sprint(b.Port))
		}
	}
	for _, b := range fetched.Brokers {
		if b.NodeID == fetched.Topics[0].Partitions[0].CurrentLeader.LeaderID {
			got["Fetch"] = net.JoinHostPort(b.Host, fmt.Sprint(b.Port))
		}
	}
	if diff := cmp.Diff(map[string]string{"Produce": c.Address(t, 202), "Fetch": c.Address(t, 202)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPipelinedRequestsTakeEffectAndAnswerInOrder(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	latest := kmsg.NewPtrListOffsetsRequest()
	latest.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "payments", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1, CurrentLeaderEpoch: -1}}}}
	silent := coreProduce(nil, c.payments())
	silent.Acks = 0

	var sent []wire.Request
	for range 50 {
		conn.Send(13, silent)
		sent = append(sent, conn.Send(13, coreProduce(nil, c.payments())), conn.Send(12, coreMetadata("orders")), conn.Send(7, latest))
	}
	// A client may stop sending, and still gets all of its responses.
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	for i, req := range sent {
		if resp, ok := conn.Receive(req).(*kmsg.ListOffsetsResponse); ok {
			if topic := resp.Topics[0]; topic.Topic != "payments" || topic.Partitions[0].Offset != int64(2*(i/3+1)) {
				t.Fatalf("response %d: %+v", i, topic)
			}
		}
	}
	conn.ExpectClosed()
}

func TestSilentProducesAllArrive(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	const count = 100_000
	req := coreProduce(nil, c.payments())
	req.Version, req.Acks = 9, 0
	if _, err := conn.Write(bytes.Repeat(wire.Request{Body: req}.Frame(), count)); err != nil {
		t.Fatal(err)
	}
	testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("orders"))
	_ = conn.Close()
	testcluster.Eventually(t, "every record has arrived", func() bool { return c.tokyo.PartitionInfo("backend-payments", 0).HighWatermark == count })
	testcluster.Eventually(t, "nothing is buffered", func() bool { return c.Proxy.BufferedBytes() == 0 })
}

func TestARefusedSilentProduceClosesTheConnection(t *testing.T) {
	c := newCore(t)
	conn, req := c.atTokyo(t), coreProduce(nil, named{name: "audit"}, c.payments())
	req.Acks = 0
	conn.Send(9, req)
	conn.ExpectClosed()
	testcluster.Eventually(t, "the allowed record has arrived", func() bool { return c.tokyo.PartitionInfo("backend-payments", 0).HighWatermark == 1 })
}

func TestAFetchSessionBelongsToItsConnection(t *testing.T) {
	c := newCore(t)
	conn, open := c.atTokyo(t), coreFetch(c.payments())
	open.SessionEpoch = 0
	carryOn := coreFetch()
	carryOn.SessionID, carryOn.SessionEpoch = testcluster.Do[*kmsg.FetchResponse](conn, 16, open).SessionID, 1
	testcluster.Do[*kmsg.ProduceResponse](conn, 13, coreProduce([]byte("new"), c.payments()))

	other := c.Dial(t, 102)
	if resp := testcluster.Do[*kmsg.FetchResponse](other, 16, carryOn); resp.ErrorCode != kerr.FetchSessionIDNotFound.Code || len(resp.Topics) != 0 {
		t.Errorf("another connection got %+v", resp)
	}
	closing := coreFetch(c.payments())
	closing.SessionID = carryOn.SessionID
	testcluster.Do[*kmsg.FetchResponse](other, 16, closing)

	resp := testcluster.Do[*kmsg.FetchResponse](conn, 16, carryOn)
	if len(resp.Topics) != 1 || resp.Topics[0].TopicID != c.payments().id || !bytes.Contains(resp.Topics[0].Partitions[0].RecordBatches, []byte("new")) {
		t.Errorf("its own connection got %+v", resp)
	}
}

func TestAFetchWithARefusedTopicOpensNoSession(t *testing.T) {
	c := newCore(t)
	req := coreFetch(c.payments(), named{name: "orders"})
	req.SessionEpoch = 0
	if resp := testcluster.Do[*kmsg.FetchResponse](c.atTokyo(t), 12, req); resp.SessionID != 0 || len(resp.Topics) != 2 {
		t.Errorf("got %+v", resp)
	}
}

func TestNoClientPassesForAReplica(t *testing.T) {
	c := newCore(t)
	conn, fetch := c.atTokyo(t), coreFetch(c.payments())
	fetch.ReplicaID, fetch.ReplicaState.ID = 1, 1
	for _, version := range []int16{11, 16} {
		if resp := testcluster.Do[*kmsg.FetchResponse](conn, version, fetch); resp.Topics[0].Partitions[0].ErrorCode != kerr.TopicAuthorizationFailed.Code {
			t.Errorf("Fetch v%d got %+v", version, resp)
		}
	}
	c.tokyo.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if id := req.(*kmsg.OffsetForLeaderEpochRequest).ReplicaID; id != -1 {
			t.Errorf("the broker got replica %d", id)
		}
		return nil, nil, false
	})
	req := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: 1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: "payments", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
	}}
	if topic := testcluster.Do[*kmsg.OffsetForLeaderEpochResponse](conn, 4, req).Topics[0]; topic.Topic != "payments" || topic.Partitions[0].ErrorCode != 0 {
		t.Errorf("got %+v", topic)
	}
}

func TestProducersStartWithEveryClusterDown(t *testing.T) {
	c := newCore(t)
	c.london.Stop()
	c.tokyo.Stop()
	conn, req := c.Dial(t, 1), kmsg.NewPtrInitProducerIDRequest()
	first, second := testcluster.Do[*kmsg.InitProducerIDResponse](conn, 4, req), testcluster.Do[*kmsg.InitProducerIDResponse](conn, 4, req)
	if first.ErrorCode != 0 || first.ProducerEpoch != 0 || first.ProducerID>>61 != 2 || first.ProducerID == second.ProducerID {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestAProduceToAGoneTopicKeepsItsConnectionThroughAnotherClustersOutage(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	c.london.Stop()
	awaitHealth(t, c.Weaver, 0, false)
	for _, version := range []int16{12, 13} {
		gone := named{"gone", translate.TopicID{1, 2, 3}}
		resp := testcluster.Do[*kmsg.ProduceResponse](conn, version, coreProduce(nil, gone))
		if got := coreErrorName(resp.Topics[0].Partitions[0].ErrorCode); got != "NOT_LEADER_FOR_PARTITION" {
			t.Errorf("v%d: got %s, want an error on which the client looks again", version, got)
		}
		resp = testcluster.Do[*kmsg.ProduceResponse](conn, version, coreProduce(nil, c.payments()))
		if got := coreErrorName(resp.Topics[0].Partitions[0].ErrorCode); got != "none" {
			t.Errorf("v%d: the next Produce got %s", version, got)
		}
	}
}
