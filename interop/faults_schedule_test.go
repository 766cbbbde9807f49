//go:build interop

package interop

import (
	"slices"
	"time"
)

// fault is one kind of fault. inject returns when it is over, except that a stray copy remains.
type fault struct {
	name   string
	inject func(*faultRun)
}

// nestableFaults may also occur during an outage, or while the log is blocked.
var nestableFaults = []fault{
	{"kill a weaver", (*faultRun).killInstance},
	{"stop a weaver", (*faultRun).stopInstance},
	{"reset all connections", (*faultRun).resetConnections},
	{"close all connections cleanly", (*faultRun).closeConnections},
	{"replace a member of each group", func(r *faultRun) { r.groups.replaceMembers() }},
	{"reload", (*faultRun).reloadConfig},
}

var strayCopyFault = fault{"create a stray copy", (*faultRun).moveStrayCopy}

// longFaults have other faults nested in them.
var longFaults = []fault{
	{"block the log pipes", (*faultRun).blockLogs},
	{"freeze a cluster", (*faultRun).freezeCluster},
	{"start during an outage with a snapshot", (*faultRun).startWithSnapshot},
	{"start during an outage without a snapshot", (*faultRun).startWithoutSnapshot},
	{"kill a broker", (*faultRun).killBroker},
}

// injectRound injects every kind of fault in a random order, and the short ones twice.
func (r *faultRun) injectRound() {
	shortFaults := append(slices.Clone(nestableFaults), strayCopyFault)
	round := slices.Concat(shortFaults, shortFaults, longFaults)
	for _, index := range r.random.Perm(len(round)) {
		r.injectFault(round[index])
		if index >= 2*len(shortFaults) {
			r.waitForCheckpoint()
		}
		// Otherwise the next fault finds the clients still recovering.
		if r.random.IntN(2) == 0 {
			r.javaProducer.AwaitProgress()
		}
		r.sleepRandomly(500 * time.Millisecond)
	}
}

func (r *faultRun) injectFault(f fault) {
	r.t.Logf("%s %s", time.Now().Format("15:04:05.000"), f.name)
	r.faultCounts[f.name]++
	f.inject(r)
	r.groups.verifyNewEvents()
}

// injectNested injects count of candidates, each after a delay of up to maxDelay.
func (r *faultRun) injectNested(candidates []fault, count int, maxDelay time.Duration) {
	for range count {
		r.sleepRandomly(maxDelay)
		r.injectFault(pickRandom(r, candidates))
	}
}

func (r *faultRun) countFaults() (total int) {
	for _, count := range r.faultCounts {
		total += count
	}
	return total
}

func (r *faultRun) sleepRandomly(maxDelay time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(maxDelay))))
}

func pickRandom[T any](r *faultRun, items []T) T { return items[r.random.IntN(len(items))] }
