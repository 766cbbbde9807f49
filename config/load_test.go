package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/certs"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/topicmap"
)

const twoClusters = `clusters:
  london: {id: 1, bootstrap: "a:9092"}
  tokyo: {id: 2, bootstrap: "b:9092"}
`

var byContent = cmp.Options{
	cmp.Transformer("spec", (*topicmap.View).Spec),
	cmp.Transformer("secret", func(s config.Secret) string {
		text, err := s.Reveal()
		return fmt.Sprint(s.IsSet(), text, err)
	}),
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("/conf/weaver.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func same(t *testing.T, want, got any, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, byContent)...); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func fullFile(t *testing.T) string {
	t.Setenv("TOKYO_PASSWORD", " a: #b ")
	data, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEverySectionIsRead(t *testing.T) {
	london, tokyo := topicmap.Cluster{ID: 1, Name: "london"}, topicmap.Cluster{ID: 2, Name: "tokyo", Cordoned: true}
	on := func(clusters ...topicmap.Cluster) []topicmap.Cluster { return clusters }
	limits := config.DefaultLimits()
	limits.ProduceBytes, limits.RequestBytes, limits.Idle, limits.Connections = 10<<20, 65536, 90*time.Minute, 500
	same(t, &config.Config{
		Listeners: []config.Listener{
			{Host: "127.0.0.1", Port: 9092, AdvertiseHost: "localhost", BrokerPorts: 20000},
			{
				Host: "0.0.0.0", Port: 9443, AdvertiseHost: "b{node}.kafka.example.com", AdvertisePort: 443,
				TLS:  &config.ServerTLS{Cert: "/conf/tls.crt", Key: "/conf/tls.key", ClientCA: "/conf/ca.crt"},
				SASL: []string{"PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"},
			},
		},
		HTTP:      config.HTTP{Address: "127.0.0.1:9644", StatusPage: true},
		ClusterID: "woven",
		Snapshot:  "/conf/state/topology",
		Limits:    limits,
		Clusters: []config.Cluster{
			{Cluster: london, Bootstrap: []string{"kafka-a:9092"}},
			{
				Cluster: tokyo, Bootstrap: []string{"kafka-b1:9093", "kafka-b2:9093"}, BrokerIDs: []int32{0, 1, 2, 100},
				TLS:  &config.ClientTLS{CA: "/conf/ca.crt"},
				SASL: &config.Login{Mechanism: "SCRAM-SHA-512", Username: "weaver", Password: config.SecretValue(" a: #b ")},
			},
		},
		Catalog: &config.Catalog{Cluster: 1, Topic: "_weaver_catalog"},
		Users:   map[string]config.User{"dashboard": {Password: config.SecretFile("/conf/dashboard.txt")}},
		OAuth:   &config.OAuth{Issuer: "https://login.example.com", Audience: "kafka", Claim: "sub"},
		Views: []config.View{{Name: "default", Users: []topicmap.Pattern{"*"}, Map: topicmap.NewView(topicmap.Spec{
			Topics: []topicmap.Rule{
				{Name: "orders", Topic: "orders", Clusters: on(london), Allow: topicmap.All, Origin: "weaver.yaml:26"},
				{Name: "payments", Topic: "payments-v2", Clusters: on(tokyo), Allow: topicmap.All, Origin: "weaver.yaml:27"},
				{Name: "ml.*", Topic: "features-*", Clusters: on(tokyo), Allow: topicmap.All, Origin: "weaver.yaml:28"},
				{Name: "audit-*", Topic: "audit-*", Clusters: on(london), Allow: topicmap.Read, Origin: "weaver.yaml:29"},
				{Name: "secret-*", Topic: "secret-*", Clusters: on(london, tokyo), Origin: "weaver.yaml:30"},
				{Name: "team.*", Topic: "team.*", Clusters: on(london, tokyo), Allow: topicmap.All, Catalog: true, Create: topicmap.CreateSpread, Origin: "weaver.yaml:31"},
				{
					Name: "*", Topic: "*", Clusters: on(tokyo, london), Allow: topicmap.All, Collisions: topicmap.CollisionsFirst, Origin: "weaver.yaml:32",
					CreateByConfig: []topicmap.ConfigPlacement{{When: map[string]string{"remote.storage.enable": "true"}, Cluster: 1}},
				},
			},
			Groups:       []topicmap.HomeRule{{Name: "billing-*", ID: "billing-*", Cluster: tokyo, Origin: "weaver.yaml:38"}, topicmap.DefaultHome(london)},
			Transactions: []topicmap.HomeRule{{Name: "billing-*", ID: "b.*", Cluster: tokyo, Origin: "weaver.yaml:40"}, topicmap.DefaultHome(london)},
			Operator:     true,
			CatalogTopic: topicmap.Target{Cluster: 1, Topic: "_weaver_catalog"},
		})}},
	}, parse(t, fullFile(t)))
}

func TestClustersAloneGiveTheirUnionOnLoopback(t *testing.T) {
	c := parse(t, twoClusters)
	same(t, []config.Listener{{Host: "127.0.0.1", Port: 9092, AdvertiseHost: "127.0.0.1", BrokerPorts: 19000}}, c.Listeners)
	same(t, config.HTTP{}, c.HTTP)
	view, err := c.ViewFor(config.Anonymous)
	if err != nil || !c.ImplicitUnion {
		t.Fatalf("view: %v, implicit union: %v", err, c.ImplicitUnion)
	}
	route, _ := view.Map.Route("x")
	same(t, []topicmap.Target{{Cluster: 1, Topic: "x"}, {Cluster: 2, Topic: "x"}}, route.Targets)
}

func TestEncodingsAndLineEndsDoNotMatter(t *testing.T) {
	text := fullFile(t)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		return encoded
	}
	for name, variant := range map[string]string{
		"CRLF": crlf, "BOM": "\ufeff" + text, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace(text), "an empty second document": text + "---\n",
	} {
		t.Run(name, func(t *testing.T) { same(t, parse(t, text), parse(t, variant)) })
	}
}

func TestSpellingsOfTheSameCluster(t *testing.T) {
	t.Setenv("BROKERS", "a:9092,[::1]:9093")
	want := parse(t, `clusters: {x: {id: 10, bootstrap: ["a:9092", "[::1]:9093"], cordoned: true}}`).Clusters
	for _, text := range []string{
		`clusters: {x: {id: "10", bootstrap: "PLAINTEXT://a:9092, plaintext://[::1]:9093,", cordoned: yes}}`,
		`clusters: {x: {id: 010, bootstrap: "${BROKERS}", cordoned: "True"}}`,
		"x-base: &base {id: 3, cordoned: true}\nx-at: &at 'a:9092, [::1]:9093'\nclusters: {x: {<<: *base, id: 10, bootstrap: *at}}",
		"x-a: &a {id: 10}\nx-b: &b {id: 3, cordoned: on}\nclusters: {x: {<<: [*a, *b], bootstrap: ['a:9092,[::1]:9093']}}",
	} {
		same(t, want, parse(t, text).Clusters)
	}
}

func TestVariablesExpandOnceAndCanBeEscaped(t *testing.T) {
	t.Setenv("INNER", "${OTHER}")
	same(t, "${OTHER} ${INNER} $5", parse(t, twoClusters+"cluster_id: ${INNER} $${INNER} $5").ClusterID)
}

func TestTheStatusPageIsOffByDefaultOffLoopback(t *testing.T) {
	for text, want := range map[string]config.HTTP{
		"http: localhost:80":                           {Address: "localhost:80", StatusPage: true},
		"http: '[::1]:80'\nstatus_page: false":         {Address: "[::1]:80"},
		"http: :80":                                    {Address: "0.0.0.0:80"},
		"http: 10.0.0.1:80\nstatus_page: true":         {Address: "10.0.0.1:80", StatusPage: true},
		"http: off\nlisteners: [{address: '[::1]:0'}]": {},
	} {
		same(t, want, parse(t, twoClusters+text).HTTP)
	}
}

func TestLoginsToClusters(t *testing.T) {
	for text, want := range map[string]config.Login{
		"{mechanism: plain, username: u, password: 0123}": {Mechanism: "PLAIN", Username: "u", Password: config.SecretValue("0123")},
		"{mechanism: OAUTHBEARER, token_file: t}":         {Mechanism: "OAUTHBEARER", Token: config.SecretFile("/conf/t")},
		"{mechanism: AWS_MSK_IAM, region: eu-west-2}":     {Mechanism: "AWS_MSK_IAM", Region: "eu-west-2"},
		"{mechanism: OAUTHBEARER, token_url: 'https://i/t', client_id: c, client_secret: s, scopes: a b, extensions: {k: v}}": {
			Mechanism: "OAUTHBEARER", TokenURL: "https://i/t", ClientID: "c", ClientSecret: config.SecretValue("s"),
			Scopes: []string{"a", "b"}, Extensions: map[string]string{"k": "v"},
		},
	} {
		same(t, &want, parse(t, "clusters: {x: {id: 1, bootstrap: 'a:1', sasl: "+text+"}}").Clusters[0].SASL)
	}
}

func storedCredential(bits, iterations int) string {
	key := map[int]string{256: strings.Repeat("A", 43) + "=", 512: strings.Repeat("A", 86) + "=="}[bits]
	return fmt.Sprintf("SCRAM-SHA-%d$%d:c2FsdA==$%s:%s", bits, iterations, key, key)
}

func TestStoredCredentialsAreAStringOrAList(t *testing.T) {
	a, b := storedCredential(256, 4096), storedCredential(512, 8192)
	c := parse(t, twoClusters+"users:\n  one:\n    scram: "+a+"\n  two: {scram: ['"+a+"', '"+b+"']}")
	same(t, map[string]config.User{
		"one": {SCRAM: []config.Secret{config.SecretValue(a)}},
		"two": {SCRAM: []config.Secret{config.SecretValue(a), config.SecretValue(b)}},
	}, c.Users)
}

func TestAnIdentityNeedsExactlyOneView(t *testing.T) {
	c := parse(t, twoClusters+`
users: {alice: {password: a}, bob: {password: b}}
views:
  people: {users: ["a*", "*-prod", "cert:*,O=x"], credentials: {tokyo: {mechanism: PLAIN, username: p, password: q}}}
  jobs: {users: ["cert:CN=etl-*", "oauth:reports"]}
`)
	for identity, want := range map[string]string{
		"alice":             "people",
		"oauth:reports":     "jobs",
		"cert:CN=etl-1":     "jobs",
		"cert:CN=etl-1,O=x": `"cert:CN=etl-1,O=x" is in two views, people and jobs; narrow the users of one`,
		"bob":               `"bob" is in no view; add it to the users of one`,
		"anonymous":         `"anonymous" is in no view; add it to the users of one`,
		"oauth:x-prod":      `"oauth:x-prod" is in no view; add it to the users of one`,
	} {
		if view, err := c.ViewFor(identity); err != nil {
			same(t, want, err.Error())
		} else {
			same(t, want, view.Name)
		}
	}
	people := c.Views[0]
	same(t, "p", people.Credentials[2].Username)
	_, topic := people.Map.Route("x")
	_, group := people.Map.Group("x")
	_, transaction := people.Map.Transaction("x")
	if topic || group || transaction {
		t.Errorf("a view without rules admits: topic %v, group %v, transaction %v", topic, group, transaction)
	}
}

func TestLoadChecksTheFilesThatAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"junk": "junk", "empty": "\n", "weaver.yaml": `clusters:
  x:
    id: 1
    bootstrap: a:1
    tls:
      ca: junk
      cert: junk
      key: junk
users:
  a: {password_file: empty}
  b: {password_file: hunter2}
  c: {password_file: junk}
`} {
		if err := os.WriteFile(filepath.Clean(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := config.Load("weaver.yaml")
	wantFaults(t, err, "6: ca holds no PEM", "7: cert and key must be a matching pair", "10: password_file names an empty file",
		"11: password_file cannot be read: no such file")
}

func TestFlagsGiveWhatTheFileGives(t *testing.T) {
	got, err := config.FromFlags(config.Flags{
		Clusters: []string{"london=a:9092, a2:9092", "tokyo:7=[::1]:1"},
		Listen:   ":9000", Advertise: "weaver", BrokerPorts: 30000, HTTP: "127.0.0.1:80", Anonymous: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	same(t, parse(t, `
clusters: {london: {id: 1, bootstrap: "a:9092,a2:9092"}, tokyo: {id: 7, bootstrap: "[::1]:1"}}
listeners: [{address: "0.0.0.0:9000", advertise: weaver, broker_ports: 30000, anonymous: true}]
http: 127.0.0.1:80
`), got)
}

func TestFlagsCanCarryTopicRules(t *testing.T) {
	c, err := config.FromFlags(config.Flags{Clusters: []string{"a=a:1"}, Topics: "- {name: x, cluster: a, topic: y}"})
	if err != nil {
		t.Fatal(err)
	}
	route, _ := c.Views[0].Map.Route("x")
	same(t, []topicmap.Target{{Cluster: 1, Topic: "y"}}, route.Targets)
}

func TestAFileOfManyRulesLoads(t *testing.T) {
	var text strings.Builder
	text.WriteString(twoClusters + "topics:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "- {name: 't%d.*', cluster: tokyo, topic: '*.%d'}\n", i, i)
	}
	route, _ := parse(t, text.String()).Views[0].Map.Route("t9999.x")
	same(t, []topicmap.Target{{Cluster: 2, Topic: "x.9999"}}, route.Targets)
}

func TestNamedFilesMayBeSavedAsWindowsDoes(t *testing.T) {
	ca := testauth.NewCA(t)
	pair := ca.Server()
	contents := map[string]string{"password": "pässword\n"}
	for name, path := range map[string]string{"ca": ca.File, "cert": pair.Cert, "key": pair.Key} {
		content, _ := os.ReadFile(path)
		contents[name] = string(content)
	}
	for name, saved := range map[string]encoding.Encoding{"BOM": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			contents["weaver.yaml"] = `clusters: {x: {id: 1, bootstrap: "a:1", tls: {ca: ca, cert: cert, key: key}, sasl: {mechanism: PLAIN, username: u, password_file: password}}}`
			for file, content := range contents {
				encoded, _ := saved.NewEncoder().String(strings.ReplaceAll(content, "\n", "\r\n"))
				if err := os.WriteFile(file, []byte(encoded), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			cfg, err := config.Load("weaver.yaml")
			if err != nil {
				t.Fatal(err)
			}
			password, _ := cfg.Clusters[0].SASL.Password.Reveal()
			same(t, "pässword", password)
			if _, err := certs.Client(*cfg.Clusters[0].TLS, zap.NewNop()); err != nil {
				t.Error(err)
			}
		})
	}
}
