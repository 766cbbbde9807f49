// Package backend is weaver's own client of the clusters: it watches their
// brokers and health, remembers their topics, and sends them decoded requests.
// Nothing in it is translated.
package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
	"github.com/topic-weaver/weaver/internal/certs"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// ErrDown is the error of every request to a cluster that is known to be down.
var ErrDown = errors.New("the cluster is down")

var errInternal = errors.New("internal error, please report it")

// Cluster is one Kafka cluster.
type Cluster struct {
	ID   topicmap.ClusterID
	Name string
	// Default is the access under the cluster's own login.
	Default *Access
	Traffic metrics.Traffic

	tls   func(host string) *tls.Config
	log   *zap.Logger
	hooks Hooks

	state       atomic.Pointer[State]
	unreachable atomic.Pointer[[]UnreachableBroker]

	healthConn     atomic.Pointer[conn] // nil while a check uses it
	roundTripTime  atomic.Int64         // a time.Duration
	fastCheckCount atomic.Uint64        // health checks that took no longer than a lookup may

	brokerListMu     sync.Mutex // orders changes of State.Brokers; taken before mu
	membershipChecks map[brokerKey]*membershipCheck

	mu        sync.Mutex
	bootstrap []string
	accesses  map[*Access]struct{}
	listed    map[string]tenure // by address, while the cluster is up
	advised   advice
	versions  map[string]*Versions // by address
	preferred string               // the address that answered last
	goDown    context.CancelCauseFunc

	stop    context.CancelFunc
	running sync.WaitGroup
}

// State is what was last seen of a cluster. It is never changed.
type State struct {
	Err       error     // why the cluster is down, or nil
	Since     time.Time // when it went up or down
	ClusterID string
	Brokers   []kmsg.MetadataResponseBroker // in order of ID; kept while it is down
	Versions  *Versions                     // nil until it is first reached

	restored []translate.BrokerID // from a snapshot, which has no addresses
	up       context.Context      // ends when the cluster goes down
}

// Hooks connect a Cluster to the rest of weaver.
type Hooks struct {
	// Changes is raised when the brokers or their versions change, or a topic appears, vanishes, grows or gets a new ID.
	Changes *atomic.Uint64
	// OnBrokers is called with a new list of brokers, before any client is told of them.
	OnBrokers func([]translate.BrokerID)
	// Vet may keep a cluster from coming up, given what has answered at its addresses.
	Vet func(*State) error
}

// NewCluster does not use the network; Watch does.
func NewCluster(cfg config.Cluster, hooks Hooks, log *zap.Logger) (*Cluster, error) {
	c := &Cluster{
		ID:        cfg.ID,
		Name:      cfg.Name,
		bootstrap: cfg.Bootstrap,
		log:       log.With(zap.String("cluster", cfg.Name)),
		hooks:     hooks,
		listed:    map[string]tenure{},
		accesses:  map[*Access]struct{}{},
		versions:  map[string]*Versions{},

		membershipChecks: map[brokerKey]*membershipCheck{},
	}
	c.state.Store(&State{Err: errNotTried, Since: time.Now()})
	var err error
	if cfg.TLS != nil {
		if c.tls, err = certs.Client(*cfg.TLS, c.log); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", cfg.Name, err)
		}
	}
	c.Default, err = c.LogInAs(cfg.SASL)
	return c, err
}

// LogInAs returns a way into the cluster under login, which may be nil.
func (c *Cluster) LogInAs(login *config.Login) (*Access, error) {
	if login == nil {
		return c.newAccess(nil), nil
	}
	mechanism, err := auth.Mechanism(login)
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", c.Name, err)
	}
	return c.newAccess(mechanism), nil
}

// recoverPanic is deferred by a goroutine that runs a request's work. It logs a
// panic with its stack, and sets *err, so that only that request fails.
func (c *Cluster) recoverPanic(err *error) {
	if value := recover(); value != nil {
		c.log.Error(errInternal.Error(), zap.Any("panic", value), zap.ByteString("stack", debug.Stack()))
		*err = errInternal
	}
}

// State returns what was last seen.
func (c *Cluster) State() *State { return c.state.Load() }

// Up reports whether the cluster answered when it was last checked.
func (c *Cluster) Up() bool { return c.State().Err == nil }

// SetBootstrap changes where the same cluster is looked for.
func (c *Cluster) SetBootstrap(addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bootstrap = addresses
}

// WhileUp returns a context that also ends when the cluster goes down.
func (c *Cluster) WhileUp(parent context.Context) (ctx context.Context, done func(), err error) {
	return c.whileListed(parent, "")
}

// Address is where a broker listens.
func (c *Cluster) Address(id translate.BrokerID) (string, error) {
	brokers := c.State().Brokers
	i, ok := slices.BinarySearchFunc(brokers, int32(id), func(b kmsg.MetadataResponseBroker, id int32) int { return int(b.NodeID - id) })
	if !ok {
		return "", fmt.Errorf("cluster %s does not list broker %d", c.Name, id)
	}
	return JoinAddress(brokers[i].Host, brokers[i].Port), nil
}

// JoinAddress makes an address of a message's host and port.
func JoinAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// TLSConfig is nil for a plaintext cluster.
func (c *Cluster) TLSConfig(address string) *tls.Config {
	if c.tls == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(address)
	return c.tls(host)
}

// BrokerVersions is what a broker said when it was last dialled, or else what
// another of its cluster said, or nil.
func (c *Cluster) BrokerVersions(id translate.BrokerID) *Versions {
	address, _ := c.Address(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	if versions := c.versions[address]; versions != nil {
		return versions
	}
	return c.State().Versions
}

// noteVersions returns the copy to keep, which thousands of connections may share.
func (c *Cluster) noteVersions(address string, versions *Versions) *Versions {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.DeepEqual(c.versions[address], versions) {
		c.versions[address] = versions
	}
	return c.versions[address]
}

func (c *Cluster) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preferred = address
}

// addresses lists whom to ask, best first.
func (c *Cluster) addresses() []string {
	var addresses []string
	for _, b := range c.State().Brokers {
		addresses = append(addresses, JoinAddress(b.Host, b.Port))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	addresses = append(addresses, c.bootstrap...)
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	if i := slices.Index(addresses, c.preferred); i > 0 {
		addresses[0], addresses[i] = addresses[i], addresses[0]
	}
	return addresses
}
