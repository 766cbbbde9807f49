package translate

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
)

const (
	endpointsTag = 0
	// ignoredTag is a one-byte tag that no version of Kafka defines.
	ignoredTag = 127
)

// askedTopic translates the topic that a request names next.
func (r *Relay) askedTopic(c *cursor, h wire.Header, need topicmap.Permission) {
	from := c.at()
	var names *Names
	if usesIDs(h) {
		if id := c.Uuid(); c.Ok() {
			names = r.Scope.ByID(id, need)
			id = r.Cluster.TopicToBackend(id)
			c.edits.Replace(from, len(id), id[:], "")
		}
	} else if name := c.text(); name == nil {
		c.fail(ErrMalformed)
	} else if names = r.Scope.ByName(name, need); names != nil {
		c.replaceText(from, name, names.Backend)
	}
	if names == nil {
		c.fail(ErrDeclined)
	}
}

// answeredTopic translates the topic that a response names next.
func (r *Relay) answeredTopic(c *cursor, h wire.Header) Names {
	from := c.at()
	var names *Names
	if usesIDs(h) {
		id := r.Cluster.TopicToVirtual(c.Uuid())
		names = r.Scope.ByID(id, topicmap.See)
		c.edits.Replace(from, len(id), id[:], "")
	} else if name := c.text(); name != nil {
		if names = r.Scope.ByBackendName(name); names != nil {
			c.replaceText(from, name, names.Virtual)
		}
	}
	if names == nil {
		c.fail(ErrUnasked)
		return Names{}
	}
	return *names
}

func (r *Relay) errorCode(c *cursor) int16 {
	code := c.Int16()
	if code != 0 {
		r.Scope.Failed(code)
	}
	return code
}

func (c *cursor) errorMessage(code int16, about Names) {
	from := c.at()
	old := c.text()
	if len(old) == 0 {
		return
	}
	if text := Message(code, new(string(old)), about.Backend, about.Virtual); text != nil {
		c.replaceText(from, old, *text)
	} else if c.flexible {
		c.edits.Replace(from, c.at()-from, kbin.AppendCompactNullableString(nil, nil), "")
	} else {
		c.edits.Replace(from, c.at()-from, kbin.AppendNullableString(nil, nil), "")
	}
}

func (r *Relay) node(c *cursor) {
	from := c.at()
	if broker := BrokerID(c.Int32()); broker >= 0 && c.Ok() {
		var id [4]byte
		binary.BigEndian.PutUint32(id[:], uint32(r.Cluster.Node(broker)))
		c.edits.Replace(from, len(id), id[:], "")
	}
}

// partitionTags walks tags, of which leaderTag starts with a broker ID.
func (r *Relay) partitionTags(c *cursor, leaderTag uint32) {
	for n := c.tagCount(); n > 0 && c.Ok(); n-- {
		key, size := c.tag()
		if key == leaderTag && size >= 4 {
			r.node(c)
			size -= 4
		}
		c.skip(size)
	}
}

// closingTags walks a response's last tags, which may hold broker endpoints.
// If the frame's length has gone out, they are blanked rather than rewritten,
// and the client asks for Metadata instead.
func (r *Relay) closingTags(c *cursor, lengthIsSettled bool) {
	countAt := c.at()
	count := c.tagCount()
	countBytes := c.at() - countAt
	for n, rewritten := count, false; n > 0 && c.Ok(); n-- {
		from := c.at()
		key, size := c.tag()
		valueAt := c.at()
		value := c.Span(size)
		switch {
		case key != endpointsTag || !c.Ok():
		case rewritten:
			c.fail(ErrMalformed)
		case lengthIsSettled:
			c.edits.Replace(from, 1, []byte{ignoredTag}, "")
			c.edits.Replace(valueAt, size, make([]byte, size), "")
		default:
			rewritten = true
			inner := newCursor(value, true, nil)
			list := r.endpoints(&inner)
			if !inner.Ok() {
				c.fail(ErrMalformed)
			} else if len(list) > 1 {
				c.edits.Replace(from, c.at()-from, kbin.AppendUvarint([]byte{endpointsTag}, uint32(len(list))), string(list))
			} else { // an empty list is the default, which is left out
				c.edits.Replace(countAt, countBytes, kbin.AppendUvarint(nil, uint32(count-1)), "")
				c.edits.Replace(from, c.at()-from, nil, "")
			}
		}
	}
}

// endpoints reads a list of brokers, and returns it with weaver's addresses in place of theirs.
func (r *Relay) endpoints(c *cursor) []byte {
	var list []byte
	kept := 0
	for n := c.count(); n > 0 && c.Ok(); n-- {
		node := r.Cluster.Node(BrokerID(c.Int32()))
		c.text()
		c.skip(4)
		rest, from := c.Src, c.at()
		c.text() // the rack
		c.skipTags()
		host, port, ok := r.Scope.Endpoint(node)
		if !ok {
			continue
		}
		kept++
		list = kbin.AppendInt32(list, int32(node))
		list = kbin.AppendCompactString(list, host)
		list = kbin.AppendInt32(list, port)
		list = append(list, rest[:c.at()-from]...)
	}
	return append(kbin.AppendCompactArrayLen(nil, kept), list...)
}
