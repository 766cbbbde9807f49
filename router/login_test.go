package router_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

const (
	everyMechanism = "sasl: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER]"
	aliceAndBob    = "users: {alice: {password: s3cret-a}, bob: {password: s3cret-b}}\n"
)

// loginFixture is a listener with every mechanism. Carol has stored
// credentials, bob is in no view, and oauth:twice is in two.
type loginFixture struct {
	*testcluster.Weaver
	cluster *testcluster.Cluster
	issuer  *testauth.Issuer
}

func newLoginFixture(t *testing.T) loginFixture {
	f := loginFixture{cluster: securedCluster(t), issuer: testauth.NewIssuer(t)}
	stored, err := auth.StoredSCRAM(config.ScramSHA512, "s3cret-c", config.MinIterations)
	if err != nil {
		t.Fatal(err)
	}
	f.Weaver = securedSetup{listener: everyMechanism, rest: fmt.Sprintf(`
users: {alice: {password: s3cret-a}, bob: {password: s3cret-b}, carol: {scram: %q}}
oauth: {issuer: %q, audience: kafka}
views:
  shop: {users: [alice, carol, "oauth:reports", "oauth:tw*"], topics: [{name: orders, cluster: london}]}
  other: {users: ["oauth:*ice"]}
`, stored, f.issuer.URL)}.start(t, f.cluster)
	return f
}

func (f loginFixture) bearer(subject, audience string, lifetime time.Duration) sasl.Mechanism {
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		return oauth.Auth{Token: f.issuer.Mint(subject, audience, lifetime)}, nil
	})
}

func byPLAIN(user, password string) sasl.Mechanism {
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

func bySCRAM(user, password string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
}

func saslHello(conn *testcluster.Conn, version int16, mechanism string) *kmsg.SASLHandshakeResponse {
	return testcluster.Do[*kmsg.SASLHandshakeResponse](conn, version, &kmsg.SASLHandshakeRequest{Mechanism: mechanism})
}

// saslConverse runs a mechanism to its end, or until send reports a refusal.
func saslConverse(t *testing.T, mechanism sasl.Mechanism, send func(token []byte) (reply []byte, ok bool)) {
	t.Helper()
	session, token, err := mechanism.Authenticate(t.Context(), "weaver:9092")
	for done := false; err == nil && !done; {
		reply, ok := send(token)
		if !ok {
			return
		}
		done, token, err = session.Challenge(reply)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// saslLogIn returns the last response of a login.
func saslLogIn(t *testing.T, conn *testcluster.Conn, mechanism sasl.Mechanism) (last *kmsg.SASLAuthenticateResponse) {
	t.Helper()
	if code := saslHello(conn, 1, mechanism.Name()).ErrorCode; code != 0 {
		t.Fatal(kerr.ErrorForCode(code))
	}
	saslConverse(t, mechanism, func(token []byte) ([]byte, bool) {
		last = testcluster.Do[*kmsg.SASLAuthenticateResponse](conn, 2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: token})
		return last.SASLAuthBytes, last.ErrorCode == 0
	})
	return last
}

func expectOrdersListed(t *testing.T, conn *testcluster.Conn) {
	t.Helper()
	topics := testcluster.Do[*kmsg.MetadataResponse](conn, 12, kmsg.NewPtrMetadataRequest()).Topics
	if len(topics) != 1 || *topics[0].Topic != "orders" {
		t.Fatalf("got the topics %+v, want orders", topics)
	}
}

func TestClientsLogInWithEveryMechanismInBothFramings(t *testing.T) {
	t.Parallel()
	f := newLoginFixture(t)
	for name, mechanism := range map[string]sasl.Mechanism{
		"PLAIN":         byPLAIN("alice", "s3cret-a"),
		"SCRAM-SHA-256": scram.Auth{User: "alice", Pass: "s3cret-a"}.AsSha256Mechanism(),
		"SCRAM-SHA-512": bySCRAM("alice", "s3cret-a"),
		"stored PLAIN":  byPLAIN("carol", "s3cret-c"),
		"stored SCRAM":  bySCRAM("carol", "s3cret-c"),
		"OAUTHBEARER":   f.bearer("reports", "kafka", time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			newOrdersClient(t, f.Weaver, kgo.SASL(mechanism)).echo()

			conn := f.Dial(t, translate.NoNode)
			saslHello(conn, 0, mechanism.Name())
			saslConverse(t, mechanism, func(token []byte) ([]byte, bool) {
				writeBareToken(t, conn, token)
				var size uint32
				if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
					t.Fatal(err)
				}
				reply := make([]byte, size)
				_, err := io.ReadFull(conn, reply)
				return reply, err == nil
			})
			expectOrdersListed(t, conn)
		})
	}
}

