//go:build interop

package interop

import (
	"fmt"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

func TestNoAPIReachesAHiddenTopic(t *testing.T) {
	for _, home := range []string{"tokyo", "london"} {
		t.Run("with groups on "+home, func(t *testing.T) {
			prefix := unique("wall")
			hidden, shown, group := prefix+"-hidden", prefix+"-shown", prefix+"-group"
			createTopic(t, tokyo, hidden, 1)
			createTopic(t, tokyo, shown, 1)
			w := startWeaver(t, `
topics:
  - {name: %s, cluster: tokyo, allow: []}
  - {name: "%s-*", cluster: [tokyo, london]}
groups: [{name: "*", cluster: %[3]s}]
transactions: [{name: "*", cluster: %[3]s}]
operator: true`, hidden, prefix, home)

			direct := newClient(t, tokyo)
			topics, err := kadm.NewClient(direct).ListTopics(patiently(t), hidden)
			must(t, err)
			backendID := translate.TopicID(topics[hidden].ID)
			id := translate.For(2).TopicToVirtual(backendID)
			secrets := append(testwall.Plant(patiently(t), t, direct, hidden, group), hidden, string(id[:]), string(backendID[:]))
			before := testwall.State(patiently(t), t, direct, hidden, group)

			dialLeader := func() *testcluster.Conn {
				conn, err := net.Dial("tcp", net.JoinHostPort(w.Host, fmt.Sprint(w.Port+200)))
				must(t, err)
				return testcluster.NewConn(t, conn)
			}
			for i, aim := range []testwall.Aim{{}, {Topic: hidden}, {TopicID: id}, {TopicID: backendID}, {Topic: shown, TopicID: id}} {
				aim.Group, aim.Transaction, aim.OwnGroups = group, prefix, fmt.Sprint(prefix, "-", i)
				aim.Secrets = append(clusterSecrets(london, tokyo), secrets...)
				testwall.Sweep(t, dialLeader, aim)
			}
			if after := testwall.State(patiently(t), t, direct, hidden, group); after != before {
				t.Errorf("the topic was\n%s\nand is now\n%s", before, after)
			}
			if home == "tokyo" { // where a direct client's transaction is
				directly := func(opts ...kgo.Opt) *kgo.Client { return newClient(t, tokyo, opts...) }
				testwall.SweepBesideDirectClients(patiently(t), t, directly, dialLeader, prefix, hidden, shown, secrets)
			}
		})
	}
}
