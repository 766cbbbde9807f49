package backend

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker mutes a connection for the throttle time of its response. A quota
// holds through weaver because of three rules:
//
//   - a pool does not lend a muted connection;
//   - a client connection that was told of a throttle waits it out (see Caller);
//   - a throttled client ID occupies at most maxThrottledConnections, however
//     many connections it has to weaver.
const (
	maxThrottledConnections = 4
	// maxThrottledClients bounds the client IDs that a view tracks. Others obey the first two rules only.
	maxThrottledClients = 4096
	// throttleRetention keeps a client ID tracked from one throttle to the next.
	throttleRetention = time.Second
)

// ErrThrottled is the error of a request whose deadline passed while it waited out a throttle.
var ErrThrottled = errors.New("the request was delayed by a quota of the cluster")

var clientIDSeed = maphash.MakeSeed()

// Throttle returns a response's throttle time.
func Throttle(resp kmsg.Response) time.Duration {
	throttled, ok := resp.(kmsg.ThrottleResponse)
	if !ok {
		return 0
	}
	millis, _ := throttled.Throttle()
	return time.Duration(millis) * time.Millisecond
}

// throttledClients tracks a view's throttled client IDs. The key is a hash, because clients choose an ID's length.
type throttledClients struct {
	mu     sync.Mutex
	byHash map[uint64]*throttledClient
}

type throttledClient struct {
	slots     slots     // a request holds one until its own throttle time has passed
	expiresAt time.Time // guarded by throttledClients.mu
}

func hashClientID(clientID *string) uint64 { return maphash.String(clientIDSeed, deref(clientID)) }

// get returns nil if clientID is not throttled.
func (t *throttledClients) get(clientID *string) *throttledClient {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byHash) == 0 {
		return nil
	}
	return t.byHash[hashClientID(clientID)]
}

// put returns nil if maxThrottledClients others are tracked.
func (t *throttledClients) put(clientID *string, throttleTime time.Duration) *throttledClient {
	t.mu.Lock()
	defer t.mu.Unlock()
	hash := hashClientID(clientID)
	client := t.byHash[hash]
	if client == nil {
		if len(t.byHash) >= maxThrottledClients {
			return nil
		}
		client = &throttledClient{slots: make(slots, maxThrottledConnections)}
		t.byHash[hash] = client
	}
	if expiresAt := time.Now().Add(throttleTime + throttleRetention); expiresAt.After(client.expiresAt) {
		client.expiresAt = expiresAt
	}
	return client
}

func (t *throttledClients) deleteExpired() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.byHash, func(_ uint64, client *throttledClient) bool { return now.After(client.expiresAt) })
}

// obeyThrottle calls send once the client's throttle allows req, and records the response's throttle time.
func (a *Access) obeyThrottle(ctx context.Context, clientID *string, req kmsg.Request, send func() (kmsg.Response, error)) (kmsg.Response, error) {
	caller, scope := getCaller(ctx), throttleScope{a.Cluster, isAdminWrite(req)}
	if err := sleep(ctx, caller.getThrottleDelay(scope)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrThrottled, err)
	}
	if mayBlock(req) {
		// It takes no slot: the members of a group may share a client ID, and wait for each other.
		resp, err := send()
		if throttleTime := Throttle(resp); throttleTime > 0 {
			caller.recordThrottle(scope, throttleTime)
		}
		return resp, err
	}

	clients := &a.getQueue(ctx).throttled
	slotOwner := clients.get(clientID)
	if slotOwner != nil {
		if err := slotOwner.slots.acquire(ctx); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrThrottled, err)
		}
	}
	var throttleTime time.Duration
	defer func() {
		if slotOwner != nil {
			time.AfterFunc(throttleTime, slotOwner.slots.release)
		}
	}()
	resp, err := send()
	if throttleTime = Throttle(resp); throttleTime > 0 {
		caller.recordThrottle(scope, throttleTime)
		client := clients.put(clientID, throttleTime)
		if slotOwner == nil && client != nil && client.slots.tryAcquire() {
			slotOwner = client
		}
	}
	return resp, err
}

// isAdminWrite reports whether req waits for the controller, up to a timeout that the client chose.
func isAdminWrite(req kmsg.Request) bool {
	switch req.(type) {
	case *kmsg.CreateTopicsRequest, *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest,
		*kmsg.ElectLeadersRequest, *kmsg.AlterPartitionAssignmentsRequest:
		return true
	}
	return false
}

// mayBlock reports whether a healthy broker may hold req for as long as a client chooses.
func mayBlock(req kmsg.Request) bool {
	switch req.(type) {
	case *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		return true
	}
	return isAdminWrite(req)
}

// sleep returns early, with the cause, if ctx ends.
func sleep(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
