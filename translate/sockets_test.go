package translate_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/testauth"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/internal/wire"
)

// These tests run the hot path inside weaver, between two sockets that they hold.

type wiretap struct {
	weaver         *testcluster.Weaver
	client, broker net.Conn
}

func readFrame(conn net.Conn) ([]byte, error) {
	frame := make([]byte, wire.PrefixBytes)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	_, err := io.ReadFull(conn, frame[wire.PrefixBytes:])
	return frame, err
}

// serveTopology answers weaver's own requests, and hands over a connection at its first Fetch.
func serveTopology(conn net.Conn, port int, paired chan<- net.Conn) {
	for {
		frame, err := readFrame(conn)
		if err != nil {
			_ = conn.Close()
			return
		}
		req, _ := wire.DecodeRequest(frame[wire.PrefixBytes:])
		answer := req.Body.ResponseKind()
		switch resp := answer.(type) {
		case *kmsg.ApiVersionsResponse:
			for _, key := range append(relayedKeys, kmsg.Metadata) {
				resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: key.Request().MaxVersion()})
			}
		case *kmsg.MetadataResponse:
			resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: 0, Host: "127.0.0.1", Port: int32(port)}}
			for _, topic := range topics {
				resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{Topic: &topic.Backend, TopicID: topic.id, Partitions: make([]kmsg.MetadataResponseTopicPartition, 1)})
			}
		}
		_, _ = conn.Write(wire.ResponseFrame(req.Correlation, answer))
		if req.Body.Key() == int16(kmsg.Fetch) {
			paired <- conn
			return
		}
	}
}

func newWiretap(t *testing.T, secure bool) wiretap {
	base := testport.Block(t)
	listener, err := net.Listen("tcp", testport.Addr(base+1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var listenerTLS, clusterTLS string
	var clientTLS *tls.Config
	if secure {
		ca := testauth.NewCA(t)
		pair := ca.Server("127.0.0.1")
		certificate, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
		if err != nil {
			t.Fatal(err)
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
		listenerTLS, clusterTLS = fmt.Sprintf(", tls: {cert: %q, key: %q}", pair.Cert, pair.Key), fmt.Sprintf(", tls: {ca: %q}", ca.File)
		clientTLS = ca.TLS()
		clientTLS.ServerName = "127.0.0.1"
	}
	paired := make(chan net.Conn, 1)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveTopology(conn, base+1, paired)
		}
	}()

	yaml := fmt.Sprintf(`
listeners: [{address: %q, broker_ports: %d%s}]
clusters: {b: {id: 2, bootstrap: %q%s}}
groups: [{name: "*", cluster: b, group: "tenant.*"}]
transactions: [{name: "*", cluster: b, transaction: "tenant.*"}]
topics:
`, testport.Addr(base), base, listenerTLS, testport.Addr(base+1), clusterTLS)
	for _, topic := range topics {
		yaml += fmt.Sprintf("- {name: %s, cluster: b, topic: %s}\n", topic.Virtual, topic.Backend)
	}
	cfg, err := config.Parse("weaver.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	tap := wiretap{weaver: testcluster.Start(t, cfg)}
	if tap.client, err = net.Dial("tcp", tap.weaver.Address(t, ids.Node(0))); err != nil {
		t.Fatal(err)
	}
	if secure {
		tap.client = tls.Client(tap.client, clientTLS)
	}

	// Responses may hold only topics that the connection has named.
	conn := testcluster.NewConn(t, tap.client)
	testcluster.Do[*kmsg.MetadataResponse](conn, 12, kmsg.NewPtrMetadataRequest())
	fetch := kmsg.NewPtrFetchRequest()
	for _, topic := range topics {
		fetch.Topics = append(fetch.Topics, kmsg.FetchRequestTopic{Topic: topic.Virtual, TopicID: ids.TopicToVirtual(topic.id)})
	}
	testcluster.Do[*kmsg.FetchResponse](conn, 12, fetch)
	tap.broker = <-paired
	t.Cleanup(func() { _ = tap.broker.Close() })
	byID := conn.Send(13, fetch)
	if _, err := readFrame(tap.broker); err != nil {
		t.Fatal(err)
	}
	_, _ = tap.broker.Write(wire.ResponseFrame(byID.Correlation, byID.Body.ResponseKind()))
	conn.Receive(byID)

	deadline := time.Now().Add(4 * testcluster.Patience)
	_, _ = tap.client.SetDeadline(deadline), tap.broker.SetDeadline(deadline)
	return tap
}

func writeInPieces(conn net.Conn, data []byte, random *rand.Rand) {
	for len(data) > 0 {
		n := min(len(data), 1+random.IntN(1<<random.IntN(21)))
		if _, err := conn.Write(data[:n]); err != nil {
			return
		}
		data = data[n:]
		runtime.Gosched()
	}
}

func TestWeaverGivesTheSameBytesAsKmsgOverSockets(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("TLS ", secure), func(t *testing.T) {
			tap := newWiretap(t, secure)
			g := generator{Rand: rand.New(rand.NewPCG(3, 4)), from: topics}
			var exchanges []exchange
			var requests []byte
			eachVersion(func(key kmsg.Key, version int16) {
				// The sizes reach gathering, streaming and splicing.
				for _, g.recordBytes = range []int{10, 10, 3_000, 40_000, 600_000} {
					e := g.exchange(key, version, tap.weaver.Listeners[0].Endpoint)
					exchanges, requests = append(exchanges, e), append(requests, e.request...)
				}
			})
			go writeInPieces(tap.client, requests, rand.New(rand.NewPCG(5, 6)))
			brokerDone := make(chan struct{})
			defer func() { <-brokerDone }()
			go func() {
				defer close(brokerDone)
				for i, e := range exchanges {
					if got, err := readFrame(tap.broker); err != nil || !bytes.Equal(got, e.wantRequest) {
						t.Errorf("request %d, %s: %v; got %d bytes, want %d", i, e.header, err, len(got), len(e.wantRequest))
						_ = tap.broker.Close()
						return
					}
					writeInPieces(tap.broker, e.response, g.Rand)
				}
			}()
			for i, e := range exchanges {
				got, err := readFrame(tap.client)
				if err != nil || !bytes.Equal(got, e.wantResponse) && (e.blanked == nil || !bytes.Equal(withoutBlank(e.sent, got), e.blanked)) {
					_ = tap.broker.Close()
					t.Fatalf("response %d, %s: %v; got %d bytes, want %d", i, e.header, err, len(got), len(e.wantResponse))
				}
			}
		})
	}
}

