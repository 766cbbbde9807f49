//go:build interop && compat

package interop

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkMixedVersions checks what weaver offers when one cluster runs Kafka 3.
func checkMixedVersions(t *testing.T, l layout) {
	prefix := unique("versions")
	s := newStage(t, l, prefix, fmt.Sprintf(`{name: "*", cluster: %s, topic: "%s-*"}`, l.home.Name, prefix))
	for _, topic := range s.topics {
		createTopic(t, topic.cluster, topic.backendName, 1)
	}
	t.Run("offer", s.checkOffer)
	t.Run("transactions", s.checkTransactions)
	t.Run("KIP-848", s.checkKIP848OnTheNewerCluster)
}

// checkOffer asks the broker of each topic for its versions, directly and through weaver.
func (s stage) checkOffer(t *testing.T) {
	for _, topic := range s.topics {
		shown, offer := describeLeader(t, s.at, topic.name)
		actual, own := describeLeader(t, topic.cluster, topic.backendName)
		if shown.ID == (kadm.TopicID{}) || shown.ID == actual.ID {
			t.Errorf("%s has the ID %s, and %s on its cluster", topic.name, shown.ID, actual.ID)
		}
		for key, want := range map[kmsg.Key]int16{
			kmsg.Produce: topVersion(own, kmsg.Produce), kmsg.Fetch: topVersion(own, kmsg.Fetch),
			kmsg.Metadata: 12, kmsg.OffsetCommit: 9, kmsg.EndTxn: 4, kmsg.ConsumerGroupHeartbeat: 1,
			kmsg.ShareGroupHeartbeat: -1, kmsg.StreamsGroupHeartbeat: -1,
		} {
			if got := topVersion(offer, key); got != want {
				t.Errorf("a broker of %s offers %s up to version %d, want %d", topic.cluster.Name, key.Name(), got, want)
			}
		}
		for _, feature := range offer.FinalizedFeatures {
			if feature.Name != "metadata.version" {
				t.Errorf("a broker of %s offers the feature %+v, which Kafka 3 lacks", topic.cluster.Name, feature)
			}
		}
	}
}

func describeLeader(t *testing.T, at endpoint, topic string) (kadm.TopicDetail, *kmsg.ApiVersionsResponse) {
	client := newClient(t, at)
	topics, err := kadm.NewClient(client).ListTopics(patiently(t), topic)
	must(t, err)
	must(t, topics.Error())
	req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1}
	resp, err := req.RequestWith(patiently(t), client.Broker(int(topics[topic].Partitions[0].Leader)))
	must(t, err)
	return topics[topic], resp
}

// topVersion is -1 for an API that is not offered.
func topVersion(resp *kmsg.ApiVersionsResponse, key kmsg.Key) int16 {
	for _, api := range resp.ApiKeys {
		if api.ApiKey == int16(key) {
			return api.MaxVersion
		}
	}
	return -1
}

// Clients use transaction version 1, even on a home that has version 2.
func (s stage) checkTransactions(t *testing.T) {
	createTopic(t, s.home, s.prefix+"-out", 1)
	p := newFranzProducer(t, s.at, unique("franz"))
	p.commit("first")
	p.begin("aborted")
	p.abort()
	p.commit("second")
	txnWeave{weaver: s.at.(*weaver)}.checkVersion(t, 1)

	const records = 100
	runTool(t, s.at, "kafka-producer-perf-test", "--topic", "out", "--num-records", strconv.Itoa(records), "--payload-monotonic",
		"--throughput", "200", "--transactional-id", unique("java"), "--transaction-duration-ms", "100")
	want := []string{"first", "second"}
	for n := range records {
		want = append(want, strconv.Itoa(n))
	}
	mustHoldRecords(t, "the committed transactions", readValues(t, s.at, "out", readCommitted), want)
}

// A KIP-848 member that reads only the newer cluster needs nothing of the older.
func (s stage) checkKIP848OnTheNewerCluster(t *testing.T) {
	topic := s.topics[0]
	if topic.cluster != london && topic.cluster != tokyo {
		topic = s.topics[1]
	}
	must(t, newClient(t, s.at).ProduceSync(patiently(t), &kgo.Record{Topic: topic.name, Key: []byte("k"), Value: []byte("v")}).FirstErr())
	for _, d := range drivers {
		if d.kip848 {
			t.Run(d.name, func(t *testing.T) {
				group := unique("newer")
				member := d.start(t, "consume", s.at.Bootstrap(), group, topic.name)
				member.AwaitLine(topic.name)
				awaitGroupOffsets(t, topic.cluster, group, topic.backendName, map[int32]int64{0: 1})
				described, err := newAdmin(t, topic.cluster).DescribeConsumerGroups(patiently(t), group)
				must(t, err)
				if len(described[group].Members) != 1 {
					t.Errorf("%s has no KIP-848 member: %+v", topic.cluster.Name, described[group])
				}
				mustHoldRecords(t, "the members", member.Finish(), []string{topic.name + " 0 0 k v"})
			})
		}
	}
}
