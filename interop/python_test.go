//go:build interop && (compat || slow)

package interop

import (
	"context"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// pythonVersion is part of the name of a virtual environment, which suits no other.
var pythonVersion = sync.OnceValues(func() ([]byte, error) {
	return kafkarig.Command(context.Background(), "python3", "-VV").Output()
})

// pythonCommand runs Python with the Kafka clients, which it installs in the user's cache on first use.
func pythonCommand(t testing.TB, args ...string) *exec.Cmd {
	const requirements, python = "clients/requirements.txt", "bin/python"
	version, err := pythonVersion()
	must(t, err)
	venv, err := kafkarig.Cached("python", []byte(string(version)+readText(t, requirements)), func(dir string) error {
		if err := install("python3", "-m", "venv", dir); err != nil {
			return err
		}
		return install(filepath.Join(dir, python), "-m", "pip", "install", "--only-binary=:all:", "--requirement", requirements)
	})
	must(t, err)
	return kafkarig.Command(t.Context(), filepath.Join(venv, python), append([]string{"-B"}, args...)...)
}

// install runs a command whose result outlasts the test that first needs it.
func install(name string, args ...string) error {
	return kafkarig.Run(kafkarig.Command(context.Background(), name, args...))
}
