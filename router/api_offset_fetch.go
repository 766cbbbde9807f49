package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// OffsetFetch reads each offset from its topic's cluster. A consumer that is
// told of no offset resets its position, and one that gets an error for a
// single partition stops. So a cluster's silence fails the whole group, retriably.

type (
	offsetsAsked = kmsg.OffsetFetchRequestGroupTopic
	offsetsFound = kmsg.OffsetFetchResponseGroupTopic
)

// offsetQuery is a question about one group's offsets.
type offsetQuery struct {
	topics []offsetsAsked // nil for all
	byID   bool
	stable bool
}

const (
	firstFetchWithGroupError = 2
	firstFetchOfManyGroups   = 8
	firstFetchByID           = 10
)

func (s *session) offsetFetch(ctx context.Context, req *kmsg.OffsetFetchRequest) (kmsg.Response, error) {
	groups := req.Groups
	if req.Version < firstFetchOfManyGroups {
		groups = []kmsg.OffsetFetchRequestGroup{{Group: req.Group, Topics: convertAll(req.Topics, func(t kmsg.OffsetFetchRequestTopic) offsetsAsked {
			return offsetsAsked{Topic: t.Topic, Partitions: t.Partitions}
		})}}
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	resp.Groups = answerEach(groups, func(g kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
		answer := kmsg.OffsetFetchResponseGroup{Group: g.Group}
		query := offsetQuery{topics: g.Topics, byID: req.Version >= firstFetchByID, stable: req.RequireStable}
		if h, ok := s.group(g.Group); !ok {
			answer.ErrorCode = kerr.GroupAuthorizationFailed.Code
		} else if g.Topics == nil {
			answer.Topics, answer.ErrorCode = s.fetchAllOffsets(ctx, h, query)
		} else {
			answer.Topics, answer.ErrorCode = s.fetchNamedOffsets(ctx, h, query)
		}
		return answer
	})
	if req.Version < firstFetchOfManyGroups {
		resp.ErrorCode = resp.Groups[0].ErrorCode
		resp.Topics = convertAll(resp.Groups[0].Topics, func(t offsetsFound) kmsg.OffsetFetchResponseTopic {
			return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: convertAll(t.Partitions, func(p kmsg.OffsetFetchResponseGroupTopicPartition) kmsg.OffsetFetchResponseTopicPartition {
				return kmsg.OffsetFetchResponseTopicPartition(p)
			})}
		})
		if resp.ErrorCode != 0 && req.Version < firstFetchWithGroupError {
			return failAll(req, resp.ErrorCode), nil
		}
	}
	return resp, nil
}

func (s *session) fetchNamedOffsets(ctx context.Context, h home, query offsetQuery) (found []offsetsFound, code int16) {
	asked := translate.TopicsOf(&query.topics)
	places := s.findTopics(ctx, asked, recent)
	if slices.ContainsFunc(places, func(p place) bool { return p.problem == unreachable }) {
		return nil, kerr.CoordinatorLoadInProgress.Code
	}
	if code := s.placeByOffsets(ctx, h, query, places); code != 0 {
		return nil, code
	}
	parts := s.splitPlaced(asked, places, translate.TopicsOf(&found), splitting{need: topicmap.See})
	for _, topic := range found {
		for i := range topic.Partitions {
			// To a broker, a topic that does not exist just has no offsets.
			if p := &topic.Partitions[i]; p.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				p.ErrorCode, p.Metadata = 0, new("")
			}
		}
	}
	pieces := parallel.Map(parts, func(p *part) (piece kmsg.OffsetFetchResponseGroup) {
		share := query
		p.toBackend(translate.TopicsOf(&share.topics))
		var topics []offsetsFound
		topics, piece.ErrorCode = s.fetchPiece(ctx, h, p.cluster, share)
		p.toVirtual(translate.TopicsOf(&topics), translate.TopicsOf(&piece))
		return piece
	})
	return joinOffsets(found, pieces)
}

