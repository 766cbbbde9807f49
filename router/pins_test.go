package router_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/snapshot"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const firstCollisionMap = `topics: [{name: "*", cluster: [london, tokyo], collisions: first}]` + "\n"

// resolveName returns the name of the cluster that serves topic, or else the error's.
func resolveName(t *testing.T, w *testcluster.Weaver, topic string, clusters ...*testcluster.Cluster) string {
	t.Helper()
	described := testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, coreMetadata(topic)).Topics[0]
	for _, c := range clusters {
		if info := c.TopicInfo(topic); described.ErrorCode == 0 && info != nil && w.IDs(c).TopicToVirtual(info.TopicID) == described.TopicID {
			return c.Name
		}
	}
	return coreErrorName(described.ErrorCode)
}

func expectResolution(t *testing.T, w *testcluster.Weaver, topic, expected string, clusters ...*testcluster.Cluster) {
	t.Helper()
	if actual := resolveName(t, w, topic, clusters...); actual != expected {
		t.Fatalf("%s resolves to %s, expected %s", topic, actual, expected)
	}
}

func createDirectly(t *testing.T, c *testcluster.Cluster, topic string) {
	t.Helper()
	_, err := kadm.NewClient(c.Client(t)).CreateTopic(testcluster.Context(t), 1, 1, nil, topic)
	mustSucceed(t, err)
}

func deleteDirectly(t *testing.T, c *testcluster.Cluster, topic string) {
	t.Helper()
	_, err := kadm.NewClient(c.Client(t)).DeleteTopic(testcluster.Context(t), topic)
	mustSucceed(t, err)
}

// freezeMetadata makes c's brokers answer Metadata from their present state until
// the result is set to false. A topic with an entry in errorCodes gets that code
// by name, and is omitted from listings.
func freezeMetadata(t *testing.T, c *testcluster.Cluster, errorCodes map[string]int16) *atomic.Bool {
	t.Helper()
	frozen, err := coreMetadata().RequestWith(testcluster.Context(t), c.Client(t))
	mustSucceed(t, err)
	frozen.Topics = slices.DeleteFunc(frozen.Topics, func(topic kmsg.MetadataResponseTopic) bool { return errorCodes[*topic.Topic] != 0 })
	isActive := new(atomic.Bool)
	isActive.Store(true)
	c.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		req, resp := request.(*kmsg.MetadataRequest), *frozen
		resp.Version = req.Version
		if req.Topics != nil {
			resp.Topics = nil
		}
		for _, requested := range req.Topics {
			topic := kmsg.MetadataResponseTopic{Topic: requested.Topic, TopicID: requested.TopicID, ErrorCode: kerr.UnknownTopicID.Code}
			if requested.Topic != nil {
				topic.ErrorCode = max(errorCodes[*requested.Topic], kerr.UnknownTopicOrPartition.Code)
			}
			for _, known := range frozen.Topics {
				if requested.Topic != nil && *known.Topic == *requested.Topic {
					topic = known
				}
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return &resp, nil, isActive.Load()
	})
	return isActive
}

func TestADenialDoesNotMoveAName(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, firstCollisionMap+"snapshot: "+filepath.Join(t.TempDir(), "topology"), london, tokyo)
	expectResolution(t, w, "orders", "london", london, tokyo)

	isDenied := freezeMetadata(t, london, map[string]int16{"orders": kerr.TopicAuthorizationFailed.Code})
	for range 2 {
		if names := listedOn(w.Dial(t, translate.NoNode)); names != nil {
			t.Errorf("the listing has %v, expected no topic", names)
		}
		expectResolution(t, w, "orders", "TOPIC_AUTHORIZATION_FAILED", london, tokyo)
		w = w.Restart(t)
	}
	// To an instance that london has only ever denied, the topic is absent there.
	expectResolution(t, testcluster.Weave(t, firstCollisionMap, london, tokyo), "orders", "tokyo", london, tokyo)
	isDenied.Store(false)
	expectResolution(t, w, "orders", "london", london, tokyo)
}

