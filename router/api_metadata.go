package router

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// metadata never uses the connection's own broker, so it works on a connection
// to a cluster that is down.
func (s *session) metadata(ctx context.Context, req *kmsg.MetadataRequest) (kmsg.Response, error) {
	resp := &translate.Metadata{MetadataResponse: kmsg.NewMetadataResponse()}
	var listing *topicListing
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		var err error
		if listing, err = s.listTopics(ctx, req); err != nil {
			return nil, err
		}
		// Clients take a topic that a listing omits as deleted, and franz-go's
		// regex consumers then drop their position. This field exists from v13.
		if !listing.survey.isCompleteListing() {
			resp.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	} else {
		sv, places := s.surveyNamed(ctx, req)
		listing = &topicListing{sv, places, estimateMetadataBytes(places)}
	}
	if err := s.reserveMetadataBytes(ctx, listing.estimatedBytes); err != nil {
		return nil, err
	}
	sv, places := listing.survey, listing.places
	resp.Brokers = s.liveBrokers(sv)
	resp.ClusterID, resp.ControllerID = &s.weave.config.ClusterID, controller(resp.Brokers)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = s.view.clusterOperations()
	}
	for _, c := range s.view.clusters {
		if answer := sv.answers[c.ID].resp; answer != nil {
			answer.UnknownTags.Each(resp.UnknownTags.Set)
		}
	}
	shown := s.view.showBrokers(resp.Brokers)
	resp.Topics = make([]translate.MetadataTopic, len(places))
	for i := range places {
		resp.Topics[i] = s.describe(sv, &places[i], shown)
	}
	return resp, nil
}

func withOptionsOf(req *kmsg.MetadataRequest, q questions) questions {
	for _, question := range q {
		question.IncludeTopicAuthorizedOperations = req.IncludeTopicAuthorizedOperations
		question.UnknownTags = req.UnknownTags
	}
	return q
}

// surveyNamed returns one place for each topic that the request names, however often.
func (s *session) surveyNamed(ctx context.Context, req *kmsg.MetadataRequest) (survey, []place) {
	var ids []translate.TopicID
	var names []string
	for _, topic := range req.Topics {
		if topic.TopicID != (translate.TopicID{}) {
			ids = append(ids, topic.TopicID)
		} else if topic.Topic != nil {
			names = append(names, *topic.Topic)
		}
	}
	var places []place
	idOf := map[string]translate.TopicID{}
	for id, p := range s.findIDs(ctx, ids, recent) {
		if p.problem != noProblem {
			places = append(places, p)
			continue
		}
		idOf[p.name], names = id, append(names, p.name)
	}

	routes := s.routes(ctx, names)
	sv := s.survey(ctx, withOptionsOf(req, s.view.about(routes)))
	// Older versions have no flag, and always create.
	if len(ids) == 0 && (req.AllowAutoTopicCreation || req.Version < 4) {
		s.autoCreate(ctx, sv, routes)
	}
	placed := sv.locateAll(routes)
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			continue
		}
		seen[name] = true
		p := placed.of(name)
		if p.id = idOf[name]; p.id != (translate.TopicID{}) && sv.wasReplaced(p) {
			p = place{id: p.id, problem: missing}
		}
		places = append(places, p)
	}
	return sv, places
}

// wasReplaced reports whether the name behind a remembered ID now has another.
func (sv survey) wasReplaced(p place) bool {
	if p.problem != noProblem {
		return false
	}
	topic := sv.topic(p.target())
	return topic != nil && p.cluster.ids.TopicToVirtual(topic.TopicID) != p.id
}

// describe gives a topic's metadata in the client's terms.
func (s *session) describe(sv survey, p *place, brokers shownBrokers) translate.MetadataTopic {
	failed := *p
	if p.problem == noProblem {
		if topic, ok := sv.describeFound(p); ok {
			topic.Topic, topic.TopicID = &p.name, p.cluster.ids.TopicToVirtual(topic.TopicID)
			topic.AuthorizedOperations = maskTopicOperations(topic.AuthorizedOperations, p.route.Rule.Allow)
			topic.Partitions = topic.Partitions.ToVirtual(brokers[p.cluster])
			return topic
		}
		failed.problem = unreachable
	}
	topic := translate.NewMetadataTopic()
	topic.ErrorCode, _ = s.failure(failed, kerr.LeaderNotAvailable.Code)
	if topic.TopicID = p.id; p.id == (translate.TopicID{}) {
		topic.Topic = &p.name
	}
	return topic
}

// describeFound gives a topic's metadata in its cluster's terms. If that cluster
// was silent, the topic keeps its partitions and loses their leaders: after a
// topic-level error, Java would block its caller, and so the healthy topics too.
func (sv survey) describeFound(p *place) (translate.MetadataTopic, bool) {
	if topic := sv.topic(p.target()); topic != nil {
		return *topic, topic.ErrorCode != 0 || topic.Partitions.Len() > 0
	}
	topic := translate.NewMetadataTopic()
	known, _ := p.cluster.access.Topics.ByName(p.topic)
	topic.TopicID, topic.Partitions = known.ID, translate.Leaderless(known.Epochs)
	return topic, len(known.Epochs) > 0
}
