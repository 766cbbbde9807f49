package topicmap

import (
	"fmt"
	"slices"
	"strings"
)

// Rule gives names to topics on one or more clusters.
type Rule struct {
	Name           Pattern // as clients see it
	Topic          Pattern // on the clusters; has a * exactly if Name has
	Clusters       []Cluster
	Allow          Permission // none hides the topics
	Collisions     CollisionPolicy
	Create         CreatePolicy
	CreateByConfig []ConfigPlacement
	Catalog        bool
	Origin         string // where it was written, such as weaver.yaml:12
}

// CollisionPolicy says what a name means when several clusters have its topic.
type CollisionPolicy uint8

// The collision policies.
const (
	CollisionsRefuse CollisionPolicy = iota
	CollisionsFirst
)

// CollisionPolicyNames are the config's words for the policies, in their order.
var CollisionPolicyNames = []string{"refuse", "first"}

func (p CollisionPolicy) String() string { return CollisionPolicyNames[p] }

// CreatePolicy says which of a rule's clusters get a new topic.
type CreatePolicy uint8

// The create policies.
const (
	CreateFirst CreatePolicy = iota
	CreateSpread
	CreateEvery
)

// CreatePolicyNames are the config's words for the policies, in their order.
var CreatePolicyNames = []string{"first", "spread", "every"}

func (p CreatePolicy) String() string { return CreatePolicyNames[p] }

// ConfigPlacement sends a new topic that sets all of When to one cluster.
type ConfigPlacement struct {
	When    map[string]string
	Cluster ClusterID
}

// Hides reports whether the rule keeps its topics from clients.
func (r *Rule) Hides() bool { return r.Allow == See }

// ClusterNames lists the rule's clusters, in its order.
func (r *Rule) ClusterNames() string {
	names := make([]string, len(r.Clusters))
	for i, c := range r.Clusters {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

// Cluster returns the rule's cluster with that ID.
func (r *Rule) Cluster(id ClusterID) (Cluster, bool) {
	i := slices.IndexFunc(r.Clusters, func(c Cluster) bool { return c.ID == id })
	if i < 0 {
		return Cluster{}, false
	}
	return r.Clusters[i], true
}

// String names the rule so that its author can find it: rule "ml.*" (weaver.yaml:12).
func (r Rule) String() string { return describeRule(r.Name, r.Origin) }

func describeRule(name Pattern, origin string) string {
	if origin == "" {
		return fmt.Sprintf("rule %q", name)
	}
	return fmt.Sprintf("rule %q (%s)", name, origin)
}
