package router_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func TestUnreadCatalogFailsGroupRequestsRetriably(t *testing.T) {
	t.Parallel()
	const config = `
catalog: {cluster: london, topic: hidden-catalog}
topics: [{name: "listed-*", cluster: tokyo, catalog: true}]
groups: [{name: "*", cluster: tokyo}]`
	london, tokyo := testcluster.New(t, "london"), testcluster.New(t, "tokyo")
	first := testcluster.Weave(t, config, london, tokyo)
	topicAdmin{t, first.Dial(t, translate.NoNode)}.create("none", topicToCreate("listed-one"))
	direct := kadm.NewClient(tokyo.Client(t))
	var offsets kadm.Offsets
	offsets.AddOffset("listed-one", 0, 7, -1)
	mustSucceed(t, direct.CommitAllOffsets(testcluster.Context(t), "idle", offsets))
	tokyo.Client(t, kgo.ConsumerGroup("classic"), kgo.ConsumeTopics("listed-one"))
	tokyo.Client(t, kgo.ConsumerGroup("kip848"), kgo.ConsumeTopics("listed-one"), kgo.ServerSideBalancer())
	testcluster.Eventually(t, "both groups are stable", func() bool {
		stable, _ := direct.ListGroups(t.Context(), "Stable")
		return len(stable) == 2
	})

	london.Stop()
	conn := testcluster.Weave(t, config, london, tokyo).Dial(t, translate.NoNode)
	fetchAll := func() *kmsg.OffsetFetchResponse {
		return testcluster.Do[*kmsg.OffsetFetchResponse](conn, 7, &kmsg.OffsetFetchRequest{Group: "idle"})
	}
	for api, code := range map[string]int16{
		"OffsetFetch":           fetchAll().ErrorCode,
		"DeleteGroups":          testcluster.Do[*kmsg.DeleteGroupsResponse](conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{"idle"}}).Groups[0].ErrorCode,
		"DescribeGroups":        testcluster.Do[*kmsg.DescribeGroupsResponse](conn, 5, &kmsg.DescribeGroupsRequest{Groups: []string{"classic"}}).Groups[0].ErrorCode,
		"ConsumerGroupDescribe": testcluster.Do[*kmsg.ConsumerGroupDescribeResponse](conn, 0, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"kip848"}}).Groups[0].ErrorCode,
	} {
		if code != kerr.CoordinatorLoadInProgress.Code {
			t.Errorf("%s returned %s, expected COORDINATOR_LOAD_IN_PROGRESS", api, coreErrorName(code))
		}
	}

	london.Resume()
	testcluster.Eventually(t, "OffsetFetch succeeds", func() bool { return fetchAll().ErrorCode == 0 })
	if topics := fetchAll().Topics; len(topics) != 1 || topics[0].Partitions[0].Offset != 7 {
		t.Errorf("got %+v, expected offset 7 of listed-one", topics)
	}
}

func TestOffsetDeleteReportsEachClustersResult(t *testing.T) {
	for name, test := range map[string]struct {
		code     int16 // 0 closes the connection
		expected *kerr.Error
	}{
		"error code":  {kerr.GroupAuthorizationFailed.Code, kerr.GroupAuthorizationFailed},
		"no response": {0, kerr.CoordinatorLoadInProgress},
	} {
		t.Run(name, func(t *testing.T) {
			r := newClassicRig(t)
			r.commit(noClassicMember, 1, classicErrors{"orders": nil, "payments": nil})
			r.tokyo.ControlKey(int16(kmsg.OffsetDelete), func(kmsg.Request) (kmsg.Response, error, bool) {
				r.tokyo.KeepControl()
				if test.code == 0 {
					return nil, kerr.NetworkException, true
				}
				return &kmsg.OffsetDeleteResponse{ErrorCode: test.code}, nil, true
			})
			req := &kmsg.OffsetDeleteRequest{Group: "app"}
			for _, topic := range []string{"orders", "payments"} {
				req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}})
			}
			resp := testcluster.Do[*kmsg.OffsetDeleteResponse](r.conn, 0, req)
			actual := classicErrors{}
			for _, topic := range resp.Topics {
				actual[topic.Topic] = kerr.TypedErrorForCode(topic.Partitions[0].ErrorCode)
			}
			r.expectCode("the request", resp.ErrorCode, nil)
			r.expectErrors(actual, classicErrors{"orders": nil, "payments": test.expected})
			r.expectStored(map[string]int64{"tokyo/backend-payments": 1})
			for topic, outcome := range map[string]string{"orders": "ok", "payments": test.expected.Message} {
				isAudited := slices.ContainsFunc(r.Logged("admin write"), func(line string) bool {
					return strings.Contains(line, "api:OffsetDelete") && strings.Contains(line, "topic:"+topic) && strings.Contains(line, "outcome:"+outcome)
				})
				if !isAudited {
					t.Errorf("no audit line has outcome %s for %s", outcome, topic)
				}
			}
		})
	}
}
