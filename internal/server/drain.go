package server

import (
	"time"

	"go.uber.org/zap"
)

// maxProbeInterval is the longest time between two requests for /readyz by a load balancer.
const maxProbeInterval = time.Minute

// Drain fails /readyz and keeps serving for limits.drain, so that a load balancer stops
// sending connections before the ports close. The default delay applies only if /readyz is polled.
func (s *Server) Drain() {
	s.draining.Store(true)
	limits := s.Router.Config().Limits
	lastProbe := s.lastReadyProbe.Load()
	isPolled := lastProbe != nil && time.Since(*lastProbe) <= maxProbeInterval
	if limits.Drain == 0 || !limits.DrainIsSet && !isPolled {
		return
	}
	s.log.Info("draining", zap.Duration("delay", limits.Drain))
	time.Sleep(limits.Drain)
}
