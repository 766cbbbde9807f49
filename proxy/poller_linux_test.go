package proxy

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

type callbacks struct {
	ready func(readiness)
	woken func() bool
}

func (c callbacks) onReady(r readiness) { c.ready(r) }
func (c callbacks) onWake() bool        { return c.woken() }

func TestADescriptorsNextOwnerGetsNoneOfItsEvents(t *testing.T) {
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	p, err := openPoller()
	old, oldErr := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	next, nextErr := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	must(err, oldErr, nextErr)
	defer func() { p.close(); must(unix.Close(old[0]), unix.Close(next[0]), unix.Close(next[1])) }()

	// One batch has a task that replaces the socket, and then the old one's hang-up.
	must(p.wake(nil), p.add(old[0]), unix.Close(old[1]))
	replaced := false
	must(p.run(callbacks{
		ready: func(r readiness) {
			if replaced && r.hungUp {
				t.Error("the new socket was said to have hung up")
			}
		},
		woken: func() (stop bool) {
			if stop, replaced = replaced, true; !stop {
				must(unix.Dup3(next[0], old[0], 0), p.add(old[0]), p.wake(nil))
			}
			return stop
		},
	}))
}
