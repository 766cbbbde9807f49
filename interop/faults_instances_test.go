//go:build interop

package interop

// Faults of weaver's processes and of the balancer.

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// faultInstance is a weaver whose stdout and stderr are a pipe that the test can block.
type faultInstance struct {
	*weaver
	logPipe  *logPipe
	logLines *fileFollower
}

func newFaultInstance(t *testing.T, w *weaver) *faultInstance {
	return &faultInstance{w, startLogPipe(t, w.logFile()), followFile(t, w.logFile())}
}

// startInstances starts the instances in parallel, and waits until their bootstrap ports accept.
func startInstances(instances ...*faultInstance) {
	for _, w := range instances {
		cmd := w.Command("serve")
		cmd.Stdout, cmd.Stderr = w.logPipe.Writer, w.logPipe.Writer
		process, err := kafkarig.Spawn(cmd, w.logFile())
		must(w.t, err)
		w.Process = process
	}
	for _, w := range instances {
		eventually(w.t, func() error {
			w.requireRunning()
			conn, err := net.Dial("tcp", w.Bootstrap())
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

func (w *faultInstance) requireRunning() {
	if w.Exited() {
		w.t.Fatalf("weaver on %s exited: %v", w.Bootstrap(), w.Wait(w.t.Context()))
	}
}

// kill fails the test if the instance has already exited, as clients would mask a crash.
func (w *faultInstance) kill() {
	w.requireRunning()
	w.Kill()
}

// reloadAndWait writes config, and waits for a new log line that contains expectedMessage.
func (w *faultInstance) reloadAndWait(config, expectedMessage string) {
	w.logLines.ReadNewLines()
	w.WriteConfig("%s", config)
	must(w.t, w.Signal(syscall.SIGHUP))
	eventually(w.t, func() error {
		if !slices.ContainsFunc(w.logLines.ReadNewLines(), func(line string) bool { return strings.Contains(line, expectedMessage) }) {
			return fmt.Errorf("weaver on %s has not logged %q", w.Bootstrap(), expectedMessage)
		}
		return nil
	})
}

func (r *faultRun) killInstance() {
	w := pickRandom(r, r.instances)
	w.kill()
	startInstances(w)
}

func (r *faultRun) stopInstance() {
	w := pickRandom(r, r.instances)
	must(r.t, w.Signal(syscall.SIGTERM))
	must(r.t, w.Wait(patiently(r.t)))
	startInstances(w)
}

// The balancer keeps the mode of the last of these two faults, so it also applies when an instance ends.

func (r *faultRun) resetConnections() {
	r.balancer.ClosesCleanly.Store(false)
	r.balancer.Cut()
}

func (r *faultRun) closeConnections() {
	r.balancer.ClosesCleanly.Store(true)
	r.balancer.Cut()
}

// reloadConfig gives each instance a config that it must reject, and then one that it must apply.
func (r *faultRun) reloadConfig() {
	invalidConfig := pickRandom(r, []string{
		kafkarig.ClustersYAML(r.paris, r.oslo),
		strings.Replace(r.formatConfig(""), "java-v2", "java-v3", 1),
		r.formatConfig("  - {name: "),
	})
	validConfig := r.formatConfig(fmt.Sprintf("  - {name: spare-%d, cluster: oslo}\n", r.random.Int32()))
	for _, w := range r.instances {
		w.reloadAndWait(invalidConfig, "the config was not reloaded")
		w.reloadAndWait(validConfig, "the config was reloaded")
	}
}

// blockLogs fills every instance's log pipe. Records must be acknowledged while the pipes are full.
func (r *faultRun) blockLogs() {
	for _, w := range r.instances {
		w.logPipe.Block()
	}
	r.causeLogLines()
	r.javaProducer.AwaitProgress()
	// A reload's outcome is only in the log.
	candidates := slices.DeleteFunc(slices.Clone(nestableFaults), func(f fault) bool { return f.name == "reload" })
	r.injectNested(candidates, 2, 500*time.Millisecond)
	r.causeLogLines()
	r.javaProducer.AwaitProgress()
	for _, w := range r.instances {
		w.logPipe.Unblock()
	}
}

// causeLogLines sends HTTP requests to each instance's Kafka port, which its event loops log.
func (r *faultRun) causeLogLines() {
	const requestCount = 4 // connections are spread over the event loops
	for _, w := range slices.Repeat(r.instances, requestCount) {
		conn, err := net.Dial("tcp", w.Bootstrap())
		must(r.t, err)
		_, err = fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(r.t, err)
		must(r.t, conn.Close())
	}
}
