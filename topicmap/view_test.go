package topicmap

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var (
	london = Cluster{ID: 1, Name: "london"}
	tokyo  = Cluster{ID: 2, Name: "tokyo"}
	paris  = Cluster{ID: 3, Name: "paris", Cordoned: true}
)

func rule(name, topic Pattern, clusters ...Cluster) Rule {
	return Rule{Name: name, Topic: topic, Clusters: clusters, Allow: All, Origin: "w.yaml:1"}
}

func hidden(name Pattern, clusters ...Cluster) Rule {
	return Rule{Name: name, Topic: name, Clusters: clusters}
}

func wantRoutes(t *testing.T, v *View, want map[string]string) {
	t.Helper()
	for name, targets := range want {
		got := "refused"
		if route, ok := v.Route(name); ok {
			got = fmt.Sprint(route.Targets)
		}
		if got != targets {
			t.Errorf("%.20q leads to %s, want %s", name, got, targets)
		}
	}
}

func TestRoutes(t *testing.T) {
	v := NewView(Spec{CatalogTopic: Target{1, "_catalog"}, Topics: []Rule{
		rule("payments", "payments-v2", tokyo),
		rule("secret-a", "secret-a", tokyo),
		hidden("secret-*", london),
		rule("leak", "secret-a", london),
		rule("ml.*", "features-*", tokyo),
		rule("raw.*", "*", paris),
		rule("*", "*", london, tokyo),
		rule("__consumer_offsets", "__consumer_offsets", london),
	}})
	wantRoutes(t, v, map[string]string{
		"payments":                        "[{2 payments-v2}]",
		"payments-v2":                     "[{1 payments-v2}]", // tokyo's has another name
		"ml.x":                            "[{2 features-x}]",
		"x":                               "[{1 x} {2 x}]",
		"secret-b":                        "refused",
		"leak":                            "refused", // hidden even though its own name leads elsewhere
		"__transaction_state":             "refused",
		"__consumer_offsets":              "[{1 __consumer_offsets}]",
		"raw.__consumer_offsets":          "refused",
		"_catalog":                        "[{2 _catalog}]",
		"ml.a b":                          "refused",
		"ml.*":                            "refused",
		"raw...":                          "[]",
		"raw.":                            "[]",
		"ml." + strings.Repeat("x", 245):  "[]",
		"raw." + strings.Repeat("x", 249): "refused",
	})
	for _, target := range []Target{{1, "payments"}, {1, "secret-a"}, {3, strings.Repeat("x", 249)}, {1, "_catalog"}, {9, "x"}} {
		if name, ok := v.Name(target); ok {
			t.Errorf("%v is shown as %q", target, name)
		}
	}
}

func TestNoRuleShowsAPrivateTopic(t *testing.T) {
	v := NewView(Spec{Topics: []Rule{
		rule(SentinelTopic, SentinelTopic, london),
		rule("alias", SentinelTopic, tokyo),
		rule("x*", "_*", paris),
		rule("*", "*", london, tokyo),
	}})
	wantRoutes(t, v, map[string]string{SentinelTopic: "refused", "alias": "refused", "x_weaver_refused": "refused", "__weaver": "refused"})
	for _, c := range []Cluster{london, tokyo, paris} {
		if name, ok := v.Name(Target{c.ID, SentinelTopic}); ok {
			t.Errorf("%s on %s is visible as %q", SentinelTopic, c.Name, name)
		}
	}
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		policy   CollisionPolicy
		presence string // for each cluster: y, n or ?
		cluster  ClusterID
		outcome  Outcome
	}{
		{CollisionsRefuse, "?", 1, Found},
		{CollisionsRefuse, "n", 0, Missing},
		{CollisionsRefuse, "nn", 0, Missing},
		{CollisionsRefuse, "?y", 1, Undecided},
		{CollisionsRefuse, "y?", 2, Undecided},
		{CollisionsRefuse, "n?", 2, Undecided},
		{CollisionsRefuse, "y?y", 1, Collision},
		{CollisionsFirst, "yy", 1, Found},
		{CollisionsFirst, "ny", 2, Found},
		{CollisionsFirst, "?y", 1, Undecided},
		{CollisionsFirst, "nn", 0, Missing},
	} {
		r := rule("*", "*", []Cluster{london, tokyo, paris}[:len(c.presence)]...)
		r.Collisions = c.policy
		route, _ := NewView(Spec{Topics: []Rule{r}}).Route("x")
		target, outcome := route.Locate(func(t Target) Presence {
			return map[byte]Presence{'y': Present, 'n': Absent}[c.presence[t.Cluster-1]]
		})
		if target.Cluster != c.cluster || outcome != c.outcome {
			t.Errorf("%v with %s gives %v, %v; want cluster %d, %v", c.policy, c.presence, target, outcome, c.cluster, c.outcome)
		}
	}
}

