package proxy

import (
	"errors"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"github.com/panjf2000/gnet/v2/pkg/queue"
)

// poller is gnet's, on kqueue.
type poller struct{ kqueue *netpoll.Poller }

func openPoller() (*poller, error) {
	kqueue, err := netpoll.OpenPoller()
	return &poller{kqueue}, err
}

func (p *poller) add(fd int) error {
	return p.kqueue.AddReadWrite(&netpoll.PollAttachment{FD: fd}, true)
}

// rearm has a socket reported again if it is still ready. ModReadWrite would look only at writing.
func (p *poller) rearm(fd int) error { return p.add(fd) }

func (p *poller) wake(l polled) error {
	return p.kqueue.Trigger(queue.HighPriority, func(any) error {
		if l.onWake() {
			return gneterrors.ErrEngineShutdown
		}
		return nil
	}, nil)
}

func (p *poller) run(l polled) error {
	err := p.kqueue.Polling(func(fd int, event netpoll.IOEvent, flags netpoll.IOFlags) error {
		l.onReady(readiness{fd, netpoll.IsReadEvent(event), netpoll.IsWriteEvent(event), netpoll.IsErrorEvent(event, flags)})
		return nil
	})
	if errors.Is(err, gneterrors.ErrEngineShutdown) {
		return nil
	}
	return err
}

func (p *poller) close() { _ = p.kqueue.Close() }
