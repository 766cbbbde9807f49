package router

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// pin is the log to which a name under a rule with several clusters was resolved.
// It outlives its topic, so that auto-creation recreates it on the same cluster.
type pin struct {
	topicmap.Pin
	id        translate.TopicID // the backend's; zero if the cluster has no topic IDs
	deletedAt time.Time         // when a refresh first found the topic absent, or zero
}

// pinTable holds one view's pins by virtual name, and outlives reloads.
type pinTable struct {
	changes atomic.Uint64

	mu   sync.RWMutex
	pins map[string]pin
	// strays has the copies of pinned topics that were seen on other clusters.
	strays map[string][]topicmap.Target
}

func newPinTable() *pinTable {
	return &pinTable{pins: map[string]pin{}, strays: map[string][]topicmap.Target{}}
}

// get returns the route's pin, unless the rule no longer leads to it or has nothing to choose from.
func (t *pinTable) get(route topicmap.Route) (pin, bool) {
	if len(route.Targets) < 2 {
		return pin{}, false
	}
	pinned, ok := t.getByName(route.Name)
	return pinned, ok && slices.Contains(route.Targets, pinned.Target)
}

func (t *pinTable) getByName(name string) (pin, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	pinned, ok := t.pins[name]
	return pinned, ok
}

// compareAndSwap replaces name's pin if it equals previous. The zero pin stands for none.
func (t *pinTable) compareAndSwap(name string, previous, next pin) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pins[name] != previous {
		return false
	}
	if next.Target != previous.Target {
		delete(t.strays, name)
	}
	if next == (pin{}) {
		delete(t.pins, name)
	} else {
		t.pins[name] = next
	}
	t.changes.Add(1)
	return true
}

func (t *pinTable) getAll() map[string]pin {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.pins)
}

// setStrays records name's stray copies, and returns those that were not recorded before.
func (t *pinTable) setStrays(name string, copies []topicmap.Target) (added []topicmap.Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	added = slices.DeleteFunc(slices.Clone(copies), func(target topicmap.Target) bool { return slices.Contains(t.strays[name], target) })
	if len(copies) == 0 {
		delete(t.strays, name)
	} else {
		t.strays[name] = copies
	}
	return added
}

func (t *pinTable) getNamesWithStrays() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.strays))
}
