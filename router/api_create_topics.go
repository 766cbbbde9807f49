package router

// CreateTopics v0-7. A topic is made only where its name will then lead, on
// every instance: never while a cluster that might hold the name is silent.

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) createTopics(ctx context.Context, req *kmsg.CreateTopicsRequest) (kmsg.Response, error) {
	ws := s.newTopicWrites(req, s.findVacancies(ctx, req), topicmap.Create)
	ws.dryRun, ws.settled, ws.send = req.ValidateOnly, []int16{kerr.TopicAlreadyExists.Code}, s.sendCreateTopics
	asked := make(map[string]*kmsg.CreateTopicsRequestTopic, len(req.Topics))
	for i := range req.Topics {
		asked[req.Topics[i].Topic] = &req.Topics[i]
	}
	for _, w := range ws.all {
		if err := topicmap.CheckTopicName(w.name); err != nil {
			w.fail(kerr.InvalidTopicException, "%v", err)
		} else if w.code == 0 {
			s.placeNew(w, asked[w.name])
		}
	}

	validation := translate.Copy(req)
	validation.ValidateOnly, validation.Version = true, max(req.Version, 1) // v0 has no such flag
	s.refuseAdoption(ctx, ws.all)
	if ws.dryRun {
		ws.perform(ctx)
		return ws.respond(), nil
	}
	ws.rehearse(ctx, validation, (*topicWrite).hasSteps)
	s.enter(ctx, ws.all)
	ws.perform(ctx)
	// A delete that ran in between found no topic, and takes away the entries that it saw.
	s.enter(ctx, ws.all)
	ws.awaitBrokers(ctx, true)
	return ws.respond(), nil
}

// findVacancies gives each topic a place with no problem if its name is free or
// taken. Only one that is taken has a cluster.
func (s *session) findVacancies(ctx context.Context, req *kmsg.CreateTopicsRequest) []place {
	names := make([]string, len(req.Topics))
	for i, topic := range req.Topics {
		names[i] = topic.Topic
	}
	_ = s.view.awaitCatalog(ctx, names) // without it, a name that has no entry is undecided
	routes := s.routes(ctx, names)
	allowed := slices.DeleteFunc(slices.Clone(routes), func(route topicmap.Route) bool { return !route.Rule.Allow.Has(topicmap.Create) })
	sv := s.survey(ctx, s.view.about(allowed))
	// With one candidate that seems not to exist, the create itself reaches the controller.
	sv = s.queryControllers(ctx, sv, slices.DeleteFunc(allowed, func(route topicmap.Route) bool {
		return len(route.Targets) == 1 && sv.presence(route.Targets[0]) != topicmap.Present
	}))
	found := sv.locateAll(routes)
	return convertAll(names, func(name string) place {
		p := found.of(name)
		if p.problem == missing {
			p.problem = noProblem
		} else if p.problem == noProblem && sv.topic(p.target()) == nil {
			p.problem = unreachable // it is only remembered, or presumed
		}
		return p
	})
}

// placeNew chooses a new topic's clusters, and puts its broker IDs in their terms.
func (s *session) placeNew(w *topicWrite, topic *kmsg.CreateTopicsRequestTopic) {
	if w.cluster != nil {
		w.failExisting()
		return
	}
	configs := make(map[string]string, len(topic.Configs))
	for _, config := range topic.Configs {
		if config.Value != nil {
			configs[config.Name] = *config.Value
		}
	}
	targets, err := w.route.Place(configs)
	if err != nil {
		s.refused("topic", w.name, err.Error())
		if w.fail(kerr.PolicyViolation, "%v", err); errors.Is(err, topicmap.ErrInvalidName) {
			w.code = kerr.InvalidTopicException.Code
		}
		return
	}
	s.view.aim(w, targets)
	w.forCopies = translate.TopicOf(withoutBrokers(*topic))

	for i := range topic.ReplicaAssignment {
		assignment := &topic.ReplicaAssignment[i]
		if assignment.Replicas, err = w.cluster.ids.ReplicasToBackend(assignment.Replicas); err != nil {
			w.fail(kerr.InvalidReplicaAssignment, "%v puts this topic on %s: %v", w.route.Rule, w.cluster.Name, err)
			return
		}
	}
	for i := range topic.Configs {
		config := &topic.Configs[i]
		if config.Value, err = w.cluster.ids.ConfigToBackend(config.Name, config.Value); err != nil {
			w.fail(kerr.InvalidConfig, "%v", err)
			return
		}
	}
}

// withoutBrokers gives a topic of the same shape that any cluster can make.
func withoutBrokers(topic kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequestTopic {
	if assignment := topic.ReplicaAssignment; len(assignment) > 0 {
		topic.NumPartitions, topic.ReplicationFactor = int32(len(assignment)), int16(len(assignment[0].Replicas))
		topic.ReplicaAssignment = nil
	}
	topic.Configs = slices.DeleteFunc(slices.Clone(topic.Configs), func(config kmsg.CreateTopicsRequestTopicConfig) bool {
		return translate.NamesBrokers(config.Name)
	})
	return &topic
}

func (s *session) sendCreateTopics(ctx context.Context, c *cluster, req kmsg.Request) (kmsg.Response, error) {
	resp, err := s.write(ctx, c, req)
	if err != nil {
		return nil, err
	}
	for _, topic := range resp.(*kmsg.CreateTopicsResponse).Topics {
		if topic.ErrorCode == 0 && !req.(*kmsg.CreateTopicsRequest).ValidateOnly {
			c.access.Topics.MarkCreated(topic.Topic, topic.TopicID, int(max(topic.NumPartitions, 0)))
		}
		for i, config := range topic.Configs {
			topic.Configs[i].Value = c.ids.ConfigToVirtual(config.Name, config.Value)
		}
	}
	return resp, nil
}
