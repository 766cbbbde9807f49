package router_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

func mutualTLS(ca *testauth.CA, pair testauth.Pair) *tls.Config {
	config := ca.TLS(pair)
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

func listenerTLS(pair testauth.Pair, clientCA string) string {
	return fmt.Sprintf("tls: {cert: %q, key: %q, client_ca: %q}", pair.Cert, pair.Key, clientCA)
}

func clusterTLS(pair testauth.Pair, ca string) string {
	return fmt.Sprintf("tls: {cert: %q, key: %q, ca: %q}", pair.Cert, pair.Key, ca)
}

// servesOverTLS reports whether a new connection gets an answer.
func servesOverTLS(t *testing.T, w *testcluster.Weaver, trust *tls.Config) bool {
	conn, err := tls.Dial("tcp", w.Bootstrap, trust)
	if err != nil {
		return false
	}
	defer conn.Close()
	request := wire.Request{Body: kmsg.NewPtrApiVersionsRequest()}
	_, _ = conn.Write(request.Frame()) // a failure shows in the answer
	_, err = testcluster.NewConn(t, conn).TryReceive(request)
	return err == nil
}

func TestCertificatesChooseTheViewOnOnePort(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	c := testcluster.New(t, "london", kfake.SeedTopics(1, "orders"))
	w := securedSetup{
		listener: `advertise: "b{node}.kafka.test", ` + listenerTLS(ca.Server("127.0.0.1", "*.kafka.test"), ca.File),
		rest:     `views: {etl: {users: "cert:CN=etl-*", topics: [{name: orders, cluster: london}]}}`,
	}.start(t, c)
	for broker := range int32(3) {
		if err := c.MoveTopicPartition("orders", 0, broker); err != nil {
			t.Fatal(err)
		}
		newOrdersClient(t, w, overTLS(ca.TLS(ca.Client("etl-1")))).echo()
	}
	if servesOverTLS(t, w, ca.TLS(ca.Client("intern"))) {
		t.Error("a certificate that is in no view was served")
	}
	awaitWarning(t, w, `"cert:CN=intern" is in no view`)
}

func TestACertificateWithoutASubjectIsNotAnonymous(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	w := securedSetup{
		listener: listenerTLS(ca.Server(), ca.File),
		rest:     `views: {local: {users: anonymous, operator: true, topics: [{name: "*", cluster: london}]}}`,
	}.start(t, securedCluster(t))
	if servesOverTLS(t, w, ca.TLS(ca.Issue(x509.Certificate{DNSNames: []string{"etl.test"}}))) {
		t.Fatal("it was given the view of anonymous clients")
	}
	awaitWarning(t, w, `"cert:" is in no view`)
}

func TestTheSASLNameCountsOverMutualTLS(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	w := securedSetup{listener: "sasl: PLAIN, " + listenerTLS(ca.Server(), ca.File), rest: aliceAndBob + `
views:
  shop: {users: [alice, bob], topics: [{name: orders, cluster: london}]}
  machines: {users: "cert:*"}`}.start(t, securedCluster(t))
	etl := overTLS(ca.TLS(ca.Client("etl-1")))
	newOrdersClient(t, w, etl, kgo.SASL(byPLAIN("alice", "s3cret-a"))).echo()
	newOrdersClient(t, w, etl)
	awaitWarning(t, w, "set its security.protocol to SASL_SSL")
}

func TestTLSSettingsThatDoNotFitTheListener(t *testing.T) {
	t.Parallel()
	ca, stranger, c := testauth.NewCA(t), testauth.NewCA(t), securedCluster(t)
	secured, open := securedSetup{listener: listenerTLS(ca.Server(), ca.File)}.start(t, c), securedSetup{}.start(t, c)
	presenting := func(config *tls.Config) *tls.Config {
		trust := ca.TLS()
		trust.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
		return trust
	}
	expired := ca.Issue(x509.Certificate{Subject: pkix.Name{CommonName: "old"}, NotAfter: time.Now().Add(-time.Hour)})
	old := ca.TLS()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	for _, row := range []struct {
		weaver *testcluster.Weaver
		client *tls.Config
		logged string
	}{
		{open, ca.TLS(), "check the client's security.protocol, or add tls to the listener"},
		{secured, ca.TLS(), "sent no certificate, which tls.client_ca requires"},
		{secured, presenting(ca.TLS(stranger.Client("etl"))), "add that CA to the listener's tls.client_ca"},
		{secured, presenting(ca.TLS(expired)), "the client's certificate has expired"},
		{secured, stranger.TLS(), "it must trust the CA of tls.cert"},
		{secured, old, "check its ssl.enabled.protocols"},
	} {
		if servesOverTLS(t, row.weaver, row.client) {
			t.Errorf("served, instead of logging %q", row.logged)
		}
		awaitWarning(t, row.weaver, row.logged)
	}
	secured.Dial(t, translate.NoNode).Send(0, kmsg.NewPtrApiVersionsRequest())
	awaitWarning(t, secured, "set its security.protocol to SSL or SASL_SSL")
}

func TestTLSSettingsThatDoNotFitTheCluster(t *testing.T) {
	t.Parallel()
	ca, stranger := testauth.NewCA(t), testauth.NewCA(t)
	mutual := mutualTLS(ca, ca.Server())
	older := mutual.Clone()
	older.MaxVersion = tls.VersionTLS12
	trusting := fmt.Sprintf("tls: {ca: %q}", ca.File)
	for _, row := range []struct {
		broker       *tls.Config
		keys, logged string
	}{
		{mutual, "", "if that port speaks TLS, add tls to the cluster"},
		{nil, trusting, "if that port is plaintext, remove the cluster's tls"},
		{mutual, clusterTLS(ca.Client("weaver"), stranger.File), "set the cluster's tls.ca"},
		{ca.TLS(ca.Server("kafka.test")), trusting, "set the cluster's tls.server_name"},
		{mutual, trusting, "the cluster's tls.cert and tls.key"},
		{older, trusting, "the cluster's tls.cert and tls.key"},
		{mutual, clusterTLS(stranger.Client("weaver"), ca.File), "the cluster's tls.cert is from a CA that it trusts"},
		{older, clusterTLS(stranger.Client("weaver"), ca.File), "the cluster's tls.cert is from a CA that it trusts"},
	} {
		awaitWarning(t, securedSetup{cluster: row.keys}.start(t, securedCluster(t, kfake.TLS(row.broker))), row.logged)
	}
}

// Only new connections meet the refusal, so the cluster stays up and a client's own upstream is the one to fail.
func TestABrokerThatStopsTrustingWeaversCertificate(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	var broker atomic.Pointer[tls.Config]
	broker.Store(mutualTLS(ca, ca.Server()))
	w := securedSetup{cluster: clusterTLS(ca.Client("weaver"), ca.File)}.start(t, clusterWithTLSOf(t, &broker))
	conn := w.Dial(t, 1)
	expectOrdersListed(t, conn)

	broker.Store(mutualTLS(testauth.NewCA(t), ca.Server()))
	conn.Send(5, &kmsg.ListOffsetsRequest{Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "orders", Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 1)}}})
	awaitWarning(t, w, "cannot reach broker 0 of cluster london")
	awaitWarning(t, w, "the cluster's tls.cert")
}

