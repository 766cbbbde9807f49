package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/translate"
)

const withHTTP = "http: 127.0.0.1:0\n"

type watched struct {
	*testcluster.Weaver
	london, tokyo *testcluster.Cluster
	t             *testing.T
}

func watch(t *testing.T, yaml string) watched {
	t.Parallel()
	london := testcluster.New(t, "london", kfake.SeedTopics(1, "orders", "both"))
	tokyo := testcluster.New(t, "tokyo", kfake.SeedTopics(1, "payments", "both"))
	return watched{testcluster.Weave(t, yaml, london, tokyo), london, tokyo, t}
}

func (w watched) ask(method, host, path string) (*http.Response, string) {
	w.t.Helper()
	req, _ := http.NewRequestWithContext(testcluster.Context(w.t), method, fmt.Sprintf("http://127.0.0.1:%d%s", w.HTTP.Port, path), nil)
	req.Host = host
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return resp, string(body)
}

func (w watched) get(path string, wantStatus int) string {
	w.t.Helper()
	resp, body := w.ask(http.MethodGet, "", path)
	if resp.StatusCode != wantStatus {
		w.t.Fatalf("%s: status %d, want %d: %s", path, resp.StatusCode, wantStatus, body)
	}
	return body
}

// metric is 0 for a series that is absent.
func (w watched) metric(series string) float64 {
	w.t.Helper()
	match := regexp.MustCompile(`(?m)^weaver_` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(w.get("/metrics", http.StatusOK))
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func (w watched) wantMetrics(want map[string]float64) {
	w.t.Helper()
	for series, value := range want {
		if got := w.metric(series); got != value {
			w.t.Errorf("%s is %v, want %v", series, got, value)
		}
	}
}

func fetchAt(topic string, offset int64, partitions ...int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.Topics = 10<<20, []kmsg.FetchRequestTopic{{Topic: topic}}
	for _, index := range partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = index, offset, req.MaxBytes
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, partition)
	}
	return req
}

