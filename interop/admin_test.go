//go:build interop

package interop

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// operated is an operator's weaver that renames one topic on each cluster, and hides the rest.
type operated struct {
	*weaver
	t                *testing.T
	orders, payments string // their names on london and on tokyo
	prefix           string // of groups on the clusters
	secrets          []string
}

func startOperated(t *testing.T) operated {
	o := operated{t: t, orders: unique("backend-orders"), payments: unique("backend-payments"), prefix: unique("backend-group")}
	hidden := unique("hidden")
	createTopic(t, london, o.orders, 1)
	createTopic(t, tokyo, o.payments, 1)
	createTopic(t, london, hidden, 1)
	o.secrets = slices.Concat([]string{"backend-", hidden, "__consumer_offsets"}, clusterSecrets(london, tokyo))
	o.weaver = startWeaver(t, `
views:
  operator:
    users: [anonymous]
    operator: true
    topics: [{name: orders, cluster: london, topic: %s}, {name: payments, cluster: tokyo, topic: %s}]
    groups: [{name: "*", cluster: tokyo, group: "%s-*"}]`, o.orders, o.payments, o.prefix)
	return o
}

// clusterSecrets returns the clusters' IDs and their brokers' addresses.
func clusterSecrets(clusters ...*kafkarig.Cluster) (secrets []string) {
	for _, c := range clusters {
		secrets = slices.Concat(secrets, c.Seeds(), []string{c.KafkaID})
	}
	return secrets
}

// tool runs one of Kafka's tools, which must succeed and show nothing of the backends.
func (o operated) tool(name, args string) string {
	o.t.Helper()
	text := runTool(o.t, o, name, strings.Fields(args)...)
	for _, secret := range o.secrets {
		if strings.Contains(text, secret) {
			o.t.Fatalf("%s %s shows %q:\n%s", name, args, secret, text)
		}
	}
	return text
}

// awaitConfig waits until a resource's setting, read from its cluster, has a value.
func awaitConfig(t *testing.T, c *kafkarig.Cluster, kind kmsg.ConfigResourceType, name, key, want string) {
	t.Helper()
	client := newClient(t, c)
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: []string{key}}}}
	eventually(t, func() error {
		resp, err := req.RequestWith(t.Context(), client)
		if err != nil {
			return err
		}
		for _, config := range resp.Resources[0].Configs {
			if config.Value != nil && *config.Value == want {
				return nil
			}
		}
		return fmt.Errorf("%s of %s on %s is not %q", key, name, c.Name, want)
	})
}

func TestConfigsTool(t *testing.T) {
	o := startOperated(t)
	o.tool("kafka-configs", "--alter --topic payments --add-config retention.ms=1234567")
	awaitConfig(t, tokyo, kmsg.ConfigResourceTypeTopic, o.payments, "retention.ms", "1234567")
	mustContain(t, o.tool("kafka-configs", "--describe --entity-type topics"), "for topic orders are:", "for topic payments are:\n  retention.ms=1234567")

	brokers := o.tool("kafka-configs", "--describe --entity-type brokers --all")
	for _, node := range []string{"1", "101", "201", "2"} {
		_, rest, _ := strings.Cut(brokers, "for broker "+node+" are:")
		own, _, _ := strings.Cut(rest, "for broker ")
		mustContain(t, own, "  node.id="+node+" ", "  default.replication.factor=")
	}
	if strings.Contains(brokers, "127.0.0.1") {
		t.Errorf("a broker's config shows an address:\n%s", brokers)
	}
	mustContain(t, o.tool("kafka-configs", "--describe --broker-logger 101"), "kafka.server")

	o.tool("kafka-configs", "--alter --group app --add-config share.auto.offset.reset=earliest")
	for _, c := range []*kafkarig.Cluster{london, tokyo} {
		awaitConfig(t, c, kmsg.ConfigResourceTypeGroupConfig, o.prefix+"-app", "share.auto.offset.reset", "earliest")
	}
	mustContain(t, o.tool("kafka-configs", "--describe --entity-type groups"), "for group app are:\n  share.auto.offset.reset=earliest")
}

