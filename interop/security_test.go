//go:build interop

package interop

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/errgroup"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testport"
)

const secureListener = "SECURE"

// anySecret finds this test's passwords and stored credentials, any JWT and any PEM key.
var anySecret = regexp.MustCompile(`s3cret|\$4096:|eyJ[\w-]{10}|PRIVATE KEY`)

// gateway is a weaver in front of paris, which wants SCRAM over TLS and ends
// logins after three seconds, and oslo, which wants a client certificate.
type gateway struct {
	*weaver
	paris, oslo *kafkarig.Cluster
	ca          *testauth.CA
	issuer      *testauth.Issuer

	bySASL, byCertificate, bySNI, http address
}

type address string

func (a address) Bootstrap() string { return string(a) }

var gatewayTopics = []string{"orders", "payments"}

func startGateway(t *testing.T) *gateway {
	g := &gateway{weaver: newWeaver(t), ca: testauth.NewCA(t), issuer: testauth.NewIssuer(t)}
	server, client := g.ca.Server("127.0.0.1", "*.kafka.test"), g.ca.Client("weaver")
	var starting errgroup.Group
	for cluster, options := range map[**kafkarig.Cluster]kafkarig.Options{
		&g.paris: {
			Name: "paris", Users: map[string]string{"weaver": "s3cret-w"},
			Listeners:  []kafkarig.Listener{{Name: secureListener, SASL: true, Cert: server.Cert, Key: server.Key}},
			Properties: map[string]string{"connections.max.reauth.ms": "3000"},
		},
		&g.oslo: {Name: "oslo", Listeners: []kafkarig.Listener{{Name: secureListener, Cert: server.Cert, Key: server.Key, ClientCA: g.ca.File}}},
	} {
		dir := t.TempDir()
		starting.Go(func() (err error) {
			if *cluster, err = kafkarig.StartCluster(t.Context(), dir, options); err == nil {
				t.Cleanup((*cluster).Close)
			}
			return err
		})
	}
	must(t, starting.Wait())
	createTopic(t, g.paris, "orders", 1)
	createTopic(t, g.oslo, "payments", 1)

	g.issuer.Register(testauth.Client{ID: "reports", Secret: "s3cret-r", Audience: "kafka", Lifetime: time.Hour})
	g.issuer.Register(testauth.Client{ID: "brief", Secret: "s3cret-b", Audience: "kafka", Lifetime: 12 * time.Second})
	binary, err := buildWeaver()
	must(t, err)
	store := kafkarig.Command(t.Context(), binary, "scram")
	store.Stdin = strings.NewReader("s3cret-a\n")
	stored := strings.ReplaceAll(output(t, store), "\n", "\n    ")

	port := func(n int) address { return address(testport.Addr(g.Port + n)) }
	g.bySASL, g.byCertificate, g.bySNI, g.http = port(0), port(1), port(2), port(3)
	g.Env = []string{"PARIS_PASSWORD=s3cret-w"}
	g.WriteConfig(`
x-tls: &tls {cert: %q, key: %q}
x-ca: &ca %q
listeners:
  - {address: %q, broker_ports: %d, tls: *tls, sasl: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER]}
  - {address: %q, broker_ports: %d, tls: {<<: *tls, client_ca: *ca}}
  - {address: %q, advertise: "b{node}.kafka.test", tls: *tls, sasl: SCRAM-SHA-512}
http: %q
clusters:
  paris: {id: 1, bootstrap: %q, tls: {ca: *ca}, sasl: {mechanism: SCRAM-SHA-512, username: weaver, password: "${PARIS_PASSWORD}"}}
  oslo: {id: 2, bootstrap: %q, tls: {ca: *ca, cert: %q, key: %q}}
oauth: {issuer: %q, audience: kafka}
users:
  alice:
    %s`,
		server.Cert, server.Key, g.ca.File, g.bySASL, g.Port, g.byCertificate, testport.Block(t), g.bySNI, g.http,
		g.paris.SeedsOf(secureListener)[0], g.oslo.SeedsOf(secureListener)[0], client.Cert, client.Key, g.issuer.URL, stored)
	g.Start()
	return g
}

