// Package config turns a YAML file into a validated value, or into errors
// that give the file, the line and the likely fix. It does not use the network.
package config

import (
	"github.com/topic-weaver/weaver/topicmap"
)

// Config is a checked configuration, with every default filled in and every
// path made absolute.
type Config struct {
	Listeners []Listener
	HTTP      HTTP
	ClusterID string
	Snapshot  string    // a path, DefaultSnapshot, or empty for off
	Clusters  []Cluster // in order of ID
	Catalog   *Catalog
	Views     []View // a file without views has one, which admits everyone
	Users     map[string]User
	OAuth     *OAuth
	Limits    Limits

	// ImplicitUnion is set when the file has neither topics nor views.
	ImplicitUnion bool

	// Warnings are settings that work, but are probably not what was meant.
	Warnings []Fault
}

// DefaultSnapshot is the Snapshot of a config that sets none. It stands for a
// file in the user's state directory.
const DefaultSnapshot = "default"

// Listener is a bootstrap address and the way its brokers are reached.
type Listener struct {
	Host string // to bind, without brackets
	Port int

	// AdvertiseHost is what clients are told. If it holds NodePlaceholder,
	// every broker shares this listener's port and is told apart by SNI.
	AdvertiseHost string
	AdvertisePort int // only with NodePlaceholder; 0 means the port that was bound
	BrokerPorts   int // only without it

	TLS  *ServerTLS
	SASL []string // mechanisms, in upper case
}

// NodePlaceholder stands for the virtual broker ID in an advertised host.
const NodePlaceholder = "{node}"

// ServerTLS names the files with which a listener speaks TLS.
type ServerTLS struct {
	Cert, Key string
	ClientCA  string // set for mTLS
}

// HTTP is where metrics, health checks and the status page are served.
type HTTP struct {
	Address    string // empty means off
	StatusPage bool
}

// Cluster is one Kafka cluster behind weaver.
type Cluster struct {
	topicmap.Cluster
	Bootstrap []string // host:port
	BrokerIDs []int32  // a broker's slot is its place here; nil means ID % 100
	TLS       *ClientTLS
	SASL      *Login
}

// ClientTLS names the files with which weaver speaks TLS to a cluster.
type ClientTLS struct {
	CA         string // empty trusts the system's roots
	Cert, Key  string
	ServerName string // empty means the host that is dialled
}

// Login is how weaver authenticates to a cluster.
type Login struct {
	Mechanism string // PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM

	Username string
	Password Secret

	// OAUTHBEARER takes a token, or gets one with client credentials.
	Token        Secret
	TokenURL     string
	ClientID     string
	ClientSecret Secret
	Scopes       []string
	Extensions   map[string]string

	Region string // AWS_MSK_IAM; empty means the one in the broker's name
}

// User is a name that clients may log in with.
type User struct {
	Password Secret
	SCRAM    []Secret // stored credentials, one for each mechanism
}

// OAuth says which tokens clients may log in with.
type OAuth struct {
	Issuer   string
	Audience string
	JWKSURL  string // empty means the one that the issuer publishes
	Claim    string // the claim that names the user
}

// Catalog is the compacted topic that catalogue rules look names up in.
type Catalog struct {
	Cluster topicmap.ClusterID
	Topic   string
	// ReadOnly is for commands that must not create the topic. No file sets it.
	ReadOnly bool
}

// View is what a set of identities sees and may do.
type View struct {
	Name        string
	Users       []topicmap.Pattern // matched against "alice", "cert:CN=x", "oauth:x" or "anonymous"
	Map         *topicmap.View
	Credentials map[topicmap.ClusterID]*Login
}