func TestAPinEndsOnlyWithItsTopic(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "orders", "clicks"))
	w := testcluster.Weave(t, "", london, tokyo)
	createDirectly(t, london, "orders")
	createDirectly(t, london, "clicks")
	expectResolution(t, w, "orders", "tokyo", london, tokyo)

	_, err := kadm.NewClient(w.Client(t)).DeleteTopic(testcluster.Context(t), "orders")
	mustRefuse(t, err, "INVALID_TOPIC_EXCEPTION")

	isLagging := freezeMetadata(t, tokyo, map[string]int16{"orders": kerr.UnknownTopicOrPartition.Code})
	expectResolution(t, w, "orders", "LEADER_NOT_AVAILABLE", london, tokyo)
	tokyo.ControlKey(int16(kmsg.CreatePartitions), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.CreatePartitionsResponse)
		resp.Topics = []kmsg.CreatePartitionsResponseTopic{{Topic: "orders", ErrorCode: kerr.RequestTimedOut.Code}}
		return resp, nil, true
	})
	expectResolution(t, w, "orders", "LEADER_NOT_AVAILABLE", london, tokyo)
	isLagging.Store(false)
	expectResolution(t, w, "orders", "tokyo", london, tokyo)

	deleteDirectly(t, tokyo, "orders")
	expectResolution(t, w, "orders", "london", london, tokyo)

	// Another instance may have pinned london's copy between the delete and the create.
	deleteDirectly(t, tokyo, "clicks")
	createDirectly(t, tokyo, "clicks")
	expectResolution(t, w, "clicks", "INVALID_TOPIC_EXCEPTION", london, tokyo)
	if strays := w.Router.StrayCopies(); len(strays) > 0 {
		t.Errorf("got the stray copies %v, expected none", strays)
	}
}

func TestANameResolvedDuringAnOutageIsRejectedIfTheClusterReturnsWithACopy(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo")
	running := testcluster.Weave(t, "", london, tokyo)
	restarted := testcluster.Weave(t, "snapshot: "+filepath.Join(t.TempDir(), "topology"), london, tokyo)
	restarted.Stop()
	createDirectly(t, london, "orders")
	createDirectly(t, tokyo, "orders")
	london.Stop()
	awaitHealth(t, running, 0, false)
	restarted = restarted.Restart(t)
	expectResolution(t, restarted, "orders", "LEADER_NOT_AVAILABLE")
	expectResolution(t, running, "orders", "tokyo", tokyo)
	london.Resume()
	for _, w := range []*testcluster.Weaver{running, restarted} {
		awaitHealth(t, w, 0, true)
		expectResolution(t, w, "orders", "INVALID_TOPIC_EXCEPTION")
	}
}

func TestAPinSurvivesAReloadThatAddsAClusterThatIsDown(t *testing.T) {
	t.Parallel()
	london, tokyo, osaka := testcluster.New(t, "london"), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "orders")), testcluster.New(t, "osaka")
	w := testcluster.Weave(t, "", london, tokyo)
	osaka.Stop()
	mustSucceed(t, w.Reweave("", london, tokyo, osaka))
	expectResolution(t, w, "orders", "tokyo", tokyo)
}

func TestASnapshotWithoutPinsStillListsItsTopics(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments"))
	file := filepath.Join(t.TempDir(), "topology")
	w := testcluster.Weave(t, "snapshot: "+file, london, tokyo)
	topology, _, err := snapshot.Decode([]byte(awaitSnapshot(t, file, "payments")))
	mustSucceed(t, err)
	w.Stop()
	topology.Pins = nil
	for i := range topology.Clusters {
		topology.Clusters[i].Listed = false
	}
	mustSucceed(t, snapshot.Write(file, topology))
	tokyo.Stop()
	w = w.Restart(t)
	expectResolution(t, w, "payments", "tokyo", tokyo)
	expectResolution(t, w, "orders", "LEADER_NOT_AVAILABLE")
}

func TestAListingSaysThatItIsIncomplete(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments"))
	tokyo.Stop()
	w := testcluster.Weave(t, "", london, tokyo)
	expectListing := func(expected string) {
		t.Helper()
		resp := testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 13, coreMetadata())
		if actual := fmt.Sprint(coreErrorName(resp.ErrorCode), " ", metadataOutcomes(resp)); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
	expectListing("LEADER_NOT_AVAILABLE map[orders:LEADER_NOT_AVAILABLE]")
	tokyo.Resume()
	awaitHealth(t, w, 1, true)
	expectListing("none map[orders:none payments:none]")
	tokyo.Stop()
	awaitHealth(t, w, 1, false)
	expectListing("none map[orders:none payments:none]")
}

