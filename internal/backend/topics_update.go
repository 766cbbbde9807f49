package backend

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// maxAbsentBytes bounds the memory for names that clients request and the cluster does not have.
	maxAbsentBytes      = 8 << 20
	absentEntryOverhead = 160
	// maxBrokerLag is how long a controller's report overrides the brokers' Metadata.
	maxBrokerLag = time.Minute
)

// Exists reports whether a topic in a Metadata response is there to be used.
func Exists(topic *translate.MetadataTopic) bool { return PresenceOf(topic) == topicmap.Present }

// PresenceOf is what a topic's error code in a Metadata response says about its existence.
func PresenceOf(topic *translate.MetadataTopic) topicmap.Presence {
	switch topic.ErrorCode {
	case 0, kerr.LeaderNotAvailable.Code:
		return topicmap.Present
	case kerr.UnknownTopicOrPartition.Code, kerr.UnknownTopicID.Code, kerr.InvalidTopicException.Code:
		return topicmap.Absent
	case kerr.TopicAuthorizationFailed.Code:
		return topicmap.Denied
	}
	return topicmap.Unknown
}

// update applies the response to a request that named topics, and was sent at sentAt.
func (t *Topics) update(topics []translate.MetadataTopic, sentAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range topics {
		name := t.updateTopic(&topics[i], sentAt)
		if topic, ok := t.present[name]; ok {
			topic.Requested = sentAt
			t.present[name] = topic
		}
	}
}

// updateAll applies a listing whose request was sent at sentAt. It returns the
// cached topics that the listing omits. They stay cached, because a listing
// omits a denied topic just as it does a deleted one.
func (t *Topics) updateAll(topics []translate.MetadataTopic, sentAt time.Time) (omitted []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range topics {
		t.updateTopic(&topics[i], sentAt)
	}
	for name, topic := range t.present {
		if topic.Seen.Before(sentAt) && !topic.Denied {
			omitted = append(omitted, name)
		}
	}
	for name, absent := range t.absent {
		if absent.presence == topicmap.Absent && absent.seen.Before(sentAt) && time.Since(absent.deletedAt) > maxBrokerLag {
			t.deleteAbsent(name)
		}
	}
	if t.listed.IsZero() {
		t.changes.Add(1)
	}
	if sentAt.After(t.listed) {
		t.listed = sentAt
	}
	return omitted
}

// updateTopic returns the topic's name, which is empty for an ID that is not cached.
func (t *Topics) updateTopic(reported *translate.MetadataTopic, sentAt time.Time) (name string) {
	if name = deref(reported.Topic); name == "" {
		name = t.names[reported.TopicID]
	}
	_, seen := t.getPresence(name)
	if name == "" || sentAt.Before(seen) {
		return name
	}
	cached, isCached := t.present[name]
	switch presence := PresenceOf(reported); {
	case presence == topicmap.Unknown:
	case presence == topicmap.Present && t.wasDeleted(name, reported.TopicID): // the broker lags
	case presence == topicmap.Present:
		t.putPresent(Topic{Name: name, ID: reported.TopicID, Epochs: reported.Partitions.Epochs, Seen: sentAt})
	case presence == topicmap.Denied && isCached:
		cached.Seen, cached.Denied = sentAt, true
		t.present[name] = cached
	case isCached && time.Since(cached.createdAt) < maxBrokerLag: // the broker lags
	default:
		absent := t.absent[name]
		absent.presence, absent.seen = presence, sentAt
		t.putAbsent(name, absent)
	}
	return name
}

func (t *Topics) wasDeleted(name string, id translate.TopicID) bool {
	absent, ok := t.absent[name]
	return ok && id != translate.TopicID{} && id == absent.deletedID && time.Since(absent.deletedAt) < maxBrokerLag
}

// MarkCreated records a topic that the controller has just created, so that it
// resolves by name and by id before the brokers know of it.
func (t *Topics) MarkCreated(name string, id translate.TopicID, partitionCount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cached, ok := t.present[name]; !ok || cached.ID != id {
		now := time.Now()
		t.putPresent(Topic{Name: name, ID: id, Epochs: make([]int32, partitionCount), Seen: now, createdAt: now})
	}
}

// MarkDeleted records the controller's report that the topic with this name
// and id is gone. The caller must have read id before it sent the request.
func (t *Topics) MarkDeleted(name string, id translate.TopicID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cached, ok := t.present[name]; ok && cached.ID != id || !ok && id == (translate.TopicID{}) {
		return
	}
	now := time.Now()
	t.putAbsent(name, absentTopic{presence: topicmap.Absent, seen: now, deletedID: id, deletedAt: now})
}

func (t *Topics) putPresent(topic Topic) {
	previous, isCached := t.present[topic.Name]
	hasID := topic.ID != translate.TopicID{}
	if hasID && previous.ID == topic.ID {
		topic.Epochs = mergeEpochs(previous.Epochs, topic.Epochs)
	}
	if !isCached || previous.ID != topic.ID {
		delete(t.names, previous.ID)
		t.deleteAbsent(topic.Name)
		if hasID {
			t.names[topic.ID] = topic.Name
		}
	}
	if !isCached || previous.ID != topic.ID || len(topic.Epochs) > len(previous.Epochs) {
		t.changes.Add(1)
	}
	topic.Requested = previous.Requested
	t.present[topic.Name] = topic
}

// mergeEpochs keeps the newer of two reports on each partition. Partition
// counts and leader epochs only grow, so a lower value is a lagging broker's.
func mergeEpochs(previous, current []int32) []int32 {
	if len(previous) > len(current) {
		previous, current = current, previous
	}
	merged, isCopy := current, false
	for partition, epoch := range previous {
		if epoch <= merged[partition] {
			continue
		}
		if !isCopy {
			merged, isCopy = slices.Clone(current), true
		}
		merged[partition] = epoch
	}
	return merged
}

func (t *Topics) putAbsent(name string, absent absentTopic) {
	if previous, ok := t.present[name]; ok {
		delete(t.present, name)
		delete(t.names, previous.ID)
		t.changes.Add(1)
	}
	t.deleteAbsent(name)
	if t.absentBytes >= maxAbsentBytes {
		t.absent, t.absentBytes = map[string]absentTopic{}, 0
	}
	t.absent[name] = absent
	t.absentBytes += absentEntryOverhead + len(name)
}

func (t *Topics) deleteAbsent(name string) {
	if _, ok := t.absent[name]; ok {
		delete(t.absent, name)
		t.absentBytes -= absentEntryOverhead + len(name)
	}
}
