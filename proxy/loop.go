package proxy

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/patch"
)

const (
	readBufferBytes = 1 << 20
	tickEvery       = 500 * time.Millisecond
)

// loop serves its connections on one goroutine. Sockets are edge-triggered, so
// back-pressure is simply not reading, and costs no system call.
type loop struct {
	server  *Server
	poller  *poller
	sockets map[int]*socket
	conns   map[*Conn]struct{}
	pacers  map[Lane]*pacer
	now     time.Time // counted in ticks, so that no peer is blamed for a pause of weaver's own
	ticker  *time.Timer
	// tickPostedAt is nil unless a tick waits for the loop.
	tickPostedAt atomic.Pointer[time.Time]

	starved    []starvedSocket
	overdrawer *socket // the last that was let past the budget

	// Scratch space, lent to one connection at a time.
	readBuffer []byte
	edits      patch.List
	batch      batch
	vectors    vectors
	cipher     cipherBuffers
	pipes      []*pipe

	posting sync.Mutex // also keeps the poller from being woken after it has closed
	tasks   []func()
	stopped bool
	done    chan struct{}
}

func startLoop(s *Server) (*loop, error) {
	poller, err := openPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{
		server:     s,
		poller:     poller,
		sockets:    map[int]*socket{},
		conns:      map[*Conn]struct{}{},
		pacers:     map[Lane]*pacer{},
		now:        time.Now(),
		readBuffer: make([]byte, readBufferBytes),
		done:       make(chan struct{}),
	}
	l.ticker = time.AfterFunc(tickEvery, l.postTick)
	go func() {
		defer close(l.done)
		if err := poller.run(l); err != nil {
			s.log.Fatal("an event loop failed", zap.Error(err))
		}
	}()
	return l, nil
}

// post runs task on the loop, unless the loop has stopped.
func (l *loop) post(task func()) bool { return l.enqueue(task, false) }

func (l *loop) enqueue(task func(), last bool) bool {
	l.posting.Lock()
	defer l.posting.Unlock()
	if l.stopped {
		return false
	}
	if l.tasks, l.stopped = append(l.tasks, task), last; len(l.tasks) == 1 {
		if err := l.poller.wake(l); err != nil {
			l.server.log.Error("cannot wake an event loop", zap.Error(err))
		}
	}
	return true
}

func (l *loop) onWake() (stop bool) {
	l.posting.Lock()
	tasks, stop := l.tasks, l.stopped
	l.tasks = nil
	l.posting.Unlock()
	for _, task := range tasks {
		task()
	}
	return stop
}

func (l *loop) stop() {
	if !l.enqueue(func() {}, true) {
		return
	}
	<-l.done
	l.ticker.Stop()
	for _, p := range l.pipes {
		p.close()
	}
	l.poller.close()
}

func (l *loop) watch(s *socket) error {
	l.sockets[s.fd] = s
	return l.poller.add(s.fd)
}

// revisit has the poller report s again, after other connections had their turn.
func (l *loop) revisit(s *socket) error { return l.poller.rearm(s.fd) }

func (l *loop) onReady(ready readiness) {
	s := l.sockets[ready.fd]
	if s == nil {
		return
	}
	s.hungUp = s.hungUp || ready.hungUp
	s.readable = s.readable || s.hungUp || ready.readable
	s.writable = s.writable || s.hungUp || ready.writable
	s.conn.run(nil)
}

func (l *loop) tick() {
	l.tickPostedAt.Store(nil)
	l.now = l.now.Add(tickEvery)
	limits := l.server.limits.Load()
	for c := range l.conns {
		c.notePace()
		if cause := c.overdue(limits); cause != nil {
			c.release(cause)
		} else if c.phase == finishing && !c.finishDeadline.IsZero() && l.now.After(c.finishDeadline) {
			c.run(func() { c.abort(nil) })
		}
	}
	if l.server.overBudget() {
		l.shed(limits)
	}
	l.closeIdlePipes()
	l.ticker.Reset(tickEvery)
}
