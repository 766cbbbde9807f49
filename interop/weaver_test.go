//go:build interop

package interop

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testport"
)

// buildWeaver builds the command once. GOFLAGS=-race reaches this build too.
var buildWeaver = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(runDir, "weaver")
	return binary, kafkarig.Run(kafkarig.Command(context.Background(), "go", "build", "-o", binary, "../cmd/weaver"))
})

// weaver is one instance of weaver serve, on ports that last across restarts.
type weaver struct {
	*kafkarig.Process // Kill is SIGKILL; also Signal, Wait and PID

	Host string
	// Port is the bootstrap port, and broker_ports too. The 99 ports after it
	// are free for more listeners and for http.
	Port int
	Dir  string   // holds the config, so relative paths start here
	Env  []string // KEY=value, added to the environment

	t testing.TB
}

// startWeaver runs weaver with a config, as WriteConfig completes it.
func startWeaver(t testing.TB, config string, args ...any) *weaver {
	t.Helper()
	w := newWeaver(t)
	w.WriteConfig(config, args...)
	w.Start()
	return w
}

// newWeaver only reserves ports and a directory, for a config that needs to
// know them. WriteConfig and Start come next.
func newWeaver(t testing.TB) *weaver {
	t.Helper()
	return newWeaverAt(t, "127.0.0.1", testport.Block(t))
}

func newWeaverAt(t testing.TB, host string, port int) *weaver {
	w := &weaver{Host: host, Port: port, Dir: t.TempDir(), t: t}
	t.Cleanup(func() {
		if w.Process == nil {
			return
		}
		w.Kill()
		// Clients retry, so a crash could otherwise hide behind the next restart.
		for _, crash := range []string{"\npanic: ", "\nfatal error: ", "\nWARNING: DATA RACE"} {
			if _, trace, found := strings.Cut("\n"+w.Log(), crash); found {
				t.Errorf("weaver crashed:%s%.4000s", crash, trace)
			}
		}
		if t.Failed() {
			t.Logf("weaver on %s logged:\n%s", w.Bootstrap(), kafkarig.Tail(w.logFile()))
		}
	})
	return w
}

// Bootstrap returns the address for bootstrap.servers.
func (w *weaver) Bootstrap() string { return net.JoinHostPort(w.Host, strconv.Itoa(w.Port)) }

// ConfigFile returns the path of the config.
func (w *weaver) ConfigFile() string { return filepath.Join(w.Dir, "weaver.yaml") }

// StateDirectory returns the directory that holds the default snapshot.
func (w *weaver) StateDirectory() string { return filepath.Join(w.Dir, "state") }

// WriteConfig replaces the config in one step. The text is a format for args.
// If it has no listeners it gets a plaintext one on Port, and if it has no
// clusters it gets london and tokyo.
func (w *weaver) WriteConfig(config string, args ...any) {
	w.t.Helper()
	text := "\n" + fmt.Sprintf(config, args...) + "\n"
	if !strings.Contains(text, "\nlisteners:") {
		text += fmt.Sprintf("listeners:\n  - {address: %q, advertise: 127.0.0.1, broker_ports: %d}\n", w.Bootstrap(), w.Port)
	}
	if !strings.Contains(text, "\nclusters:") {
		text += kafkarig.ClustersYAML(london, tokyo)
	}
	next := w.ConfigFile() + ".next"
	must(w.t, os.WriteFile(next, []byte(text), 0o600))
	must(w.t, os.Rename(next, w.ConfigFile()))
}

// Command returns a weaver subcommand, such as topics, with this instance's config.
func (w *weaver) Command(subcommand string, args ...string) *exec.Cmd {
	w.t.Helper()
	binary, err := buildWeaver()
	must(w.t, err)
	cmd := kafkarig.Command(context.Background(), binary, append([]string{subcommand, "--config", w.ConfigFile()}, args...)...)
	// The default snapshot belongs to this instance, not to the user who runs the tests.
	cmd.Env = append(append(os.Environ(), "XDG_STATE_HOME="+w.StateDirectory()), w.Env...)
	return cmd
}

// Start runs weaver serve, and waits until the bootstrap port accepts.
func (w *weaver) Start() {
	w.t.Helper()
	process, err := kafkarig.Spawn(w.Command("serve"), w.logFile())
	must(w.t, err)
	w.Process = process
	eventually(w.t, func() error {
		if w.Exited() {
			w.t.Fatalf("weaver ended as it started: %v", w.Wait(context.Background()))
		}
		conn, err := net.Dial("tcp", w.Bootstrap())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Restart kills weaver with SIGKILL, and starts it again on the same ports.
func (w *weaver) Restart() {
	w.t.Helper()
	w.Kill()
	w.Start()
}

// Log returns all that weaver has written, over all of its runs.
func (w *weaver) Log() string { return readText(w.t, w.logFile()) }

// AwaitLog waits until the log holds text.
func (w *weaver) AwaitLog(text string) {
	w.t.Helper()
	eventually(w.t, func() error {
		if !strings.Contains(w.Log(), text) {
			return fmt.Errorf("weaver has not logged %q", text)
		}
		return nil
	})
}

func (w *weaver) logFile() string { return filepath.Join(w.Dir, "weaver.log") }
