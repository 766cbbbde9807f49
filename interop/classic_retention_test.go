//go:build interop && slow

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

func TestIdlePartitionsOfLiveGroupsKeepTheirOffsets(t *testing.T) {
	forgetful := map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"}
	home := startCluster(t, kafkarig.Options{Name: "home", ID: 1, Properties: forgetful})
	away := startCluster(t, kafkarig.Options{Name: "away", ID: 2, Properties: forgetful})
	sites := map[*kafkarig.Cluster]string{home: "orders-v2", away: "payments-v2"}
	for c, topic := range sites {
		createTopic(t, c, topic, 1)
		produceValues(t, c, topic, "only")
	}
	w := startWeaver(t, `
topics:
  - {name: orders, cluster: home, topic: orders-v2}
  - {name: payments, cluster: away, topic: payments-v2}
%s`, kafkarig.ClustersYAML(home, away))

	// Each member commits the one record of each topic once, and then sits idle.
	join := func(at endpoint, group string, topics ...string) *kgo.Client {
		return newClient(t, at, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.DisableAutoCommit())
	}
	readAndCommit := func(at endpoint, group string, topics ...string) *kgo.Client {
		member := join(at, group, topics...)
		for read := 0; read < len(topics); {
			fetches := member.PollFetches(patiently(t))
			must(t, fetches.Err())
			read += fetches.NumRecords()
		}
		must(t, member.CommitUncommittedOffsets(patiently(t)))
		return member
	}

	readAndCommit(w, "born-here", "orders", "payments")

	for c, topic := range sites {
		readAndCommit(c, "moved", topic).Close()
	}
	join(w, "moved", "orders", "payments")

	var one kadm.Offsets
	one.AddOffset("orders", 0, 1, -1)
	one.AddOffset("payments", 0, 1, -1)
	must(t, newAdmin(t, w).CommitAllOffsets(patiently(t), "reset", one))
	join(w, "reset", "orders", "payments")

	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(w.Bootstrap()), kgo.TransactionalID("exact"), kgo.ConsumerGroup("exact"), kgo.ConsumeTopics("orders"))
	must(t, err)
	t.Cleanup(session.Close)
	must(t, session.PollFetches(patiently(t)).Err())
	must(t, session.Begin())
	_, err = session.End(patiently(t), kgo.TryCommit)
	must(t, err)

	// These commit last, so once they have expired all the others were due too.
	for c, topic := range sites {
		readAndCommit(c, "abandoned", topic).Close()
	}
	time.Sleep(time.Minute)
	for c, topic := range sites {
		admin := newAdmin(t, c)
		eventually(t, func() error {
			if committedOffset(t, admin, "abandoned", topic) != -1 {
				return fmt.Errorf("%s has not expired an abandoned group's offset", c.Name)
			}
			return nil
		})
	}

	admin := newAdmin(t, w)
	both := []string{"orders", "payments"}
	for group, topics := range map[string][]string{"born-here": both, "moved": both, "reset": both, "exact": {"orders"}} {
		for _, topic := range topics {
			if got := committedOffset(t, admin, group, topic); got != 1 {
				t.Errorf("group %s has offset %d for %s, want 1", group, got, topic)
			}
		}
	}
}