func writeBareToken(t *testing.T, conn *testcluster.Conn, token []byte) {
	t.Helper()
	if _, err := conn.Write(wire.Seal(append(make([]byte, wire.PrefixBytes), token...))); err != nil {
		t.Fatal(err)
	}
}

func TestFailedLoginsLookAlikeButTheLogSaysWhy(t *testing.T) {
	t.Parallel()
	f := newLoginFixture(t)
	var first *kmsg.SASLAuthenticateResponse
	for _, row := range []struct {
		mechanism sasl.Mechanism
		logged    string
	}{
		{byPLAIN("alice", "s3cret-x"), `PLAIN login failed: user "alice": wrong password`},
		{byPLAIN("s3cret-a", "alice"), "PLAIN login failed: the client's user name is not under users"},
		{bySCRAM("carol", "s3cret-x"), `SCRAM-SHA-512 login failed: user "carol": wrong password`},
		{bySCRAM("nobody", "s3cret-x"), "SCRAM-SHA-512 login failed: the client's user name is not under users"},
		{scram.Auth{User: "carol", Pass: "s3cret-c"}.AsSha256Mechanism(), "no stored credentials for SCRAM-SHA-256"},
		{bySCRAM("bob", "s3cret-b"), `"bob" is in no view`},
		{f.bearer("twice", "kafka", time.Hour), `"oauth:twice" is in two views`},
		{f.bearer("reports", "billing", time.Hour), `expected audience "kafka"`},
		{f.bearer("reports", "kafka", -time.Hour), "token is expired"},
		{oauth.Auth{Token: "s3cret-opaque"}.AsMechanism(), "does not pass the oauth settings"},
		{oauth.Auth{Token: testauth.NewIssuer(t).Mint("reports", "kafka", time.Hour)}.AsMechanism(), "signature"},
	} {
		conn := f.Dial(t, translate.NoNode)
		resp := saslLogIn(t, conn, row.mechanism)
		if first == nil {
			first = resp
		}
		if resp.ErrorCode != kerr.SaslAuthenticationFailed.Code || !reflect.DeepEqual(resp, first) {
			t.Errorf("%s: got %+v, want a refusal like %+v", row.logged, resp, first)
		}
		conn.ExpectClosed()
		awaitWarning(t, f.Weaver, row.logged)
	}

	conn := f.Dial(t, translate.NoNode)
	saslHello(conn, 0, config.Plain)
	writeBareToken(t, conn, []byte("\x00alice\x00s3cret-x"))
	conn.ExpectClosed()
}

