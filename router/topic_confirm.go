package router

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// confirm resolves again, at the controllers, the topics of a write for which
// weaver rather than one cluster decides whether they exist:
//   - those under a rule with several clusters;
//   - those with copies, which are written first and may be all that is left;
//   - those named by ID, as copies and catalog entries go by a name that may have outlived it.
//
// It skips the topics whose rule lacks need.
func (s *session) confirm(ctx context.Context, places []place, need topicmap.Permission) []place {
	byID := func(p place) bool { return p.id != translate.TopicID{} }
	needsConfirmation := func(p place) bool {
		switch p.needing(need).problem {
		case noProblem:
			return byID(p) || len(p.route.Targets) > 1 || len(p.route.Copies(p.target())) > 1
		case missing, collision:
			return !byID(p) && len(p.route.Targets) > 1
		default:
			return false
		}
	}
	q := questions{}
	var routes []topicmap.Route
	for _, p := range places {
		if !needsConfirmation(p) {
			continue
		}
		routes = append(routes, p.route)
		if p.problem == noProblem {
			q.add(p.cluster, kmsg.MetadataRequestTopic{Topic: &p.topic})
		}
	}
	sv := s.queryControllers(ctx, s.survey(ctx, q), routes)
	places = slices.Clone(places)
	for i, p := range places {
		switch {
		case !needsConfirmation(p):
		case p.problem == noProblem && sv.isSilent(p.cluster.ID):
			places[i].problem = unreachable
		case byID(p) && s.view.getTopicID(p.target()) != p.cluster.ids.TopicToBackend(p.id):
			places[i] = place{id: p.id, problem: missing}
		case byID(p):
		default:
			places[i] = sv.locate(p.route)
			if places[i].problem == missing {
				places[i].denial = p.denial
			}
		}
	}
	return places
}

// queryControllers returns sv with the controllers' reports on the routes'
// targets. These override the brokers' Metadata, which may lag by seconds.
func (s *session) queryControllers(ctx context.Context, sv survey, routes []topicmap.Route) survey {
	topics := map[*cluster][]string{}
	for _, route := range routes {
		for _, target := range route.Targets {
			if c := s.view.byID[target.Cluster]; !sv.isSilent(c.ID) {
				topics[c] = append(topics[c], target.Topic)
			}
		}
	}
	clusters := slices.Collect(maps.Keys(topics))
	reports := parallel.Map(clusters, func(c *cluster) map[string]topicmap.Presence {
		return c.access.QueryController(ctx, s.clientID, topics[c])
	})
	sv.atController = map[topicmap.Target]topicmap.Presence{}
	for i, c := range clusters {
		for topic, presence := range reports[i] {
			// A topic that the cluster has only ever denied stays absent for routing.
			if presence != topicmap.Denied && sv.presence(c.target(topic)) != topicmap.Denied {
				sv.atController[c.target(topic)] = presence
			}
		}
	}
	for _, route := range routes {
		pinned, isPinned := s.view.getPin(route)
		existsElsewhere := slices.ContainsFunc(route.Targets, func(t topicmap.Target) bool { return sv.presence(t) == topicmap.Present })
		if isPinned && sv.atController[pinned.Target] == topicmap.Absent && existsElsewhere {
			s.view.pins.compareAndSwap(route.Name, pinned, pin{})
		}
	}
	return sv
}
