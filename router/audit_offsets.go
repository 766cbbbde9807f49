package router

// An offset reset is a commit by no member. So is each checkpoint of a consumer
// that assigns its own partitions, and those would flood a log that drops
// nothing. Checkpoints repeat and move forward, which is how they are told apart.

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/translate"
)

const (
	checkpointQuiet = time.Minute
	maxCheckpoints  = 10_000
	firstCommitByID = 10
)

// checkpoints is what one connection has lately committed to one group without being its member.
type checkpoints struct {
	group string
	since time.Time
	last  map[committedPartition]checkpoint
	size  int // an estimate of the bytes in group and last
}

type committedPartition struct {
	topic  string
	id     translate.TopicID
	number int32
}

type checkpoint struct {
	offset int64
	code   int16
}

// note reports whether a commit is more than the next in a series.
func (cs *checkpoints) note(group string, partition committedPartition, next checkpoint) (isNews bool) {
	if cs.group != group || time.Since(cs.since) > checkpointQuiet || len(cs.last) > maxCheckpoints {
		*cs = checkpoints{group, time.Now(), map[committedPartition]checkpoint{}, len(group)}
	}
	last, repeated := cs.last[partition]
	cs.last[partition] = next
	if !repeated {
		cs.size += entryOverheadBytes + len(partition.topic)
	}
	return !repeated || next.offset < last.offset || next.code != last.code
}

// auditCommit logs what is news in a commit by no member.
func (s *session) auditCommit(ctx context.Context, req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) {
	identify := func(name string, id translate.TopicID, number int32) committedPartition {
		if req.Version >= firstCommitByID {
			return committedPartition{id: id, number: number}
		}
		return committedPartition{topic: name, number: number}
	}
	codes := map[committedPartition]int16{}
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			codes[identify(topic.Topic, topic.TopicID, partition.Partition)] = partition.ErrorCode
		}
	}
	news, outcomes := translate.Copy(req), [][]int16{}
	news.Topics = nil
	for _, topic := range req.Topics {
		var changed []int16
		for _, partition := range topic.Partitions {
			key := identify(topic.Topic, topic.TopicID, partition.Partition)
			if s.checkpoints.note(req.Group, key, checkpoint{partition.Offset, codes[key]}) {
				changed = append(changed, codes[key])
			}
		}
		if changed != nil {
			news.Topics, outcomes = append(news.Topics, topic), append(outcomes, changed)
		}
	}
	for i, p := range s.findTopics(ctx, translate.TopicsOf(news), recent) {
		s.auditOffsets(req, req.Group, p.subject().name, outcomes[i])
	}
}

// auditOffsets logs a write to a group's offsets of one topic, once for each outcome among its partitions.
func (s *session) auditOffsets(req kmsg.Request, group, topic string, codes []int16) {
	slices.Sort(codes)
	for _, code := range slices.Compact(codes) {
		s.audit(req, s.groupSubject(group, nil), code, zap.String("topic", clipped(topic)))
	}
}
