package proxy

import (
	"cmp"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxEvents = 256

// poller is plain epoll. gnet's yields to the scheduler before each wait, which
// wakes an idle thread: that adds a quarter to the CPU of a lone request.
type poller struct{ epoll, wakeUp int }

func openPoller() (*poller, error) {
	epoll, epollErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	wakeUp, wakeUpErr := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	p := &poller{epoll, wakeUp}
	if err := cmp.Or(epollErr, wakeUpErr, p.control(unix.EPOLL_CTL_ADD, wakeUp, unix.EPOLLIN|unix.EPOLLET)); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) control(operation, fd int, events uint32) error {
	return unix.EpollCtl(p.epoll, operation, fd, &unix.EpollEvent{Fd: int32(fd), Events: events})
}

const socketEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET

func (p *poller) add(fd int) error { return p.control(unix.EPOLL_CTL_ADD, fd, socketEvents) }

// rearm has a socket reported again if it is still ready.
func (p *poller) rearm(fd int) error { return p.control(unix.EPOLL_CTL_MOD, fd, socketEvents) }

func (p *poller) wake(polled) error {
	one := uint64(1)
	_, err := result(unix.RawSyscall(unix.SYS_WRITE, uintptr(p.wakeUp), uintptr(unsafe.Pointer(&one)), unsafe.Sizeof(one)))
	return err
}

func (p *poller) run(l polled) error {
	var events [maxEvents]unix.EpollEvent
	for {
		n, err := unix.EpollWait(p.epoll, events[:], -1)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		woken := false
		for _, e := range events[:n] {
			if int(e.Fd) == p.wakeUp {
				woken = true
			} else {
				l.onReady(readiness{
					fd:       int(e.Fd),
					readable: e.Events&unix.EPOLLIN != 0,
					writable: e.Events&unix.EPOLLOUT != 0,
					hungUp:   e.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0,
				})
			}
		}
		// Last, as a task may give a closed descriptor's number to a new socket.
		if woken && l.onWake() {
			return nil
		}
	}
}

func (p *poller) close() { _, _ = unix.Close(p.epoll), unix.Close(p.wakeUp) }
