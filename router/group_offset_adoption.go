package router

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// An offset that was committed before its group moved behind weaver, or by a
// reset, has only its cluster's own retention. Away from the home it would
// expire under the live group, unless its partition gets a new commit. So a
// member adopts the offsets of its assignment: weaver commits them again, with
// a long retention, at a moment when that member is not committing.

// adoption is the offsets that a connection's member has yet to adopt. Topics
// have the client's names, as the map may change before their cluster is back.
type adoption struct {
	member     memberKey
	generation int32
	topics     []offsetsAsked
}

// adoptAssigned runs before the member learns of its assignment.
func (s *session) adoptAssigned(ctx context.Context, h home, req *kmsg.SyncGroupRequest, assignment kmsg.ConsumerMemberAssignment) {
	s.adoption = adoption{member: newMemberKey(kindClassic, h, req.MemberID), generation: req.Generation}
	s.adoption.topics = convertAll(assignment.Topics, func(t kmsg.ConsumerMemberAssignmentTopic) offsetsAsked {
		return offsetsAsked{Topic: t.Topic, Partitions: t.Partitions}
	})
	s.adopt(ctx, h, func() bool { return true })
}

// resumeAdoption tries again where a cluster did not answer, while the assignment stands.
func (s *session) resumeAdoption(ctx context.Context, h home, req *kmsg.HeartbeatRequest) {
	if a := s.adoption; len(a.topics) > 0 && a.member == newMemberKey(kindClassic, h, req.MemberID) && a.generation == req.Generation {
		s.adopt(ctx, h, func() bool { return s.proveClassicMember(ctx, h, req.MemberID, req.InstanceID, req.Generation) == 0 })
	}
}

// adopt leaves in the session's adoption the topics that have to wait.
func (s *session) adopt(ctx context.Context, h home, isMember func() bool) {
	var now, later []offsetsAsked
	var places []place
	for i, p := range s.findTopics(ctx, translate.TopicsOf(&s.adoption.topics), recent) {
		p = p.needing(topicmap.Read)
		if away := p.problem == noProblem && p.cluster != h.cluster; away && p.cluster.Up() {
			now, places = append(now, s.adoption.topics[i]), append(places, p)
		} else if away || p.problem == unreachable {
			later = append(later, s.adoption.topics[i])
		}
	}
	if len(now) > 0 && !isMember() {
		return
	}
	parts := s.splitPlaced(translate.TopicsOf(&now), places, translate.TopicsOf(new([]offsetsFound)), splitting{need: topicmap.Read})
	for i, code := range parallel.Map(parts, func(p *part) int16 { return s.adoptPart(ctx, h, p) }) {
		if code == kerr.CoordinatorLoadInProgress.Code {
			for _, topic := range parts[i].topics {
				translate.TopicsOf(&later).Append(topic)
			}
		}
	}
	s.adoption.topics = later
}

func (s *session) adoptPart(ctx context.Context, h home, p *part) int16 {
	ctx, cancel := context.WithTimeoutCause(ctx, piecePatience, errNoAnswer)
	defer cancel()
	// An offset that a transaction is about to replace comes with an error. Committing it would undo the transaction's.
	query := offsetQuery{stable: true}
	p.toBackend(translate.TopicsOf(&query.topics))
	found, code := s.fetchPiece(ctx, h, p.cluster, query)
	req := lastingCommit(h)
	for _, topic := range found {
		again := kmsg.OffsetCommitRequestTopic{Topic: topic.Topic}
		for _, old := range topic.Partitions {
			if old.ErrorCode == 0 && old.Offset >= 0 {
				again.Partitions = append(again.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: old.Partition, Offset: old.Offset, LeaderEpoch: old.LeaderEpoch, Metadata: old.Metadata})
			}
		}
		if len(again.Partitions) > 0 {
			req.Topics = append(req.Topics, again)
		}
	}
	if code != 0 || len(req.Topics) == 0 {
		return code
	}
	resp, err := s.toPiece(h)(ctx, p.cluster, req)
	if err != nil {
		return s.pieceFailure(p.cluster, req, err)
	}
	for topic := range translate.TopicsOf(resp).All() {
		code = cmp.Or(code, topic.FirstError())
	}
	return asPieceError(code)
}
