package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

type holdings struct {
	descriptors, goroutines, connections int
	series                               []string
}

var seriesName = regexp.MustCompile(`(?m)^weaver_\w+(\{.*\})?`)

func measureHoldings(t *testing.T, w *testcluster.Weaver, address string) holdings {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	page, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	return holdings{len(open), runtime.NumGoroutine(), int(w.Proxy.Connections()), seriesName.FindAllString(string(page), -1)}
}

// It counts the whole process, so it does not run in parallel.
func TestReloadsAmongUnfinishedConnectionsLeakNothing(t *testing.T) {
	london, tokyo := testcluster.New(t, "london", kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")), testcluster.New(t, "tokyo", kfake.NumBrokers(1), kfake.SeedTopics(1, "payments"))
	paris := testcluster.New(t, "paris", kfake.NumBrokers(1)) // only ever in a config that is refused
	metrics := testport.Addr(testport.Block(t))
	settings := "http: " + metrics + "\n"
	w := testcluster.Weave(t, settings, london)
	frame := func(version int16, req kmsg.Request) []byte {
		req.SetVersion(version)
		return (&wire.Request{Body: req}).Frame()
	}
	fetch := func(topic string) kmsg.Request {
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
		return req
	}
	hello := frame(0, kmsg.NewPtrApiVersionsRequest())

	// Clients stay silent, stop within their first request, or leave while weaver dials.
	round := func(i int) {
		topics := fmt.Sprintf("topics: [{name: spare-%d, cluster: london}, {name: '*', cluster: [london, tokyo]}]", i)
		if err := w.Reweave(settings+topics, london, tokyo); err != nil {
			t.Fatal(err)
		}
		for address, topic := range map[string]string{w.Address(t, 1): "orders", w.Address(t, 2): "payments"} {
			for n, sent := range [][]byte{nil, hello[:6], hello, frame(12, fetch(topic))} {
				conn, err := net.Dial("tcp", address)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = conn.Write(sent)
				if (i+n)%2 == 0 {
					_ = conn.Close()
				} else {
					defer func() { _ = conn.Close() }()
				}
			}
		}
		if w.Reweave(settings, london, tokyo, paris) == nil {
			t.Fatal("a half-written file was taken")
		}
		if err := w.Reweave(settings+"topics: [{name: '*', cluster: london}]", london); err != nil {
			t.Fatal(err)
		}
	}
	var before holdings
	settled := func(enough func(holdings) bool) (now holdings) {
		for deadline := time.Now().Add(testcluster.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if now = measureHoldings(t, w, metrics); now.connections == 0 && enough(now) {
				return now
			}
		}
		now.series = slices.DeleteFunc(now.series, func(name string) bool { return slices.Contains(before.series, name) })
		t.Fatalf("weaver still holds %+v, of series only the new ones", now)
		return now
	}
	// A series appears at its first use, which clients that leave early may or may not reach.
	for _, node := range []translate.NodeID{translate.NoNode, 1} {
		conn := w.Dial(t, node)
		testcluster.Do[*kmsg.ApiVersionsResponse](conn, 0, kmsg.NewPtrApiVersionsRequest())
		testcluster.Do[*kmsg.FetchResponse](conn, 12, fetch("orders"))
		_ = conn.Close()
	}
	round(0)
	before = settled(func(holdings) bool { return true })
	for i := range 100 {
		round(i)
	}
	// A few pooled connections come and go; a leak would be a hundred.
	const pooled = 10
	settled(func(now holdings) bool {
		return now.descriptors <= before.descriptors+pooled && now.goroutines <= before.goroutines+pooled && slices.Equal(now.series, before.series)
	})
}
