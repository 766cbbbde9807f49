// Package metrics counts what weaver does, and reports it to Prometheus.
//
// A count lives in the thing that it is about, and is read at each scrape. So a
// request costs a few atomic additions and no look-up, and a cluster's series
// go when the cluster does. Only a stray copy's label holds text that a client chose.
package metrics

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// latencyBounds reach past the half minute for which a group's join may wait.
var latencyBounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 600 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

var origin = time.Now()

// Instant is a time in a third of the memory, which takes one clock to read rather than two.
type Instant time.Duration

// Now is the present Instant.
func Now() Instant { return Instant(time.Since(origin)) }

// Traffic counts requests and their responses, by API. Its zero value is ready.
type Traffic struct {
	apis [kmsg.MaxKey + 1]atomic.Pointer[API]
}

// API is the traffic of one API.
type API struct {
	requests      atomic.Uint64
	requestBytes  atomic.Uint64
	responseBytes atomic.Uint64
	latencySum    atomic.Int64
	latencies     [len(latencyBounds) + 1]atomic.Uint64
	errors        [codeCount]atomic.Uint64
}

// Of takes a key that kmsg knows. An API has no series until its first use.
func (t *Traffic) Of(key kmsg.Key) *API {
	slot := &t.apis[key]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new(API))
	}
	return slot.Load()
}

func (t *Traffic) used() iter.Seq2[kmsg.Key, *API] {
	return func(yield func(kmsg.Key, *API) bool) {
		for key := range t.apis {
			if api := t.apis[key].Load(); api != nil && !yield(kmsg.Key(key), api) {
				return
			}
		}
	}
}

// Request counts a request.
func (a *API) Request(bytes int) {
	a.requests.Add(1)
	a.requestBytes.Add(uint64(bytes))
}

// Requests is the count so far.
func (a *API) Requests() uint64 { return a.requests.Load() }

// Response counts the response to a request that began at asked.
func (a *API) Response(asked Instant, bytes int, codes Codes) {
	took := time.Duration(Now() - asked)
	bucket := 0
	for bucket < len(latencyBounds) && took > latencyBounds[bucket] {
		bucket++
	}
	a.latencies[bucket].Add(1)
	a.latencySum.Add(int64(took))
	a.responseBytes.Add(uint64(bytes))
	for code := range codes.all {
		a.errors[code].Add(1)
	}
}

// Records is the traffic that carries records.
type Records struct {
	Requests      uint64 `json:"requests"`
	ProducedBytes uint64 `json:"produced_bytes"`
	FetchedBytes  uint64 `json:"fetched_bytes"`
}

// Records sums Produce, Fetch and ShareFetch.
func (t *Traffic) Records() (sum Records) {
	for key, api := range t.used() {
		switch key {
		case kmsg.Produce:
			sum.ProducedBytes += api.requestBytes.Load()
		case kmsg.Fetch, kmsg.ShareFetch:
			sum.FetchedBytes += api.responseBytes.Load()
		default:
			continue
		}
		sum.Requests += api.Requests()
	}
	return sum
}
