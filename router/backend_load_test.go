package router_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// twoViews has a view for alice and one for bob. The verb takes more keys for bob's.
const twoViews = aliceAndBob + `
views:
  shop: {users: alice, topics: [{name: "*", cluster: london}], groups: [{name: "*", cluster: london}]}
  reports: {users: bob, topics: [{name: "*", cluster: london}], groups: [{name: "*", cluster: london}], %s}
`

func startTwoViews(t *testing.T, c *testcluster.Cluster, reportsKeys string) *testcluster.Weaver {
	return securedSetup{listener: "sasl: PLAIN", rest: fmt.Sprintf(twoViews, reportsKeys)}.start(t, c)
}

func dialAsUser(t *testing.T, w *testcluster.Weaver, node translate.NodeID, user string) *testcluster.Conn {
	conn := w.Dial(t, node)
	saslLogIn(t, conn, byPLAIN(user, "s3cret-"+user[:1]))
	return conn
}

// hasOrdersLeader reports whether Metadata came from the cluster: from the cache, a topic has no leaders.
func hasOrdersLeader(conn *testcluster.Conn) bool {
	topic := testcluster.Do[*kmsg.MetadataResponse](conn, 12, coreMetadata("orders")).Topics[0]
	return topic.ErrorCode == 0 && topic.Partitions[0].Leader >= 0
}

// expectServedFor fails the test if any lookup fails within duration.
func expectServedFor(t *testing.T, conn *testcluster.Conn, duration time.Duration) {
	t.Helper()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for start := time.Now(); time.Since(start) < duration; <-ticker.C {
		if !hasOrdersLeader(conn) {
			t.Fatalf("a lookup failed after %s", time.Since(start))
		}
	}
}

// holdRequests makes a cluster hold the matching requests until release is called, and counts them.
func holdRequests(t *testing.T, c *testcluster.Cluster, key kmsg.Key, matches func(kmsg.Request) bool) (heldCount *atomic.Int64, release func()) {
	heldCount = new(atomic.Int64)
	released := make(chan struct{})
	c.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if matches(req) {
			heldCount.Add(1)
			c.SleepControl(func() { <-released })
		}
		return nil, nil, false
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return heldCount, release
}

func TestAHungTokenURLDelaysOnlyItsView(t *testing.T) {
	t.Parallel()
	isRequested, ended := new(atomic.Bool), make(chan struct{})
	issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		isRequested.Store(true)
		<-ended
	}))
	defer issuer.Close()
	defer close(ended)
	c := securedCluster(t)
	checkTokens(c, 0, func([]byte) ([]byte, error) { return nil, nil })
	w := startTwoViews(t, c, fmt.Sprintf("credentials: {london: {mechanism: OAUTHBEARER, token_url: %q, client_id: reports, client_secret: s3cret-r}}", issuer.URL))

	alice, bob := dialAsUser(t, w, translate.NoNode, "alice"), dialAsUser(t, w, translate.NoNode, "bob")
	sent := bob.Send(12, coreMetadata("orders"))
	testcluster.Eventually(t, "weaver has requested a token", isRequested.Load)
	expectServedFor(t, alice, 3500*time.Millisecond) // past the timeout of bob's lookup
	if topic := bob.Receive(sent).(*kmsg.MetadataResponse).Topics[0]; topic.ErrorCode != kerr.LeaderNotAvailable.Code {
		t.Errorf("expected LEADER_NOT_AVAILABLE for bob, got %+v", topic)
	}
	awaitWarning(t, w, "token_url")
}

func TestHungRelayLoginsDelayOnlyTheirView(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	heldCount, _ := holdRequests(t, c, kmsg.SASLHandshake, func(kmsg.Request) bool { return true })
	w := startTwoViews(t, c, "credentials: {london: {mechanism: PLAIN, username: reports, password: s3cret-r}}")
	for range 40 * runtime.GOMAXPROCS(0) { // each event loop runs 32 dials of a lane at once
		dialAsUser(t, w, 1, "bob").Send(9, kmsg.NewPtrFetchRequest())
	}
	testcluster.Eventually(t, "bob's logins hang", func() bool { return heldCount.Load() >= 4 })

	alice, start := dialAsUser(t, w, 1, "alice"), time.Now()
	testcluster.Do[*kmsg.FetchResponse](alice, 9, kmsg.NewPtrFetchRequest())
	if elapsed := time.Since(start); elapsed > backend.DialTimeout/3 {
		t.Errorf("alice's first Fetch took %s", elapsed)
	}
}

