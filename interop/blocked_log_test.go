//go:build interop

package interop

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
)

// getHTTPAddress returns the address that a test's config gives to http.
func (w *weaver) getHTTPAddress() string { return net.JoinHostPort(w.Host, fmt.Sprint(w.Port+1)) }

// getHTTPBody returns an error unless the status is 200.
func (w *weaver) getHTTPBody(path string) (string, error) {
	resp, err := http.Get("http://" + w.getHTTPAddress() + path)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s returned %s", path, resp.Status)
	}
	return string(body), err
}

func (w *weaver) waitForMetricAboveZero(name string) {
	w.t.Helper()
	eventually(w.t, func() error {
		body, err := w.getHTTPBody("/metrics")
		if err == nil && !regexp.MustCompile(`(?m)^`+name+` [1-9]`).MatchString(body) {
			return fmt.Errorf("%s is 0", name)
		}
		return err
	})
}

func (w *weaver) dialBootstrapPort() *testcluster.Conn {
	w.t.Helper()
	conn, err := net.Dial("tcp", w.Bootstrap())
	must(w.t, err)
	return testcluster.NewConn(w.t, conn)
}

// startWithFullPipe starts weaver with its standard output and error on a full pipe, and returns the read end.
func startWithFullPipe(t *testing.T) (*weaver, *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	must(t, writer.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := writer.Write(bytes.Repeat([]byte("\n"), 4<<20)); !os.IsTimeout(err) {
		t.Fatalf("filling the pipe returned %v, expected a timeout", err)
	}
	w := newWeaver(t)
	w.WriteConfig("http: %s\nsnapshot: topology\ntopics: [{name: \"*\", cluster: london}]", w.getHTTPAddress())
	cmd := w.Command("serve")
	cmd.Stdout, cmd.Stderr = writer, writer
	w.Process, err = kafkarig.Spawn(cmd, w.logFile())
	must(t, err)
	eventually(t, func() error {
		_, err := w.getHTTPBody("/metrics")
		if err != nil {
			return err
		}
		conn, err := net.Dial("tcp", w.Bootstrap())
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return w, reader
}

// sendUnsupportedRequests causes over 1 MiB of warnings, varied enough to pass the log's rate limit.
func sendUnsupportedRequests(w *weaver) {
	for version := range uint32(100) {
		for key := range uint32(80) {
			if kmsg.Key(key) == kmsg.ApiVersions {
				continue // any version gets a response
			}
			conn := w.dialBootstrapPort()
			must(w.t, binary.Write(conn, binary.BigEndian, [4]uint32{12, key<<16 | (1000 + version)}))
			conn.ExpectClosed()
			conn.Close()
		}
	}
}

func newCreateTopicsRequest(names ...string) *kmsg.CreateTopicsRequest {
	req := kmsg.NewPtrCreateTopicsRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	return req
}

// checkServingWithoutLog checks that records and commits flow, and that an admin write is rejected without effect.
func checkServingWithoutLog(t *testing.T, w *weaver, topic, newTopic string) {
	produceValues(t, w, topic, "first")
	member := newClient(t, w, kgo.ConsumerGroup(unique("readers")), kgo.ConsumeTopics(topic))
	must(t, member.PollFetches(patiently(t)).Err())
	must(t, member.CommitUncommittedOffsets(patiently(t)))
	member.Close()
	_, err := w.getHTTPBody("/healthz")
	must(t, err)

	conn := w.dialBootstrapPort()
	conn.Send(7, newCreateTopicsRequest(newTopic))
	conn.ExpectClosed()
	topics, err := newAdmin(t, london).ListTopics(patiently(t))
	must(t, err)
	if topics.Has(newTopic) {
		t.Errorf("%s was created without an audit line", newTopic)
	}
}

func TestFullLogPipeStopsNoTraffic(t *testing.T) {
	t.Parallel()
	topic, newTopic := unique("orders"), unique("created")
	createTopic(t, london, topic, 1)
	w, reader := startWithFullPipe(t)
	sendUnsupportedRequests(w)
	w.waitForMetricAboveZero("weaver_log_dropped_lines_total")
	checkServingWithoutLog(t, w, topic, newTopic)

	// Java's admin client retries across the closed connections, and succeeds once the output resumes.
	retriedPattern := regexp.MustCompile(`(?m)^weaver_handled_requests_total{api="CreateTopics"} ([3-9]|\d\d+)$`)
	creator := startProgram(t, toolCommand(t, "kafka-topics", "--bootstrap-server", w.Bootstrap(), "--create", "--topic", newTopic))
	eventually(t, func() error {
		body, err := w.getHTTPBody("/metrics")
		if err == nil && !retriedPattern.MatchString(body) {
			return fmt.Errorf("kafka-topics has not retried: %s", creator.Stderr())
		}
		return err
	})
	logFile, err := os.OpenFile(w.logFile(), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	go func() {
		defer logFile.Close()
		_, _ = io.Copy(logFile, reader)
	}()
	creator.AwaitLine("Created topic")
	for _, text := range []string{"BOOTSTRAP", "lines were dropped while the log's output was blocked", `"name":"` + newTopic} {
		w.AwaitLog(text)
	}
	_, err = newAdmin(t, london).DeleteTopic(patiently(t), newTopic)
	must(t, err)
}

func TestBlockedLogDelaysNoExitAndLosesNoAuditLine(t *testing.T) {
	t.Parallel()
	for name, hasReader := range map[string]bool{"the pipe is full": true, "the reader has exited": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			topic, group := unique("orders"), unique("reset")
			createTopic(t, london, topic, 1)
			w, reader := startWithFullPipe(t)
			if !hasReader {
				must(t, reader.Close())
				w.waitForMetricAboveZero("weaver_log_dropped_lines_total")
			}
			checkServingWithoutLog(t, w, topic, unique("created"))

			reset := kmsg.NewPtrOffsetCommitRequest()
			reset.Group, reset.Generation = group, -1
			reset.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}
			eventually(t, func() error {
				return kerr.ErrorForCode(testcluster.Do[*kmsg.OffsetCommitResponse](w.dialBootstrapPort(), 8, reset).Topics[0].Partitions[0].ErrorCode)
			})
			w.waitForMetricAboveZero("weaver_log_queued_audit_bytes")

			must(t, w.Signal(syscall.SIGTERM))
			must(t, w.Wait(patiently(t)))
			files, err := filepath.Glob(filepath.Join(w.Dir, "weaver-audit-*.log"))
			if err != nil || len(files) != 1 {
				t.Fatalf("the audit files are %q, with error %v; expected one", files, err)
			}
			mustContain(t, readText(t, files[0]), `"name":"`+group, `"outcome":"ok"`)
		})
	}
}

func TestDeniedAdminWritesAreSummarised(t *testing.T) {
	t.Parallel()
	const requestCount, namesPerRequest = 5, 50_000
	prefix := unique("allowed")
	w := startWeaver(t, "topics: [{name: \"%s.*\", cluster: tokyo, topic: \"%[1]s-*\"}, {name: \"*\", cluster: london, allow: [read]}]", prefix)
	conn := w.dialBootstrapPort()
	for requestIndex := range requestCount {
		names := make([]string, namesPerRequest)
		for i := range names {
			names[i] = fmt.Sprint("t", i)
		}
		allowed := fmt.Sprint(prefix, ".", requestIndex)
		resp := testcluster.Do[*kmsg.CreateTopicsResponse](conn, 7, newCreateTopicsRequest(append(names, allowed)...))
		must(t, kerr.ErrorForCode(resp.Topics[namesPerRequest].ErrorCode))
		mustContain(t, w.Log(), `"name":"`+allowed+`"`)
		_, err := newAdmin(t, w).DeleteTopic(patiently(t), allowed)
		must(t, err)
	}
	must(t, w.Signal(syscall.SIGTERM))
	must(t, w.Wait(patiently(t)))

	deniedCount := 0
	for line := range strings.Lines(w.Log()) {
		var fields struct {
			Outcome string
			Items   int
		}
		if json.Unmarshal([]byte(line), &fields) == nil && fields.Outcome == kerr.PolicyViolation.Message {
			deniedCount += max(fields.Items, 1)
		}
	}
	if logBytes := len(w.Log()); deniedCount != requestCount*namesPerRequest || logBytes > 256<<10 {
		t.Errorf("the log has %d bytes and counts %d denials, expected under 256 KiB and %d", logBytes, deniedCount, requestCount*namesPerRequest)
	}
	t.Logf("the log has %d bytes", len(w.Log()))
}
