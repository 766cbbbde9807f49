package config_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/topic-weaver/weaver/config"
)

// wantFaults checks that there are exactly as many faults as wants, each with its text.
func wantFaults(t *testing.T, err error, wants ...string) {
	t.Helper()
	faults, _ := errors.AsType[config.Faults](err)
	if len(faults) != len(wants) {
		t.Fatalf("got:\n%v\nwant: %q", err, wants)
	}
	for i, want := range wants {
		if !strings.Contains(faults[i].String(), want) {
			t.Errorf("got:  %v\nwant: %s", faults[i], want)
		}
	}
}

func parseError(text string) error {
	_, err := config.Parse("w.yaml", []byte(text))
	return err
}

func TestEachMistakeGivesOneFault(t *testing.T) {
	cluster := func(rest string) string { return "clusters:\n  x: {id: 1, bootstrap: 'a:1', " + rest + "}" }
	bootstrap := func(text string) string { return "clusters:\n  x:\n    id: 1\n    bootstrap: " + text }
	listener := func(text string) string { return twoClusters + "listeners:\n- {" + text + "}" }
	rule := func(text string) string { return twoClusters + "topics:\n- {" + text + "}" }
	top := func(text string) string { return twoClusters + text }
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for _, c := range [][2]string{
		{"# nothing\n", "w.yaml:1: the file is empty"},
		{"- a", "1: the file must be a set of key: value pairs"},
		{"http: off", "1: the file needs clusters"},
		{"cluster: {}", `1: unknown key "cluster" in the file; did you mean "clusters"?`},
		{"clusters:", "1: clusters is empty"},
		{top("---\nhttp: off"), "5: a second YAML document"},
		{top("http: off\nhttp: off"), `5: "http" is repeated; it is first on line 4`},
		{top("snapshot: true"), "4: snapshot is off, or the path of a file"},
		{top("cluster_id: ${WEAVER_UNSET}"), "4: ${WEAVER_UNSET} is not set"},
		{top("cluster_id: ${A:-b}"), "4: cluster_id has a ${ that does not start a variable"},
		{top("topics:\n\t- {name: a}"), "5: this line is indented with a tab"},
		{"clusters:\n  x:\n    id:1\n    bootstrap: a:1\n", "3: put a space after the key's colon"},
		{"clusters:\n  x:\n    id: 1\n    bootstrap:a:1\nhttp: off\n", "4: put a space after the key's colon"},
		{"clusters:\n  x:\n    bootstrap: [\n      a:1,\n      b:1}\n", "not valid YAML"},
		{top("topics:\n  -{name: a, cluster: london}"), "5: put a space after the - that starts an entry"},
		{"clusters:\n  - x: {id: 1, bootstrap: 'a:1'}", "1: clusters takes names as keys, with no - before them"},
		{top("  topics:\n  - {name: a, cluster: london}"), "4: topics is indented as if it were a cluster"},
		{top("topics:\n  - name: a\n    cluster: london\n   topic: b\nhttp: off"), "7: not valid YAML"},
		{top("topics:\n  - {name: a, cluster: london\n  - {name: b}\n"), "5: not valid YAML"},
		{top("topics:\n  - name: *.events\n    cluster: london"), `5: a name that starts with * needs quotes: "*.events"`},
		{top("topics:\n  - name: *-events\n    cluster: london"), `5: a name that starts with * needs quotes: "*-events"`},
		{top("cluster_id: caf\xe9\nhttp: off"), "4: this is not plain text"},
		{top("http:\u00a0off\ncluster_id: a"), "4: this line has curly quotes or a no-break space"},
		{top("x-a: &a [*a]"), "4: aliases here refer to themselves"},
		{bomb, "7: aliases here refer to themselves, or expand to over"},
		{top("status_page: true"), "4: the status page needs an address"},
		{top("http: 127.0.0.1:19250"), "4: http (port 19250) and the broker ports of 127.0.0.1:9092 for tokyo (19200-19299) overlap"},
		{top("limits: {idle: 30}"), "4: idle must be a time above zero with its unit"},
		{top("limits: {produce_bytes: '1,5MB'}"), "4: produce_bytes must be a size"},
		{top("limits: {produce_bytes: 1GiB}"), "4: buffered_bytes (256 MiB) cannot hold one request of 1.0 GiB"},
		{top("oauth: {issuer: login.example.com, audience: k}"), "4: issuer must be a URL"},
		{top("users: {'cert:CN=a': {password: a}}"), "4: a user's name cannot"},
		{top("users: {a: {}}"), `4: user "a" needs password, password_file or scram`},
		{top("users: {a: {scram: '" + storedCredential(256, 100) + "'}}"), "4: SCRAM takes 4096 to 16384 iterations"},

		{top("  paris: {id: 2, bootstrap: 'c:1'}"), "4: id 2 is already that of cluster tokyo"},
		{top("  paris: {bootstrap: 'c:1'}"), "4: cluster paris needs id, such as id: 3"},
		{top("  paris: {id: 100, bootstrap: 'c:1'}"), "4: id must be a whole number from 1 to 99"},
		{top("  paris: {id: 3, bootstrap: 'B:9092'}"), "4: B:9092 is also the address of cluster tokyo"},
		{bootstrap("a"), `4: bootstrap address "a" is not host:port`},
		{bootstrap("a:99999"), "needs a port up to 65535"},
		{bootstrap("::1:9092"), "an IPv6 address needs brackets"},
		{bootstrap("[::1]:9092"), "4: an IPv6 address needs quotes"},
		{bootstrap("SSL://a:1"), "4: SSL:// does not turn TLS on"},
		{bootstrap("localhost:9092"), "4: localhost:9092 is weaver itself"},
		{cluster("cordoned: maybe"), "2: cordoned must be true or false"},
		{cluster("tls: true"), "2: write tls: {}"},
		{cluster("tls: {cert: a}"), "2: tls needs key"},
		{cluster("broker_ids: [0-2, 2]"), "2: broker 2 is in broker_ids twice"},
		{cluster("broker_ids: [0-2000000000]"), "2: broker_ids lists over 100 brokers"},
		{cluster("broker_ids: [5-2]"), "is not a broker ID or a rising range"},
		{cluster("sasl: {mechanism: SCRAM-SHA512}"), `did you mean "SCRAM-SHA-512"?`},
		{cluster("sasl: {mechanism: PLAIN, username: u}"), "2: sasl needs password or password_file"},
		{cluster("sasl: {mechanism: PLAIN, username: u, password: ${P}}"), "2: inside { } or [ ], a ${VAR} needs quotes"},
		{cluster("sasl: {mechanism: PLAIN, username: u, password: a, password_file: b}"), "not both"},
		{cluster("sasl: {mechanism: AWS_MSK_IAM, username: u}"), "username has no effect with AWS_MSK_IAM"},
		{cluster("sasl: {mechanism: OAUTHBEARER}"), "OAUTHBEARER needs token_file, or token_url"},

		{listener("address: '0.0.0.0:9092', anonymous: true"), "5: clients cannot connect to 0.0.0.0; add advertise"},
		{listener("address: '127.0.0.1:1', advertise: '::'"), "5: clients cannot connect to ::"},
		{listener("address: '10.0.0.1:9092'"), "5: anyone who reaches 10.0.0.1:9092"},
		{listener("address: '10.0.0.1:9092', tls: {cert: a, key: b}"), "5: anyone who reaches"},
		{listener("address: '10.0.0.1:1', anonymous: true, tls: {cert: a, key: b, client_ca: c}"), "contradicts"},
		{listener("address: 'localhost:1', advertise: 'a:2'"), "5: advertise takes a host without a port"},
		{listener("address: 'localhost:1', advertise: 'b{node}.x'"), "so this listener needs tls"},
		{listener("address: 'localhost:1', sasl: PLAIN"), "5: nobody can log in with PLAIN; add users"},
		{listener("address: 'localhost:1', broker_ports: 65400"), "go past 65535"},
		{listener("address: 'localhost:1'}\n- {address: '127.0.0.1:2', broker_ports: 19150"), "6: the broker ports of 127.0.0.1:2 for london (19250-19349) and"},

		{top("topics:"), "4: topics is empty"},
		{top("topics: []"), "4: topics is empty"},
		{rule("name: *, cluster: london"), `5: a name that starts with * needs quotes: "*"`},
		{rule("name: a, cluster: londn"), `5: unknown cluster "londn"; did you mean "london"?`},
		{rule("name: a, clster: london"), `5: unknown key "clster" in a rule; did you mean "cluster"?`},
		{rule("name: a, cluster: london, tokyo"), "quotes around a value with a comma"},
		{rule("name: a, cluster: [tokyo, tokyo]"), "twice"},
		{rule("name: '*a*', cluster: london"), "more than one *"},
		{rule("name: '^a.+', cluster: london"), "not regular expressions"},
		{rule("name: '__*', cluster: london"), "matches nothing"},
		{rule("name: __weaver_refused, cluster: london"), "reserved for weaver's own topics"},
		{rule("name: a, topic: __weaver_refused, cluster: london"), "reserved for weaver's own topics"},
		{top("catalog: {cluster: london, topic: __weaver_refused}"), "reserved for rejected transactions"},
		{rule("name: 'a*', topic: b, cluster: london"), "must both have a *"},
		{rule("name: a, cluster: london, allow: [raed]"), `unknown permission "raed"; did you mean "read"?`},
		{rule("name: a, cluster: london, allow: "), "allow has no value"},
		{rule("name: a, cluster: london, allow: {}"), "allow is empty"},
		{rule("name: a, cluster: london, catalog: true"), "the catalogue needs a place"},
		{rule("name: a, cluster: london, create_by_config: [{when: {a: b}, cluster: tokyo}]"), "add tokyo to this rule's cluster list"},
		{rule("name: 'a*', cluster: london}\n- {name: 'ab*', cluster: tokyo"), `6: rule "ab*" is never reached: rule "a*" (w.yaml:5) matches first`},
		{rule("name: a, cluster: london}\n- {name: b, topic: a, cluster: london"), `6: rule "b" shows nothing`},
		{rule("name: 'a*', topic: '*', cluster: london}\n- {name: '*', cluster: london"), `6: rule "*" shows nothing`},
		{top("groups:\n- {name: '*', cluster: tokyo}\n- {name: a, cluster: london}"), `6: rule "a" is never reached`},

		{top("views: {}"), "4: views is empty"},
		{top("operator: true\nviews: {v: {users: anonymous}}"), "4: operator cannot be at the top level"},
		{top("views: {v: {}}"), `4: view "v" needs users`},
		{top("users: {alice: {password: a}}\nviews: {v: {users: [alise]}}"), `5: unknown user "alise"; did you mean "alice"?`},
		{top("views:\n  v: {users: ['cert:CN=a*']}\n  w: {users: ['cert:*']}"), `6: "cert:CN=a*" is in two views, v and w`},
		{top("views: {v: {users: '*', credentials: {tokio: {mechanism: AWS_MSK_IAM}}}}"), `did you mean "tokyo"?`},
	} {
		t.Run(c[1], func(t *testing.T) { wantFaults(t, parseError(c[0]), c[1]) })
	}
}

