package router_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

const adminMap = `
topics:
  - {name: "hidden-*", cluster: [london, tokyo], allow: []}
  - {name: orders, cluster: london, topic: backend-orders}
  - {name: payments, cluster: tokyo, topic: backend-payments}
  - {name: audit, cluster: london, topic: backend-audit, allow: [read]}
  - {name: "both.*", cluster: [london, tokyo], topic: "backend-both-*", create: every}
  - {name: "free-*", cluster: [london, tokyo], collisions: first}
groups:
  - {name: "app-*", cluster: tokyo, group: "backend-app-*"}
transactions:
  - {name: "app-*", cluster: tokyo, transaction: "backend-app-*"}
`

// admin is weaver in front of two clusters, with a connection to its bootstrap address.
type admin struct {
	*testcluster.Weaver
	london, tokyo *testcluster.Cluster
	conn          *testcluster.Conn
}

func newAdmin(t *testing.T, operator bool) admin {
	t.Parallel()
	a := admin{
		london: testcluster.New(t, "london", kfake.SeedTopics(2, "backend-orders", "backend-audit", "backend-both-logs", "backend-both-old", "free-twin", "hidden-ledger")),
		tokyo:  testcluster.New(t, "tokyo", kfake.SeedTopics(2, "backend-payments", "backend-both-logs", "free-twin", "hidden-ledger")),
	}
	a.Weaver = testcluster.Weave(t, fmt.Sprint(adminMap, "operator: ", operator), a.london, a.tokyo)
	a.conn = a.Dial(t, translate.NoNode)
	return a
}

// answering makes a cluster answer one API with answer, and returns the requests so far.
func answering[Request kmsg.Request](c *testcluster.Cluster, key kmsg.Key, answer func(Request) kmsg.Response) (requests func() []Request) {
	var mu sync.Mutex
	var heard []Request
	c.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		if heard = append(heard, req.(Request)); answer == nil {
			return nil, nil, false
		}
		resp := answer(req.(Request))
		resp.SetVersion(req.GetVersion())
		return resp, nil, true
	})
	return func() []Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(heard)
	}
}

const (
	ofTopic   = kmsg.ConfigResourceTypeTopic
	ofBroker  = kmsg.ConfigResourceTypeBroker
	ofGroup   = kmsg.ConfigResourceTypeGroupConfig
	ofMetrics = kmsg.ConfigResourceTypeClientMetrics

	throttledReplicas = "leader.replication.throttled.replicas"
	deadLetters       = "errors.deadletterqueue.topic.name"
)

type configSetting = kmsg.IncrementalAlterConfigsRequestResource

func setConfig(kind kmsg.ConfigResourceType, name, key, value string) configSetting {
	return configSetting{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}}}
}

// alter returns each resource's name and error.
func (a admin) alter(settings ...configSetting) (outcomes []string) {
	for _, r := range testcluster.Do[*kmsg.IncrementalAlterConfigsResponse](a.conn, 1, &kmsg.IncrementalAlterConfigsRequest{Resources: settings}).Resources {
		outcomes = append(outcomes, r.ResourceName+" "+resultName(r.ErrorCode))
	}
	return outcomes
}

func describing(kind kmsg.ConfigResourceType, names ...string) *kmsg.DescribeConfigsRequest {
	req := &kmsg.DescribeConfigsRequest{IncludeSynonyms: true}
	for _, name := range names {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	return req
}

func (a admin) describe(kind kmsg.ConfigResourceType, names ...string) []kmsg.DescribeConfigsResponseResource {
	return testcluster.Do[*kmsg.DescribeConfigsResponse](a.conn, 4, describing(kind, names...)).Resources
}

// configValues has the synonyms too, as key/synonym.
func configValues(r kmsg.DescribeConfigsResponseResource) map[string]string {
	values := map[string]string{}
	note := func(key string, value *string) {
		if values[key] = "null"; value != nil {
			values[key] = *value
		}
	}
	for _, c := range r.Configs {
		note(c.Name, c.Value)
		for _, synonym := range c.ConfigSynonyms {
			note(c.Name+"/"+synonym.Name, synonym.Value)
		}
	}
	return values
}

func directConfig(t *testing.T, c *testcluster.Cluster, kind kmsg.ConfigResourceType, name, key string) string {
	t.Helper()
	resp, err := describing(kind, name).RequestWith(testcluster.Context(t), c.Client(t))
	if err != nil {
		t.Fatal(err)
	}
	return configValues(resp.Resources[0])[key]
}

// describedAs answers every resource with the given settings, each its own synonym.
func describedAs(settings func() map[string]string) func(*kmsg.DescribeConfigsRequest) kmsg.Response {
	return func(req *kmsg.DescribeConfigsRequest) kmsg.Response {
		resp := &kmsg.DescribeConfigsResponse{}
		for _, asked := range req.Resources {
			r := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
			for key, value := range settings() {
				r.Configs = append(r.Configs, kmsg.DescribeConfigsResponseResourceConfig{
					Name: key, Value: &value, Source: kmsg.ConfigSourceDynamicBrokerConfig,
					ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: key, Value: &value}},
				})
			}
			resp.Resources = append(resp.Resources, r)
		}
		return resp
	}
}

