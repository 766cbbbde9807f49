package testwall

import (
	"context"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
)

// SweepBesideDirectClients has a group of each kind, and an open transaction,
// use both a hidden and a shown topic directly on their cluster. It then sweeps
// the APIs that describe them, under IDs that start with prefix, which the view
// must admit unchanged. Each must be described, without the secrets.
func SweepBesideDirectClients(ctx context.Context, t testing.TB, direct func(...kgo.Opt) *kgo.Client, dial func() *testcluster.Conn, prefix, hidden, shown string, secrets []string) {
	t.Helper()
	transaction := prefix + "-open"
	producer := direct(kgo.TransactionalID(transaction))
	check(t, producer.BeginTransaction())
	check(t, producer.ProduceSync(ctx, &kgo.Record{Topic: hidden}, &kgo.Record{Topic: shown}).FirstErr())
	defer func() { check(t, producer.EndTransaction(ctx, kgo.TryAbort)) }()

	for describer, join := range map[kmsg.Key]func(string) []kgo.Opt{
		kmsg.DescribeGroups:        func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group)} },
		kmsg.ConsumerGroupDescribe: func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group), kgo.ServerSideBalancer()} },
		kmsg.ShareGroupDescribe:    func(group string) []kgo.Opt { return []kgo.Opt{kgo.ShareGroup(group)} },
	} {
		group := prefix + "-" + describer.Name()
		member := direct(append(join(group), kgo.ConsumeTopics(hidden, shown))...)
		go member.PollFetches(ctx)
		testcluster.Eventually(t, "the cluster describes "+group+" with the hidden topic", func() bool {
			req := describer.Request()
			check(t, Values{"Groups": group, "GroupIDs": group}.Fill(req))
			resp, err := member.Request(ctx, req)
			if err != nil {
				return false
			}
			mentions := 0
			for _, secret := range secrets {
				mentions += strings.Count(string(resp.AppendTo(nil)), secret)
			}
			return mentions >= 2 // in the subscription, and by name or ID in the assignment
		})

		described := map[int16]bool{}
		Sweep(t, dial, Aim{Group: group, Transaction: transaction, Secrets: secrets, OnlyReads: true, Each: func(req kmsg.Request, resp kmsg.Response) {
			described[req.Key()] = described[req.Key()] || strings.Contains(string(resp.AppendTo(nil)), shown)
		}})
		for _, key := range []kmsg.Key{describer, kmsg.DescribeTransactions} {
			if !described[key.Int16()] {
				t.Errorf("%s never mentioned the topic that is shown", key.Name())
			}
		}
		member.Close()
	}
}