func TestAdminWritesAreDecidedByTheController(t *testing.T) {
	t.Parallel()
	for name, topicMap := range map[string]string{
		"one cluster":      `topics: [{name: "*", cluster: tokyo}]`,
		"several clusters": `topics: [{name: "*", cluster: [tokyo, london]}]`,
		"every cluster":    `topics: [{name: "*", cluster: [tokyo, london], create: every}]`,
		"the catalog":      "catalog: {cluster: london}\n" + `topics: [{name: "*", cluster: tokyo, catalog: true}]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo")
			writer, other := testcluster.Weave(t, topicMap, london, tokyo), testcluster.Weave(t, topicMap, london, tokyo)
			first, second, ctx := kadm.NewClient(writer.Client(t)), kadm.NewClient(other.Client(t)), testcluster.Context(t)
			_, err := first.CreateTopic(ctx, 1, 1, nil, "y")
			mustSucceed(t, err)
			freezeMetadata(t, tokyo, nil)

			created, err := first.CreateTopics(ctx, 1, 1, nil, "x", "by-id")
			mustSucceed(t, errors.Join(err, created.Error()))
			deleted := testcluster.Do[*kmsg.DeleteTopicsResponse](writer.Dial(t, translate.NoNode), 6,
				&kmsg.DeleteTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: created["by-id"].ID}}})
			mustSucceed(t, kerr.ErrorForCode(deleted.Topics[0].ErrorCode))
			altered, err := second.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1000")}}, "x")
			mustSucceed(t, err)
			mustSucceed(t, altered[0].Err)
			_, err = second.DeleteTopic(ctx, "x")
			mustSucceed(t, err)

			_, err = first.DeleteTopic(ctx, "y")
			mustSucceed(t, err)
			_, err = second.CreateTopic(ctx, 1, 1, nil, "y")
			mustSucceed(t, err)
			if tokyo.TopicInfo("x") != nil || tokyo.TopicInfo("y") == nil {
				t.Errorf("tokyo has x: %v, and y: %v; expected only y", tokyo.TopicInfo("x"), tokyo.TopicInfo("y"))
			}
		})
	}
}

func TestNoCopyIsCreatedBesideATopicThatOnlyItsControllerKnows(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.AllowAutoTopicCreation(), kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"})), testcluster.New(t, "tokyo")
	w := testcluster.Weave(t, "", london, tokyo)
	freezeMetadata(t, tokyo, nil)
	createDirectly(t, tokyo, "orders")

	req := coreMetadata("orders", "control")
	req.AllowAutoTopicCreation = true
	testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, req)
	_, err := kadm.NewClient(w.Client(t)).CreateTopic(testcluster.Context(t), 1, 1, nil, "orders")
	mustRefuse(t, err, "TOPIC_ALREADY_EXISTS")
	listed, err := kadm.NewClient(london.Client(t)).ListTopics(testcluster.Context(t))
	mustSucceed(t, err)
	if names := slices.Collect(maps.Keys(listed)); !slices.Equal(names, []string{"control"}) {
		t.Errorf("london has %v, expected only control", names)
	}
}

func TestANameInUseIsNotRepointedThroughBeingHidden(t *testing.T) {
	for name, use := range map[string]func(*testing.T, core){
		"an open connection":           func(t *testing.T, c core) { produceOutcome(c.atTokyo(t), c.payments()) },
		"a Metadata request":           func(t *testing.T, c core) { getMetadataOutcomes(c.Dial(t, 1), "payments") },
		"a request while it is hidden": nil,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCore(t)
			if use != nil {
				use(t, c)
			}
			mustSucceed(t, c.reweave("topic: backend-payments", "topic: backend-payments, allow: []"))
			if use == nil {
				getMetadataOutcomes(c.Dial(t, 1), "payments")
			}
			mustRefuse(t, c.reweave("topic: backend-payments", "topic: only-tokyo"), `"payments" from tokyo/backend-payments to tokyo/only-tokyo (last requested`)
			mustRefuse(t, c.reweave("topic: backend-payments", "topic: not-yet-created"), "running clients would keep their position")
			mustSucceed(t, c.reweave())
		})
	}
}

func TestBindingsOfAllConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	w := testcluster.Weave(t, "limits: {buffered_bytes: 8MiB, produce_bytes: 1MiB, request_bytes: 1MiB}", london)
	// fetchInvented returns an error if the connection is closed.
	fetchInvented := func(conn *testcluster.Conn, topicCount int) error {
		topics := make([]named, topicCount)
		for i := range topics {
			topics[i].name = fmt.Sprint("invented-", i)
		}
		req := coreFetch(topics...)
		req.SessionEpoch = -1
		_, err := conn.TryReceive(conn.Send(12, req))
		return err
	}
	// 4 MiB holds about 12,000 bindings.
	small, largest, medium := w.Dial(t, 1), w.Dial(t, 1), w.Dial(t, 1)
	mustSucceed(t, fetchInvented(small, 100))
	mustSucceed(t, fetchInvented(largest, 9000))
	mustSucceed(t, fetchInvented(medium, 5000))
	largest.ExpectClosed()
	mustSucceed(t, fetchInvented(small, 100))

	// A connection that closes releases its bindings.
	mustSucceed(t, medium.Close())
	mustSucceed(t, largest.Close())
	testcluster.Eventually(t, "one connection is left", func() bool { return w.Proxy.Connections() == 1 })
	mustSucceed(t, fetchInvented(w.Dial(t, 1), 9000))
	if lines := w.Logged("half of limits.buffered_bytes"); len(lines) != 1 {
		t.Errorf("got %q, expected one closed connection", lines)
	}
}