func TestAllFaultsComeAtOnceInLineOrder(t *testing.T) {
	wantFaults(t, parseError("topics:\n- {name: a, cluster: y}\nhtp: off\nclusters:\n  x: {id: 0, bootstrap: a}"),
		"2: unknown cluster", "3: unknown key", "5: id must be", "5: bootstrap address")
}

func TestFlagFaultsNameTheFlag(t *testing.T) {
	_, err := config.FromFlags(config.Flags{Clusters: []string{"a:2=a:1", "b=b", "c:1", "a=c:1"}, Listen: ":1", BrokerPorts: -1, HTTP: "80"})
	wantFaults(t, err, "--cluster: each needs a name", `--cluster: "a" is repeated`, "--cluster b: id 2 is already", "--cluster b: bootstrap address",
		"--listen: clients cannot connect to 0.0.0.0; add --advertise", "--broker-ports: broker_ports must be", "accept that with --anonymous", "--http: ")
}

func TestNoSecretAppearsInAFault(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	var files []string
	for _, written := range []string{
		"*hunter2", "&hunter2", "!hunter2", "!hunter2 x", "!!int hunter2 x: y", "[hunter2]", "{hunter2}", "{hunter2: a}", `"hunter2`, `"\qhunter2"`,
		"a: hunter2", "@hunter2", "%hunter2", "${hunter2", "|hunter2", "a, name: *hunter2",
	} {
		files = append(files, "users:\n  a:\n    password: "+written, "users: {a: {password: "+written+"}}")
	}
	files = append(files,
		"users: {a: {password: a,hunter2}}", "users: {a: {password: a,hunter2,hunter2}}", "users: {a: {password: a,hunter2: b}}",
		"users: {a: {password:hunter2}}", "users: {a: {password hunter2}}", "users: {a:hunter2}", "users: {a: hunter2}",
		"users: {a: {pasword: hunter2}}", "users: {a: {scram: hunter2}}", "users:\n  a:\n    password:hunter2: b",
		"  x: {id: 3, bootstrap: 'u:hunter2,a@b:1'}", "  x: {id: '${SECRET}', bootstrap: '${SECRET}'}",
		"  x: {id: 3, bootstrap: 'c:1', tls: {cert: a, key: '-----BEGIN hunter2'}}",
		"oauth: {issuer: 'https://u:hunter2@a', audience: k}",
	)
	for _, file := range files {
		if err := parseError(twoClusters + file); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngives: %v", file, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(twoClusters + "x-a: &a {name: 'a*', cluster: tokyo}\nviews: {v: {users: '*', topics: [{<<: *a, allow: []}], groups: [*a]}}")
	f.Add(twoClusters + "listeners: [{address: ':1', advertise: a, sasl: PLAIN}]\nusers: {a: {password: b}}\nlimits: {idle: 1s}")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := config.Parse("w.yaml", []byte(text))
		if err == nil && (len(c.Listeners) == 0 || len(c.Clusters) == 0 || len(c.Views) == 0) {
			t.Errorf("accepted a config that cannot serve: %+v", c)
		}
	})
}
