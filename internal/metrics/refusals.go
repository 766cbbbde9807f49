package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// recentRefusals is how many different refusals are remembered.
const recentRefusals = 50

// Refusal is something that weaver turned down, and how to allow it.
type Refusal struct {
	View string `json:"view"`
	User string `json:"user"`
	Kind string `json:"kind"` // a word of weaver's own, as it becomes a label
	Name string `json:"name"`
	Why  string `json:"why"`
}

// Repeats is a refusal and its history.
type Repeats struct {
	Refusal
	Count uint64    `json:"count"`
	Last  time.Time `json:"last"`
}

// Refusals counts refusals by kind, and remembers the latest. Its zero value is ready.
type Refusals struct {
	mu     sync.Mutex
	counts map[string]uint64
	recent []Repeats // newest first
}

// Add counts a refusal. A repeat takes no new place, so a client that retries pushes nothing out.
func (r *Refusals) Add(refusal Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[string]uint64{}
	}
	r.counts[refusal.Kind]++

	latest := Repeats{Refusal: refusal, Count: 1, Last: time.Now()}
	if i := slices.IndexFunc(r.recent, func(old Repeats) bool { return old.Refusal == refusal }); i >= 0 {
		latest.Count += r.recent[i].Count
		r.recent = slices.Delete(r.recent, i, i+1)
	}
	r.recent = slices.Insert(r.recent[:min(len(r.recent), recentRefusals-1)], 0, latest)
}

// Recent returns the latest refusals, newest first.
func (r *Refusals) Recent() []Repeats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.recent)
}

func (r *Refusals) byKind() map[string]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The usual kinds start at zero, so that the first refusal shows as a rise.
	counts := map[string]uint64{"topic": 0, "group": 0, "transaction": 0}
	maps.Copy(counts, r.counts)
	return counts
}
