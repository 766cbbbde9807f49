package router_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/server"
	"github.com/topic-weaver/weaver/internal/snapshot"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

func mustListen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	mustSucceed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func awaitHealth(t *testing.T, w *testcluster.Weaver, cluster int, up bool) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprint("weaver knows that the cluster's being up is ", up), func() bool { return w.Router.Clusters()[cluster].Up() == up })
}

func mustProduce(t *testing.T, client *kgo.Client, topic string) {
	t.Helper()
	mustSucceed(t, client.ProduceSync(testcluster.Context(t), &kgo.Record{Topic: topic}).FirstErr())
}

func TestAnOutageStaysWithItsCluster(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*testcluster.Cluster) }{
		"dead":   {(*testcluster.Cluster).Stop, (*testcluster.Cluster).Resume},
		"frozen": {(*testcluster.Cluster).Freeze, (*testcluster.Cluster).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCore(t)
			client, stuck := c.Client(t), c.atTokyo(t)
			mustProduce(t, client, "payments")
			produceOutcome(stuck, c.payments())

			outage.begin(c.tokyo)
			stuck.ExpectClosed()
			awaitHealth(t, c.Weaver, 1, false)
			acked := make(chan error, 1)
			client.Produce(testcluster.Context(t), &kgo.Record{Topic: "payments"}, func(_ *kgo.Record, err error) { acked <- err })
			mustProduce(t, client, "orders")
			mustProduce(t, c.Client(t), "orders")

			// Even a connection to one of the absent brokers is answered.
			resp := testcluster.Do[*kmsg.MetadataResponse](c.Dial(t, 102), 12, coreMetadata("payments"))
			if topic := resp.Topics[0]; topic.ErrorCode != 0 || len(topic.Partitions) != 3 || topic.Partitions[0].Leader != -1 {
				t.Errorf("got %+v, want three partitions without leaders", topic)
			}
			outage.end(c.tokyo)
			mustSucceed(t, <-acked)
		})
	}
}

func TestASlowClusterIsWaitedForOnce(t *testing.T) {
	c := newCore(t)
	conn := c.Dial(t, translate.NoNode)
	ask := func() map[string]string {
		return metadataOutcomes(testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("orders", "payments", "nowhere")))
	}
	var probes, lookUps atomic.Int32
	c.tokyo.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if len(req.(*kmsg.MetadataRequest).Topics) > 0 {
			lookUps.Add(1)
		}
		c.tokyo.SleepControl(func() { time.Sleep(2200 * time.Millisecond) })
		probes.Add(1)
		return nil, nil, false
	})
	ask()
	asked, answered := lookUps.Load(), probes.Load()
	testcluster.Eventually(t, "the cluster has given more slow answers", func() bool {
		if got := ask(); got["orders"] != "none" || got["payments"] != "none" || got["nowhere"] != "LEADER_NOT_AVAILABLE" {
			t.Fatalf("got %v", got)
		}
		return probes.Load() > answered+asked+4
	})
	if again := lookUps.Load() - asked; again > 0 {
		t.Errorf("the slow cluster was asked %d more times", again)
	}
}

func TestAProducerResumesAfterARestartWithoutBootstrapping(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, "", london)
	producer, ctx := w.Client(t, kgo.DefaultProduceTopic("orders")), testcluster.Context(t)
	const records = 600
	for n := range records {
		producer.Produce(ctx, kgo.StringRecord(strconv.Itoa(n)), nil)
		switch n % 200 {
		case 50:
			mustSucceed(t, producer.Flush(ctx))
			mustSucceed(t, producer.UpdateSeedBrokers(testport.Addr(w.Listeners[0].Port+1))) // nothing listens there
		case 100:
			w = w.Restart(t)
		}
	}
	mustSucceed(t, producer.Flush(ctx))
	consumer := london.Client(t, kgo.ConsumeTopics("orders"))
	for n := 0; n < records; {
		fetches := consumer.PollFetches(ctx)
		mustSucceed(t, fetches.Err())
		for _, r := range fetches.Records() {
			if string(r.Value) != strconv.Itoa(n) {
				t.Fatalf("record %d is %s", n, r.Value)
			}
			n++
		}
	}
}

