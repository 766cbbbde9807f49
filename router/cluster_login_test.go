package router_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
)

func clusterPassword(mechanism, password string) string {
	return fmt.Sprintf("sasl: {mechanism: %s, username: weaver, password: %s}", mechanism, password)
}

func wantsPassword(mechanism string) []kfake.Opt {
	return []kfake.Opt{kfake.EnableSASL(), kfake.Superuser(mechanism, "weaver", "s3cret-w")}
}

// checkTokens stands in for the mechanisms that kfake lacks, and counts the logins that pass.
func checkTokens(c *testcluster.Cluster, lifetime time.Duration, check func(token []byte) (reply []byte, err error)) *atomic.Int64 {
	var passed atomic.Int64
	c.ControlKey(int16(kmsg.SASLHandshake), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return req.ResponseKind(), nil, true
	})
	c.ControlKey(int16(kmsg.SASLAuthenticate), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		token, resp := req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		reply, err := check(token)
		if resp.SASLAuthBytes, resp.SessionLifetimeMillis = reply, lifetime.Milliseconds(); err != nil {
			resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("not accepted: "+string(token))
		} else {
			passed.Add(1)
		}
		return resp, nil, true
	})
	return &passed
}

func TestWeaverLogsInToClustersWithAPassword(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	for _, mechanism := range []string{config.Plain, config.ScramSHA256, config.ScramSHA512} {
		c := securedCluster(t, append(wantsPassword(mechanism), kfake.TLS(ca.TLS(ca.Server())))...)
		w := securedSetup{cluster: fmt.Sprintf("tls: {ca: %q}, %s", ca.File, clusterPassword(mechanism, "s3cret-w"))}.start(t, c)
		newOrdersClient(t, w).echo()
	}
}

func TestWeaverLogsInToClustersWithAToken(t *testing.T) {
	t.Parallel()
	issuer := testauth.NewIssuer(t)
	issuer.Register(testauth.Client{ID: "weaver", Secret: "s3cret-w", Audience: "kafka", Lifetime: time.Hour})
	broker, err := auth.NewServer(nil, &config.OAuth{Issuer: issuer.URL, Audience: "kafka"})
	if err != nil {
		t.Fatal(err)
	}
	start := func(keys string) (*testcluster.Weaver, *atomic.Int64) {
		c := securedCluster(t)
		passed := checkTokens(c, 0, func(token []byte) ([]byte, error) {
			exchange, _ := broker.Begin(config.OAuthBearer)
			reply, _, err := exchange.Step(t.Context(), token)
			return reply, err
		})
		return securedSetup{cluster: "sasl: {mechanism: OAUTHBEARER, " + keys + "}"}.start(t, c), passed
	}
	grant := fmt.Sprintf("token_url: %q, client_id: weaver, client_secret: ", issuer.TokenURL)

	w, passed := start(grant + "s3cret-w")
	newOrdersClient(t, w).echo()
	if logins, tokens := passed.Load(), issuer.TokenRequests.Load(); logins < 3 || tokens != 1 {
		t.Errorf("%d logins took %d tokens; want a login on each connection, with one token", logins, tokens)
	}

	w, _ = start(grant + "s3cret-x")
	awaitWarning(t, w, "check it, client_id, client_secret and scopes")

	dir := t.TempDir()
	w, _ = start(fmt.Sprintf("token_file: %q", secretFile(t, dir, "token", issuer.Mint("weaver", "kafka", -time.Hour))))
	awaitWarning(t, w, "the broker refused the login; check the cluster's sasl")
	secretFile(t, dir, "token", issuer.Mint("weaver", "kafka", time.Hour))
	newOrdersClient(t, w).echo()
}

func TestWeaverLogsInToClustersWithIAM(t *testing.T) {
	iam, c := testauth.StaticIAM(t, "eu-west-2"), securedCluster(t)
	passed := checkTokens(c, 0, func(token []byte) ([]byte, error) {
		return []byte(`{"version":"2020_10_22"}`), iam.Check(token, "127.0.0.1")
	})
	newOrdersClient(t, securedSetup{cluster: "sasl: {mechanism: AWS_MSK_IAM, region: eu-west-2}"}.start(t, c)).echo()
	if passed.Load() < 3 {
		t.Errorf("only %d connections logged in", passed.Load())
	}
	awaitWarning(t, securedSetup{cluster: "sasl: {mechanism: AWS_MSK_IAM, region: us-east-1}"}.start(t, c), "the broker refused the login")
	awaitWarning(t, securedSetup{cluster: "sasl: {mechanism: AWS_MSK_IAM}"}.start(t, c), "set region under the cluster's sasl")
}

func TestSASLSettingsThatDoNotFitTheCluster(t *testing.T) {
	t.Parallel()
	secured := securedCluster(t, wantsPassword(config.Plain)...)
	open := securedCluster(t)
	open.ControlKey(int16(kmsg.SASLHandshake), func(req kmsg.Request) (kmsg.Response, error, bool) {
		open.KeepControl() // as Kafka answers, unlike kfake
		return &kmsg.SASLHandshakeResponse{Version: req.GetVersion(), ErrorCode: kerr.IllegalSaslState.Code}, nil, true
	})
	for _, row := range []struct {
		cluster      *testcluster.Cluster
		keys, logged string
	}{
		{secured, "", "if the broker wants a login, add sasl to the cluster"},
		{secured, clusterPassword(config.Plain, "s3cret-x"), "the broker refused the login; check the cluster's sasl"},
		{secured, "sasl: {mechanism: OAUTHBEARER, token: s3cret-t}", `"SCRAM-SHA-512"]; change the mechanism under the cluster's sasl`},
		{open, clusterPassword(config.Plain, "s3cret-w"), "takes no SASL; remove the cluster's sasl"},
	} {
		awaitWarning(t, securedSetup{cluster: row.keys}.start(t, row.cluster), row.logged)
	}

	// The refusal is news, although the cluster was down already.
	secured.Stop()
	w := securedSetup{cluster: clusterPassword(config.Plain, "s3cret-x")}.start(t, secured)
	secured.Resume()
	awaitWarning(t, w, "the broker refused the login")
}

