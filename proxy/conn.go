package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxTurns bounds one connection's reads before the others get theirs.
	maxTurns = 8
	// maxInFlight bounds the relayed requests that await a response.
	maxInFlight = 4096
)

var (
	errClientLeft   = Routine(errors.New("the client closed the connection"))
	errBrokerClosed = errors.New("the broker closed the connection")
)

type phase uint8

const (
	starting  phase = iota
	serving         // takes requests
	finishing       // takes no new requests, and answers those that it took
	flushing        // only sends what it holds
	lingering       // has sent its end, and waits for the client's
	released
)

// Conn is a client connection and its upstream. Its exported methods are for
// use off the loop; all else belongs to the loop.
type Conn struct {
	loop     *loop
	remote   string
	tlsState *tls.ConnectionState

	session          Session
	client, upstream *socket
	phase            phase
	cause            error
	moved            time.Time // when bytes last moved
	paced            time.Time // when enough had last moved for the memory that it holds
	carried          int       // the bytes moved since then
	finishDeadline   time.Time // zero unless FinishWithin was called

	inFlight int
	patience time.Duration // the longest Wait of the requests in flight

	job         Job // waiting or running
	jobBytes    int
	lane        Lane
	greeting    bool
	working     bool
	stopJob     context.CancelFunc
	exchange    chan<- exchanged // a job waits here for the upstream's response
	upstreamErr error            // why the upstream went away under a job
}

// Remote is the client's address.
func (c *Conn) Remote() string { return c.remote }

// TLS is the client's handshake, or nil. Only an Opener may ask.
func (c *Conn) TLS() *tls.ConnectionState { return c.tlsState }

// Close gives up on requests in flight, sends what has been answered, and closes.
func (c *Conn) Close(cause error) { c.post(func() { c.abort(cause) }) }

// Refuse is Close for a client that is itself at fault, and so must not take it for a reason to retry.
func (c *Conn) Refuse(cause error) {
	c.post(func() {
		if c.phase != starting {
			c.client.endCleanly()
		}
		c.abort(cause)
	})
}

// Finish takes no further requests, answers those in flight, and closes.
func (c *Conn) Finish(cause error) { c.post(func() { c.finish(cause) }) }

// FinishWithin is Finish, and gives up on the requests that are still in flight after timeout.
func (c *Conn) FinishWithin(cause error, timeout time.Duration) {
	c.post(func() {
		c.finish(cause)
		if deadline := c.loop.now.Add(timeout); c.finishDeadline.IsZero() || deadline.Before(c.finishDeadline) {
			c.finishDeadline = deadline
		}
	})
}

func (c *Conn) post(task func()) { c.loop.post(func() { c.run(task) }) }

func (c *Conn) start(client *socket, session Session) {
	c.client, c.session, c.moved, c.paced = client, session, c.loop.now, c.loop.now
	c.phase = serving
	c.loop.conns[c] = struct{}{}
	c.run(func() {
		if err := c.loop.watch(client); err != nil {
			c.release(err)
		} else if c.cause != nil {
			c.abort(c.cause)
		} else if c.loop.server.stopping.Err() != nil {
			c.release(ErrShutdown)
		}
	})
}

// run does task, if any, and then everything that has become possible.
func (c *Conn) run(task func()) {
	if c.phase == released {
		return
	}
	defer func() {
		if fault := recover(); fault != nil {
			c.loop.batch.reset()
			c.loop.cipher.out = c.loop.cipher.out[:0]
			c.release(internalError(fault))
		}
	}()
	if task != nil {
		task()
	}
	for range maxTurns {
		if c.phase == starting || c.phase == released || !c.turn() {
			return
		}
	}
	for _, s := range [...]*socket{c.client, c.upstream} {
		if s != nil && s.readable && c.phase != released {
			if err := c.loop.revisit(s); err != nil {
				c.release(err)
			}
		}
	}
	if c.phase != released && !c.client.readable && (c.upstream == nil || !c.upstream.readable) {
		c.post(nil)
	}
}

func internalError(fault any) error {
	return fmt.Errorf("internal error, please report it: %v\n%s", fault, debug.Stack())
}

// turn moves bytes each way once, and reports whether to take another.
func (c *Conn) turn() bool {
	c.client.flush()
	if c.upstream != nil {
		c.upstream.flush()
	}
	if c.phase >= flushing {
		return c.windDown()
	}
	again := c.upstream != nil && c.pump(c.upstream, c.client)
	again = c.pump(c.client, c.upstream) || again
	c.settle()
	return again || c.phase >= flushing
}

// settle acts on ended sockets and waiting jobs.
func (c *Conn) settle() {
	client, upstream := c.client, c.upstream
	if upstream != nil && (upstream.writeErr != nil || upstream.ended()) {
		c.loseUpstream()
	}
	switch {
	case c.phase >= flushing:
	case client.writeErr != nil:
		c.abort(errClientLeft)
	case client.ended() && client.midFrame():
		cause := fmt.Errorf("the client left in the middle of a frame: %w", client.readErr)
		if client.stream.left > 0 {
			c.abort(cause)
		} else {
			c.finish(cause)
		}
	case client.ended():
		c.finish(clientEnd(client.readErr))
	}
	if c.phase < flushing && c.job != nil && !c.working && c.inFlight == 0 && !client.backedUp() {
		c.startJob()
	}
	if c.phase == finishing && c.inFlight == 0 && c.job == nil && client.stream.left == 0 {
		c.phase = flushing
	}
}

func clientEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
		return errClientLeft
	}
	return err
}

// loseUpstream closes the client too, as only that tells it to look for the
// broker anew. A running job is first given the chance to connect again.
func (c *Conn) loseUpstream() {
	cause := errBrokerClosed
	if err := errors.Join(c.upstream.readErr, c.upstream.writeErr); !errors.Is(err, io.EOF) {
		cause = fmt.Errorf("%w: %w", errBrokerClosed, err)
	}
	if c.inFlight == 0 && !c.working {
		cause = Routine(cause)
	}
	c.dropUpstream()
	if !c.working {
		c.abort(cause)
		return
	}
	c.upstreamErr = cause
	c.deliver(exchanged{err: cause})
}
