package router

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// survey is what some clusters said just now about some topics. Where it has
// no answer, what was last known stands in.
type survey struct {
	view    *view
	answers map[topicmap.ClusterID]answer
	// atController overrides the brokers' Metadata for an admin write.
	atController map[topicmap.Target]topicmap.Presence
}

// answer is one cluster's part of a survey; resp is nil if it was silent.
type answer struct {
	resp   *translate.Metadata
	topics map[string]*translate.MetadataTopic
}

// questions holds a Metadata request for each cluster that is to be asked.
type questions map[*cluster]*kmsg.MetadataRequest

func (q questions) add(c *cluster, topic kmsg.MetadataRequestTopic) {
	if q[c] == nil {
		q[c] = backend.NewMetadataRequest()
	}
	q[c].Topics = append(q[c].Topics, topic)
}

// about asks every cluster that can hold one of the routes' topics.
func (v *view) about(routes []topicmap.Route) questions {
	q := questions{}
	for _, route := range routes {
		for _, target := range route.Targets {
			q.add(v.byID[target.Cluster], kmsg.MetadataRequestTopic{Topic: &target.Topic})
		}
	}
	return q
}

// aboutAll asks every cluster for all of its topics.
func (v *view) aboutAll() questions {
	q := questions{}
	for _, c := range v.clusters {
		q[c] = backend.NewMetadataRequest()
		q[c].Topics = nil
	}
	return q
}

// survey puts the questions to their clusters, in parallel.
func (s *session) survey(ctx context.Context, q questions) survey {
	return s.view.survey(ctx, q, s.clientID, s.router.log)
}

func (v *view) survey(ctx context.Context, q questions, clientID *string, log *zap.Logger) survey {
	clusters := slices.Collect(maps.Keys(q))
	outcomes := inParallel(clusters, func(c *cluster) (*translate.Metadata, error) {
		return c.access.Metadata(ctx, clientID, q[c])
	})
	if slices.ContainsFunc(clusters, func(c *cluster) bool { return q[c].Topics == nil }) {
		v.recheckCatalog(ctx) // afterwards, as an entry is older than its topic
	}
	sv := survey{view: v, answers: make(map[topicmap.ClusterID]answer, len(clusters))}
	for i, c := range clusters {
		resp, err := outcomes[i].value, outcomes[i].err
		if err != nil {
			if !errors.Is(err, backend.ErrDown) && ctx.Err() == nil {
				log.Warn("no metadata from a cluster", zap.String("cluster", c.Name), zap.String("view", v.name), zap.Error(err))
			}
			sv.answers[c.ID] = answer{}
			continue
		}
		topics := make(map[string]*translate.MetadataTopic, len(resp.Topics))
		for j := range resp.Topics {
			if topic := &resp.Topics[j]; topic.Topic != nil {
				topics[*topic.Topic] = topic
			}
		}
		sv.answers[c.ID] = answer{resp: resp, topics: topics}
	}
	if v.usesPins {
		v.reconcilePins(ctx, sv.listExistingTopics(), clientID, log)
	}
	return sv
}

func (sv survey) listExistingTopics() (existing []topicmap.Target) {
	for id, answer := range sv.answers {
		existing = slices.Grow(existing, len(answer.topics))
		for name, topic := range answer.topics {
			if backend.Exists(topic) {
				existing = append(existing, topicmap.Target{Cluster: id, Topic: name})
			}
		}
	}
	return existing
}

// isSilent reports whether a cluster was asked and did not answer.
func (sv survey) isSilent(id topicmap.ClusterID) bool {
	a, asked := sv.answers[id]
	return asked && a.resp == nil
}

// topic is nil unless the topic's cluster has just described it.
func (sv survey) topic(t topicmap.Target) *translate.MetadataTopic {
	return sv.answers[t.Cluster].topics[t.Topic]
}

// presence prefers the cache to the survey's own response, as the cache has the
// newest report, and keeps a topic that is now denied.
func (sv survey) presence(t topicmap.Target) topicmap.Presence {
	if presence, ok := sv.atController[t]; ok {
		return presence
	}
	presence, _ := sv.view.byID[t.Cluster].access.Topics.Presence(t.Topic)
	if topic := sv.topic(t); topic != nil && presence != topicmap.Present && !backend.Exists(topic) {
		return backend.PresenceOf(topic)
	}
	return presence
}