// placeByOffsets puts each missing topic on the cluster where the group has
// offsets for it, if any. A broker that lags may deny a topic, and its consumer
// must not be told that it has no position.
func (s *session) placeByOffsets(ctx context.Context, h home, query offsetQuery, places []place) (code int16) {
	queries, at := map[*cluster][]offsetsAsked{}, map[topicmap.Target][]int{}
	for i, p := range places {
		if p.problem != missing || p.denial != 0 {
			continue
		}
		for _, t := range p.route.Targets {
			c := s.view.byID[t.Cluster]
			queries[c], at[t] = append(queries[c], offsetsAsked{Topic: t.Topic, Partitions: query.topics[i].Partitions}), append(at[t], i)
		}
	}
	clusters := slices.DeleteFunc(slices.Clone(s.view.clusters), func(c *cluster) bool { return queries[c] == nil })
	pieces := parallel.Map(clusters, func(c *cluster) (piece kmsg.OffsetFetchResponseGroup) {
		piece.Topics, piece.ErrorCode = s.fetchPiece(ctx, h, c, offsetQuery{topics: queries[c], stable: query.stable})
		return piece
	})
	isCommitted := func(p kmsg.OffsetFetchResponseGroupTopicPartition) bool {
		return p.ErrorCode == 0 && p.Offset >= 0 || p.ErrorCode == kerr.UnstableOffsetCommit.Code
	}
	for n, c := range clusters {
		if code := pieces[n].ErrorCode; code != 0 && !h.isBarredFrom(c, code) {
			return code
		}
		for _, topic := range pieces[n].Topics {
			for _, i := range at[c.target(topic.Topic)] {
				if places[i].problem == missing && slices.ContainsFunc(topic.Partitions, isCommitted) {
					places[i] = places[i].on(c, topic.Topic)
				}
			}
		}
	}
	return 0
}

// fetchAllOffsets leaves out the topics that the view does not show.
func (s *session) fetchAllOffsets(ctx context.Context, h home, query offsetQuery) ([]offsetsFound, int16) {
	return joinOffsets(nil, parallel.Map(s.view.clusters, func(c *cluster) (piece kmsg.OffsetFetchResponseGroup) {
		topics, code := s.fetchPiece(ctx, h, c, offsetQuery{stable: query.stable})
		if !h.isBarredFrom(c, code) {
			piece.ErrorCode = code
		}
		names, complete := s.resolveVirtualNames(ctx, c, convertAll(topics, func(t offsetsFound) string { return t.Topic }))
		ids := questions{}
		if query.byID {
			for topic := range names {
				ids.add(c, kmsg.MetadataRequestTopic{Topic: &topic})
			}
		}
		sv := s.survey(ctx, ids)
		if !complete || sv.isSilent(c.ID) {
			piece.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		}
		for _, topic := range topics {
			if described := sv.topic(c.target(topic.Topic)); described != nil {
				topic.TopicID = c.ids.TopicToVirtual(described.TopicID)
			}
			if topic.Topic = names[topic.Topic]; topic.Topic != "" && (!query.byID || topic.TopicID != translate.TopicID{}) {
				piece.Topics = append(piece.Topics, topic)
			}
		}
		return piece
	}))
}

func joinOffsets(found []offsetsFound, pieces []kmsg.OffsetFetchResponseGroup) ([]offsetsFound, int16) {
	for _, piece := range pieces {
		if piece.ErrorCode != 0 {
			return nil, piece.ErrorCode
		}
		found = append(found, piece.Topics...)
	}
	return found, 0
}

// fetchPiece reads offsets on one cluster, in that cluster's terms. It names
// no member, which every kind of group accepts.
func (s *session) fetchPiece(ctx context.Context, h home, c *cluster, query offsetQuery) (found []offsetsFound, code int16) {
	// The request is written in both forms, as the broker's version picks one.
	req := &kmsg.OffsetFetchRequest{
		Version:       firstFetchByID - 1,
		RequireStable: query.stable,
		Groups:        []kmsg.OffsetFetchRequestGroup{{Group: h.key.ID, MemberEpoch: -1, Topics: query.topics}},
		Group:         h.key.ID,
		Topics: convertAll(query.topics, func(t offsetsAsked) kmsg.OffsetFetchRequestTopic {
			return kmsg.OffsetFetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions}
		}),
	}
	if query.byID {
		req.Version = firstFetchByID
	}
	answer, err := s.toOffsets(h, c)(ctx, c, req)
	if err != nil {
		return nil, s.pieceFailure(c, req, err)
	}
	resp := answer.(*kmsg.OffsetFetchResponse)
	code = resp.ErrorCode
	found = convertAll(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) offsetsFound {
		return offsetsFound{Topic: t.Topic, Partitions: convertAll(t.Partitions, func(p kmsg.OffsetFetchResponseTopicPartition) kmsg.OffsetFetchResponseGroupTopicPartition {
			return kmsg.OffsetFetchResponseGroupTopicPartition(p)
		})}
	})
	for _, g := range resp.Groups {
		found, code = g.Topics, g.ErrorCode
	}
	if code == kerr.GroupIDNotFound.Code { // how some brokers say that it has no offsets
		found = nil
		for topic := range translate.TopicsOf(&query.topics).All() {
			translate.TopicsOf(&found).Fail(topic, 0, nil)
		}
		return found, 0
	}
	return found, asPieceError(code)
}
