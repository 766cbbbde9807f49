package backend

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/translate"
)

const (
	probeEvery = time.Second
	// Features change without a restart, so versions are asked for again.
	probesPerVersions = 30
)

var (
	errNotTried = errors.New("it has not been tried yet")
	errClosed   = errors.New("weaver no longer uses it")
)

// Watch checks the cluster once, and then goes on checking it until Close.
func (c *Cluster) Watch() {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.Check(ctx)
	var checkCount int
	c.runPeriodically(ctx, func() {
		c.Check(ctx)
		checkCount++
		if checkCount%probesPerVersions == 0 && c.Up() {
			c.refreshVersions(ctx)
		}
	})
	var probes map[brokerKey]*brokerProbe
	c.runPeriodically(ctx, func() { probes = c.probeBrokers(ctx, probes) })
	c.runPeriodically(ctx, func() {
		c.deleteExpiredMembershipChecks()
		for _, access := range c.allAccesses() {
			access.sweep()
		}
	})
}

// runPeriodically calls task every probeEvery, in a goroutine of its own, until ctx ends.
func (c *Cluster) runPeriodically(ctx context.Context, task func()) {
	c.running.Go(func() {
		ticker := time.NewTicker(probeEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				task()
			}
		}
	})
}

// Close stops watching, and ends every request to the cluster.
func (c *Cluster) Close() {
	if c.stop != nil {
		c.stop()
		c.running.Wait()
	}
	c.closeHealthConn()
	c.markDown(errClosed)
	for _, access := range c.allAccesses() {
		access.Close()
	}
}

func (c *Cluster) allAccesses() []*Access {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.accesses))
}

// markDown reports whether this is news.
func (c *Cluster) markDown(cause error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.State()
	if next.Err == nil {
		c.advised = nil
	}
	news := c.advised.add(cause) || next.Err == nil || errors.Is(next.Err, errNotTried) || errors.Is(cause, ErrMistaken) && !errors.Is(next.Err, ErrMistaken)
	if next.Err == nil {
		next.Since = time.Now()
		defer c.goDown(ErrDown)
		clear(c.listed)
		for access := range c.accesses {
			access.resetPools()
		}
	}
	next.Err = cause
	c.state.Store(&next)
	return news
}

func (c *Cluster) markUp(resp *translate.Metadata) error {
	previous := c.State()
	isNew := previous.Err != nil || previous.ClusterID != deref(resp.ClusterID)
	if isNew && c.hooks.Vet != nil {
		if err := c.hooks.Vet(&State{ClusterID: deref(resp.ClusterID), Brokers: resp.Brokers}); err != nil {
			return err
		}
	}
	if isNew {
		c.replaceBrokers(resp.Brokers)
	} else {
		c.noteBrokers(resp)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.State()
	next.Versions = cmp.Or(c.versions[c.preferred], next.Versions)
	if id := deref(resp.ClusterID); id != next.ClusterID {
		if next.ClusterID != "" {
			c.log.Warn("another Kafka cluster now answers at these addresses", zap.String("was", next.ClusterID), zap.String("is", id))
			for access := range c.accesses {
				access.Topics.forget()
			}
		}
		next.ClusterID = id
	}
	if next.Err != nil {
		c.log.Info("cluster is up", zap.Int("brokers", len(next.Brokers)))
		next.Err, next.Since = nil, time.Now()
		next.up, c.goDown = context.WithCancelCause(context.Background())
	}
	c.state.Store(&next)
	if !reflect.DeepEqual(next.Versions, previous.Versions) {
		c.hooks.Changes.Add(1)
	}
	return nil
}

func deref(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
