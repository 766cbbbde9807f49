package router

// Each cluster's topics are listed at start and then periodically. So an outage
// finds every topic's partitions cached, and every name pinned, whether or not
// a client of this instance has used it.

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/internal/parallel"
	"github.com/topic-weaver/weaver/topicmap"
)

const (
	// minRefreshInterval is Kafka clients' default metadata.max.age.ms. Each instance adds up to a fifth.
	minRefreshInterval = 5 * time.Minute
	// refreshRetryInterval follows a listing that failed although its cluster was up.
	refreshRetryInterval = 30 * time.Second
	refreshCheckInterval = 250 * time.Millisecond
	// firstRefreshTimeout is how long the start waits for the first listings.
	firstRefreshTimeout = 2 * time.Second

	// The pin of a deleted topic lasts for deletedPinTTL, up to maxDeletedPins in a view.
	deletedPinTTL  = 24 * time.Hour
	maxDeletedPins = 20_000
)

// startTopicRefresh returns after the first refresh, or after firstRefreshTimeout.
func (r *Router) startTopicRefresh() {
	ctx, cancel := context.WithCancel(context.Background())
	refreshed, stopped := make(chan struct{}), make(chan struct{})
	r.stopTopicRefresh = func() {
		cancel()
		<-stopped
	}
	refresher := topicRefresher{router: r, interval: minRefreshInterval + rand.N(minRefreshInterval/5)}
	go func() {
		defer close(stopped)
		refresher.refresh(ctx)
		close(refreshed)
		for ticks := time.Tick(refreshCheckInterval); ; refresher.refresh(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	}()
	select {
	case <-refreshed:
	case <-time.After(firstRefreshTimeout):
	}
}

type topicRefresher struct {
	router   *Router
	interval time.Duration

	weave    *weave // whose names were last pinned
	accesses []*backend.Access
	pinnedAt time.Time
	failedAt map[*backend.Access]time.Time
}

func (tr *topicRefresher) refresh(ctx context.Context) {
	w := tr.router.weave.Load()
	isReloaded := w != tr.weave
	if isReloaded {
		tr.weave, tr.accesses, tr.failedAt = w, slices.Collect(maps.Keys(w.accesses())), map[*backend.Access]time.Time{}
	}
	if tr.listOlderThan(ctx, tr.interval) {
		tr.listOlderThan(ctx, time.Duration(recent)/2) // an exclusive pin needs recent reports from all clusters
	} else if !isReloaded && time.Since(tr.pinnedAt) < tr.interval {
		return
	}
	tr.pinnedAt = time.Now()
	for _, v := range w.views {
		tr.pinCachedTopics(ctx, v)
		v.prunePins()
	}
}

// listOlderThan lists the topics of each live cluster whose last listing is
// older than maxAge, and reports whether any listing succeeded.
func (tr *topicRefresher) listOlderThan(ctx context.Context, maxAge time.Duration) (listedAny bool) {
	var due []*backend.Access
	for _, access := range tr.accesses {
		if access.Cluster.Up() && time.Since(access.Topics.ListedAt()) > maxAge && time.Since(tr.failedAt[access]) > refreshRetryInterval {
			due = append(due, access)
		}
	}
	errs := parallel.Map(due, func(access *backend.Access) error {
		_, err := access.List(ctx)
		return err
	})
	for i, access := range due {
		if errs[i] == nil {
			listedAny = true
		} else if access.Cluster.Up() {
			tr.failedAt[access] = time.Now()
		}
	}
	return listedAny
}

func (tr *topicRefresher) pinCachedTopics(ctx context.Context, v *view) {
	if !v.usesPins {
		return
	}
	var cached []topicmap.Target
	for _, c := range v.clusters {
		for _, topic := range c.access.Topics.All() {
			cached = append(cached, c.target(topic.Name))
		}
	}
	v.reconcilePins(ctx, cached, new(backend.OwnClientID), tr.router.log)
	for _, target := range cached {
		if name, ok := v.Name(target); ok {
			survey{view: v}.locateName(name)
		}
	}
	for _, name := range v.pins.getNamesWithStrays() {
		route, _ := v.Route(name)
		v.logNewStrayCopies(route, tr.router.log)
	}
}

// prunePins removes the pins that the rules no longer lead to, and those of long-deleted topics.
func (v *view) prunePins() {
	deletedCount := 0
	for name, pinned := range v.pins.getAll() {
		next := pinned
		route, _ := v.Route(name)
		if _, isCandidate := v.pins.get(route); !isCandidate {
			next = pin{}
		} else if (survey{view: v}).presence(pinned.Target) == topicmap.Absent {
			deletedCount++
			if pinned.deletedAt.IsZero() {
				next.deletedAt = time.Now()
			}
			if deletedCount > maxDeletedPins || time.Since(next.deletedAt) > deletedPinTTL {
				next = pin{}
			}
		}
		if next != pinned {
			v.pins.compareAndSwap(name, pinned, next)
		}
	}
}
