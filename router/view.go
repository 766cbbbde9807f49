package router

import (
	"reflect"
	"slices"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/catalog"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// view is a topic map, joined to the clusters under the logins that it uses.
type view struct {
	*topicmap.View
	name     string
	clusters []*cluster // in order of ID
	byID     map[topicmap.ClusterID]*cluster
	catalog  *catalog.Catalog // nil unless a rule uses it

	credentials map[topicmap.ClusterID]*config.Login

	usesPins bool // some rule has several clusters
	*viewState
}

// viewState is what the views of one name share across reloads.
type viewState struct {
	pins          *pinTable
	withdrawn     withdrawnNames
	listingSlots  listingSlots
	topicListings *topicListings
}

func newViewState() *viewState {
	return &viewState{pins: newPinTable(), topicListings: newTopicListings()}
}

// noView shows nothing.
var noView = &view{View: topicmap.NewView(topicmap.Spec{}), viewState: newViewState()}

// cluster is a backend cluster as one view reaches it.
type cluster struct {
	*backend.Cluster
	access *backend.Access
	ids    translate.Cluster
}

// addView keeps the logins that the view had in the old weave, if it was there.
func (w *weave) addView(spec config.View, old *view) (err error) {
	v := &view{View: spec.Map, name: spec.Name, credentials: spec.Credentials, byID: map[topicmap.ClusterID]*cluster{}}
	v.useCatalog(w.catalog)
	v.usesPins = slices.ContainsFunc(v.Spec().Topics, func(rule topicmap.Rule) bool { return len(rule.Clusters) > 1 })
	v.viewState = old.viewState
	if old == noView {
		v.viewState = newViewState()
	}
	w.views[spec.Name] = v
	for _, used := range spec.Map.Clusters() {
		behind, _ := w.cluster(used.ID)
		login := spec.Credentials[used.ID]
		c := old.byID[used.ID]
		if c == nil || c.Cluster != behind || !reflect.DeepEqual(login, old.credentials[used.ID]) {
			c = &cluster{Cluster: behind, access: behind.Default, ids: translate.For(used.ID)}
			if login != nil {
				if c.access, err = c.LogInAs(login); err != nil {
					return err
				}
			}
		}
		v.clusters, v.byID[used.ID] = append(v.clusters, c), c
	}
	return nil
}

// broker returns nil if the view has no cluster behind node.
func (v *view) broker(node translate.NodeID) (*cluster, translate.BrokerID) {
	if node < 0 {
		return nil, 0
	}
	id, broker := node.Split()
	return v.byID[id], broker
}

func (c *cluster) target(topic string) topicmap.Target {
	return topicmap.Target{Cluster: c.ID, Topic: topic}
}
