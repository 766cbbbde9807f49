package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	prefixBytes = 4
	// maxGathered is the largest frame that is held whole. Sessions set lower limits.
	maxGathered = 1 << 30
)

// route sends on what it can of data, and returns how many bytes it has done with.
func (c *Conn) route(src, dst *socket, data []byte) int {
	st, out := &src.stream, &c.loop.batch
	if len(data) < st.need {
		return 0
	}
	st.need, out.to = 0, dst
	done, finished := 0, false
	for done < len(data) && c.phase < flushing {
		rest := data[done:]
		var n int
		switch {
		case st.unseen > 0:
			n = min(st.unseen, len(rest))
			out.Keep(rest[:n])
			c.passed(src, n)
		case st.left > 0:
			n = c.resume(src, rest)
		case src == c.client && !c.takesRequests():
			st.paused = true
		default:
			n = c.begin(src, rest)
		}
		if n == 0 {
			st.paused = st.paused || src == c.client && c.job != nil
			break
		}
		done += n
		finished = finished || st.left == 0
	}
	// Part of a frame is of no use alone, so it may wait for the rest.
	out.flush(!finished)
	return done
}

// begin shows the session the start of a frame.
func (c *Conn) begin(src *socket, data []byte) int {
	if len(data) < prefixBytes {
		return 0
	}
	size := int(int32(binary.BigEndian.Uint32(data)))
	if err := checkSize(data, size); err != nil {
		return c.reject(src, err)
	}
	body := data[prefixBytes:min(len(data), prefixBytes+size)]
	frame := Frame{Data: body, Size: size}
	src.stream.size = size

	verdict := c.ask(src, frame)
	switch verdict.Action {
	case Forward:
		if src == c.client && !verdict.Silent {
			c.inFlight++
			c.patience = max(c.patience, verdict.Wait)
		}
		binary.BigEndian.PutUint32(data, uint32(size+c.loop.edits.Growth()))
		c.loop.batch.Keep(data[:prefixBytes])
		src.stream.left = size
		return prefixBytes + c.forward(src, body, verdict.Pass)
	case Answer:
		if verdict.Job != nil {
			c.queueJob(verdict, size)
		}
		src.stream.frameArrived()
		return prefixBytes + size
	case Hold:
		c.queueJob(verdict, 0)
	case NeedWhole:
		src.stream.need, src.stream.bulky = prefixBytes+size, true
	case Close:
		return c.reject(src, verdict.Err)
	case NeedMore:
	}
	return 0
}

func checkSize(data []byte, size int) error {
	switch {
	case data[0] == 0x16 && data[1] == 0x03:
		return errors.New("a TLS handshake arrived on a plaintext connection; check the client's security.protocol, or add tls to the listener")
	case bytes.HasPrefix(data, []byte("GET ")), bytes.HasPrefix(data, []byte("POST")):
		return errors.New("an HTTP request arrived on a Kafka port; metrics and health checks are on the http address")
	case size < 0:
		return fmt.Errorf("a frame has the negative length %d", size)
	case size > maxGathered:
		return fmt.Errorf("a frame of %d bytes is too large", size)
	}
	return nil
}

// resume shows the session more of a frame whose start has gone on.
func (c *Conn) resume(src *socket, data []byte) int {
	left := src.stream.left
	body := data[:min(len(data), left)]
	verdict := c.ask(src, Frame{Data: body, Size: left, Resumed: true})
	switch verdict.Action {
	case Forward:
		return c.forward(src, body, verdict.Pass)
	case Close:
		c.abort(verdict.Err)
	default:
	}
	return 0
}

func (c *Conn) ask(src *socket, frame Frame) Verdict {
	frame.Edits = &c.loop.edits
	frame.Edits.Reset()
	switch {
	case src == c.client:
		return c.session.Request(frame)
	case c.inFlight > 0:
		return c.session.Response(frame)
	case c.exchange == nil:
		return Verdict{Action: Close, Err: errors.New("the broker sent a response that no request asked for")}
	case !frame.Whole():
		return Verdict{Action: NeedWhole}
	}
	c.deliver(exchanged{frame: bytes.Clone(frame.Data)})
	return Verdict{Action: Answer}
}

// forward sends the part of body that the session has passed, and returns its length.
func (c *Conn) forward(src *socket, body []byte, pass int) int {
	st := &src.stream
	seen := min(pass, len(body))
	c.loop.edits.Apply(body[:seen], &c.loop.batch)
	st.unseen = pass
	st.splicing = canSplice && pass-seen >= spliceMin && src.tls == nil && c.loop.batch.to.tls == nil
	st.sip, st.bulky = st.splicing, st.bulky || st.splicing
	c.passed(src, seen)
	return seen
}

// passed notes that n more bytes of the current frame have gone on.
func (c *Conn) passed(src *socket, n int) {
	st := &src.stream
	st.left -= n
	st.unseen -= n
	st.splicing = st.splicing && st.unseen > 0
	if st.left > 0 {
		return
	}
	st.frameArrived()
	if src == c.upstream {
		c.client.endCleanly()
		if c.inFlight--; c.inFlight == 0 {
			c.patience = 0
		}
	}
}

// frameArrived expects the next frame to be like this one.
func (st *stream) frameArrived() {
	st.lastSize, st.sip, st.overdraws = st.size, false, false
	if st.size >= spliceMin {
		st.sip = st.bulky || st.untried%sipEvery == 0
		st.untried++
	}
	st.bulky = false
}

// reject ends the connection over a bad frame. Earlier requests are still answered.
func (c *Conn) reject(src *socket, cause error) int {
	if src == c.client {
		src.endCleanly()
		c.finish(cause)
	} else {
		c.abort(cause)
	}
	return 0
}