func TestAViewsOwnLoginIsWhatTheClusterSees(t *testing.T) {
	t.Parallel()
	readsOnly := kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "orders", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationRead, Allow: true}
	c := securedCluster(t, append(wantsPassword(config.Plain), kfake.EnableACLs(), kfake.User(config.Plain, "reader", "s3cret-r", readsOnly))...)
	dir := t.TempDir()
	w := securedSetup{listener: "sasl: PLAIN", cluster: clusterPassword(config.Plain, "s3cret-w"), rest: aliceAndBob + fmt.Sprintf(`
views:
  shop: {users: alice, topics: [{name: orders, cluster: london}]}
  reports:
    users: bob
    topics: [{name: orders, cluster: london}]
    credentials: {london: {mechanism: PLAIN, username: reader, password_file: %q}}
`, secretFile(t, dir, "reader", "s3cret-x"))}.start(t, c)

	bob := newOrdersClient(t, w, kgo.SASL(byPLAIN("bob", "s3cret-b")))
	awaitWarning(t, w, "the broker refused the login; check the view's credentials")
	newOrdersClient(t, w, kgo.SASL(byPLAIN("alice", "s3cret-a"))).echo()

	secretFile(t, dir, "reader", "s3cret-r")
	if fetches := bob.PollFetches(testcluster.Context(t)); fetches.NumRecords() != 1 {
		t.Fatalf("bob read %d records: %v", fetches.NumRecords(), fetches.Err())
	}
	if err := bob.ProduceSync(testcluster.Context(t), kgo.StringRecord("x")).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("bob's write gave %v, want the cluster's own refusal", err)
	}
}

func TestClientsDoNotNoticeClusterLoginsExpire(t *testing.T) {
	t.Parallel()
	const lifetime = 2 * time.Second
	// A broker refuses to renew a login whose principal has changed, as IAM's may.
	for name, renewable := range map[string]bool{"renewed in place": true, "renewed by reconnecting": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := beforeExpiringLogins(t, lifetime, renewable)
			client := newOrdersClient(t, w, kgo.FetchMaxWait(lifetime+time.Second/4))
			client.echoFor(lifetime)
			time.Sleep(lifetime + time.Second/2) // every login lapses, one of them under a long poll
			client.echoFor(lifetime / 2)
			client.expectNoDisconnect()
			if warnings := w.Logged("warn "); warnings != nil {
				t.Error(warnings)
			}
		})
	}
}

// A broker reads one request at a time, so the second would meet a lapsed login.
func TestNoRequestQueuesBehindAPollThatOutlastsTheLogin(t *testing.T) {
	t.Parallel()
	const lifetime = time.Second
	conn := beforeExpiringLogins(t, lifetime, true).Dial(t, 1)
	fetch := kmsg.NewPtrFetchRequest()
	fetch.MinBytes, fetch.Topics = 1, []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	testcluster.Do[*kmsg.FetchResponse](conn, 11, fetch)

	long := *fetch
	long.MaxWaitMillis = int32(lifetime.Milliseconds()) + 100
	first, second := conn.Send(11, &long), conn.Send(11, fetch)
	conn.Receive(first)
	conn.Receive(second)
}

func beforeExpiringLogins(t *testing.T, lifetime time.Duration, renewable bool) *testcluster.Weaver {
	c := securedCluster(t, append(wantsPassword(config.ScramSHA256),
		kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": fmt.Sprint(lifetime.Milliseconds())}),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			return expiringListener{listener, lifetime, renewable}, err
		}))...)
	return securedSetup{cluster: clusterPassword(config.ScramSHA256, "s3cret-w")}.start(t, c)
}

// expiringListener takes one request at a time, and ends a connection at the
// first after its login has lapsed, as Kafka does and kfake does not.
type expiringListener struct {
	net.Listener
	lifetime  time.Duration
	renewable bool
}

func (l expiringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &expiringConn{Conn: conn, policy: l, serving: make(chan struct{}, 1)}, err
}

type expiringConn struct {
	net.Conn
	policy  expiringListener
	serving chan struct{}
	frame   bytes.Buffer
	ends    time.Time
}

func (c *expiringConn) Read(p []byte) (int, error) {
	if c.frame.Len() > 0 {
		return c.frame.Read(p)
	}
	if _, err := io.CopyN(&c.frame, c.Conn, wire.PrefixBytes); err != nil {
		return 0, err
	}
	if _, err := io.CopyN(&c.frame, c.Conn, int64(binary.BigEndian.Uint32(c.frame.Bytes()))); err != nil {
		return 0, err
	}
	select {
	case c.serving <- struct{}{}:
	case <-time.After(testcluster.Patience):
	}
	key, loggedIn := wire.ReadHeader(c.frame.Bytes()[wire.PrefixBytes:]).Key, !c.ends.IsZero()
	switch {
	case key == kmsg.SASLAuthenticate:
		c.ends = time.Now().Add(c.policy.lifetime)
	case loggedIn && key == kmsg.SASLHandshake && !c.policy.renewable,
		loggedIn && key != kmsg.SASLHandshake && time.Now().After(c.ends):
		return 0, errors.Join(io.EOF, c.Close())
	}
	return c.frame.Read(p)
}

func (c *expiringConn) Write(response []byte) (int, error) {
	<-c.serving
	return c.Conn.Write(response)
}
