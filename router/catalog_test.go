package router_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// putRecord writes to the catalogue as any client could. An empty value is a tombstone.
func (p policies) putRecord(key, value string) {
	p.t.Helper()
	record := &kgo.Record{Topic: "hidden-catalog", Key: []byte(key), Value: []byte(value)}
	if value == "" {
		record.Value = nil
	}
	if err := p.london.Client(p.t).ProduceSync(testcluster.Context(p.t), record).FirstErr(); err != nil {
		p.t.Fatal(err)
	}
}

func TestACataloguedTopicTakesRecordsAtOnceThroughAnotherInstance(t *testing.T) {
	p := newPolicies(t)
	other := p.another(t)
	for _, version := range []int16{12, 13} { // by name, and by ID
		name := fmt.Sprint("listed-", version)
		made := p.create("none", topicToCreate(name))[0]
		leader := other.Dial(t, p.Leader(p.tokyo, name, 0))
		resp := testcluster.Do[*kmsg.ProduceResponse](leader, version, coreProduce(nil, named{name, made.TopicID}))
		if code := resp.Topics[0].Partitions[0].ErrorCode; code != 0 {
			t.Errorf("Produce v%d gave %s", version, coreErrorName(code))
		}
	}
	p.create("none", topicToCreate("listed-last"))
	if got := other.listed(); !slices.Contains(got, "listed-last") {
		t.Errorf("the other instance lists %v", got)
	}
	p.delete("none", "listed-last")
	made := p.create("none", topicToCreate("listed-last", "cleanup.policy=compact"))[0]
	if got := other.look("none", "listed-last").TopicID; got != made.TopicID {
		t.Error("the other instance did not follow the name to another cluster")
	}
}

func TestRacingCreatesEndWithOneTopic(t *testing.T) {
	p := newPolicies(t)
	other := p.another(t)
	for i := range 60 {
		name := fmt.Sprint([]string{"listed-", "listed-", "spread-", "every-"}[i%4], i)
		rival := topicToCreate(name)
		if i%4 == 0 {
			rival = topicToCreate(name, "cleanup.policy=compact") // for the other cluster
		}
		first, second := p.conn.Send(7, creationOf(topicToCreate(name))), other.conn.Send(7, creationOf(rival))
		outcomes := []string{topicOutcomes(p.conn.Receive(first)), topicOutcomes(other.conn.Receive(second))}
		if slices.Sort(outcomes); !slices.Equal(outcomes, []string{"TOPIC_ALREADY_EXISTS", "none"}) {
			t.Fatalf("%s: %v", name, outcomes)
		}
		if on := p.holders(name); strings.Contains(on, " ") != (i%4 == 3) || p.look("none", name).TopicID != other.look("none", name).TopicID {
			t.Fatalf("%s is on %s", name, on)
		}
	}
	p.london.Compact()
	late := p.another(t)
	for _, name := range p.listed() {
		if p.look("none", name).TopicID != late.look("none", name).TopicID {
			t.Errorf("after compaction, %s leads elsewhere", name)
		}
	}
}

func TestARetryFinishesACataloguedWriteThatWasCutShort(t *testing.T) {
	p := newPolicies(t)
	cutOnce(p.london, kmsg.CreateTopics)
	p.create("REQUEST_TIMED_OUT", topicToCreate("listed-one", "cleanup.policy=compact"))
	p.Stop()
	p = p.another(t)
	p.look("UNKNOWN_TOPIC_OR_PARTITION", "listed-one")
	p.create("none", topicToCreate("listed-one"))
	p.wantOn("listed-one", "london") // where its entry said

	cutOnce(p.london, kmsg.Produce)
	p.delete("REQUEST_TIMED_OUT", "listed-one")
	p.wantOn("listed-one", "")
	p.delete("none", "listed-one")
	p.delete("UNKNOWN_TOPIC_OR_PARTITION", "listed-one")

	cutOnce(p.london, kmsg.Produce)
	p.create("REQUEST_TIMED_OUT", topicToCreate("listed-one"))
	p.wantOn("listed-one", "")
	p.create("none", topicToCreate("listed-one"))
	p.wantOn("listed-one", "tokyo")
}

func TestADeleteDuringACreateLeavesNoTopicWithoutAName(t *testing.T) {
	p := newPolicies(t)
	other := p.another(t)
	held, release := make(chan struct{}), make(chan struct{})
	p.tokyo.ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if !req.(*kmsg.CreateTopicsRequest).ValidateOnly {
			p.tokyo.DropControl()
			close(held)
			p.tokyo.SleepControl(func() { <-release })
		}
		return nil, nil, false
	})
	create := p.conn.Send(7, creationOf(topicToCreate("listed-one")))
	<-held
	other.delete("none", "listed-one")
	close(release)
	if got := topicOutcomes(p.conn.Receive(create)); got != "none" {
		t.Fatal(got)
	}
	other.look("none", "listed-one")
}

