package translate

import (
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
)

const produceLeaderTag = 0

func (r *Relay) produceRequest(c *cursor, h wire.Header, whole bool) Relayed {
	if h.Version >= 3 {
		from := c.at()
		if id := c.text(); id != nil {
			backend, ok := r.Scope.Transaction(id)
			if !ok {
				c.fail(ErrDeclined)
			}
			c.replaceText(from, id, backend)
		}
	}
	relayed := Relayed{Silent: c.Int16() == 0, WaitMillis: c.Int32()}
	topics := c.count()
	if !whole {
		// A later topic might have to be refused, so only a single one is streamed.
		if topics != 1 {
			c.fail(ErrNeedWhole)
		}
		r.askedTopic(c, h, topicmap.Write)
		return relayed
	}
	for ; topics > 0 && c.Ok(); topics-- {
		r.askedTopic(c, h, topicmap.Write)
		c.skipProduced()
	}
	c.skipTags()
	return relayed
}

// skipProduced skips what follows a topic's name, and returns the length of its records.
func (c *cursor) skipProduced() (records int) {
	for partitions := c.count(); partitions > 0 && c.Ok(); partitions-- {
		c.skip(4)
		size := max(c.nullableCount(), 0)
		c.skip(size)
		c.skipTags()
		records += size
	}
	c.skipTags()
	return records
}

// RecordBytes returns how much of a whole Produce request is records, without decoding it.
func RecordBytes(h wire.Header, frame []byte) (records int, err error) {
	c := newCursor(frame, false, nil)
	requestHeader(&c, h)
	if h.Version >= 3 {
		c.text() // the transactional ID
	}
	c.skip(6)
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		if usesIDs(h) {
			c.Uuid()
		} else {
			c.text()
		}
		records += c.skipProduced()
	}
	return records, c.result(true)
}

func (r *Relay) produceResponse(c *cursor, h wire.Header) {
	offsets := 8 + sizeSince(h.Version, 2, 8) + sizeSince(h.Version, 5, 8)
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		names := r.answeredTopic(c, h)
		for partitions := c.count(); partitions > 0 && c.Ok(); partitions-- {
			c.skip(4)
			code := r.errorCode(c)
			c.skip(offsets)
			if h.Version >= 8 {
				for records := c.count(); records > 0 && c.Ok(); records-- {
					c.skip(4)
					c.errorMessage(code, names)
					c.skipTags()
				}
				c.errorMessage(code, names)
			}
			r.partitionTags(c, produceLeaderTag)
		}
		c.skipTags()
	}
	c.skip(sizeSince(h.Version, 1, 4))
	r.closingTags(c, false)
}
