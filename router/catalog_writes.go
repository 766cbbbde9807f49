package router

// A name's entry is made before its topic and removed after it. So a crash
// leaves at most an entry with no topic, which a create or a delete finishes.

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/catalog"
	"github.com/topic-weaver/weaver/topicmap"
)

// catalogWritePatience lets an admin write sit out a change of the catalogue's leader.
const catalogWritePatience = 5 * time.Second

// catalogued returns the writes that have not failed, and whose names are looked up.
func catalogued(writes []*topicWrite) []*topicWrite {
	return slices.DeleteFunc(slices.Clone(writes), func(w *topicWrite) bool { return w.failed() || !w.route.Rule.Catalog })
}

// awaitCatalog catches up for a write to names, if it concerns the catalogue.
func (v *view) awaitCatalog(ctx context.Context, names []string) error {
	if !slices.ContainsFunc(names, v.isLookedUp) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catalogWritePatience)
	defer cancel()
	return v.catalog.Await(ctx)
}

// failOnCatalog does nothing if cause is nil. The client is not told the cause, which may hold an address.
func (s *session) failOnCatalog(writes []*topicWrite, cause error) {
	if cause == nil {
		return
	}
	s.log().Warn("the catalogue cannot be changed", zap.Error(cause))
	for _, w := range writes {
		w.fail(kerr.RequestTimedOut, "the catalogue on cluster %s did not take the change; a retry completes it", s.view.catalog.Cluster.Name)
	}
}

// refuseAdoption fails the creates that would give a new name to an old topic:
// one with no entry is hidden, and only an operator may show it.
func (s *session) refuseAdoption(ctx context.Context, writes []*topicWrite) {
	writes = slices.DeleteFunc(catalogued(writes), func(w *topicWrite) bool { return len(w.route.Targets) > 0 })
	routes := convertAll(writes, func(w *topicWrite) topicmap.Route { return topicmap.Route{Targets: []topicmap.Target{w.target()}} })
	sv := s.queryControllers(ctx, s.survey(ctx, s.view.about(routes)), routes)
	var occupied []*topicWrite
	for _, w := range writes {
		if topic := sv.topic(w.target()); topic == nil {
			w.failSilent(w.cluster)
		} else if sv.presence(w.target()) == topicmap.Present {
			occupied = append(occupied, w)
		} else if !backend.Exists(topic) && topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			w.code = topic.ErrorCode // it may be there, for another login to see
		}
	}
	if len(occupied) == 0 {
		return
	}
	// It may be a racing create's, whose entry came first.
	s.failOnCatalog(occupied, s.view.catalog.CatchUp(ctx, catalogPatience))
	for _, w := range catalogued(occupied) {
		if _, entered := s.view.catalog.Entry(w.name); entered {
			w.failExisting()
			continue
		}
		w.fail(kerr.PolicyViolation, "%v would put %q on %s, which has such a topic outside the catalogue; choose another name, or show that topic with weaver catalog put",
			w.route.Rule, w.name, w.cluster.Name)
		s.refused("topic", w.name, *w.message)
	}
}

// enter claims the creates' names, and fails those that another create has sent elsewhere.
func (s *session) enter(ctx context.Context, writes []*topicWrite) {
	if writes = catalogued(writes); len(writes) == 0 {
		return
	}
	targets := make(map[string]topicmap.Target, len(writes))
	for _, w := range writes {
		targets[w.name] = w.target()
	}
	s.failOnCatalog(writes, s.view.catalog.Claim(ctx, targets))
	for _, w := range catalogued(writes) {
		if inForce, _ := s.view.catalog.Lookup(w.name); inForce != w.target() {
			w.failExisting()
		}
	}
}

// entriesOf returns the entries that the deletes are to remove. They are read
// before the topics go, so that those of a create that comes after are spared.
func (s *session) entriesOf(ctx context.Context, writes []*topicWrite) map[*topicWrite][]catalog.Entry {
	writes = catalogued(writes)
	names := make([]string, len(writes))
	for i, w := range writes {
		names[i] = w.name
	}
	s.failOnCatalog(writes, s.view.awaitCatalog(ctx, names))
	entries := map[*topicWrite][]catalog.Entry{}
	for _, w := range catalogued(writes) {
		if standing := s.view.catalog.Standing(w.name); len(standing) > 0 && standing[0].Target == w.target() {
			entries[w] = standing
		} else {
			w.fail(kerr.RequestTimedOut, "its catalogue entry has just changed; try again")
		}
	}
	return entries
}

// withdraw removes the entries of the topics that are gone.
func (s *session) withdraw(ctx context.Context, entries map[*topicWrite][]catalog.Entry) {
	var gone []*topicWrite
	var withdrawn []catalog.Entry
	for w, standing := range entries {
		if w.code == kerr.UnknownTopicOrPartition.Code {
			w.verdict, w.answer = verdict{}, nil // the entry was all that was left
		}
		if w.code == 0 {
			gone, withdrawn = append(gone, w), append(withdrawn, standing...)
		}
	}
	if len(gone) > 0 {
		s.failOnCatalog(gone, s.view.catalog.Withdraw(ctx, withdrawn))
	}
}
