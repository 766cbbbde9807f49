package translate

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/topicmap"
)

// ShareAcknowledge is a ShareFetch without the fields for fetching.

func (r *Relay) shareRequest(c *cursor, h wire.Header) Relayed {
	fetches, v := h.Key == kmsg.ShareFetch, h.Version
	from := c.at()
	group := c.text()
	backend, ok := r.Scope.Group(group)
	if !ok {
		c.fail(ErrDeclined)
	}
	c.replaceText(from, group, backend)
	c.text() // the member
	c.skip(4)

	var relayed Relayed
	partitionBytes := 4
	if fetches {
		relayed.WaitMillis = c.Int32()
		c.skip(8 + sizeSince(v, 1, 8) + sizeSince(v, 2, 1))
		partitionBytes += 4 - sizeSince(v, 1, 4)
	}
	c.skip(sizeSince(v, 2, 1))
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		r.askedTopic(c, h, topicmap.Read)
		for partitions := c.count(); partitions > 0 && c.Ok(); partitions-- {
			c.skip(partitionBytes)
			for batches := c.count(); batches > 0 && c.Ok(); batches-- {
				c.skip(16)
				c.skip(c.count())
				c.skipTags()
			}
			c.skipTags()
		}
		c.skipTags()
	}
	if fetches {
		r.forgottenTopics(c, h)
	}
	c.skipTags()
	return relayed
}

func (r *Relay) shareResponse(c *cursor, h wire.Header) {
	fetches := h.Key == kmsg.ShareFetch
	c.skip(4)
	c.errorMessage(r.errorCode(c), Names{})
	if h.Version >= 2 || fetches && h.Version >= 1 {
		c.skip(4) // the acquisition lock timeout
	}
	for topics := c.count(); topics > 0 && c.Ok(); topics-- {
		var id TopicID
		copy(id[:], c.Src)
		names := r.answeredTopic(c, h)
		for partitions := c.count(); partitions > 0 && c.Ok(); partitions-- {
			c.skip(4)
			c.errorMessage(r.errorCode(c), names)
			if fetches {
				c.errorMessage(r.errorCode(c), names) // of the acknowledgements
			}
			r.node(c)
			c.skip(4)
			c.skipTags()
			if fetches {
				// A share session can be carried on by a connection that never named its topics.
				size := max(c.nullableCount(), 0)
				if size > 0 && c.Ok() && r.Scope.ByID(r.Cluster.TopicToVirtual(id), topicmap.Read) == nil {
					c.fail(ErrUnasked)
				}
				c.skip(size)
				c.skipStructs(c.count(), 18) // acquired records
			}
			c.skipTags()
		}
		c.skipTags()
	}
	if from := c.at(); len(c.Src) > 0 && c.Src[0] > 1 {
		list := r.endpoints(c)
		c.edits.Replace(from, c.at()-from, list, "")
	} else {
		c.count()
	}
	c.skipTags()
}
