package topicmap

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Place returns the topics to create, in order, for a new topic with these
// configs. The caller must first establish that no target exists already.
// An error wraps ErrInvalidName if the name is at fault, and is otherwise a
// refusal by policy.
func (r Route) Place(configs map[string]string) ([]Target, error) {
	rule := r.Rule
	if !rule.Allow.Has(Create) {
		return nil, fmt.Errorf("%v does not allow creating topics; add create to its allow list", rule)
	}
	if err := CheckTopicName(r.topic()); err != nil {
		return nil, fmt.Errorf("%v renames %q to a name of %d characters, which is %w; choose another name",
			rule, r.Name, len(r.topic()), err)
	}
	if rule.Create == CreateEvery {
		return r.placeOn(slices.Concat(rule.Clusters[1:], rule.Clusters[:1])...)
	}
	if rule.Catalog && len(r.Targets) == 1 {
		// The entry stands, so that a retry finishes a create that was cut short.
		cluster, _ := rule.Cluster(r.Targets[0].Cluster)
		return r.placeOn(cluster)
	}
	for _, placement := range rule.CreateByConfig {
		if placement.matches(configs) {
			cluster, _ := rule.Cluster(placement.Cluster)
			return r.placeOn(cluster)
		}
	}
	var refusal error
	for _, cluster := range r.preference() {
		targets, err := r.placeOn(cluster)
		if err == nil {
			return targets, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

// PlaceAgain is Place for a deleted topic that must be recreated on the cluster that had it.
func (r Route) PlaceAgain(previous Target) ([]Target, error) {
	cluster, _ := r.Rule.Cluster(previous.Cluster)
	return r.placeOn(cluster)
}

// placeOn places the topic on all of the clusters, or says why not.
func (r Route) placeOn(clusters ...Cluster) ([]Target, error) {
	var targets []Target
	for _, c := range clusters {
		i := slices.IndexFunc(r.places, func(t Target) bool { return t.Cluster == c.ID })
		if i < 0 {
			return nil, fmt.Errorf("%v would put %q on %s, where the map keeps that topic from having this name; choose another name",
				r.Rule, r.Name, c.Name)
		}
		if c.Cordoned {
			return nil, fmt.Errorf("%v would put %q on %s, which is cordoned; lift the cordon, or give the rule another cluster",
				r.Rule, r.Name, c.Name)
		}
		targets = append(targets, r.places[i])
	}
	return targets, nil
}

// preference orders the rule's clusters for this topic. Spreading is a
// rendezvous hash, on which all instances and all versions must agree.
func (r Route) preference() []Cluster {
	if r.Rule.Create != CreateSpread {
		return r.Rule.Clusters
	}
	topic := r.topic()
	weight := func(c Cluster) uint64 {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", c.ID, topic))
		return binary.BigEndian.Uint64(sum[:])
	}
	return slices.SortedFunc(slices.Values(r.Rule.Clusters), func(a, b Cluster) int {
		return cmp.Compare(weight(b), weight(a))
	})
}

func (p ConfigPlacement) matches(configs map[string]string) bool {
	for key, want := range p.When {
		if got, ok := configs[key]; !ok || !sameConfigValue(got, want) {
			return false
		}
	}
	return true
}

// sameConfigValue compares as Kafka does, which trims values and takes "TRUE" for "true".
func sameConfigValue(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}
