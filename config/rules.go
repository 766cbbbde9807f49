package config

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/topic-weaver/weaver/topicmap"
)

// ruleSet gathers the rules of one view.
type ruleSet struct {
	*parser
	topicmap.Spec
	written map[string]value // by origin
}

// readMap reads topics, groups, transactions and operator, from the top level or a view.
func (p *parser) readMap(f fields) *ruleSet {
	s := &ruleSet{parser: p, written: map[string]value{}}
	s.Operator = f.get("operator").boolean(false)
	if c := p.config.Catalog; c != nil {
		s.CatalogTopic = topicmap.Target{Cluster: c.Cluster, Topic: c.Topic}
	}
	if topics := f.get("topics"); topics.isEmpty() {
		topics.fault(`topics is empty; add a rule, such as {name: "*", cluster: %s}, or remove the key`, p.exampleCluster())
	} else {
		s.Topics = readRules(s, topics, s.readTopicRule)
	}
	s.Groups = readRules(s, f.get("groups"), func(v value) topicmap.HomeRule { return s.readHomeRule(v, "group") })
	s.Transactions = readRules(s, f.get("transactions"), func(v value) topicmap.HomeRule { return s.readHomeRule(v, "transaction") })
	return s
}

// readRules leaves faulty rules out, so that they do not make others seem dead.
func readRules[R any](s *ruleSet, list value, read func(value) R) (rules []R) {
	for _, item := range list.items() {
		before := len(s.faults)
		if rule := read(item.named("a rule")); len(s.faults) == before && len(s.clusterNames) > 0 {
			rules = append(rules, rule)
			s.written[item.origin()] = item
		}
	}
	return rules
}

func (s *ruleSet) view() *topicmap.View {
	view := topicmap.NewView(s.Spec)
	for _, dead := range view.DeadRules() {
		s.written[dead.Origin].fault("%s", dead.Reason)
	}
	return view
}

func (s *ruleSet) readTopicRule(v value) topicmap.Rule {
	f := v.fields("name", "cluster", "topic", "allow", "collisions", "create", "create_by_config", "catalog")
	r := topicmap.Rule{Origin: v.origin(), Allow: readAllow(f.get("allow")), Catalog: f.get("catalog").boolean(false)}
	r.Name, r.Topic = readRename(f, "topic", value.topicPattern)
	r.Collisions = topicmap.CollisionPolicy(max(0, f.get("collisions").choice("collisions policy", topicmap.CollisionPolicyNames)))
	r.Create = topicmap.CreatePolicy(max(0, f.get("create").choice("create policy", topicmap.CreatePolicyNames)))

	if r.Hides() && !f.get("cluster").given() {
		r.Clusters = s.allClusters()
	} else {
		for _, word := range f.need("cluster", s.exampleCluster()).words() {
			c, ok := word.cluster()
			if ok && slices.Contains(r.Clusters, c) {
				word.fault("cluster %s is in this rule twice; list it once", c.Name)
			} else if ok {
				r.Clusters = append(r.Clusters, c)
			}
		}
	}
	for _, item := range f.get("create_by_config").items() {
		r.CreateByConfig = append(r.CreateByConfig, readPlacement(item, &r))
	}

	if r.Create == topicmap.CreateEvery {
		f.forbid("cannot choose a cluster under create: every; remove one of them", "create_by_config")
	}
	if r.Catalog {
		f.forbid("cannot be used with catalog: true, as each entry gives its own topic; remove it", "topic")
		if r.Create == topicmap.CreateEvery {
			f.forbid("cannot be every with catalog: true, as an entry names one cluster; use first or spread", "create")
		}
		if s.config.Catalog == nil {
			f.get("catalog").fault("the catalogue needs a place; add catalog: {cluster: %s} at the top level", s.exampleCluster())
		}
	}
	return r
}

func (p *parser) allClusters() []topicmap.Cluster {
	clusters := make([]topicmap.Cluster, len(p.config.Clusters))
	for i, c := range p.config.Clusters {
		clusters[i] = c.Cluster
	}
	return clusters
}

func readAllow(v value) (allow topicmap.Permission) {
	switch {
	case !v.given():
		return topicmap.All
	case isNull(v.node):
		v.fault("allow has no value; list what is allowed, such as [read], or write [] to hide the topics")
		return allow
	case v.isEmpty() && v.node.Kind == yaml.SequenceNode:
		return allow
	}
	for _, word := range v.words() {
		if i := word.choice("permission", topicmap.PermissionNames); i >= 0 {
			allow |= 1 << i
		}
	}
	return allow
}

func readPlacement(v value, rule *topicmap.Rule) topicmap.ConfigPlacement {
	f := v.fields("when", "cluster")
	when := f.need("when", `{remote.storage.enable: "true"}`)
	if when.isEmpty() {
		when.fault(`when is empty, so it would match every topic; name a config, such as {remote.storage.enable: "true"}`)
	}
	c, ok := f.need("cluster", v.p.exampleCluster()).cluster()
	if ok && len(rule.Clusters) > 0 && !slices.Contains(rule.Clusters, c) {
		f.get("cluster").fault("a topic created on %s would not be found again; add %s to this rule's cluster list", c.Name, c.Name)
	}
	return topicmap.ConfigPlacement{When: when.textMap(), Cluster: c.ID}
}

func (s *ruleSet) readHomeRule(v value, idKey string) topicmap.HomeRule {
	f := v.fields("name", "cluster", idKey)
	r := topicmap.HomeRule{Origin: v.origin()}
	r.Name, r.ID = readRename(f, idKey, value.pattern)
	r.Cluster, _ = f.need("cluster", s.exampleCluster()).cluster()
	return r
}

// readRename reads a rule's name and, from backendKey, what the clusters call it.
func readRename(f fields, backendKey string, read func(value) topicmap.Pattern) (name, backend topicmap.Pattern) {
	name = read(f.need("name", `"billing-*"`))
	backend = cmp.Or(read(f.get(backendKey)), name)
	if name != "" && name.IsWild() != backend.IsWild() {
		f.get(backendKey).fault("name and %s must both have a *, or neither, so that each %s has one name", backendKey, backendKey)
	}
	return name, backend
}

func (v value) pattern() topicmap.Pattern {
	text := v.text()
	if strings.Count(text, "*") > 1 {
		v.fault("%s has more than one *; a pattern takes one at most", v.written())
		return ""
	}
	return topicmap.Pattern(text)
}

func (v value) topicPattern() topicmap.Pattern {
	p := v.pattern()
	if p == "" {
		return ""
	}
	if err := topicmap.CheckTopicName(p.Fill("x")); err != nil {
		v.fault("%s is %v, with one * at most; patterns are not regular expressions", v.written(), err)
	} else if topicmap.IsPrivate(string(p)) {
		v.fault("%s starts with %s, which is reserved for weaver's own topics, and those are always hidden; remove the rule",
			v.written(), topicmap.PrivatePrefix)
	} else if p.IsWild() && topicmap.IsInternal(string(p)) {
		v.fault("%s matches nothing, as patterns skip names that start with __; give such a topic a rule with its exact name", v.written())
	}
	return p
}
