package router

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/internal/backend"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// activityPatience is how long a reload waits to hear what is in use.
const activityPatience = 10 * time.Second

// homeKind is groups, or transactional IDs.
type homeKind struct {
	name, busy string
	rules      func(topicmap.Spec) []topicmap.HomeRule
	home       func(*topicmap.View, string) (topicmap.Home, bool)
	nameOf     func(*topicmap.View, string) (string, bool)
	list       kmsg.Request
	inUse      func(kmsg.Response) []string
}

var (
	groupHomes = &homeKind{
		name: "group", busy: "it has members",
		rules: func(s topicmap.Spec) []topicmap.HomeRule { return s.Groups },
		home:  (*topicmap.View).Group, nameOf: (*topicmap.View).GroupName,
		list: &kmsg.ListGroupsRequest{Version: 5}, inUse: groupsWithMembers,
	}
	transactionHomes = &homeKind{
		name: "transaction", busy: "it is open",
		rules: func(s topicmap.Spec) []topicmap.HomeRule { return s.Transactions },
		home:  (*topicmap.View).Transaction, nameOf: (*topicmap.View).TransactionName,
		list: &kmsg.ListTransactionsRequest{}, inUse: openTransactions,
	}
	homeKinds = []*homeKind{groupHomes, transactionHomes}
)

// Brokers before Kafka 2.6 give no state, so all of their groups count.
func groupsWithMembers(resp kmsg.Response) (ids []string) {
	for _, g := range resp.(*kmsg.ListGroupsResponse).Groups {
		if g.GroupState != "Empty" && g.GroupState != "Dead" {
			ids = append(ids, g.Group)
		}
	}
	return ids
}

func openTransactions(resp kmsg.Response) (ids []string) {
	for _, t := range resp.(*kmsg.ListTransactionsResponse).TransactionStates {
		if !slices.Contains([]string{"Empty", "CompleteCommit", "CompleteAbort", "Dead"}, t.TransactionState) {
			ids = append(ids, t.TransactionalID)
		}
	}
	return ids
}

// compareHomes goes by the rules, not by the IDs that exist, as all instances
// must agree on a home before its first member comes.
func (r *Reload) compareHomes(ctx context.Context, pair viewPair, kind *homeKind, busy activity) {
	var left []*cluster
	for _, name := range samplesOf(kind.rules(pair.was.Spec()), kind.rules(pair.now.Spec()), func(r topicmap.HomeRule) topicmap.Pattern { return r.Name }) {
		was, now := kind.describe(pair.was, name), kind.describe(pair.now, name)
		change := Change{Kind: kind.name, View: pair.String(), Name: asPattern(name), From: was, To: now}
		switch from := kind.leaves(pair, name); {
		case from != nil:
			if change.Effect = Moves; !slices.Contains(left, from) {
				left = append(left, from)
			}
		case (was == "") == (now == ""):
			continue
		case was == "":
			change.Effect = Appears
		default:
			change.Effect = Vanishes
		}
		r.add(change)
	}
	for _, c := range left {
		ids, err := busy.on(ctx, c, kind)
		if err != nil {
			r.refuse("%ss would leave cluster %s, which cannot say whether they are in use (%v); reload when it can, or stop those applications and restart weaver", kind.name, c.Name, err)
		}
		var stuck []string
		for _, id := range ids {
			if name, ok := kind.nameOf(pair.was.View, id); ok && kind.leaves(pair, name) == c {
				stuck = append(stuck, strconv.Quote(name))
			}
		}
		if len(stuck) > 0 {
			r.refuse("view %s would move %s %s from %s while %s; stop that application, then reload", pair, kind.name, firstOf(stuck), c.Name, kind.busy)
		}
	}
}

// leaves returns the old home of an ID that gets another, or nil.
func (k *homeKind) leaves(pair viewPair, name string) *cluster {
	was, admitted := k.home(pair.was.View, name)
	now, stillAdmitted := k.home(pair.now.View, name)
	if from := pair.was.byID[was.Cluster]; admitted && stillAdmitted && (was != now || isAnotherKafka(from, pair.now.byID[now.Cluster])) {
		return from
	}
	return nil
}

// describe is empty for an ID that the view refuses.
func (k *homeKind) describe(v *view, name string) string {
	home, ok := k.home(v.View, name)
	if !ok {
		return ""
	}
	return v.byID[home.Cluster].Name + "/" + asPattern(home.ID)
}

// activity remembers, for one comparison, which IDs clusters said are in use.
type activity map[activityKey]outcome[[]string]

type activityKey struct {
	access *backend.Access
	kind   *homeKind
}

func (a activity) on(ctx context.Context, c *cluster, kind *homeKind) ([]string, error) {
	key := activityKey{c.access, kind}
	known, ok := a[key]
	if !ok {
		known.value, known.err = kind.askEachBroker(ctx, c)
		a[key] = known
	}
	return known.value, known.err
}

func (k *homeKind) askEachBroker(ctx context.Context, c *cluster) (ids []string, err error) {
	state := c.State()
	if state.Err != nil {
		return nil, backend.ErrDown
	}
	ctx, cancel := context.WithTimeoutCause(ctx, activityPatience, errNoAnswer)
	defer cancel()
	for _, answer := range inParallel(state.Brokers, func(b kmsg.MetadataResponseBroker) ([]string, error) {
		resp, err := c.access.At(ctx, backend.JoinAddress(b.Host, b.Port), new(backend.OwnClientID), k.list)
		if err != nil {
			return nil, err
		}
		return k.inUse(resp), kerr.ErrorForCode(translate.ErrorCode(resp))
	}) {
		ids, err = append(ids, answer.value...), errors.Join(err, answer.err)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}
