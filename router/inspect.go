package router

// What the commands and the status page show. It is found by the same calls
// that answer a client's Metadata, so the two cannot disagree.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
)

// TopicStatus is what a client that names a topic finds.
type TopicStatus string

// The statuses.
const (
	TopicFound     TopicStatus = "found"
	TopicMissing   TopicStatus = "missing"
	TopicRefused   TopicStatus = "refused"
	TopicCollision TopicStatus = "collision"
	TopicUnknown   TopicStatus = "unknown" // a cluster that could hold it did not answer
)

// TopicReport says what a name means.
type TopicReport struct {
	Name       string      `json:"name"`
	Status     TopicStatus `json:"status"`
	Copies     []Copy      `json:"copies"` // one if it is found, and several in a collision
	Partitions int         `json:"partitions,omitempty"`
	Allow      []string    `json:"allow,omitempty"`
	Rule       string      `json:"rule,omitempty"`
	Why        string      `json:"why,omitempty"`       // with the fix
	CreateOn   []Copy      `json:"create_on,omitempty"` // where a missing topic would be made, if it set no configs
}

// Copy is a topic as its cluster knows it.
type Copy struct {
	Cluster string `json:"cluster"`
	Topic   string `json:"topic"`
}

// Listing is all that a view shows.
type Listing struct {
	Topics     []TopicReport `json:"topics"`
	Collisions []TopicReport `json:"collisions"`
	// Silent are the clusters, or the catalogue, that did not answer. What was last known of them is listed.
	Silent []string `json:"silent"`
}

// inspector is a session with no client.
func (r *Router) inspector(viewName string) (*session, error) {
	w := r.weave.Load()
	if w.views[viewName] == nil {
		return nil, fmt.Errorf("there is no view %q", viewName)
	}
	return &session{router: r, weave: w, view: w.views[viewName], clientID: new(backend.OwnClientID)}, nil
}

// List asks every cluster of a view for all of its topics.
func (r *Router) List(ctx context.Context, viewName string) (Listing, error) {
	s, err := r.inspector(viewName)
	if err != nil {
		return Listing{}, err
	}
	sv := s.survey(ctx, s.view.aboutAll())
	listing := Listing{Topics: []TopicReport{}, Collisions: []TopicReport{}, Silent: []string{}}
	for _, p := range sv.listing() {
		if p.problem == unreachable {
			listing.Topics = append(listing.Topics, sv.reportUnresolved(p))
		} else {
			listing.Topics = append(listing.Topics, sv.report(p))
		}
	}
	colliding := map[string]place{}
	for _, c := range s.view.clusters {
		if sv.isSilent(c.ID) {
			listing.Silent = append(listing.Silent, c.Name)
		}
		for topic := range sv.answers[c.ID].topics {
			if p, _ := sv.shown(c, topic); p.problem == collision {
				colliding[p.name] = p
			}
		}
	}
	if catalog := s.view.catalog; catalog != nil && catalog.Behind() != nil {
		listing.Silent = append(listing.Silent, fmt.Sprintf("the catalogue (%v)", catalog.Behind()))
	}
	for _, name := range slices.Sorted(maps.Keys(colliding)) {
		listing.Collisions = append(listing.Collisions, sv.report(colliding[name]))
	}
	return listing, nil
}

// Explain asks about the named topics alone, and creates none.
func (r *Router) Explain(ctx context.Context, viewName string, names ...string) ([]TopicReport, error) {
	s, err := r.inspector(viewName)
	if err != nil {
		return nil, err
	}
	sv, places := s.surveyNames(ctx, names)
	return convertAll(names, func(name string) TopicReport { return sv.report(places.of(name)) }), nil
}

func (sv survey) report(p place) TopicReport {
	report := TopicReport{Name: p.name, Copies: []Copy{}, Why: sv.view.whyRefused(p)}
	if rule := sv.view.RuleFor(p.name); rule != nil {
		report.Rule = rule.String()
	}
	if rule := p.route.Rule; rule != nil {
		report.Allow = rule.Allow.Names()
	}
	switch p.problem {
	case noProblem:
		report.Status, report.Copies = TopicFound, sv.view.copies(p.target())
		known, exists := p.cluster.access.Topics.ByName(p.topic)
		report.Partitions = len(known.Epochs)
		if sv.isSilent(p.cluster.ID) {
			report.Why = "cluster " + p.cluster.Name + " did not answer"
			if !exists {
				report.Status = TopicUnknown
			}
		} else if topic := sv.topic(p.target()); topic != nil && backend.PresenceOf(topic) == topicmap.Denied {
			report.Why = explainDenial(topic.ErrorCode)
		}
	case collision:
		report.Status, report.Copies = TopicCollision, sv.findCopies(p.route)
	case missing:
		report.Status = TopicMissing
		targets, err := p.route.Place(nil)
		switch {
		case p.denial != 0:
			report.Why = explainDenial(p.denial)
		case err != nil:
			report.Why = err.Error()
		default:
			report.CreateOn = sv.view.copies(targets...)
		}
	case unreachable:
		report.Status, report.Why = TopicUnknown, "a cluster or the catalogue, on which it depends, did not answer"
	default:
		report.Status = TopicRefused
	}
	return report
}

// reportUnresolved describes a listed name that an unreachable cluster may also have.
func (sv survey) reportUnresolved(p place) TopicReport {
	report := sv.report(p)
	report.Copies = sv.findCopies(p.route)
	for _, target := range p.route.Targets {
		if topic := sv.topic(target); topic != nil {
			report.Partitions = topic.Partitions.Len()
		}
	}
	return report
}

func explainDenial(code int16) string {
	return "its cluster answers weaver with " + kerr.TypedErrorForCode(code).Message
}

func (sv survey) findCopies(route topicmap.Route) []Copy {
	return sv.view.copies(slices.DeleteFunc(slices.Clone(route.Targets), func(t topicmap.Target) bool { return sv.presence(t) != topicmap.Present })...)
}

func (v *view) copies(targets ...topicmap.Target) []Copy {
	copies := make([]Copy, len(targets))
	for i, t := range targets {
		copies[i] = Copy{v.byID[t.Cluster].Name, t.Topic}
	}
	return copies
}

// OwnLogins returns the ways into a cluster that views with their own credentials take, by view.
func (r *Router) OwnLogins(id topicmap.ClusterID) map[string]*backend.Access {
	w := r.weave.Load()
	c, _ := w.cluster(id)
	return w.ownLogins(c)
}
