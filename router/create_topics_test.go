package router_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

func TestEachPolicyPlacesATopicThatAnotherInstanceFindsAtOnce(t *testing.T) {
	p := newPolicies(t)
	other := p.another(t)
	for _, c := range []struct {
		topic       kmsg.CreateTopicsRequestTopic
		backend, on string
	}{
		{topicToCreate("plain"), "plain", "london"},
		{topicToCreate("compacted", "cleanup.policy=compact"), "compacted", "tokyo"},
		{topicToCreate("tokyo.ledger"), "backend-ledger", "tokyo"},
		{topicToCreate("every-one"), "every-one", "london tokyo"},
		{topicToCreate("listed-one"), "listed-one", "tokyo"},
		{topicToCreate("listed-two", "cleanup.policy=compact"), "listed-two", "london"},
	} {
		other.look("UNKNOWN_TOPIC_OR_PARTITION", c.topic.Topic)
		made := p.create("none", c.topic)[0]
		p.wantOn(c.backend, c.on)
		if got := other.lookID("none", made.TopicID); *got.Topic != c.topic.Topic || len(got.Partitions) != 2 {
			t.Errorf("the ID of %s leads to %+v", c.topic.Topic, got)
		}
		other.create("TOPIC_ALREADY_EXISTS", topicToCreate(c.topic.Topic))
		p.wantOn(c.backend, c.on)
	}
	spread := map[string]int{}
	for i := range 16 {
		name := fmt.Sprint("spread-", i)
		p.create("none", topicToCreate(name))
		other.look("none", name)
		spread[p.holders(name)]++
	}
	if len(spread) != 2 || spread["london"] == 0 || spread["tokyo"] == 0 {
		t.Errorf("spread gave %v", spread)
	}
}

func TestTopicsAreCreatedAndDeletedInEveryVersion(t *testing.T) {
	p := newPolicies(t)
	for version := range int16(8) {
		p.expect(version, creationOf(topicToCreate("tokyo.v"), topicToCreate("every-v"), topicToCreate("listed-v")), "none none none")
		p.wantOn("backend-v", "tokyo")
		p.expect(min(version, 6), deletionOf(version, "tokyo.v", "every-v", "listed-v", "tokyo.none"), "none none none UNKNOWN_TOPIC_OR_PARTITION")
		for _, topic := range []string{"backend-v", "every-v", "listed-v"} {
			p.wantOn(topic, "")
		}
	}
}

func TestEachCreateOfARequestHasItsOwnOutcomeAndAuditLine(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 1, "twin")
	p.seed(p.tokyo, 1, "twin")
	answers := p.create("none POLICY_VIOLATION TOPIC_AUTHORIZATION_FAILED INVALID_TOPIC_EXCEPTION INVALID_TOPIC_EXCEPTION INVALID_TOPIC_EXCEPTION INVALID_REQUEST",
		topicToCreate("tokyo.fine"), topicToCreate("fixed-one"), topicToCreate("hidden-one"), topicToCreate("bad name"), topicToCreate("twin"),
		topicToCreate("tokyo."+strings.Repeat("x", 243)), topicToCreate("twice"), topicToCreate("twice", "cleanup.policy=compact"))
	if message := *answers[1].ErrorMessage; !strings.Contains(message, `rule "fixed-*" (weaver.yaml:`) {
		t.Errorf("the refusal does not name its rule: %s", message)
	}
	for _, topic := range []string{"fixed-one", "hidden-one", "twice"} {
		p.wantOn(topic, "")
	}
	p.wantAudit("api:CreateTopics", "user:anonymous", "client_id:test", " name:tokyo.fine", "cluster:tokyo", "backend_name:backend-fine", `rule:rule "tokyo.*"`, "outcome:ok")
	p.wantAudit("name:fixed-one", `rule:rule "fixed-*"`, "outcome:POLICY_VIOLATION")
	p.wantAudit("name:hidden-one", "outcome:TOPIC_AUTHORIZATION_FAILED")
}

func TestValidateOnlyChangesNothing(t *testing.T) {
	p := newPolicies(t)
	req := creationOf(topicToCreate("plain"), topicToCreate("every-one"), topicToCreate("listed-one"), topicToCreate("fixed-one"))
	req.ValidateOnly = true
	p.expect(7, req, "none none none POLICY_VIOLATION")
	for _, topic := range req.Topics {
		p.wantOn(topic.Topic, "")
	}
	if written := p.london.PartitionInfo("hidden-catalog", 0).HighWatermark; written != 0 {
		t.Errorf("the catalogue got %d records", written)
	}
	p.wantAudit("name:plain", "validate_only:true")
}