func TestCordonedLogDirsReachTheRightBroker(t *testing.T) {
	o := startOperated(t)
	dir := london.Brokers[1].LogDirs[1]
	direct := newAdmin(t, london)
	t.Cleanup(func() {
		_, err := direct.AlterBrokerConfigs(context.Background(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "cordoned.log.dirs"}}, 1)
		must(t, err)
	})
	refused, err := newAdmin(t, o).AlterBrokerConfigs(patiently(t), []kadm.AlterConfig{{Name: "cordoned.log.dirs", Value: new("/nowhere")}}, 101)
	must(t, err)
	mustContain(t, refused[0].ErrMessage, "/nowhere") // the broker's own reason

	o.tool("kafka-configs", "--alter --broker 101 --add-config cordoned.log.dirs="+dir)
	awaitConfig(t, london, kmsg.ConfigResourceTypeBroker, "1", "cordoned.log.dirs", dir)

	client := newClient(t, o)
	eventually(t, func() error {
		var cordoned []string
		for _, node := range []int{1, 101, 201, 2} {
			resp, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(t.Context(), client.Broker(node))
			if err != nil {
				return err
			}
			for _, d := range resp.Dirs {
				if d.IsCordoned {
					cordoned = append(cordoned, fmt.Sprint(node, " ", d.Dir))
				}
			}
		}
		if !slices.Equal(cordoned, []string{"101 " + dir}) {
			return fmt.Errorf("cordoned: %q, want only %s on 101", cordoned, dir)
		}
		return nil
	})

	described := o.tool("kafka-log-dirs", "--describe")
	mustContain(t, described, `"broker":101`, `"broker":2`, dir)
	if got := fmt.Sprint(strings.Count(described, `"orders-0"`), strings.Count(described, `"payments-0"`), strings.Count(described, `"partition":`)); got != "3 1 4" {
		t.Errorf("replicas of orders, of payments and in all: %s, want 3 1 4:\n%s", got, described)
	}
}

