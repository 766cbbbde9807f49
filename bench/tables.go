package main

import (
	"math"
	"slices"
	"time"
)

// A table says which figures matter for a kind of load. The first is plotted.
type table struct {
	title   string
	metrics []metric
}

type metric struct {
	name string
	of   func(sample) float64

	proxyOnly bool     // direct has no such figure
	added     bool     // less direct's figure of the same round
	ratiosTo  []string // contenders
}

var (
	proxies = []string{haproxy, haproxyTuned, kroxylicious}

	cpuPerRequest = metric{name: "CPU s per 100k", of: func(s sample) float64 { return s.cpu.Seconds() / s.requests * 1e5 }, proxyOnly: true}
	cpuPerGiB     = metric{name: "CPU s/GiB", of: func(s sample) float64 { return s.cpu.Seconds() / s.bytes * gib }, proxyOnly: true}
	requestRate   = metric{name: "requests/s", of: func(s sample) float64 { return s.requests / s.seconds }}
	byteRate      = metric{name: "MiB/s", of: func(s sample) float64 { return s.bytes / mib / s.seconds }}
	rss           = metric{name: "RSS MiB", of: func(s sample) float64 { return s.rss / mib }, proxyOnly: true}
	peakRSS       = metric{name: "peak RSS MiB", of: func(s sample) float64 { return s.peakRSS / mib }, proxyOnly: true}
	p50           = metric{name: "p50 µs", of: func(s sample) float64 { return float64(s.p50) / float64(time.Microsecond) }}
	p99           = metric{name: "p99 µs", of: func(s sample) float64 { return float64(s.p99) / float64(time.Microsecond) }}
	p50Millis     = metric{name: "p50 ms", of: func(s sample) float64 { return float64(s.p50) / float64(time.Millisecond) }}
	elapsed       = metric{name: "ms", of: func(s sample) float64 { return s.seconds * 1000 }}

	smallFrames = &table{"Small frames", []metric{cpuPerRequest.against(proxies...), requestRate, peakRSS.against(kroxylicious)}}
	largeFrames = &table{"Large frames", []metric{cpuPerGiB.against(proxies...), byteRate, peakRSS.against(kroxylicious)}}
	latency     = &table{"Latency, one request in flight", []metric{p50.overDirect().against(haproxy), p99.overDirect().against(haproxy), p50, p99, cpuPerRequest.against(haproxy)}}
	metadata    = &table{"Metadata, one request in flight", []metric{p50.against(direct, haproxy), p99, cpuPerRequest, peakRSS}}
	memory      = &table{"Memory", []metric{rss.against(haproxy, kroxylicious), peakRSS}}
	realKafka   = &table{"Real Kafka", []metric{byteRate.against(direct, haproxy), cpuPerGiB, peakRSS}}
	start       = &table{"From launch until every client has produced", []metric{elapsed.against(haproxy), peakRSS}}
	weaverOnly  = &table{"Commands, reload, pages and logins", []metric{p50Millis, peakRSS}}

	realKafkaCalls = &table{"Calls on real Kafka, one at a time", []metric{p50.against(direct, haproxy), p99}}

	tables = []*table{smallFrames, largeFrames, latency, metadata, memory, start, weaverOnly, realKafka, realKafkaCalls}
)

func (m metric) against(contenders ...string) metric {
	m.ratiosTo = contenders
	return m
}

func (m metric) overDirect() metric {
	m.name, m.added, m.proxyOnly = "added "+m.name, true, true
	return m
}

// values has a figure for each round, or none if the metric does not apply.
func (r result) values(m metric, contender string) []float64 {
	if m.proxyOnly && contender == direct || m.added && r.samples[direct] == nil {
		return nil
	}
	var values []float64
	for round, s := range r.samples[contender] {
		value := m.of(s)
		if m.added {
			value -= m.of(r.samples[direct][round])
		}
		values = append(values, value)
	}
	return values
}

// ratios compares within each round, which cancels drift between rounds.
func (r result) ratios(m metric, contender, baseline string) []float64 {
	values, base := r.values(m, contender), r.values(m, baseline)
	if base == nil {
		return nil
	}
	for round := range values {
		values[round] /= base[round]
	}
	return values
}

// spread needs at least one value.
func spread(values []float64) (low, median, high float64) {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return sorted[0], (sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[n-1]
}

// decimals is how many show about three significant digits.
func decimals(value float64) int {
	return int(min(3, max(0, 2-math.Floor(math.Log10(math.Abs(value))))))
}
