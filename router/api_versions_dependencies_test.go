package router_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func TestNoVersionNeedsTopicIDsThatMetadataLacks(t *testing.T) {
	t.Parallel()
	w := testcluster.Weave(t, "", testcluster.New(t, "old", kfake.MaxVersions(kversion.V2_7_0())), testcluster.New(t, "current"))
	for _, node := range []translate.NodeID{translate.NoNode, 1, 2} {
		for key, versions := range rangesAt(t, w, node) {
			if key == kmsg.Metadata && versions[1] != 9 {
				t.Fatalf("node %d advertises Metadata v%d, expected v9", node, versions[1])
			}
			if encodesTopicID(key, versions[1]) {
				t.Errorf("node %d advertises %s v%d, which has topic IDs", node, key.Name(), versions[1])
			}
		}
	}
	if !encodesTopicID(kmsg.Produce, 13) {
		t.Error("encodesTopicID misses the topic ID of Produce v13")
	}
	if versions := rangesAt(t, w, 2); versions[kmsg.Produce][1] != 12 || versions[kmsg.Fetch][1] != 12 {
		t.Errorf("the current cluster has Produce %v and Fetch %v, expected both up to v12", versions[kmsg.Produce], versions[kmsg.Fetch])
	}
}

// encodesTopicID finds out by encoding a request, so that it covers APIs that are added later.
func encodesTopicID(key kmsg.Key, version int16) bool {
	marker := [16]byte([]byte("a topic ID here."))
	var fill func(reflect.Value)
	fill = func(value reflect.Value) {
		switch {
		case !value.CanSet():
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			fill(value.Index(0))
		case value.Kind() == reflect.Struct:
			for i := range value.NumField() {
				fill(value.Field(i))
			}
			if topicID := value.FieldByName("TopicID"); topicID.IsValid() {
				topicID.Set(reflect.ValueOf(marker))
			}
		}
	}
	req := key.Request()
	fill(reflect.ValueOf(req).Elem())
	req.SetVersion(version)
	return bytes.Contains(req.AppendTo(nil), marker[:])
}

func TestConnectionsRenegotiateWhenAClusterWithoutTopicIDsAppears(t *testing.T) {
	t.Parallel()
	old := testcluster.New(t, "old", kfake.MaxVersions(kversion.V2_7_0()))
	old.Stop()
	w := testcluster.Weave(t, "", old, testcluster.New(t, "current"))
	conn := w.Dial(t, 2)
	testcluster.Do[*kmsg.ApiVersionsResponse](conn, 4, kmsg.NewPtrApiVersionsRequest())
	testcluster.Do[*kmsg.MetadataResponse](conn, 13, coreMetadata())

	old.Resume()
	testcluster.Eventually(t, "the connection that was offered Produce v13 has closed", func() bool {
		_, err := conn.TryReceive(conn.Send(13, coreMetadata()))
		return err != nil
	})
	if versions := rangesAt(t, w, 2)[kmsg.Produce]; versions[1] != 12 {
		t.Errorf("a new connection has Produce %v, expected up to v12", versions)
	}
}
