package translate

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/patch"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
)

// Why a Relay did not translate a frame.
var (
	ErrShort     = errors.New("more of the frame is needed")
	ErrNeedWhole = errors.New("all of the frame is needed")
	ErrDeclined  = errors.New("the request needs a closer look")
	ErrMalformed = errors.New("it cannot be decoded")
	ErrUnasked   = errors.New("it holds a topic that this connection did not ask for")
)

// Names is one topic's name on each side.
type Names struct{ Virtual, Backend string }

// Scope says what one connection may name. A nil or false result declines a
// request, and fails a response. Byte slices are valid only during the call.
type Scope interface {
	// ByName and ByID take a topic as the client names it.
	ByName(name []byte, need topicmap.Permission) *Names
	ByID(id TopicID, need topicmap.Permission) *Names
	// ByBackendName takes a topic as the broker names it.
	ByBackendName(name []byte) *Names
	// Renames reports whether any topic that it has admitted has two different names.
	Renames() bool

	Transaction(id []byte) (backend string, ok bool)
	Group(id []byte) (backend string, ok bool)

	OwnsFetchSession(id int32) bool
	FetchSessionOpened(id int32)

	Endpoint(NodeID) (host string, port int32, ok bool)
	// Failed is told each error code in a response.
	Failed(code int16)
}

// Relay is the hot path. It translates Produce, Fetch, ShareFetch and
// ShareAcknowledge by walking their headers: it never touches record bytes,
// and allocates only for error texts and leader hints.
type Relay struct {
	Cluster Cluster
	Scope   Scope
	fetch   fetchProgress
}

// Relayed is what a request says about its response.
type Relayed struct {
	Silent     bool // there is none
	WaitMillis int32
}

// Relays reports whether a Relay translates this API.
func Relays(key kmsg.Key) bool {
	return key == kmsg.Produce || key == kmsg.Fetch || key == kmsg.ShareFetch || key == kmsg.ShareAcknowledge
}

func isFlexible(h wire.Header) bool {
	switch h.Key {
	case kmsg.Produce:
		return h.Version >= 9
	case kmsg.Fetch:
		return h.Version >= 12
	default:
		return true
	}
}

// Produce and Fetch both went over to topic IDs in version 13.
func usesIDs(h wire.Header) bool {
	return h.Version >= 13 || h.Key == kmsg.ShareFetch || h.Key == kmsg.ShareAcknowledge
}

// Request notes the edits that take a request to the backend. Data may be just
// the start of a frame of the given size; without an error, the rest needs none.
func (r *Relay) Request(h wire.Header, data []byte, size int, edits *patch.List) (Relayed, error) {
	whole := len(data) == size
	if !whole && h.Key != kmsg.Produce {
		return Relayed{}, ErrNeedWhole
	}
	c := newCursor(data, false, edits)
	requestHeader(&c, h)

	var relayed Relayed
	switch h.Key {
	case kmsg.Produce:
		relayed = r.produceRequest(&c, h, whole)
	case kmsg.Fetch:
		relayed = r.fetchRequest(&c, h)
	default:
		relayed = r.shareRequest(&c, h)
	}
	return relayed, c.result(whole)
}

// Response notes the edits that take the response to h to the client, and
// returns how many bytes may go on. Only a Fetch response goes on in parts:
// resumed then says that data follows the bytes that went before.
func (r *Relay) Response(h wire.Header, data []byte, size int, resumed bool, edits *patch.List) (int, error) {
	c := newCursor(data, isFlexible(h), edits)
	if h.Key == kmsg.Fetch {
		return r.fetchResponse(&c, h, size, resumed)
	}
	if len(data) < size {
		return 0, ErrNeedWhole
	}
	responseHeader(&c, h)
	if h.Key == kmsg.Produce {
		r.produceResponse(&c, h)
	} else {
		r.shareResponse(&c, h)
	}
	if len(c.Src) > 0 {
		c.fail(ErrMalformed)
	}
	return size, c.result(true)
}

func requestHeader(c *cursor, h wire.Header) {
	c.skip(wire.HeaderBytes)
	c.text() // the client ID, which is never compact
	c.flexible = isFlexible(h)
	c.skipTags()
}

func responseHeader(c *cursor, h wire.Header) {
	if c.Int32() != h.Correlation {
		c.fail(ErrMalformed)
	}
	c.skipTags()
}