func acceptConfigs(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	resp := &kmsg.IncrementalAlterConfigsResponse{}
	for _, r := range req.Resources {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName})
	}
	return resp
}

func wantSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestEachConfigResourceHasItsOwnResult(t *testing.T) {
	a := newAdmin(t, false)
	set := func(name string) configSetting { return setConfig(ofTopic, name, "retention.ms", "1000") }
	wantSame(t, "results",
		a.alter(set("orders"), set("audit"), set("nowhere"), set("free-none"), set("payments"), setConfig(ofBroker, "1", "log.retention.ms", "1"), setConfig(ofMetrics, "m", "interval.ms", "1000"), setConfig(99, "x", "k", "v")),
		"[orders ok audit POLICY_VIOLATION nowhere TOPIC_AUTHORIZATION_FAILED free-none UNKNOWN_TOPIC_OR_PARTITION payments ok 1 CLUSTER_AUTHORIZATION_FAILED m CLUSTER_AUTHORIZATION_FAILED x INVALID_REQUEST]")
	wantSame(t, "on tokyo", directConfig(t, a.tokyo, ofTopic, "backend-payments", "retention.ms"), 1000)
	wantSame(t, "audit lines", len(a.Logged("admin write")), 8)

	a.tokyo.Stop()
	wantSame(t, "in an outage", a.alter(set("payments"), set("orders")), "[payments REQUEST_TIMED_OUT orders ok]")
	var described []string
	for _, r := range a.describe(ofTopic, "payments", "orders", "orders") {
		described = append(described, r.ResourceName, resultName(r.ErrorCode), configValues(r)["retention.ms"])
	}
	wantSame(t, "described in an outage", described, "[payments REQUEST_TIMED_OUT  orders ok 1000 orders ok 1000]")
}

func TestAlterConfigsReplacesInEveryVersion(t *testing.T) {
	a := newAdmin(t, false)
	for version := range int16(3) {
		value := strconv.Itoa(1000 + int(version))
		for _, validateOnly := range []bool{true, false} {
			resp := testcluster.Do[*kmsg.AlterConfigsResponse](a.conn, version, &kmsg.AlterConfigsRequest{ValidateOnly: validateOnly, Resources: []kmsg.AlterConfigsRequestResource{
				{ResourceType: ofTopic, ResourceName: "payments", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: &value}}},
			}})
			wantSame(t, "result", []any{resp.Resources[0].ResourceName, resp.Resources[0].ErrorCode}, "[payments 0]")
			wantSame(t, "written", directConfig(t, a.tokyo, ofTopic, "backend-payments", "retention.ms") == value, !validateOnly)
		}
	}
}

func TestConfigsReachEveryCopyAndTheShownOneLast(t *testing.T) {
	a := newAdmin(t, false)
	wantSame(t, "results", a.alter(setConfig(ofTopic, "both.logs", "retention.ms", "1"), setConfig(ofTopic, "both.old", "retention.ms", "1")), "[both.logs ok both.old ok]")
	wantSame(t, "the copy", directConfig(t, a.tokyo, ofTopic, "backend-both-logs", "retention.ms"), 1)

	a.tokyo.Stop()
	wantSame(t, "with the copy down", a.alter(setConfig(ofTopic, "both.logs", "retention.ms", "2")), "[both.logs REQUEST_TIMED_OUT]")
	wantSame(t, "what clients read", configValues(a.describe(ofTopic, "both.logs")[0])["retention.ms"], 1)

	a.tokyo.Resume()
	testcluster.Eventually(t, "a retry completes it", func() bool { return a.alter(setConfig(ofTopic, "both.logs", "retention.ms", "2"))[0] == "both.logs ok" })
	for _, c := range []*testcluster.Cluster{a.london, a.tokyo} {
		wantSame(t, c.Name, directConfig(t, c, ofTopic, "backend-both-logs", "retention.ms"), 2)
	}
}

