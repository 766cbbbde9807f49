package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const benchUser, benchPassword = "bench", "not-a-secret"

// An operation is something that only weaver does. It is given a running one.
type operation func(ctx context.Context, w runningWeaver) error

type runningWeaver struct {
	route
	binary  string
	process *process
}

func operations() []load {
	var loads []load
	add := func(name string, do operation) {
		l := load{table: weaverOnly, topics: 1, partitions: 1, partitionBytes: kib, operation: do}
		l.name, l.scale = name+"-5-clusters", tenthScale
		loads = append(loads, l)
		l.name, l.scale = name+"-50-clusters", fullScale
		loads = append(loads, l)
	}
	add("command-check", command("is valid", "check"))
	add("command-topics", command("c3.topic-00199", "topics"))
	add("command-explain", command("found", "explain", "topic", "c3.topic-00199"))
	add("command-plan", func(ctx context.Context, w runningWeaver) error { return command("", "plan", w.configFile())(ctx, w) })
	add("reload", reload)
	add("http-metrics", page("/metrics", "weaver_"))
	add("http-status", page("/api/state", "c3"))
	add("http-status-rules", page("/api/rules?view=default", "team-"))
	for _, mechanism := range []sasl.Mechanism{
		plain.Auth{User: benchUser, Pass: benchPassword}.AsMechanism(),
		scram.Auth{User: benchUser, Pass: benchPassword}.AsSha256Mechanism(),
	} {
		loads = append(loads, load{name: "login-" + strings.ToLower(mechanism.Name()), table: weaverOnly, topics: 1, partitions: 1, partitionBytes: kib, sasl: true, operation: logIn(mechanism)})
	}
	return loads
}

func holds(output []byte, want string, err error) error {
	if err == nil && !bytes.Contains(output, []byte(want)) {
		err = fmt.Errorf("no %q", want)
	}
	if err != nil {
		return fmt.Errorf("%w in: %.500s", err, output)
	}
	return nil
}

func command(want string, args ...string) operation {
	return func(ctx context.Context, w runningWeaver) error {
		output, err := exec.CommandContext(ctx, w.binary, append(slices.Clip(args), "--config", w.configFile())...).CombinedOutput()
		return holds(output, want, err)
	}
}

func page(path, want string) operation {
	return func(ctx context.Context, w runningWeaver) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+w.http()+path, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return holds(body, want, err)
	}
}

func reload(ctx context.Context, w runningWeaver) error {
	const done = "the config was reloaded"
	before := w.process.logged(done)
	if err := syscall.Kill(w.process.PID(), syscall.SIGHUP); err != nil {
		return err
	}
	return await(ctx, done, func() bool { return w.process.logged(done) > before })
}

// logIn includes the client's own work, which for SCRAM is most of it.
func logIn(mechanism sasl.Mechanism) operation {
	return func(ctx context.Context, w runningWeaver) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(w.listen()), kgo.SASL(mechanism))
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Ping(ctx)
	}
}
