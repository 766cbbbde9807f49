package backend

import (
	"context"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/translate"
)

// The health check needs only one broker, and a bootstrap address may not be
// any broker's advertised one. So each advertised address is probed too, with
// a TCP connection that sends nothing and does not log in.
const (
	reachableProbeInterval   = 30 * time.Second
	unreachableProbeInterval = 5 * time.Second
	// minProbeFailures keeps one lost packet from raising an alert.
	minProbeFailures = 2
)

// UnreachableBroker is a broker that its cluster lists at an address that accepts no connection.
type UnreachableBroker struct {
	ID      translate.BrokerID
	Address string
	Err     error
}

// UnreachableBrokers returns them in order of ID, from memory. It returns none while the cluster is down.
func (c *Cluster) UnreachableBrokers() []UnreachableBroker {
	if unreachable := c.unreachable.Load(); unreachable != nil && c.Up() {
		return *unreachable
	}
	return nil
}

// brokerProbe is the state of one broker's probes.
type brokerProbe struct {
	brokerKey
	dueAt        time.Time
	failureCount int
	err          error
}

// probeBrokers probes the listed brokers that are due, and returns the state for its next call.
func (c *Cluster) probeBrokers(ctx context.Context, previous map[brokerKey]*brokerProbe) map[brokerKey]*brokerProbe {
	state := c.State()
	if state.Err != nil {
		c.unreachable.Store(nil)
		return nil
	}
	probes := make(map[brokerKey]*brokerProbe, len(state.Brokers))
	var due []*brokerProbe
	for _, b := range state.Brokers {
		key := getBrokerKey(b)
		if probes[key] = previous[key]; probes[key] == nil {
			probes[key] = &brokerProbe{brokerKey: key}
		}
		if time.Now().After(probes[key].dueAt) {
			due = append(due, probes[key])
		}
	}
	errs := parallel.Map(due, func(probe *brokerProbe) error { return probeAddress(ctx, probe.address) })
	for i, probe := range due {
		if ctx.Err() == nil && c.Up() && !isOutOfDescriptors(errs[i]) {
			c.recordProbe(probe, errs[i])
		}
	}
	var unreachable []UnreachableBroker
	for _, b := range state.Brokers {
		if probe := probes[getBrokerKey(b)]; probe.failureCount >= minProbeFailures {
			unreachable = append(unreachable, UnreachableBroker{translate.BrokerID(probe.id), probe.address, probe.err})
		}
	}
	c.unreachable.Store(&unreachable)
	return probes
}

func probeAddress(ctx context.Context, address string) error {
	dialer := net.Dialer{Timeout: downAfter}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (c *Cluster) recordProbe(probe *brokerProbe, err error) {
	log := c.log.WithLazy(zap.Int32("broker", probe.id), zap.String("address", probe.address))
	if err == nil {
		if probe.failureCount >= minProbeFailures {
			log.Info("broker is reachable")
		}
		probe.failureCount, probe.dueAt = 0, time.Now().Add(reachableProbeInterval)
		return
	}
	probe.failureCount++
	probe.err = err
	if probe.failureCount == minProbeFailures {
		log.Warn("broker is unreachable", zap.Error(err), zap.String("fix", "check that the broker is running, and that weaver can reach its advertised.listeners"))
	}
	if probe.failureCount >= minProbeFailures {
		probe.dueAt = time.Now().Add(unreachableProbeInterval)
	}
}
