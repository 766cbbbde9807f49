package router

// DeleteTopics v0-6. Before v6 it is a list of names; then each topic has a
// name or an ID, and a broker refuses one that has both.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func (s *session) deleteTopics(ctx context.Context, req *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	places := s.findTopics(ctx, translate.TopicsOf(req), fresh)
	places = s.confirm(ctx, places, topicmap.Delete)
	for i, p := range places {
		// The delete would lead the name to its stray copy, and a retry would delete that too.
		if p.problem == noProblem && s.view.hasStrayCopy(p.route) {
			places[i].problem, places[i].cluster = collision, nil
		}
	}
	ws := s.newTopicWrites(req, places, topicmap.Delete)
	ws.settled, ws.send = []int16{kerr.UnknownTopicOrPartition.Code}, s.sendDeleteTopics
	for _, w := range ws.all {
		if name, _ := w.asked.Name(); (name == "") == (w.id == translate.TopicID{}) {
			w.fail(kerr.InvalidRequest, "give either the topic's name or its ID")
		} else if w.code == 0 {
			s.view.aim(w, w.route.Copies(w.target()))
			w.forCopies = translate.TopicOf(&kmsg.DeleteTopicsRequestTopic{})
		}
	}
	entries := s.entriesOf(ctx, ws.all)
	ids := map[*topicWrite]translate.TopicID{}
	for _, w := range ws.open() {
		ids[w] = s.view.getTopicID(w.target())
	}
	ws.perform(ctx)
	for _, w := range ws.open() {
		w.cluster.access.Topics.MarkDeleted(w.topic, ids[w])
	}
	ws.awaitBrokers(ctx, false)
	s.withdraw(ctx, entries)
	return ws.respond(), nil
}

func (s *session) sendDeleteTopics(ctx context.Context, c *cluster, asked kmsg.Request) (kmsg.Response, error) {
	req := asked.(*kmsg.DeleteTopicsRequest)
	req.TopicNames = make([]string, len(req.Topics))
	for i, topic := range req.Topics {
		if req.TopicNames[i] = *topic.Topic; topic.TopicID != (translate.TopicID{}) {
			req.Topics[i].Topic = nil
		}
	}
	return s.write(ctx, c, req)
}
