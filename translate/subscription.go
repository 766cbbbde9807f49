package translate

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A classic consumer's subscription passes through its coordinator to the
// group's leader, which needs the names that clients know. The coordinator
// reads it too, to keep the offsets of subscribed topics from expiring, and
// needs its own names. So it gets both, with a divider between them.

// divider is no legal topic name, so no member subscribes to it, and a leader
// that bypasses weaver cannot create it.
const divider = "(members of this group read renamed topics through weaver)"

// suspendedDivider follows the backend names, and precedes the suspended topics.
const suspendedDivider = "(weaver suspended these topics during an outage)"

// Subscription is a member's metadata under the consumer protocol. Only its
// list of topics is decoded, so what follows survives in any version.
type Subscription struct {
	Topics []string
	// Backend is what the coordinator's cluster calls those of its topics that are renamed.
	Backend []string
	// Suspended holds the member's topics that the leader must not assign to it,
	// because their cluster was unreachable when it joined. Topics omits them.
	Suspended []string

	version int16
	rest    []byte
}

// ReadSubscription returns false if metadata is not a subscription.
func ReadSubscription(metadata []byte) (Subscription, bool) {
	r := kbin.Reader{Src: metadata}
	sub := Subscription{version: r.Int16()}
	for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
		sub.Topics = append(sub.Topics, r.String())
	}
	if i := slices.Index(sub.Topics, divider); i >= 0 {
		sub.Topics, sub.Backend = sub.Topics[:i], sub.Topics[i+1:]
	}
	if i := slices.Index(sub.Backend, suspendedDivider); i >= 0 {
		sub.Backend, sub.Suspended = sub.Backend[:i], sub.Backend[i+1:]
	}
	sub.rest = r.Src
	return sub, r.Ok()
}

// Bytes encodes the subscription.
func (sub Subscription) Bytes() []byte {
	topics := sub.Topics
	if sub.isAnnotated() {
		topics = slices.Concat(topics, []string{divider}, sub.Backend)
	}
	if len(sub.Suspended) > 0 {
		topics = slices.Concat(topics, []string{suspendedDivider}, sub.Suspended)
	}
	metadata := kbin.AppendArrayLen(kbin.AppendInt16(nil, sub.version), len(topics))
	for _, topic := range topics {
		metadata = kbin.AppendString(metadata, topic)
	}
	return append(metadata, sub.rest...)
}

// AllTopics returns every topic that the member subscribes to, suspended or not.
func (sub Subscription) AllTopics() []string { return slices.Concat(sub.Topics, sub.Suspended) }

func (sub Subscription) isAnnotated() bool { return len(sub.Backend) > 0 || len(sub.Suspended) > 0 }

// SubscriptionToVirtual returns a member's metadata with the topics that the
// member subscribed to, and whether weaver had annotated it.
func SubscriptionToVirtual(metadata []byte) (original []byte, added bool) {
	sub, ok := ReadSubscription(metadata)
	if !ok || !sub.isAnnotated() {
		return metadata, false
	}
	sub.Topics, sub.Backend, sub.Suspended = sub.AllTopics(), nil, nil
	return sub.Bytes(), true
}

// SubscriptionForLeader returns a member's metadata with only the topics that
// the leader may assign to it. The owned partitions are unchanged, so a
// cooperative assignor still waits for the member to revoke a suspended one.
func SubscriptionForLeader(metadata []byte) []byte {
	sub, ok := ReadSubscription(metadata)
	if !ok || !sub.isAnnotated() {
		return metadata
	}
	sub.Backend, sub.Suspended = nil, nil
	return sub.Bytes()
}
