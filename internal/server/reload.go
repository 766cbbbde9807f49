package server

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/router"
)

// Reload puts the config that load returns in force, wholly or not at all, and logs which.
func (s *Server) Reload(load func() (*config.Config, error)) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	cfg, err := load()
	if err == nil {
		err = s.reload(s.life, cfg)
	}
	if s.Reloads.Count(err); err != nil {
		s.log.Error("the config was not reloaded, and the old one stays in force", zap.String("why", err.Error()))
	}
	return err
}

func (s *Server) reload(ctx context.Context, cfg *config.Config) error {
	reload, err := s.Router.Prepare(ctx, cfg)
	if err != nil {
		return err
	}
	was, before := s.Router.Config(), s.Router.Clusters()
	if err = ctx.Err(); len(reload.Refusals) > 0 {
		err = errors.New(strings.Join(reload.Refusals, "\n"))
	}
	// A new cluster's ports open first, as that can fail.
	for i, c := range reload.Clusters() {
		switch old := indexByID(before, c); {
		case err != nil:
		case old < 0:
			err = s.reopenPorts(cfg.Clusters[i], c)
		case !slices.Equal(was.Clusters[old].BrokerIDs, cfg.Clusters[i].BrokerIDs):
			err = s.checkSlots(cfg.Clusters[i], c.State().BrokerIDs())
		}
	}
	if err != nil {
		s.closePorts(reload.Clusters(), before)
		reload.Discard()
		return err
	}

	s.Proxy.SetLimits(proxyLimits(cfg.Limits))
	closed := reload.Apply()
	s.closePorts(before, reload.Clusters())
	for i, c := range reload.Clusters() {
		if kept := slices.Index(before, c); kept >= 0 && slices.Equal(was.Clusters[kept].BrokerIDs, cfg.Clusters[i].BrokerIDs) {
			continue
		}
		if err := s.reopenPorts(cfg.Clusters[i], c); err != nil {
			s.logPortProblem(err)
		}
	}
	for _, warning := range cfg.Warnings {
		s.log.Warn(warning.String())
	}
	s.log.Info("the config was reloaded", zap.Int("appeared", reload.Count(router.Appears)), zap.Int("vanished", reload.Count(router.Vanishes)),
		zap.Int("moved", reload.Count(router.Moves)), zap.Int("changed", reload.Count(router.Changes)), zap.Int("connections_closed", closed))
	return nil
}

func indexByID(clusters []*backend.Cluster, c *backend.Cluster) int {
	return slices.IndexFunc(clusters, func(other *backend.Cluster) bool { return other.ID == c.ID })
}

// reopenPorts gives a cluster's brokers the ports that a new start would.
func (s *Server) reopenPorts(spec config.Cluster, c *backend.Cluster) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.slots, spec.ID)
	return errors.Join(s.assignPorts(spec, declaredBrokers(spec)), s.assignPorts(spec, c.State().BrokerIDs()))
}

// closePorts closes the ports of the clusters whose IDs are not kept.
func (s *Server) closePorts(clusters, kept []*backend.Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range clusters {
		if indexByID(kept, c) >= 0 {
			continue
		}
		delete(s.slots, c.ID)
		for _, l := range s.Listeners {
			l.closeBrokers(c.ID)
		}
	}
}
