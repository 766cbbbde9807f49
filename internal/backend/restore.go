package backend

import (
	"time"

	"github.com/topic-weaver/weaver/translate"
)

// restoredTime is the age of everything from a snapshot: known, and older than any response.
var restoredTime = time.Unix(1, 0)

// Restore gives a cluster the ID and brokers that an earlier run knew, unless
// it has responded in this one.
func (c *Cluster) Restore(kafkaID string, brokers []translate.BrokerID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.State()
	if next.Versions != nil {
		return
	}
	next.ClusterID, next.restored = kafkaID, brokers
	c.state.Store(&next)
}

// RestoreTopics caches the topics that an earlier run knew of the Kafka cluster
// with kafkaID. isComplete says that they were a full listing. The
// topics are dropped if another Kafka cluster responds.
func (a *Access) RestoreTopics(kafkaID string, topics []Topic, isComplete bool) {
	a.Cluster.mu.Lock()
	defer a.Cluster.mu.Unlock()
	if a.Cluster.State().ClusterID != kafkaID {
		return
	}
	t := a.Topics
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, topic := range topics {
		if _, seen := t.getPresence(topic.Name); seen.IsZero() {
			topic.Seen = restoredTime
			t.putPresent(topic)
		}
	}
	if isComplete && t.listed.IsZero() {
		t.listed = restoredTime
	}
}