func TestWithoutTheCataloguesClusterKnownNamesWorkAndOthersWait(t *testing.T) {
	p := newPolicies(t)
	id := p.create("none", topicToCreate("listed-one"))[0].TopicID
	p.london.Stop()
	p.look("none", "listed-one")
	p.lookID("none", id)
	p.look("LEADER_NOT_AVAILABLE", "listed-two")
	p.create("REQUEST_TIMED_OUT none", topicToCreate("listed-two"), topicToCreate("tokyo.fine"))
	p.delete("REQUEST_TIMED_OUT", "listed-one")
	p.wantOn("listed-one", "tokyo")
	p.wantOn("listed-two", "")
	if err := p.Client(t).ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "listed-one"}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	fresh := p.another(t)
	fresh.look("LEADER_NOT_AVAILABLE", "listed-one")
	fresh.lookID("LEADER_NOT_AVAILABLE", id)

	p.london.Resume()
	fresh.awaitState(p.london, true)
	fresh.create("TOPIC_ALREADY_EXISTS none", topicToCreate("listed-one"), topicToCreate("listed-two"))
	fresh.lookID("none", id)
}

func TestEntriesRenameButNeverWidenTheMap(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.tokyo, 1, "listed-backend-name", "hidden-one", "listed-old")
	p.putRecord("listed-renamed", `{"version":1,"cluster":2,"topic":"listed-backend-name"}`)
	p.putRecord("listed-leak", `{"version":1,"cluster":2,"topic":"hidden-one"}`)
	p.putRecord("listed-lost", `{"version":1,"cluster":9,"topic":"listed-lost"}`)
	p.look("none", "listed-renamed")
	p.look("TOPIC_AUTHORIZATION_FAILED", "listed-leak")
	p.look("TOPIC_AUTHORIZATION_FAILED", "listed-lost")
	p.create("POLICY_VIOLATION", topicToCreate("listed-old"))
	if got := p.listed(); !slices.Equal(got, []string{"listed-renamed"}) {
		t.Errorf("listed %v", got)
	}
}

func TestAnEntryOfALaterFormatIsNeitherUsedNorReplaced(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.tokyo, 1, "listed-one")
	p.putRecord("listed-one/x", `{"version":2,"cluster":2,"topic":"listed-one"}`)
	p.look("LEADER_NOT_AVAILABLE", "listed-one")
	if message := *p.create("REQUEST_TIMED_OUT", topicToCreate("listed-one"))[0].ErrorMessage; !strings.Contains(message, "upgrade weaver") {
		t.Errorf("the client is told %q", message)
	}
	p.delete("REQUEST_TIMED_OUT", "listed-one")
	p.wantOn("listed-one", "tokyo")
	p.create("none", topicToCreate("listed-two"))
}

func TestACatalogueThatWouldLoseEntriesIsNotUsed(t *testing.T) {
	t.Parallel()
	for partitions, fix := range map[int32]string{1: "set it to compact", 2: "must have one"} {
		p := policies{london: testcluster.New(t, "london", kfake.SeedTopics(partitions, "hidden-catalog")), tokyo: testcluster.New(t, "tokyo")}.another(t)
		p.create("REQUEST_TIMED_OUT", topicToCreate("listed-one"))
		if len(p.Logged(fix)) == 0 {
			t.Errorf("the log does not say %q", fix)
		}
	}
}

func TestADeletedCatalogueErasesNoNameUntilItIsMadeAnew(t *testing.T) {
	p := newPolicies(t)
	p.create("none", topicToCreate("listed-one"))
	if _, err := kadm.NewClient(p.london.Client(t)).DeleteTopic(testcluster.Context(t), "hidden-catalog"); err != nil {
		t.Fatal(err)
	}
	p.look("LEADER_NOT_AVAILABLE", "listed-two")
	p.look("none", "listed-one")
	p.wantOn("hidden-catalog", "")

	p.another(t).create("none", topicToCreate("listed-two"))
	testcluster.Eventually(t, "the instances agree", func() bool { return slices.Equal(p.listed(), []string{"listed-two"}) })
}

func TestTheCatalogueWorksOnAClusterWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	c := securedCluster(t, append(wantsPassword(config.ScramSHA512), kfake.TLS(ca.TLS(ca.Server())))...)
	setup := securedSetup{
		cluster: fmt.Sprintf("tls: {ca: %q}, %s", ca.File, clusterPassword(config.ScramSHA512, "s3cret-w")),
		rest:    "catalog: {cluster: london}\ntopics: [{name: '*', catalog: true, cluster: london}]",
	}
	first, second := topicAdmin{t, setup.start(t, c).Dial(t, translate.NoNode)}, topicAdmin{t, setup.start(t, c).Dial(t, translate.NoNode)}
	first.create("none", topicToCreate("payments"))
	if got := second.listed(); !slices.Equal(got, []string{"payments"}) {
		t.Errorf("the second instance lists %v", got)
	}
}

func TestTheCatalogueIsFollowedAsItsLeaderMoves(t *testing.T) {
	p := newPolicies(t)
	other := p.another(t)
	for i := range int32(6) {
		if err := p.london.MoveTopicPartition("hidden-catalog", 0, i%3); err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprint("listed-", i)
		p.create("none", topicToCreate(name))
		other.look("none", name)
	}
}

func TestAFetchSessionEndsWithItsTopicsEntry(t *testing.T) {
	p := newPolicies(t)
	p.seed(p.tokyo, 1, "listed-one")
	p.putRecord("listed-one", `{"version":1,"cluster":2,"topic":"listed-one"}`)
	conn := p.Dial(t, p.Leader(p.tokyo, "listed-one", 0))
	opening := coreFetch(named{"listed-one", p.look("none", "listed-one").TopicID})
	opening.SessionEpoch = 0
	next := coreFetch()
	next.SessionID, next.SessionEpoch = testcluster.Do[*kmsg.FetchResponse](conn, 13, opening).SessionID, 1

	p.create("none", topicToCreate("listed-other"))
	if resp := testcluster.Do[*kmsg.FetchResponse](conn, 13, next); next.SessionID == 0 || resp.ErrorCode != 0 {
		t.Fatalf("session %d did not outlast another name's entry: %+v", next.SessionID, resp)
	}
	p.putRecord("listed-one", "")
	p.look("UNKNOWN_TOPIC_OR_PARTITION", "listed-one")
	next.SessionEpoch++
	conn.Send(13, next)
	conn.ExpectClosed()
}

func TestACatalogueIsReadFromWhereItsLogStarts(t *testing.T) {
	p := newPolicies(t)
	p.create("none", topicToCreate("listed-one"))
	if err := p.london.DeleteRecords("hidden-catalog", 0, 1); err != nil { // the create's second entry remains
		t.Fatal(err)
	}
	p.another(t).look("none", "listed-one")
}

func TestThousandsOfNamesAreCataloguedInOneRequest(t *testing.T) {
	p := newPolicies(t)
	topics := make([]kmsg.CreateTopicsRequestTopic, 2100)
	for i := range topics {
		topics[i] = topicToCreate(fmt.Sprintf("listed-%0242d", i))
	}
	p.create(strings.TrimSpace(strings.Repeat("none ", len(topics))), topics...)
	if got := len(p.another(t).listed()); got != len(topics) {
		t.Errorf("another instance lists %d names", got)
	}
}

func TestRetriesOfACreateDoNotPileUpEntries(t *testing.T) {
	// The clusters say that they create topics on first use, and then fail to.
	p := newPolicies(t, kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"}))
	for range 20 {
		useTopics(p, "listed-one")
	}
	p.create("none", topicToCreate("listed-one"))
	p.another(t).look("none", "listed-one")

	client := p.london.Client(t, kgo.ConsumeTopics("hidden-catalog"))
	standing := map[string]bool{}
	for left := p.london.PartitionInfo("hidden-catalog", 0).HighWatermark; left > 0; {
		fetches := client.PollFetches(testcluster.Context(t))
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for _, record := range fetches.Records() {
			if left--; record.Value == nil {
				delete(standing, string(record.Key))
			} else {
				standing[string(record.Key)] = true
			}
		}
	}
	if len(standing) != 2 {
		t.Errorf("compaction would leave %d entries, want the first and the last", len(standing))
	}
}

func TestFirstUseNamesNoTopicThatTheLoginCannotSee(t *testing.T) {
	p := newPolicies(t, kfake.AllowAutoTopicCreation(), kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"}))
	p.seed(p.tokyo, 1, "listed-old")
	denial := p.tokyo.Fault(kfake.Fault{Topic: "listed-old", Err: kerr.TopicAuthorizationFailed, Count: -1})
	useTopics(p, "listed-old")
	denial.Remove() // as for another view, whose login may see it
	p.look("UNKNOWN_TOPIC_OR_PARTITION", "listed-old")
}