func metadataOf(names ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func TestMetricsCountEachRequestOnceOnItsCluster(t *testing.T) {
	w := watch(t, withHTTP)
	producer := w.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	const size = 900 << 10 // so that both ways it goes on in parts
	if err := producer.ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "payments", Value: make([]byte, size)}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	producer.Close()

	conn := w.Dial(t, w.Leader(w.tokyo, "payments", 0))
	var asked, answered int
	for _, req := range []*kmsg.FetchRequest{fetchAt("payments", 0, 0), fetchAt("payments", 99, 0), fetchAt("payments", 0, 7, 8), fetchAt("payments", 0, 0)} {
		sent := conn.Send(11, req)
		asked += len(sent.Frame()) - 4
		answered += 4 + len(conn.Receive(sent).AppendTo(nil))
	}
	const fetches = `{api="Fetch",cluster="tokyo"}`
	w.wantMetrics(map[string]float64{
		`cluster_requests_total{api="Produce",cluster="tokyo"}`:                               1,
		`cluster_requests_total{api="Produce",cluster="london"}`:                              0,
		`cluster_requests_total` + fetches:                                                    4,
		`cluster_request_bytes_total` + fetches:                                               float64(asked),
		`cluster_response_bytes_total` + fetches:                                              float64(answered),
		`cluster_request_duration_seconds_count` + fetches:                                    4,
		`cluster_request_duration_seconds_bucket{api="Fetch",cluster="tokyo",le="60"}`:        4,
		`cluster_errors_total{api="Fetch",cluster="tokyo",code="OFFSET_OUT_OF_RANGE"}`:        1,
		`cluster_errors_total{api="Fetch",cluster="tokyo",code="UNKNOWN_TOPIC_OR_PARTITION"}`: 1,
		`handled_requests_total{api="InitProducerID"}`:                                        1,
	})
	if got := w.metric(`cluster_request_bytes_total{api="Produce",cluster="tokyo"}`); got < size || got > size+1000 {
		t.Errorf("%v bytes were counted for a record of %d", got, size)
	}
	if took := w.metric(`cluster_request_duration_seconds_sum` + fetches); took <= 0 || took > testcluster.Patience.Seconds() {
		t.Errorf("the fetches took %v s", took)
	}
	testcluster.Eventually(t, "one connection is open", func() bool { return w.metric("connections") == 1 })

	problems, err := promlint.New(strings.NewReader(w.get("/metrics", http.StatusOK))).Lint()
	if err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestClientsChooseNoLabel(t *testing.T) {
	w := watch(t, withHTTP+"topics: [{name: orders, cluster: london}]")
	conn := w.Dial(t, translate.NoNode)
	for i := range 200 {
		testcluster.Do[*kmsg.MetadataResponse](conn, 12, metadataOf(fmt.Sprint("chosen-", i), "chosen-again"))
	}
	if _, err := conn.Write([]byte{0, 0, 0, 8, 0x7f, 0xff, 0, 0, 0, 0, 0, 0}); err != nil { // API key 32767
		t.Fatal(err)
	}
	conn.ExpectClosed()
	testcluster.Eventually(t, "the fault is counted", func() bool { return w.metric("connection_faults_total") == 1 })
	w.wantMetrics(map[string]float64{
		`refusals_total{kind="topic"}`: 400,
		`handled_errors_total{api="Metadata",code="` + kerr.TopicAuthorizationFailed.Message + `"}`: 200,
	})
	if strings.Contains(w.get("/metrics", http.StatusOK), "chosen") {
		t.Error("a client's text is in the metrics")
	}

	var state struct {
		Refusals []struct {
			Name, Why string
			Count     int
		}
	}
	if err := json.Unmarshal([]byte(w.get("/api/state", http.StatusOK)), &state); err != nil {
		t.Fatal(err)
	}
	if latest := state.Refusals[0]; len(state.Refusals) != 50 || latest.Name != "chosen-again" || latest.Count != 200 || !strings.Contains(latest.Why, "under topics") {
		t.Errorf("%d refusals are remembered, and the latest is %+v", len(state.Refusals), latest)
	}
}

func TestAnOutageShowsInMetricsAndLeavesWeaverReady(t *testing.T) {
	w := watch(t, withHTTP)
	w.wantMetrics(map[string]float64{`cluster_up{cluster="tokyo"}`: 1, `cluster_brokers{cluster="tokyo"}`: 3})
	w.tokyo.Stop()
	testcluster.Eventually(t, "tokyo is down", func() bool { return w.metric(`cluster_up{cluster="tokyo"}`) == 0 })
	w.wantMetrics(map[string]float64{`cluster_up{cluster="london"}`: 1})
	w.get("/healthz", http.StatusOK)
	w.get("/readyz", http.StatusOK)
}

func TestReloadsAreCountedAndARemovedClusterLeavesNoSeries(t *testing.T) {
	const yaml = withHTTP + "topics: [{name: orders, cluster: london}]"
	w := watch(t, yaml)
	if w.Reweave("topics: [", w.london) == nil {
		t.Fatal("half a file was reloaded")
	}
	w.wantMetrics(map[string]float64{`reloads_total{result="refused"}`: 1, "config_stale": 1, `cluster_up{cluster="tokyo"}`: 1})
	if err := w.Reweave(yaml, w.london); err != nil {
		t.Fatal(err)
	}
	w.wantMetrics(map[string]float64{`reloads_total{result="applied"}`: 1, "config_stale": 0})
	if strings.Contains(w.get("/metrics", http.StatusOK), "tokyo") {
		t.Error("tokyo still has series")
	}
}

func TestWeaverIsAliveButNotReadyWhileItShutsDown(t *testing.T) {
	w := watch(t, withHTTP)
	conn, waiting := w.Dial(t, w.Leader(w.london, "orders", 0)), fetchAt("orders", 0, 0)
	waiting.MinBytes, waiting.MaxWaitMillis = 1, int32(testcluster.Patience.Milliseconds())
	sent := conn.Send(11, waiting)
	testcluster.Eventually(t, "the fetch is in flight", func() bool { return w.metric(`cluster_requests_total{api="Fetch",cluster="london"}`) == 1 })

	var stopping sync.WaitGroup
	stopping.Go(func() { w.Shutdown(testcluster.Context(t)) })
	testcluster.Eventually(t, "weaver is not ready", func() bool {
		resp, _ := w.ask(http.MethodGet, "", "/readyz")
		return resp.StatusCode == http.StatusServiceUnavailable
	})
	w.get("/healthz", http.StatusOK)
	if err := w.london.Client(t).ProduceSync(testcluster.Context(t), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	conn.Receive(sent)
	_ = conn.Close()
	stopping.Wait()
}

func TestStatusPageIsReadOnlyAndAnswersOnlyToLoopbackNames(t *testing.T) {
	w := watch(t, withHTTP)
	for _, path := range []string{"/", "/status.js", "/api/state", "/api/rules?view=default", "/api/topics?view=default"} {
		for host, want := range map[string]int{
			"localhost:9644": http.StatusOK, "127.0.0.1": http.StatusOK, "[::1]:80": http.StatusOK,
			"example.com": http.StatusMisdirectedRequest, "localhost.example.com:9644": http.StatusMisdirectedRequest, "127.0.0.1.example.com": http.StatusMisdirectedRequest,
		} {
			resp, body := w.ask(http.MethodGet, host, path)
			if resp.StatusCode != want || !strings.HasPrefix(resp.Header.Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s as %s: %s, %v: %s", path, host, resp.Status, resp.Header, body)
			}
		}
		if resp, _ := w.ask(http.MethodPost, "", path); resp.StatusCode != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: %s", path, resp.Status)
		}
	}
	w.get("/api/topics?view=nobody", http.StatusNotFound)
	w.get("/api/rules?view=nobody", http.StatusNotFound)
	// A mesh's proxy on the same host passes on the name by which it was scraped.
	if resp, _ := w.ask(http.MethodGet, "10.0.0.7:9644", "/metrics"); resp.StatusCode != http.StatusOK {
		t.Errorf("/metrics: %s", resp.Status)
	}
}

func TestStatusPageCanBeOff(t *testing.T) {
	w := watch(t, withHTTP+"status_page: false")
	for _, path := range []string{"/", "/api/state", "/api/rules?view=default", "/api/topics?view=default"} {
		w.get(path, http.StatusNotFound)
	}
	w.get("/readyz", http.StatusOK)
}

func TestPagesShareOneListingAndPollingAsksForNone(t *testing.T) {
	w := watch(t, withHTTP)
	var listings atomic.Int32
	w.london.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if req.(*kmsg.MetadataRequest).Topics == nil {
			listings.Add(1)
		}
		return nil, nil, false
	})
	w.get("/api/state", http.StatusOK)
	w.get("/api/rules?view=default", http.StatusOK)
	if listings.Load() != 0 {
		t.Fatal("polling listed all topics")
	}
	first := w.get("/api/topics?view=default", http.StatusOK)
	after := listings.Load() // more than one if a slow broker was hedged
	if again := w.get("/api/topics?view=default", http.StatusOK); after == 0 || listings.Load() != after || again != first {
		t.Errorf("one page caused %d listings, and two caused %d", after, listings.Load())
	}

	var listing router.Listing
	if err := json.Unmarshal([]byte(first), &listing); err != nil {
		t.Fatal(err)
	}
	seen := testcluster.Do[*kmsg.MetadataResponse](w.Dial(t, translate.NoNode), 12, kmsg.NewPtrMetadataRequest()).Topics
	if len(seen) != 2 || len(listing.Topics) != 2 || listing.Topics[0].Name != *seen[0].Topic || listing.Topics[1].Name != *seen[1].Topic {
		t.Errorf("the page lists %+v, and a client sees %+v", listing.Topics, seen)
	}
	if len(listing.Collisions) != 1 || len(listing.Collisions[0].Copies) != 2 {
		t.Errorf("collisions: %+v", listing.Collisions)
	}
}
