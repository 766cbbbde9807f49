package router_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func measureLiveHeapMiB() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

// It is not parallel, as it measures the process's heap.
func TestListingsWaitAsFrames(t *testing.T) {
	const slotCount, waiterCount, maxGrowthMiB = 16, 10, 30 // decoded, the waiters take over 60 MiB
	london := testcluster.New(t, "london", kfake.NumBrokers(1))
	w := testcluster.Weave(t, "", london)
	var blockedCount atomic.Int32
	london.ControlKey(int16(kmsg.DescribeGroups), func(kmsg.Request) (kmsg.Response, error, bool) {
		london.KeepControl()
		blockedCount.Add(1)
		return nil, nil, true
	})
	for range slotCount {
		w.Dial(t, translate.NoNode).Send(5, &kmsg.DescribeGroupsRequest{Groups: []string{"g"}})
	}
	testcluster.Eventually(t, "every slot is taken", func() bool { return blockedCount.Load() >= slotCount })

	req := &kmsg.DescribeGroupsRequest{Groups: make([]string, 400_000)}
	before := measureLiveHeapMiB()
	for range waiterCount {
		w.Dial(t, translate.NoNode).Send(5, req)
	}
	testcluster.Eventually(t, "weaver has read the requests", func() bool {
		return w.Router.Handled.Of(kmsg.DescribeGroups).Requests() == slotCount+waiterCount
	})
	// Large frames are decoded in turn, so this one's response follows the decoding of the others.
	testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, &kmsg.MetadataRequest{Topics: make([]kmsg.MetadataRequestTopic, 10_000)})
	if growth := measureLiveHeapMiB() - before; growth > maxGrowthMiB {
		t.Errorf("the heap grew by %d MiB, expected at most %d", growth, maxGrowthMiB)
	}
}
