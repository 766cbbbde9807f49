package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/topic-weaver/weaver/internal/testport"
)

const (
	direct       = "direct"
	weaver       = "weaver"
	haproxy      = "haproxy"
	haproxyTuned = "haproxy-tuned"
	kroxylicious = "kroxylicious"
	// haproxyCopying shows what copying alone costs.
	haproxyCopying = "haproxy-copying"

	// renamedPrefix makes a name longer, so weaver cannot rename in place.
	renamedPrefix = "woven."
)

// A contender is a way to reach a broker.
type contender struct {
	name string
	// command prepares a proxy for the route. It is nil for direct.
	command func(route) ([]string, error)
	binary  string // set for weaver
	renames bool
	jvm     bool
	serves  func(load) bool // nil if it is set up for every load
}

func (c contender) takes(l load) bool {
	return (l.operation == nil || c.binary != "") && (c.serves == nil || c.serves(l))
}

// A route is what a proxy is asked to do.
type route struct {
	load
	dir   string // for its files
	certs *certs

	ports    int // the first of a block of free ones
	upstream string
	others   []string // clusters for weaver alone
}

func (r route) http() string { return testport.Addr(r.ports + 1) }

func (r route) configFile() string { return filepath.Join(r.dir, "weaver.yaml") }

func (r route) listen() string { return testport.Addr(r.ports) }

// findContenders fails unless every contender that was asked for can run.
func findContenders(ctx context.Context, o options, dir string) ([]contender, error) {
	var found []contender
	for name := range strings.SplitSeq(o.contenders, ",") {
		c, err := builtIn(ctx, strings.TrimSpace(name), o, dir)
		if err != nil {
			return nil, fmt.Errorf("contender %q: %w", name, err)
		}
		found = append(found, c)
	}
	for _, proxy := range o.proxies {
		name, line, _ := strings.Cut(proxy, "=")
		if name == "" || line == "" {
			return nil, fmt.Errorf("--proxy %q: want NAME=COMMAND", proxy)
		}
		isPlaintext := func(l load) bool { return !l.usesTLS() }
		found = append(found, contender{name: name, serves: isPlaintext, command: func(r route) ([]string, error) {
			return []string{
				"env", "LISTEN=" + r.listen(), "UPSTREAM=" + r.upstream, "BROKER_PORT=" + strconv.Itoa(r.ports+1),
				"sh", "-c", "exec " + line,
			}, nil
		}})
	}
	for i, c := range found {
		if slices.ContainsFunc(found[:i], func(other contender) bool { return other.name == c.name }) {
			return nil, fmt.Errorf("two contenders are called %q", c.name)
		}
	}
	return found, nil
}

func builtIn(ctx context.Context, name string, o options, dir string) (contender, error) {
	switch name {
	case direct:
		return contender{name: name}, nil
	case weaver:
		binary, err := weaverBinary(ctx, o.weaver, dir)
		return contender{name: name, binary: binary, renames: true, command: func(r route) ([]string, error) {
			return []string{binary, "serve", "--config", r.configFile()}, os.WriteFile(r.configFile(), []byte(weaverConfig(r)), 0o600)
		}}, err
	case kroxylicious:
		return kroxyliciousContender(ctx, dir)
	case haproxy, haproxyTuned, haproxyCopying:
		binary, err := exec.LookPath("haproxy")
		if err != nil {
			return contender{}, fmt.Errorf("%w; install HAProxy, or leave it out of --contenders", err)
		}
		// Only frames of many small parts make weaver copy where HAProxy splices.
		serves := func(l load) bool {
			return name != haproxyCopying || l.table == largeFrames && l.topics*l.partitions > 1 && l.partitionBytes < mib
		}
		return contender{name: name, serves: serves, command: func(r route) ([]string, error) {
			file := filepath.Join(r.dir, "haproxy.cfg")
			return []string{binary, "-db", "-f", file}, os.WriteFile(file, []byte(haproxyConfig(r, name)), 0o600)
		}}, nil
	}
	return contender{}, fmt.Errorf("not one of %s; add any other with --proxy", defaultContenders)
}

func weaverBinary(ctx context.Context, given, dir string) (string, error) {
	if given != "" {
		return exec.LookPath(given)
	}
	binary := filepath.Join(dir, "weaver")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/topic-weaver/weaver/cmd/weaver")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w; run from the repository, or give --weaver\n%s", err, output)
	}
	return binary, nil
}

func weaverConfig(r route) string {
	var listenerSecurity, clusterTLS, prefix string
	if r.clientTLS {
		listenerSecurity = fmt.Sprintf(", tls: {cert: %q, key: %q}", r.certs.certFile, r.certs.keyFile)
	}
	if r.clusterTLS {
		clusterTLS = fmt.Sprintf(", tls: {ca: %q}", r.certs.certFile)
	}
	if r.renamed {
		prefix = renamedPrefix
	}
	brokerPorts, users := r.ports, ""
	clusters, rules := r.scale.yaml(r.others)
	if len(r.others) > 3 {
		brokerPorts = wideBrokerPorts
	}
	if r.tool != nil {
		rules = fmt.Sprintf("  - {name: %s, cluster: c0}\n", awayTopic)
	}
	if r.sasl {
		listenerSecurity += ", sasl: [PLAIN, SCRAM-SHA-256]"
		users = fmt.Sprintf("users: {%s: {password: %s}}", benchUser, benchPassword)
	}
	return fmt.Sprintf(`listeners:
  - {address: %q, broker_ports: %d%s}
http: %q
snapshot: topology
clusters:
  backend: {id: 1, bootstrap: %q%s}
%stopics:
%s  - {name: "%s*", cluster: backend, topic: "*"}
%s
`, r.listen(), brokerPorts, listenerSecurity, r.http(), r.upstream, clusterTLS, clusters, rules, prefix, users)
}

func haproxyConfig(r route, name string) string {
	var global, options, bindTLS, serverTLS string
	switch {
	case name == haproxyCopying:
		global = "tune.bufsize 1048576"
	case name == haproxyTuned && r.usesTLS(): // TLS cannot be spliced
		global = "tune.bufsize 262144"
	case name == haproxyTuned:
		global, options = "tune.pipesize 1048576", "option splice-request\n  option splice-response"
	}
	// Go picks this suite, while OpenSSL would pick the slower AES-256.
	const suite = "TLS_AES_128_GCM_SHA256"
	if r.clientTLS {
		bindTLS = fmt.Sprintf("ssl ciphersuites %s crt %q", suite, r.certs.certFile)
	}
	if r.clusterTLS {
		serverTLS = fmt.Sprintf("ssl ciphersuites %s verify required ca-file %q", suite, r.certs.certFile)
	}
	return fmt.Sprintf(`global
  %s
listen kafka
  mode tcp
  timeout connect 10s
  timeout client 10m
  timeout server 10m
  %s
  bind %s %s
  server broker %s %s
`, global, options, r.listen(), bindTLS, r.upstream, serverTLS)
}