func TestAChangeThatOneClusterRefusesIsMadeOnNone(t *testing.T) {
	a := newAdmin(t, false)
	answering(a.london, kmsg.IncrementalAlterConfigs, func(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
		resp := acceptConfigs(req).(*kmsg.IncrementalAlterConfigsResponse)
		for i := range resp.Resources {
			resp.Resources[i].ErrorCode = kerr.InvalidConfig.Code
		}
		return resp
	})
	const reset = "share.auto.offset.reset"
	wantSame(t, "results", a.alter(setConfig(ofTopic, "both.logs", "retention.ms", "1"), setConfig(ofGroup, "app-1", reset, "earliest")), "[both.logs INVALID_CONFIG app-1 INVALID_CONFIG]")
	wantSame(t, "the topic's copy changed", directConfig(t, a.tokyo, ofTopic, "backend-both-logs", "retention.ms") == "1", false)
	wantSame(t, "the group's copy changed", directConfig(t, a.tokyo, ofGroup, "backend-app-1", reset) == "earliest", false)
}

func TestASuccessWithAnEmptyMessageHidesNoRefusal(t *testing.T) {
	a := newAdmin(t, false)
	for c, code := range map[*testcluster.Cluster]int16{a.london: 0, a.tokyo: kerr.InvalidConfig.Code} {
		answering(c, kmsg.IncrementalAlterConfigs, func(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
			resp := acceptConfigs(req).(*kmsg.IncrementalAlterConfigsResponse)
			resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage = code, new("")
			return resp
		})
	}
	wantSame(t, "results", a.alter(setConfig(ofTopic, "both.logs", "retention.ms", "1")), "[both.logs INVALID_CONFIG]")
}

func TestThrottledReplicasGoByVirtualID(t *testing.T) {
	a := newAdmin(t, false)
	london, tokyo := answering(a.london, kmsg.IncrementalAlterConfigs, acceptConfigs), answering(a.tokyo, kmsg.IncrementalAlterConfigs, acceptConfigs)
	wantSame(t, "results", a.alter(setConfig(ofTopic, "both.logs", throttledReplicas, "0:1,1:201"), setConfig(ofTopic, "orders", throttledReplicas, "0:2")), "[both.logs ok orders INVALID_CONFIG]")
	wantSame(t, "sent to london", *london()[0].Resources[0].Configs[0].Value, "0:0,1:2")
	wantSame(t, "sent for the copy", len(tokyo()[0].Resources[0].Configs), 0)

	answering(a.tokyo, kmsg.DescribeConfigs, describedAs(func() map[string]string { return map[string]string{throttledReplicas: "0:0,1:2"} }))
	wantSame(t, "described", configValues(a.describe(ofTopic, "payments")[0]), map[string]string{throttledReplicas: "0:2,1:202", throttledReplicas + "/" + throttledReplicas: "0:2,1:202"})
}

func TestEachBrokerDescribesItself(t *testing.T) {
	t.Parallel()
	var clusters []*testcluster.Cluster
	for _, name := range []string{"london", "tokyo", "lima"} {
		c := testcluster.New(t, name)
		answering(c, kmsg.DescribeConfigs, describedAs(func() map[string]string {
			id := fmt.Sprint(c.CurrentNode())
			return map[string]string{
				"broker.rack": name + id, "node.id": id, "num.partitions": "3",
				"listeners": "PLAINTEXT://" + c.ListenAddrs()[0], "controller.quorum.voters": "0@hidden-host:9093", "log.fork.endpoint": "hidden-host:443",
			}
		}))
		clusters = append(clusters, c)
	}
	// A third cluster changes nothing about the first two.
	for _, clusters := range [][]*testcluster.Cluster{clusters[:2], clusters} {
		a := admin{conn: testcluster.Weave(t, "", clusters...).Dial(t, translate.NoNode)}
		for i, r := range a.describe(ofBroker, "1", "101", "201", "2", "102", "202") {
			node, want := fmt.Sprint(i%3*100+i/3+1), map[string]string{}
			for key, value := range map[string]string{"broker.rack": fmt.Sprint(clusters[i/3].Name, i%3), "node.id": node, "num.partitions": "3"} {
				want[key], want[key+"/"+key] = value, value
			}
			wantSame(t, "broker "+node, []any{r.ResourceName, configValues(r)}, []any{node, want})
		}
		var odd []any
		for _, r := range a.describe(ofBroker, "", "0", "301", "-1", "x") {
			odd = append(odd, resultName(r.ErrorCode), len(r.Configs))
		}
		wantSame(t, "the default, and no brokers", odd, "[ok 0 INVALID_REQUEST 0 BROKER_NOT_AVAILABLE 0 INVALID_REQUEST 0 INVALID_REQUEST 0]")
	}
}

