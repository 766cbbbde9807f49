package router_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

func TestDeletesStopAtTheWall(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 1, "fixed-one", "twin")
	p.seed(p.tokyo, 1, "hidden-one", "backend-one", "twin", "every-copy", "listed-unlisted")
	id := func(topic string) translate.TopicID {
		return p.IDs(p.tokyo).TopicToVirtual(p.tokyo.TopicInfo(topic).TopicID)
	}

	for _, topic := range []string{"hidden-one", "every-copy", "listed-unlisted"} {
		if answer := p.deleteID("TOPIC_AUTHORIZATION_FAILED", id(topic)); answer.Topic != nil || answer.TopicID != id(topic) {
			t.Errorf("the ID of %s was answered with %+v", topic, answer)
		}
		p.wantOn(topic, "tokyo")
	}
	p.wantAudit("api:DeleteTopics", "name:"+translate.FormatTopicID(id("hidden-one")), "outcome:TOPIC_AUTHORIZATION_FAILED")
	p.deleteID("UNKNOWN_TOPIC_ID", translate.TopicID{1})
	p.expect(6, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("other"), TopicID: id("backend-one")}, {}}}, "INVALID_REQUEST INVALID_REQUEST")
	p.expect(6, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("tokyo.one")}, {TopicID: id("backend-one")}}}, "INVALID_REQUEST INVALID_REQUEST")
	if answer := p.deleteID("none", id("backend-one")); *answer.Topic != "tokyo.one" {
		t.Errorf("the deleted topic is called %s", *answer.Topic)
	}
	p.delete("POLICY_VIOLATION INVALID_TOPIC_EXCEPTION UNKNOWN_TOPIC_OR_PARTITION TOPIC_AUTHORIZATION_FAILED TOPIC_AUTHORIZATION_FAILED",
		"fixed-one", "twin", "listed-unlisted", "hidden-one", "hidden-catalog")
	for topic, on := range map[string]string{"fixed-one": "london", "twin": "london tokyo", "listed-unlisted": "tokyo", "hidden-one": "tokyo", "backend-one": ""} {
		p.wantOn(topic, on)
	}
}

func TestAnOldIDDeletesNothingOfItsSuccessor(t *testing.T) {
	p := newPolicies(t)
	for _, name := range []string{"every-one", "listed-one"} {
		stale := p.another(t)
		old := stale.create("none", topicToCreate(name))[0].TopicID
		p.delete("none", name)
		p.create("none", topicToCreate(name))
		on := p.holders(name)
		stale.deleteID("UNKNOWN_TOPIC_ID", old)
		p.wantOn(name, on)
		stale.look("none", name)
	}
}

func TestPartitionsAreAddedOnTheTopicsCluster(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 1, "fixed-one", "plain")
	p.seed(p.tokyo, 1, "backend-one")
	on := func(node int32) []kmsg.CreatePartitionsRequestTopicAssignment {
		return []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{node}}}
	}
	for version := range int16(4) {
		count := int32(version) + 2
		p.expect(version, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{
			{Topic: "tokyo.one", Count: count}, {Topic: "fixed-one", Count: 2}, {Topic: "plain", Count: 2, Assignment: on(102)}, {Topic: "absent", Count: 2},
		}}, "none POLICY_VIOLATION INVALID_REPLICA_ASSIGNMENT UNKNOWN_TOPIC_OR_PARTITION")
		if got := len(p.tokyo.PartitionInfos("backend-one")); got != int(count) {
			t.Errorf("v%d left %d partitions, want %d", version, got, count)
		}
	}
}

func TestRecordsAreDeletedWhereThatIsAllowed(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.london, 1, "fixed-one")
	p.seed(p.tokyo, 1, "backend-one")
	ctx, client := testcluster.Context(t), p.Client(t)
	var before kadm.Offsets
	for _, name := range []string{"fixed-one", "tokyo.one"} {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: name}, &kgo.Record{Topic: name}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		before.AddOffset(name, 0, 1, -1)
	}
	deleted, err := kadm.NewClient(client).DeleteRecords(ctx, before)
	if err != nil || deleted["tokyo.one"][0].LowWatermark != 1 || !errors.Is(deleted["fixed-one"][0].Err, kerr.PolicyViolation) {
		t.Fatalf("got %+v, %v", deleted, err)
	}
	if starts := [2]int64{p.london.PartitionInfo("fixed-one", 0).LogStartOffset, p.tokyo.PartitionInfo("backend-one", 0).LogStartOffset}; starts != [2]int64{0, 1} {
		t.Errorf("the logs start at %v", starts)
	}
	p.wantAudit("api:DeleteRecords", " name:tokyo.one", "cluster:tokyo", "before_offset:1", "outcome:ok")
	p.wantAudit("api:DeleteRecords", " name:fixed-one", "outcome:POLICY_VIOLATION")
}

func TestCopiesAreSparedUnlessTheVisibleTopicIsThere(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.tokyo, 1, "every-unseen")
	p.create("none", topicToCreate("every-one"))
	wantSpared := func(name, want string) {
		t.Helper()
		altered := admin{conn: p.conn}.alter(setConfig(ofTopic, name, "retention.ms", "1234"))
		if altered[0] != name+" "+want || directConfig(t, p.tokyo, ofTopic, name, "retention.ms") == "1234" {
			t.Errorf("altering gave %v, or reached the copy", altered)
		}
		p.delete(want, name)
		if p.tokyo.TopicInfo(name) == nil {
			t.Errorf("a delete that gave %s took the copy of %s", want, name)
		}
	}
	wantSpared("every-unseen", "UNKNOWN_TOPIC_OR_PARTITION")
	p.london.Stop() // when a mirror is needed most
	wantSpared("every-one", "REQUEST_TIMED_OUT")
}

// librdkafka takes REQUEST_TIMED_OUT for success if it asked not to wait.
func TestAWriteThatDoesNotWaitIsNotToldThatItHasBegun(t *testing.T) {
	p := newPolicies(t)
	p.tokyo.Stop()
	for _, req := range []kmsg.Request{
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topicToCreate("tokyo.one"), topicToCreate("every-one")}},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{"tokyo.one", "plain"}, TimeoutMillis: -1},
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "tokyo.one", Count: 3}, {Topic: "plain", Count: 3}}},
	} {
		p.expect(3, req, "BROKER_NOT_AVAILABLE BROKER_NOT_AVAILABLE")
	}
}
