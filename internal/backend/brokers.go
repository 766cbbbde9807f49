package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/translate"
)

// ErrMistaken marks a cluster whose addresses lead to something that weaver must not serve.
var ErrMistaken = errors.New("a bootstrap address is wrong")

var (
	errUnlisted     = errors.New("the broker has left the cluster or its address")
	errNoBrokers    = errors.New("it lists no brokers")
	errOtherCluster = errors.New("a broker of another Kafka cluster answered")
)

// tenure lasts while a broker is listed at an address, and its cluster is up.
type tenure struct {
	context.Context
	end context.CancelCauseFunc
}

// BrokerIDs lists the brokers, in order.
func (s *State) BrokerIDs() []translate.BrokerID {
	if s.Brokers == nil {
		return s.restored
	}
	ids := make([]translate.BrokerID, len(s.Brokers))
	for i, b := range s.Brokers {
		ids[i] = translate.BrokerID(b.NodeID)
	}
	return ids
}

// IsSameCluster needs a broker in common too: a cluster ID alone is shared by
// clones, and by all clusters that run a container image with its defaults.
func (s *State) IsSameCluster(other *State) bool {
	return s.ClusterID == other.ClusterID && slices.ContainsFunc(s.Brokers, func(b kmsg.MetadataResponseBroker) bool {
		return other.lists(JoinAddress(b.Host, b.Port))
	})
}

func (s *State) lists(address string) bool {
	return slices.ContainsFunc(s.Brokers, func(b kmsg.MetadataResponseBroker) bool { return JoinAddress(b.Host, b.Port) == address })
}

// OnGone calls f when the cluster next goes down or stops listing the broker at
// its present address, as it does some seconds after that broker freezes.
func (c *Cluster) OnGone(broker translate.BrokerID, f func(cause error)) (stop func() bool) {
	address, _ := c.Address(broker)
	tenure := c.tenureAt(address)
	return context.AfterFunc(tenure, func() { f(fmt.Errorf("cluster %s: %w", c.Name, context.Cause(tenure))) })
}

// whileListed returns a context that also ends with the tenure at address.
func (c *Cluster) whileListed(parent context.Context, address string) (ctx context.Context, done func(), err error) {
	tenure := c.tenureAt(address)
	if tenure.Err() != nil {
		return nil, nil, ErrDown
	}
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(tenure, func() { cancel(context.Cause(tenure)) })
	return ctx, func() { stop(); cancel(nil) }, nil
}

// tenureAt gives an address that is not listed, or not yet, the cluster's own.
func (c *Cluster) tenureAt(address string) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.State()
	if t, ok := c.listed[address]; ok {
		return t.Context
	}
	if state.Err != nil {
		over, end := context.WithCancelCause(context.Background())
		end(ErrDown)
		return over
	}
	if address == "" || !state.lists(address) {
		return state.up
	}
	var t tenure
	t.Context, t.end = context.WithCancelCause(state.up)
	c.listed[address] = t
	return t.Context
}

// validateResponse rejects a Metadata response after which the next address must be tried.
func (c *Cluster) validateResponse(address string, resp kmsg.Response) error {
	metadata, ok := resp.(*translate.Metadata)
	switch {
	case !ok:
		return nil
	case metadata.ErrorCode != 0: // such as REBOOTSTRAP_REQUIRED
		return fmt.Errorf("%s: Metadata failed with %s", address, kerr.TypedErrorForCode(metadata.ErrorCode).Message)
	case len(metadata.Brokers) == 0:
		return fmt.Errorf("%s: %w", address, errNoBrokers)
	}
	if known := c.State().ClusterID; known == "" || known == deref(metadata.ClusterID) {
		return nil
	}
	// A broker's old address may have passed to another cluster. Only the config's addresses may lead there.
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.bootstrap, address) {
		return nil
	}
	return fmt.Errorf("%s: %w", address, errOtherCluster)
}
