// Package proxy moves length-prefixed frames between clients and brokers on
// event loops. It owns listeners, framing, ordering, back-pressure and TLS,
// and knows nothing of what any API means.
//
// A connection is at any moment either relaying, with any number of requests
// in flight to its one upstream, or running a single Job. A job starts once
// every earlier request is answered, and later requests wait for it, so
// effects and responses keep their order without a queue to reorder them.
package proxy

import (
	"context"
	"time"

	"github.com/topic-weaver/weaver/internal/patch"
)

// Session decides what becomes of one client connection's frames. Its methods
// run on an event loop and must not block.
type Session interface {
	Request(Frame) Verdict
	// Response may only forward, ask for more, or close.
	Response(Frame) Verdict
	// Closed is called once, with the reason. A job may still be returning.
	Closed(cause error)
}

// Frame is as much of a frame as has arrived. It is valid only during the call.
type Frame struct {
	Data    []byte      // without the length prefix
	Size    int         // from the start of Data to the end of the frame
	Resumed bool        // the frame's start has already gone on
	Edits   *patch.List // empty; a forwarded frame leaves with these made
}

// Whole reports whether Data reaches the end of the frame.
func (f Frame) Whole() bool { return len(f.Data) == f.Size }

// Job is work that runs off the loop. Its reply, if any, is a frame with its
// length prefix. An error closes the connection, after the reply. Its context
// ends when it returns, or when the connection closes.
type Job func(context.Context) (reply []byte, err error)

// Lane groups the jobs that wait on one and the same peer, so that only a few
// of them run at once. Zero is for all others.
type Lane int32

// Action is the kind of a Verdict.
type Action uint8

// The actions.
const (
	NeedMore  Action = iota // show the frame again when more has arrived
	NeedWhole               // show it again when all has arrived
	Forward                 // send Pass bytes on
	Answer                  // drop the whole request and run Job in its place
	Hold                    // run Job, then show the request again
	Close                   // close the connection because of Err
)

// Verdict is a Session's decision on a Frame.
type Verdict struct {
	Action Action

	// Pass is how many bytes go on, counted from the start of Data. Those
	// beyond Data go on unseen; then the session is shown what is left. Only
	// a frame's first verdict may change its length.
	Pass int
	// Silent marks a forwarded request that has no response.
	Silent bool
	// Wait is how long the broker may hold a forwarded request on purpose.
	Wait time.Duration

	// Greeting marks an Answer that clients do not count as a sign of a working connection.
	Greeting bool

	Job  Job
	Lane Lane
	Err  error
}
