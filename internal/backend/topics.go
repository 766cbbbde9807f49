package backend

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Topic is what was last seen of a topic. It is never changed.
type Topic struct {
	Name   string
	ID     translate.TopicID
	Epochs []int32 // each partition's leader epoch
	// Seen is when the request that last reported on it was sent.
	Seen time.Time
	// Requested is when a Metadata request last named it.
	Requested time.Time
	// Denied is set while the cluster denies access to it. It may still exist.
	Denied bool

	// createdAt is set from its creation through weaver until a broker describes it.
	createdAt time.Time
}

// absentTopic is a name that a cluster has reported without describing a topic.
type absentTopic struct {
	presence topicmap.Presence // Absent or Denied
	seen     time.Time
	// deletedID is a topic that the controller reported as deleted at deletedAt.
	deletedID translate.TopicID
	deletedAt time.Time
}

// Topics caches what a cluster has reported to one principal. Reports are
// ordered by when their requests were sent, and an older one never replaces a
// newer one. Only an explicit "unknown topic" error removes a topic.
type Topics struct {
	changes *atomic.Uint64

	mu          sync.RWMutex
	present     map[string]Topic
	names       map[translate.TopicID]string
	absent      map[string]absentTopic
	absentBytes int
	listed      time.Time // when the request for the last listing was sent
}

func newTopics(changes *atomic.Uint64) *Topics {
	t := &Topics{changes: changes}
	t.forget()
	return t
}

func (t *Topics) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.present, t.names = map[string]Topic{}, map[translate.TopicID]string{}
	t.absent, t.absentBytes = map[string]absentTopic{}, 0
	t.listed = time.Time{}
	t.changes.Add(1)
}

// Presence is what was last known of a name, and when.
func (t *Topics) Presence(name string) (topicmap.Presence, time.Time) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.getPresence(name)
}

func (t *Topics) getPresence(name string) (topicmap.Presence, time.Time) {
	if topic, ok := t.present[name]; ok {
		return topicmap.Present, topic.Seen
	}
	if absent, ok := t.absent[name]; ok {
		return absent.presence, absent.seen
	}
	// A snapshot may be of any age, so a topic that it lacks may have been created since.
	if t.listed.After(restoredTime) {
		return topicmap.Absent, t.listed
	}
	return topicmap.Unknown, time.Time{}
}

// ListedAt is when all topics were last seen, or zero.
func (t *Topics) ListedAt() time.Time {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.listed
}

// ByName returns a topic that was last seen to exist.
func (t *Topics) ByName(name string) (Topic, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	topic, ok := t.present[name]
	return topic, ok
}

// NameOf returns the name of the topic that was last seen with this ID.
func (t *Topics) NameOf(id translate.TopicID) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	name, ok := t.names[id]
	return name, ok
}

// All returns the topics that were last seen to exist.
func (t *Topics) All() []Topic {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.present))
}
