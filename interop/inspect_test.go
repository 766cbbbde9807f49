//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/topic-weaver/weaver/internal/testport"
)

func TestCommandsAndMetricsAgreeWithRealClusters(t *testing.T) {
	topic := unique("payments-v2")
	createTopic(t, tokyo, topic, 2)
	w := newWeaver(t)
	address := testport.Addr(w.Port + 1)
	w.WriteConfig("http: %s\ntopics: [{name: payments, cluster: tokyo, topic: %s}, {name: absent, cluster: [london, tokyo], topic: %s}]", address, topic, unique("absent"))
	run := func(command string, args ...string) string {
		t.Helper()
		out, err := w.Command(command, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
		return string(out)
	}
	mustContain(t, run("check", "--connect"), "broker 2, advertised as", "everything that it names answers")
	mustContain(t, run("topics"), "payments  tokyo    "+topic+"  2 ")
	// The second finds it missing too, as asking does not create it.
	for range 2 {
		mustContain(t, run("explain", "topic", "absent", "--json"), `"status": "missing"`)
	}

	w.Start()
	produceValues(t, w, "payments", "hello")
	resp, err := http.Get(fmt.Sprintf("http://%s/metrics", address))
	must(t, err)
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	must(t, err)
	mustContain(t, string(metrics), `weaver_cluster_brokers{cluster="london"} 3`, `weaver_cluster_request_duration_seconds_count{api="Produce",cluster="tokyo"}`)
}
