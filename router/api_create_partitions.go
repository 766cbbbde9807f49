package router

// CreatePartitions v0-3.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) createPartitions(ctx context.Context, req *kmsg.CreatePartitionsRequest) (kmsg.Response, error) {
	places := s.findTopics(ctx, translate.TopicsOf(req), fresh)
	ws := s.newTopicWrites(req, s.confirm(ctx, places, topicmap.Alter), topicmap.Alter)
	ws.dryRun = req.ValidateOnly
	// A copy may have grown in an earlier try, and a topic older than its rule has none.
	ws.settled = []int16{kerr.InvalidPartitions.Code, kerr.UnknownTopicOrPartition.Code}
	assignments := make(map[string][]kmsg.CreatePartitionsRequestTopicAssignment, len(req.Topics))
	counts := make(map[string]int32, len(req.Topics))
	for _, topic := range req.Topics {
		assignments[topic.Topic], counts[topic.Topic] = topic.Assignment, topic.Count
	}
	for _, w := range ws.open() {
		s.view.aim(w, w.route.Copies(w.target()))
		w.forCopies = translate.TopicOf(&kmsg.CreatePartitionsRequestTopic{Count: counts[w.name]})
		for i := range assignments[w.name] {
			assignment := &assignments[w.name][i]
			var err error
			if assignment.Replicas, err = w.cluster.ids.ReplicasToBackend(assignment.Replicas); err != nil {
				w.fail(kerr.InvalidReplicaAssignment, "%v", err)
				break
			}
		}
	}
	if !ws.dryRun {
		validation := translate.Copy(req)
		validation.ValidateOnly = true
		ws.rehearse(ctx, validation, func(w *topicWrite) bool { return len(w.copies) > 0 })
	}
	ws.perform(ctx)
	return ws.respond(), nil
}
