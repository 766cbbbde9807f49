package router

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
)

// deadLetterKey is a share group's config that names a topic. Brokers write to
// that topic, and may create it, without passing through weaver.
const deadLetterKey = "errors.deadletterqueue.topic.name"

// deadLetterTopic returns the backend name of a dead-letter topic. A group's
// config goes to every cluster of the view, so the name must lead to each.
func (s *session) deadLetterTopic(ctx context.Context, name string) (string, verdict) {
	name = strings.TrimSpace(name) // as the broker does
	_, places := s.surveyNames(ctx, []string{name})
	p := places.of(name).needing(topicmap.Write)
	var targets []topicmap.Target
	switch {
	case p.problem == noProblem:
		targets = p.route.Copies(p.target())
	case p.problem == missing && !p.route.Rule.Catalog:
		var err error
		if targets, err = p.route.Place(nil); err != nil {
			return "", s.refusal(kerr.PolicyViolation, "topic", name, "a broker might create the dead-letter topic, but "+err.Error())
		}
	default:
		code, message := s.failure(p, kerr.RequestTimedOut.Code)
		return "", verdict{code, message}
	}
	for _, c := range s.view.clusters {
		if !slices.Contains(targets, c.target(targets[0].Topic)) {
			return "", s.refusal(kerr.PolicyViolation, "topic", name, fmt.Sprintf(
				"cluster %s would write dead letters to a topic that is not %q; use a view of one cluster, or a rule with create: every on all of the view's clusters", c.Name, name))
		}
	}
	return targets[0].Topic, verdict{}
}

// translateDeadLetterNames rewrites the dead-letter topic in a group's configs on
// c. It returns false if that topic's visibility is unknown.
func (s *session) translateDeadLetterNames(ctx context.Context, c *cluster, configs []kmsg.DescribeConfigsResponseResourceConfig) (complete bool) {
	complete = true
	translateValue := func(key string, value *string) *string {
		if key != deadLetterKey || value == nil || *value == "" {
			return value
		}
		name, isKnown := s.deadLetterName(ctx, c, *value)
		complete = complete && isKnown
		return name
	}
	for i := range configs {
		config := &configs[i]
		config.Value = translateValue(config.Name, config.Value)
		for j, synonym := range config.ConfigSynonyms {
			config.ConfigSynonyms[j].Value = translateValue(synonym.Name, synonym.Value)
		}
	}
	return complete
}

// deadLetterName is a cluster's dead-letter topic as clients know it, or null if
// they do not. complete is as in resolveVirtualNames.
func (s *session) deadLetterName(ctx context.Context, from *cluster, topic string) (_ *string, complete bool) {
	complete = true
	for _, c := range s.view.clusters {
		names, isKnown := s.resolveVirtualNames(ctx, c, []string{topic})
		complete = complete && isKnown
		name, shown := names[topic]
		if route, _ := s.view.Route(name); shown && slices.Contains(route.Copies(c.target(topic)), from.target(topic)) {
			return &name, true
		}
	}
	return nil, complete
}
