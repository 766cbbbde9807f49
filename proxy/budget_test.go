package proxy_test

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

const tightBudget = 4 << 20

func newTightRig(t *testing.T) *rig {
	limits := roomy()
	limits.BufferedBytes = tightBudget
	return newRig(t, limits)
}

func (r *rig) awaitSpentBudget() {
	r.t.Helper()
	testcluster.Eventually(r.t, "the budget is spent", func() bool { return r.BufferedBytes() > tightBudget })
}

func TestPartsOfFramesThatSpendTheBudgetAreAllFinished(t *testing.T) {
	r := newTightRig(t)
	const start = 100 << 10
	sent := frame(gatherIt, 2<<20-100)
	var conns []net.Conn
	for range 80 {
		conn := r.dial()
		r.echo(conn, frame(gatherIt, 1))
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		_, _ = conn.Write(sent[:start])
	}
	r.awaitSpentBudget()
	var all sync.WaitGroup
	for _, conn := range conns {
		go func() { _, _ = conn.Write(sent[start:]) }()
		all.Go(func() { r.expect(conn, sent) })
	}
	all.Wait()
}

func TestNoOneKeepsTheBudgetFromOthers(t *testing.T) {
	for name, hog := range map[string]func(net.Conn){
		"a frame that arrives a byte at a time": func(conn net.Conn) {
			_, err := conn.Write(frame(gatherIt, 7<<20)[:4<<20+1])
			for ; err == nil; time.Sleep(100 * time.Millisecond) {
				_, err = conn.Write([]byte{gatherIt})
			}
		},
		"a large request whose job never ends": func(conn net.Conn) { _, _ = conn.Write(frame(keepIt, 2<<20-100)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newTightRig(t)
			// It waits as a JoinGroup does, and closing it would free next to nothing.
			joiner := r.dial()
			_, _ = joiner.Write(append(frame(keepIt, 100), frame(gatherIt, 100)...))
			for range 3 {
				go hog(r.dial())
			}
			r.awaitSpentBudget()
			r.echo(r.dial(), frame(gatherIt, 1<<20))
			r.awaitClose("limits.buffered_bytes")
			for _, entry := range r.logs.All() {
				if entry.ContextMap()["client"] == joiner.LocalAddr().String() {
					t.Errorf("the small request was closed: %v", entry.ContextMap()["cause"])
				}
			}
		})
	}
}