func TestReassignmentAndElectionTools(t *testing.T) {
	o := startOperated(t)
	direct := newAdmin(t, london)
	awaitReplicas := func(leader int32, replicas ...int32) {
		t.Helper()
		eventually(t, func() error {
			topics, err := direct.ListTopics(t.Context(), o.orders)
			if p := topics[o.orders].Partitions[0]; err != nil || p.Leader != leader || !slices.Equal(p.Replicas, replicas) {
				return fmt.Errorf("the partition is %+v, want leader %d of %v: %w", p, leader, replicas, err)
			}
			return nil
		})
	}
	var shrink kadm.AlterPartitionAssignmentsReq
	shrink.Assign(o.orders, 0, []int32{0})
	_, err := direct.AlterPartitionAssignments(patiently(t), shrink)
	must(t, err)
	awaitReplicas(0, 0)
	// More than one fetch's worth, so that a throttle holds the move up.
	producer := newClient(t, london, kgo.DefaultProduceTopic(o.orders), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 5 {
		must(t, producer.ProduceSync(patiently(t), kgo.StringRecord(strings.Repeat(rand.Text(), 30_000))).FirstErr())
	}

	planFile := filepath.Join(t.TempDir(), "plan.json")
	plan := fmt.Sprintf(`{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [201, 1], "log_dirs": [%q, "any"]}]}`, london.Brokers[2].LogDirs[1])
	must(t, os.WriteFile(planFile, []byte(plan), 0o600))
	reassign := func(args string) string {
		return o.tool("kafka-reassign-partitions", args+" --reassignment-json-file "+planFile)
	}
	mustContain(t, reassign("--execute --throttle 1"), `"replicas":[1]`, "Successfully started partition reassignment for orders-0")
	awaitConfig(t, london, kmsg.ConfigResourceTypeTopic, o.orders, "follower.replication.throttled.replicas", "0:2")
	mustContain(t, o.tool("kafka-reassign-partitions", "--list"), "orders-0: replicas: 201,1. adding: 201.")

	reassign("--execute --additional --throttle 1000000000")
	eventually(t, func() error {
		if verified := reassign("--verify"); !strings.Contains(verified, "Clearing topic-level throttles on topic orders") {
			return fmt.Errorf("the move is not over:\n%s", verified)
		}
		return nil
	})
	awaitReplicas(0, 2, 0)
	awaitConfig(t, london, kmsg.ConfigResourceTypeTopic, o.orders, "follower.replication.throttled.replicas", "")
	dirs, err := direct.DescribeBrokerLogDirs(patiently(t), 2, nil)
	must(t, err)
	if _, there := dirs.Lookup(london.Brokers[2].LogDirs[1], o.orders, 0); !there {
		t.Error("the new replica is not in the directory that the plan named")
	}

	mustContain(t, o.tool("kafka-leader-election", "--election-type preferred --all-topic-partitions"), "(PREFERRED) for partitions orders-0\n")
	awaitReplicas(2, 2, 0)
}

func TestACLsTool(t *testing.T) {
	o := startOperated(t)
	principal := "User:" + unique("ada")
	awaitACLs := func(c *kafkarig.Cluster, want ...string) {
		t.Helper()
		direct := newAdmin(t, c)
		eventually(t, func() error {
			found, err := direct.DescribeACLs(t.Context(), kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow(principal).AllowHosts().Operations(kadm.OpAny))
			if err != nil {
				return err
			}
			var names []string
			for _, acl := range found[0].Described {
				names = append(names, acl.Name)
			}
			if slices.Sort(names); !slices.Equal(names, want) {
				return fmt.Errorf("%s has ACLs on %q, want %q", c.Name, names, want)
			}
			return nil
		})
	}
	acl := "--allow-principal " + principal + " --operation Read --topic payments --group app"
	o.tool("kafka-acls", "--add "+acl)
	awaitACLs(london, o.prefix+"-app")
	awaitACLs(tokyo, o.prefix+"-app", o.payments)

	listed := o.tool("kafka-acls", "--list")
	mustContain(t, listed, "resourceType=TOPIC, name=payments,", "resourceType=GROUP, name=app,")
	if got := strings.Count(listed, principal); got != 2 {
		t.Errorf("%d ACLs are listed, want 2:\n%s", got, listed)
	}

	o.tool("kafka-acls", "--remove --force "+acl)
	awaitACLs(london)
	awaitACLs(tokyo)
}

func TestClusterTools(t *testing.T) {
	t.Parallel()
	o := startOperated(t)
	endpoints := o.tool("kafka-cluster", "list-endpoints")
	versions := o.tool("kafka-broker-api-versions", "")
	for node, port := range map[int]int{1: 100, 101: 101, 201: 102, 2: 200} {
		mustContain(t, versions, fmt.Sprintf("127.0.0.1:%d (id: %d ", o.Port+port, node))
		mustContain(t, strings.Join(strings.Fields(endpoints), " "), fmt.Sprintf(" %d 127.0.0.1 %d ", node, o.Port+port))
	}
	mustContain(t, versions, "Metadata(3): 0 to 13 [usable: 13]", "DescribeQuorum(55): UNSUPPORTED")
}

func TestTieredOffsetsAreTheBrokersOwn(t *testing.T) {
	t.Parallel()
	topic := unique("tiered")
	createTieredTopic(t, topic)
	w := startWeaver(t, `topics: [{name: archive, cluster: tokyo, topic: %s}]`, topic)
	const earliest, latest, newest, earliestLocal, latestTiered, earliestPendingUpload = -2, -1, -3, -4, -5, -6
	ask := func(broker *kgo.Broker, name string) (answers []string) {
		for _, query := range []int64{earliest, latest, newest, earliestLocal, latestTiered, earliestPendingUpload, 0} {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Timestamp = query
			req := kmsg.NewPtrListOffsetsRequest()
			req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
			resp, err := req.RequestWith(patiently(t), broker)
			must(t, err)
			got := resp.Topics[0].Partitions[0]
			answers = append(answers, fmt.Sprintf("%d: offset %d, error %d, time %d, epoch %d", query, got.Offset, got.ErrorCode, got.Timestamp, got.LeaderEpoch))
		}
		return answers
	}

	direct := newClient(t, tokyo).Broker(0)
	awaitAnswers := func(wanted ...string) (answers []string) {
		eventually(t, func() error {
			answers = ask(direct, topic)
			for _, want := range wanted {
				if !slices.ContainsFunc(answers, func(answer string) bool { return strings.HasPrefix(answer, want+", error 0") }) {
					return fmt.Errorf("the broker answers %q, without %q", answers, want)
				}
			}
			return nil
		})
		return answers
	}
	// The answers hold still once four records are only in the tiered store, and a fifth stays local.
	awaitAnswers("-4: offset 4")
	_, err := newAdmin(t, tokyo).AlterTopicConfigs(patiently(t), []kadm.AlterConfig{{Name: "local.retention.ms", Value: new("3600000")}}, topic)
	must(t, err)
	awaitConfig(t, tokyo, kmsg.ConfigResourceTypeTopic, topic, "local.retention.ms", "3600000")
	produceValues(t, tokyo, topic, "local")
	want := awaitAnswers("-1: offset 5", "-4: offset 4", "-5: offset 3", "-6: offset 4", "0: offset 0")

	if got := ask(newClient(t, w).Broker(2), "archive"); !slices.Equal(got, want) {
		t.Errorf("weaver answers\n%q, and the broker\n%q", got, want)
	}
	for query, offset := range map[string]int{"earliest-local": 4, "latest-tiered": 3, "earliest-pending-upload": 4} {
		if got, want := runTool(t, w, "kafka-get-offsets", "--time", query), fmt.Sprintf("archive:0:%d\n", offset); got != want {
			t.Errorf("%s is %q, want %q", query, got, want)
		}
	}
}
