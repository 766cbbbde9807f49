package translate_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

func TestBackendNamesComeOutOfASubscriptionWithoutATrace(t *testing.T) {
	for version := range int16(5) {
		member := kmsg.ConsumerMemberMetadata{
			Version: version, Topics: []string{"b", "a", "b"}, UserData: []byte("data"), Generation: 7, Rack: new("r"),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "a", Partitions: []int32{1}}},
		}
		original := append(member.AppendTo(nil), "a field of the future"...)
		sub, ok := translate.ReadSubscription(original)
		if !ok || !bytes.Equal(sub.Bytes(), original) {
			t.Fatalf("v%d does not survive a round trip", version)
		}
		sub.Backend = []string{"a-v2"}
		var seen kmsg.ConsumerMemberMetadata
		if err := seen.ReadFrom(sub.Bytes()); err != nil || !slices.Contains(seen.Topics, "a-v2") || string(seen.UserData) != "data" {
			t.Errorf("v%d: the coordinator reads %+v, %v", version, seen, err)
		}
		if back, added := translate.SubscriptionToVirtual(sub.Bytes()); !added || !bytes.Equal(back, original) {
			t.Errorf("v%d: the leader gets %q, want %q", version, back, original)
		}
	}
}

func TestOtherMetadataIsNoSubscription(t *testing.T) {
	for _, metadata := range []string{"", "\x00", "\x00\x00\x7f\xff\xff\xff", "\x00\x00\x00\x00\x00\x01\x00\x09a", `{"host":"a"}`} {
		if _, ok := translate.ReadSubscription([]byte(metadata)); ok {
			t.Errorf("%q was read as a subscription", metadata)
		}
		if back, added := translate.SubscriptionToVirtual([]byte(metadata)); added || string(back) != metadata {
			t.Errorf("%q became %q", metadata, back)
		}
	}
}

func FuzzSubscription(f *testing.F) {
	member := kmsg.ConsumerMemberMetadata{
		Version: 3, Topics: []string{"a", "b"}, UserData: []byte("data"),
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "b", Partitions: []int32{1}}},
	}
	for activeCount := range uint8(3) {
		f.Add(member.AppendTo(nil), activeCount)
	}
	f.Fuzz(func(t *testing.T, metadata []byte, activeCount uint8) {
		sub, ok := translate.ReadSubscription(metadata)
		if !ok {
			return
		}
		// A client's own dividers are discarded, as in a join.
		sub.Backend, sub.Suspended = nil, nil
		original, topics := sub.Bytes(), sub.Topics
		index := min(int(activeCount), len(topics))
		sub.Topics = topics[:index]
		expectedForLeader := sub.Bytes()
		sub.Suspended = topics[index:]

		stored := sub.Bytes()
		if read, _ := translate.ReadSubscription(stored); !slices.Equal(read.Suspended, sub.Suspended) {
			t.Errorf("another instance reads suspended topics %q, expected %q", read.Suspended, sub.Suspended)
		}
		if actual := translate.SubscriptionForLeader(stored); !bytes.Equal(actual, expectedForLeader) {
			t.Errorf("the leader gets %q, expected %q", actual, expectedForLeader)
		}
		if actual, _ := translate.SubscriptionToVirtual(stored); !bytes.Equal(actual, original) {
			t.Errorf("a description has %q, expected %q", actual, original)
		}
	})
}
