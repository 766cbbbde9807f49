package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
)

// served is weaver serve as a process, in front of one broker.
type served struct {
	t      *testing.T
	london *testcluster.Cluster
	base   int
	dir    string
	cmd    *exec.Cmd
}

func newServed(t *testing.T) *served {
	t.Parallel()
	return &served{t: t, london: testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")), base: testport.Block(t), dir: t.TempDir()}
}

func (s *served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *served) path(name string) string { return filepath.Join(s.dir, name) }

// write makes a config with more after its listeners and clusters.
func (s *served) write(name, more string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), fmt.Appendf(nil, "listeners: [{address: %q, broker_ports: %d}]\nhttp: %s\nclusters: {london: {id: 1, bootstrap: %q}}\n%s",
		testport.Addr(s.base), s.base, testport.Addr(s.base+1), s.london.ListenAddrs()[0], more), 0o600))
}

func showingOrdersAs(name string) string {
	return fmt.Sprintf("topics: [{name: %s, cluster: london, topic: orders}]\n", name)
}

func (s *served) start() {
	log, err := os.Create(s.path("log"))
	s.must(err)
	s.cmd = exec.Command("weaver", "serve", "--config", s.path("weaver.yaml"))
	s.cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+s.path("state"))
	s.cmd.Stdout, s.cmd.Stderr = log, log
	s.must(s.cmd.Start())
	s.must(log.Close())
	s.t.Cleanup(func() {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		if s.t.Failed() {
			s.t.Log(s.log())
		}
	})
	s.awaitLog("BOOTSTRAP", 1)
}

func (s *served) log() string {
	text, err := os.ReadFile(s.path("log"))
	s.must(err)
	return string(text)
}

func (s *served) awaitLog(text string, times int) {
	s.t.Helper()
	testcluster.Eventually(s.t, fmt.Sprintf("%q is logged %d times", text, times), func() bool { return strings.Count(s.log(), text) >= times })
}

func (s *served) dial(port int) *testcluster.Conn {
	conn, err := net.Dial("tcp", testport.Addr(port))
	s.must(err)
	return testcluster.NewConn(s.t, conn)
}

func (s *served) metrics() string {
	resp, err := http.Get("http://" + testport.Addr(s.base+1) + "/metrics")
	s.must(err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	s.must(err)
	return string(text)
}

func TestServeFollowsItsConfigFile(t *testing.T) {
	s := newServed(t)
	// The layout of a mounted ConfigMap.
	s.write("v1/weaver.yaml", showingOrdersAs("first"))
	s.must(os.Symlink("v1", s.path("..data")))
	s.must(os.Symlink("..data/weaver.yaml", s.path("weaver.yaml")))
	s.start()
	conn := s.dial(s.base)
	shows := func(name string) bool {
		return slices.ContainsFunc(testcluster.Do[*kmsg.MetadataResponse](conn, 12, kmsg.NewPtrMetadataRequest()).Topics,
			func(topic kmsg.MetadataResponseTopic) bool { return *topic.Topic == name })
	}
	await := func(name string) { testcluster.Eventually(t, "weaver shows "+name, func() bool { return shows(name) }) }

	s.write("v2/weaver.yaml", showingOrdersAs("swapped"))
	s.must(os.Symlink("v2", s.path("..next")))
	s.must(os.Rename(s.path("..next"), s.path("..data")))
	await("swapped")

	s.write("weaver.yaml~", showingOrdersAs("renamed"))
	s.must(os.Rename(s.path("weaver.yaml~"), s.path("weaver.yaml")))
	await("renamed")

	s.write("weaver.yaml", "")
	s.awaitLog("as if half written", 1)
	s.must(os.Remove(s.path("weaver.yaml")))
	s.awaitLog("no such file", 1)
	if metrics := s.metrics(); !shows("renamed") || !strings.Contains(metrics, "weaver_config_stale 1") || !strings.Contains(metrics, `weaver_reloads_total{result="refused"} 2`) {
		t.Errorf("the old map is gone, or the metrics do not show two refusals:\n%s", metrics)
	}

	s.write("weaver.yaml", showingOrdersAs("rewritten"))
	await("rewritten")
	s.must(s.cmd.Process.Signal(syscall.SIGHUP))
	s.awaitLog("the config was reloaded", 4)
	if !strings.Contains(s.metrics(), "weaver_config_stale 0") {
		t.Error("the config still counts as stale")
	}
}

// poll sends a Fetch of an empty topic, and returns when the broker holds it.
func (s *served) poll(conn *testcluster.Conn, waitMillis int32) (await func() error) {
	arrived := make(chan struct{})
	s.london.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.london.DropControl()
		close(arrived)
		return nil, nil, false
	})
	req := kmsg.NewPtrFetchRequest()
	req.MinBytes, req.MaxWaitMillis = 1, waitMillis
	req.Topics = []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	sent := conn.Send(12, req)
	<-arrived
	return func() error {
		_, err := conn.TryReceive(sent)
		return err
	}
}

func TestSIGTERMFinishesWhatIsInFlightUntilTheDeadline(t *testing.T) {
	s := newServed(t)
	s.write("weaver.yaml", "limits: {shutdown: 3s}")
	s.start()
	idle, brief, endless := s.dial(s.base+100), s.dial(s.base+100), s.dial(s.base+100)
	endlessAnswer, briefAnswer := s.poll(endless, 600_000), s.poll(brief, 1000)

	s.must(s.cmd.Process.Signal(syscall.SIGTERM))
	idle.ExpectClosed()
	if conn, err := net.Dial("tcp", testport.Addr(s.base)); err == nil {
		_ = conn.Close()
		t.Error("weaver still accepts connections")
	}
	s.must(briefAnswer())
	brief.ExpectClosed()
	if err := endlessAnswer(); err == nil || os.IsTimeout(err) {
		t.Errorf("the endless poll got %v, want a closed connection", err)
	}
	s.must(s.cmd.Wait())
}