func TestOperatorsWriteOnlyTheBrokerConfigsThatAreShown(t *testing.T) {
	a := newAdmin(t, true)
	var reached []string
	sent := answering(a.tokyo, kmsg.IncrementalAlterConfigs, func(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
		reached = append(reached, fmt.Sprint(req.Resources[0].ResourceName, " at ", a.tokyo.CurrentNode()))
		return acceptConfigs(req)
	})
	wantSame(t, "results", a.alter(
		setConfig(ofBroker, "102", "cordoned.log.dirs", "/data/1"), setConfig(kmsg.ConfigResourceTypeBrokerLogger, "202", "kafka", "DEBUG"),
		setConfig(ofBroker, "2", "listeners", "PLAINTEXT://:1"), setConfig(ofBroker, "", "log.retention.ms", "1"),
	), "[102 ok 202 ok 2 POLICY_VIOLATION  INVALID_REQUEST]")
	wantSame(t, "requests", len(sent()), 2)
	wantSame(t, "reached", slices.Sorted(slices.Values(reached)), "[1 at 1 2 at 2]")

	answering(a.tokyo, kmsg.DescribeConfigs, describedAs(func() map[string]string { return map[string]string{"ssl.keystore.location": "/keys"} }))
	replaced := testcluster.Do[*kmsg.AlterConfigsResponse](a.conn, 2, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: ofBroker, ResourceName: "2"}, {ResourceType: ofBroker, ResourceName: "1"},
	}}).Resources
	wantSame(t, "replacing with and without hidden settings", []string{resultName(replaced[0].ErrorCode), resultName(replaced[1].ErrorCode)}, "[POLICY_VIOLATION ok]")
}

func TestGroupConfigsAndClientMetricsGoToEveryCluster(t *testing.T) {
	a := newAdmin(t, true)
	const reset = "share.auto.offset.reset"
	wantSame(t, "results", a.alter(setConfig(ofGroup, "app-1", reset, "earliest"), setConfig(ofMetrics, "m", "interval.ms", "1000")), "[app-1 ok m ok]")
	for _, c := range []*testcluster.Cluster{a.london, a.tokyo} {
		wantSame(t, c.Name, []string{directConfig(t, c, ofGroup, "backend-app-1", reset), directConfig(t, c, ofMetrics, "m", "interval.ms")}, "[earliest 1000]")
	}
	wantSame(t, "described", configValues(a.describe(ofGroup, "app-1")[0])[reset], "earliest")

	var listed []string
	for _, r := range testcluster.Do[*kmsg.ListConfigResourcesResponse](a.conn, 1, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{2, 4, 16, 32}}).ConfigResources {
		listed = append(listed, fmt.Sprint(r.Type, ":", r.Name))
	}
	wantSame(t, "listed", slices.Sorted(slices.Values(listed)), "[16:m 2:audit 2:both.logs 2:both.old 2:free-twin 2:orders 2:payments 32:app-1 4:1 4:101 4:102 4:2 4:201 4:202]")
	oldest := testcluster.Do[*kmsg.ListConfigResourcesResponse](a.conn, 0, &kmsg.ListConfigResourcesRequest{}).ConfigResources
	if len(oldest) != 1 || oldest[0].Name != "m" {
		t.Errorf("version 0 lists %+v, want only the subscription", oldest)
	}
}

func TestADeadLetterTopicMustBeWritableOnEveryCluster(t *testing.T) {
	a := newAdmin(t, false)
	london, tokyo := answering(a.london, kmsg.IncrementalAlterConfigs, acceptConfigs), answering(a.tokyo, kmsg.IncrementalAlterConfigs, acceptConfigs)
	outcomes := map[string]string{
		"orders": "POLICY_VIOLATION", "free-new": "POLICY_VIOLATION", "audit": "TOPIC_AUTHORIZATION_FAILED", "hidden-ledger": "TOPIC_AUTHORIZATION_FAILED",
		"": "ok", "both.logs": "ok", "both.new": "ok",
	}
	for _, topic := range slices.Sorted(maps.Keys(outcomes)) {
		wantSame(t, topic, a.alter(setConfig(ofGroup, "app-1", deadLetters, topic))[0], "app-1 "+outcomes[topic])
	}
	for _, requests := range [][]*kmsg.IncrementalAlterConfigsRequest{london(), tokyo()} {
		var sent []string
		for _, req := range requests {
			if !req.ValidateOnly {
				sent = append(sent, *req.Resources[0].Configs[0].Value)
			}
		}
		wantSame(t, "sent", strings.Join(sent, ","), ",backend-both-logs,backend-both-new")
	}

	stored := make(chan string, 1)
	answering(a.tokyo, kmsg.DescribeConfigs, describedAs(func() map[string]string { return map[string]string{deadLetters: <-stored} }))
	for topic, want := range map[string]string{"backend-both-logs": "both.logs", "backend-payments": "payments", "backend-orders": "null", "hidden-ledger": "null", "": ""} {
		stored <- topic
		wantSame(t, topic, configValues(a.describe(ofGroup, "app-1")[0])[deadLetters], want)
	}
}

func resultName(code int16) string {
	if code == 0 {
		return "ok"
	}
	return coreErrorName(code)
}
