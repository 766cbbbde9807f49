//go:build interop && slow

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

func TestListingLoopsOnRealKafkaStayWithinTheMemoryBound(t *testing.T) {
	paris := startCluster(t, kafkarig.Options{Name: "paris", ID: 3, Properties: map[string]string{"log.index.size.max.bytes": "4096"}})
	admin := newAdmin(t, paris)
	for names := range slices.Chunk(getListedTopicNames(), 500) {
		created, err := admin.CreateTopics(patiently(t), 1, 1, nil, names...)
		must(t, err)
		must(t, created.Error())
		awaitTopic(t, paris, names[len(names)-1])
	}
	clusters := kafkarig.ClustersYAML(tokyo, paris)
	t.Run("one client ID", func(t *testing.T) {
		runListingLoops(t, clusters, 10, func(int) string { return "lister" })
	})
	t.Run("a client ID each", func(t *testing.T) {
		runListingLoops(t, clusters, 3, func(client int) string { return fmt.Sprint("lister-", client) })
	})
}
