// The weaver configs in these examples are loaded by the tests of package config.
package examples_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"gopkg.in/yaml.v3"

	"github.com/topic-weaver/weaver/internal/metrics"
)

var (
	metricName = regexp.MustCompile(`\b(?:weaver|process)_\w+`)
	labelUse   = regexp.MustCompile(`(\w+)(?:=~?|!~|!=)"|(?:by|on) \(([\w, ]+)\)`)
	word       = regexp.MustCompile(`\w+`)
)

// served returns the labels of each series name, for a weaver that has done everything once.
func served(t *testing.T) map[string][]string {
	traffic := new(metrics.Traffic)
	traffic.Of(kmsg.Produce).Response(metrics.Now(), 0, metrics.CodesOf(&kmsg.FetchResponse{ErrorCode: 1}))
	families, err := metrics.NewRegistry(func() metrics.Reading {
		return metrics.Reading{
			Clusters: []metrics.Cluster{{Traffic: traffic, UnreachableBrokers: []int32{0}}}, StrayCopies: []metrics.StrayCopy{{}},
			Handled: traffic, Refusals: new(metrics.Refusals), Reloads: new(metrics.Reloads),
		}
	}).Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string][]string{}
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if family.GetMetric()[0].Histogram != nil {
			series[family.GetName()+"_bucket"] = append(labels, "le")
		} else {
			series[family.GetName()] = labels
		}
	}
	return series
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func queriesIn(node *yaml.Node) (queries []string) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && (child.Value == "expr" || child.Value == "query") {
			queries = append(queries, node.Content[i+1].Value)
		}
		queries = append(queries, queriesIn(child)...)
	}
	return queries
}

func TestQueriesUseOnlyMetricsAndLabelsThatExist(t *testing.T) {
	series := served(t)
	for _, path := range []string{"monitoring/alerts.yaml", "monitoring/dashboard.json"} {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(read(t, path)), &document); err != nil || len(queriesIn(&document)) == 0 {
			t.Fatalf("%s has no queries: %v", path, err)
		}
		for _, query := range queriesIn(&document) {
			labels := []string{"job", "instance"}
			for _, name := range metricName.FindAllString(query, -1) {
				own, exists := series[name]
				if labels = append(labels, own...); !exists {
					t.Errorf("%s: there is no metric %s", path, name)
				}
			}
			for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
				for _, label := range word.FindAllString(use[1]+use[2], -1) {
					if !slices.Contains(labels, label) {
						t.Errorf("%s: there is no label %s in %s", path, label, query)
					}
				}
			}
		}
	}
}

func TestTheManualListsExactlyTheMetrics(t *testing.T) {
	var want []string
	for name := range served(t) {
		if strings.HasPrefix(name, "weaver_") {
			want = append(want, strings.TrimSuffix(name, "_bucket"))
		}
	}
	listed := slices.Compact(slices.Sorted(slices.Values(metricName.FindAllString(read(t, "../docs/observability.md"), -1))))
	if slices.Sort(want); !slices.Equal(listed, want) {
		t.Errorf("the manual lists\n%v\nand weaver serves\n%v", listed, want)
	}
}