func TestAStartDuringAnOutage(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spoil   func(string) string
		warning string
	}{
		"with a snapshot":     {},
		"with half of one":    {func(s string) string { return s[:len(s)/2] }, "incomplete"},
		"with an altered one": {func(s string) string { return strings.Replace(s, "payments", "paymentz", 1) }, "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.SeedTopics(3, "payments"))
			file := filepath.Join(t.TempDir(), "state", "topology")
			w := testcluster.Weave(t, "snapshot: "+file, london, tokyo)
			saved := awaitSnapshot(t, file, "payments")
			w.Stop()
			if test.spoil != nil {
				mustSucceed(t, os.WriteFile(file, []byte(test.spoil(saved)), 0o600))
			}
			tokyo.Stop()
			w = w.Restart(t).Restart(t) // the second reads what the first left

			conn := w.Dial(t, translate.NoNode)
			topic := testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("payments")).Topics[0]
			got := fmt.Sprint(listedOn(conn), " ", len(w.Listeners[0].Ports()), " ports, ", coreErrorName(topic.ErrorCode), " ", len(topic.Partitions))
			want := "[orders payments] 6 ports, none 3"
			if test.spoil != nil {
				want = "[orders] 3 ports, LEADER_NOT_AVAILABLE 0"
			}
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if test.spoil == nil {
				mustProduce(t, w.Client(t), "orders")
			} else if outcomes := getMetadataOutcomes(conn, "orders"); outcomes["orders"] != "LEADER_NOT_AVAILABLE" {
				t.Errorf("got %v, expected a retriable error while tokyo may have a topic of that name", outcomes)
			}
			tokyo.Resume()
			mustProduce(t, w.Client(t), "orders")
			mustProduce(t, w.Client(t), "payments")

			if test.spoil != nil {
				w.Stop()
				mustSucceed(t, os.WriteFile(file, []byte(test.spoil(saved)), 0o600))
				if len(w.Restart(t).Logged(test.warning)) != 1 {
					t.Errorf("no warning says %q", test.warning)
				}
			}
		})
	}
}

func awaitSnapshot(t *testing.T, file, topic string) (content string) {
	t.Helper()
	testcluster.Eventually(t, "the snapshot has "+topic, func() bool {
		data, _ := os.ReadFile(file)
		content = string(data)
		return strings.Contains(content, topic)
	})
	return content
}

func TestASnapshotOfOtherClustersIsIgnored(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "topology")
	w := testcluster.Weave(t, "snapshot: "+file, testcluster.New(t, "london", kfake.SeedTopics(1, "orders")))
	awaitSnapshot(t, file, "orders")
	w.Stop()
	other := testcluster.New(t, "london")
	other.Stop()
	w = testcluster.Weave(t, "snapshot: "+file, other)
	if names := listedOn(w.Dial(t, translate.NoNode)); names != nil || len(w.Logged("it is of another cluster")) != 1 {
		t.Errorf("weaver lists %v, or gave no warning", names)
	}
}

func TestASnapshotIsDiscreditedByTheClustersThatAnswer(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments"))
	file := filepath.Join(t.TempDir(), "topology")
	w := testcluster.Weave(t, "snapshot: "+file, london, tokyo)
	saved := awaitSnapshot(t, file, "payments")
	tokyo.Stop()
	// The same addresses in another environment, where the given cluster has another ID.
	restartAsStranger := func(cluster int) *testcluster.Conn {
		w.Stop()
		topology, _, err := snapshot.Decode([]byte(saved))
		mustSucceed(t, err)
		topology.Clusters[cluster].KafkaID, topology.Clusters[1].Topics[0].Name = "stranger", "ghost"
		mustSucceed(t, snapshot.Write(file, topology))
		w = w.Restart(t)
		return w.Dial(t, translate.NoNode)
	}
	if names := listedOn(restartAsStranger(0)); names != nil || w.Logged("it is of other clusters") == nil {
		t.Errorf("weaver lists %v, or gave no warning", names)
	}

	restartAsStranger(1)
	tokyo.Resume()
	awaitHealth(t, w, 1, true)
	if _, kept := w.Router.Clusters()[1].Default.Topics.ByName("ghost"); kept {
		t.Error("another cluster's topic is still remembered")
	}
}

