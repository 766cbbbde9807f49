package router

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// An operator may move the replicas and leaders of any topic that the view
// shows, whatever its rule allows: that changes none of its records or settings.

var operating = splitting{need: topicmap.See, within: fresh, retry: kerr.RequestTimedOut.Code}

// operatorOnly refuses an item unless the view is an operator's.
func (s *session) operatorOnly(kind, name string) verdict {
	if s.view.Operator() {
		return verdict{}
	}
	return s.refusal(kerr.ClusterAuthorizationFailed, kind, name, "it is for operators; set operator: true in weaver's config")
}

// findAsOperator places the topics of an operator's write. For anyone else it fails them all.
func (s *session) findAsOperator(ctx context.Context, asked, answered translate.Topics) (places []place, allowed bool) {
	if s.view.Operator() {
		return s.findTopics(ctx, asked, fresh), true
	}
	for topic := range asked.All() {
		name, _ := topic.Name()
		refusal := s.operatorOnly("topic", name)
		answered.Fail(topic, refusal.code, refusal.message)
		places = append(places, place{name: name})
	}
	return places, false
}

// auditPartitions logs a line for each topic, and each outcome among its partitions.
func (s *session) auditPartitions(req kmsg.Request, resp kmsg.Response, places []place) {
	codes := map[string][]int16{}
	for topic := range translate.TopicsOf(resp).All() {
		name, _ := topic.Name()
		codes[name] = append(codes[name], topic.ErrorCodes()...)
	}
	for name, all := range codes {
		codes[name] = slices.Compact(slices.Sorted(slices.Values(all)))
	}
	for _, p := range places {
		about := p.subject()
		about.rule = cmp.Or(about.rule, "operator")
		outcomes := codes[p.name]
		if outcomes == nil {
			outcomes = []int16{0}
		}
		for _, code := range outcomes {
			s.audit(req, about, code)
		}
	}
}