func TestNoTopicIsMadeWhileAClusterThatMayHaveItIsSilent(t *testing.T) {
	p := newPolicies(t)
	p.look("UNKNOWN_TOPIC_OR_PARTITION", "plain")
	p.london.Stop()
	p.create("REQUEST_TIMED_OUT none REQUEST_TIMED_OUT", topicToCreate("plain", "cleanup.policy=compact"), topicToCreate("tokyo.fine"), topicToCreate("every-one"))
	p.wantOn("plain", "")
	p.wantOn("every-one", "")
}

func TestACordonedClusterTakesNoNewTopics(t *testing.T) {
	t.Parallel()
	p := policies{london: testcluster.New(t, "london", kfake.SeedTopics(1, "every-old")), tokyo: testcluster.New(t, "tokyo")}
	base := testport.Block(t)
	cfg, err := config.Parse("weaver.yaml", fmt.Appendf(nil, `
listeners: [{address: %q, broker_ports: %d}]
clusters:
  london: {id: 1, bootstrap: %q, cordoned: true}
  tokyo: {id: 2, bootstrap: %q}%s`, testport.Addr(base), base, p.london.ListenAddrs()[0], p.tokyo.ListenAddrs()[0], policyMap))
	if err != nil {
		t.Fatal(err)
	}
	p.topicAdmin = topicAdmin{t, testcluster.Start(t, cfg, p.london, p.tokyo).Dial(t, translate.NoNode)}
	answers := p.create("none POLICY_VIOLATION TOPIC_ALREADY_EXISTS", topicToCreate("plain"), topicToCreate("every-new"), topicToCreate("every-old"))
	if message := *answers[1].ErrorMessage; !strings.Contains(message, "london, which is cordoned") {
		t.Errorf("the refusal is %q", message)
	}
	p.wantOn("plain", "tokyo")
	p.wantOn("every-new", "")
}

func TestBrokerIDsInACreateAreTranslatedAndKeptFromCopies(t *testing.T) {
	p := newPolicies(t)
	const throttled = "leader.replication.throttled.replicas"
	assigned := func(name string, replicas []int32, configs ...string) kmsg.CreateTopicsRequestTopic {
		topic := topicToCreate(name, configs...)
		topic.NumPartitions, topic.ReplicationFactor = -1, -1
		topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
		return topic
	}
	p.create("INVALID_REPLICA_ASSIGNMENT INVALID_REPLICA_ASSIGNMENT INVALID_CONFIG",
		assigned("a", []int32{101, 102}), assigned("b", []int32{-99}), topicToCreate("c", throttled+"=0:102"))

	// kfake knows neither assignments nor throttles, so the clusters only echo.
	received := map[string]chan kmsg.CreateTopicsRequestTopic{}
	for _, c := range []*testcluster.Cluster{p.london, p.tokyo} {
		topics := make(chan kmsg.CreateTopicsRequestTopic, 2)
		received[c.Name] = topics
		c.ControlKey(kmsg.CreateTopics.Int16(), func(asked kmsg.Request) (kmsg.Response, error, bool) {
			c.KeepControl()
			topic, resp := asked.(*kmsg.CreateTopicsRequest).Topics[0], asked.ResponseKind().(*kmsg.CreateTopicsResponse)
			resp.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic}}
			for _, config := range topic.Configs {
				resp.Topics[0].Configs = append(resp.Topics[0].Configs, kmsg.CreateTopicsResponseTopicConfig{Name: config.Name, Value: config.Value})
			}
			topics <- topic
			return resp, nil, true
		})
	}
	answer := p.create("none", assigned("every-one", []int32{201, 1}, throttled+"=0:201"))[0]
	if got := *answer.Configs[0].Value; got != "0:201" {
		t.Errorf("the client was told %s", got)
	}
	if got := <-received["london"]; !slices.Equal(got.ReplicaAssignment[0].Replicas, []int32{2, 0}) || *got.Configs[0].Value != "0:2" {
		t.Errorf("london got %+v", got)
	}
	if got := <-received["tokyo"]; !reflect.DeepEqual(got, kmsg.CreateTopicsRequestTopic{Topic: "every-one", NumPartitions: 1, ReplicationFactor: 2}) {
		t.Errorf("tokyo got %+v", got)
	}
}

