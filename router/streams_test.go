package router_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const streamsMap = `
catalog: {cluster: london}
topics:
  - {name: "hidden-*", cluster: [london, tokyo], allow: []}
  - {name: "near-*", cluster: tokyo, topic: "backend-near-*"}
  - {name: "far-*", cluster: london}
  - {name: "fixed-*", cluster: tokyo, allow: [read, write]}
  - {name: "ro-*", cluster: tokyo, allow: [read]}
  - {name: "every-*", cluster: [tokyo, london], create: every}
  - {name: "listed-*", cluster: tokyo, catalog: true}
  - name: "*"
    cluster: [london, tokyo]
    create_by_config: [{when: {cleanup.policy: compact}, cluster: tokyo}]
groups: [{name: app, cluster: tokyo, group: backend-app}]
`

type (
	streamsSubtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	streamsDescribed   = kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology
	streamsNode        = kmsg.TopologyDescriptionNode
)

// streamsRig scripts tokyo's coordinator, as kfake has no streams groups.
type streamsRig struct {
	*testcluster.Weaver
	conn *testcluster.Conn
	sent chan kmsg.Request
}

func newStreamsRig(t *testing.T, answers ...kmsg.Response) streamsRig {
	t.Helper()
	t.Parallel()
	london := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "far-in", "twin"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "backend-near-in", "fixed-log", "ro-in", "hidden-keys", "twin"))
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(testcluster.Context(t), tokyo.Client(t))
	if err != nil {
		t.Fatal(err)
	}
	r := streamsRig{sent: make(chan kmsg.Request, 100)}
	script := func(answer kmsg.Response, record bool) {
		tokyo.ControlKey(answer.Key(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			tokyo.KeepControl()
			if record {
				r.sent <- req
			}
			resp := translate.Copy(answer)
			resp.SetVersion(req.GetVersion())
			return resp, nil, true
		})
	}
	for _, answer := range answers {
		versions.ApiKeys = append(versions.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: answer.Key(), MaxVersion: answer.MaxVersion()})
		script(answer, true)
	}
	versions.ErrorCode = 0
	script(versions, false)
	r.Weaver = testcluster.Weave(t, streamsMap, london, tokyo)
	r.conn = r.Dial(t, translate.NoNode)
	return r
}

func (r streamsRig) join(sub streamsSubtopology) *kmsg.StreamsGroupHeartbeatResponse {
	req := &kmsg.StreamsGroupHeartbeatRequest{Group: "app", Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []streamsSubtopology{sub}}}
	return testcluster.Do[*kmsg.StreamsGroupHeartbeatResponse](r.conn, 1, req)
}

func streamsThrottling(replicas string) []kmsg.TopicInfoConfig {
	return []kmsg.TopicInfoConfig{{Key: "leader.replication.throttled.replicas", Value: replicas}}
}

func streamsEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is\n%+v, want\n%+v", what, got, want)
	}
}

func TestATopologyGetsItsHomesNames(t *testing.T) {
	r := newStreamsRig(t, kmsg.NewPtrStreamsGroupHeartbeatResponse())
	compact := []kmsg.TopicInfoConfig{{Key: "cleanup.policy", Value: "compact"}}
	topology := func(prefix, replicas string) streamsSubtopology {
		return streamsSubtopology{
			SourceTopics:            []string{"ro-in", prefix + "near-in", prefix + "near-later", "later"},
			RepartitionSinkTopics:   []string{prefix + "near-shuffle"},
			RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: prefix + "near-shuffle"}},
			StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "fixed-log", Configs: streamsThrottling(replicas)}, {Topic: "placed-by-config", Configs: compact}},
		}
	}
	if resp := r.join(topology("", "0:102")); resp.ErrorCode != 0 {
		t.Fatalf("the join failed with %s", coreErrorName(resp.ErrorCode))
	}
	sent := (<-r.sent).(*kmsg.StreamsGroupHeartbeatRequest)
	streamsEqual(t, "the group", sent.Group, "backend-app")
	streamsEqual(t, "the topology", sent.Topology.Subtopologies, []streamsSubtopology{topology("backend-", "0:1")})
	streamsEqual(t, "the number of audit lines", len(r.Logged("admin write")), 2)
}

