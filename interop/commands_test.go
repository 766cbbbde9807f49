//go:build interop

package interop

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// toolCommand returns the command for one of Kafka's tools, such as kafka-topics.
func toolCommand(t testing.TB, name string, args ...string) *exec.Cmd {
	return kafkarig.JVM{}.Tool(patiently(t), name, args...)
}

// javaCommand returns the command for a program in interop/java. It may run
// for as long as the test does.
func javaCommand(t testing.TB, class string, args ...string) *exec.Cmd {
	return kafkarig.JVM{}.Program(t.Context(), "java", class, args...)
}

func kcatCommand(t testing.TB, at endpoint, args ...string) *exec.Cmd {
	return kafkarig.Command(patiently(t), "kcat", append([]string{"-b", at.Bootstrap()}, args...)...)
}

// runTool runs one of Kafka's tools with --bootstrap-server as its last
// option, and returns its standard output. It must exit with 0.
func runTool(t testing.TB, at endpoint, name string, args ...string) string {
	t.Helper()
	return output(t, toolCommand(t, name, append(args, "--bootstrap-server", at.Bootstrap())...))
}

// output runs a command that must succeed, and returns its standard output.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", commandLine(cmd), err, stdout, &stderr)
	}
	return string(stdout)
}

// commandLine leaves out a JVM's flags and class path.
func commandLine(cmd *exec.Cmd) string {
	args := cmd.Args
	if i := slices.Index(args, "-cp"); i >= 0 {
		args = args[i+2:]
	}
	return strings.Join(args, " ")
}

// propertiesFile writes client settings for a tool's --command-config.
func propertiesFile(t testing.TB, properties map[string]string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "client.properties")
	must(t, kafkarig.WriteProperties(file, properties))
	return file
}

// program is a command that runs beside the test, and is killed when it ends.
type program struct {
	*kafkarig.Process
	Stdin io.WriteCloser

	t       testing.TB
	name    string
	outFile string
	errFile string
}

// startProgram starts a command. If the test fails, its last lines are shown.
func startProgram(t testing.TB, cmd *exec.Cmd) *program {
	t.Helper()
	dir := t.TempDir()
	p := &program{t: t, name: commandLine(cmd), outFile: filepath.Join(dir, "out"), errFile: filepath.Join(dir, "err")}
	stdout, err := os.Create(p.outFile)
	must(t, err)
	defer stdout.Close()
	cmd.Stdout = stdout
	p.Stdin, err = cmd.StdinPipe()
	must(t, err)
	p.Process, err = kafkarig.Spawn(cmd, p.errFile)
	must(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s wrote:\n%s%s", p.name, kafkarig.Tail(p.outFile), kafkarig.Tail(p.errFile))
		}
	})
	return p
}

// Lines returns the whole lines that the program has written to standard output.
func (p *program) Lines() []string {
	lines := strings.Split(readText(p.t, p.outFile), "\n")
	return lines[:len(lines)-1]
}

// Stderr returns what the program has written to standard error, Kafka's log included.
func (p *program) Stderr() string { return readText(p.t, p.errFile) }

// Await waits until check accepts the program's Lines. It fails at once if the
// program ends first.
func (p *program) Await(check func(lines []string) error) {
	p.t.Helper()
	eventually(p.t, func() error {
		exited := p.Exited()
		err := check(p.Lines())
		if err != nil && exited {
			p.t.Fatalf("%s ended: %v", p.name, err)
		}
		return err
	})
}

// AwaitLine waits for a line of standard output that holds text.
func (p *program) AwaitLine(text string) {
	p.t.Helper()
	p.Await(func(lines []string) error {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) }) {
			return fmt.Errorf("no line holds %q", text)
		}
		return nil
	})
}

// Finish closes the program's input, which asks those in interop/java to wind
// up, and returns its Lines once it has exited with 0.
func (p *program) Finish() []string {
	p.t.Helper()
	_ = p.Stdin.Close() // already closed if the program has ended
	if err := p.Wait(patiently(p.t)); err != nil {
		p.t.Fatalf("%s: %v", p.name, err)
	}
	return p.Lines()
}

func readText(t testing.TB, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}
