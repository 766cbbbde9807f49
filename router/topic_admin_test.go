package router_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/translate"
)

// Helpers for the tests of creating, changing and deleting topics.

const policyMap = `
catalog: {cluster: london, topic: hidden-catalog}
topics:
  - {name: "hidden-*", allow: []}
  - {name: "tokyo.*", cluster: tokyo, topic: "backend-*"}
  - {name: "fixed-*", cluster: london, allow: [read, write]}
  - {name: "spread-*", cluster: [london, tokyo], create: spread}
  - {name: "every-*", cluster: [london, tokyo], create: every}
  - name: "listed-*"
    cluster: [tokyo, london]
    catalog: true
    create_by_config: [{when: {cleanup.policy: compact}, cluster: london}]
  - name: "*"
    cluster: [london, tokyo]
    create_by_config: [{when: {cleanup.policy: compact}, cluster: tokyo}]
`

// policies is two empty clusters, woven by policyMap.
type policies struct {
	*testcluster.Weaver
	topicAdmin
	london, tokyo *testcluster.Cluster
}

func newPolicies(t *testing.T, opts ...kfake.Opt) policies {
	t.Helper()
	t.Parallel()
	return policies{london: testcluster.New(t, "london", opts...), tokyo: testcluster.New(t, "tokyo", opts...)}.another(t)
}

// another starts one more instance in front of the same clusters.
func (p policies) another(t *testing.T) policies {
	t.Helper()
	p.Weaver = testcluster.Weave(t, policyMap, p.london, p.tokyo)
	p.topicAdmin = topicAdmin{t, p.Dial(t, translate.NoNode)}
	return p
}

// wantOn checks which clusters have a backend topic, such as "london tokyo".
func (p policies) wantOn(topic, want string) {
	p.t.Helper()
	if got := p.holders(topic); got != want {
		p.t.Errorf("%s is on %q, want %q", topic, got, want)
	}
}

func (p policies) holders(topic string) string {
	var names []string
	for _, c := range []*testcluster.Cluster{p.london, p.tokyo} {
		if c.TopicInfo(topic) != nil {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, " ")
}

func (p policies) seed(c *testcluster.Cluster, partitions int32, topics ...string) {
	p.t.Helper()
	for _, topic := range topics {
		if err := c.CreateTopic(topic, partitions, nil); err != nil {
			p.t.Fatal(err)
		}
	}
}

func (p policies) awaitState(c *testcluster.Cluster, up bool) {
	p.t.Helper()
	testcluster.Eventually(p.t, c.Name+" has changed state", func() bool {
		for _, watched := range p.Router.Clusters() {
			if watched.Name == c.Name {
				return watched.Up() == up
			}
		}
		return false
	})
}

// topicAdmin sends admin requests, and checks the errors of their topics in order.
type topicAdmin struct {
	t    *testing.T
	conn *testcluster.Conn
}

func (a topicAdmin) expect(version int16, req kmsg.Request, want string) kmsg.Response {
	a.t.Helper()
	resp := a.conn.Receive(a.conn.Send(version, req))
	if got := topicOutcomes(resp); got != want {
		a.t.Fatalf("%s v%d gave %q, want %q: %+v", kmsg.NameForKey(req.Key()), version, got, want, resp)
	}
	return resp
}

func topicOutcomes(resp kmsg.Response) string {
	var names []string
	for topic := range translate.TopicsOf(resp).All() {
		code, _ := topic.Outcome()
		names = append(names, coreErrorName(code))
	}
	return strings.Join(names, " ")
}

func (a topicAdmin) create(want string, topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	a.t.Helper()
	return a.expect(7, creationOf(topics...), want).(*kmsg.CreateTopicsResponse).Topics
}

func (a topicAdmin) delete(want string, names ...string) {
	a.t.Helper()
	a.expect(6, deletionOf(6, names...), want)
}

func (a topicAdmin) deleteID(want string, id translate.TopicID) kmsg.DeleteTopicsResponseTopic {
	a.t.Helper()
	req := &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}, TimeoutMillis: 10_000}
	return a.expect(6, req, want).(*kmsg.DeleteTopicsResponse).Topics[0]
}

func (a topicAdmin) look(want, name string) kmsg.MetadataResponseTopic {
	a.t.Helper()
	return a.expect(12, coreMetadata(name), want).(*kmsg.MetadataResponse).Topics[0]
}

func (a topicAdmin) lookID(want string, id translate.TopicID) kmsg.MetadataResponseTopic {
	a.t.Helper()
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}
	return a.expect(12, req, want).(*kmsg.MetadataResponse).Topics[0]
}

func (a topicAdmin) listed() (names []string) {
	a.t.Helper()
	for _, topic := range testcluster.Do[*kmsg.MetadataResponse](a.conn, 12, coreMetadata()).Topics {
		names = append(names, *topic.Topic)
	}
	return names
}

// topicToCreate has two partitions. Each config is key=value.
func topicToCreate(name string, configs ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 2, ReplicationFactor: 1}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return topic
}

func creationOf(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: 10_000}
}

func deletionOf(version int16, names ...string) *kmsg.DeleteTopicsRequest {
	if version < 6 {
		return &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: 10_000}
	}
	req := &kmsg.DeleteTopicsRequest{TimeoutMillis: 10_000}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

// cutOnce closes the connection in place of the next real write of one kind, as a crash at that point would.
func cutOnce(c *testcluster.Cluster, key kmsg.Key) {
	c.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		switch req := req.(type) {
		case *kmsg.CreateTopicsRequest:
			return nil, errCut, !req.ValidateOnly
		case *kmsg.CreatePartitionsRequest:
			return nil, errCut, !req.ValidateOnly
		}
		return nil, errCut, true
	})
}

var errCut = errors.New("cut")

// wantAudit checks that exactly one audit line holds all of the parts.
func (p policies) wantAudit(parts ...string) {
	p.t.Helper()
	all := p.Logged("admin write")
	matching := slices.DeleteFunc(slices.Clone(all), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
	if len(matching) != 1 {
		p.t.Errorf("%d audit lines hold %q, want one of:\n%s", len(matching), parts, strings.Join(all, "\n"))
	}
}