func TestATopologyThatBreaksTheMapIsNotForwarded(t *testing.T) {
	const invalid, denied = "STREAMS_INVALID_TOPOLOGY", "TOPIC_AUTHORIZATION_FAILED"
	source := func(topic string) streamsSubtopology { return streamsSubtopology{SourceTopics: []string{topic}} }
	changelog := func(topic string) streamsSubtopology {
		return streamsSubtopology{StateChangelogTopics: []kmsg.TopicInfo{{Topic: topic}}}
	}
	tests := []struct {
		name         string
		sub          streamsSubtopology
		code, logged string
	}{
		{"a source elsewhere", source("far-in"), invalid, `add {name: "app", cluster: london, group: "backend-app"} first under groups`},
		{"a source that can only come to be elsewhere", source("far-later"), invalid, `"far-later" does not exist`},
		{"a hidden source", source("hidden-keys"), denied, "hides it"},
		{"a source by its backend name", source("backend-near-in"), invalid, `"backend-near-in" does not exist`},
		{"a collision", source("twin"), "INVALID_TOPIC_EXCEPTION", "exists on several"},
		{"a pattern", streamsSubtopology{SourceTopicRegex: []string{".*"}}, invalid, "source topics are a pattern"},
		{"a read-only sink", streamsSubtopology{RepartitionSinkTopics: []string{"ro-in"}}, denied, "does not allow write"},
		{"a hidden changelog", changelog("hidden-new"), denied, "hides it"},
		{"a changelog that may not be created", changelog("fixed-new"), invalid, "does not allow creating"},
		{"one that belongs elsewhere", changelog("app-new"), invalid, `puts it on london; add {name: "app-*", cluster: tokyo} first under topics`},
		{"one that names a broker elsewhere", streamsSubtopology{StateChangelogTopics: []kmsg.TopicInfo{{Topic: "near-log", Configs: streamsThrottling("0:1")}}}, invalid, "broker 1 is not on"},
		{"one that needs copies", changelog("every-new"), invalid, "a copy on every cluster"},
		{"one that needs a catalogue entry", changelog("listed-new"), invalid, "needs a catalogue entry"},
	}
	r := newStreamsRig(t, kmsg.NewPtrStreamsGroupHeartbeatResponse())
	for _, test := range tests {
		var got string
		testcluster.Eventually(t, "the catalogue is loaded", func() bool {
			got = coreErrorName(r.join(test.sub).ErrorCode)
			return !strings.HasPrefix(got, "COORDINATOR_")
		})
		if got != test.code || len(r.Logged(test.logged)) == 0 || len(r.sent) > 0 {
			t.Errorf("%s: got %s with %d requests forwarded, want %s and a log line with %q", test.name, got, len(r.sent), test.code, test.logged)
		}
	}
}

func streamsGroupOnTokyo() *kmsg.StreamsGroupDescribeResponse {
	return &kmsg.StreamsGroupDescribeResponse{Groups: []kmsg.StreamsGroupDescribeResponseGroup{{
		Group: "backend-app", ErrorMessage: new("about backend-app"),
		Topology: &kmsg.StreamsGroupDescribeResponseGroupTopology{Subtopologies: []streamsDescribed{{
			SourceTopics:            []string{"backend-near-in", "backend-near-later", "hidden-keys", "twin"},
			RepartitionSinkTopics:   []string{"backend-near-shuffle"},
			RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "backend-near-shuffle"}},
			StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "hidden-log"}, {Topic: "backend-near-log", Configs: streamsThrottling("0:1")}},
		}}},
		TopologyDescription: &kmsg.StreamsGroupDescribeResponseGroupTopologyDescription{
			Subtopologies: []kmsg.TopologyDescriptionSubtopology{{Nodes: []streamsNode{{SinkTopic: new("hidden-keys")}, {SinkTopic: new("backend-near-in")}}}},
			GlobalStores:  []kmsg.TopologyDescriptionGlobalStore{{Source: streamsNode{SourceTopics: []string{"hidden-keys", "backend-near-in"}}}},
		},
	}}}
}

