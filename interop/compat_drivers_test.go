//go:build interop && compat

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// Releases of Kafka, as kafkarig.JVM.Version takes them.
const (
	kafka4       = "" // the rig's own
	kafka3       = "3.9.1"
	kafkaConnect = "4.3.1"
)

// driver runs one client as clients/README.md lays down.
type driver struct {
	name    string
	command driverCommand

	kip848      bool // it asks for group.protocol=consumer
	fallsBack   bool // and takes the classic protocol if that is not offered
	autoCreates bool // its topics get the broker's default of one partition
}

type driverCommand func(t *testing.T, args ...string) *exec.Cmd

var drivers = []driver{
	{name: "Java", command: javaDriver(kafka4)},
	{name: "Java, KIP-848", command: javaDriver(kafka4), kip848: true},
	{name: "Java 3", command: javaDriver(kafka3)},
	{name: "librdkafka", command: pythonDriver("librdkafka_driver.py")},
	{name: "librdkafka, KIP-848", command: pythonDriver("librdkafka_driver.py"), kip848: true},
	{name: "kcat", command: kcatDriver, autoCreates: true},
	{name: "franz-go", command: goDriver("franz-go")},
	{name: "franz-go, KIP-848", command: goDriver("franz-go"), kip848: true, fallsBack: true},
	{name: "sarama", command: goDriver("sarama")},
	{name: "kafka-go", command: goDriver("kafka-go")},
	{name: "kafka-python", command: pythonDriver("kafka_python_driver.py")},
	{name: "aiokafka", command: pythonDriver("aiokafka_driver.py")},
	{name: "KafkaJS", command: kafkaJSDriver},
}

// run runs a command of the driver that ends by itself, and returns the lines it printed.
func (d driver) run(t *testing.T, input string, args ...string) []string {
	t.Helper()
	p := d.start(t, args...)
	_, err := p.Stdin.Write([]byte(input))
	must(t, err)
	return p.Finish()
}

func (d driver) start(t *testing.T, args ...string) *program {
	t.Helper()
	cmd, protocol := d.command(t, args...), "classic"
	if d.kip848 {
		protocol = "consumer"
	}
	cmd.Env = append(cmd.Environ(), "GROUP_PROTOCOL="+protocol)
	return startProgram(t, cmd)
}

func javaDriver(version string) driverCommand {
	return func(t *testing.T, args ...string) *exec.Cmd {
		return kafkarig.JVM{Version: version}.Program(t.Context(), "clients", "Driver", args...)
	}
}

func kcatDriver(t *testing.T, args ...string) *exec.Cmd {
	return kafkarig.Command(t.Context(), "sh", append([]string{"clients/kcat_driver.sh"}, args...)...)
}

var buildGoDriver = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(runDir, "driver")
	return binary, install("go", "build", "-tags", "compat", "-o", binary, "./clients/go")
})

func goDriver(client string) driverCommand {
	return func(t *testing.T, args ...string) *exec.Cmd {
		binary, err := buildGoDriver()
		must(t, err)
		return kafkarig.Command(t.Context(), binary, append([]string{client}, args...)...)
	}
}

func pythonDriver(script string) driverCommand {
	return func(t *testing.T, args ...string) *exec.Cmd {
		return pythonCommand(t, append([]string{filepath.Join("clients", script)}, args...)...)
	}
}

func kafkaJSDriver(t *testing.T, args ...string) *exec.Cmd {
	manifest := []byte(readText(t, "clients/package.json"))
	dir, err := kafkarig.Cached("node", manifest, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "package.json"), manifest, 0o644); err != nil {
			return err
		}
		return install("npm", "install", "--prefix", dir, "--no-package-lock", "--no-audit", "--ignore-scripts")
	})
	must(t, err)
	cmd := kafkarig.Command(t.Context(), "node", append([]string{"clients/kafkajs_driver.js"}, args...)...)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
	return cmd
}
