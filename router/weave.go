package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/catalog"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// weave is a config, joined to its clusters. It is never changed: a reload
// makes another, which shares the clusters and logins that stay the same.
type weave struct {
	config   *config.Config
	clusters []*backend.Cluster // in the order of the config's
	views    map[string]*view
	logins   *auth.Server
	catalog  *catalog.Catalog // nil if there is none
}

// noWeave is what the first weave follows.
var noWeave = &weave{config: &config.Config{}}

func (r *Router) newWeave(cfg *config.Config, old *weave) (*weave, error) {
	w := &weave{config: cfg, views: map[string]*view{}}
	if err := r.fill(w, old); err != nil {
		w.closeAllBut(old)
		return nil, err
	}
	return w, nil
}

func (r *Router) fill(w, old *weave) (err error) {
	if w.logins, err = auth.NewServer(w.config.Users, w.config.OAuth); err != nil {
		return err
	}
	w.logins.InheritCaches(old.logins)
	for _, spec := range w.config.Clusters {
		c, was := old.cluster(spec.ID)
		if c == nil || !r.stillLeadsTo(c, was, spec) {
			if c, err = r.newCluster(spec); err != nil {
				return err
			}
		}
		w.clusters = append(w.clusters, c)
	}
	if spec := w.config.Catalog; spec != nil {
		c, _ := w.cluster(spec.Cluster)
		if w.catalog = old.catalog; w.catalog == nil || w.catalog.Cluster != c || w.catalog.Topic != spec.Topic {
			w.catalog = catalog.New(c, spec.Topic, &r.changes, r.log)
			w.catalog.ReadOnly = spec.ReadOnly
		}
	}
	for _, spec := range w.config.Views {
		if err := w.addView(spec, cmp.Or(old.views[spec.Name], noView)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) newCluster(spec config.Cluster) (c *backend.Cluster, err error) {
	c, err = backend.NewCluster(spec, backend.Hooks{
		Changes: &r.changes,
		Vet:     func(seen *backend.State) error { return r.weave.Load().vet(c, seen) },
		OnBrokers: func(ids []translate.BrokerID) {
			if serving, spec := r.weave.Load().cluster(spec.ID); serving == c {
				r.onBrokers(spec, ids)
			}
		},
	}, r.log)
	return c, err
}

// stillLeadsTo reports whether c, with its connections, can serve a changed entry.
func (r *Router) stillLeadsTo(c *backend.Cluster, was, spec config.Cluster) bool {
	if was.Name != spec.Name || !reflect.DeepEqual(was.TLS, spec.TLS) || !reflect.DeepEqual(was.SASL, spec.SASL) {
		return false
	}
	if slices.Equal(was.Bootstrap, spec.Bootstrap) {
		return true
	}
	trial, err := r.newCluster(spec)
	if err != nil {
		return false
	}
	defer trial.Close()
	trial.Check(context.Background())
	return trial.State().IsSameCluster(c.State())
}

// cluster returns nil if there is none with that ID.
func (w *weave) cluster(id topicmap.ClusterID) (*backend.Cluster, config.Cluster) {
	for i, c := range w.clusters {
		if c.ID == id {
			return c, w.config.Clusters[i]
		}
	}
	return nil, config.Cluster{}
}

// viewFor returns the one view that admits an identity.
func (w *weave) viewFor(identity string) (*view, error) {
	spec, err := w.config.ViewFor(identity)
	if err != nil {
		return nil, err
	}
	return w.views[spec.Name], nil
}

// clustersNotIn returns the clusters that w does not share with other.
func (w *weave) clustersNotIn(other *weave) []*backend.Cluster {
	return slices.DeleteFunc(slices.Clone(w.clusters), func(c *backend.Cluster) bool { return slices.Contains(other.clusters, c) })
}

// accesses returns each login to a cluster that a view uses.
func (w *weave) accesses() map[*backend.Access]bool {
	accesses := map[*backend.Access]bool{}
	for _, v := range w.views {
		for _, c := range v.clusters {
			accesses[c.access] = true
		}
	}
	return accesses
}

// watch starts what w does not share with old, and returns when each such
// cluster has answered or has been found down.
func (w *weave) watch(old *weave) {
	var watching sync.WaitGroup
	for _, c := range w.clustersNotIn(old) {
		watching.Go(c.Watch)
	}
	watching.Wait()
	if w.catalog != nil && w.catalog != old.catalog {
		w.catalog.Follow()
	}
}

// closeAllBut ends what w does not share with kept.
func (w *weave) closeAllBut(kept *weave) {
	if w.catalog != nil && w.catalog != kept.catalog {
		w.catalog.Close()
	}
	shared := kept.accesses()
	for access := range w.accesses() {
		if !shared[access] && access != access.Cluster.Default {
			access.Close()
		}
	}
	for _, c := range w.clustersNotIn(kept) {
		c.Close()
	}
}

// vet says why what has answered at a cluster's addresses must not be served.
func (w *weave) vet(c *backend.Cluster, seen *backend.State) error {
	if seen.ClusterID == w.config.ClusterID {
		return fmt.Errorf("%w: this one leads to weaver itself, as what answers has the cluster_id %q; if that is another weaver, give one of them another cluster_id",
			backend.ErrMistaken, seen.ClusterID)
	}
	if !slices.Contains(w.clusters, c) {
		return nil // a reload is trying it, and may remove its twin
	}
	for _, other := range w.clusters {
		if other != c && other.Up() && seen.IsSameCluster(other.State()) {
			return fmt.Errorf("%w: this entry leads to the same Kafka cluster as %s, so each topic would be there twice; correct either, or remove one",
				backend.ErrMistaken, other.Name)
		}
	}
	return nil
}

// mistakes vets clusters that have been tried, maybe at the same moment.
func (w *weave) mistakes(clusters []*backend.Cluster) error {
	var mistakes []error
	for _, c := range clusters {
		state := c.State()
		err := state.Err
		if err == nil {
			err = w.vet(c, state)
		}
		if errors.Is(err, backend.ErrMistaken) {
			mistakes = append(mistakes, fmt.Errorf("cluster %s: %w", c.Name, err))
		}
	}
	return errors.Join(mistakes...)
}
