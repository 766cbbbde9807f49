package router_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testwall"
	"github.com/topic-weaver/weaver/translate"
)

// Writes are known by their names, so that a new API cannot be forgotten.
var adminWriteName = regexp.MustCompile(`Create|Delete|Alter|Elect`)

func TestEveryAdminWriteIsAuditedWhetherAllowedOrRefused(t *testing.T) {
	t.Parallel()
	for name, yaml := range map[string]string{
		"allowed":   "topics: [{name: orders, cluster: london}]\noperator: true",
		"read-only": "topics: [{name: orders, cluster: london, allow: [read]}]",
		"unmapped":  "views: {closed: {users: [anonymous], topics: [{name: other, cluster: london}]}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testcluster.Weave(t, yaml, testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")))
			var writes []string
			each := func(req kmsg.Request, _ kmsg.Response) {
				api, logged := kmsg.NameForKey(req.Key()), w.Logs.TakeAll()
				if !adminWriteName.MatchString(api) {
					return
				}
				writes = append(writes, api)
				for _, line := range logged {
					if fields := line.ContextMap(); line.LoggerName == "audit" && fields["api"] == api && fields["user"] == "anonymous" && fields["outcome"] != nil {
						return
					}
				}
				t.Errorf("%s v%d left no audit line: %+v", api, req.GetVersion(), req)
			}
			testwall.Sweep(t, func() *testcluster.Conn { return w.Dial(t, 1) }, testwall.Aim{Topic: "orders", Group: "group", Transaction: "transaction", OwnGroups: "own", Each: each})
			for _, api := range []string{"CreateTopics", "DeleteGroups", "OffsetDelete", "IncrementalAlterConfigs", "CreateACLs"} {
				if !slices.Contains(writes, api) {
					t.Errorf("%s was not tried", api)
				}
			}
		})
	}
}

func TestOffsetResetsAreAuditedAndCheckpointsAreNot(t *testing.T) {
	p := newPolicies(t)
	id := p.create("none", topicToCreate("tokyo.one"))[0].TopicID
	for _, version := range []int16{2, 9, 10} {
		conn := p.Dial(t, translate.NoNode)
		for _, step := range []struct {
			group  string
			offset int64
			lines  int
		}{{"a", 5, 1}, {"a", 6, 0}, {"a", 6, 0}, {"a", 2, 1}, {"b", 7, 1}} {
			p.Logs.TakeAll()
			req := kmsg.NewPtrOffsetCommitRequest()
			req.Group, req.Generation = step.group, -1
			req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "tokyo.one", TopicID: id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: step.offset}}}}
			testcluster.Do[*kmsg.OffsetCommitResponse](conn, version, req)
			if got := p.Logged("admin write"); len(got) != step.lines {
				t.Errorf("v%d, %+v: logged %q", version, step, got)
			} else if step.lines > 0 {
				p.wantAudit("api:OffsetCommit", " name:"+step.group, "topic:tokyo.one", "outcome:ok")
			}
		}
	}
}
