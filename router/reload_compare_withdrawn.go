package router

// A client keeps its position in a log for as long as it runs, even while the
// name is rejected. So a name that clients were using cannot lead to another
// log until they have stopped requesting it.

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/topic-weaver/weaver/topicmap"
)

// repointDelay is how long a name must go unrequested. A running client
// refreshes its topics' metadata every 5 minutes by default.
const repointDelay = 6 * time.Minute

// logIdentity is a backend topic on one Kafka cluster.
type logIdentity struct {
	topicmap.Target
	kafkaID string
}

// withdrawnName is a name that led to a log, and is now hidden, unmapped or a collision.
type withdrawnName struct {
	logs        []logIdentity
	description string // of logs
	withdrawnAt time.Time
	requestedAt time.Time
}

// withdrawnNames has at most one entry for each topic that a view has shown.
type withdrawnNames struct {
	mu     sync.Mutex
	byName map[string]withdrawnName
}

func (w *withdrawnNames) put(name string, entry withdrawnName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName == nil {
		w.byName = map[string]withdrawnName{}
	}
	w.byName[name] = entry
}

// markRequested does nothing for a name that has no entry.
func (w *withdrawnNames) markRequested(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry, ok := w.byName[name]; ok {
		entry.requestedAt = time.Now()
		w.byName[name] = entry
	}
}

// getRecent drops the expired entries, and returns the others.
func (w *withdrawnNames) getRecent() map[string]withdrawnName {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.byName, func(_ string, entry withdrawnName) bool {
		return min(time.Since(entry.withdrawnAt), time.Since(entry.requestedAt)) > repointDelay
	})
	return maps.Clone(w.byName)
}

func (v *view) identifyLog(target topicmap.Target) logIdentity {
	return logIdentity{target, v.byID[target.Cluster].State().ClusterID}
}

func (v *view) newWithdrawnName(logs []topicmap.Target, requestedAt time.Time) withdrawnName {
	return withdrawnName{convertAll(logs, v.identifyLog), meaning{view: v}.describe(logs), time.Now(), requestedAt}
}

// recordRejectedRequest records that a client still requests a name that weaver rejects.
func (v *view) recordRejectedRequest(p place) {
	if pinned, ok := v.getPin(p.route); ok && p.problem == collision {
		v.withdrawn.put(p.name, v.newWithdrawnName([]topicmap.Target{pinned.Target}, time.Now()))
		return
	}
	v.withdrawn.markRequested(p.name)
}

// recordWithdrawn records the names that resolve in pair.was and not in pair.now. If the
// reload is then discarded, the entries have no effect, as their names still resolve.
func (r *Reload) recordWithdrawn(pair viewPair, withdrawn []meaning) {
	if len(withdrawn) == 0 || pair.now == noView {
		return
	}
	inUse := r.router.findTargetsInUse()
	for _, previous := range withdrawn {
		var requestedAt time.Time
		for _, target := range previous.logs {
			cached, _ := pair.was.byID[target.Cluster].access.Topics.ByName(target.Topic)
			if inUse[target] {
				requestedAt = time.Now()
			} else if cached.Requested.After(requestedAt) {
				requestedAt = cached.Requested
			}
		}
		pair.now.withdrawn.put(previous.route.Name, pair.was.newWithdrawnName(previous.logs, requestedAt))
	}
}

// findTargetsInUse returns the backend topics that open connections have read or written.
func (r *Router) findTargetsInUse() map[topicmap.Target]bool {
	inUse := map[topicmap.Target]bool{}
	for key := range r.sessions.Range {
		granted := &key.(*session).grants
		granted.mu.Lock()
		for _, topic := range granted.topics {
			inUse[topic.target] = true
		}
		granted.mu.Unlock()
	}
	return inUse
}

// checkWithdrawn rejects a reload that leads a withdrawn name to another log while clients still request it.
func (r *Reload) checkWithdrawn(pair viewPair) {
	var repointed []string
	entries := pair.was.withdrawn.getRecent()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, next := entries[name], pair.now.meaningOf(name)
		idleTime := time.Since(entry.requestedAt)
		if idleTime > repointDelay || next.collides || len(pair.was.meaningOf(name).logs) > 0 {
			continue
		}
		targets := next.logs
		if len(targets) == 0 {
			targets = next.route.Targets
		}
		isPreviousLog := func(target topicmap.Target) bool {
			current := pair.now.identifyLog(target)
			return slices.ContainsFunc(entry.logs, func(previous logIdentity) bool {
				return previous.Target == target && (previous.kafkaID == current.kafkaID || previous.kafkaID == "" || current.kafkaID == "")
			})
		}
		if len(targets) > 0 && !slices.ContainsFunc(targets, isPreviousLog) {
			repointed = append(repointed, fmt.Sprintf("%q from %s to %s (last requested %s ago)", name, entry.description, next.describe(targets), idleTime.Round(time.Second)))
		}
	}
	if len(repointed) > 0 {
		r.refuse("view %s would point %s, and running clients would keep their position in the other log; stop them, and then restart weaver, or reload once no client has requested the name for %s",
			pair, firstOf(repointed), repointDelay)
	}
}
