package topicmap

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// tableCatalog gives a topic with several entries the least of their names.
type tableCatalog map[string]Target

func (c tableCatalog) Lookup(name string) (Target, bool) { t, ok := c[name]; return t, ok }

func (c tableCatalog) NameOf(t Target) (least string, found bool) {
	for name, entry := range c {
		if entry == t && (!found || name < least) {
			least, found = name, true
		}
	}
	return least, found
}

// words is every text of up to three characters from an alphabet so small that
// random rules overlap, and that holds "__", "." and "..".
var words = func() []string {
	all := []string{""}
	for i := 0; len(all[i]) < 3; i++ {
		all = append(all, all[i]+"a", all[i]+"_", all[i]+".")
	}
	return all
}()

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func randomPatterns(rng *rand.Rand) (name, backend Pattern) {
	wild := rng.IntN(4) > 0
	one := func() Pattern {
		if wild {
			return Pattern(pick(rng, words[:7]) + "*" + pick(rng, []string{"", "", "a", "_"}))
		}
		return Pattern(pick(rng, []string{"a", "_", "aa", "__", "a.", "__a", "a_a"}))
	}
	if name = one(); rng.IntN(2) == 0 {
		return name, name
	}
	return name, one()
}

func randomView(rng *rand.Rand) (*View, tableCatalog) {
	clusters := []Cluster{{1, "a", false}, {2, "b", rng.IntN(3) == 0}, {3, "c", false}}
	spec := Spec{CatalogTopic: Target{1, "_a"}}
	for range 1 + rng.IntN(6) {
		rule := Rule{Allow: pick(rng, []Permission{All, All, All, Read, See}), Create: CreatePolicy(rng.IntN(3))}
		rule.Name, rule.Topic = randomPatterns(rng)
		for _, i := range rng.Perm(3)[:1+rng.IntN(3)] {
			rule.Clusters = append(rule.Clusters, clusters[i])
		}
		if rule.Create != CreateEvery {
			rule.Catalog = rule.Name == rule.Topic && rng.IntN(3) == 0
			rule.CreateByConfig = []ConfigPlacement{{map[string]string{"tiered": "true"}, pick(rng, rule.Clusters).ID}}
		}
		spec.Topics = append(spec.Topics, rule)
		name, id := randomPatterns(rng)
		spec.Groups = append(spec.Groups, HomeRule{Name: name, ID: id, Cluster: pick(rng, clusters)})
	}
	catalog := tableCatalog{}
	for range 10 {
		catalog[pick(rng, words)] = Target{pick(rng, clusters).ID, pick(rng, words)}
	}
	return NewView(spec).WithCatalog(catalog), catalog
}

func forRandomViews(t *testing.T, check func(seed uint64, v *View, catalog tableCatalog) (cases int)) {
	t.Helper()
	cases := 0
	for seed := range uint64(1500) {
		v, catalog := randomView(rand.New(rand.NewPCG(seed, 0)))
		cases += check(seed, v, catalog)
	}
	if cases < 5000 {
		t.Fatalf("the random maps gave only %d cases", cases)
	}
}

func TestNamesAndTopicsAreOneToOne(t *testing.T) {
	forRandomViews(t, func(seed uint64, v *View, _ tableCatalog) (cases int) {
		for _, word := range words {
			route, _ := v.Route(word)
			for _, target := range route.Targets {
				if name, ok := v.Name(target); !ok || name != word {
					t.Fatalf("seed %d: %q leads to %v, whose name is %q, %v", seed, word, target, name, ok)
				}
				if v.reserved(target) && (route.Rule.Name.IsWild() || route.Rule.Catalog) {
					t.Fatalf("seed %d: %v reaches %v", seed, route.Rule, target)
				}
			}
			for id := range ClusterID(4) {
				target := Target{id, word}
				if name, ok := v.Name(target); ok {
					cases++
					if back, _ := v.Route(name); !slices.Contains(back.Targets, target) {
						t.Fatalf("seed %d: %v is named %q, which leads to %v", seed, target, name, back.Targets)
					}
				}
			}
		}
		return cases
	})
}

func TestAnAllowedCreateResolvesBackToItself(t *testing.T) {
	forRandomViews(t, func(seed uint64, v *View, catalog tableCatalog) (cases int) {
		for i, name := range words {
			route, ok := v.Route(name)
			if !ok {
				continue
			}
			made, err := route.Place(map[string]string{"tiered": []string{"true", "false"}[i%2]})
			if err != nil {
				continue
			}
			cases++
			for _, target := range made {
				if c, ok := route.Rule.Cluster(target.Cluster); !ok || c.Cordoned || CheckTopicName(target.Topic) != nil {
					t.Fatalf("seed %d: %q was placed on %v", seed, name, target)
				}
			}
			want := made[len(made)-1]
			if route.Rule.Catalog {
				catalog[name] = want
			}
			route, _ = v.Route(name)
			got, outcome := route.Locate(func(t Target) Presence {
				if slices.Contains(made, t) {
					return Present
				}
				return Absent
			})
			if got != want || outcome != Found {
				t.Fatalf("seed %d: %q was made as %v but resolves to %v, %v", seed, name, made, got, outcome)
			}
		}
		return cases
	})
}

func TestGroupIDsAreOneToOne(t *testing.T) {
	forRandomViews(t, func(seed uint64, v *View, _ tableCatalog) (cases int) {
		for _, word := range words {
			if home, ok := v.Group(word); ok {
				cases++
				if name, ok := v.GroupName(home.ID); !ok || name != word {
					t.Fatalf("seed %d: %q leads to %v, whose name is %q", seed, word, home, name)
				}
			}
			if name, ok := v.GroupName(word); ok {
				if home, ok := v.Group(name); !ok || home.ID != word {
					t.Fatalf("seed %d: %q is named %q, which leads to %v", seed, word, name, home)
				}
			}
		}
		return cases
	})
}

func TestTheIndexAgreesWithAScan(t *testing.T) {
	forRandomViews(t, func(seed uint64, v *View, _ tableCatalog) int {
		for _, name := range words {
			want := slices.IndexFunc(v.spec.Topics, func(r Rule) bool {
				_, ok := r.Name.Match(name)
				return ok && (!r.Name.IsWild() || !strings.HasPrefix(name, "__"))
			})
			if want < 0 {
				want = noRule
			}
			if got := v.RuleFor(name); got != v.rule(want) {
				t.Fatalf("seed %d: %q matches %v, want rule %d", seed, name, got, want)
			}
		}
		return len(words)
	})
}
