package topicmap

import (
	"maps"
	"slices"
)

// Spec is what a view is made from. Within each list, the first rule whose
// name matches wins, and what no rule matches is refused.
type Spec struct {
	Topics       []Rule
	Groups       []HomeRule
	Transactions []HomeRule
	Operator     bool
	CatalogTopic Target // where the catalogue is kept, if there is one
}

// DefaultOrigin is the origin of the rules that nobody wrote.
const DefaultOrigin = "default"

// UnionRule shows every topic of the clusters under its own name.
func UnionRule(clusters ...Cluster) Rule {
	return Rule{Name: "*", Topic: "*", Clusters: clusters, Allow: All, Origin: DefaultOrigin}
}

// DefaultHome gives every ID a home on one cluster.
func DefaultHome(cluster Cluster) HomeRule {
	return HomeRule{Name: "*", ID: "*", Cluster: cluster, Origin: DefaultOrigin}
}

// View is the map as one set of clients sees it. It never changes, so any
// goroutine may use it.
type View struct {
	spec         Spec
	byName       index
	byTopic      map[ClusterID]*index
	groups       homes
	transactions homes
	clusters     []Cluster
	catalog      Catalog
}

// NewView indexes a spec, which the caller must not change afterwards.
func NewView(spec Spec) *View {
	v := &View{
		spec:         spec,
		byTopic:      map[ClusterID]*index{},
		groups:       newHomes(spec.Groups),
		transactions: newHomes(spec.Transactions),
		catalog:      emptyCatalog{},
	}
	used := map[ClusterID]Cluster{}
	for i, rule := range spec.Topics {
		v.byName.add(rule.Name, i)
		for _, c := range rule.Clusters {
			if !rule.Hides() {
				used[c.ID] = c
			}
			if v.byTopic[c.ID] == nil {
				v.byTopic[c.ID] = &index{}
			}
			v.byTopic[c.ID].add(rule.Topic, i)
		}
	}
	for _, rule := range slices.Concat(spec.Groups, spec.Transactions) {
		used[rule.Cluster.ID] = rule.Cluster
	}
	for _, id := range slices.Sorted(maps.Keys(used)) {
		v.clusters = append(v.clusters, used[id])
	}
	return v
}

// Spec returns the view's rules, for reading only.
func (v *View) Spec() Spec { return v.spec }

// Clusters returns the clusters that any rule leads to, in order of ID. One that hides leads nowhere.
func (v *View) Clusters() []Cluster { return v.clusters }

// Operator reports whether cluster-wide writes are allowed.
func (v *View) Operator() bool { return v.spec.Operator }

// RuleFor returns the rule that decides a name, even if it hides it, or nil.
func (v *View) RuleFor(name string) *Rule {
	if IsPrivate(name) {
		return nil
	}
	return v.rule(v.byName.first(name, IsInternal(name), anyRule))
}

// Owner returns the rule that claims a backend topic, or nil. That is the first
// one that hides it, or that gives it a name which leads back to the same rule.
func (v *View) Owner(t Target) *Rule {
	topics := v.byTopic[t.Cluster]
	if topics == nil || IsPrivate(t.Topic) {
		return nil
	}
	return v.rule(topics.first(t.Topic, v.reserved(t), func(i int) bool {
		rule := v.rule(i)
		if rule.Hides() {
			return true
		}
		name := rename(t.Topic, rule.Topic, rule.Name)
		return legalLength(name) && v.RuleFor(name) == rule
	}))
}

// Name returns the one name of a backend topic, or false if it is not shown.
func (v *View) Name(t Target) (string, bool) {
	if CheckTopicName(t.Topic) != nil {
		return "", false
	}
	rule := v.Owner(t)
	switch {
	case rule == nil || rule.Catalog:
		return v.catalogName(t, rule)
	case rule.Hides(), rule.Create == CreateEvery && t.Cluster != rule.Clusters[0].ID:
		return "", false
	}
	return rename(t.Topic, rule.Topic, rule.Name), true
}

// reserved reports whether only an exact rule may reach the topic.
func (v *View) reserved(t Target) bool {
	return IsInternal(t.Topic) || t == v.spec.CatalogTopic
}

func (v *View) rule(i int) *Rule {
	if i == noRule {
		return nil
	}
	return &v.spec.Topics[i]
}
