package server_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

func TestStrayCopyHasAMetric(t *testing.T) {
	w, ctx := watch(t, withHTTP), testcluster.Context(t)
	client := w.Client(t)
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if _, err := kadm.NewClient(w.tokyo.Client(t)).CreateTopic(ctx, 1, 1, nil, "orders"); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, "the copy is counted", func() bool {
		_, err := kadm.NewClient(client).ListTopics(ctx)
		return err == nil && w.metric("topic_stray_copies") == 1
	})
	w.wantMetrics(map[string]float64{`topic_stray_copy{cluster="tokyo",topic="orders",view="default"}`: 1})
}