// locate says where a route leads.
func (sv survey) locate(route topicmap.Route) place {
	p := place{name: route.Name, route: route}
	target, outcome := sv.selectAndPinTarget(route)
	switch outcome {
	case topicmap.Found:
		p.cluster, p.topic = sv.view.byID[target.Cluster], target.Topic
	case topicmap.Collision:
		p.problem = collision
	case topicmap.Undecided:
		p.problem = unreachable
	case topicmap.Missing:
		if p.problem = missing; sv.view.mayHaveUnreadName(route) {
			p.problem = unreachable
		}
		for _, t := range route.Targets {
			// A silent cluster may have got the topic since it last said no.
			if sv.isSilent(t.Cluster) {
				p.problem = unreachable
			} else if topic := sv.topic(t); topic != nil && !backend.Exists(topic) && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
				p.denial = topic.ErrorCode
			}
		}
	}
	if p.problem == unreachable {
		for _, t := range route.Targets {
			if presence := sv.presence(t); sv.topic(t) != nil && (presence == topicmap.Absent || presence == topicmap.Denied) {
				p.notOn = append(p.notOn, t.Cluster)
			}
		}
	}
	return p
}

// placesByName has the place of each name that the view maps.
type placesByName map[string]place

// of takes any other name for unmapped.
func (places placesByName) of(name string) place {
	if p, ok := places[name]; ok {
		return p
	}
	return place{name: name, problem: unmapped}
}

func (sv survey) locateAll(routes []topicmap.Route) placesByName {
	places := make(placesByName, len(routes))
	for _, route := range routes {
		places[route.Name] = sv.locate(route)
	}
	return places
}

// surveyNames asks whether each name exists, even where its rule has only one cluster.
func (s *session) surveyNames(ctx context.Context, names []string) (survey, placesByName) {
	routes := s.routes(ctx, names)
	sv := s.survey(ctx, s.view.about(routes))
	return sv, sv.locateAll(routes)
}

// shown returns the place of a backend topic, if clients know it by any name.
func (sv survey) shown(c *cluster, topic string) (place, bool) {
	name, ok := sv.view.Name(c.target(topic))
	if !ok {
		return place{}, false
	}
	p := sv.locateName(name)
	return p, p.cluster == c
}

func (sv survey) locateName(name string) place {
	if route, ok := sv.view.Route(name); ok {
		return sv.locate(route)
	}
	return place{name: name, problem: unmapped}
}

// listing returns every topic that the view shows, in order of name, after a
// survey about all. It includes the names that cannot be resolved for now.
func (sv survey) listing() []place {
	var names []string
	for _, c := range sv.view.clusters {
		add := func(topic string) {
			if name, ok := sv.view.Name(c.target(topic)); ok {
				names = append(names, name)
			}
		}
		if sv.isSilent(c.ID) {
			for _, known := range c.access.Topics.All() {
				if !known.Denied {
					add(known.Name)
				}
			}
		}
		names = slices.Grow(names, len(sv.answers[c.ID].topics))
		for topic := range sv.answers[c.ID].topics {
			add(topic)
		}
	}
	slices.Sort(names)
	places := make([]place, 0, len(names))
	for _, name := range slices.Compact(names) {
		p := sv.locateName(name)
		if p.problem == unreachable || p.problem == noProblem && (sv.topic(p.target()) != nil || sv.isSilent(p.cluster.ID)) {
			places = append(places, p)
		}
	}
	return places
}

// isCompleteListing reports whether listing has every name: no unreachable
// cluster or catalog may have topics that this instance has never seen.
func (sv survey) isCompleteListing() bool {
	if catalog := sv.view.catalog; catalog != nil && catalog.IsUnread() {
		return false
	}
	for _, rule := range sv.view.Spec().Topics {
		for _, c := range rule.Clusters {
			if !rule.Hides() && sv.isSilent(c.ID) && sv.view.byID[c.ID].access.Topics.ListedAt().IsZero() {
				return false
			}
		}
	}
	return true
}
