package router

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
)

// Reload is a config that has been compared with the one in force. Either
// Apply or Discard must follow, before the next is prepared.
type Reload struct {
	Plan

	router    *Router
	old, next *weave
}

// Prepare tries a config's new clusters, and works out what it would change. Clients notice nothing.
func (r *Router) Prepare(ctx context.Context, cfg *config.Config) (*Reload, error) {
	old := r.weave.Load()
	next, err := r.newWeave(cfg, old)
	if err != nil {
		return nil, err
	}
	next.watch(old)
	reload := &Reload{router: r, old: old, next: next}
	reload.compare(ctx)
	return reload, nil
}

// Clusters returns the clusters of the new config, in its order.
func (r *Reload) Clusters() []*backend.Cluster { return r.next.clusters }

// Discard leaves all as it was.
func (r *Reload) Discard() { r.next.closeAllBut(r.old) }

// Apply puts the config in force, and returns how many connections it closed.
// The caller has seen that the plan has no refusals.
func (r *Reload) Apply() (closed int) {
	for i, c := range r.next.clusters {
		c.SetBootstrap(r.next.config.Clusters[i].Bootstrap)
	}
	r.router.weave.Store(r.next)
	r.router.changes.Add(1)
	for s := range r.router.sessions.Range {
		if s.(*session).closeIfRevoked() {
			closed++
		}
	}
	r.old.closeAllBut(r.next)
	return closed
}

// checkSettings refuses what only a restart can change, and what looks like an accident.
func (r *Reload) checkSettings() {
	was, now := r.old.config, r.next.config
	for _, setting := range []struct {
		key      string
		was, now any
		live     bool
	}{
		{"listeners", was.Listeners, now.Listeners, false},
		{"http", was.HTTP.Address, now.HTTP.Address, false},
		{"status_page", was.HTTP.StatusPage, now.HTTP.StatusPage, false},
		{"cluster_id", was.ClusterID, now.ClusterID, false},
		{"snapshot", was.Snapshot, now.Snapshot, false},
		{"catalog", was.Catalog, now.Catalog, true},
		{"oauth", was.OAuth, now.OAuth, true},
		{"limits", was.Limits, now.Limits, true},
	} {
		if reflect.DeepEqual(setting.was, setting.now) {
			continue
		}
		r.add(Change{Effect: Changes, Kind: "setting", Name: setting.key})
		if !setting.live {
			r.refuse("%s has changed, which takes a restart", setting.key)
		}
	}
	if now.ImplicitUnion && !was.ImplicitUnion {
		r.refuse(`the file has neither topics nor views, as if half written, and would show every topic; if that is meant, add {name: "*", cluster: [...]} under topics`)
	}
}

func (r *Reload) compareClusters() {
	for _, was := range r.old.config.Clusters {
		if c, _ := r.next.cluster(was.ID); c == nil {
			r.add(Change{Effect: Vanishes, Kind: "cluster", Name: was.Name, From: fmt.Sprint("id ", was.ID)})
		}
	}
	for i, spec := range r.next.config.Clusters {
		id := fmt.Sprint("id ", spec.ID)
		namesake := slices.IndexFunc(r.old.clusters, func(c *backend.Cluster) bool { return c.Name == spec.Name })
		if namesake >= 0 && r.old.clusters[namesake].ID != spec.ID {
			was := fmt.Sprint("id ", r.old.clusters[namesake].ID)
			r.add(Change{Effect: Moves, Kind: "cluster", Name: spec.Name, From: was, To: id})
			r.refuse("cluster %s would go from %s to %s, which renumbers its brokers and topics; keep its id", spec.Name, was, id)
			continue
		}
		before, was := r.old.cluster(spec.ID)
		if before == nil {
			r.add(Change{Effect: Appears, Kind: "cluster", Name: spec.Name, To: id})
			continue
		}
		if !reflect.DeepEqual(was, spec) {
			r.add(Change{Effect: Changes, Kind: "cluster", Name: spec.Name})
		}
		// Only an answer can show that the names on it keep their logs.
		mayBeAnother := before.State().ClusterID != "" && !slices.Equal(was.Bootstrap, spec.Bootstrap)
		if err := r.next.clusters[i].State().Err; r.next.clusters[i] != before && err != nil && (before.Up() || mayBeAnother) && !errors.Is(err, backend.ErrMistaken) {
			r.refuse("cluster %s does not answer with its new settings: %v", spec.Name, err)
		}
	}
	if was, now := r.old.catalog, r.next.catalog; now != nil && now != was && now.Behind() != nil && !r.next.config.Catalog.ReadOnly {
		r.refuse("%s cannot be read, so it is not known where its names lead: %v", now, now.Behind())
	}
	if err := r.next.mistakes(r.next.clustersNotIn(r.old)); err != nil {
		r.refuse("%v", err)
	}
}
