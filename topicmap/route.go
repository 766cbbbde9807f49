package topicmap

import (
	"cmp"
	"slices"
)

// Route is where a name may lead.
type Route struct {
	Name string
	Rule *Rule

	// Targets are the candidates, in rule order, whose own name is Name. There
	// are none if the catalogue has no entry, or if renaming gives a name that
	// no topic can have. Under CreateEvery there is one: see Copies.
	Targets []Target

	places []Target // where a topic of this name may be created
}

// Route resolves a name. It returns false if the name is illegal, unmapped or
// hidden, or if every candidate belongs to another name.
func (v *View) Route(name string) (Route, bool) {
	if CheckTopicName(name) != nil {
		return Route{}, false
	}
	rule := v.RuleFor(name)
	if rule == nil || rule.Hides() {
		return Route{}, false
	}
	route := Route{Name: name, Rule: rule}
	topic := route.topic()
	if !legalLength(topic) {
		return route, true
	}
	for _, c := range rule.Clusters {
		if t := (Target{c.ID, topic}); v.Owner(t) == rule {
			route.places = append(route.places, t)
		}
	}
	switch {
	case rule.Catalog:
		return v.catalogRoute(route)
	case len(route.places) == 0:
		return Route{}, false
	case rule.Create != CreateEvery:
		route.Targets = route.places
	case route.places[0].Cluster != rule.Clusters[0].ID:
		return Route{}, false
	default:
		route.Targets = route.places[:1:1]
	}
	return route, true
}

// topic is the name on the clusters, unless the catalogue says otherwise.
func (r Route) topic() string { return rename(r.Name, r.Rule.Name, r.Rule.Topic) }

// Copies returns the topics that a delete or an alter of the located topic must
// reach: itself, last, after the unseen copies that CreateEvery keeps.
func (r Route) Copies(located Target) []Target {
	if r.Rule.Create != CreateEvery || len(r.places) == 0 {
		return []Target{located}
	}
	return slices.Concat(r.places[1:], r.places[:1])
}

// Presence is what is known of whether a backend topic exists.
type Presence uint8

// The states of knowledge.
const (
	Unknown Presence = iota
	Present
	Absent
	// Denied means that the cluster has only ever denied access to the topic.
	// It counts as Absent, except for a pinned target.
	Denied
)

// Outcome is the result of looking for a name's topic.
type Outcome uint8

// The outcomes of Locate.
const (
	Found     Outcome = iota
	Missing           // every candidate is known not to exist
	Collision         // several exist, and the rule refuses to choose
	Undecided         // the answer depends on a cluster that has not given one
)

func (o Outcome) String() string {
	return [...]string{"found", "missing", "collision", "undecided"}[o]
}

// Locate chooses among the targets of a name that has no pin. With Undecided it
// returns the first whose presence is unknown, and with Collision the first that exists.
func (r Route) Locate(getPresence func(Target) Presence) (Target, Outcome) {
	var present, unknown Target
	for _, t := range r.Targets {
		presence := getPresence(t)
		switch {
		case presence == Absent || presence == Denied:
			continue
		case len(r.Targets) == 1:
			return t, Found
		case presence == Unknown:
			unknown = cmp.Or(unknown, t)
		case present != Target{}:
			return present, Collision
		default:
			present = t
		}
		if r.Rule.Collisions == CollisionsFirst {
			break
		}
	}
	switch {
	case unknown != Target{}:
		return unknown, Undecided
	case present != Target{}:
		return present, Found
	}
	return Target{}, Missing
}

// Pin is the target to which an instance has resolved a name.
type Pin struct {
	Target
	// Exclusive is set once every other candidate has reported that it has no
	// such topic. Until then another instance may have pinned another target.
	Exclusive bool
}

// LocatePinned is Locate for a name whose pin is one of the targets. It never
// finds another target: if the pinned topic is absent and a copy exists, the
// result is Undecided until the caller has confirmed the deletion and removed
// the pin. With Collision it returns the conflicting copy.
func (r Route) LocatePinned(pin Pin, getPresence func(Target) Presence) (Target, Outcome) {
	if getPresence(pin.Target) == Absent {
		target, outcome := r.Locate(getPresence)
		if outcome == Found {
			return pin.Target, Undecided
		}
		return target, outcome
	}
	selectsFirst := r.Rule.Collisions == CollisionsFirst
	for _, t := range r.Targets {
		if t == pin.Target && selectsFirst {
			break
		}
		// An instance without a pin would select an earlier copy.
		if t != pin.Target && (selectsFirst || !pin.Exclusive) && getPresence(t) == Present {
			return t, Collision
		}
	}
	return pin.Target, Found
}
