package router

import (
	"context"
	"slices"
	"time"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// freshness is how old the knowledge that picks among a rule's clusters may be.
type freshness time.Duration

const (
	// recent suits requests that repeat, such as commits.
	recent = freshness(10 * time.Second)
	// fresh asks the clusters now.
	fresh = freshness(0)
)

// recall places a name from what is known, without blocking.
func (v *view) recall(name string) (p place, known bool) {
	route, ok := v.Route(name)
	if !ok {
		return place{name: name, problem: unmapped}, true
	}
	return v.recallRoute(route, func(time.Time) bool { return true })
}

func (v *view) recallRoute(route topicmap.Route, trust func(seen time.Time) bool) (p place, known bool) {
	// With one candidate there is nothing to choose, and its broker says whether it exists.
	if len(route.Targets) == 1 {
		only := route.Targets[0]
		return place{name: route.Name, route: route, cluster: v.byID[only.Cluster], topic: only.Topic}, true
	}
	for _, target := range route.Targets {
		c := v.byID[target.Cluster]
		if presence, seen := c.access.Topics.Presence(target.Topic); c.Up() && (presence == topicmap.Unknown || !trust(seen)) {
			return place{}, false
		}
	}
	p = survey{view: v}.locate(route)
	return p, p.problem == noProblem
}

// routes gives each name that the view maps its route, once.
func (s *session) routes(ctx context.Context, names []string) []topicmap.Route {
	return s.routesWithin(ctx, names, fresh)
}

func (s *session) routesWithin(ctx context.Context, names []string, within freshness) []topicmap.Route {
	s.view.followNames(ctx, names, within)
	var routes []topicmap.Route
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if route, ok := s.view.Route(name); ok {
			routes = append(routes, route)
		}
	}
	return routes
}

// find places each name, asking the clusters only where a rule has several.
func (s *session) find(ctx context.Context, names []string, within freshness) map[string]place {
	places := make(map[string]place, len(names))
	for _, name := range names {
		places[name] = place{name: name, problem: unmapped}
	}
	var open []topicmap.Route
	for _, route := range s.routesWithin(ctx, names, within) {
		p, known := s.view.recallRoute(route, func(seen time.Time) bool { return time.Since(seen) < time.Duration(within) })
		if places[route.Name] = p; !known {
			open = append(open, route)
		}
	}
	sv := s.survey(ctx, s.view.about(open))
	for _, route := range open {
		places[route.Name] = sv.locate(route)
	}
	return places
}

// findTopics places each topic of a request, whether it goes by name or by ID.
func (s *session) findTopics(ctx context.Context, topics translate.Topics, within freshness) []place {
	var names []string
	var ids []translate.TopicID
	for topic := range topics.All() {
		if id := topic.ID(); id != (translate.TopicID{}) {
			ids = append(ids, id)
		} else {
			name, _ := topic.Name()
			names = append(names, name)
		}
	}
	byName, byID := s.find(ctx, names, within), s.findIDs(ctx, ids, within)
	places := make([]place, 0, topics.Len())
	for topic := range topics.All() {
		p, ok := byID[topic.ID()]
		if !ok {
			name, _ := topic.Name()
			p = byName[name]
		}
		places = append(places, p)
	}
	return places
}

// resolveVirtualNames maps each of c's backend topics that the view includes
// to its virtual name. complete is false if the visibility of an omitted topic
// is unknown, because the catalog or another cluster is unreachable. The caller
// must then return a retriable error, and must not treat the topic as hidden.
func (s *session) resolveVirtualNames(ctx context.Context, c *cluster, topics []string) (names map[string]string, complete bool) {
	targets := convertAll(topics, c.target)
	complete = s.view.followTargets(ctx, targets)
	var candidates []string
	for _, target := range targets {
		if name, ok := s.view.Name(target); ok {
			candidates = append(candidates, name)
		}
	}
	names = make(map[string]string, len(candidates))
	for name, p := range s.find(ctx, candidates, recent) {
		if p.cluster == c {
			names[p.topic] = name
		}
		complete = complete && !p.mayBeOn(c)
	}
	return names, complete
}
