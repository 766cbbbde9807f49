package kafkarig

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"
)

func TestFrozenChildDiesWithItsKilledParent(t *testing.T) {
	if os.Getenv("KAFKARIG_TEST_PARENT") != "" {
		actAsParent(t)
	}
	// The child inherits the pipe, so end of file means that it has gone too.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "KAFKARIG_TEST_PARENT=1")
	parent.Stdout = w
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	if err := r.SetReadDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "frozen\n" {
		t.Fatalf("the parent wrote %q: %v", line, err)
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // killed, as asked
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("the child outlived its parent: %v", err)
	}
}

func actAsParent(t *testing.T) {
	// The child ignores SIGHUP, so that only the reaper can end it.
	signal.Ignore(syscall.SIGHUP)
	child := Command(t.Context(), "sleep", "60")
	child.Stdout = os.Stdout
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if err := child.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	fmt.Println("frozen")
	t.Fatal(child.Wait())
}