func TestAStreamsHeartbeatsAnswerStaysWithinTheView(t *testing.T) {
	type (
		active  = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition
		standby = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition
		served  = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
		status  = kmsg.StreamsGroupHeartbeatResponseStatus
	)
	r := newStreamsRig(t, streamsGroupOnTokyo(), &kmsg.StreamsGroupHeartbeatResponse{
		ErrorMessage: new("about backend-app"),
		Status: []status{
			{StatusCode: 1, StatusDetail: "Source topics backend-near-later, hidden-keys are missing."},
			{StatusCode: 2, StatusDetail: "They differ: [{backend-near-in=1, backend-near-shuffle=2}]"},
			{StatusCode: 5, StatusDetail: "Assignment delayed."},
			{StatusCode: 99, StatusDetail: "Something new about hidden-keys."},
		},
		PartitionsByUserEndpoint: []served{{
			ActivePartitions:  []active{{Topic: "hidden-keys"}, {Topic: "backend-near-in"}},
			StandbyPartitions: []standby{{Topic: "backend-near-shuffle"}},
		}},
	})
	resp := testcluster.Do[*kmsg.StreamsGroupHeartbeatResponse](r.conn, 1, &kmsg.StreamsGroupHeartbeatRequest{Group: "app", MemberEpoch: 3})
	streamsEqual(t, "the status", resp.Status, []status{
		{StatusCode: 1, StatusDetail: "Source topics are missing: near-later"},
		{StatusCode: 2, StatusDetail: "Topics have the wrong number of partitions: near-in, near-shuffle"},
		{StatusCode: 5, StatusDetail: "Assignment delayed."},
		{StatusCode: 99},
	})
	streamsEqual(t, "what is served", resp.PartitionsByUserEndpoint, []served{{ActivePartitions: []active{{Topic: "near-in"}}, StandbyPartitions: []standby{{Topic: "near-shuffle"}}}})
	if resp.ActiveTasks != nil {
		t.Error("an unchanged assignment became an empty one")
	}
}

func TestAStreamsGroupIsDescribedWithinTheView(t *testing.T) {
	r := newStreamsRig(t, streamsGroupOnTokyo())
	groups := testcluster.Do[*kmsg.StreamsGroupDescribeResponse](r.conn, 1, &kmsg.StreamsGroupDescribeRequest{Groups: []string{"app"}}).Groups
	streamsEqual(t, "the group", groups[0].Group, "app")
	streamsEqual(t, "the topology", groups[0].Topology.Subtopologies, []streamsDescribed{{
		SourceTopics:            []string{"near-in", "near-later"},
		RepartitionSinkTopics:   []string{"near-shuffle"},
		RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "near-shuffle"}},
		StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "near-log", Configs: streamsThrottling("0:102")}},
	}})
	streamsEqual(t, "the nodes", groups[0].TopologyDescription.Subtopologies[0].Nodes, []streamsNode{{}, {SinkTopic: new("near-in")}})
	streamsEqual(t, "the global source", groups[0].TopologyDescription.GlobalStores[0].Source.SourceTopics, []string{"near-in"})
}

func TestATopologyDescriptionKeepsOnlyTheHomesTopics(t *testing.T) {
	r := newStreamsRig(t, kmsg.NewPtrStreamsGroupTopologyDescriptionUpdateResponse())
	req := &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: "app"}
	req.TopologyDescription.Subtopologies = []kmsg.TopologyDescriptionSubtopology{{Nodes: []streamsNode{
		{SourceTopics: []string{"near-in", "hidden-keys"}}, {SinkTopic: new("far-in")}, {SinkTopic: new("near-out")},
	}}}
	testcluster.Do[kmsg.Response](r.conn, 0, req)
	sent := (<-r.sent).(*kmsg.StreamsGroupTopologyDescriptionUpdateRequest)
	streamsEqual(t, "the group", sent.Group, "backend-app")
	streamsEqual(t, "the nodes", sent.TopologyDescription.Subtopologies[0].Nodes,
		[]streamsNode{{SourceTopics: []string{"backend-near-in"}}, {}, {SinkTopic: new("backend-near-out")}})
}
