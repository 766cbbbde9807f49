//go:build interop

package interop

// Outages of clusters and brokers, and starts of weaver during them.

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// freezeCluster lasts for a time that weaver may or may not detect.
func (r *faultRun) freezeCluster() {
	c := pickRandom(r, []*kafkarig.Cluster{r.paris, r.oslo})
	must(r.t, c.Freeze())
	r.injectNested(nestableFaults, 2, 2500*time.Millisecond)
	must(r.t, c.Thaw())
}

// killBroker picks from the cluster that has replicas. A broker that restarts
// remembers only each producer's last batch, so where no replica takes over,
// Kafka itself duplicates earlier ones that it stored but had not acknowledged.
func (r *faultRun) killBroker() {
	r.restorePreferredLeaders()
	must(r.t, pickRandom(r, r.paris.Brokers).Kill())
	r.injectNested(nestableFaults, 2, 2500*time.Millisecond)
	started := make(chan error, 1)
	go func() { started <- r.paris.Start(r.t.Context()) }()
	r.injectNested(nestableFaults, 5, 2*time.Second)
	must(r.t, <-started)
}

// restorePreferredLeaders waits for full ISRs, and makes every broker of paris a leader and a coordinator again.
func (r *faultRun) restorePreferredLeaders() {
	admin := newAdmin(r.t, r.paris)
	defer admin.Close()
	eventually(r.t, func() error {
		topics, err := admin.ListTopicsWithInternal(patiently(r.t))
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(p.Replicas) {
				err = fmt.Errorf("%s-%d has the ISR %v of the replicas %v", p.Topic, p.Partition, p.ISR, p.Replicas)
			}
		})
		if err == nil {
			_, err = admin.ElectLeaders(patiently(r.t), kadm.ElectPreferredReplica, topics.TopicsSet())
		}
		return err
	})
}

func (r *faultRun) startWithSnapshot() {
	r.waitForSavedPins()
	r.restartDuringOutage(func(*faultInstance) {})
}

// startWithoutSnapshot first removes the stray copy of a topic in use: an instance
// with no pin rejects that name by design. The colliding topics keep theirs.
func (r *faultRun) startWithoutSnapshot() {
	r.removeStrayCopy()
	r.groups.allowUnknownTopicExits.Store(true)
	r.restartDuringOutage(func(w *faultInstance) { must(r.t, os.RemoveAll(w.StateDirectory())) })
	r.waitForSavedPins()
}

// restartDuringOutage freezes a cluster, and restarts one instance or both. It calls prepare while each is down.
func (r *faultRun) restartDuringOutage(prepare func(*faultInstance)) {
	topic := pickRandom(r, r.collidingTopics)
	instances := pickRandom(r, [][]*faultInstance{r.instances[:1], r.instances[1:], r.instances})
	must(r.t, topic.cluster.Freeze())
	for _, w := range instances {
		w.kill()
		prepare(w)
	}
	startInstances(instances...)
	r.requireWriteFailure(instances[0], topic)
	r.sleepRandomly(2 * time.Second)
	must(r.t, topic.cluster.Thaw())
}

// requireWriteFailure writes through w to a topic whose cluster is frozen. Only its stray copy could acknowledge that.
func (r *faultRun) requireWriteFailure(w *faultInstance, topic faultTopic) {
	client := newClient(r.t, w, kgo.Dialer(w.dialDirectly), kgo.DisableIdempotentWrite())
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	result := make(chan error, 1)
	client.Produce(ctx, &kgo.Record{Topic: topic.name}, func(_ *kgo.Record, err error) { result <- err })
	select {
	case err := <-result:
		if err == nil {
			r.t.Fatalf("weaver on %s acknowledged a write to %s while %s was frozen", w.Bootstrap(), topic.name, topic.cluster.Name)
		}
	case <-ctx.Done():
	}
}

// dialDirectly connects to the instance's own listener for an advertised address, not to the balancer.
func (w *faultInstance) dialDirectly(ctx context.Context, network, address string) (net.Conn, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(w.Host, port))
}