func TestNothingButALoginIsServedBeforeALogin(t *testing.T) {
	t.Parallel()
	f := newLoginFixture(t)
	var reached atomic.Int64
	f.cluster.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		metadata, ok := req.(*kmsg.MetadataRequest)
		if isProbe := ok && metadata.Topics != nil && len(metadata.Topics) == 0; !isProbe && req.Key() != int16(kmsg.ApiVersions) {
			reached.Add(1)
		}
		return nil, nil, false
	})
	node := f.Leader(f.cluster, "orders", 0)
	advertised := testcluster.Do[*kmsg.ApiVersionsResponse](f.Dial(t, node), 3, kmsg.NewPtrApiVersionsRequest()).ApiKeys
	stages := map[string]func(*testcluster.Conn){
		"at the start":    func(*testcluster.Conn) {},
		"in the exchange": func(conn *testcluster.Conn) { saslHello(conn, 1, config.Plain) },
		"in a second login": func(conn *testcluster.Conn) {
			saslLogIn(t, conn, byPLAIN("alice", "s3cret-a"))
			saslHello(conn, 1, config.Plain)
		},
	}
	for stage, prepare := range stages {
		for _, api := range advertised {
			if slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}, kmsg.Key(api.ApiKey)) {
				continue
			}
			conn := f.Dial(t, node)
			prepare(conn)
			if resp, err := conn.TryReceive(conn.Send(api.MaxVersion, kmsg.RequestForKey(api.ApiKey))); err == nil {
				t.Errorf("%s was answered %s: %+v", kmsg.NameForKey(api.ApiKey), stage, resp)
			}
			_ = conn.Close()
		}
	}
	awaitWarning(t, f.Weaver, "sent Metadata without logging in, but the listener has sasl; set its security.protocol to SASL_PLAINTEXT")
	if n := reached.Load(); n > 0 {
		t.Errorf("%d requests reached the cluster", n)
	}

	conn := f.Dial(t, node)
	if _, err := conn.Write(binary.BigEndian.AppendUint32(nil, 65<<10)); err != nil {
		t.Fatal(err)
	}
	writeBareToken(t, conn, nil)
	conn.ExpectClosed()
	awaitWarning(t, f.Weaver, "too large before a login")
}

func TestALoginHasADeadlineThatTrafficDoesNotMove(t *testing.T) {
	t.Parallel()
	w := securedSetup{listener: "sasl: PLAIN", rest: aliceAndBob + "limits: {login: 1s}"}.start(t, securedCluster(t))
	loggedIn := w.Dial(t, translate.NoNode)
	saslLogIn(t, loggedIn, byPLAIN("alice", "s3cret-a"))

	silent, chatty := w.Dial(t, translate.NoNode), w.Dial(t, translate.NoNode)
	testcluster.Eventually(t, "a client that only asks for versions is closed", func() bool {
		_, err := chatty.TryReceive(chatty.Send(0, kmsg.NewPtrApiVersionsRequest()))
		return err != nil
	})
	silent.ExpectClosed()
	awaitWarning(t, w, "did not log in within limits.login (1s)")
	expectOrdersListed(t, loggedIn)
}

func TestASecondLoginKeepsItsUserAndMechanism(t *testing.T) {
	t.Parallel()
	f := newLoginFixture(t)
	asAlice := func() *testcluster.Conn {
		conn := f.Dial(t, translate.NoNode)
		saslLogIn(t, conn, byPLAIN("alice", "s3cret-a"))
		return conn
	}
	conn := asAlice()
	saslLogIn(t, conn, byPLAIN("alice", "s3cret-a"))
	expectOrdersListed(t, conn)

	for name, row := range map[string]struct {
		try  func(*testcluster.Conn) int16
		want *kerr.Error
	}{
		"another user":      {func(c *testcluster.Conn) int16 { return saslLogIn(t, c, byPLAIN("carol", "s3cret-c")).ErrorCode }, kerr.SaslAuthenticationFailed},
		"a wrong password":  {func(c *testcluster.Conn) int16 { return saslLogIn(t, c, byPLAIN("alice", "s3cret-x")).ErrorCode }, kerr.SaslAuthenticationFailed},
		"another mechanism": {func(c *testcluster.Conn) int16 { return saslHello(c, 1, config.ScramSHA512).ErrorCode }, kerr.UnsupportedSaslMechanism},
		"the old framing":   {func(c *testcluster.Conn) int16 { return saslHello(c, 0, config.Plain).ErrorCode }, kerr.IllegalSaslState},
		"two handshakes": {func(c *testcluster.Conn) int16 {
			saslHello(c, 1, config.Plain)
			return saslHello(c, 1, config.Plain).ErrorCode
		}, kerr.IllegalSaslState},
		"no handshake": {func(c *testcluster.Conn) int16 {
			return testcluster.Do[*kmsg.SASLAuthenticateResponse](c, 2, kmsg.NewPtrSASLAuthenticateRequest()).ErrorCode
		}, kerr.IllegalSaslState},
	} {
		conn := asAlice()
		if code := row.try(conn); code != row.want.Code {
			t.Errorf("%s: got %v, want %v", name, kerr.ErrorForCode(code), row.want)
		}
		conn.ExpectClosed()
	}
}

