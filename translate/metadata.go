package translate

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions in which Metadata's layout changes.
const (
	firstWithEpoch        = 7
	firstFlexibleMetadata = 9
	firstWithTopicID      = 10
	firstWithNullName     = 12
)

// Metadata is a Metadata response whose partitions stay encoded. A listing may
// have hundreds of thousands, and as kmsg's structs they would take ten times
// the memory, and most of the time. kmsg still serves for all but the topics.
type Metadata struct {
	kmsg.MetadataResponse
	Topics []MetadataTopic

	codes []int16 // its errors, as last read or written
}

// MetadataTopic is a topic in a Metadata response.
type MetadataTopic struct {
	ErrorCode            int16
	Topic                *string
	TopicID              TopicID
	IsInternal           bool
	Partitions           Partitions
	AuthorizedOperations int32

	tags []byte
}

// NewMetadataTopic has Kafka's defaults.
func NewMetadataTopic() MetadataTopic {
	return MetadataTopic{AuthorizedOperations: kmsg.NewMetadataResponseTopic().AuthorizedOperations}
}

// ReadFrom implements kmsg.Response. The result aliases src.
func (m *Metadata) ReadFrom(src []byte) error {
	c := m.skipToTopics(src)
	head, v := src[:c.at()], m.Version
	const leastTopicBytes = 8
	n := c.listLength()
	m.Topics, m.codes = make([]MetadataTopic, 0, min(n, len(src)/leastTopicBytes)), nil
	for ; n > 0 && c.Ok(); n-- {
		t := NewMetadataTopic()
		t.ErrorCode = m.note(c.Int16())
		if name := c.text(); name != nil {
			t.Topic = new(string(name))
		} else if v < firstWithNullName {
			c.fail(ErrMalformed)
		}
		if v >= firstWithTopicID {
			t.TopicID = c.Uuid()
		}
		t.IsInternal = v >= 1 && c.Bool()
		t.Partitions = c.partitions(m)
		if v >= 8 {
			t.AuthorizedOperations = c.Int32()
		}
		t.tags = c.rawTags()
		m.Topics = append(m.Topics, t)
	}
	if err := c.result(true); err != nil {
		return err
	}
	err := m.MetadataResponse.ReadFrom(slices.Concat(head, appendLength(nil, 0, c.flexible), c.Src))
	m.note(m.ErrorCode)
	return err
}

// AppendTo implements kmsg.Response.
func (m *Metadata) AppendTo(dst []byte) []byte {
	around := m.MetadataResponse.AppendTo(nil)
	c := m.skipToTopics(around)
	size, v := len(around), m.Version
	for i := range m.Topics {
		size += 32 + len(*cmp.Or(m.Topics[i].Topic, new(""))) + len(m.Topics[i].Partitions.encoded)
	}
	dst = appendLength(append(slices.Grow(dst, size), around[:c.at()]...), len(m.Topics), c.flexible)
	m.codes = nil
	m.note(m.ErrorCode)
	for i := range m.Topics {
		t := &m.Topics[i]
		dst = kbin.AppendInt16(dst, m.note(t.ErrorCode))
		name := t.Topic
		if name == nil && v < firstWithNullName {
			name = new("")
		}
		if c.flexible {
			dst = kbin.AppendCompactNullableString(dst, name)
		} else {
			dst = kbin.AppendNullableString(dst, name)
		}
		if v >= firstWithTopicID {
			dst = kbin.AppendUuid(dst, t.TopicID)
		}
		if v >= 1 {
			dst = kbin.AppendBool(dst, t.IsInternal)
		}
		dst = t.Partitions.appendTo(dst, m)
		if v >= 8 {
			dst = kbin.AppendInt32(dst, t.AuthorizedOperations)
		}
		dst = appendTags(dst, t.tags, c.flexible)
	}
	c.count() // of the topics that kmsg did not have
	return append(dst, c.Src...)
}

func (m *Metadata) skipToTopics(src []byte) cursor {
	v := m.Version
	c := newCursor(src, v >= firstFlexibleMetadata, nil)
	c.skip(sizeSince(v, 3, 4))
	for brokers := c.listLength(); brokers > 0 && c.Ok(); brokers-- {
		c.skip(4)
		c.text()
		c.skip(4)
		if v >= 1 {
			c.text() // the rack
		}
		c.skipTags()
	}
	if v >= 2 {
		c.text() // the cluster ID
	}
	c.skip(sizeSince(v, 1, 4))
	return c
}

// note returns code. A broker gives few different ones, and the rest are not kept.
func (m *Metadata) note(code int16) int16 {
	const maxCodes = 16
	if code != 0 && len(m.codes) < maxCodes && !slices.Contains(m.codes, code) {
		m.codes = append(m.codes, code)
	}
	return code
}
