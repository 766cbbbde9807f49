package router

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// place is where a topic that a client named turned out to be, or why it cannot be used.
type place struct {
	name  string            // empty for an ID that is unknown or hidden
	id    translate.TopicID // set if the client named it by this ID
	route topicmap.Route

	cluster *cluster
	topic   string // its name there

	problem problem
	need    topicmap.Permission  // what a forbidden topic lacks
	denial  int16                // a cluster's own error, for a missing topic
	notOn   []topicmap.ClusterID // those that have just denied having an unreachable one
}

type problem uint8

const (
	noProblem problem = iota
	unmapped          // or hidden
	forbidden
	collision
	missing
	unreachable // the answer depends on a cluster that gave none
)

func (p place) target() topicmap.Target { return p.cluster.target(p.topic) }

func (p place) on(c *cluster, topic string) place {
	p.cluster, p.topic, p.problem = c, topic, noProblem
	return p
}

// mayBeOn reports whether a topic that could not be placed might yet be on c.
func (p place) mayBeOn(c *cluster) bool {
	isCandidate := len(p.route.Targets) == 0 || slices.ContainsFunc(p.route.Targets, func(t topicmap.Target) bool { return t.Cluster == c.ID })
	return p.problem == unreachable && isCandidate && !slices.Contains(p.notOn, c.ID)
}

// needing marks a place forbidden unless its rule allows need. That comes
// before whether it exists, as on a broker.
func (p place) needing(need topicmap.Permission) place {
	if p.problem != unmapped && p.route.Rule != nil && !p.route.Rule.Allow.Has(need) {
		p.problem, p.need, p.cluster = forbidden, need, nil
	}
	return p
}

// failure is the error that a client gets for a place with a problem; retry is
// the API's code for an outage. Refusals are logged with their fix.
func (s *session) failure(p place, retry int16) (code int16, message *string) {
	why := s.view.whyRefused(p)
	if why != "" {
		s.refused("topic", p.name, why)
		s.view.recordRejectedRequest(p)
	}
	switch p.problem {
	case unmapped:
		return kerr.TopicAuthorizationFailed.Code, nil
	case forbidden:
		if p.need == topicmap.Read || p.need == topicmap.Write {
			return kerr.TopicAuthorizationFailed.Code, nil
		}
		return kerr.PolicyViolation.Code, &why
	case collision:
		return kerr.InvalidTopicException.Code, &why
	case missing:
		if p.id != (translate.TopicID{}) {
			return kerr.UnknownTopicID.Code, nil
		}
		return cmp.Or(p.denial, kerr.UnknownTopicOrPartition.Code), nil
	default:
		return retry, nil
	}
}

// whyRefused gives the reason and the fix, or nothing if weaver has not refused the place.
func (v *view) whyRefused(p place) string {
	switch p.problem {
	case unmapped:
		return v.whyUnmapped(p.name)
	case forbidden:
		return fmt.Sprintf("%s does not allow %s; add it to the rule's allow list", p.route.Rule, p.need)
	case collision:
		return v.explainCollision(p.route)
	default:
		return ""
	}
}

func (v *view) whyUnmapped(name string) string {
	rule := v.RuleFor(name)
	switch {
	case name == "":
		return "it was named by the ID of a topic that the map does not show, or not at all"
	case topicmap.CheckTopicName(name) != nil:
		return topicmap.CheckTopicName(name).Error()
	case topicmap.IsPrivate(name):
		return fmt.Sprintf("topics that start with %s are weaver's own, and no rule shows them", topicmap.PrivatePrefix)
	case rule == nil:
		return fmt.Sprintf("no rule matches it; add {name: %q, cluster: ...} under topics", name)
	case rule.Hides():
		return fmt.Sprintf("%s hides it; give that rule an allow list", rule)
	}
	return fmt.Sprintf("%s leads to a topic that an earlier rule has named otherwise or hidden; use that name", rule)
}

// refused logs that weaver itself turned something down. why should name the
// change to the config that would allow it.
func (s *session) refused(kind, name, why string) {
	const longestWhy = 2000 // it may quote the client
	// Cloned, or a slice would keep the whole of a long text in memory.
	name, why = strings.Clone(clipped(name)), strings.Clone(why[:min(len(why), longestWhy)])
	s.router.Refusals.Add(metrics.Refusal{View: s.view.name, User: s.identity, Kind: kind, Name: name, Why: why})
	s.log().Warn("refused", zap.String("view", s.view.name), zap.String(kind, name), zap.String("why", why))
}