func clusterWithTLSOf(t *testing.T, broker *atomic.Pointer[tls.Config]) *testcluster.Cluster {
	return securedCluster(t, kfake.TLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return broker.Load(), nil }}))
}

func TestRecordsOfEverySizeCrossTLSOnBothSides(t *testing.T) {
	t.Parallel()
	ca := testauth.NewCA(t)
	w := securedSetup{listener: listenerTLS(ca.Server(), ca.File), cluster: clusterTLS(ca.Client("weaver"), ca.File)}.
		start(t, securedCluster(t, kfake.TLS(mutualTLS(ca, ca.Server()))))
	client := newOrdersClient(t, w, overTLS(ca.TLS(ca.Client("app"))), kgo.ProducerBatchCompression(kgo.NoCompression()))
	source := rand.NewChaCha8([32]byte{})
	sent := make([]*kgo.Record, 100)
	for i := range sent {
		sent[i] = kgo.SliceRecord(make([]byte, 1+source.Uint64()%(900<<(i%11))))
		_, _ = source.Read(sent[i].Value)
	}
	ctx := testcluster.Context(t)
	if err := client.ProduceSync(ctx, sent...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	for read := 0; read < len(sent) && !t.Failed(); {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if read++; !bytes.Equal(r.Value, sent[r.Offset].Value) {
				t.Errorf("record %d has changed", r.Offset)
			}
		})
	}
	client.expectNoDisconnect()
}

