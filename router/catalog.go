package router

// How requests keep up with the catalogue. Another instance may have written
// an entry a moment ago, so a name or a topic that has none is looked up again.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/topic-weaver/weaver/internal/catalog"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/topicmap"
)

const (
	// catalogPatience is how long a request waits to learn whether there is an entry.
	catalogPatience = 2 * time.Second
	// recheckPatience is short, as a known name must work without the catalogue's cluster.
	recheckPatience = 250 * time.Millisecond
)

// followNames catches up before names are routed.
func (v *view) followNames(ctx context.Context, names []string, within freshness) {
	if v.catalog == nil {
		return
	}
	var known, unknown bool
	for _, name := range names {
		if v.isLookedUp(name) {
			_, ok := v.catalog.Lookup(name)
			known, unknown = known || ok, unknown || !ok
		}
	}
	// After a failure, mayHaveUnreadName tells which names it leaves open.
	if unknown {
		_ = v.catalog.CatchUp(ctx, catalogPatience)
	} else if known && within == fresh {
		v.recheckCatalog(ctx)
	}
}

func (v *view) isLookedUp(name string) bool {
	rule := v.RuleFor(name)
	return rule != nil && rule.Catalog
}

// recheckCatalog catches up if that is quick.
func (v *view) recheckCatalog(ctx context.Context) {
	if v.catalog != nil {
		v.catalog.Refresh(ctx, recheckPatience)
	}
}

// followTargets catches up before backend topics are named. It returns false
// if one that has no name might have an entry after all.
func (v *view) followTargets(ctx context.Context, targets []topicmap.Target) bool {
	return !slices.ContainsFunc(targets, v.mayHaveUnreadEntry) || v.catalog.CatchUp(ctx, catalogPatience) == nil
}

func (v *view) mayHaveUnreadEntry(t topicmap.Target) bool {
	if v.catalog == nil {
		return false
	}
	_, named := v.catalog.NameOf(t)
	owner := v.Owner(t)
	return !named && (owner == nil || owner.Catalog)
}

// mayHaveUnreadName reports whether a route that leads nowhere might have an entry after all.
func (v *view) mayHaveUnreadName(route topicmap.Route) bool {
	if !route.Rule.Catalog || len(route.Targets) > 0 {
		return false
	}
	_, entered := v.catalog.Entry(route.Name) // in a later format, or since the route was made
	return entered || v.catalog.Behind() != nil
}

// checkCatalogued fails if the connection has read a topic whose entry has
// gone. A fetch session names no topics, so it would go on reading.
func (s *session) checkCatalogued() error {
	if s.view == nil || s.view.catalog == nil {
		return nil
	}
	s.grants.mu.Lock()
	defer s.grants.mu.Unlock()
	for _, granted := range s.grants.topics {
		if !granted.need.Has(topicmap.Read) || !s.view.isLookedUp(granted.name) {
			continue
		}
		if target, _ := s.view.catalog.Lookup(granted.name); target != granted.target {
			return proxy.Routine(fmt.Errorf("topic %q has left the catalogue", granted.name))
		}
	}
	return nil
}

// useCatalog makes the view look names up in c, if any of its rules does that.
func (v *view) useCatalog(c *catalog.Catalog) {
	if slices.ContainsFunc(v.Spec().Topics, func(rule topicmap.Rule) bool { return rule.Catalog }) {
		v.View, v.catalog = v.WithCatalog(c), c
	}
}
