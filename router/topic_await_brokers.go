package router

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/translate"
)

// spreadPatience bounds the wait for brokers to learn of a write that has succeeded.
const (
	spreadPatience = 2 * time.Second
	spreadPause    = 20 * time.Millisecond
)

// awaitBrokers waits until every broker agrees on whether the written topics
// exist. A controller answers before its brokers know, and any instance of
// weaver may next ask any of them where a name lives.
func (ws *topicWrites) awaitBrokers(ctx context.Context, exist bool) {
	q := questions{}
	for _, w := range ws.open() {
		q.add(w.cluster, kmsg.MetadataRequestTopic{Topic: &w.topic})
	}
	type broker struct {
		cluster *cluster
		id      translate.BrokerID
	}
	var brokers []broker
	for c := range q {
		for _, b := range c.State().Brokers {
			brokers = append(brokers, broker{c, translate.BrokerID(b.NodeID)})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, spreadPatience)
	defer cancel()
	lags := func(topic translate.MetadataTopic) bool { return backend.Exists(&topic) != exist }
	inParallel(brokers, func(b broker) (struct{}, error) {
		for {
			resp, err := ws.toBroker(b.id)(ctx, b.cluster, q[b.cluster])
			if err != nil || !slices.ContainsFunc(resp.(*translate.Metadata).Topics, lags) {
				return struct{}{}, err
			}
			time.Sleep(spreadPause)
		}
	})
	ws.survey(ctx, q) // so that this instance's cache knows too
}
