//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testport"
)

// delayingRelay is a TCP relay with the latency of a long link.
type delayingRelay struct {
	net.Listener
	roundTripTime atomic.Int64 // a time.Duration, for new connections
}

func listenDelayingRelay(t *testing.T, address string) *delayingRelay {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &delayingRelay{Listener: listener}
}

func (r *delayingRelay) serve(target string) {
	for client, err := r.Accept(); err == nil; client, err = r.Accept() {
		go func() {
			roundTripTime := time.Duration(r.roundTripTime.Load())
			time.Sleep(roundTripTime) // the TCP handshake
			broker, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				return
			}
			go copyWithDelay(broker, client, roundTripTime/2)
			copyWithDelay(client, broker, roundTripTime/2)
		}()
	}
}

func copyWithDelay(destination, source net.Conn, delay time.Duration) {
	type chunk struct {
		data  []byte
		dueAt time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for byteCount, err := source.Read(buffer); err == nil; byteCount, err = source.Read(buffer) {
			chunks <- chunk{bytes.Clone(buffer[:byteCount]), time.Now().Add(delay)}
		}
	}()
	for next := range chunks {
		time.Sleep(time.Until(next.dueAt))
		_, _ = destination.Write(next.data) // the copy in the other direction ends on a failure
	}
	_ = destination.Close()
}

// The subtests share one broker, and run in order: the last sets a quota and freezes it.
func TestBrokerBehindADifficultNetwork(t *testing.T) {
	t.Parallel()
	base := testport.Block(t)
	relay, closedAddress := listenDelayingRelay(t, testport.Addr(base)), testport.Addr(base+1)
	ca := testauth.NewCA(t)
	certificate := ca.Server("127.0.0.1")
	lima := startCluster(t, kafkarig.Options{
		Name: "lima", ID: 1, Users: map[string]string{"weaver": "s3cret-w", "reports": "s3cret-r"},
		Listeners: []kafkarig.Listener{
			{Name: "DISTANT", SASL: true, Cert: certificate.Cert, Key: certificate.Key, Advertise: relay.Addr().String()},
			{Name: "CLOSED", Advertise: closedAddress},
		},
	})
	go relay.serve(lima.SeedsOf("DISTANT")[0])
	createTopic(t, lima, "orders", 1)

	for _, row := range []struct {
		roundTripTime time.Duration
		viewKeys      string
	}{
		{260 * time.Millisecond, "credentials: {lima: {mechanism: SCRAM-SHA-512, username: reports, password: s3cret-r}}"},
		{400 * time.Millisecond, ""},
	} {
		t.Run(fmt.Sprint("SASL_SSL with a round trip of ", row.roundTripTime), func(t *testing.T) {
			relay.roundTripTime.Store(int64(row.roundTripTime))
			w := newWeaver(t)
			w.WriteConfig(`
listeners: [{address: %q, broker_ports: %d, sasl: PLAIN}]
clusters:
  lima: {id: 1, bootstrap: %q, tls: {ca: %q}, sasl: {mechanism: SCRAM-SHA-512, username: weaver, password: s3cret-w}}
users: {alice: {password: s3cret-a}}
views:
  reports: {users: alice, topics: [{name: orders, cluster: lima}], %s}`, w.Bootstrap(), w.Port, relay.Addr(), ca.File, row.viewKeys)
			w.Start()
			client := newClient(t, w, kgo.SASL(plain.Auth{User: "alice", Pass: "s3cret-a"}.AsMechanism()))
			value := unique("record")
			must(t, client.ProduceSync(patiently(t), &kgo.Record{Topic: "orders", Value: []byte(value)}).FirstErr())
			mustContain(t, strings.Join(readValues(t, lima, "orders"), " "), value)
			if strings.Contains(w.Log(), "cluster is down") {
				t.Error("the distant cluster was marked down")
			}
		})
	}

	t.Run("a rejected login quotes the broker", func(t *testing.T) {
		relay.roundTripTime.Store(0)
		w := startWeaver(t, "clusters:\n  lima: {id: 1, bootstrap: %q, tls: {ca: %q}, sasl: {mechanism: PLAIN, username: weaver, password: s3cret-x}}", relay.Addr(), ca.File)
		w.AwaitLog("Invalid username or password")
	})

	t.Run("a closed advertised port", func(t *testing.T) {
		bootstrap := lima.SeedsOf("CLOSED")
		w := newWeaver(t)
		w.WriteConfig("http: %q\nclusters:\n  lima: {id: 1, bootstrap: %q}", w.getHTTPAddress(), bootstrap[0])
		w.Start()
		cluster, err := backend.NewCluster(config.Cluster{Bootstrap: bootstrap}, backend.Hooks{Changes: new(atomic.Uint64)}, zap.NewNop())
		must(t, err)
		cluster.Watch()
		defer cluster.Close()
		waitForUnreachable := func(expected string) {
			eventually(t, func() error {
				var got string
				for _, b := range cluster.UnreachableBrokers() {
					got += fmt.Sprint(b.ID, "@", b.Address)
				}
				if got != expected || !cluster.Up() {
					return fmt.Errorf("the unreachable brokers are %q, expected %q; the cluster's error is %w", got, expected, cluster.State().Err)
				}
				return nil
			})
		}
		waitForUnreachable("0@" + closedAddress)
		w.AwaitLog("broker is unreachable")
		mustContain(t, w.Log(), `"broker":0`, closedAddress)
		w.waitForMetricAboveZero(`weaver_broker_unreachable{broker="0",cluster="lima"}`)

		go listenDelayingRelay(t, closedAddress).serve(bootstrap[0])
		waitForUnreachable("")
		w.AwaitLog("broker is reachable")
	})

	t.Run("a throttled health check notices only a real outage", func(t *testing.T) {
		setRequestQuota(t, lima, "client-id", new(backend.OwnClientID))
		dialMetadataConn(t, lima.Bootstrap(), backend.OwnClientID).requestUntilThrottled("orders")
		w := newWeaver(t)
		w.WriteConfig("http: %q\n%s", w.getHTTPAddress(), kafkarig.ClustersYAML(lima))
		w.Start()
		dialCount, checkCount := countClusterRequests(t, w, "lima", "ApiVersions"), countClusterRequests(t, w, "lima", "Metadata")
		eventually(t, func() error {
			if count := countClusterRequests(t, w, "lima", "Metadata") - checkCount; count < 7 {
				return fmt.Errorf("only %d Metadata requests have been sent", count)
			}
			return nil
		})
		if count := countClusterRequests(t, w, "lima", "ApiVersions") - dialCount; count > 3 { // the snapshot's listing dials too
			t.Errorf("the health checks took %d new connections", count)
		}
		expectNoOutage(t, w)

		must(t, lima.Freeze())
		frozenAt := time.Now()
		w.AwaitLog("cluster is down")
		elapsed := time.Since(frozenAt)
		must(t, lima.Thaw())
		t.Logf("the freeze was noticed after %s", elapsed)
		if elapsed > 5*time.Second {
			t.Error("expected at most 5s")
		}
	})
}
