package router_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func rangesAt(t *testing.T, w *testcluster.Weaver, node translate.NodeID) map[kmsg.Key][2]int16 {
	ranges := map[kmsg.Key][2]int16{}
	for _, api := range testcluster.Do[*kmsg.ApiVersionsResponse](w.Dial(t, node), 4, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		ranges[kmsg.Key(api.ApiKey)] = [2]int16{api.MinVersion, api.MaxVersion}
	}
	return ranges
}

func TestAnOlderClusterBesideANewerOne(t *testing.T) {
	t.Parallel()
	old := testcluster.New(t, "old", kfake.MaxVersions(kversion.V2_8_0()), kfake.SeedTopics(1, "ledger"))
	current := testcluster.New(t, "current", kfake.SeedTopics(1, "orders"))
	old.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if newest, _ := kversion.V2_8_0().LookupMaxKeyVersion(req.Key()); req.GetVersion() > newest && req.Key() != int16(kmsg.ApiVersions) {
			t.Errorf("the old cluster got %s v%d", kmsg.NameForKey(req.Key()), req.GetVersion())
		}
		return nil, nil, false
	})
	w := testcluster.Weave(t, "", old, current)

	atOld, atCurrent := rangesAt(t, w, 1), rangesAt(t, w, 2)
	if atOld[kmsg.Fetch][1] != 12 || atCurrent[kmsg.Fetch][1] <= 12 {
		t.Errorf("Fetch should have each broker's own range, got %v and %v", atOld[kmsg.Fetch], atCurrent[kmsg.Fetch])
	}
	if atCurrent[kmsg.Metadata][1] != 11 || atCurrent[kmsg.Produce][0] != 0 {
		t.Errorf("got Metadata %v and Produce %v", atCurrent[kmsg.Metadata], atCurrent[kmsg.Produce])
	}
	records := []*kgo.Record{{Topic: "ledger"}, {Topic: "orders"}}
	if err := w.Client(t).ProduceSync(testcluster.Context(t), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestVersionsAreCutToWhatWeaverHandles(t *testing.T) {
	t.Parallel()
	future := testcluster.New(t, "future")
	future.ControlKey(int16(kmsg.ApiVersions), func(req kmsg.Request) (kmsg.Response, error, bool) {
		future.KeepControl()
		resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
		resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: 0, MinVersion: 3, MaxVersion: 99}, {ApiKey: 3, MinVersion: 4, MaxVersion: 99},
			{ApiKey: int16(kmsg.Vote), MaxVersion: 1}, {ApiKey: 999, MaxVersion: 1},
		}
		return resp, nil, true
	})
	ranges := rangesAt(t, testcluster.Weave(t, "", future), 1)
	if ranges[kmsg.Produce] != [2]int16{0, 13} || ranges[kmsg.Metadata] != [2]int16{4, 13} {
		t.Errorf("got %v", ranges)
	}
	for _, key := range []kmsg.Key{kmsg.Vote, 999, kmsg.Fetch} {
		if _, ok := ranges[key]; ok {
			t.Errorf("key %d is advertised", key)
		}
	}
}

func TestApiVersionsKeepsTheConnectionAfterAnError(t *testing.T) {
	c := newCore(t)
	conn := c.Dial(t, 102)
	resp := testcluster.Do[*kmsg.ApiVersionsResponse](conn, 99, kmsg.NewPtrApiVersionsRequest())
	if resp.ErrorCode != kerr.UnsupportedVersion.Code || len(resp.ApiKeys) != 1 || resp.ApiKeys[0].MaxVersion != 5 {
		t.Errorf("an unknown version got %+v", resp)
	}
	for _, row := range []struct {
		cluster *string
		node    int32
		want    string
	}{
		{new("weaver"), 102, "none"},
		{new("weaver"), 1, "REBOOTSTRAP_REQUIRED"},
		{new("other"), 102, "REBOOTSTRAP_REQUIRED"},
		{nil, 102, "INVALID_REQUEST"},
	} {
		resp := testcluster.Do[*kmsg.ApiVersionsResponse](conn, 5, &kmsg.ApiVersionsRequest{ClusterID: row.cluster, NodeID: row.node})
		if got := coreErrorName(resp.ErrorCode); got != row.want {
			t.Errorf("expecting node %d: got %s, want %s", row.node, got, row.want)
		}
	}
}
