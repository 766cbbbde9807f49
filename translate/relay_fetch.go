package translate

import (
	"errors"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
)

const (
	fetchLeaderTag = 1
	// Tags 0 and 1 of a request, the cluster ID and the replica state, are for brokers.
	lastReplicaTag = 1
	// The tags of a request's partition.
	directoryTag, highWatermarkTag = 0, 1
)

func (r *Relay) fetchRequest(c *cursor, h wire.Header) Relayed {
	v := h.Version
	if v <= 14 && NodeID(c.Int32()) != NoNode {
		c.fail(ErrDeclined)
	}
	relayed := Relayed{WaitMillis: c.Int32()}
	c.skip(4 + sizeSince(v, 3, 4) + sizeSince(v, 4, 1))
	if v >= 7 {
		if session := c.Int32(); session != 0 && !r.Scope.OwnsFetchSession(session) {
			c.fail(ErrDeclined)
		}
		c.skip(4)
	}
	partitionBytes := 16 + sizeSince(v, 5, 8) + sizeSince(v, 9, 4) + sizeSince(v, 12, 4)
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		r.askedTopic(c, h, topicmap.Read)
		for partitions := c.count(); partitions > 0 && c.Ok(); partitions-- {
			c.skip(partitionBytes)
			c.fetchPartitionTags()
		}
		c.skipTags()
	}
	if v >= 7 {
		r.forgottenTopics(c, h)
	}
	if v >= 11 {
		c.text() // the rack
	}
	for n := c.tagCount(); n > 0 && c.Ok(); n-- {
		key, size := c.tag()
		if key <= lastReplicaTag {
			c.fail(ErrDeclined)
		}
		c.skip(size)
	}
	return relayed
}

// fetchPartitionTags checks the size of the tags that brokers know. A broker
// reads those by their type, and would take any excess for further fields,
// such as a topic that nobody has checked.
func (c *cursor) fetchPartitionTags() {
	for n := c.tagCount(); n > 0 && c.Ok(); n-- {
		key, size := c.tag()
		if key == directoryTag && size != 16 || key == highWatermarkTag && size != 8 {
			c.fail(ErrMalformed)
		}
		c.skip(size)
	}
}

func (r *Relay) forgottenTopics(c *cursor, h wire.Header) {
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		r.askedTopic(c, h, topicmap.See)
		c.skip(4 * c.count())
		c.skipTags()
	}
}

// fetchProgress is how far a Fetch response has been walked.
type fetchProgress struct {
	next               fetchPart
	topics, partitions int // still to start
}

// fetchPart is a run of fields that is translated whole or not at all.
type fetchPart uint8

const (
	fetchHead fetchPart = iota
	fetchTopic
	fetchPartition // up to its records
	fetchPartitionEnd
	fetchTail
	fetchDone
)

func (r *Relay) fetchResponse(c *cursor, h wire.Header, size int, resumed bool) (int, error) {
	whole := c.length == size
	if !resumed {
		r.fetch = fetchProgress{}
	}
	// The first bytes to go on carry the length, so they must include the name.
	lengthIsSettled := resumed
	for r.fetch.next != fetchDone {
		before, from, mark := r.fetch, c.at(), c.edits.Mark()
		records := r.fetchPart(c, h, whole, resumed)
		if err := c.result(whole); errors.Is(err, ErrShort) && lengthIsSettled && from > 0 {
			r.fetch = before
			c.edits.Rewind(mark)
			return from, nil
		} else if err != nil {
			r.fetch = before
			return 0, err
		}
		lengthIsSettled = lengthIsSettled || before.next == fetchTopic
		if end := c.at() + records; end > size {
			return 0, ErrMalformed
		} else if end > c.length {
			return end, nil
		}
		c.skip(records)
	}
	if c.at() != size {
		return 0, ErrMalformed
	}
	return size, nil
}

// fetchPart walks the next part, and returns the length of the records that follow it.
func (r *Relay) fetchPart(c *cursor, h wire.Header, whole, resumed bool) (records int) {
	p, v := &r.fetch, h.Version
	switch p.next {
	case fetchHead:
		responseHeader(c, h)
		c.skip(sizeSince(v, 1, 4))
		if v >= 7 {
			r.errorCode(c)
			if session := c.Int32(); session != 0 {
				r.Scope.FetchSessionOpened(session)
			}
		}
		p.topics = c.count()
		if !whole && p.topics > 1 && !usesIDs(h) && r.Scope.Renames() {
			c.fail(ErrNeedWhole)
		}
	case fetchTopic:
		r.answeredTopic(c, h)
		p.topics--
		p.partitions = c.count()
	case fetchPartition:
		c.skip(4)
		r.errorCode(c)
		c.skip(8 + sizeSince(v, 4, 8) + sizeSince(v, 5, 8))
		if v >= 4 {
			c.skipStructs(c.nullableCount(), 16) // aborted transactions
		}
		if v >= 11 {
			r.node(c) // the preferred read replica
		}
		p.partitions--
		p.next = fetchPartitionEnd
		return max(c.nullableCount(), 0)
	case fetchPartitionEnd:
		r.partitionTags(c, fetchLeaderTag)
	default:
		r.closingTags(c, resumed)
		p.next = fetchDone
		return 0
	}
	if p.partitions > 0 {
		p.next = fetchPartition
		return 0
	}
	if p.next != fetchHead {
		c.skipTags() // the topic's
	}
	if p.next = fetchTail; p.topics > 0 {
		p.next = fetchTopic
	}
	return 0
}
