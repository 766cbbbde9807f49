package router

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// recallID places an ID on one cluster from what is known, without blocking.
func (v *view) recallID(c *cluster, id translate.TopicID) (p place, known bool) {
	topic, ok := c.access.Topics.NameOf(c.ids.TopicToBackend(id))
	if !ok {
		return place{}, false
	}
	name, ok := v.Name(c.target(topic))
	if !ok {
		return place{}, false
	}
	p, known = v.recall(name)
	p.id = id
	return p, known && p.cluster == c
}

// findIDs places each topic ID. An ID does not say which cluster it is from,
// so one that was not seen before is tried on each.
func (s *session) findIDs(ctx context.Context, ids []translate.TopicID, within freshness) map[translate.TopicID]place {
	targets, answered := s.identifyTopics(ctx, ids)
	caughtUp := s.view.followTargets(ctx, slices.Collect(maps.Values(targets)))
	var names []string
	for _, target := range targets {
		if name, ok := s.view.Name(target); ok {
			names = append(names, name)
		}
	}
	byName := s.find(ctx, names, within)

	places := make(map[translate.TopicID]place, len(ids))
	for _, id := range ids {
		p := place{problem: missing}
		if target, ok := targets[id]; ok {
			name, shown := s.view.Name(target)
			// Under collisions: first, the other copies are hidden.
			if p = byName[name]; !shown || p.problem == noProblem && p.target() != target {
				p = place{problem: unmapped}
			}
			if !caughtUp && s.view.mayHaveUnreadEntry(target) {
				p = place{problem: unreachable}
			}
		} else if len(answered) < len(s.view.clusters) {
			p.problem, p.notOn = unreachable, answered
		}
		p.id = id
		places[id] = p
	}
	return places
}

// identifyTopics finds the backend topic behind each ID that has one, shown or
// not, and returns the clusters that answered about the rest.
func (s *session) identifyTopics(ctx context.Context, ids []translate.TopicID) (targets map[translate.TopicID]topicmap.Target, answered []topicmap.ClusterID) {
	targets = map[translate.TopicID]topicmap.Target{}
	unknown := slices.Clone(ids)
	recall := func() {
		unknown = slices.DeleteFunc(unknown, func(id translate.TopicID) bool {
			return slices.ContainsFunc(s.view.clusters, func(c *cluster) bool {
				topic, ok := c.access.Topics.NameOf(c.ids.TopicToBackend(id))
				if ok {
					targets[id] = c.target(topic)
				}
				return ok
			})
		})
	}
	recall()
	// The connection's own cluster is the likely one, and must not wait for the others.
	for _, askOwn := range []bool{true, false} {
		q := questions{}
		for _, c := range s.view.clusters {
			if (c == s.own) != askOwn {
				continue
			}
			for _, id := range unknown {
				q.add(c, kmsg.MetadataRequestTopic{TopicID: c.ids.TopicToBackend(id)})
			}
		}
		for id, answer := range s.survey(ctx, q).answers {
			if answer.resp != nil {
				answered = append(answered, id)
			}
		}
		recall()
	}
	return targets, answered
}
