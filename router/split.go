package router

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// splitting says how an API treats the topics of a request.
type splitting struct {
	need   topicmap.Permission
	within freshness
	retry  int16 // the error for a topic whose cluster does not answer
}

// part is the topics of a request that live on one cluster, as the client named them.
type part struct {
	cluster *cluster
	topics  []translate.Topic
	places  []place
	// undecided is set by splitOwn if a topic that failed might be here after all.
	undecided bool
}

// split sorts the topics of a request by cluster, and adds a failure to
// answered for each that cannot be used.
func (s *session) split(ctx context.Context, asked, answered translate.Topics, how splitting) []*part {
	return s.splitPlaced(asked, s.findTopics(ctx, asked, how.within), answered, how)
}

// splitPlaced is split for topics whose places are known.
func (s *session) splitPlaced(asked translate.Topics, places []place, answered translate.Topics, how splitting) []*part {
	byCluster := map[*cluster]*part{}
	var parts []*part
	for topic := range asked.All() {
		p := places[0].needing(how.need)
		places = places[1:]
		if p.problem != noProblem {
			code, message := s.failure(p, how.retry)
			answered.Fail(topic, code, message)
			continue
		}
		if byCluster[p.cluster] == nil {
			byCluster[p.cluster] = &part{cluster: p.cluster}
			parts = append(parts, byCluster[p.cluster])
		}
		part := byCluster[p.cluster]
		part.topics, part.places = append(part.topics, topic), append(part.places, p)
	}
	return parts
}

// splitOwn is split for a request that only partitions' leaders serve. Its
// topics on other clusters fail, and the rest, maybe none, are returned.
func (s *session) splitOwn(ctx context.Context, asked, answered translate.Topics, need topicmap.Permission) *part {
	how := splitting{need: need, within: fresh, retry: kerr.NotLeaderForPartition.Code}
	own := &part{cluster: s.own}
	places := s.findTopics(ctx, asked, how.within)
	for _, p := range s.splitPlaced(asked, places, answered, how) {
		if p.cluster == s.own {
			own = p
		} else {
			p.fail(answered, how.retry, nil)
		}
	}
	own.undecided = s.own != nil && slices.ContainsFunc(places, func(p place) bool { return p.mayBeOn(s.own) })
	return own
}

// fail answers each of the part's topics with an error.
func (p *part) fail(answered translate.Topics, code int16, message *string) {
	for _, topic := range p.topics {
		answered.Fail(topic, code, message)
	}
}

// toBackend makes list hold the part's topics, as its cluster names them.
func (p *part) toBackend(list translate.Topics) {
	list.Take()
	for i, topic := range p.topics {
		topic = list.Append(topic)
		topic.SetName(p.places[i].topic)
		topic.SetID(p.cluster.ids.TopicToBackend(topic.ID()))
	}
}

// toVirtual adds the cluster's answers to answered, as the client names them.
// One about a topic that the part does not have is dropped.
func (p *part) toVirtual(from, answered translate.Topics) {
	byName, byID := map[string]place{}, map[translate.TopicID]place{}
	for _, place := range p.places {
		byName[place.topic] = place
		if place.id != (translate.TopicID{}) {
			byID[p.cluster.ids.TopicToBackend(place.id)] = place
		}
	}
	for topic := range from.All() {
		place, ok := byID[topic.ID()]
		if !ok {
			name, _ := topic.Name()
			if place, ok = byName[name]; !ok {
				continue
			}
		}
		topic = answered.Append(topic)
		topic.ToVirtual(p.cluster.ids, place.topic, place.name)
		if place.id != (translate.TopicID{}) {
			topic.SetID(place.id) // the cluster may have been asked by name
		}
	}
}

// send takes the part's share of req to its cluster. The response's topics come back in the client's terms.
func (p *part) send(ctx context.Context, req kmsg.Request, send sender) (kmsg.Response, error) {
	req = translate.Copy(req)
	p.toBackend(translate.TopicsOf(req))
	resp, err := send(ctx, p.cluster, req)
	if err != nil {
		return nil, err
	}
	topics := translate.TopicsOf(resp)
	p.toVirtual(topics.Take(), topics)
	return resp, nil
}

// byTopic serves a request that has a Topics list by sending each cluster its
// share. One cluster's failure fails only its own topics. Fields other than
// names, topic IDs and error texts are for send to translate.
func (s *session) byTopic(ctx context.Context, req kmsg.Request, how splitting, send sender) kmsg.Response {
	resp := req.ResponseKind()
	parts := s.split(ctx, translate.TopicsOf(req), translate.TopicsOf(resp), how)
	return s.sendParts(ctx, req, resp, parts, how.retry, send)
}

// sendParts sends the parts in parallel, and merges their answers with those already in resp.
func (s *session) sendParts(ctx context.Context, req kmsg.Request, resp kmsg.Response, parts []*part, retry int16, send sender) kmsg.Response {
	outcomes := inParallel(parts, func(p *part) (kmsg.Response, error) { return p.send(ctx, req, send) })
	for i, p := range parts {
		answer, err := outcomes[i].value, outcomes[i].err
		if err != nil {
			p.fail(translate.TopicsOf(resp), s.callFailure(p.cluster, req, err, retry), nil)
		} else if code := translate.ErrorCode(answer); code != 0 {
			p.fail(translate.TopicsOf(resp), code, nil)
		} else {
			resp = merge(answer, resp)
		}
	}
	return resp
}

// atLeader serves a request that only partitions' leaders can.
func (s *session) atLeader(ctx context.Context, req kmsg.Request, need topicmap.Permission) (kmsg.Response, error) {
	failed := req.ResponseKind()
	own := s.splitOwn(ctx, translate.TopicsOf(req), translate.TopicsOf(failed), need)
	if len(own.topics) == 0 {
		return failed, nil
	}
	resp, err := own.send(ctx, req, s.toOwnBroker)
	if err != nil {
		return nil, err
	}
	return merge(resp, failed), nil
}