// mountedTLS is a directory of TLS files that are swapped by one symlink, as Kubernetes does.
type mountedTLS struct {
	testauth.Pair
	ca   string
	t    *testing.T
	link string
}

func newMountedTLS(t *testing.T, ca *testauth.CA) mountedTLS {
	link := filepath.Join(t.TempDir(), "current")
	m := mountedTLS{testauth.Pair{Cert: link + "/tls.crt", Key: link + "/tls.key"}, link + "/ca.crt", t, link}
	m.swap(ca.Server(), ca)
	return m
}

func (m mountedTLS) swap(pair testauth.Pair, ca *testauth.CA) {
	dir := m.t.TempDir()
	for _, link := range [][2]string{{pair.Cert, dir + "/tls.crt"}, {pair.Key, dir + "/tls.key"}, {ca.File, dir + "/ca.crt"}, {dir, m.link + ".next"}} {
		if err := os.Symlink(link[0], link[1]); err != nil {
			m.t.Fatal(err)
		}
	}
	if err := os.Rename(m.link+".next", m.link); err != nil {
		m.t.Fatal(err)
	}
}

func TestCertificatesAreSwappedOnBothSidesUnderLoad(t *testing.T) {
	t.Parallel()
	old, next := testauth.NewCA(t), testauth.NewCA(t)
	var broker atomic.Pointer[tls.Config]
	broker.Store(mutualTLS(old, old.Server()))
	c := clusterWithTLSOf(t, &broker)
	front, back := newMountedTLS(t, old), newMountedTLS(t, old)
	w := securedSetup{listener: listenerTLS(front.Pair, front.ca), cluster: clusterTLS(back.Pair, back.ca)}.start(t, c)

	oldTrust, nextTrust := old.TLS(old.Client("app")), next.TLS(next.Client("app"))
	reader := newOrdersClient(t, w, overTLS(oldTrust))
	reader.echo()
	writer := newOrdersClient(t, w, overTLS(oldTrust))
	writer.echo()
	var writing atomic.Bool
	writing.Store(true)
	written := make(chan error)
	go func() {
		var err error
		for ctx := testcluster.Context(t); err == nil && writing.Load(); {
			err = writer.ProduceSync(ctx, kgo.StringRecord("load")).FirstErr()
		}
		written <- err
	}()
	resuming := old.TLS(old.Client("app"))
	resuming.InsecureSkipVerify, resuming.ClientSessionCache = true, tls.NewLRUClientSessionCache(1)
	if !servesOverTLS(t, w, resuming) {
		t.Error("a client with a session cache was not served")
	}

	broker.Store(mutualTLS(next, next.Server()))
	back.swap(next.Server(), next)
	newOrdersClient(t, w, overTLS(oldTrust)).echo()
	front.swap(next.Server(), next)
	newOrdersClient(t, w, overTLS(nextTrust)).echo()
	if servesOverTLS(t, w, resuming) {
		t.Error("a certificate from the withdrawn CA was served")
	}

	mismatched := testauth.Pair{Cert: next.Server().Cert, Key: next.Server().Key}
	front.swap(mismatched, next)
	back.swap(mismatched, next)
	newOrdersClient(t, w, overTLS(nextTrust)).echo()
	if reports := w.Logged("cannot be used; keeping the previous ones"); len(reports) != 2 {
		t.Errorf("want the mismatched pair reported once for each side, got %q", reports)
	}

	writing.Store(false)
	if err := <-written; err != nil {
		t.Error(err)
	}
	reader.echo()
	reader.expectNoDisconnect()
	writer.expectNoDisconnect()
}