func TestPlace(t *testing.T) {
	tiered := []ConfigPlacement{{map[string]string{"tiered": "true"}, 2}, {map[string]string{"old": "true"}, 3}}
	for _, c := range []struct {
		name    string
		rule    Rule
		configs map[string]string
		want    string
	}{
		{"first passes over a cordon", Rule{Clusters: []Cluster{paris, tokyo, london}}, nil, "[{2 x}]"},
		{"nothing but a cordon", Rule{Clusters: []Cluster{paris}}, nil, `rule "*" (w.yaml:1) would put "x" on paris, which is cordoned`},
		{"every makes the visible copy last", Rule{Clusters: []Cluster{london, tokyo}, Create: CreateEvery}, nil, "[{2 x} {1 x}]"},
		{"every does not pass over a cordon", Rule{Clusters: []Cluster{london, paris}, Create: CreateEvery}, nil, "cordoned"},
		{"by config", Rule{Clusters: []Cluster{london, tokyo, paris}, CreateByConfig: tiered}, map[string]string{"tiered": "TRUE"}, "[{2 x}]"},
		{"by config, no match", Rule{Clusters: []Cluster{london, tokyo, paris}, CreateByConfig: tiered}, map[string]string{"tiered": "false"}, "[{1 x}]"},
		{"by config never falls back", Rule{Clusters: []Cluster{london, tokyo, paris}, CreateByConfig: tiered}, map[string]string{"old": "true"}, "cordoned"},
		{"not allowed", Rule{Clusters: []Cluster{london}, Allow: Read}, nil, "add create to its allow list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.rule.Name, c.rule.Topic, c.rule.Origin = "*", "*", "w.yaml:1"
			if c.rule.Allow == See {
				c.rule.Allow = All
			}
			route, _ := NewView(Spec{Topics: []Rule{c.rule}}).Route("x")
			if got := fmt.Sprint(route.Place(c.configs)); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestARenameCannotMakeAnOverlongTopic(t *testing.T) {
	v := NewView(Spec{Topics: []Rule{rule("*", "a.*", london)}})
	for length, want := range map[int]error{247: nil, 248: ErrInvalidName} {
		route, _ := v.Route(strings.Repeat("x", length))
		if _, err := route.Place(nil); !errors.Is(err, want) {
			t.Errorf("%d characters: got %v, want %v", length, err, want)
		}
	}
}

func TestEveryShowsOnlyTheFirstCopy(t *testing.T) {
	r := rule("*", "*", tokyo, london)
	r.Create = CreateEvery
	v := NewView(Spec{Topics: []Rule{r}})
	wantRoutes(t, v, map[string]string{"x": "[{2 x}]"})
	if name, ok := v.Name(Target{1, "x"}); ok {
		t.Errorf("the second copy is shown as %q", name)
	}
	route, _ := v.Route("x")
	if got := route.Copies(route.Targets[0]); !slices.Equal(got, []Target{{1, "x"}, {2, "x"}}) {
		t.Errorf("the copies are %v", got)
	}
}

func TestSpreadIsEvenAndIgnoresOrderAndCordonedClusters(t *testing.T) {
	place := func(name string, clusters ...Cluster) Target {
		r := rule("*", "*", clusters...)
		r.Create = CreateSpread
		route, _ := NewView(Spec{Topics: []Rule{r}}).Route(name)
		targets, err := route.Place(nil)
		if err != nil {
			t.Fatal(err)
		}
		return targets[0]
	}
	onLondon := 0
	for i := range 1000 {
		name := fmt.Sprint("t", i)
		target := place(name, london, tokyo)
		if other := place(name, paris, tokyo, london); other != target {
			t.Fatalf("%s goes to %v and to %v", name, target, other)
		}
		if target.Cluster == london.ID {
			onLondon++
		}
	}
	if onLondon < 450 || onLondon > 550 {
		t.Errorf("%d of 1000 topics went to one of two clusters", onLondon)
	}
}

func TestCatalogueEntriesCannotWidenTheMap(t *testing.T) {
	catalogued := rule("*", "*", london, tokyo)
	catalogued.Catalog = true
	v := NewView(Spec{CatalogTopic: Target{1, "_catalog"}, Topics: []Rule{rule("orders", "orders", london), hidden("secret", london), catalogued}})
	wantRoutes(t, v.WithCatalog(tableCatalog{
		"good": {2, "v2"}, "orders": {2, "x"}, "outside": {3, "x"}, "claimed": {1, "orders"}, "hidden": {1, "secret"},
		"internal": {1, "__consumer_offsets"}, "itself": {1, "_catalog"}, "twin": {2, "v2"}, "illegal": {1, "a b"},
	}), map[string]string{
		"good": "[{2 v2}]", "orders": "[{1 orders}]", "new": "[]", "outside": "refused", "claimed": "refused", "hidden": "refused",
		"internal": "refused", "itself": "refused", "twin": "refused", "illegal": "refused",
	})
}

func TestHomes(t *testing.T) {
	v := NewView(Spec{Transactions: []HomeRule{{Name: "billing-*", ID: "b.*", Cluster: tokyo}, DefaultHome(london)}})
	for id, want := range map[string]Home{"billing-1": {2, "b.1"}, "other": {1, "other"}, "b.1": {}} {
		home, ok := v.Transaction(id)
		if home != want || ok != (want != Home{}) {
			t.Errorf("%q has home %v, %v; want %v", id, home, ok, want)
		}
		if name, _ := v.TransactionName(home.ID); ok && name != id {
			t.Errorf("%v is named %q, want %q", home, name, id)
		}
	}
	if got := v.Clusters(); !slices.Equal(got, []Cluster{london, tokyo}) {
		t.Errorf("the view uses %v", got)
	}
}

func BenchmarkRouteAndName(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		var rules []Rule
		for i := range count / 2 {
			exact := Pattern(fmt.Sprint("e", i))
			rules = append(rules, rule(exact, exact, london), rule(Pattern(fmt.Sprintf("p%d.*", i)), Pattern(fmt.Sprintf("*.q%d", i)), tokyo))
		}
		v, name := NewView(Spec{Topics: rules}), fmt.Sprintf("p%d.orders", count/2-1)
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			for b.Loop() {
				route, _ := v.Route(name)
				v.Name(route.Targets[0])
			}
		})
	}
}
