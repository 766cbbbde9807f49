// Package topicmap decides names, homes, permissions and placement, as pure
// functions of a view. It knows nothing of Kafka messages or the network.
package topicmap

// ClusterID is a cluster's number in the config, from 1 to 99.
type ClusterID int32

// Cluster is what the map knows of a cluster.
type Cluster struct {
	ID       ClusterID
	Name     string
	Cordoned bool
}

// Target is a topic as its own cluster knows it.
type Target struct {
	Cluster ClusterID
	Topic   string
}

// Home is a group or transactional ID as the cluster that coordinates it knows it.
type Home struct {
	Cluster ClusterID
	ID      string
}