func TestSecuredClientsAndClusters(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	t.Run("franz-go", g.testFranz)
	t.Run("kcat", g.testKcat)
	t.Run("Java", g.testJava)
	t.Run("settings that do not fit a cluster", g.testMisfits)
	t.Run("no secret in any output", g.testSecrets)
}

func (g *gateway) testFranz(t *testing.T) {
	by := func(mechanism sasl.Mechanism) []kgo.Opt {
		return []kgo.Opt{kgo.DialTLSConfig(g.ca.TLS()), kgo.SASL(mechanism)}
	}
	alice := scram.Auth{User: "alice", Pass: "s3cret-a"}
	for name, opts := range map[string][]kgo.Opt{
		"PLAIN":         by(plain.Auth{User: "alice", Pass: "s3cret-a"}.AsMechanism()),
		"SCRAM-SHA-256": by(alice.AsSha256Mechanism()),
		"SCRAM-SHA-512": by(alice.AsSha512Mechanism()),
		"OAUTHBEARER":   by(oauth.Auth{Token: g.issuer.Mint("reports", "kafka", time.Hour)}.AsMechanism()),
		"certificate":   {kgo.DialTLSConfig(g.ca.TLS(g.ca.Client("etl"))), kgo.SeedBrokers(string(g.byCertificate))},
	} {
		for _, topic := range gatewayTopics {
			record := &kgo.Record{Topic: topic, Value: []byte("franz-go " + name)}
			must(t, newClient(t, g.bySASL, opts...).ProduceSync(patiently(t), record).FirstErr())
			if values := readValues(t, g.bySASL, topic, opts...); !slices.Contains(values, string(record.Value)) {
				t.Errorf("%s: %s holds %q", name, topic, values)
			}
		}
	}
}

func (g *gateway) testKcat(t *testing.T) {
	by := func(mechanism, password string) []string {
		return []string{"security.protocol=SASL_SSL", "sasl.mechanism=" + mechanism, "sasl.username=alice", "sasl.password=" + password}
	}
	args := func(settings []string, rest ...string) []string {
		for _, setting := range append(settings, "ssl.ca.location="+g.ca.File) {
			rest = append(rest, "-X", setting)
		}
		return rest
	}
	pair := g.ca.Client("etl")
	for name, client := range map[string]struct {
		at       address
		settings []string
	}{
		"PLAIN":         {g.bySASL, by("PLAIN", "s3cret-a")},
		"SCRAM-SHA-256": {g.bySASL, by("SCRAM-SHA-256", "s3cret-a")},
		"SCRAM-SHA-512": {g.bySASL, by("SCRAM-SHA-512", "s3cret-a")},
		"certificate":   {g.byCertificate, []string{"security.protocol=SSL", "ssl.certificate.location=" + pair.Cert, "ssl.key.location=" + pair.Key}},
	} {
		for _, topic := range gatewayTopics {
			produce := kcatCommand(t, client.at, args(client.settings, "-P", "-t", topic)...)
			produce.Stdin = strings.NewReader("kcat " + name + "\n")
			output(t, produce)
			mustContain(t, output(t, kcatCommand(t, client.at, args(client.settings, "-C", "-e", "-t", topic, "-X", "fetch.wait.max.ms=20")...)), "kcat "+name)
		}
	}

	// The only token that every build of kcat can send is an unsigned one.
	unsigned := []string{"security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER", "enable.sasl.oauthbearer.unsecure.jwt=true", "sasl.oauthbearer.config=principal=reports"}
	for logged, settings := range map[string][]string{
		"wrong password":                        by("SCRAM-SHA-512", "s3cret-x"),
		"does not pass the oauth settings":      unsigned,
		"set its security.protocol to SASL_SSL": {"security.protocol=SSL"},
	} {
		refused := startProgram(t, kcatCommand(t, g.bySASL, args(settings, "-L", "-m", "120")...))
		g.AwaitLog(logged)
		refused.Kill()
		if lines := refused.Lines(); len(lines) > 0 {
			t.Errorf("kcat was served although weaver logged %q: %q", logged, lines)
		}
	}
}

