//go:build interop && slow

package interop

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

func TestTheCatalogueOutlastsCompactionAndAnOutage(t *testing.T) {
	f := newTopicFamily(t)
	paris := startCluster(t, kafkarig.Options{Name: "paris", ID: 3, Properties: map[string]string{
		"log.cleaner.backoff.ms": "100", "log.roll.ms": "1", "log.cleaner.min.cleanable.ratio": "0.001", "log.cleaner.delete.retention.ms": "2000",
	}})
	config := kafkarig.ClustersYAML(tokyo, paris) + `
catalog: {cluster: paris}
topics: [{name: "%s-*", catalog: true, cluster: tokyo}]`
	w := startWeaver(t, config, f.prefix)
	admin, kept, gone, late := newAdmin(t, w), f.prefix+"-kept", f.prefix+"-gone", f.prefix+"-late"
	for _, name := range []string{gone, kept} {
		_, err := admin.CreateTopic(patiently(t), 1, 1, nil, name)
		must(t, err)
	}
	_, err := admin.DeleteTopic(patiently(t), gone)
	must(t, err)

	// The cleaner leaves the newest segment alone, so other entries must follow.
	eventually(t, func() error {
		output(t, w.Command("catalog", "put", late, "tokyo"))
		output(t, w.Command("catalog", "delete", late))
		var left error
		scanTopic(t, paris, "_weaver_catalog", func(r *kgo.Record) {
			if len(r.Key) > len(gone) && string(r.Key[:len(gone)]) == gone {
				left = fmt.Errorf("offset %d has not been compacted", r.Offset)
			}
		})
		return left
	})
	errorOf := func(at endpoint, name string) error {
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).RequestWith(patiently(t), newClient(t, at).SeedBrokers()[0])
		must(t, err)
		return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	w.Restart()
	if onKept, onGone := errorOf(w, kept), errorOf(w, gone); onKept != nil || !errors.Is(onGone, kerr.UnknownTopicOrPartition) {
		t.Fatalf("after compaction, the kept name gives %v and the deleted one %v", onKept, onGone)
	}

	must(t, paris.Kill())
	w.AwaitLog("cluster is down")
	produceValues(t, w, kept, "hello")
	if _, err := admin.CreateTopic(patiently(t), 1, 1, nil, late); !errors.Is(err, kerr.RequestTimedOut) {
		t.Fatalf("a create without the catalogue gave %v", err)
	}
	f.awaitOn("late", "")
	fresh := startWeaver(t, config, f.prefix)
	if err := errorOf(fresh, kept); !errors.Is(err, kerr.LeaderNotAvailable) {
		t.Fatalf("an instance that has not read the catalogue gave %v", err)
	}

	must(t, paris.Start(t.Context()))
	eventually(t, func() error { _, err := admin.CreateTopic(patiently(t), 1, 1, nil, late); return err })
	eventually(t, func() error { return errorOf(fresh, late) })
	if got := readValues(t, fresh, kept); !slices.Equal(got, []string{"hello"}) {
		t.Fatalf("%s holds %q", kept, got)
	}
}
