package router

// Auto-creation repeats the Metadata request, flag on, where policy puts the
// topic, so that the cluster's own setting still decides. A broker answers
// before the topic exists, and the client asks again.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
)

const autoCreateSetting = "auto.create.topics.enable"

// autoCreate starts to create the missing topics. What it learns joins sv and routes.
func (s *session) autoCreate(ctx context.Context, sv survey, routes []topicmap.Route) {
	if !s.hasAuditCapacity() {
		return // a producer's Metadata must not wait for the audit log
	}
	var writes []*topicWrite
	for _, route := range routes {
		w := &topicWrite{place: sv.locate(route).needing(topicmap.Create)}
		if w.problem != missing || w.denial != 0 {
			continue
		}
		if targets, err := s.view.selectAutoCreateTargets(route); err != nil {
			s.refused("topic", route.Name, err.Error())
		} else {
			s.view.aim(w, targets)
			writes = append(writes, w)
		}
	}
	if len(writes) == 0 {
		return
	}
	settings := s.autoCreateSettings(ctx, writes)
	writes = slices.DeleteFunc(writes, func(w *topicWrite) bool { return !s.mayStart(w, settings) })
	writes = s.dropExisting(ctx, sv, writes)
	s.refuseAdoption(ctx, writes)
	s.enter(ctx, writes)
	for _, w := range writes {
		if w.code != 0 {
			s.audit(new(kmsg.MetadataRequest), w.subject(), w.code, zap.Bool("auto_create", true))
		}
	}

	s.askToCreate(ctx, sv, s.nextSteps(ctx, writes))
	for i, route := range routes {
		if entered, ok := s.view.Route(route.Name); ok && route.Rule.Catalog && len(entered.Targets) == 1 && sv.topic(entered.Targets[0]) != nil {
			routes[i] = entered
		}
	}
}

// selectAutoCreateTargets recreates a deleted topic on the cluster that had it.
// Its owner may be recreating it there, and a topic elsewhere would be a collision.
func (v *view) selectAutoCreateTargets(route topicmap.Route) ([]topicmap.Target, error) {
	if pinned, ok := v.pins.get(route); ok {
		return route.PlaceAgain(pinned.Target)
	}
	return route.Place(nil)
}

// dropExisting drops the writes whose topic another cluster's controller has, although its brokers do not yet.
func (s *session) dropExisting(ctx context.Context, sv survey, writes []*topicWrite) []*topicWrite {
	var routes []topicmap.Route
	for _, w := range writes {
		if len(w.route.Targets) > 1 {
			routes = append(routes, w.route)
		}
	}
	sv = s.queryControllers(ctx, sv, routes)
	return slices.DeleteFunc(writes, func(w *topicWrite) bool {
		return slices.ContainsFunc(w.route.Targets, func(t topicmap.Target) bool { return sv.atController[t] == topicmap.Present })
	})
}

// autoCreateSettings has each of the writes' clusters that tells whether it creates topics.
func (s *session) autoCreateSettings(ctx context.Context, writes []*topicWrite) map[*cluster]bool {
	var clusters []*cluster
	for _, st := range slices.Concat(ownSteps(writes), copySteps(writes)) {
		if !slices.Contains(clusters, st.at.cluster) {
			clusters = append(clusters, st.at.cluster)
		}
	}
	settings := map[*cluster]bool{}
	for i, setting := range inParallel(clusters, func(c *cluster) (string, error) {
		return c.access.BrokerConfig(ctx, s.clientID, autoCreateSetting)
	}) {
		if setting.value != "" {
			settings[clusters[i]] = strings.EqualFold(setting.value, "true")
		}
	}
	return settings
}

// mayStart holds back a create of several steps unless every cluster says that
// it will go along. Otherwise each mistyped name would leave an entry or a copy.
func (s *session) mayStart(w *topicWrite, settings map[*cluster]bool) bool {
	if creates, told := settings[w.cluster]; told && !creates {
		return false
	}
	if !w.hasSteps() {
		return true
	}
	for _, at := range append([]place{w.place}, w.copies...) {
		if !settings[at.cluster] {
			s.refused("topic", w.name, fmt.Sprintf("%v creates it on first use only if cluster %s shows %s=true to weaver's login; create the topic explicitly",
				w.route.Rule, at.cluster.Name, autoCreateSetting))
			return false
		}
	}
	return true
}

// nextSteps returns each write's missing copies or, once it has none, the topic itself.
func (s *session) nextSteps(ctx context.Context, writes []*topicWrite) (steps []step) {
	q := questions{}
	for _, st := range copySteps(writes) {
		q.add(st.at.cluster, kmsg.MetadataRequestTopic{Topic: &st.at.topic})
	}
	sv := s.survey(ctx, q)
	for _, w := range writes {
		pending := slices.DeleteFunc(copySteps([]*topicWrite{w}), func(st step) bool {
			topic := sv.topic(st.at.target())
			return topic != nil && backend.Exists(topic)
		})
		if len(pending) == 0 && w.code == 0 {
			pending = ownSteps([]*topicWrite{w})
		}
		steps = append(steps, pending...)
	}
	return steps
}

// askToCreate adds the clusters' answers to sv.
func (s *session) askToCreate(ctx context.Context, sv survey, steps []step) {
	q := questions{}
	for _, st := range steps {
		q.add(st.at.cluster, kmsg.MetadataRequestTopic{Topic: &st.at.topic})
		q[st.at.cluster].AllowAutoTopicCreation = true
	}
	asked := s.survey(ctx, q)
	for _, st := range steps {
		code := kerr.RequestTimedOut.Code
		if topic := asked.topic(st.at.target()); topic != nil {
			// Either error is how a broker says that it has begun.
			if code = topic.ErrorCode; code == kerr.UnknownTopicOrPartition.Code || code == kerr.LeaderNotAvailable.Code {
				code = 0
			}
		}
		s.audit(new(kmsg.MetadataRequest), st.at.subject(), code, zap.Bool("auto_create", true), flag("copy", st.isCopy))
	}
	for id, answer := range asked.answers {
		if earlier, ok := sv.answers[id]; !ok && answer.resp != nil {
			sv.answers[id] = answer
		} else if earlier.topics != nil {
			maps.Copy(earlier.topics, answer.topics)
		}
	}
}
