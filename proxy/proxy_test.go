package proxy_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/proxy"
)

// The first byte of a frame tells the test's session what to do with it.
const (
	streamIt = 's'
	gatherIt = 'g'
	answerIt = 'a' // with a large reply, and then close
	keepIt   = 'k' // in a job that never ends
	failIt   = 'f' // in a job that cannot reach its broker
)

const largeReply = 32 << 20

type session struct {
	conn      *proxy.Conn
	broker    string
	connected bool
}

func (s *session) Request(f proxy.Frame) proxy.Verdict {
	if !s.connected {
		return proxy.Verdict{Action: proxy.Hold, Job: func(ctx context.Context) ([]byte, error) {
			s.connected = true
			return nil, s.conn.Connect(ctx, s.broker, nil)
		}}
	}
	if f.Whole() && f.Data[0] == answerIt {
		return proxy.Verdict{Action: proxy.Answer, Job: func(context.Context) ([]byte, error) {
			return frame(answerIt, largeReply), errors.New("that was the last")
		}}
	}
	if f.Whole() && f.Data[0] == keepIt {
		return proxy.Verdict{Action: proxy.Answer, Job: func(ctx context.Context) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}
	}
	if f.Whole() && f.Data[0] == failIt {
		return proxy.Verdict{Action: proxy.Answer, Job: func(context.Context) ([]byte, error) { return nil, errors.New("no broker") }}
	}
	return s.Response(f)
}

func (*session) Response(f proxy.Frame) proxy.Verdict {
	switch {
	case len(f.Data) == 0:
		return proxy.Verdict{Action: proxy.NeedMore}
	case f.Data[0] != streamIt && !f.Whole():
		return proxy.Verdict{Action: proxy.NeedWhole}
	}
	return proxy.Verdict{Action: proxy.Forward, Pass: f.Size}
}

func (*session) Closed(error) {}

func frame(kind byte, size int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), bytes.Repeat([]byte{kind}, size)...)
}

type rig struct {
	*proxy.Server
	t       *testing.T
	address string
	logs    *observer.ObservedLogs
	frozen  atomic.Bool // new broker connections never read
}

func roomy() proxy.Limits {
	return proxy.Limits{BufferedBytes: 256 << 20, Connections: 10_000, Idle: time.Hour, Stall: time.Hour}
}

// newRig puts the proxy in front of a broker that echoes.
func newRig(t *testing.T, limits proxy.Limits) *rig {
	t.Parallel()
	broker, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	core, logs := observer.New(zap.DebugLevel)
	r := &rig{t: t, logs: logs}
	go func() {
		for conn, err := broker.Accept(); err == nil; conn, err = broker.Accept() {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			if !r.frozen.Load() {
				go func() {
					_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 8<<10))
					_ = conn.Close()
				}()
			}
		}
	}()
	if r.Server, err = proxy.NewServer(limits, zap.New(core)); err != nil {
		t.Fatal(err)
	}
	listener, err := r.Listen("127.0.0.1:0", nil, func(conn *proxy.Conn) (proxy.Session, error) {
		return &session{conn: conn, broker: broker.Addr().String()}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	r.address = listener.Addr().String()
	t.Cleanup(func() {
		r.Shutdown(t.Context())
		_ = broker.Close()
		if t.Failed() {
			for _, entry := range logs.FilterLevelExact(zap.WarnLevel).All() {
				t.Log(entry.ContextMap())
			}
		}
		if r.BufferedBytes() != 0 || r.Connections() != 0 {
			t.Errorf("%d bytes and %d connections are left", r.BufferedBytes(), r.Connections())
		}
	})
	return r
}

func (r *rig) dial() net.Conn {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * testcluster.Patience))
	return conn
}

func (r *rig) expect(conn net.Conn, want []byte) {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
		r.t.Errorf("did not get the %d bytes back: %v", len(want), err)
	}
}

func (r *rig) echo(conn net.Conn, sent []byte) {
	r.t.Helper()
	go func() { _, _ = conn.Write(sent) }()
	r.expect(conn, sent)
}

func (r *rig) awaitClose(cause string) {
	r.t.Helper()
	testcluster.Eventually(r.t, "a connection closes because "+cause, func() bool {
		return r.logs.Filter(func(e observer.LoggedEntry) bool {
			logged, _ := e.ContextMap()["cause"].(string)
			return strings.Contains(logged, cause)
		}).Len() > 0
	})
}

// flood offers 1 GiB, and returns how much was taken before writes blocked.
func flood(conn net.Conn, kind byte) (taken int) {
	for one := frame(kind, 1<<20); taken < 1<<30; {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		n, err := conn.Write(one)
		if taken += n; err != nil {
			break
		}
	}
	return taken
}

