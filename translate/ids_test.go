package translate_test

import (
	"encoding/hex"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/topic-weaver/weaver/translate"
)

func TestBrokerIDs(t *testing.T) {
	for _, c := range []struct {
		name string
		in   translate.BrokerID
		want translate.NodeID
	}{
		{"broker zero is a real broker", 0, 2},
		{"a large ID keeps its digits", 70000, 7000002},
		{"no leader stays no leader", -1, -1},
		{"an ID that would overflow is no broker", 2147483647, -1},
	} {
		if got := ids.Node(c.in); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
		if cluster, broker := c.want.Split(); c.want >= 0 && (cluster != 2 || broker != c.in) {
			t.Errorf("%s: it splits into cluster %d and broker %d", c.name, cluster, broker)
		}
		if tooLarge := c.in > 0 && c.want < 0; (c.in.Check() != nil) != tooLarge {
			t.Errorf("%s: Check says %v", c.name, c.in.Check())
		}
	}
}

func TestTopicIDs(t *testing.T) {
	backend := translate.TopicID{0x12, 1, 2, 3, 4, 5, 0x46, 7, 0x88, 9, 10, 11, 12, 13, 14, 15}
	virtual := ids.TopicToVirtual(backend)
	// Running clients hold these IDs, so no release may change them.
	if got, want := hex.EncodeToString(virtual[:]), "1291ec5c0e0c4e2d81e9799ec0c84ad2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if ids.TopicToBackend(virtual) != backend {
		t.Error("it does not translate back")
	}
	if translate.For(1).TopicToVirtual(backend) == virtual {
		t.Error("a cloned cluster's topic gets the same ID")
	}
	if ids.TopicToVirtual(translate.TopicID{}) != (translate.TopicID{}) {
		t.Error("no ID became an ID")
	}
}

func TestErrorTexts(t *testing.T) {
	for _, c := range []struct {
		name     string
		code     *kerr.Error
		in, want string
	}{
		{"the topic's own name is replaced", kerr.TopicAlreadyExists, "Topic 'pay-v2' already exists.", "Topic 'pay' already exists."},
		{"also with a partition", kerr.InvalidRecord, "bad record in pay-v2-12.", "bad record in pay-12."},
		{"a longer word is left alone", kerr.InvalidConfig, "unknown pay-v2.limit", "unknown pay-v2.limit"},
		{"a text that may quote another topic is dropped", kerr.InvalidTopicException, "collides with existing topic: secret", ""},
	} {
		var got string
		if text := translate.Message(c.code.Code, &c.in, "pay-v2", "pay"); text != nil {
			got = *text
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
