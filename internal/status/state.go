package status

import (
	"time"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/version"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// maxStrayCopies is how many stray copies the page shows.
const maxStrayCopies = 50

// state is what the page asks for each second. It comes from memory, and does not grow with the map.
type state struct {
	Now           time.Time          `json:"now"`
	Started       time.Time          `json:"started"`
	Version       string             `json:"version"`
	Reloads       uint64             `json:"reloads"`
	Stale         bool               `json:"stale"`
	Connections   int64              `json:"connections"`
	BufferedBytes int64              `json:"buffered_bytes"`
	Views         []string           `json:"views"`
	Clusters      []clusterState     `json:"clusters"`
	Refusals      []metrics.Repeats  `json:"refusals"`
	StrayCopies   []router.StrayCopy `json:"stray_copies"`
}

type clusterState struct {
	ID       topicmap.ClusterID `json:"id"`
	Name     string             `json:"name"`
	Cordoned bool               `json:"cordoned"`
	Down     string             `json:"down,omitempty"` // why
	Since    time.Time          `json:"since"`
	Brokers  []broker           `json:"brokers"`
	metrics.Records
}

type broker struct {
	ID      int32            `json:"id"`
	Node    translate.NodeID `json:"node"`
	Address string           `json:"address"`
}

func (p *Page) state() state {
	cfg, reading := p.Router.Config(), p.Read()
	s := state{
		Now: time.Now(), Started: p.started, Version: version.String(),
		Reloads: reading.Reloads.Applied(), Stale: reading.Reloads.Stale(),
		Connections: reading.Connections, BufferedBytes: reading.BufferedBytes,
		Refusals: append([]metrics.Repeats{}, reading.Refusals.Recent()...),
	}
	strays := p.Router.StrayCopies()
	s.StrayCopies = strays[:min(len(strays), maxStrayCopies)]
	for _, view := range cfg.Views {
		s.Views = append(s.Views, view.Name)
	}
	cordoned := map[topicmap.ClusterID]bool{}
	for _, c := range cfg.Clusters {
		cordoned[c.ID] = c.Cordoned
	}
	for _, c := range p.Router.Clusters() {
		s.Clusters = append(s.Clusters, stateOf(c, cordoned[c.ID]))
	}
	return s
}

func stateOf(c *backend.Cluster, cordoned bool) clusterState {
	seen := c.State()
	s := clusterState{ID: c.ID, Name: c.Name, Cordoned: cordoned, Since: seen.Since, Brokers: []broker{}, Records: c.Traffic.Records()}
	if seen.Err != nil {
		s.Down = seen.Err.Error()
	}
	for _, b := range seen.Brokers {
		s.Brokers = append(s.Brokers, broker{b.NodeID, translate.For(c.ID).Node(translate.BrokerID(b.NodeID)), backend.JoinAddress(b.Host, b.Port)})
	}
	return s
}
