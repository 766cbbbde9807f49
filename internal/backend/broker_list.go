package backend

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// Metadata has no epoch for its list of brokers, so a response does not show
// whether it is newer than the current list. If a response would remove a
// broker, or bring back one that was removed, that broker itself is asked: it is
// a member if it responds and lists itself at that address.
const (
	// membershipWait is how long responses wait for a membership check. After it, they get the current list.
	membershipWait    = 250 * time.Millisecond
	membershipTimeout = 2 * time.Second
	// membershipTTL is how long a result is used before the broker is asked again. It spans a health check, which applies it.
	membershipTTL = 2 * probeEvery
	// membershipRetention is how long a removal is remembered. After that, any response can bring the broker back.
	membershipRetention = 30 * time.Second
)

type broker = kmsg.MetadataResponseBroker

type brokerKey struct {
	id      int32
	address string
}

func getBrokerKey(b broker) brokerKey { return brokerKey{b.NodeID, JoinAddress(b.Host, b.Port)} }

type membershipCheck struct {
	startedAt time.Time
	expiresAt time.Time
	done      chan struct{}
	// These are guarded by Cluster.brokerListMu. isMember is the previous result until endedAt is set.
	endedAt  time.Time
	isMember bool
}

// noteBrokers merges the brokers of a Metadata response into the current list,
// and replaces resp.Brokers with the result.
func (c *Cluster) noteBrokers(resp *translate.Metadata) {
	sortBrokers(resp.Brokers)
	if len(resp.Brokers) == 0 || areSameBrokers(resp.Brokers, c.State().Brokers) {
		return
	}
	for _, check := range c.startMembershipChecks(resp.Brokers) {
		select {
		case <-check.done:
		case <-time.After(time.Until(check.startedAt.Add(membershipWait))):
		}
	}
	c.brokerListMu.Lock()
	defer c.brokerListMu.Unlock()
	resp.Brokers = c.mergeBrokers(resp.Brokers)
	c.setBrokers(resp.Brokers)
}

// replaceBrokers is noteBrokers when the current list is obsolete, after an outage or a change of the cluster ID.
func (c *Cluster) replaceBrokers(brokers []broker) {
	sortBrokers(brokers)
	c.brokerListMu.Lock()
	defer c.brokerListMu.Unlock()
	clear(c.membershipChecks)
	c.setBrokers(brokers)
}

// startMembershipChecks returns a check for each broker on which reported and the current list disagree.
func (c *Cluster) startMembershipChecks(reported []broker) (checks []*membershipCheck) {
	c.brokerListMu.Lock()
	defer c.brokerListMu.Unlock()
	current := c.State().Brokers
	for _, b := range current {
		if !containsBroker(reported, b) {
			checks = append(checks, c.startMembershipCheck(b, true))
		}
	}
	for _, b := range reported {
		if !containsBroker(current, b) && c.wasRemoved(b) {
			checks = append(checks, c.startMembershipCheck(b, false))
		}
	}
	return checks
}

func (c *Cluster) startMembershipCheck(b broker, isListed bool) *membershipCheck {
	key := getBrokerKey(b)
	previous := c.membershipChecks[key]
	if previous != nil && (previous.endedAt.IsZero() || time.Since(previous.endedAt) < membershipTTL) {
		return previous
	}
	check := &membershipCheck{startedAt: time.Now(), expiresAt: time.Now().Add(membershipRetention), done: make(chan struct{}), isMember: isListed}
	if !isListed {
		check.expiresAt = previous.expiresAt
	}
	c.membershipChecks[key] = check
	go func() {
		defer close(check.done)
		err := c.checkMembership(b)
		isInconclusive := errors.Is(err, errLoginRateLimited) || isOutOfDescriptors(err)
		c.brokerListMu.Lock()
		defer c.brokerListMu.Unlock()
		check.endedAt, check.isMember = time.Now(), err == nil || isInconclusive
	}()
	return check
}

// checkMembership dials outside the pools, whose queues would make a busy broker look dead.
func (c *Cluster) checkMembership(b broker) (err error) {
	defer c.recoverPanic(&err)
	ctx, done, err := c.WhileUp(context.Background())
	if err != nil {
		return err
	}
	defer done()
	ctx, cancel := context.WithTimeout(ctx, membershipTimeout+c.estimateDialTime())
	defer cancel()
	conn, err := c.Default.dial(ctx, getBrokerKey(b).address, nil)
	if err != nil {
		return err
	}
	defer conn.close()
	resp, err := c.requestBrokers(ctx, conn)
	if err == nil && !containsBroker(resp.(*translate.Metadata).Brokers, b) {
		return errUnlisted
	}
	return err
}

func (c *Cluster) wasRemoved(b broker) bool {
	check := c.membershipChecks[getBrokerKey(b)]
	return check != nil && !check.isMember
}

// mergeBrokers returns reported, corrected by the membership checks.
func (c *Cluster) mergeBrokers(reported []broker) []broker {
	current := c.State().Brokers
	var merged []broker
	for _, b := range current {
		if !containsBroker(reported, b) && !c.wasRemoved(b) {
			merged = append(merged, b)
		}
	}
	for _, b := range reported {
		hasOtherAddress := slices.ContainsFunc(merged, func(kept broker) bool { return kept.NodeID == b.NodeID })
		if !hasOtherAddress && (containsBroker(current, b) || !c.wasRemoved(b)) {
			merged = append(merged, b)
		}
	}
	if len(merged) == 0 {
		return reported
	}
	sortBrokers(merged)
	return merged
}

func (c *Cluster) deleteExpiredMembershipChecks() {
	c.brokerListMu.Lock()
	defer c.brokerListMu.Unlock()
	maps.DeleteFunc(c.membershipChecks, func(_ brokerKey, check *membershipCheck) bool {
		return time.Now().After(check.expiresAt)
	})
}

// setBrokers makes brokers the current list, and ends the requests to all others. It requires brokerListMu.
func (c *Cluster) setBrokers(brokers []broker) {
	if areSameBrokers(brokers, c.State().Brokers) {
		return
	}
	seen := &State{Brokers: slices.Clone(brokers)}
	if c.hooks.OnBrokers != nil {
		c.hooks.OnBrokers(seen.BrokerIDs())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.State()
	next.Brokers = seen.Brokers
	c.state.Store(&next)
	c.hooks.Changes.Add(1)

	for address, t := range c.listed {
		if !seen.lists(address) {
			t.end(errUnlisted)
			delete(c.listed, address)
		}
	}
	maps.DeleteFunc(c.versions, func(address string, _ *Versions) bool { return !seen.lists(address) && address != c.preferred })
}

func sortBrokers(brokers []broker) {
	slices.SortFunc(brokers, func(a, b broker) int { return cmp.Compare(a.NodeID, b.NodeID) })
}

func isSameEndpoint(a, b broker) bool {
	return a.NodeID == b.NodeID && a.Host == b.Host && a.Port == b.Port
}

func containsBroker(brokers []broker, b broker) bool {
	return slices.ContainsFunc(brokers, func(other broker) bool { return isSameEndpoint(b, other) })
}

func areSameBrokers(a, b []broker) bool {
	return slices.EqualFunc(a, b, func(a, b broker) bool { return isSameEndpoint(a, b) && deref(a.Rack) == deref(b.Rack) })
}