func TestAPeerThatDoesNotReadHoldsBackOnlyItsOwnWriter(t *testing.T) {
	for name, frozen := range map[string]bool{"the broker": true, "the client": false} {
		for _, kind := range []byte{streamIt, gatherIt} {
			t.Run(name+" "+string(kind), func(t *testing.T) {
				r := newRig(t, roomy())
				bystander := r.dial()
				r.echo(bystander, frame(kind, 10))
				r.frozen.Store(frozen)
				if taken := flood(r.dial(), kind); taken > 200<<20 {
					t.Errorf("writes did not block before %d bytes", taken)
				}
				if held := r.BufferedBytes(); held > 8<<20 {
					t.Errorf("%d bytes are held", held)
				}
				r.echo(bystander, frame(kind, 3<<20))
			})
		}
	}
}

func TestStalledConnectionsGiveWayWhenMemoryRunsOut(t *testing.T) {
	limits := roomy()
	limits.BufferedBytes = 8 << 20
	r := newRig(t, limits)
	for range 20 {
		go flood(r.dial(), gatherIt)
	}
	var most int64
	testcluster.Eventually(t, "one is shed", func() bool {
		most = max(most, r.BufferedBytes())
		return r.logs.FilterLevelExact(zap.WarnLevel).Len() > 0
	})
	r.awaitClose("limits.buffered_bytes")
	if most > 3*int64(limits.BufferedBytes) {
		t.Errorf("%d bytes were held", most)
	}
	r.echo(r.dial(), frame(gatherIt, 100))
	r.echo(r.dial(), frame(streamIt, 3<<20))
}

func TestEverythingIsSentBeforeAClose(t *testing.T) {
	r := newRig(t, roomy())
	conn := r.dial()
	// What follows the last request is never read, which must not reset the connection.
	go func() { _, _ = conn.Write(append(frame(answerIt, 1), frame(streamIt, 1<<20)...)) }()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, frame(answerIt, largeReply)) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestOnlyAClientAtFaultGetsACleanEndBeforeItsFirstAnswer(t *testing.T) {
	r := newRig(t, roomy())
	for sent, want := range map[string]error{string(frame(failIt, 1)): syscall.ECONNRESET, "GET / HTTP/1.1": io.EOF} {
		conn := r.dial()
		_, _ = conn.Write([]byte(sent))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("after %q: got %v, want %v", sent, err, want)
		}
	}
}

func TestNoBytesReachADescriptorsNextOwner(t *testing.T) {
	r := newRig(t, roomy())
	for i := range 100 {
		leaver := r.dial()
		_, _ = leaver.Write(frame(streamIt, 300<<10))
		_ = leaver.Close()
		stayer := r.dial()
		r.echo(stayer, append(frame(streamIt, 300<<10)[:5], bytes.Repeat([]byte{byte(i)}, 300<<10-1)...))
		_ = stayer.Close()
	}
	testcluster.Eventually(t, "all are closed", func() bool { return r.Connections() == 0 })
}

func TestConnectionsThatDoNotMoveAreClosed(t *testing.T) {
	for cause, act := range map[string]func(*rig){
		"limits.idle":                func(r *rig) { r.echo(r.dial(), frame(streamIt, 1)) },
		"left a frame unfinished":    func(r *rig) { _, _ = r.dial().Write(frame(gatherIt, 100)[:50]) },
		"did not read its responses": func(r *rig) { flood(r.dial(), streamIt) },
		"the broker did not answer":  func(r *rig) { r.frozen.Store(true); _, _ = r.dial().Write(frame(streamIt, 1)) },
		"the broker did not read":    func(r *rig) { r.frozen.Store(true); flood(r.dial(), streamIt) },
	} {
		t.Run(cause, func(t *testing.T) {
			limits := roomy()
			limits.Idle, limits.Stall = 2*time.Second, time.Second
			r := newRig(t, limits)
			act(r)
			r.awaitClose(cause)
			testcluster.Eventually(t, "it is gone", func() bool { return r.Connections() == 0 })
		})
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	limits := roomy()
	limits.Connections = 2
	r := newRig(t, limits)
	first := r.dial()
	r.echo(first, frame(streamIt, 1))
	r.echo(r.dial(), frame(streamIt, 1))
	third, err := net.Dial("tcp", r.address) // the reset may come before this returns
	if err == nil {
		defer func() { _ = third.Close() }()
		_ = third.SetDeadline(time.Now().Add(testcluster.Patience))
		_, err = third.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the third got %v", err)
	}
	r.awaitClose("limits.connections")
	_ = first.Close()
	testcluster.Eventually(t, "there is room", func() bool { return r.Connections() == 1 })
	r.echo(r.dial(), frame(streamIt, 1))
}

func TestShutdownFinishesAFrameThatIsOnItsWay(t *testing.T) {
	r := newRig(t, roomy())
	conn, idle, sent := r.dial(), r.dial(), frame(streamIt, 1000)
	r.echo(idle, sent)
	r.echo(conn, sent[:500])
	go r.Shutdown(testcluster.Context(t))
	if rest, err := io.ReadAll(idle); err != nil || len(rest) > 0 {
		t.Fatalf("the idle connection got %d bytes and %v", len(rest), err)
	}
	r.echo(conn, sent[500:])
	if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
		t.Errorf("got %d more bytes and %v", len(rest), err)
	}
}
