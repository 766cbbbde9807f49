package server

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/proxy"
	"github.com/topic-weaver/weaver/topicmap"
)

var errOnlyChecking = errors.New("weaver is only checking its ports")

// CheckPorts opens every port that Start would, lets no client in, and closes them again.
func CheckPorts(ctx context.Context, cfg *config.Config, clusters []*backend.Cluster) error {
	s := &Server{log: zap.NewNop(), slots: map[topicmap.ClusterID]*slots{}}
	var err error
	if s.Proxy, err = proxy.NewServer(proxyLimits(cfg.Limits), s.log); err != nil {
		return err
	}
	defer s.closeListeners(ctx)

	var problems []error
	for i := range cfg.Listeners {
		l := &Listener{Listener: &cfg.Listeners[i], server: s}
		s.Listeners, problems = append(s.Listeners, l), append(problems, l.openBootstrap())
	}
	for i, c := range clusters {
		problems = append(problems, s.reopenPorts(cfg.Clusters[i], c))
	}
	for _, c := range clusters {
		if isRefused(c) {
			if c.Check(ctx); !isRefused(c) {
				problems = append(problems, fmt.Errorf("cluster %s is weaver itself: its address was closed until weaver's ports opened; correct its bootstrap", c.Name))
			}
		}
	}
	if cfg.HTTP.Address != "" {
		socket, err := listenHTTP(cfg.HTTP.Address)
		if err == nil {
			err = socket.Close()
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func isRefused(c *backend.Cluster) bool { return errors.Is(c.State().Err, syscall.ECONNREFUSED) }