func raceDetectorIsOn() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestHotPathAllocatesNothingPerRequest(t *testing.T) {
	tap := newWiretap(t, false)
	renamed := topics[2]
	virtualID := ids.TopicToVirtual(renamed.id)
	sizes := []int{1 << 10, 1 << 20}
	if raceDetectorIsOn() {
		sizes = sizes[:1] // it makes sync.Pool drop buffers on purpose, and large frames use them
	}
	for _, size := range sizes {
		records := make([]byte, size)
		produce, produced := kmsg.NewPtrProduceRequest(), kmsg.NewPtrProduceResponse()
		produce.Acks = -1
		produce.Topics = []kmsg.ProduceRequestTopic{{Topic: renamed.Virtual, TopicID: virtualID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}
		produced.Topics = []kmsg.ProduceResponseTopic{{Topic: renamed.Backend, TopicID: renamed.id, Partitions: []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()}}}
		fetch, fetched, partition := kmsg.NewPtrFetchRequest(), kmsg.NewPtrFetchResponse(), kmsg.NewFetchResponseTopicPartition()
		partition.RecordBatches = records
		fetch.Topics = []kmsg.FetchRequestTopic{{Topic: renamed.Virtual, TopicID: virtualID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
		fetched.Topics = []kmsg.FetchResponseTopic{{Topic: renamed.Backend, TopicID: renamed.id, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}

		for req, resp := range map[kmsg.Request]kmsg.Response{produce: produced, fetch: fetched} {
			for _, version := range []int16{7, 12, 13} {
				req.SetVersion(version)
				resp.SetVersion(version)
				sent := wire.Request{Body: req}
				request, response := sent.Frame(), wire.ResponseFrame(0, resp)
				atBroker := oracleRequest(request)
				atClient := wire.ResponseFrame(0, oracleResponse(sent, response, testEndpoint))
				const rounds = 200
				measure := func() float64 {
					go func() {
						for range rounds + 1 {
							_, _ = io.ReadFull(tap.broker, atBroker)
							_, _ = tap.broker.Write(response)
						}
					}()
					return testing.AllocsPerRun(rounds, func() {
						_, _ = tap.client.Write(request)
						if _, err := io.ReadFull(tap.client, atClient); err != nil {
							t.Fatal(err)
						}
					})
				}
				// The count is of the whole process, so a health check can fall into one
				// run. An allocation for each request would show in all.
				allocations := min(measure(), measure(), measure())
				if allocations != 0 {
					t.Errorf("%s v%d of %d bytes: %v allocations for each request", kmsg.NameForKey(req.Key()), version, size, allocations)
				}
			}
		}
	}
}
