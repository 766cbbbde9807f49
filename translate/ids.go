// Package translate rewrites Kafka messages between the cluster that clients
// see and the clusters behind it. It does no I/O and decides no policy.
package translate

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/topic-weaver/weaver/topicmap"
)

type (
	// NodeID is a broker as clients see it.
	NodeID int32
	// BrokerID is a broker as its own cluster knows it.
	BrokerID int32
	// TopicID is a topic's UUID, on either side.
	TopicID = [16]byte
)

const (
	// NoNode stands where there is no broker, as for a partition without a leader.
	NoNode NodeID = -1

	// The stride is fixed, so that adding a cluster renumbers nothing.
	stride = 100
	// Java clients number their coordinator connections down from 2^31.
	maxNode   = 1 << 30
	maxBroker = (maxNode - stride) / stride
)

// Cluster translates the IDs of one cluster. It keeps no state, so every
// instance of weaver translates alike.
type Cluster struct {
	id   topicmap.ClusterID
	mask TopicID
}

// For returns the translation for the cluster with the given ID.
func For(id topicmap.ClusterID) Cluster {
	// Clients remember topic IDs, so this mask must never change.
	sum := sha256.Sum256(fmt.Appendf(nil, "weaver topic ID mask %d", id))
	mask := TopicID(sum[:len(TopicID{})])
	mask[0] = 0     // Kafka avoids IDs that print with a leading dash
	mask[6] &= 0x0f // the UUID's version
	mask[8] &= 0x3f // its variant
	return Cluster{id: id, mask: mask}
}

// Check reports a broker whose ID is too large to have a virtual one.
func (b BrokerID) Check() error {
	if b > maxBroker {
		return fmt.Errorf("broker %d has an ID above %d, the largest that weaver can translate; give it a smaller node.id", b, maxBroker)
	}
	return nil
}

// Node is the virtual ID of a broker. Negative IDs are no brokers, and pass unchanged.
func (c Cluster) Node(b BrokerID) NodeID {
	switch {
	case b < 0:
		return NodeID(b)
	case b > maxBroker:
		return NoNode
	}
	return NodeID(int32(b)*stride + int32(c.id))
}

// Split is the cluster and the broker behind a virtual ID, which must not be negative.
func (n NodeID) Split() (topicmap.ClusterID, BrokerID) {
	return topicmap.ClusterID(n % stride), BrokerID(n / stride)
}

// NodeToVirtual rewrites a message's broker ID field.
func (c Cluster) NodeToVirtual(id *int32) { *id = int32(c.Node(BrokerID(*id))) }

// NodesToVirtual rewrites a message's lists of broker IDs.
func (c Cluster) NodesToVirtual(lists ...[]int32) {
	for _, ids := range lists {
		for i := range ids {
			c.NodeToVirtual(&ids[i])
		}
	}
}

// TopicToVirtual is a backend topic ID as clients see it. Zero, which means no ID, stays zero.
func (c Cluster) TopicToVirtual(id TopicID) TopicID {
	if id != (TopicID{}) {
		subtle.XORBytes(id[:], id[:], c.mask[:])
	}
	return id
}

// TopicToBackend undoes TopicToVirtual.
func (c Cluster) TopicToBackend(id TopicID) TopicID { return c.TopicToVirtual(id) }

// ReplicasToBackend returns the brokers behind a client's list of replicas.
// The error is for the client, with INVALID_REPLICA_ASSIGNMENT.
func (c Cluster) ReplicasToBackend(nodes []int32) ([]int32, error) {
	brokers := slices.Clone(nodes) // null stays null: it cancels a reassignment
	for i, node := range nodes {
		cluster, broker := NodeID(node).Split()
		if node < 0 || cluster != c.id {
			return nil, fmt.Errorf("broker %d is not on the topic's cluster, whose brokers' IDs end in %02d", node, c.id)
		}
		brokers[i] = int32(broker)
	}
	return brokers, nil
}

// FormatTopicID prints an ID as Kafka's tools do.
func FormatTopicID(id TopicID) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
