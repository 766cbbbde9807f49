package router

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

// topologyTopic is one mention of a topic in a joining member's topology.
type topologyTopic struct {
	name     *string
	need     topicmap.Permission
	internal *kmsg.TopicInfo // set if the broker creates the topic when it is missing
}

func topicsInTopology(topology *kmsg.StreamsGroupHeartbeatRequestTopology) []topologyTopic {
	var topics []topologyTopic
	for _, sub := range topology.Subtopologies {
		for i := range sub.SourceTopics {
			topics = append(topics, topologyTopic{name: &sub.SourceTopics[i], need: topicmap.Read})
		}
		for _, list := range [][]kmsg.TopicInfo{sub.StateChangelogTopics, sub.RepartitionSourceTopics} {
			for i := range list {
				topics = append(topics, topologyTopic{name: &list[i].Topic, need: topicmap.Read, internal: &list[i]})
			}
		}
		for i := range sub.RepartitionSinkTopics {
			topics = append(topics, topologyTopic{name: &sub.RepartitionSinkTopics[i], need: topicmap.Write})
		}
	}
	return topics
}

// admitTopology gives a join's topics their names on the group's home, in
// place, as copartition groups refer to them by position. It returns the
// topics that the broker is going to create, or else the error for the client.
func (s *session) admitTopology(ctx context.Context, h home, req *kmsg.StreamsGroupHeartbeatRequest) (toCreate []place, code int16, message *string) {
	for _, sub := range req.Topology.Subtopologies {
		if len(sub.SourceTopicRegex) > 0 {
			code, message = s.refuseTopology(h, "its source topics are a pattern, which the broker would match against its own names", "list them, or use group.protocol=classic")
			return nil, code, message
		}
	}
	topics := topicsInTopology(req.Topology)
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = *topic.name
	}
	_, places := s.surveyNames(ctx, names)
	for _, topic := range topics {
		p := places.of(*topic.name).needing(topic.need)
		switch {
		case p.problem == missing && topic.internal != nil:
			if p, code, message = s.placeInternalTopic(h, p, topic.internal); code != 0 {
				s.audit(req, p.subject(), code)
			} else {
				toCreate, places[p.name] = append(toCreate, p), p
			}
		case p.problem == missing:
			p, code, message = s.placeFutureTopic(h, p)
		case p.problem != noProblem:
			code, message = s.failure(p, kerr.CoordinatorLoadInProgress.Code)
		case p.cluster != h.cluster:
			code, message = s.refuseTopology(h, fmt.Sprintf("topic %q is on %s", p.name, p.cluster.Name),
				"use group.protocol=classic or, if all of its source and internal topics are there, "+h.ruleToMove(p.cluster))
		}
		if code != 0 {
			return nil, code, message
		}
		*topic.name = p.topic
		if err := h.cluster.configsToBackend(topic.internal); err != nil {
			code, message = s.refuseTopology(h, fmt.Sprintf("internal topic %q sets %v", p.name, err), "correct the application's config")
			return nil, code, message
		}
	}
	return toCreate, 0, nil
}

func (c *cluster) configsToBackend(info *kmsg.TopicInfo) error {
	if info == nil {
		return nil
	}
	for i, config := range info.Configs {
		value, err := c.ids.ConfigToBackend(config.Key, &config.Value)
		if err != nil {
			return err
		}
		info.Configs[i].Value = *value
	}
	return nil
}

// placeInternalTopic admits a missing topic if the broker, by creating it on
// the home, does all that the create policy asks.
func (s *session) placeInternalTopic(h home, p place, info *kmsg.TopicInfo) (_ place, code int16, message *string) {
	configs := make(map[string]string, len(info.Configs))
	for _, config := range info.Configs {
		configs[config.Key] = config.Value
	}
	targets, err := p.route.Place(configs)
	var obstacle string
	switch rule := p.route.Rule; {
	case err != nil:
		obstacle = err.Error()
	case len(targets) > 1:
		obstacle = fmt.Sprintf("%s asks for a copy on every cluster", rule)
	case !slices.Contains(p.route.Targets, targets[0]):
		obstacle = fmt.Sprintf("%s needs a catalogue entry for it", rule)
	case targets[0].Cluster != h.cluster.ID:
		obstacle = fmt.Sprintf("%s puts it on %s", rule, s.view.byID[targets[0].Cluster].Name)
	default:
		return p.on(h.cluster, targets[0].Topic), 0, nil
	}
	code, message = s.refuseTopology(h, fmt.Sprintf("internal topic %q cannot be created there: %s", p.name, obstacle),
		fmt.Sprintf("add {name: %q, cluster: %s} first under topics", h.name+"-*", h.cluster.Name))
	return p, code, message
}

// placeFutureTopic admits a missing topic that could come to be on the home. The broker waits for it.
func (s *session) placeFutureTopic(h home, p place) (_ place, code int16, message *string) {
	for _, target := range p.route.Targets {
		if target.Cluster == h.cluster.ID {
			return p.on(h.cluster, target.Topic), 0, nil
		}
	}
	code, message = s.refuseTopology(h, fmt.Sprintf("topic %q does not exist, and %s does not look for it there", p.name, p.route.Rule),
		fmt.Sprintf("create it on %s, under a rule that shows it", h.cluster.Name))
	return p, code, message
}

// refuseTopology keeps the fix from the client, as it may hold the group's backend ID.
func (s *session) refuseTopology(h home, fault, fix string) (code int16, message *string) {
	why := fmt.Sprintf("this streams group is coordinated by %s, but %s", h.cluster.Name, fault)
	s.refused("group", h.name, why+"; "+fix)
	return kerr.StreamsInvalidTopology.Code, &why
}

// namesInTopology is resolveVirtualNames for the topics of a group's topology, which need not exist yet.
func (s *session) namesInTopology(ctx context.Context, h home, topics []string) (names map[string]string, complete bool) {
	complete = s.view.followTargets(ctx, convertAll(topics, h.cluster.target))
	names = map[string]string{}
	var candidates []string
	for _, topic := range topics {
		if name, ok := s.view.Name(h.cluster.target(topic)); ok {
			names[topic], candidates = name, append(candidates, name)
		}
	}
	places := s.find(ctx, candidates, recent)
	for topic, name := range names {
		p := places[name]
		complete = complete && p.problem != unreachable
		if p.cluster != h.cluster && p.problem != missing {
			delete(names, topic)
		}
	}
	return names, complete
}
