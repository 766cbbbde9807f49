package backend

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

func newReport(name string, id byte, errorCode int16, epochs ...int32) []translate.MetadataTopic {
	return []translate.MetadataTopic{{Topic: &name, TopicID: translate.TopicID{id}, ErrorCode: errorCode, Partitions: translate.Leaderless(epochs)}}
}

func TestOlderTopicInformationNeverReplacesNewer(t *testing.T) {
	older, newer := time.Now().Add(-2*time.Second), time.Now().Add(-time.Second)
	present, absent := newReport("x", 1, 0, 0), newReport("x", 0, kerr.UnknownTopicOrPartition.Code)
	for name, test := range map[string]struct {
		apply    func(*Topics)
		expected topicmap.Presence
	}{
		"a slow listing ends after a create": {func(c *Topics) {
			c.update(present, newer)
			if omitted := c.updateAll(nil, older); omitted != nil {
				t.Errorf("the older listing puts %v in doubt", omitted)
			}
		}, topicmap.Present},
		"a slow listing ends after a delete":  {func(c *Topics) { c.update(absent, newer); c.updateAll(present, older) }, topicmap.Absent},
		"a slow lookup ends after a create":   {func(c *Topics) { c.update(present, newer); c.update(absent, older) }, topicmap.Present},
		"a newer lookup reports a delete":     {func(c *Topics) { c.update(present, older); c.update(absent, newer) }, topicmap.Absent},
		"a listing omits a topic":             {func(c *Topics) { c.update(present, older); c.updateAll(nil, newer) }, topicmap.Present},
		"a broker reports an unrelated error": {func(c *Topics) { c.update(newReport("x", 0, kerr.UnknownServerError.Code), newer) }, topicmap.Unknown},
		"a known topic is denied": {func(c *Topics) {
			c.update(present, older)
			c.update(newReport("x", 0, kerr.TopicAuthorizationFailed.Code), newer)
		}, topicmap.Present},
		"a broker lags a create": {func(c *Topics) { c.MarkCreated("x", translate.TopicID{1}, 1); c.update(absent, time.Now()) }, topicmap.Present},
		"a broker lags a delete": {func(c *Topics) { c.MarkDeleted("x", translate.TopicID{1}); c.update(present, time.Now()) }, topicmap.Absent},
		"a deleted topic is recreated": {func(c *Topics) {
			c.MarkDeleted("x", translate.TopicID{2})
			c.update(present, time.Now())
		}, topicmap.Present},
	} {
		cache := newTopics(new(atomic.Uint64))
		test.apply(cache)
		if actual, _ := cache.Presence("x"); actual != test.expected {
			t.Errorf("%s: got presence %d, expected %d", name, actual, test.expected)
		}
	}
}

func TestPartitionCountsAndLeaderEpochsNeverDecrease(t *testing.T) {
	cache := newTopics(new(atomic.Uint64))
	cache.update(newReport("x", 1, 0, 5, 1, 2), time.Now())
	cache.update(newReport("x", 1, 0, 4, 3), time.Now())
	if topic, _ := cache.ByName("x"); !slices.Equal(topic.Epochs, []int32{5, 3, 2}) {
		t.Errorf("got the epochs %v, expected [5 3 2]", topic.Epochs)
	}
}

func TestAbsentNamesAreBoundedInBytes(t *testing.T) {
	cache := newTopics(new(atomic.Uint64))
	const nameBytes = 249
	for i := range 3 * maxAbsentBytes / nameBytes {
		cache.update(newReport(fmt.Sprintf("%0*d", nameBytes, i), 0, kerr.UnknownTopicOrPartition.Code), time.Now())
		if len(cache.absent)*nameBytes > maxAbsentBytes {
			t.Fatalf("the cache has %d names of %d bytes", len(cache.absent), nameBytes)
		}
	}
}
