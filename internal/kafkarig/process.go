package kafkarig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// reaper starts a shell that leads a new process group and kills the whole
// group once its input closes, which the kernel does however this process
// ends. It ignores the SIGHUP that an orphaned group with a frozen member gets.
var reaper = sync.OnceValues(func() (group int, err error) {
	cmd := exec.Command("sh", "-c", `trap "" HUP; read -r line; kill -s KILL 0`)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	// Waiting keeps the pipe from the garbage collector, which would close it.
	go func() { _ = cmd.Wait() }()
	return cmd.Process.Pid, nil
})

// Command is exec.CommandContext for a child that cannot outlive this process,
// even if this one panics, times out or is killed.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	group, err := reaper()
	cmd.Err = errors.Join(cmd.Err, err)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	return cmd
}

func run(ctx context.Context, name string, args ...string) error {
	return Run(Command(ctx, name, args...))
}

// Run runs a command to its end. If it fails, the error holds its output.
func Run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Args[0]), err, out)
	}
	return nil
}

// Process is a child that runs in the background.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Spawn starts a command. Its output is appended to logFile, except for a
// stream that the caller has already sent elsewhere.
func Spawn(cmd *exec.Cmd, logFile string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns nil if it exited with 0.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("process %d is still running: %w", p.PID(), ctx.Err())
	}
}

// Kill sends SIGKILL and waits for the end. A process that has ended is left alone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Tail returns the last lines of a log file, for a failure message.
func Tail(logFile string) string {
	const keep = 60
	text, err := os.ReadFile(logFile)
	if err != nil {
		return err.Error()
	}
	lines := strings.SplitAfter(string(text), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "")
}
