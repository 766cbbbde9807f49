// Package server joins a config, the router and the proxy into a running weaver.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/certs"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
)

// Server is a running weaver.
type Server struct {
	Router    *router.Router
	Proxy     *proxy.Server
	Listeners []*Listener
	HTTP      *net.TCPAddr // nil if it is off
	Reloads   metrics.Reloads

	log    *zap.Logger
	web    *http.Server
	opened atomic.Bool // every port is

	draining       atomic.Bool
	lastReadyProbe atomic.Pointer[time.Time] // when /readyz last returned 200

	life      context.Context // ends when Shutdown begins
	end       context.CancelFunc
	saving    sync.WaitGroup
	reloading sync.Mutex

	mu       sync.Mutex
	slots    map[topicmap.ClusterID]*slots
	started  bool
	stopped  bool
	startErr error
}

// Start returns when every port is open. A cluster that is down does not stop it.
func Start(cfg *config.Config, log *zap.Logger) (*Server, error) {
	s := &Server{log: log, slots: map[topicmap.ClusterID]*slots{}}
	s.life, s.end = context.WithCancel(context.Background())
	for i := range cfg.Listeners {
		l := &Listener{Listener: &cfg.Listeners[i], server: s}
		if l.TLS != nil {
			var err error
			if l.tls, err = certs.Server(*l.TLS, log); err != nil {
				return nil, fmt.Errorf("listener %s: %w", l.Address(), err)
			}
		}
		s.Listeners = append(s.Listeners, l)
	}
	var err error
	if s.Router, err = router.New(cfg, s.openBrokerPorts, log); err != nil {
		return nil, err
	}
	if s.Proxy, err = proxy.NewServer(proxyLimits(cfg.Limits), log); err != nil {
		return nil, err
	}
	s.startErr = s.openHTTP(cfg.HTTP) // first, so that a slow start is seen to be alive
	for _, cluster := range cfg.Clusters {
		s.openBrokerPorts(cluster, declaredBrokers(cluster))
	}
	s.Router.StartFrom(s.readSnapshot(cfg.Snapshot))

	s.mu.Lock()
	s.started, err = true, s.startErr
	s.mu.Unlock()
	if mistakes := s.Router.Mistakes(); mistakes != nil {
		err = mistakes
	} else {
		for _, l := range s.Listeners {
			err = errors.Join(l.openBootstrap(), err) // so that one try names every port that is taken
		}
	}
	if err == nil {
		err = s.lookForItself()
	}
	if err != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		s.Shutdown(now)
		return nil, err
	}
	if cfg.Snapshot != "" {
		s.saving.Go(func() { s.keepSnapshot(s.life, cfg.Snapshot) })
	} else {
		s.adviseSnapshot()
	}
	s.opened.Store(true)
	return s, nil
}

// lookForItself tries again the addresses that were closed before weaver opened its own.
func (s *Server) lookForItself() error {
	for _, c := range s.Router.Clusters() {
		if isRefused(c) {
			c.Check(s.life)
		}
	}
	return s.Router.Mistakes()
}

func proxyLimits(l config.Limits) proxy.Limits {
	return proxy.Limits{BufferedBytes: l.BufferedBytes, Connections: l.Connections, Idle: l.Idle, Stall: l.Stall, Handshake: l.Login}
}

// Shutdown stops accepting, and lets requests in flight finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.end()
	defer s.closeHTTP()
	s.closeListeners(ctx)
	s.saving.Wait()
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.Router.Close()
}

func (s *Server) closeListeners(ctx context.Context) {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.Proxy.Shutdown(ctx)
}

// problem fails the start, or later goes to the log. The caller holds mu.
func (s *Server) problem(err error) {
	if s.started {
		s.logPortProblem(err)
		return
	}
	s.startErr = errors.Join(s.startErr, err)
}

func (s *Server) logPortProblem(err error) {
	s.log.Error("a broker cannot be reached through weaver as it should", zap.Error(err))
}
