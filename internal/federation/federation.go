// Package federation makes one member of a broker-assigned group out of native
// members on several clusters: its pieces. It knows nothing of the topic map or
// the network, and what it remembers can be rebuilt from the client and the
// clusters at any heartbeat.
//
// Three rules keep a partition from having two owners. A cluster hears what the
// client owns only in the heartbeat in which the client says it. A client that
// owns partitions on a cluster that has forgotten it is fenced. And a client is
// told to revoke the partitions of a cluster that has accepted no heartbeat for
// SuspendAfter, before that cluster's session timeout can reassign them.
package federation

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// Epoch is the member epoch that a client sees unless it has exactly one
// piece. Clients only echo an epoch, so a constant does. Its first byte must be
// zero: librdkafka reads the member ID before it up to the next zero byte.
const Epoch int32 = 1<<24 - 1

// The epochs with which a client asks for something.
const (
	joinEpoch        = 0
	leaveEpoch       = -1
	staticLeaveEpoch = -2
)

// A share group's heartbeat is a consumer group's with fewer fields, so both
// take this form. Topic IDs are the ones that clients see.
type (
	// Request is a heartbeat, from the client or to a cluster.
	Request = kmsg.ConsumerGroupHeartbeatRequest
	// Response answers a Request.
	Response = kmsg.ConsumerGroupHeartbeatResponse
)

// ErrSilent is wrapped by the error for a cluster that cannot answer now.
var ErrSilent = errors.New("the cluster did not answer")

// Subscription is what a client asks for, in its own names.
type Subscription struct {
	Names []string
	Regex string
}

// Placement is where a subscription leads.
type Placement struct {
	// Topics holds sorted names, as each cluster knows them.
	Topics map[topicmap.ClusterID][]string
	// Silent holds the clusters that have never said whether they have more.
	Silent map[topicmap.ClusterID]bool
}

// Clusters is one group on every cluster. An error is ErrSilent, or else a
// *kerr.Error for the client. Heartbeat and EpochOf are called concurrently.
type Clusters interface {
	// Place resolves a subscription. Unless it is new, recent knowledge will do.
	Place(ctx context.Context, sub Subscription, isNew bool) (Placement, error)
	// Admit may refuse a member that is new, or whose topics have changed.
	// ErrSilent admits it provisionally, and Admit is called again later.
	Admit(context.Context, Placement) error
	// Locate returns the clusters that each topic may be on: none if it is hidden.
	// A topic that no cluster claims may be on those of likely that are down;
	// if none is, it is left out.
	Locate(ctx context.Context, ids []translate.TopicID, likely []topicmap.ClusterID) map[translate.TopicID][]topicmap.ClusterID
	// Heartbeat reaches the group's coordinator on a cluster.
	Heartbeat(context.Context, topicmap.ClusterID, *Request) (*Response, error)
	// EpochOf is not positive if the cluster does not have the member.
	EpochOf(ctx context.Context, cluster topicmap.ClusterID, memberID string) (int32, error)
	// All lists the clusters.
	All() []topicmap.ClusterID
}