// testJava runs every client in one JVM, as they are slow to start.
func (g *gateway) testJava(t *testing.T) {
	const modules = "org.apache.kafka.common.security."
	by := func(mechanism, password string) map[string]string {
		module := "scram.ScramLoginModule"
		if mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		return map[string]string{"sasl.mechanism": mechanism, "sasl.jaas.config": fmt.Sprintf("%s%s required username=alice password=%q;", modules, module, password)}
	}
	byToken := func(id, secret string) map[string]string {
		return map[string]string{
			"sasl.mechanism":   "OAUTHBEARER",
			"sasl.jaas.config": modules + "oauthbearer.OAuthBearerLoginModule required;",
			"sasl.oauthbearer.client.credentials.client.id":     id,
			"sasl.oauthbearer.client.credentials.client.secret": secret,
			"sasl.login.callback.handler.class":                 modules + "oauthbearer.OAuthBearerLoginCallbackHandler",
			"sasl.oauthbearer.token.endpoint.url":               g.issuer.TokenURL,
			"sasl.login.refresh.window.factor":                  "0.5",
			"sasl.login.refresh.min.period.seconds":             "0",
			"sasl.login.refresh.buffer.seconds":                 "0",
		}
	}
	with := func(settings map[string]string, more ...string) map[string]string {
		for pair := range slices.Chunk(more, 2) {
			settings[pair[0]] = pair[1]
		}
		return settings
	}
	const (
		served  = "ok "
		unaware = "ok disconnects=0 retries=0 "
		// Five of paris's logins, with a gap that outlasts one. So does each long poll.
		longRun, longPoll = "5,5,5", "4000"
	)
	clients := map[string]struct {
		settings map[string]string
		want     string
	}{
		"plain":       {by("PLAIN", "s3cret-a"), served},
		"scram-256":   {by("SCRAM-SHA-256", "s3cret-a"), served},
		"token":       {byToken("reports", "s3cret-r"), served},
		"certificate": {with(map[string]string{}, "bootstrap.servers", string(g.byCertificate), "security.protocol", "SSL", "ssl.keystore.type", "PEM", "ssl.keystore.location", g.ca.Client("etl").Keystore), served},
		"one-port":    {with(by("SCRAM-SHA-512", "s3cret-a"), "bootstrap.servers", strings.Replace(string(g.bySNI), "127.0.0.1", "bootstrap.kafka.test", 1)), served},

		"long-classic":  {with(by("SCRAM-SHA-512", "s3cret-a"), "test.seconds", longRun, "fetch.max.wait.ms", longPoll), unaware},
		"long-consumer": {with(by("SCRAM-SHA-512", "s3cret-a"), "test.seconds", longRun, "fetch.max.wait.ms", longPoll, "group.protocol", "consumer"), unaware},
		"brief-token":   {with(byToken("brief", "s3cret-b"), "test.seconds", "15"), `ok .* logins=[1-9]`},

		"wrong-password":  {by("PLAIN", "s3cret-x"), "refused SaslAuthenticationException"},
		"wrong-mechanism": {with(by("PLAIN", "s3cret-a"), "bootstrap.servers", string(g.bySNI)), "refused UnsupportedSaslMechanismException"},
		"needless-sasl":   {with(by("PLAIN", "s3cret-a"), "bootstrap.servers", string(g.byCertificate), "ssl.keystore.type", "PEM", "ssl.keystore.location", g.ca.Client("etl").Keystore), "refused IllegalSaslStateException"},
		"wrong-ca":        {with(by("PLAIN", "s3cret-a"), "ssl.truststore.location", testauth.NewCA(t).File), "refused SslAuthenticationException"},
	}
	args := []string{strings.Join(gatewayTopics, ",")}
	for name, client := range clients {
		settings := with(map[string]string{}, "bootstrap.servers", string(g.bySASL), "group.id", name, "auto.offset.reset", "earliest",
			"security.protocol", "SASL_SSL", "ssl.truststore.type", "PEM", "ssl.truststore.location", g.ca.File)
		maps.Copy(settings, client.settings)
		args = append(args, propertiesFile(t, settings))
	}
	hosts := filepath.Join(t.TempDir(), "hosts")
	must(t, os.WriteFile(hosts, []byte("127.0.0.1 bootstrap.kafka.test b1.kafka.test b2.kafka.test\n"), 0o600))
	jvm := kafkarig.JVM{Flags: []string{"-Djdk.net.hosts.file=" + hosts, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + g.issuer.TokenURL}}
	out := strings.Join(startProgram(t, jvm.Program(t.Context(), "java", "SecuredClients", args...)).Finish(), "\n")
	t.Log(out)
	for name, client := range clients {
		if !regexp.MustCompile(`(?m)^` + name + " " + client.want).MatchString(out) {
			t.Errorf("%s did not end with %q", name, client.want)
		}
	}
	mustContain(t, g.Log(), "but the listener's sasl is [SCRAM-SHA-512]", "a listener without sasl", "it must trust the CA of tls.cert")
	for _, fault := range []string{"cluster is down", "the broker closed the connection", "the broker hung up", "cannot reach broker"} {
		if strings.Contains(g.Log(), fault) {
			t.Errorf("weaver logged %q", fault)
		}
	}
}

