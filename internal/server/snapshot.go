package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/snapshot"
)

const (
	// saveSoon is how long a change of brokers or topics may go unsaved.
	saveSoon = time.Second
	// saveAgain is the same for leader epochs, and the wait after a failure.
	saveAgain = time.Minute
)

// getSnapshotPath resolves the config's snapshot setting to a file.
func (s *Server) getSnapshotPath(setting string) (string, error) {
	if setting != config.DefaultSnapshot {
		return setting, nil
	}
	cfg := s.Router.Config()
	var listeners, clusters []string
	for _, listener := range cfg.Listeners {
		listeners = append(listeners, listener.Address())
	}
	for _, cluster := range cfg.Clusters {
		clusters = append(clusters, fmt.Sprint(cluster.ID, cluster.Bootstrap))
	}
	return snapshot.GetDefaultPath(listeners, clusters)
}

// readSnapshot returns an empty topology if there is none to be trusted.
func (s *Server) readSnapshot(setting string) *snapshot.Topology {
	path, err := s.getSnapshotPath(setting)
	if path == "" || err != nil { // keepSnapshot reports the error
		return &snapshot.Topology{}
	}
	if _, err := os.Stat(path); err != nil && setting == config.DefaultSnapshot {
		if !errors.Is(err, fs.ErrNotExist) { // likewise
			return &snapshot.Topology{}
		}
		path = snapshot.FindLatest(path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		var topology *snapshot.Topology
		var written time.Time
		if topology, written, err = snapshot.Decode(data); err == nil {
			s.log.Debug("read the snapshot", zap.String("file", path), zap.Time("written", written))
			return topology
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("the snapshot is ignored", zap.String("file", path), zap.Error(err))
	}
	return &snapshot.Topology{}
}

// keepSnapshot saves the topology as it changes, and once more when ctx ends.
// It gives up if the default location has never been writable.
func (s *Server) keepSnapshot(ctx context.Context, setting string) {
	var (
		saved     *snapshot.Topology
		savedPath string
		changes   uint64
		tried     time.Time
		err       error
	)
	ticker := time.NewTicker(saveSoon)
	defer ticker.Stop()
	for {
		last := ctx.Err() != nil
		if s.Router.Changes() != changes && err == nil || time.Since(tried) >= saveAgain || last {
			changes, tried = s.Router.Changes(), time.Now()
			topology := s.Router.Topology()
			var path string
			path, err = s.getSnapshotPath(setting) // a reload may have changed the clusters
			if err == nil && len(topology.Clusters) > 0 && (path != savedPath || !reflect.DeepEqual(topology, saved)) {
				err = snapshot.Write(path, topology)
				if err == nil {
					saved, savedPath = topology, path
				}
			}
			if err != nil && saved == nil && setting == config.DefaultSnapshot {
				s.log.Warn("running without a snapshot, as its default location is not writable; set snapshot to a writable path, or to off", zap.Error(err))
				return
			} else if err != nil {
				s.log.Warn("cannot write the snapshot; make its directory writable, or change snapshot", zap.Error(err))
			}
		}
		if last {
			return
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// adviseSnapshot warns of a start during an outage with the snapshot off.
// librdkafka drops a topic that has a retriable error from its cache, and a group
// member then calls it unknown. Made-up partitions would prevent that, and send
// producers' keys to the wrong partitions.
func (s *Server) adviseSnapshot() {
	for _, c := range s.Router.Clusters() {
		if !c.Up() {
			s.log.Warn("until this cluster responds, every name that it may hold gets a retriable error; set snapshot to a path, or remove that key, to remember its topics across restarts",
				zap.String("cluster", c.Name))
		}
	}
}
