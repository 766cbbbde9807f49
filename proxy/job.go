package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime"

	"github.com/topic-weaver/weaver/internal/certs"
)

var errNoUpstream = errors.New("there is no connection to a broker")

type exchanged struct {
	frame []byte
	err   error
}

// queueJob holds back later requests; size is the memory that the job keeps.
func (c *Conn) queueJob(verdict Verdict, size int) {
	c.job, c.lane, c.greeting, c.jobBytes = verdict.Job, verdict.Lane, verdict.Greeting, size
	c.loop.server.buffered.Add(int64(size))
}

func (c *Conn) cancelJob() {
	if c.stopJob != nil {
		c.stopJob()
		c.stopJob = nil
	}
}

func (c *Conn) forgetJob() {
	c.cancelJob()
	c.loop.server.buffered.Add(-int64(c.jobBytes))
	c.job, c.jobBytes, c.working = nil, 0, false
}

func (c *Conn) startJob() {
	c.working = true
	c.loop.pacer(c.lane).submit(c)
}

func (c *Conn) runJob(paced *pacer) {
	var ctx context.Context
	ctx, c.stopJob = context.WithCancel(context.Background())
	c.loop.server.jobs.Add(1)
	go func(job Job) {
		defer c.loop.server.jobs.Done()
		growStack()
		var reply []byte
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				reply, err = nil, internalError(fault)
			}
			c.loop.post(func() {
				paced.done(c)
				c.run(func() { c.endJob(reply, err) })
			})
		}()
		reply, err = job(ctx)
	}(c.job)
}

// growStack takes a new goroutine's stack to the size that a job needs, while
// that is cheap. Doubling it step by step, from deep calls, is a tenth of a small job.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}

func (c *Conn) endJob(reply []byte, err error) {
	c.forgetJob()
	if c.phase >= flushing {
		return
	}
	c.moved = c.loop.now
	if len(reply) > 0 {
		if !c.greeting {
			c.client.endCleanly()
		}
		c.client.write([][]byte{reply}, false)
	}
	if c.exchange != nil {
		c.abort(errors.Join(err, errors.New("the broker did not answer in time")))
	} else if err != nil {
		c.abort(err)
	} else if c.upstreamErr != nil {
		c.abort(c.upstreamErr)
	}
}

// Connect gives the connection its upstream, in place of any that it had.
// With a nil tlsConfig it speaks plaintext. Only a job may call it.
func (c *Conn) Connect(ctx context.Context, address string, tlsConfig *tls.Config) error {
	var dialer net.Dialer
	dialer.SetMultipathTCP(false)
	dialled, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	var secure *tlsLayer
	if tlsConfig != nil {
		secure = newTLSLayer(dialled, tls.Client, tlsConfig)
		if err := secure.conn.HandshakeContext(ctx); err != nil {
			_ = dialled.Close()
			return certs.ExplainClient(err)
		}
	}
	upstream, err := takeSocket(c, dialled, secure)
	if err != nil {
		return err
	}
	adopt := func() {
		if c.phase >= flushing {
			upstream.close()
			return
		}
		c.run(func() {
			c.dropUpstream()
			c.upstream, c.upstreamErr, c.exchange = upstream, nil, nil
			if err := c.loop.watch(upstream); err != nil {
				c.abort(err)
			}
		})
	}
	if !c.loop.post(adopt) {
		upstream.close()
	}
	return nil
}

// Send writes a frame that has no response to the upstream. Only a job may call it.
func (c *Conn) Send(frame []byte) { c.post(func() { c.send(frame) }) }

// Exchange writes a frame to the upstream and returns the response, without
// its length prefix. Only a job may call it.
func (c *Conn) Exchange(ctx context.Context, frame []byte) ([]byte, error) {
	result := make(chan exchanged, 1)
	c.post(func() {
		if c.exchange != nil {
			c.abort(errors.New("the broker did not answer in time"))
			return
		}
		c.exchange = result
		c.send(frame)
	})
	select {
	case r := <-result:
		return r.frame, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Conn) send(frame []byte) {
	if c.upstream == nil {
		c.deliver(exchanged{err: errNoUpstream})
		return
	}
	c.upstream.write([][]byte{frame}, false)
}

func (c *Conn) deliver(result exchanged) {
	if c.exchange != nil {
		c.exchange <- result
		c.exchange = nil
	}
}