// testMisfits starts a weaver for each wrong setting.
func (g *gateway) testMisfits(t *testing.T) {
	paris, oslo, stranger := g.paris.SeedsOf(secureListener)[0], g.oslo.SeedsOf(secureListener)[0], testauth.NewCA(t).Client("weaver")
	trusting := fmt.Sprintf("tls: {ca: %q}", g.ca.File)
	const password = "sasl: {mechanism: SCRAM-SHA-512, username: weaver, password: s3cret-x}"
	for _, row := range []struct{ bootstrap, keys, logged string }{
		{paris, password, "add tls to the cluster"},
		{g.paris.Bootstrap(), trusting, "check that bootstrap names a TLS port"},
		{paris, "tls: {}", "set the cluster's tls.ca"},
		{paris, trusting, "add sasl to the cluster"},
		{paris, trusting + ", " + password, "the broker refused the login; check the cluster's sasl"},
		{paris, trusting + ", sasl: {mechanism: OAUTHBEARER, token: s3cret-t}", "change the mechanism under the cluster's sasl"},
		{g.paris.Bootstrap(), password, "remove the cluster's sasl"},
		{oslo, trusting, "the cluster's tls.cert"},
		{oslo, fmt.Sprintf("tls: {ca: %q, cert: %q, key: %q}", g.ca.File, stranger.Cert, stranger.Key), "the cluster's tls.cert"},
	} {
		w := startWeaver(t, "clusters: {misfit: {id: 1, bootstrap: %q, %s}}", row.bootstrap, row.keys)
		w.AwaitLog(row.logged)
		w.Kill()
		expectNoSecret(t, "the log", w.Log())
		out, err := w.Command("check", "--connect").CombinedOutput()
		if err == nil || !strings.Contains(string(out), row.logged) {
			t.Errorf("weaver check --connect ended with %v, and should fail with %q:\n%s", err, row.logged, out)
		}
		expectNoSecret(t, "weaver check --connect", string(out))
	}
}

func (g *gateway) testSecrets(t *testing.T) {
	for _, path := range []string{"/metrics", "/readyz", "/", "/api/state", "/api/rules?view=default", "/api/topics?view=default"} {
		resp, err := http.Get("http://" + string(g.http) + path)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		if resp.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", path, resp.Status)
		}
		expectNoSecret(t, path, string(body))
	}
	g.Kill() // check --connect tries its ports
	expectNoSecret(t, "the log", g.Log())
	for _, command := range [][]string{
		{"check"}, {"check", "--connect"}, {"topics"}, {"topics", "--json"}, {"plan", g.ConfigFile()},
		{"explain", "topic", "orders"}, {"explain", "group", "plain"}, {"explain", "transaction", "billing"},
	} {
		out, err := g.Command(command[0], command[1:]...).CombinedOutput()
		if err != nil {
			t.Errorf("weaver %s: %v\n%s", command, err, out)
		}
		expectNoSecret(t, fmt.Sprint("weaver ", command), string(out))
	}
}

func expectNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if text == "" || anySecret.MatchString(text) {
		t.Errorf("%s is empty, or holds a secret:\n%s", where, text)
	}
}
