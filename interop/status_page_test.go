//go:build interop

package interop

import (
	"context"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/kafkarig"
	"github.com/topic-weaver/weaver/internal/testcluster"
	"github.com/topic-weaver/weaver/internal/testport"
	"github.com/topic-weaver/weaver/translate"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the status page")

const pageMap = `http: 127.0.0.1:0
topics:
  - {name: payments, cluster: tokyo, topic: payments-v2}
  - {name: "ml.*", cluster: ohio, topic: "features-*"}
  - {name: "audit-*", cluster: london, allow: [read]}
  - {name: "hr-*", allow: []}
  - {name: "*", cluster: [london, tokyo], create: spread}
groups:
  - {name: "billing-*", cluster: tokyo}
`

func TestStatusPage(t *testing.T) {
	clusters := []*testcluster.Cluster{
		testcluster.New(t, "london", kfake.SeedTopics(6, "orders", "shipments", "audit-logins", "events", "hr-salaries")),
		testcluster.New(t, "tokyo", kfake.SeedTopics(3, "payments-v2", "invoices", "events")),
		testcluster.New(t, "ohio", kfake.SeedTopics(12, "features-clicks", "features-scores")),
	}
	w, b := testcluster.Weave(t, pageMap, clusters...), newBrowser(t)
	stopTraffic := sendTraffic(t, w, "orders", "payments", "ml.clicks")
	conn := w.Dial(t, translate.NoNode)
	askFor := func(topic string) {
		testcluster.Do[*kmsg.MetadataResponse](conn, 12, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	}
	askFor("hr-salaries")
	askFor("hr-salaries")
	b.do(chromedp.Navigate("http://" + w.HTTP.String()))

	// The weave.
	b.awaitTexts("#names code", "audit-logins", "events", "invoices", "ml.clicks", "ml.scores", "orders", "payments", "shipments")
	b.awaitTexts("#targets :is(h4, code)", "london", "audit-logins", "events", "orders", "shipments",
		"tokyo", "events", "invoices", "payments-v2", "ohio", "features-clicks", "features-scores")
	wantThread(b, "payments", "payments-v2")
	wantThread(b, "ml.scores", "features-scores")
	b.awaitTexts("#collisions :is(code, .tag)", "events", "london", "tokyo")
	b.awaitTexts("#refusals p", `rule "hr-*" (weaver.yaml:11) hides it; give that rule an allow list`)
	b.awaitTexts(".colour1 .brokers li", "3 brokers", "0 → 2", "1 → 102", "2 → 202")
	b.await(`[...document.querySelectorAll("dd")].filter(e => parseFloat(e.textContent) > 0).length == 9`)

	b.prefer("dark")
	dark := evaluate[string](b, "getComputedStyle(document.body).backgroundColor")
	b.prefer("light")
	if light := evaluate[string](b, "getComputedStyle(document.body).backgroundColor"); light == dark {
		t.Errorf("the page is %s in both colour schemes", light)
	}
	if *screenshots != "" {
		b.await(`document.querySelector("polyline").points.length > 30`)
		b.screenshot(filepath.Join(*screenshots, "status-page.png"))
		b.prefer("dark")
	}
	stopTraffic()
	b.do(chromedp.Click(chromedp.CSS("label:has([value=topics])")))
	b.awaitTexts("#names code", "payments", "ml.*", "audit-*", "hr-*", "*")

	// A client's text stays text.
	askFor("<img src=x onerror=alert(1)>\u202e")
	b.awaitTexts("#refusals code", `<img src=x onerror=alert(1)>\u{202e}`, "hr-salaries")
	b.awaitTexts("#refusals img")

	// An outage, and a reload that is refused.
	clusters[1].Stop()
	b.awaitTexts("#summary", "2 of 3 clusters up")
	b.awaitTexts(".cluster:has(.down) h2", "tokyo")
	if w.Reweave("topics: [", clusters...) == nil {
		t.Fatal("half a file was reloaded")
	}
	b.await(`!document.querySelector("#stale").hidden`)
	if *screenshots != "" {
		b.screenshot(filepath.Join(*screenshots, "status-page-outage.png"))
	}
	b.do(chromedp.EmulateViewport(380, 800))
	b.await("document.documentElement.scrollWidth <= 380")

	// The page has listed the topics once, and has asked nobody but weaver.
	b.await(`performance.getEntriesByType("resource").filter(r => r.name.includes("api/topics")).length == 1`)
	b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)

	must(t, w.Reweave("http: 127.0.0.1:0\ntopics: [{name: orders, cluster: london}]\ngroups: [{name: 'billing-*', cluster: tokyo}]", clusters...))
	b.awaitTexts("#names code", "orders")
	w.Stop()
	b.await(`!document.querySelector("#lost").hidden`)
}

// wantThread checks that a curve starts beside a name and ends beside its topic.
func wantThread(b browser, name, topic string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll("#threads path")].some(path => [["#names", %q, 0], ["#targets", %q, path.getTotalLength()]].every(([side, text, at]) => {
		const row = [...document.querySelectorAll(side + " code")].find(e => e.textContent == text).getBoundingClientRect();
		const {y} = DOMPoint.fromPoint(path.getPointAtLength(at)).matrixTransform(path.getScreenCTM());
		return y > row.top && y < row.bottom;
	}))`, name, topic))
}

// sendTraffic writes to the topics in waves, and reads them twice.
func sendTraffic(t *testing.T, w *testcluster.Weaver, topics ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	client := w.Client(t, kgo.ConsumeTopics(topics...), kgo.ProducerBatchCompression(kgo.NoCompression()))
	second := w.Client(t, kgo.ConsumeTopics(topics...))
	var running sync.WaitGroup
	running.Go(func() {
		for tick := 0.0; ctx.Err() == nil; tick++ {
			for i, topic := range topics {
				size := 20_000 * (1.3 + math.Sin(tick/float64(25+15*i)+float64(2*i))) / float64(i+1)
				client.Produce(ctx, &kgo.Record{Topic: topic, Value: make([]byte, int(size))}, nil)
			}
			time.Sleep(40 * time.Millisecond)
		}
	})
	for _, reader := range []*kgo.Client{client, second} {
		running.Go(func() {
			defer reader.Close()
			for ctx.Err() == nil {
				reader.PollFetches(ctx)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func TestStatusPageWithManyTopicsAndViews(t *testing.T) {
	const many = 10_000
	topics, rules := make([]string, many), new(strings.Builder)
	for i := range topics {
		topics[i] = fmt.Sprintf("topic-%04d", i)
		fmt.Fprintf(rules, "      - {name: name-%04d, cluster: london, topic: %s}\n", i, topics[i])
	}
	w, b := testcluster.Weave(t, `http: 127.0.0.1:0
views:
  small:
    users: "cert:*"
    topics: [{name: only, cluster: london, topic: topic-0007}]
  large:
    users: anonymous
    topics:
`+rules.String(), testcluster.New(t, "london", kfake.SeedTopics(1, topics...))), newBrowser(t)
	b.do(chromedp.Navigate("http://" + w.HTTP.String()))
	b.awaitTexts("#names code", "only")

	b.do(chromedp.SendKeys(chromedp.CSS("#view"), "l"))
	b.awaitTexts("#range", "1 to 20 of 10,000 names")
	b.await(`document.querySelectorAll("*").length < 500`)
	b.do(chromedp.Click(chromedp.CSS("#next")))
	b.awaitTexts("#names li:first-child code", "name-0020")
	b.do(chromedp.Click(chromedp.CSS("label:has([value=topics])")))
	b.awaitTexts("#range", "1 to 20 of 10,000 rules")
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "topic-9876"))
	b.awaitTexts("#names code", "name-9876")
	t.Logf("a key in the filter takes %.0f ms", evaluate[float64](b,
		`{ const start = performance.now(); document.querySelector("#filter").oninput(); performance.now() - start }`))
}

func TestStatusPageOfTheDemo(t *testing.T) {
	binary, err := buildWeaver()
	must(t, err)
	port, output := testport.Block(t), filepath.Join(t.TempDir(), "demo.log")
	demo, err := kafkarig.Spawn(kafkarig.Command(t.Context(), binary, "demo",
		"--listen", testport.Addr(port), "--broker-ports", strconv.Itoa(port), "--http", "127.0.0.1:0"), output)
	must(t, err)
	defer demo.Kill()

	var printed []string
	eventually(t, func() error {
		if printed = regexp.MustCompile(`status page +(\S+)\n`).FindStringSubmatch(readText(t, output)); printed == nil {
			return fmt.Errorf("the demo has printed no address:\n%s", readText(t, output))
		}
		return nil
	})
	b := newBrowser(t)
	b.do(chromedp.Navigate(printed[1]))
	b.awaitTexts("#names code", "ml.clicks", "orders", "payments", "shipments")
}