func TestBrokersComeGoAndMove(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, "", london)
	client := w.Client(t)
	// The second is the first at another address.
	for _, id := range []int32{7, 7, 1, 1001, 70000} {
		_ = london.RemoveNode(id)
		_, _, err := london.AddNode(id, 0)
		mustSucceed(t, err)
		mustSucceed(t, london.MoveTopicPartition("orders", 0, id))
		mustProduce(t, client, "orders")
	}
	if len(w.Logged("brokers [1001] have no port of their own")) == 0 || len(w.Logged("broker_ids: [")) == 0 {
		t.Error("the clash of brokers 1 and 1001 was not logged with its fix")
	}

	_, _, err := london.AddNode(2147483647, 0)
	mustSucceed(t, err)
	mustSucceed(t, london.MoveTopicPartition("orders", 0, 0)) // kfake picks new leaders at random when a broker is added
	testcluster.Eventually(t, "the log names the broker", func() bool { return w.Logged("broker 2147483647 has an ID above") != nil })
	mustProduce(t, w.Client(t), "orders")
	w.Stop()
	_, err = server.Start(w.Router.Config(), zap.NewNop())
	mustRefuse(t, err, "broker 2147483647 has an ID above")
}

func TestAConnectionEndsWhenItsBrokerIsNoLongerListed(t *testing.T) {
	c := newCore(t)
	conn := c.atTokyo(t)
	produceOutcome(conn, c.payments())
	req := coreMetadata()
	req.Topics = []kmsg.MetadataRequestTopic{}
	fenced, err := req.RequestWith(testcluster.Context(t), c.tokyo.Client(t))
	mustSucceed(t, err)
	fenced.Brokers = slices.DeleteFunc(fenced.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == 1 })
	c.tokyo.ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.tokyo.KeepControl()
		return fenced, nil, true
	})
	conn.ExpectClosed()
}

func TestDeadBrokersAreNotListed(t *testing.T) {
	c := newCore(t)
	// Each group has offsets, and so a piece, on both clusters.
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 0, -1)
	offsets.AddOffset("payments", 0, 0, -1)
	groups := []string{"a", "b", "c", "d"}
	for _, group := range groups {
		mustSucceed(t, kadm.NewClient(c.Client(t)).CommitAllOffsets(testcluster.Context(t), group, offsets))
	}
	check := func(want ...int32) {
		t.Helper()
		resp := testcluster.Do[*kmsg.MetadataResponse](c.Dial(t, translate.NoNode), 12, coreMetadata())
		nodes := metadataNodes(resp)
		if !slices.Equal(nodes, want) || !slices.Contains(nodes, resp.ControllerID) {
			t.Fatalf("got the brokers %v and the controller %d, want %v and one of them", nodes, resp.ControllerID, want)
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if p.Leader != -1 && !slices.Contains(nodes, p.Leader) {
					t.Errorf("%s is led by %d, which is not listed", *topic.Topic, p.Leader)
				}
			}
		}
		settings := sarama.NewConfig()
		settings.Version = sarama.V3_6_0_0
		admin, err := sarama.NewClusterAdmin([]string{c.Bootstrap}, settings)
		mustSucceed(t, err)
		defer func() { _ = admin.Close() }()
		listed, err := admin.ListConsumerGroups()
		if err != nil || len(listed) != len(groups) {
			t.Errorf("sarama lists %v, and the error %v", listed, err)
		}
		// sarama merges the brokers' answers, which would hide a repeat.
		var each []string
		for _, node := range nodes {
			for _, g := range testcluster.Do[*kmsg.ListGroupsResponse](c.Dial(t, translate.NodeID(node)), 4, kmsg.NewPtrListGroupsRequest()).Groups {
				each = append(each, g.Group)
			}
		}
		if slices.Sort(each); !slices.Equal(each, groups) {
			t.Errorf("the brokers list %v, want each group once", each)
		}
	}
	mustSucceed(t, c.tokyo.RemoveNode(1))
	check(1, 101, 201, 2, 202)
	c.tokyo.Stop()
	awaitHealth(t, c.Weaver, 1, false)
	check(1, 101, 201)
}