func TestARetryCompletesAWriteToEveryCluster(t *testing.T) {
	p := newPolicies(t)
	cutOnce(p.tokyo, kmsg.CreateTopics)
	if message := *p.create("REQUEST_TIMED_OUT", topicToCreate("every-one"))[0].ErrorMessage; !strings.Contains(message, "copy on cluster tokyo") {
		t.Errorf("the failure is reported as %q", message)
	}
	p.wantOn("every-one", "")
	cutOnce(p.london, kmsg.CreateTopics)
	p.create("REQUEST_TIMED_OUT", topicToCreate("every-one"))
	p.wantOn("every-one", "tokyo")
	p.look("UNKNOWN_TOPIC_OR_PARTITION", "every-one")
	id := p.create("none", topicToCreate("every-one"))[0].TopicID
	p.wantOn("every-one", "london tokyo")

	grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "every-one", Count: 5}}, TimeoutMillis: 10_000}
	cutOnce(p.london, kmsg.CreatePartitions)
	p.expect(3, grow, "REQUEST_TIMED_OUT")
	p.expect(3, grow, "none")
	if on := [2]int{len(p.london.PartitionInfos("every-one")), len(p.tokyo.PartitionInfos("every-one"))}; on != [2]int{5, 5} {
		t.Errorf("the copies have %v partitions", on)
	}
	grow.Topics[0].Count = 4
	p.expect(3, grow, "INVALID_PARTITIONS")

	cutOnce(p.tokyo, kmsg.DeleteTopics)
	p.deleteID("REQUEST_TIMED_OUT", id)
	p.wantOn("every-one", "london tokyo")
	cutOnce(p.london, kmsg.DeleteTopics)
	p.deleteID("REQUEST_TIMED_OUT", id)
	p.wantOn("every-one", "london")
	p.deleteID("none", id)
	p.wantOn("every-one", "")
	p.wantAudit("api:DeleteTopics", "cluster:tokyo", "copy:true", "outcome:ok")
}

func TestACreateThatOneClusterWouldRefuseLeavesNoCopy(t *testing.T) {
	t.Parallel()
	p := policies{london: testcluster.New(t, "london", kfake.NumBrokers(1)), tokyo: testcluster.New(t, "tokyo")}.another(t)
	every, listed := topicToCreate("every-one"), topicToCreate("listed-one", "cleanup.policy=compact")
	every.ReplicationFactor, listed.ReplicationFactor = 3, 3
	p.create("INVALID_REPLICATION_FACTOR INVALID_REPLICATION_FACTOR", every, listed)
	p.wantOn("every-one", "")
	p.create("none", topicToCreate("listed-one")) // no entry holds it to london
	p.wantOn("listed-one", "tokyo")
}

func useTopics(p policies, names ...string) {
	req := coreMetadata(names...)
	req.AllowAutoTopicCreation = true
	testcluster.Do[*kmsg.MetadataResponse](p.conn, 12, req)
}

func TestAutoCreationFollowsEachPolicy(t *testing.T) {
	p := newPolicies(t, kfake.AllowAutoTopicCreation(), kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"}))
	p.seed(p.tokyo, 1, "listed-old")
	names := []string{"plain", "tokyo.one", "fixed-one", "hidden-one", "every-one", "listed-one", "listed-old"}
	useTopics(p, names...)
	p.wantOn("every-one", "tokyo") // the copy comes first
	useTopics(p, names...)
	for topic, on := range map[string]string{"plain": "london", "backend-one": "tokyo", "fixed-one": "", "hidden-one": "", "every-one": "london tokyo", "listed-one": "tokyo"} {
		p.wantOn(topic, on)
	}
	if got, want := p.another(t).listed(), []string{"every-one", "listed-one", "plain", "tokyo.one"}; !slices.Equal(got, want) {
		t.Errorf("another instance lists %v, want %v", got, want)
	}
	p.wantAudit("name:listed-one", "auto_create:true", "cluster:tokyo", "outcome:ok")
}

func TestAutoCreationThatIsOffLeavesNothing(t *testing.T) {
	t.Parallel()
	on := []kfake.Opt{kfake.AllowAutoTopicCreation(), kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"})}
	off := kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "false"})
	for _, p := range []policies{
		{london: testcluster.New(t, "london", on...), tokyo: testcluster.New(t, "tokyo", off)},
		{london: testcluster.New(t, "london", off), tokyo: testcluster.New(t, "tokyo")}, // tokyo does not tell
	} {
		p = p.another(t)
		useTopics(p, "every-typo", "listed-typo")
		p.wantOn("every-typo", "")
		if written, lines := p.london.PartitionInfo("hidden-catalog", 0).HighWatermark, p.Logged("admin write"); written != 0 || len(lines) != 0 {
			t.Errorf("the catalogue got %d records, and the audit log %q", written, lines)
		}
	}
}