func TestAFullReadQueueDelaysOnlyItsView(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	heldCount, _ := holdRequests(t, c, kmsg.Metadata, func(req kmsg.Request) bool {
		topics := req.(*kmsg.MetadataRequest).Topics
		return len(topics) == 1 && strings.HasPrefix(*topics[0].Topic, "slow")
	})
	w := startTwoViews(t, c, "") // both views use the cluster's own login
	for i := range 40 {
		dialAsUser(t, w, translate.NoNode, "bob").Send(12, coreMetadata(fmt.Sprint("slow-", i)))
	}
	testcluster.Eventually(t, "bob's reads fill his queue", func() bool { return heldCount.Load() >= 16 })
	expectServedFor(t, dialAsUser(t, w, translate.NoNode, "alice"), 3500*time.Millisecond)
}

func TestADialOutlivesTheLookupThatStartedIt(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	checkTokens(c, 0, func([]byte) ([]byte, error) {
		c.SleepControl(func() { time.Sleep(2500 * time.Millisecond) }) // longer than a lookup waits
		return nil, nil
	})
	w := startTwoViews(t, c, "credentials: {london: {mechanism: PLAIN, username: reports, password: s3cret-r}}")
	bob := dialAsUser(t, w, translate.NoNode, "bob")
	testcluster.Eventually(t, "a lookup succeeds", func() bool { return hasOrdersLeader(bob) })
}

func TestConnectionsAreBoundedForEachView(t *testing.T) {
	t.Parallel()
	const clientCount, bound = 300, 256
	c := securedCluster(t)
	heldCount, release := holdRequests(t, c, kmsg.Heartbeat, func(req kmsg.Request) bool { return req.(*kmsg.HeartbeatRequest).Group == "slow" })
	w := startTwoViews(t, c, "")
	var receives []func()
	for range clientCount {
		conn := dialAsUser(t, w, 1, "bob")
		sent := conn.Send(4, &kmsg.HeartbeatRequest{Group: "slow", MemberID: "member"})
		receives = append(receives, func() { conn.Receive(sent) })
	}
	testcluster.Eventually(t, "bob's view has reached its bound", func() bool { return heldCount.Load() >= bound })
	expectServedFor(t, dialAsUser(t, w, 1, "alice"), 500*time.Millisecond)
	if held := heldCount.Load(); held != bound {
		t.Errorf("the broker holds %d requests, expected %d", held, bound)
	}
	release()
	for _, receive := range receives {
		receive()
	}
}

func TestBlockedJoinsDoNotCountAgainstTheConnectionBound(t *testing.T) {
	t.Parallel()
	const memberCount = 300 // above the bound; a rebalance ends only when all have joined
	c := securedCluster(t)
	heldCount, _ := holdRequests(t, c, kmsg.JoinGroup, func(kmsg.Request) bool { return true })
	w := testcluster.Weave(t, "", c)
	for range memberCount {
		w.Dial(t, 1).Send(5, &kmsg.JoinGroupRequest{Group: "billing", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "connect"})
	}
	testcluster.Eventually(t, "every JoinGroup has reached the broker", func() bool { return heldCount.Load() == memberCount })
	expectServedFor(t, w.Dial(t, 1), 200*time.Millisecond)
}

// limitLoginRate makes a cluster accept four logins in any second, and reject others as Amazon MSK does.
func limitLoginRate(c *testcluster.Cluster) (rejectedCount *atomic.Int64) {
	rejectedCount = new(atomic.Int64)
	var acceptedAt []time.Time
	c.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return req.ResponseKind(), nil, true
	})
	c.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		acceptedAt = slices.DeleteFunc(acceptedAt, func(at time.Time) bool { return time.Since(at) > time.Second })
		if len(acceptedAt) < 4 {
			acceptedAt = append(acceptedAt, time.Now())
		} else {
			rejectedCount.Add(1)
			resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("[446c81dc-9ab3-4d4b-b174-4ecd9baa406c]: Too many connects")
		}
		return resp, nil, true
	})
	return rejectedCount
}

