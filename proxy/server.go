package proxy

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// Limits bound what peers can make a Server hold.
type Limits struct {
	BufferedBytes int
	Connections   int
	Idle          time.Duration // a connection with nothing to do
	Stall         time.Duration // a connection with work that does not move
	Handshake     time.Duration // a client's TLS handshake
}

// ErrShutdown is why connections close when the Server does.
var ErrShutdown = Routine(errors.New("weaver is shutting down"))

// Server runs the event loops, one for each usable core.
type Server struct {
	log    *zap.Logger
	limits atomic.Pointer[Limits]
	loops  []*loop
	turn   atomic.Uint32

	buffered     atomic.Int64
	starvedBytes atomic.Int64 // the part of buffered that waits for more
	connections  atomic.Int64
	faults       atomic.Uint64

	stopping  context.Context
	stop      context.CancelFunc
	accepting sync.WaitGroup
	open      sync.WaitGroup // connections, from accept to close
	jobs      sync.WaitGroup // which may outlast their connections
}

// NewServer starts the event loops.
func NewServer(limits Limits, log *zap.Logger) (*Server, error) {
	s := &Server{log: log}
	s.SetLimits(limits)
	s.stopping, s.stop = context.WithCancel(context.Background())
	for range runtime.GOMAXPROCS(0) {
		l, err := startLoop(s)
		if err != nil {
			s.Shutdown(s.stopping)
			return nil, err
		}
		s.loops = append(s.loops, l)
	}
	return s, nil
}

// SetLimits changes the limits, for open connections too.
func (s *Server) SetLimits(limits Limits) { s.limits.Store(&limits) }

// Connections is the number of open client connections.
func (s *Server) Connections() int64 { return s.connections.Load() }

// BufferedBytes is the memory that all connections hold for frames.
func (s *Server) BufferedBytes() int64 { return s.buffered.Load() }

// Faults is how many client connections have ended for a reason that is not Routine.
func (s *Server) Faults() uint64 { return s.faults.Load() }

// Limits returns the limits in force.
func (s *Server) Limits() Limits { return *s.limits.Load() }

// Shutdown stops accepting, lets requests in flight finish until ctx ends, and
// returns when every connection is closed.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop()
	s.accepting.Wait()
	s.eachConn(func(c *Conn) { c.finish(ErrShutdown) })
	cancel := context.AfterFunc(ctx, func() {
		s.eachConn(func(c *Conn) { c.release(ErrShutdown) })
	})
	s.open.Wait()
	cancel()
	for _, l := range s.loops {
		l.stop()
	}
	s.waitForJobs()
}

// waitForJobs lets cancelled jobs log their outcome before the process exits.
func (s *Server) waitForJobs() {
	const timeout = time.Second
	done := make(chan struct{})
	go func() {
		s.jobs.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
}

func (s *Server) eachConn(do func(*Conn)) {
	for _, l := range s.loops {
		l.post(func() {
			for c := range l.conns {
				c.run(func() { do(c) })
			}
		})
	}
}

// Routine marks a reason for closing that is no fault, and is logged only at debug level.
func Routine(err error) error { return routineError{err} }

type routineError struct{ error }

func (e routineError) Unwrap() error { return e.error }

func (s *Server) logClose(client string, cause error) {
	level := zap.WarnLevel
	if errors.As(cause, new(routineError)) {
		level = zap.DebugLevel
	} else {
		s.faults.Add(1)
	}
	s.log.Log(level, "connection closed", zap.String("client", client), zap.String("cause", cause.Error()))
}
