//go:build interop && compat

package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

// checkConnect has two workers copy two files into the stage's topics, and both
// topics into a third file. Then a new worker must carry on where they stopped.
// Connect creates every topic, and its offsets and status are on the far cluster.
func checkConnect(t *testing.T, l layout) string {
	prefix, dir, port := unique("connect"), t.TempDir(), testport.Block(t)
	s := newStage(t, l, prefix,
		fmt.Sprintf(`{name: %s-configs, cluster: %s}`, prefix, l.home.Name),
		fmt.Sprintf(`{name: "%s-*", cluster: %s, topic: "%[1]s-internal-*"}`, prefix, l.far.Name))
	workers := []*program{startWorker(t, s, port), startWorker(t, s, port+1)}

	sink := filepath.Join(dir, "sink")
	must(t, os.WriteFile(sink, nil, 0o600))
	written := map[string][]string{}
	write := func() {
		for _, topic := range s.names() {
			file, err := os.OpenFile(filepath.Join(dir, topic), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			must(t, err)
			for range 100 {
				line := fmt.Sprintf("%s:%03d", topic, len(written[topic]))
				written[topic] = append(written[topic], line)
				fmt.Fprintln(file, line)
			}
			must(t, file.Close())
		}
	}
	checkCopied := func() {
		want := slices.Concat(written[s.topics[0].name], written[s.topics[1].name])
		workers[0].Await(func([]string) error {
			if got := strings.Count(readText(t, sink), "\n"); got < len(want) {
				return fmt.Errorf("the sink has %d of %d lines", got, len(want))
			}
			return nil
		})
		for _, topic := range s.topics {
			awaitGroupOffsets(t, topic.cluster, "connect-"+prefix, topic.backendName, endOffsets(t, topic.cluster, topic.backendName))
		}
		for _, worker := range workers {
			must(t, worker.Signal(syscall.SIGTERM))
		}
		for _, worker := range workers {
			if err := worker.Wait(patiently(t)); !worker.Exited() {
				t.Fatal(err)
			}
		}
		mustHoldRecords(t, "the sink's lines", strings.Fields(readText(t, sink)), want)
		for _, topic := range s.topics {
			mustHoldRecords(t, "the clusters", readValues(t, topic.cluster, topic.backendName), written[topic.name])
		}
	}

	write()
	s.awaitWorkers(t, len(workers))
	for _, topic := range s.topics {
		putConnector(t, port, topic.name, map[string]string{
			"connector.class": "FileStreamSource", "file": filepath.Join(dir, topic.name), "topic": topic.name,
			"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "1",
		})
		awaitTopic(t, topic.cluster, topic.backendName)
	}
	putConnector(t, port+1, prefix, map[string]string{"connector.class": "FileStreamSink", "file": sink, "topics": strings.Join(s.names(), ",")})
	checkCopied()

	write()
	workers = []*program{startWorker(t, s, port+2)}
	checkCopied()
	return "yes"
}

func startWorker(t *testing.T, s stage, port int) *program {
	const converter = "org.apache.kafka.connect.storage.StringConverter"
	settings := map[string]string{
		"bootstrap.servers":                s.at.Bootstrap(),
		"group.id":                         s.prefix,
		"listeners":                        "http://" + testport.Addr(port),
		"key.converter":                    converter,
		"value.converter":                  converter,
		"plugin.discovery":                 "service_load",
		"offset.flush.interval.ms":         "500",
		"scheduled.rebalance.max.delay.ms": "0",
		"offset.storage.partitions":        "2",
		"status.storage.partitions":        "2",
	}
	for _, store := range []string{"config", "offset", "status"} {
		settings[store+".storage.topic"] = s.prefix + "-" + store + "s"
		settings[store+".storage.replication.factor"] = "1"
	}
	jvm := kafkarig.JVM{Version: kafkaConnect}
	return startProgram(t, jvm.Class(t.Context(), "org.apache.kafka.connect.cli.ConnectDistributed", propertiesFile(t, settings)))
}

func (s stage) awaitWorkers(t *testing.T, workers int) {
	admin := newAdmin(t, s.at)
	eventually(t, func() error {
		described, err := admin.DescribeGroups(patiently(t), s.prefix)
		if group := described[s.prefix]; err == nil && (group.State != "Stable" || len(group.Members) != workers) {
			err = fmt.Errorf("the workers' group is %s, with %d members", group.State, len(group.Members))
		}
		return err
	})
}

// putConnector tries until the worker has started, and is not in a rebalance.
func putConnector(t *testing.T, port int, name string, config map[string]string) {
	body, err := json.Marshal(config)
	must(t, err)
	eventually(t, func() error {
		url := fmt.Sprintf("http://%s/connectors/%s/config", testport.Addr(port), name)
		req, err := http.NewRequestWithContext(patiently(t), http.MethodPut, url, bytes.NewReader(body))
		must(t, err)
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if answer, _ := io.ReadAll(resp.Body); resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", resp.Status, answer)
		}
		return nil
	})
}
