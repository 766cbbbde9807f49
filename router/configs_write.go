package router

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Both config writes take the shape of IncrementalAlterConfigs. A resource that is
// kept on several clusters has its unseen copies written first: until all have
// the change, clients read the old value, and so know to try again. Before that
// each cluster validates it, as no retry completes a change that one refuses.

type (
	configChanges = kmsg.IncrementalAlterConfigsRequestResource
	configChange  = kmsg.IncrementalAlterConfigsRequestResourceConfig
	configResult  = kmsg.IncrementalAlterConfigsResponseResource
)

// configWrite is the changes to one copy of a resource, in its cluster's terms.
type configWrite struct {
	of      *resource
	to      storedResource
	changes configChanges
	verdict
}

// configWriter sends one site its changes, by either API.
type configWriter func(to site, changes []configChanges, validateOnly bool) (kmsg.Response, []configResult, error)

// writeConfigs returns a result for each of asked, in order.
func (s *session) writeConfigs(ctx context.Context, req kmsg.Request, resp kmsg.SetThrottleResponse, asked []configChanges, validateOnly bool, send configWriter) []configResult {
	names := make([]resourceName, len(asked))
	for i, changes := range asked {
		names[i] = resourceName{changes.ResourceType, changes.ResourceName}
	}
	audit := func(about subject, changes configChanges, code int16, dryRun bool) {
		var keys []string
		for _, change := range changes.Configs {
			keys = append(keys, clipped(change.Name))
		}
		s.audit(req, about, code, zap.Strings("configs", keys), flag("validate_only", dryRun))
	}

	resources := s.findResources(ctx, names, topicmap.Alter)
	var unseen, shown []*configWrite
	for i, r := range resources {
		changes := asked[i]
		if !r.failed() {
			changes.Configs, r.verdict = s.changesToBackend(ctx, r, changes.Configs)
		}
		if !r.failed() && req.Key() == kmsg.AlterConfigs.Int16() {
			r.verdict = s.checkReplaceable(ctx, r)
		}
		if r.failed() {
			audit(r.about, asked[i], r.code, validateOnly)
			continue
		}
		shown = append(shown, &configWrite{of: r, to: r.shown, changes: changes})
		changes.Configs = slices.DeleteFunc(slices.Clone(changes.Configs), func(c configChange) bool { return translate.NamesBrokers(c.Name) })
		for _, to := range r.copies {
			unseen = append(unseen, &configWrite{of: r, to: to, changes: changes})
		}
	}

	take := func(writes []*configWrite, rehearsal bool) {
		writes = slices.DeleteFunc(writes, func(w *configWrite) bool { return w.of.failed() || rehearsal && len(w.of.copies) == 0 })
		inBatches(resp, writes, func(w *configWrite) site { return w.to.site }, func(to site, batch []*configWrite) kmsg.Response {
			return s.sendConfigWrites(req, to, batch, validateOnly || rehearsal, send)
		})
		for _, w := range writes {
			if !rehearsal || w.failed() && w.decides() {
				about := w.of.about
				about.cluster, about.backend = w.to.cluster, w.to.name
				audit(about, w.changes, w.code, validateOnly || rehearsal)
			}
			if w.decides() && !w.of.failed() {
				w.of.verdict = w.verdict
			}
		}
	}
	if !validateOnly {
		take(slices.Concat(shown, unseen), true)
	}
	take(unseen, false)
	take(shown, false)

	results := make([]configResult, len(resources))
	for i, r := range resources {
		results[i] = configResult{ResourceType: r.kind, ResourceName: r.name, ErrorCode: r.code, ErrorMessage: r.message}
	}
	return results
}

// decides reports whether the write's result is its resource's. A topic that is
// older than its rule may have no copy to alter.
func (w *configWrite) decides() bool {
	return w.to == w.of.shown || w.failed() && w.code != kerr.UnknownTopicOrPartition.Code
}

func (s *session) sendConfigWrites(req kmsg.Request, to site, batch []*configWrite, validateOnly bool, send configWriter) kmsg.Response {
	changes := make([]configChanges, len(batch))
	for i, w := range batch {
		changes[i] = w.changes
		changes[i].ResourceName = w.to.name
	}
	answer, results, err := send(to, changes, validateOnly)
	missing := noResult
	if err != nil {
		missing = s.silence(to.cluster, req, err)
	}
	byName := map[resourceName]configResult{}
	for _, result := range results {
		byName[resourceName{result.ResourceType, result.ResourceName}] = result
	}
	for _, w := range batch {
		w.verdict = missing
		if result, ok := byName[w.to.resourceName]; ok {
			w.verdict = w.of.heard(w.to, result.ErrorCode, result.ErrorMessage)
			// This is how a broker explains a bad value, and it was sent only harmless ones.
			if w.of.isBroker() && w.code == kerr.InvalidRequest.Code {
				w.message = result.ErrorMessage
			}
		}
	}
	return answer
}

// changesToBackend translates the values, or refuses the whole resource.
func (s *session) changesToBackend(ctx context.Context, r *resource, changes []configChange) ([]configChange, verdict) {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		if change.Op == kmsg.IncrementalAlterConfigOpDelete {
			change.Value = nil // brokers ignore it, and some clients send ""
		}
		switch {
		case r.kind == kmsg.ConfigResourceTypeTopic:
			var err error
			if change.Value, err = r.shown.cluster.ids.ConfigToBackend(change.Name, change.Value); err != nil {
				return nil, verdict{kerr.InvalidConfig.Code, new(err.Error())}
			}
		case r.kind == kmsg.ConfigResourceTypeBroker && !passesBrokerConfig(change.Name, change.Value):
			return nil, s.refusal(kerr.PolicyViolation, "broker", r.name,
				fmt.Sprintf("weaver does not show %s with such a value, so it does not write it; use the cluster directly", clipped(change.Name)))
		case r.kind == kmsg.ConfigResourceTypeGroupConfig && change.Name == deadLetterKey && change.Value != nil && *change.Value != "":
			topic, refusal := s.deadLetterTopic(ctx, *change.Value)
			if change.Value = &topic; refusal.failed() {
				return nil, refusal
			}
		}
	}
	return changes, verdict{}
}
