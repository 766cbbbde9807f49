//go:build interop

package interop

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

func measureLiveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// weaver runs in the test's process, so that its heap can be measured. So the test is not parallel.
func TestLongGroupIDsRetainBoundedMemory(t *testing.T) {
	const idCount, idBytes, batchSize, maxRetainedBytes = 8000, 30_000, 50, 16 << 20
	base := testport.Block(t)
	cfg, err := config.Parse("weaver.yaml", fmt.Appendf(nil, "listeners: [{address: %q, broker_ports: %d}]\nsnapshot: off\n%s", testport.Addr(base), base, kafkarig.ClustersYAML(tokyo)))
	must(t, err)
	w := testcluster.Start(t, cfg)
	conn := w.Dial(t, translate.NoNode)
	findCoordinators := func(ids ...string) error {
		resp := testcluster.Do[*kmsg.FindCoordinatorResponse](conn, 4, &kmsg.FindCoordinatorRequest{CoordinatorKeys: ids})
		for _, coordinator := range resp.Coordinators {
			if coordinator.ErrorCode != 0 {
				return fmt.Errorf("FindCoordinator failed with error code %d", coordinator.ErrorCode)
			}
		}
		return nil
	}

	heapBefore := measureLiveHeap()
	for first := 0; first < idCount; first += batchSize {
		ids := make([]string, batchSize)
		for i := range ids {
			ids[i] = fmt.Sprint(first+i, strings.Repeat("x", idBytes))
		}
		eventually(t, func() error { return findCoordinators(ids...) })
	}
	must(t, conn.Close())
	retainedBytes := measureLiveHeap() - heapBefore
	t.Logf("%d IDs of %d bytes retain %.1f MiB", idCount, idBytes, float64(retainedBytes)/(1<<20))
	if retainedBytes > maxRetainedBytes {
		t.Errorf("expected at most %d MiB", maxRetainedBytes>>20)
	}
}
