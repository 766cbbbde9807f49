package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// A process is a running proxy. Nil stands for direct, which costs nothing.
type process struct {
	*kafkarig.Process
	logFile string
}

// startProcess runs a command and waits until address accepts connections.
func startProcess(ctx context.Context, command []string, address, logFile string) (*process, error) {
	spawned, err := kafkarig.Spawn(kafkarig.Command(ctx, command[0], command[1:]...), logFile)
	if err != nil {
		return nil, err
	}
	p := &process{spawned, logFile}
	err = await(ctx, "the proxy listens on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil || p.Exited()
	})
	if p.Exited() {
		err = errors.Join(errors.New("the proxy ended before it listened"), p.Wait(ctx))
	}
	if err != nil {
		return nil, p.stop(err)
	}
	return p, nil
}

func await(ctx context.Context, what string, done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience || ctx.Err() != nil {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

// logged counts how often the proxy has logged text.
func (p *process) logged(text string) int {
	log, _ := os.ReadFile(p.logFile)
	return bytes.Count(log, []byte(text))
}

// stop kills the proxy, and returns cause, if any, with the end of the proxy's log.
func (p *process) stop(cause error) error {
	if p == nil {
		return cause
	}
	p.Kill()
	if cause != nil {
		cause = fmt.Errorf("%w\nthe proxy's log:\n%s", cause, kafkarig.Tail(p.logFile))
	}
	return errors.Join(cause, os.Remove(p.logFile))
}

// usage is what a process has used so far.
type usage struct {
	cpu          time.Duration
	rss, peakRSS float64 // bytes
}

// during adds to work's sample what the proxy used meanwhile.
func (p *process) during(work func() (sample, error)) (sample, error) {
	if p == nil {
		return work()
	}
	before, errBefore := readUsage(p.PID())
	s, err := work()
	after, errAfter := readUsage(p.PID())
	s.usage = after
	s.cpu -= before.cpu
	return s, errors.Join(err, errBefore, errAfter)
}
