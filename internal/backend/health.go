package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/translate"
)

// The health check has a connection of its own, and dials outside the pools and
// their limits. So no client's load, throttle or backoff can delay it.
const (
	// downAfter is how long every broker that is asked must stay silent.
	downAfter = 3 * time.Second
	// dialRoundTrips covers TCP, TLS 1.2, ApiVersions, SCRAM and one request.
	dialRoundTrips = 8
)

var errSilent = fmt.Errorf("no broker answered within %s", downAfter)

// healthCheck is one run of Check.
type healthCheck struct {
	cluster       *Cluster
	isRateLimited atomic.Bool // a broker has rejected a login because of its rate

	mu        sync.Mutex
	startedAt time.Time
	extension time.Duration
	timeout   *time.Timer
}

// Check asks the cluster how it is, now.
func (c *Cluster) Check(watching context.Context) {
	c.awaitHealthConn(watching)
	ctx, cancel := context.WithCancelCause(watching)
	defer cancel(nil)
	check := &healthCheck{cluster: c, startedAt: time.Now(), timeout: time.AfterFunc(downAfter, func() { cancel(errSilent) })}
	defer check.timeout.Stop()

	resp, err := c.readHedged(ctx, c.listHealthAddresses(), hedgeAfter, check.requestMetadata)
	if err == nil {
		if time.Since(check.startedAt) < lookupPatience+c.estimateDialTime() {
			c.fastCheckCount.Add(1)
		}
		err = c.markUp(resp.(*translate.Metadata))
		if err != nil {
			c.closeHealthConn() // the address may lead elsewhere next time
		}
	} else if c.Up() && check.isRateLimited.Load() {
		c.fastCheckCount.Add(1) // the broker is alive, and open connections work
		return
	}
	if err == nil || watching.Err() != nil {
		return
	}
	if c.Up() && isOutOfDescriptors(err) {
		c.log.Warn("cannot check a cluster; raise ulimit -n or lower limits.connections", zap.Error(err))
		return
	}
	if err = c.Default.explainRefusal(err); c.markDown(err) {
		c.log.Warn("cluster is down", zap.Error(err))
	}
}

// isOutOfDescriptors reports a failure of weaver's own, which says nothing of the cluster.
func isOutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// awaitHealthConn waits until the broker unmutes the health connection. It
// closes one that stays muted for longer than probeEvery, or is unusable.
func (c *Cluster) awaitHealthConn(ctx context.Context) {
	conn := c.healthConn.Load()
	if conn == nil {
		return
	}
	delay := conn.getMuteDelay()
	if delay > probeEvery || sleep(ctx, delay) != nil || !conn.isUsable() {
		c.closeHealthConn()
	}
}

func (c *Cluster) closeHealthConn() {
	if conn := c.healthConn.Swap(nil); conn != nil {
		conn.close()
	}
}

// listHealthAddresses puts the address of the health connection first.
func (c *Cluster) listHealthAddresses() []string {
	addresses := c.addresses()
	if conn := c.healthConn.Load(); conn != nil {
		if i := slices.Index(addresses, conn.address); i >= 0 {
			addresses[0], addresses[i] = addresses[i], addresses[0]
		} else {
			c.closeHealthConn()
		}
	}
	return addresses
}

// requestMetadata is a readAttempt. The connection that succeeds first becomes the health connection.
func (h *healthCheck) requestMetadata(ctx context.Context, address string, isRetry bool) (resp kmsg.Response, err error) {
	c := h.cluster
	conn := c.healthConn.Load()
	if isRetry || conn == nil || conn.address != address || !c.healthConn.CompareAndSwap(conn, nil) {
		if conn, err = h.dial(ctx, address); err != nil {
			return nil, addAddress(err, address)
		}
	}
	resp, err = c.requestBrokers(ctx, conn)
	if err != nil || !c.healthConn.CompareAndSwap(nil, conn) {
		conn.close()
		return resp, err
	}
	c.roundTripTime.Store(int64(conn.minRoundTripTime))
	return resp, nil
}

// dial extends the check by the time of a handshake that makes progress, which
// on a distant cluster takes longer than downAfter.
func (h *healthCheck) dial(ctx context.Context, address string) (*conn, error) {
	startedAt := time.Now()
	conn, err := h.cluster.Default.dial(ctx, address, func() { h.extendTimeout(time.Since(startedAt)) })
	if errors.Is(err, errLoginRateLimited) {
		h.isRateLimited.Store(true)
	}
	if err == nil && conn.getMuteDelay() > 0 { // a quota applies to ApiVersions too
		h.extendTimeout(time.Since(startedAt) + conn.getMuteDelay())
	}
	return conn, err
}

func (h *healthCheck) extendTimeout(extension time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.extension = min(max(h.extension, extension), DialTimeout)
	h.timeout.Reset(time.Until(h.startedAt.Add(downAfter + h.extension)))
}

// requestBrokers sends a Metadata request for no topics on a connection outside the pools.
func (c *Cluster) requestBrokers(ctx context.Context, conn *conn) (kmsg.Response, error) {
	resp, err := conn.Do(ctx, new(OwnClientID), NewMetadataRequest())
	if err != nil {
		return nil, addAddress(err, conn.address)
	}
	return resp, c.validateResponse(conn.address, resp)
}

// refreshVersions leaves a failure for the next check to find.
func (c *Cluster) refreshVersions(ctx context.Context) {
	c.awaitHealthConn(ctx)
	ctx, cancel := context.WithTimeout(ctx, probeEvery+c.getRoundTripTime())
	defer cancel()
	if conn := c.healthConn.Load(); conn != nil && conn.learnVersions(ctx) != nil {
		c.closeHealthConn()
	}
}

// getRoundTripTime returns the time of the fastest response on the health connection.
func (c *Cluster) getRoundTripTime() time.Duration { return time.Duration(c.roundTripTime.Load()) }

// estimateDialTime returns the network delay of a request on a new connection.
func (c *Cluster) estimateDialTime() time.Duration {
	return min(dialRoundTrips*c.getRoundTripTime(), DialTimeout)
}
