package topicmap

import "slices"

// Catalog is the table that catalogue rules look names up in.
type Catalog interface {
	Lookup(name string) (Target, bool)
	NameOf(Target) (string, bool)
}

type emptyCatalog struct{}

func (emptyCatalog) Lookup(string) (Target, bool) { return Target{}, false }
func (emptyCatalog) NameOf(Target) (string, bool) { return "", false }

// WithCatalog returns a view that shares v's rules and looks names up in c.
func (v *View) WithCatalog(c Catalog) *View {
	with := *v
	with.catalog = c
	return &with
}

// catalogName names a topic that no ordinary rule claims. Entries are data that
// anyone with access to the catalogue can write, so they never widen the map.
func (v *View) catalogName(t Target, owner *Rule) (string, bool) {
	name, ok := v.catalog.NameOf(t)
	if !ok || v.reserved(t) || CheckTopicName(name) != nil {
		return "", false
	}
	rule := v.RuleFor(name)
	if rule == nil || !rule.Catalog || rule.Hides() || owner != nil && owner != rule {
		return "", false
	}
	if _, ok := rule.Cluster(t.Cluster); !ok {
		return "", false
	}
	if back, ok := v.catalog.Lookup(name); !ok || back != t {
		return "", false
	}
	return name, true
}

func (v *View) catalogRoute(route Route) (Route, bool) {
	entry, ok := v.catalog.Lookup(route.Name)
	if !ok {
		route.places = slices.DeleteFunc(route.places, func(t Target) bool {
			_, taken := v.catalog.NameOf(t)
			return taken || v.reserved(t)
		})
		return route, true
	}
	if name, ok := v.Name(entry); !ok || name != route.Name {
		return Route{}, false
	}
	route.Targets = []Target{entry}
	route.places = route.Targets
	return route, true
}
