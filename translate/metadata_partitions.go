package translate

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partitions is a topic's partitions in a Metadata response, still encoded.
type Partitions struct {
	// Epochs has each partition's leader epoch, by its number.
	Epochs []int32

	encoded []byte
	version int16
	virtual *VirtualBrokers // nil if they stay in their cluster's terms
}

// partition is one of Partitions, as positions in their bytes. It holds no
// pointer, so walking them costs nothing extra while the collector runs.
type partition struct {
	code                  int16
	number, leader, epoch int32
	lists                 [3]struct{ at, length int } // replicas, those in sync, and those offline
	tagsAt, end           int
}

// VirtualBrokers is how a response shows the brokers of one cluster.
type VirtualBrokers struct {
	Cluster Cluster
	// Listed holds the nodes that the client is told of. No other may lead.
	Listed map[int32]bool
}

// Leaderless stands in for the partitions of a topic whose cluster is silent.
// The error is not LEADER_NOT_AVAILABLE, on which sarama joins no group that subscribes to the topic.
func Leaderless(epochs []int32) Partitions {
	ps := Partitions{Epochs: epochs, version: firstFlexibleMetadata}
	for number, epoch := range epochs {
		p := partition{code: kerr.ReplicaNotAvailable.Code, number: int32(number), leader: int32(NoNode), epoch: epoch}
		ps.encoded = ps.appendOne(ps.encoded, &p, ps.version)
	}
	return ps
}

// Len is the number of partitions.
func (ps Partitions) Len() int { return len(ps.Epochs) }

// ToVirtual returns the partitions as clients see them.
func (ps Partitions) ToVirtual(brokers *VirtualBrokers) Partitions {
	ps.virtual = brokers
	return ps
}

// Decode returns each partition, without its tags.
func (ps Partitions) Decode() []kmsg.MetadataResponseTopicPartition {
	all := make([]kmsg.MetadataResponseTopicPartition, ps.Len())
	var p partition
	for i := range all {
		ps.next(&p)
		var lists [len(p.lists)][]int32
		for j, list := range p.lists {
			for k := range list.length {
				lists[j] = append(lists[j], ps.broker(list.at+4*k))
			}
		}
		all[i] = kmsg.MetadataResponseTopicPartition{
			ErrorCode: p.code, Partition: p.number, Leader: p.leader, LeaderEpoch: p.epoch,
			Replicas: lists[0], ISR: lists[1], OfflineReplicas: lists[2],
		}
	}
	return all
}

// partitions checks a list and keeps its bytes. Its error codes go to m.
func (c *cursor) partitions(m *Metadata) Partitions {
	epochs := make([]int32, c.listLength())
	ps := Partitions{Epochs: epochs, encoded: c.Src, version: m.Version}
	var p partition
	for range ps.Epochs {
		if !ps.next(&p) {
			c.fail(ErrMalformed)
			return Partitions{}
		}
		if m.note(p.code); p.number >= 0 && int(p.number) < len(ps.Epochs) {
			ps.Epochs[p.number] = p.epoch
		}
	}
	ps.encoded = c.Span(p.end)
	return ps
}

// appendTo writes the list in m's version. Its error codes go to m.
func (ps *Partitions) appendTo(dst []byte, m *Metadata) []byte {
	dst = appendLength(dst, len(ps.Epochs), m.Version >= firstFlexibleMetadata)
	var p partition
	for range ps.Epochs {
		ps.next(&p)
		m.note(p.code)
		dst = ps.appendOne(dst, &p, m.Version)
	}
	return dst
}

// listsIn is how many lists of brokers a partition has.
func listsIn(version int16) int { return 2 + sizeSince(version, 5, 1) }

// next moves p on to the partition that follows it, and reports whether that is whole.
func (ps *Partitions) next(p *partition) bool {
	data, at, flexible := ps.encoded, p.end, ps.version >= firstFlexibleMetadata
	head := 10 + sizeSince(ps.version, firstWithEpoch, 4)
	if len(data)-at < head {
		return false
	}
	p.code, p.number = int16(binary.BigEndian.Uint16(data[at:])), int32(binary.BigEndian.Uint32(data[at+2:]))
	if p.leader, p.epoch = ps.broker(at+6), -1; ps.version >= firstWithEpoch {
		p.epoch = int32(binary.BigEndian.Uint32(data[at+10:]))
	}
	if ps.virtual != nil && p.leader >= 0 && !ps.virtual.Listed[p.leader] {
		p.leader, p.code = int32(NoNode), kerr.LeaderNotAvailable.Code
	}
	at += head
	for i := range listsIn(ps.version) {
		length := 0
		if flexible && at < len(data) && data[at] < 0x80 {
			length, at = max(int(data[at])-1, 0), at+1
		} else {
			c := newCursor(data[at:], flexible, nil)
			if length = c.listLength(); !c.Ok() {
				return false
			}
			at += c.at()
		}
		p.lists[i].at, p.lists[i].length = at, length
		if at += 4 * length; at > len(data) {
			return false
		}
	}
	if p.tagsAt, p.end = at, at; flexible && at < len(data) && data[at] == 0 {
		p.tagsAt, p.end = at+1, at+1
	} else if flexible {
		c := newCursor(data[at:], true, nil)
		c.skipTags()
		p.end += c.at()
		return c.Ok()
	}
	return true
}

func (ps *Partitions) broker(at int) int32 {
	id := int32(binary.BigEndian.Uint32(ps.encoded[at:]))
	if ps.virtual != nil {
		return int32(ps.virtual.Cluster.Node(BrokerID(id)))
	}
	return id
}

func (ps *Partitions) appendOne(dst []byte, p *partition, version int16) []byte {
	flexible := version >= firstFlexibleMetadata
	dst = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt16(dst, p.code), p.number), p.leader)
	if version >= firstWithEpoch {
		dst = kbin.AppendInt32(dst, p.epoch)
	}
	for _, list := range p.lists[:listsIn(version)] {
		dst = appendLength(dst, list.length, flexible)
		for i := range list.length {
			dst = kbin.AppendInt32(dst, ps.broker(list.at+4*i))
		}
	}
	return appendTags(dst, ps.encoded[p.tagsAt:p.end], flexible)
}

func appendLength(dst []byte, n int, flexible bool) []byte {
	if flexible {
		return binary.AppendUvarint(dst, uint64(n+1))
	}
	return kbin.AppendArrayLen(dst, n)
}

// appendTags takes tags with their count, or nothing for none.
func appendTags(dst, tags []byte, flexible bool) []byte {
	if flexible && len(tags) == 0 {
		return append(dst, 0)
	} else if flexible {
		return append(dst, tags...)
	}
	return dst
}