func TestHalfOpenConnectionsAreGivenUp(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, "limits: {stall: 1s}", london)
	// The client itself would wait for longer than the test.
	client := w.Client(t, kgo.ProduceRequestTimeout(time.Second), kgo.RequestTimeoutOverhead(10*time.Minute))
	mustProduce(t, client, "orders")

	joining, held := w.Dial(t, 1), holdJoin(london)
	join := joining.Send(5, &kmsg.JoinGroupRequest{Group: "billing", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "consumer"})
	release := <-held
	london.HalfOpen()
	mustProduce(t, client, "orders")
	close(release) // it has now waited for longer than limits.stall
	joining.Receive(join)

	if w.Logged("the broker did not answer for longer than limits.stall") == nil {
		t.Error("weaver did not say why it gave up")
	}
	if down := w.Logged("cluster is down"); down != nil {
		t.Errorf("one silent connection counted as an outage: %v", down)
	}
}

func TestServeRefusesTwinsAndItself(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london")
	raw := rawConfig{base: testport.Block(t)}
	const file = "clusters: {london: {id: 1, bootstrap: %q}, other: {id: 2, bootstrap: %q}}"
	start := func(other string) error {
		cfg, err := raw.with(file, london.ListenAddrs()[0], other)()
		mustSucceed(t, err)
		_, err = server.Start(cfg, zap.NewNop())
		return err
	}
	mustRefuse(t, start(london.ListenAddrs()[1]), "the same Kafka cluster as")
	// The config cannot see through another spelling of its address.
	mustRefuse(t, start(fmt.Sprintf("[::ffff:127.0.0.1]:%d", raw.base)), "weaver itself")

	// An entry that turns out to be a twin only later stays down.
	late := testport.Addr(raw.base + 1)
	w := raw.start(t, file, london.ListenAddrs()[0], late)
	forwardTo(mustListen(t, late), london.ListenAddrs()[1])
	testcluster.Eventually(t, "the twin is logged", func() bool { return w.Logged("the same Kafka cluster as london") != nil })
	if got := metadataNodes(testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, coreMetadata())); len(got) != 3 {
		t.Errorf("got the brokers %v, want london's", got)
	}
}

func forwardTo(listener net.Listener, address string) {
	pipe := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if broker, err := net.Dial("tcp", address); err == nil {
				go pipe(broker, client)
				go pipe(client, broker)
			}
		}
	}()
}

func TestABrokersOldAddressDoesNotLeadToAnotherCluster(t *testing.T) {
	t.Parallel()
	london, stranger := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "stranger", kfake.SeedTopics(1, "hidden-keys"))
	raw := rawConfig{base: testport.Block(t)}
	_, _, err := london.AddNode(7, raw.base+1)
	mustSucceed(t, err)
	w := raw.start(t, "clusters: {london: {id: 1, bootstrap: %q}}", london.ListenAddrs()[0])
	conn := w.Dial(t, translate.NoNode)
	listedOn(conn)

	london.Stop()
	mustSucceed(t, london.RemoveNode(7))
	var asked atomic.Int32
	stranger.ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) { asked.Add(1); return nil, nil, false })
	forwardTo(mustListen(t, testport.Addr(raw.base+1)), stranger.ListenAddrs()[0])
	testcluster.Eventually(t, "the stranger has answered", func() bool { return asked.Load() >= 3 })
	if names := listedOn(conn); w.Router.Clusters()[0].Up() || !slices.Equal(names, []string{"orders"}) {
		t.Errorf("weaver lists %v, or takes london to be up", names)
	}
}
