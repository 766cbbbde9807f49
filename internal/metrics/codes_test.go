package metrics

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func namesOf(codes Codes) (names []string) {
	for code := range codes.all {
		names = append(names, codeName(code))
	}
	return names
}

func TestABrokersCodesMakeABoundedSetOfLabels(t *testing.T) {
	resp := &kmsg.OffsetFetchResponse{ErrorCode: 191, Groups: []kmsg.OffsetFetchResponseGroup{{ErrorCode: 16}, {
		Topics: []kmsg.OffsetFetchResponseGroupTopic{{Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{
			{ErrorCode: 0}, {ErrorCode: 100}, {ErrorCode: 100}, {ErrorCode: -1}, {ErrorCode: -32768}, {ErrorCode: 192},
		}}},
	}}}
	want := []string{"UNKNOWN_SERVER_ERROR", "NOT_COORDINATOR", "UNKNOWN_TOPIC_ID", "191"}
	if got := namesOf(CodesOf(resp)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnEmptyResponseOfAnyAPIHasNoCodes(t *testing.T) {
	for key := range int16(kmsg.MaxKey + 1) {
		if resp := kmsg.ResponseForKey(key); resp != nil && CodesOf(resp) != (Codes{}) {
			t.Errorf("%s has %v", kmsg.NameForKey(key), namesOf(CodesOf(resp)))
		}
	}
}