func TestAConnectionEndsWithItsTokenUnlessItLogsInAgain(t *testing.T) {
	t.Parallel()
	f := newLoginFixture(t)
	client := newOrdersClient(t, f.Weaver, kgo.SASL(f.bearer("reports", "kafka", 3*time.Second)))
	client.echo()
	renewed, lapsed := f.Dial(t, translate.NoNode), f.Dial(t, translate.NoNode)
	saslLogIn(t, renewed, f.bearer("reports", "kafka", 3*time.Second))
	saslLogIn(t, renewed, f.bearer("reports", "kafka", time.Hour))

	start := time.Now()
	lifetime := time.Duration(saslLogIn(t, lapsed, f.bearer("reports", "kafka", 3*time.Second)).SessionLifetimeMillis) * time.Millisecond
	if lifetime <= 0 || lifetime > 3*time.Second {
		t.Fatalf("a token of 3s gave a session of %s", lifetime)
	}
	lapsed.ExpectClosed()
	if lived := time.Since(start); lived < lifetime {
		t.Errorf("a session of %s ended after %s", lifetime, lived)
	}
	expectOrdersListed(t, renewed)
	client.echo() // its idle connections have ended too
}

func TestSASLSettingsThatDoNotFitTheListener(t *testing.T) {
	t.Parallel()
	c := securedCluster(t)
	for _, row := range []struct {
		setup  securedSetup
		want   *kerr.Error
		offers []string
		logged string
	}{
		{securedSetup{}, kerr.IllegalSaslState, nil, "a listener without sasl; set its security.protocol"},
		{securedSetup{listener: "sasl: SCRAM-SHA-512", rest: aliceAndBob}, kerr.UnsupportedSaslMechanism, []string{config.ScramSHA512},
			`asked for "PLAIN", but the listener's sasl is [SCRAM-SHA-512]`},
	} {
		w := row.setup.start(t, c)
		conn := w.Dial(t, translate.NoNode)
		if resp := saslHello(conn, 1, config.Plain); resp.ErrorCode != row.want.Code || !slices.Equal(resp.SupportedMechanisms, row.offers) {
			t.Errorf("got %+v, want %v and %q", resp, row.want, row.offers)
		}
		conn.ExpectClosed()
		awaitWarning(t, w, row.logged)
	}
}

func TestAUsersPasswordFileIsReadAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := secretFile(t, dir, "alice", "s3cret-old")
	w := securedSetup{listener: "sasl: [PLAIN, SCRAM-SHA-512]", rest: fmt.Sprintf("users: {alice: {password_file: %q}}", file)}.start(t, securedCluster(t))
	open := w.Dial(t, translate.NoNode)
	saslLogIn(t, open, bySCRAM("alice", "s3cret-old"))

	secretFile(t, dir, "alice", "s3cret-new")
	for _, by := range []func(user, password string) sasl.Mechanism{byPLAIN, bySCRAM} {
		for password, works := range map[string]bool{"s3cret-old": false, "s3cret-new": true} {
			if code := saslLogIn(t, w.Dial(t, translate.NoNode), by("alice", password)).ErrorCode; (code == 0) != works {
				t.Errorf("%s gave %v", password, kerr.ErrorForCode(code))
			}
		}
	}
	expectOrdersListed(t, open)
}