func TestALoginRateLimitCausesNoOutage(t *testing.T) {
	t.Parallel()
	const consumerCount = 12
	c := securedCluster(t, kfake.SeedTopics(consumerCount, "events"))
	producer := c.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(consumerCount) {
		mustSucceed(t, producer.ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "events", Partition: partition}).FirstErr())
	}
	rejectedCount := limitLoginRate(c)
	w := securedSetup{cluster: clusterPassword(config.Plain, "s3cret-w")}.start(t, c)
	bystander := newOrdersClient(t, w)
	bystander.echo()

	start := time.Now()
	var servedCount atomic.Int64
	for range consumerCount {
		// Nothing is committed, so each member reads a record once it has a partition.
		member := w.Client(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("events"), kgo.DisableAutoCommit(),
			kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(300*time.Millisecond))
		go func() {
			for t.Context().Err() == nil {
				if member.PollFetches(t.Context()).NumRecords() > 0 {
					servedCount.Add(1)
					return
				}
			}
		}()
	}
	testcluster.Eventually(t, "every consumer has read a record", func() bool {
		bystander.echo()
		return servedCount.Load() == consumerCount
	})
	elapsed := time.Since(start)
	t.Logf("%d logins were rejected in %s", rejectedCount.Load(), elapsed)

	bystander.expectNoDisconnect()
	awaitWarning(t, w, "Too many connects")
	if lines := append(w.Logged("cluster is down"), w.Logged("check the cluster's sasl")...); lines != nil {
		t.Errorf("the rate limit was taken for a failure: %v", lines)
	}
	if limit := 8 + int64(4*elapsed.Seconds()); rejectedCount.Load() > limit {
		t.Errorf("expected at most %d rejected logins", limit)
	}
}

func TestARejectedHealthCheckLoginIsNoOutage(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	var isLimited atomic.Bool
	var rejectedCount atomic.Int64
	c.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		if !isLimited.Load() {
			return nil, nil, false
		}
		rejectedCount.Add(1)
		return &kmsg.SASLAuthenticateResponse{Version: req.GetVersion(), ErrorCode: kerr.SaslAuthenticationFailed.Code, ErrorMessage: new("Too many connects")}, nil, true
	})
	checkTokens(c, time.Second, func([]byte) ([]byte, error) { return nil, nil }) // so that each check needs a new login
	w := securedSetup{cluster: clusterPassword(config.Plain, "s3cret-w")}.start(t, c)
	isLimited.Store(true)
	testcluster.Eventually(t, "several health checks have been rejected", func() bool { return rejectedCount.Load() >= 5 })
	if lines := w.Logged("cluster is down"); lines != nil {
		t.Error(lines)
	}
}

func TestFailedDialsBackOff(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	var rejectedCount atomic.Int64
	checkTokens(c, 0, func([]byte) ([]byte, error) {
		rejectedCount.Add(1)
		return nil, kerr.SaslAuthenticationFailed
	})
	w := startTwoViews(t, c, "credentials: {london: {mechanism: PLAIN, username: reports, password: s3cret-r}}")
	bob := dialAsUser(t, w, translate.NoNode, "bob")
	start := time.Now()
	for range 100 {
		hasOrdersLeader(bob)
		relay := dialAsUser(t, w, 1, "bob")
		if _, err := relay.TryReceive(relay.Send(9, kmsg.NewPtrFetchRequest())); err == nil {
			t.Fatal("a Fetch was relayed without a login")
		}
	}
	// Five backoffs are shorter than the maximum of 0.8 to 1 s.
	if got, limit := rejectedCount.Load(), 6+int64(time.Since(start)/(800*time.Millisecond)); got == 0 || got > limit {
		t.Errorf("200 requests caused %d logins, expected 1 to %d", got, limit)
	}
}
