//go:build interop

package interop

// The fault test. This file has the environment and the run. The other
// faults_*_test.go files have the schedule, each kind of fault, and each
// workload with its assertions.

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// The short run is one round, which has every kind of fault.
func TestNothingIsLostThroughFaults(t *testing.T) {
	t.Parallel()
	runFaults(t, 1)
}

// Each topic exists on the cluster in its name, but most rules have both clusters.
const faultRules = `
transactions:
  - {name: "*-oslo", cluster: oslo}
topics:
  - {name: java-oslo, cluster: oslo, topic: java-v2}
  - {name: "*-paris", cluster: [paris, oslo]}
  - {name: "*-oslo", cluster: [paris, oslo], topic: "*-v2"}
`

const faultPartitionCount = 3

// faultTopic is a topic with the one log that its name may ever reach.
type faultTopic struct {
	name, backendName     string
	cluster, otherCluster *kafkarig.Cluster
	partitionCount        int32
}

// faultRun is two weavers behind a balancer, their clusters, and their clients.
type faultRun struct {
	t           *testing.T
	random      *rand.Rand
	faultCounts map[string]int

	balancer    *balancer
	instances   []*faultInstance
	paris, oslo *kafkarig.Cluster // with three brokers, and with one

	// Each list has a topic on paris, and one on oslo.
	javaTopics      []faultTopic // written by javaProducer
	groupTopics     []faultTopic // written by franz-go, and read by the groups
	ledgerTopics    []faultTopic // written in transactions
	collidingTopics []faultTopic // have a stray copy for the whole run

	strayCopy    *faultTopic // the topic in use that has one now, if any
	javaProducer numberedProducer
	groups       *groupWorkload
	transactions *transactionWorkload
}

// runFaults injects whole rounds until it has reached minFaultCount. WEAVER_SEED sets the seed.
func runFaults(t *testing.T, minFaultCount int) {
	seed := getEnvUint(t, "WEAVER_SEED", 1)
	r := startFaultRun(t, seed)
	r.javaProducer = startNumbered(t, r.balancer, getTopicNames(r.javaTopics), "delivery.timeout.ms=600000", "max.block.ms=600000", "linger.ms=40")
	stopFranzProducer := startNumberedFranzProducer(t, r.balancer, r.groupTopics)
	r.groups = startGroupWorkload(t, r.balancer, r.groupTopics, seed)
	r.transactions = startTransactionWorkload(t, r.balancer, r.ledgerTopics)
	r.javaProducer.AwaitProgress()
	r.waitForCheckpoint()
	r.waitForCheckpoint()

	startTime := time.Now()
	for r.countFaults() < minFaultCount {
		r.injectRound()
	}
	duration := time.Since(startTime).Round(time.Second)

	r.waitForCheckpoint()
	javaCount, javaRetryCount := r.javaProducer.Stop()
	franzCount := stopFranzProducer()
	r.transactions.stopAndVerify()
	r.groups.waitForAllRecords()
	for i := range r.javaTopics {
		checkNumbered(t, r.javaTopics[i].cluster, r.javaTopics[i].backendName, javaCount)
		checkNumbered(t, r.groupTopics[i].cluster, r.groupTopics[i].backendName, franzCount)
	}
	r.verifyOtherLogs()

	for _, name := range slices.Sorted(maps.Keys(r.faultCounts)) {
		t.Logf("%4d times: %s", r.faultCounts[name], name)
	}
	t.Logf("seed %d: %d faults in %s; Java wrote %d records (%d retried) and franz-go %d",
		seed, r.countFaults(), duration, len(r.javaTopics)*javaCount, javaRetryCount, len(r.groupTopics)*faultPartitionCount*franzCount)
}

func startFaultRun(t *testing.T, seed uint64) *faultRun {
	r := &faultRun{t: t, random: rand.New(rand.NewPCG(seed, 0)), faultCounts: map[string]int{}}
	clusters := startClusters(t, kafkarig.Options{Name: "paris", ID: 1, Brokers: 3}, kafkarig.Options{Name: "oslo", ID: 2})
	r.paris, r.oslo = clusters[0], clusters[1]
	r.javaTopics = r.createTopicPair("java", 1)
	r.groupTopics = r.createTopicPair("go", faultPartitionCount)
	r.ledgerTopics = r.createTopicPair("ledger", faultPartitionCount)
	r.collidingTopics = r.createTopicPair("colliding", 1)
	for _, topic := range r.collidingTopics {
		r.createStrayCopy(topic)
	}
	r.balancer = startBalancer(t)
	for _, w := range r.balancer.Weavers {
		w.WriteConfig("%s", r.formatConfig(""))
		r.instances = append(r.instances, newFaultInstance(t, w))
	}
	startInstances(r.instances...)
	return r
}

func (r *faultRun) createTopicPair(prefix string, partitionCount int32) []faultTopic {
	pair := []faultTopic{
		{prefix + "-paris", prefix + "-paris", r.paris, r.oslo, partitionCount},
		{prefix + "-oslo", prefix + "-v2", r.oslo, r.paris, partitionCount},
	}
	for _, topic := range pair {
		createTopic(r.t, topic.cluster, topic.backendName, partitionCount)
	}
	return pair
}

func (r *faultRun) formatConfig(extraTopicRules string) string {
	return kafkarig.ClustersYAML(r.paris, r.oslo) + faultRules + extraTopicRules
}

// waitForCheckpoint bounds how far the groups and the transactional producers can fall behind the faults.
func (r *faultRun) waitForCheckpoint() {
	r.groups.waitForCheckpoint()
	r.transactions.waitForCheckpoint()
}

// waitForRecovery calls check until it returns nil, and logs the cause of a long wait.
func waitForRecovery(t *testing.T, check func() error) {
	t.Helper()
	const minLoggedWait = 5 * time.Second
	startTime := time.Now()
	var lastErr error
	eventually(t, func() error {
		err := check()
		lastErr = cmp.Or(err, lastErr)
		return err
	})
	if wait := time.Since(startTime); wait >= minLoggedWait {
		t.Logf("waited %s: %v", wait.Round(time.Second), lastErr)
	}
}

func getTopicNames(topics []faultTopic) (names []string) {
	for _, topic := range topics {
		names = append(names, topic.name)
	}
	return names
}

func getEnvUint(t *testing.T, name string, defaultValue uint64) uint64 {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return defaultValue
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s must be a non-negative integer: %v", name, err)
	}
	return value
}

// startClusters starts clusters of the test's own, side by side.
func startClusters(t *testing.T, options ...kafkarig.Options) []*kafkarig.Cluster {
	t.Helper()
	clusters, dir := make([]*kafkarig.Cluster, len(options)), t.TempDir()
	var starting errgroup.Group
	for i, o := range options {
		starting.Go(func() (err error) {
			if clusters[i], err = kafkarig.StartCluster(t.Context(), dir, o); err == nil {
				t.Cleanup(clusters[i].Close)
			}
			return err
		})
	}
	must(t, starting.Wait())
	return clusters
}
