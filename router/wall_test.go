package router_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

// wallMap allows all that a map can, short of showing the hidden topics.
const wallMap = `
topics:
  - {name: "hidden-*", cluster: [london, tokyo], allow: []}
  - {name: renamed, cluster: london, topic: backend-renamed}
  - {name: "backend-*", cluster: london}
  - {name: "*", cluster: [london, tokyo], collisions: first}
operator: true
`

// overhear calls heard with each request that a cluster gets, but for Metadata,
// with which weaver finds out what an ID stands for.
func overhear(c *testcluster.Cluster, heard func(req kmsg.Request, encoded []byte)) (stop func()) {
	var mu sync.Mutex
	c.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		if metadata, ok := req.(*kmsg.MetadataRequest); heard != nil && (!ok || metadata.Version < 4 || metadata.AllowAutoTopicCreation) {
			heard(req, req.AppendTo(nil))
		}
		return nil, nil, false
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		heard = nil
	}
}

func TestNoAPIReachesAHiddenTopic(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, cluster, topic string
		named                bool // it can be tried by name: the name stands for no other topic
	}{
		{"hidden, on the groups' home", "london", "hidden-ledger", true},
		{"hidden, on another cluster", "tokyo", "hidden-ledger", true},
		{"behind a topic of the same name", "tokyo", "twin", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			london := testcluster.New(t, "london", kfake.SeedTopics(1, "shown", "twin", "backend-renamed", "hidden-ledger"), kfake.AllowAutoTopicCreation())
			tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "elsewhere", "twin", "hidden-ledger"), kfake.AllowAutoTopicCreation())
			holder := map[string]*testcluster.Cluster{"london": london, "tokyo": tokyo}[tt.cluster]
			w := testcluster.Weave(t, wallMap, london, tokyo)
			ctx, direct := testcluster.Context(t), holder.Client(t)

			backendID := holder.TopicInfo(tt.topic).TopicID
			id := w.IDs(holder).TopicToVirtual(backendID)
			secrets := append(testwall.Plant(ctx, t, direct, tt.topic, "group"), "hidden-ledger", "backend-renamed", string(id[:]), string(backendID[:]))
			before := testwall.State(ctx, t, direct, tt.topic, "group")
			stop := overhear(holder, func(req kmsg.Request, encoded []byte) {
				if bytes.Contains(encoded, []byte(tt.topic)) || bytes.Contains(encoded, backendID[:]) {
					t.Errorf("%s v%d took the topic to its cluster: %+v", kmsg.NameForKey(req.Key()), req.GetVersion(), req)
				}
			})

			aims := []testwall.Aim{{}, {TopicID: id}, {TopicID: backendID}, {Topic: "shown", TopicID: id}}
			if tt.named {
				aims = append(aims, testwall.Aim{Topic: tt.topic}, testwall.Aim{Topic: "backend-renamed"})
			}
			for i, aim := range aims {
				for _, node := range []translate.NodeID{w.Leader(holder, tt.topic, 0), translate.NoNode} {
					aim.Group, aim.Transaction, aim.OwnGroups, aim.Secrets = "group", "transaction", fmt.Sprint("own-", i, node), secrets
					testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, node) }, aim)
				}
			}

			stop()
			if after := testwall.State(testcluster.Context(t), t, direct, tt.topic, "group"); after != before {
				t.Errorf("the topic was\n%s\nand is now\n%s", before, after)
			}
		})
	}
}

func TestDescriptionsOfDirectClientsLeaveOutHiddenTopics(t *testing.T) {
	t.Parallel()
	london, tokyo := testcluster.New(t, "london", kfake.SeedTopics(1, "shown", "hidden-ledger")), testcluster.New(t, "tokyo")
	w := testcluster.Weave(t, wallMap, london, tokyo)
	backendID := london.TopicInfo("hidden-ledger").TopicID
	id := w.IDs(london).TopicToVirtual(backendID)
	testwall.SweepBesideDirectClients(testcluster.Context(t), t,
		func(opts ...kgo.Opt) *kgo.Client { return london.Client(t, opts...) }, func() *testcluster.Conn { return w.Dial(t, 1) },
		"direct", "hidden-ledger", "shown", []string{"hidden-ledger", string(id[:]), string(backendID[:])})
}

// A sweep proves nothing if its requests would fail anyway.
func TestASweepReachesATopicThatIsShown(t *testing.T) {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "backend-renamed"))
	w := testcluster.Weave(t, "topics: [{name: renamed, cluster: london, topic: backend-renamed}]\noperator: true", london)
	london.ControlKey(kmsg.DeleteTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		london.KeepControl() // later requests need the topic
		return req.ResponseKind(), nil, true
	})
	testwall.Plant(testcluster.Context(t), t, london.Client(t), "backend-renamed", "group")
	backendID := london.TopicInfo("backend-renamed").TopicID
	id := w.IDs(london).TopicToVirtual(backendID)

	var named, granted []string
	each := func(req kmsg.Request, resp kmsg.Response) {
		api, sent := kmsg.NameForKey(req.Key()), req.AppendTo(nil)
		if bytes.Contains(sent, []byte("renamed")) || bytes.Contains(sent, id[:]) {
			named = append(named, api)
		}
		if testwall.Grants(resp, "renamed") || testwall.Grants(resp, string(id[:])) {
			granted = append(granted, api)
		}
	}
	var reached []string
	stop := overhear(london, func(req kmsg.Request, encoded []byte) {
		if bytes.Contains(encoded, []byte("backend-renamed")) || bytes.Contains(encoded, backendID[:]) {
			reached = append(reached, kmsg.NameForKey(req.Key()))
		}
	})
	for i, aim := range []testwall.Aim{{Topic: "renamed"}, {TopicID: id}} {
		aim.Group, aim.Transaction, aim.OwnGroups, aim.Each = "group", "transaction", fmt.Sprint("own-", i), each
		testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, 1) }, aim)
	}
	stop()

	// These are not sent on: weaver sees that the topic exists, or the test answers for the cluster.
	reached = append(reached, "CreateTopics", "DeleteTopics")
	for _, api := range slices.Compact(slices.Sorted(slices.Values(named))) {
		if !slices.Contains(reached, api) && !slices.Contains(granted, api) {
			t.Errorf("%s never reached the topic", api)
		}
	}
	for _, api := range []string{"Produce", "Fetch", "Metadata", "OffsetCommit", "DeleteRecords", "CreatePartitions", "IncrementalAlterConfigs", "ElectLeaders", "DescribeACLs"} {
		if !slices.Contains(granted, api) {
			t.Errorf("%s never succeeded", api)
		}
	}
}
