package router

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/snapshot"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/translate"
)

// Router serves the woven cluster.
type Router struct {
	Handled  metrics.Traffic // the requests that went to a handler
	Refusals metrics.Refusals

	log       *zap.Logger
	apis      map[kmsg.Key]api
	onBrokers BrokersFunc
	weave     atomic.Pointer[weave]
	// changes moves on whenever a name or an ID may have come to mean something else.
	changes  atomic.Uint64
	started  chan struct{}
	sessions sync.Map // each open *session

	stopTopicRefresh func() // nil unless StartFrom has run

	longLists     longLists
	metadataBytes *semaphore.Weighted
	bindingBudget bindingBudget
}

// BrokersFunc is told a cluster's brokers before any client is, so that their ports can open.
type BrokersFunc func(config.Cluster, []translate.BrokerID)

// Endpoints gives the address at which a listener's clients reach a broker.
type Endpoints interface {
	Endpoint(translate.NodeID) (host string, port int32, ok bool)
}

// Entrance is the way by which a connection came in.
type Entrance struct {
	Listener  *config.Listener
	Endpoints Endpoints
	Node      translate.NodeID // NoNode on a bootstrap address
}

// New does not use the network; Start does. onBrokers may be nil.
func New(cfg *config.Config, onBrokers BrokersFunc, log *zap.Logger) (*Router, error) {
	if onBrokers == nil {
		onBrokers = func(config.Cluster, []translate.BrokerID) {}
	}
	r := &Router{log: log, apis: apis, onBrokers: onBrokers, started: make(chan struct{})}
	r.longLists.entries = semaphore.NewWeighted(maxEntries)
	r.metadataBytes = semaphore.NewWeighted(maxMetadataBytes)
	w, err := r.newWeave(cfg, noWeave)
	if err != nil {
		return nil, err
	}
	r.weave.Store(w)
	return r, nil
}

// Start returns when each cluster has answered or has been found down. It is for commands that serve no client.
func (r *Router) Start() {
	r.weave.Load().watch(noWeave)
	close(r.started)
}

// StartFrom is Start for an instance that serves clients. It restores what an
// earlier run knew, and keeps the clusters' topics cached until Close.
func (r *Router) StartFrom(saved *snapshot.Topology) {
	r.weave.Load().watch(noWeave)
	r.restore(saved)
	r.startTopicRefresh()
	close(r.started)
}

// Mistakes reports the clusters that have turned out to be one and the same, or weaver itself.
func (r *Router) Mistakes() error {
	w := r.weave.Load()
	return w.mistakes(w.clusters)
}

// Close lets go of the clusters.
func (r *Router) Close() {
	if r.stopTopicRefresh != nil {
		r.stopTopicRefresh()
	}
	r.weave.Load().closeAllBut(noWeave)
}

// Config returns the config in force.
func (r *Router) Config() *config.Config { return r.weave.Load().config }

// Clusters returns the clusters, in order of ID.
func (r *Router) Clusters() []*backend.Cluster { return r.weave.Load().clusters }

// Open makes the session of a new connection.
func (r *Router) Open(conn *proxy.Conn, entrance Entrance) (proxy.Session, error) {
	<-r.started // so that no client takes a cluster that was not yet tried for one that is down
	s := &session{
		router:   r,
		conn:     conn,
		entrance: entrance,
		weave:    r.weave.Load(),
	}
	r.sessions.Store(s, nil)
	if err := s.identify(); err != nil {
		s.Closed(err)
		return nil, err
	}
	return s, nil
}
